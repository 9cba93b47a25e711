package integrations_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	pim "github.com/confluentinc/ccloud-sdk-go-v2/provider-integration/v1"
	pim2 "github.com/confluentinc/ccloud-sdk-go-v2/provider-integration/v2"
	tableflow "github.com/confluentinc/ccloud-sdk-go-v2/tableflow/v1"

	"tarn/internal/tarntest"
)

const environment, cluster = "env-local", tarntest.Cluster

// sdk is Confluent's own clients, with nothing changed but their server.
type sdk struct {
	ctx       context.Context
	tables    tableflow.TableflowTopicsTableflowV1Api
	catalogs  tableflow.CatalogIntegrationsTableflowV1Api
	regions   tableflow.RegionsTableflowV1Api
	providers pim.IntegrationsPimV1Api
	drafts    pim2.IntegrationsPimV2Api
}

func newSDK(f *fixture) sdk {
	key, secret, _ := strings.Cut(tarntest.AdminKey, ":")
	ctx := context.WithValue(f.t.Context(), tableflow.ContextBasicAuth, tableflow.BasicAuth{UserName: key, Password: secret})
	ctx = context.WithValue(ctx, pim.ContextBasicAuth, pim.BasicAuth{UserName: key, Password: secret})
	ctx = context.WithValue(ctx, pim2.ContextBasicAuth, pim2.BasicAuth{UserName: key, Password: secret})
	flow, v1, v2 := tableflow.NewConfiguration(), pim.NewConfiguration(), pim2.NewConfiguration()
	flow.Servers[0].URL, v1.Servers[0].URL, v2.Servers[0].URL = f.URL, f.URL, f.URL
	client := tableflow.NewAPIClient(flow)
	return sdk{
		ctx, client.TableflowTopicsTableflowV1Api, client.CatalogIntegrationsTableflowV1Api, client.RegionsTableflowV1Api,
		pim.NewAPIClient(v1).IntegrationsPimV1Api, pim2.NewAPIClient(v2).IntegrationsPimV2Api,
	}
}

func answer[T any](value T, response *http.Response, err error) T {
	if refusal, ok := errors.AsType[interface {
		error
		Body() []byte
	}](err); ok {
		panic(fmt.Sprintf("%s: %v: %s", response.Request.URL, err, refusal.Body()))
	}
	return must(value, err)
}

func status(response *http.Response, _ error) int { return response.StatusCode }

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func (s sdk) table(topic string) tableflow.TableflowV1TableflowTopic {
	return answer(s.tables.GetTableflowV1TableflowTopic(s.ctx, topic).Environment(environment).SpecKafkaCluster(cluster).Execute())
}

func (s sdk) awaitSync(t *testing.T, topic, want string) {
	t.Helper()
	tarntest.Eventually(t, func() error {
		got := s.table(topic).Status
		if syncs := got.GetCatalogSyncStatuses(); got.GetPhase() != "RUNNING" || syncs[0].GetSyncStatus() != want || syncs[0].HasErrorMessage() {
			return fmt.Errorf("the table is %s and %s", got.GetPhase(), syncs[0].GetSyncStatus())
		}
		return nil
	})
}

var (
	environmentRef = tableflow.GlobalObjectReference{Id: environment}
	clusterRef     = tableflow.EnvScopedObjectReference{Id: cluster}
)

