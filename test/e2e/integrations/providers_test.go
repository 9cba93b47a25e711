package integrations_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/tarntest"
	"tarn/projections"
)

func onBucket(provider, name string) object {
	return object{"storage": object{"kind": "ByobAws", "bucket_name": name, "provider_integration_id": provider, "bucket_region": ""}}
}

func providerPath(id string) string { return providersPath + "/" + id + inEnvironment }

func TestTableInABucketOutlivesAnOutageAndAKeyRotation(t *testing.T) {
	t.Parallel()
	store, f := newBucket(t), start(t)
	id := f.provider(awsKeys(store.url))
	path := f.table("orders", onBucket(id, "lake"))
	table := f.Get(path).Has("spec.storage.bucket_region", "eu-north-1")
	table.Has("spec.storage.table_path", "s3://lake/local/env-local/lkc-local/"+table.Text("status.table_id"))
	f.Get("/tableflow/v1/regions?cloud=aws").Has("data.#", 2).Has("data.0.region", "eu-north-1")
	f.Get("/tableflow/v1/regions?cloud=AZURE").Has("data.#", 0)
	f.commit("orders", `{"n":1}`)

	store.change(func() { store.down = true })
	f.send("orders", `{"n":2}`)
	tarntest.Eventually(t, func() error {
		if warnings := f.Get(path).Has("status.phase", "RUNNING").Text("status.warnings"); !strings.Contains(warnings, "code:outage") {
			return fmt.Errorf("the warnings are %s", warnings)
		}
		return nil
	})
	store.change(func() { store.down, store.key = false, "AKIASECOND" })
	f.Await(path, "status.phase", "FAILED").Mentions("access is denied")

	const rotated = "the-second-secret-access-key"
	keys := object{"kind": "AwsIntegrationConfig", "access_key_id": "AKIASECOND"}
	f.Do(http.MethodPatch, providerPath(id), providerBody(keys)).Want(http.StatusUnprocessableEntity).Mentions("together")
	f.Do(http.MethodPatch, providerPath(id), providerBody(with(keys, object{"secret_access_key": rotated}))).Want(http.StatusOK).Has("config.endpoint", store.url)
	f.Await(path, "status.progress.rows", 2)
	f.Await(path, "status.phase", "RUNNING")
	f.awaitSealed(1)
	for _, secret := range []string{secretKey, rotated} {
		f.wantHidden(secret, providerPath(id), providersPath+inEnvironment, path)
	}

	f.Get(providerPath(id)).Has("status", "ACTIVE").Has("usages", []string{table.Text("metadata.resource_name")})
	f.Do(http.MethodDelete, providerPath(id), nil).Want(http.StatusConflict).Mentions("orders")
	// The purge is still to come when the integration goes.
	store.change(func() { store.down = true })
	purge := f.Do(http.MethodDelete, path+"&purge=true", nil).Want(http.StatusNoContent)
	deletion := f.Do(http.MethodDelete, providerPath(id), nil).Want(http.StatusNoContent)
	f.Get(providerPath(id)).Want(http.StatusNotFound)
	f.Await("/tarn/v1/jobs/"+deletion.Header.Get("Tarn-Job"), "state", "retrying")
	store.change(func() { store.down = false })
	f.AwaitJob(purge).Has("state", "succeeded")
	f.awaitSealed(0)
}

func TestMissingBucketFailsTheTableUntilItIsMade(t *testing.T) {
	t.Parallel()
	store, f := newBucket(t), start(t)
	path := f.table("orders", onBucket(f.provider(with(awsKeys(store.url), object{"region": "ap-south-1"})), "later"))
	f.Await(path, "status.phase", "FAILED").Mentions("does not exist").Has("spec.storage.bucket_region", "ap-south-1")
	store.change(func() { store.name = "later" })
	f.commit("orders", `{"n":1}`)
}

func TestDraftIsValidatedAndCompleted(t *testing.T) {
	t.Parallel()
	store, f := newBucket(t), start(t, "--aws-principal", "arn:aws:iam::999999999999:role/tarn-itself")
	draft := f.Do(http.MethodPost, providersPath, object{"provider": "aws", "environment": object{"id": "env-local"}}).Want(http.StatusCreated)
	id := draft.Has("status", "DRAFT").Has("config.iam_role_arn", "arn:aws:iam::999999999999:role/tarn-itself").Text("id")
	f.Get("/pim/v1/integrations/" + id + inEnvironment).Want(http.StatusNotFound)
	f.CreateTopic("orders", nil)
	f.CreateTable("orders", onBucket(id, "lake")).Want(http.StatusUnprocessableEntity).Mentions("draft")

	validate := func(config object) *tarntest.Reply {
		return f.Do(http.MethodPost, providersPath+":validate", with(providerBody(config), object{"id": id}))
	}
	validate(nil).Want(http.StatusUnprocessableEntity).Mentions("draft")
	validate(awsKeys(store.url)).Want(http.StatusNoContent)
	config := with(awsKeys(store.url), object{"access_key_id": "AKIAOTHER"})
	validate(config).Want(http.StatusUnprocessableEntity).Mentions("InvalidAccessKeyId")
	config["customer_iam_role_arn"] = role
	validate(config).Want(http.StatusUnprocessableEntity).Mentions("AssumeRole")
	store.change(func() { store.externalID = draft.Text("config.external_id") })
	validate(config).Want(http.StatusNoContent)
	f.awaitSealed(0)

	f.Do(http.MethodPatch, providerPath(id), providerBody(config)).Want(http.StatusOK).Has("status", "CREATED")
	validate(nil).Want(http.StatusNoContent)
	f.Get(providersPath+inEnvironment+"&status=DRAFT").Has("data.#", 0)
	f.CreateTable("orders", onBucket(id, "lake")).Want(http.StatusAccepted)
	f.commit("orders", `{"n":1}`)
}

