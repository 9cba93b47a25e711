package integrations_test

import (
	"net/http"
	"strings"
	"testing"

	"tarn/internal/tarntest"
)

func TestWrongSecretFailsWithTheCauseAndStaysHidden(t *testing.T) {
	t.Parallel()
	const wrong = "a/wrong+secret"
	catalog, f := newREST(t, overwrites), start(t)
	integration, path := f.connect(catalog, object{"client_secret": wrong}), f.table("orders", nil)
	f.Await(integration, "status.phase", "FAILED").Mentions("401 invalid_client")
	f.Await(path, syncStatus, "FAILED").Mentions("invalid_client")

	patched := f.patchCatalog(integration, object{"config": object{"kind": "Snowflake", "client_secret": clientSecret + "\n"}})
	patched.Want(http.StatusOK).Has("status.error_message", nil).Has("spec.config.warehouse", "my lake&co")
	f.Await(path, syncStatus, "SYNCED")
	f.awaitSealed(1)

	// A client may send back all that it was shown.
	f.AwaitJob(f.patchCatalog(integration, object{"display_name": "renamed", "config": patched.At("spec.config")}).Want(http.StatusOK))
	f.commit("orders", `{"n":1}`)
	f.awaitCurrent(catalog, orders, "orders")
	for _, secret := range []string{wrong, clientSecret, "token-0"} {
		f.wantHidden(secret, integration, path, catalogsPath+tarntest.Scope, "/tarn/v1/jobs")
	}
	f.Do(http.MethodDelete, integration, nil).Want(http.StatusNoContent)
	f.Get(integration).Want(http.StatusNotFound)
	f.awaitSealed(0)
}

func TestCatalogIntegrationRequests(t *testing.T) {
	t.Parallel()
	catalog, f := newREST(t, overwrites), start(t)
	config := f.configOf(catalog)
	for field, change := range map[string]object{
		"kind":             {"kind": "BigLake"},
		"endpoint":         {"endpoint": "catalog.example"},
		"token_endpoint":   {"token_endpoint": strings.Replace(catalog.url, "//", "//user:password@", 1)},
		"client_secret":    {"client_secret": " "},
		"allowed_scope":    {"allowed_scope": nil},
		"client_id":        {"client_id": "two\nlines"},
		"custom_namespace": {"custom_namespace": "a/b"},
	} {
		f.postCatalog(with(config, change)).Want(http.StatusUnprocessableEntity).Has("errors.0.source.pointer", "/spec/config/"+field)
	}
	f.postCatalog(with(config, object{"custom_schema": "raw"})).Want(http.StatusUnprocessableEntity).Mentions("no field")
	f.postCatalog(object{"kind": "AwsGlue", "provider_integration_id": "cspi-absent"}).Want(http.StatusUnprocessableEntity).Mentions("not found")
	f.awaitSealed(0)

	retried := f.With("Idempotency-Key", "once")
	body := tarntest.TableBody(object{"display_name": "lake", "config": with(config, object{"custom_namespace": "raw"})})
	made := retried.Do(http.MethodPost, catalogsPath, body).Want(http.StatusAccepted).Has("spec.suspended", false)
	retried.Do(http.MethodPost, catalogsPath, body).Want(http.StatusAccepted).Has("id", made.Text("id"))
	path := made.Header.Get("Location")
	f.Await(path, "status.phase", "CONNECTED")

	for _, unchanged := range []object{{}, {"kind": "Snowflake"}} {
		f.patchCatalog(path, object{"config": unchanged}).Want(http.StatusOK).Has("spec.config", made.At("spec.config")).Has("status.phase", "CONNECTED")
	}
	f.patchCatalog(path, object{"config": object{"kind": "Snowflake", "custom_namespace": ""}}).Want(http.StatusOK).Has("spec.config.custom_namespace", nil)
	f.patchCatalog(path, object{"config": object{"client_secret": ""}}).Want(http.StatusUnprocessableEntity).Mentions("needs client_secret")
	f.patchCatalog(path, object{"config": object{"kind": "Unity"}}).Want(http.StatusUnprocessableEntity).Mentions("cannot change")

	f.NewKey(object{"role": "reader"}).Get(catalogsPath+tarntest.Scope).Want(http.StatusOK).Has("data.#", 1)
	f.NewKey(object{"role": "admin", "topic_prefixes": []string{"team."}}).Get(path).Want(http.StatusForbidden)
}

func TestAllowedHostsConfineEveryCall(t *testing.T) {
	t.Parallel()
	allowed, other, store := newREST(t, overwrites), newGlue(t), newBucket(t)
	f := start(t, "--allowed-hosts", strings.TrimPrefix(allowed.url, "http://"))
	f.Await(f.connect(allowed, nil), "status.phase", "CONNECTED")
	f.postCatalog(with(f.configOf(allowed), object{"token_endpoint": other.url})).Want(http.StatusUnprocessableEntity).Mentions("--allowed-hosts")
	f.Do(http.MethodPost, providersPath, providerBody(awsKeys(other.url))).Want(http.StatusUnprocessableEntity).Mentions("--allowed-hosts")

	// What was accepted before the list was set is held to it too.
	hosts := f.Flags.AllowedHosts
	f.Flags.AllowedHosts = nil
	f.Restart()
	glue, path := f.connect(other, nil), f.table("orders", onBucket(f.provider(awsKeys(store.url)), "lake"))
	f.Await(glue, "status.phase", "CONNECTED")
	f.Await(path, "status.phase", "RUNNING")
	f.Flags.AllowedHosts = hosts
	f.Restart()
	f.Await(glue[strings.Index(glue, catalogsPath):], "status.phase", "FAILED").Mentions("--allowed-hosts")
	f.Await(path, "status.phase", "FAILED").Mentions("--allowed-hosts")
}