// The SDK has no fields for keys or an endpoint, so they come from the AWS SDK's own settings. That rules out t.Parallel.
func TestConfluentsSDKDrivesATableAndItsIntegrations(t *testing.T) {
	store, glue := newBucket(t), newGlue(t)
	t.Setenv("AWS_ENDPOINT_URL", store.url)
	t.Setenv("AWS_ENDPOINT_URL_GLUE", glue.url)
	t.Setenv("AWS_ACCESS_KEY_ID", "AKIATARNITSELF")
	t.Setenv("AWS_SECRET_ACCESS_KEY", secretKey)
	f := start(t)
	s := newSDK(f)
	want(t, "the region", answer(s.regions.ListTableflowV1Regions(s.ctx).Cloud("AWS").Execute()).Data[0].GetRegion(), "us-east-1")

	provider := answer(s.providers.CreatePimV1Integration(s.ctx).PimV1Integration(pim.PimV1Integration{
		DisplayName: new("aws"), Provider: new("AWS"), Environment: &pim.GlobalObjectReference{Id: environment},
		Config: &pim.PimV1IntegrationConfigOneOf{PimV1AwsIntegrationConfig: &pim.PimV1AwsIntegrationConfig{Kind: "AwsIntegrationConfig", CustomerIamRoleArn: new(role)}},
	}).Execute())
	trust := provider.Config.PimV1AwsIntegrationConfig
	want(t, "the principal", trust.GetIamRoleArn(), "arn:aws:iam::123456789012:root")
	store.change(func() { store.externalID = trust.GetExternalId() })

	catalog := answer(s.catalogs.CreateTableflowV1CatalogIntegration(s.ctx).TableflowV1CatalogIntegration(tableflow.TableflowV1CatalogIntegration{
		Spec: &tableflow.TableflowV1CatalogIntegrationSpec{
			DisplayName: new("glue"), Environment: &environmentRef, KafkaCluster: &clusterRef,
			Config: &tableflow.TableflowV1CatalogIntegrationSpecConfigOneOf{
				TableflowV1CatalogIntegrationAwsGlueSpec: tableflow.NewTableflowV1CatalogIntegrationAwsGlueSpec("AwsGlue", provider.GetId()),
			},
		},
	}).Execute())
	want(t, "the database is set", catalog.Spec.Config.TableflowV1CatalogIntegrationAwsGlueSpec.HasCustomDatabase(), false)

	for _, topic := range []string{"orders", "users"} {
		f.CreateTopic(topic, nil)
		config := tableflow.NewTableflowV1TableFlowTopicConfigsSpec()
		config.ErrorHandling = &tableflow.TableflowV1TableFlowTopicConfigsSpecErrorHandlingOneOf{TableflowV1ErrorHandlingSkip: tableflow.NewTableflowV1ErrorHandlingSkip("SKIP")}
		made := answer(s.tables.CreateTableflowV1TableflowTopic(s.ctx).TableflowV1TableflowTopic(tableflow.TableflowV1TableflowTopic{
			Spec: &tableflow.TableflowV1TableflowTopicSpec{
				DisplayName: &topic, Environment: &environmentRef, KafkaCluster: &clusterRef, Config: config,
				Storage: &tableflow.TableflowV1TableflowTopicSpecStorageOneOf{TableflowV1ByobAwsSpec: tableflow.NewTableflowV1ByobAwsSpec("ByobAws", "lake", provider.GetId())},
			},
		}).Execute())
		want(t, "the bucket's region", made.Spec.Storage.TableflowV1ByobAwsSpec.GetBucketRegion(), "eu-north-1")
		want(t, "the write mode", made.Status.WriteMode, "APPEND")
	}
	f.commit("orders", `{"n":1}`)
	s.awaitSync(t, "orders", "SYNCED")
	want(t, "Glue's location", f.awaitCurrent(glue, orders, "orders").Location, s.table("orders").Spec.Storage.TableflowV1ByobAwsSpec.GetTablePath())

	updated := answer(s.tables.UpdateTableflowV1TableflowTopic(s.ctx, "orders").TableflowV1TableflowTopicUpdate(tableflow.TableflowV1TableflowTopicUpdate{
		Spec: &tableflow.TableflowV1TableflowTopicSpecUpdate{
			Environment: &environmentRef, KafkaCluster: &clusterRef, TableFormats: &[]string{"ICEBERG", "DELTA"},
			Config: &tableflow.TableflowV1TableFlowTopicConfigsSpec{RetentionMs: new("86400000")},
		},
	}).Execute())
	want(t, "the retention", updated.Spec.Config.GetRetentionMs(), "86400000")
	want(t, "the error mode is kept", updated.Spec.Config.ErrorHandling.TableflowV1ErrorHandlingSkip != nil, true)
	list := s.tables.ListTableflowV1TableflowTopics(s.ctx).Environment(environment).SpecKafkaCluster(cluster).PageSize(1)
	page := answer(list.Execute())
	page = answer(list.PageToken(must(url.Parse(page.Metadata.GetNext())).Query().Get("page_token")).Execute())
	want(t, "the second page", page.Data[0].Spec.GetDisplayName()+page.Metadata.GetNext(), "users")

	for _, suspended := range []bool{true, false} {
		answer(s.catalogs.UpdateTableflowV1CatalogIntegration(s.ctx, catalog.GetId()).TableflowV1CatalogIntegrationUpdateRequest(
			tableflow.TableflowV1CatalogIntegrationUpdateRequest{Spec: &tableflow.TableflowV1CatalogIntegrationUpdateSpec{
				Environment: environmentRef, KafkaCluster: clusterRef, Suspended: &suspended,
				Config: &tableflow.TableflowV1CatalogIntegrationUpdateSpecConfigOneOf{
					TableflowV1CatalogIntegrationAwsGlueUpdateSpec: &tableflow.TableflowV1CatalogIntegrationAwsGlueUpdateSpec{Kind: "AwsGlue", CustomDatabase: new("raw")},
				},
			}}).Execute())
		s.awaitSync(t, "orders", map[bool]string{true: "DISCONNECTED", false: "SYNCED"}[suspended])
	}
	glue.awaitNames("raw.orders", "raw.users")
	listed := answer(s.catalogs.ListTableflowV1CatalogIntegrations(s.ctx).Environment(environment).SpecKafkaCluster(cluster).Execute()).Data[0]
	want(t, "the phase", listed.Status.GetPhase(), "CONNECTED")

	deleteProvider := s.providers.DeletePimV1Integration(s.ctx, provider.GetId()).Environment(environment)
	provider = answer(s.providers.GetPimV1Integration(s.ctx, provider.GetId()).Environment(environment).Execute())
	want(t, "the usages", len(provider.GetUsages()), 3)
	want(t, "deleting a provider in use", status(deleteProvider.Execute()), http.StatusConflict)
	for _, topic := range []string{"orders", "users"} {
		deleteTable := s.tables.DeleteTableflowV1TableflowTopic(s.ctx, topic).Environment(environment).SpecKafkaCluster(cluster)
		want(t, "deleting a table", status(deleteTable.Execute()), http.StatusNoContent)
		want(t, "deleting it again", status(deleteTable.Execute()), http.StatusNotFound)
	}
	glue.awaitNames()
	deleteCatalog := s.catalogs.DeleteTableflowV1CatalogIntegration(s.ctx, catalog.GetId()).Environment(environment).SpecKafkaCluster(cluster)
	want(t, "deleting the catalog", status(deleteCatalog.Execute()), http.StatusNoContent)
	want(t, "deleting the provider", status(deleteProvider.Execute()), http.StatusNoContent)
	want(t, "the providers left", len(answer(s.providers.ListPimV1Integrations(s.ctx).Environment(environment).Execute()).Data), 0)
}