func TestProviderAndStorageRequestsThatAreRefused(t *testing.T) {
	t.Parallel()
	store, f := newBucket(t), start(t)
	aws := awsKeys(store.url)
	azure := object{"kind": "AzureIntegrationConfig", "storage_account_name": "mine", "account_key": "a2V5", "endpoint": store.url}
	for pointer, config := range map[string]object{
		"/config":                          with(aws, object{"secret_key": "misspelt"}),
		"/config/kind":                     {"kind": "GcpIntegrationConfig"},
		"/config/customer_iam_role_arn":    with(aws, object{"customer_iam_role_arn": "tarn"}),
		"/config/secret_access_key":        with(aws, object{"secret_access_key": ""}),
		"/config/region":                   with(aws, object{"region": "other.example/"}),
		"/config/endpoint":                 with(aws, object{"endpoint": "file:///etc"}),
		"/config/account_key":              with(azure, object{"account_key": "AccountName=mine;AccountKey=a2V5"}),
		"/config/storage_account_name":     with(azure, object{"storage_account_name": ""}),
		"/config/client_id":                with(azure, object{"client_id": "app"}),
		"/config/customer_azure_tenant_id": {"kind": "AzureIntegrationConfig"},
	} {
		f.Do(http.MethodPost, providersPath, providerBody(config)).Want(http.StatusUnprocessableEntity).Has("errors.0.source.pointer", pointer)
	}
	f.Do(http.MethodPost, "/pim/v1/integrations", providerBody(azure)).Want(http.StatusUnprocessableEntity).Mentions("/pim/v2")
	f.Do(http.MethodPost, providersPath, with(providerBody(aws), object{"environment": object{"id": "env-other"}})).Want(http.StatusNotFound)
	f.Get(providersPath).Want(http.StatusBadRequest)
	f.awaitSealed(0)

	awsID, azureID := f.provider(aws), f.provider(azure)
	inAzure := func(provider, account, container string) object {
		return object{"storage": object{
			"kind": "AzureDataLakeStorageGen2", "provider_integration_id": provider, "storage_account_name": account, "container_name": container,
		}}
	}
	f.Do(http.MethodPatch, providerPath(awsID), providerBody(with(aws, object{"secret_access_key": ""}))).Want(http.StatusUnprocessableEntity).Mentions("together")
	f.Do(http.MethodPatch, providerPath(azureID), providerBody(with(azure, object{"account_key": ""}))).Want(http.StatusUnprocessableEntity)
	f.CreateTopic("orders", nil)
	for _, refused := range []struct {
		field string
		spec  object
	}{
		{"provider_integration_id", onBucket("cspi-absent", "lake")},
		{"provider_integration_id", onBucket(azureID, "lake")},
		{"bucket_name", onBucket(awsID, "s3://lake")},
		{"bucket_name", onBucket(awsID, "lake/../other")},
		{"provider_integration_id", inAzure(awsID, "mine", "lake")},
		{"storage_account_name", inAzure(azureID, "theirs", "lake")},
		{"container_name", inAzure(azureID, "mine", "lake@other")},
	} {
		f.CreateTable("orders", refused.spec).Want(http.StatusUnprocessableEntity).Has("errors.0.source.pointer", "/spec/storage/"+refused.field)
	}
}

func TestDeletionThatRacesWithANewUseIsUndone(t *testing.T) {
	t.Parallel()
	store, f := newBucket(t), start(t)
	id := f.provider(awsKeys(store.url))
	f.table("orders", onBucket(id, "lake"))

	// This is what an API that had not yet seen the table would append.
	command, projection, job := domain.DeleteProviderIntegration{ID: id}, f.Instance.Core.Projection, projections.NewID()
	must(projection.Append(t.Context(), projection.Current(), func(*projections.State) (*events.Message, error) {
		return &events.Message{ID: job, Resource: command.Target(), Actor: "admin", Change: command}, nil
	}))
	f.Await("/tarn/v1/jobs/"+job, "state", "failed").Mentions("in use")
	f.Get(providerPath(id)).Want(http.StatusOK).Has("status", "ACTIVE")
	f.commit("orders", `{"n":1}`)
}