func TestConfluentsSDKReadsTheOtherKinds(t *testing.T) {
	t.Parallel()
	polaris, unity, f := newREST(t, overwrites), newUnity(t), start(t)
	s := newSDK(f)
	for _, config := range []tableflow.TableflowV1CatalogIntegrationSpecConfigOneOf{
		{TableflowV1CatalogIntegrationSnowflakeSpec: tableflow.NewTableflowV1CatalogIntegrationSnowflakeSpec(
			"Snowflake", polaris.url+"/api", clientID, clientSecret, "my lake&co", "PRINCIPAL_ROLE:ALL")},
		{TableflowV1CatalogIntegrationUnitySpec: tableflow.NewTableflowV1CatalogIntegrationUnitySpec("Unity", unity.url, "main", clientID, clientSecret)},
	} {
		made := answer(s.catalogs.CreateTableflowV1CatalogIntegration(s.ctx).TableflowV1CatalogIntegration(tableflow.TableflowV1CatalogIntegration{
			Spec: &tableflow.TableflowV1CatalogIntegrationSpec{DisplayName: new("lake"), Environment: &environmentRef, KafkaCluster: &clusterRef, Config: &config},
		}).Execute())
		f.Await(made.Metadata.Self, "status.phase", "CONNECTED")
		read := answer(s.catalogs.GetTableflowV1CatalogIntegration(s.ctx, made.GetId()).Environment(environment).SpecKafkaCluster(cluster).Execute())
		want(t, "the config", fmt.Sprint(read.Spec.Config.GetActualInstance()), strings.Replace(fmt.Sprint(config.GetActualInstance()), clientSecret, "********", 1))
	}

	scope := &pim2.ObjectReference{Id: environment}
	draft := answer(s.drafts.CreatePimV2Integration(s.ctx).PimV2Integration(pim2.PimV2Integration{DisplayName: new("azure"), Provider: new("azure"), Environment: scope}).Execute())
	want(t, "the status", draft.GetStatus(), "DRAFT")
	done := answer(s.drafts.UpdatePimV2Integration(s.ctx, draft.GetId()).PimV2IntegrationUpdate(pim2.PimV2IntegrationUpdate{
		Environment: scope, Config: &pim2.PimV2IntegrationUpdateConfigOneOf{
			PimV2AzureIntegrationConfig: &pim2.PimV2AzureIntegrationConfig{Kind: "AzureIntegrationConfig", CustomerAzureTenantId: new("tenant-1")},
		},
	}).Execute())
	want(t, "the tenant", done.Config.PimV2AzureIntegrationConfig.GetCustomerAzureTenantId(), "tenant-1")
	found := answer(s.drafts.ListPimV2Integrations(s.ctx).Environment(environment).DisplayName("zur").Status("CREATED").Execute())
	want(t, "the number found", len(found.Data), 1)
	want(t, "deleting it", status(s.drafts.DeletePimV2Integration(s.ctx, draft.GetId()).Environment(environment).Execute()), http.StatusNoContent)

	validation := s.drafts.ValidatePimV2Integration(s.ctx).PimV2IntegrationValidateRequest(pim2.PimV2IntegrationValidateRequest{
		Id: new(f.provider(awsKeys(newBucket(t).url))), Environment: &pim2.GlobalObjectReference{Id: environment},
	})
	want(t, "validating", status(validation.Execute()), http.StatusNoContent)
}
