package iceberg_test

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"tarn/domain"
	"tarn/internal/embedded/kafkabroker"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/laketest"
	"tarn/internal/tarntest"
)

const (
	catalog = "/iceberg/catalog/organizations/local/environments/env-local/v1"
	tables  = catalog + "/namespaces/lkc-local/tables"
	tokens  = catalog + "/oauth/tokens"
)

type object = tarntest.Object

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// start runs no worker, so that each test says which tables have been made.
func start(t *testing.T, flags ...string) *tarntest.Tarn {
	return tarntest.Start(t, tarntest.Options{NoWorker: true, Flags: flags})
}

func enable(tarn *tarntest.Tarn, topic string) {
	tarn.With("Prefer", "respond-async").Do(http.MethodPost, "/topics", object{"topic_name": topic}).Want(http.StatusAccepted)
	tarn.CreateTable(topic, nil).Want(http.StatusAccepted)
}

// materialize enables a topic's table and makes it, as a worker would.
func materialize(t *testing.T, tarn *tarntest.Tarn, topic string) *laketest.Fixture {
	enable(tarn, topic)
	core := tarn.Instance.Core
	table := must(domain.FindTable(must(core.Projection.Sync(t.Context())), tarntest.Cluster, topic))
	folder := must(core.OpenStorage(t.Context(), table.Layout.Storage))
	made := must(lake.Create(t.Context(), laketest.HeadsOn(t, core.JetStream), folder, table.ID, laketest.Definition(false, head.Settings{})))
	return &laketest.Fixture{Table: made, TB: t, Folder: folder}
}

func credentialsForm(key string) string {
	id, secret, _ := strings.Cut(key, ":")
	return url.Values{"grant_type": {"client_credentials"}, "client_id": {id}, "client_secret": {secret}, "scope": {"catalog"}}.Encode()
}

func signIn(client *tarntest.Client) *tarntest.Client {
	return client.As(client.As("").Do(http.MethodPost, tokens, credentialsForm(client.Key)).Want(http.StatusOK).Text("access_token"))
}

func TestATableLoadsAtItsNewestCommit(t *testing.T) {
	tarn := start(t)
	table := materialize(t, tarn, "orders.v1")
	empty := tarn.Get(tables+"/orders.v1").Want(http.StatusOK).Has("metadata.format-version", 2).Has("metadata.snapshots.#", 0)
	conditional := tarn.With("If-None-Match", empty.Header.Get("ETag"))
	conditional.Get(tables + "/orders.v1").Want(http.StatusNotModified)

	table.Append(laketest.Series(0, 0, 2)...)
	table.Append(laketest.Series(0, 2, 3)...)
	h := table.Latest().Head
	conditional.Get(tables+"/orders.v1").Want(http.StatusOK).Has("metadata-location", h.Metadata).
		Has("metadata.current-snapshot-id", h.SnapshotID).Has("metadata.snapshots.1.summary.total-records", 3)
	tarn.Do(http.MethodHead, tables+"/orders.v1", nil).Want(http.StatusNoContent)
	tarn.Get(tables+"/orders.v1/credentials").Want(http.StatusOK).Has("storage-credentials.#", 0)
	refs := tarn.Get(tables + "/orders.v1?snapshots=refs").Want(http.StatusOK)
	refs.Has("metadata.snapshots.#", len(refs.At("metadata.refs").(object)))
	tarn.Get(tables + "/orders.v1?snapshots=some").Want(http.StatusBadRequest)
}

func TestOnlyTablesThatLoadAreListed(t *testing.T) {
	tarn := start(t)
	for _, topic := range []string{"c", "a", "b", "deleted"} {
		materialize(t, tarn, topic)
	}
	enable(tarn, "pending")
	tarn.Do(http.MethodDelete, tarntest.TablePath("deleted"), nil).Want(http.StatusNoContent)

	tarn.Get(tables+"?pageSize=1").Has("identifiers.#", 3).Has("identifiers.0.namespace.0", "lkc-local").Has("next-page-token", nil)
	next := tarn.Get(tables+"?pageToken=&pageSize=2").Has("identifiers.#", 2).Has("identifiers.1.name", "b").Text("next-page-token")
	tarn.Get(tables+"?pageSize=2&pageToken="+next).Has("identifiers.#", 1).Has("identifiers.0.name", "c").Has("next-page-token", nil)
	for topic, reason := range map[string]string{"pending": "PENDING", "deleted": "not enabled", "a%2Fb": "not enabled"} {
		tarn.Get(tables+"/"+topic).Want(http.StatusNotFound).Has("error.type", "NoSuchTableException").Has("error.code", 404).Mentions(reason)
	}
}

func TestNamespacesAreTheEnvironmentsClusters(t *testing.T) {
	tarn := start(t)
	tarn.Get(catalog+"/config?warehouse=any").Want(http.StatusOK).Has("endpoints.4", "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}")
	tarn.Get(catalog+"/namespaces").Has("namespaces", "[[lkc-local]]")
	tarn.Get(catalog+"/namespaces?parent=lkc-local").Has("namespaces.#", 0)
	tarn.Get(catalog+"/namespaces/lkc-local").Has("namespace.0", "lkc-local")
	tarn.Do(http.MethodHead, catalog+"/namespaces/lkc-local", nil).Want(http.StatusNoContent)
	for _, path := range []string{"/namespaces/other", "/namespaces?parent=other", "/namespaces/lkc-local%1Forders/tables"} {
		tarn.Get(catalog+path).Want(http.StatusNotFound).Has("error.type", "NoSuchNamespaceException")
	}
	tarn.Get(strings.Replace(catalog, "env-local", "env-other", 1) + "/config").Want(http.StatusNotFound).Mentions("env-other")
}

func TestWritesAreRefused(t *testing.T) {
	tarn := start(t)
	for path, method := range map[string]string{catalog + "/namespaces": http.MethodPost, tables: http.MethodPost, tables + "/a": http.MethodDelete} {
		tarn.Do(method, path, object{}).Want(http.StatusNotAcceptable).Has("error.type", "UnsupportedOperationException").Mentions("read-only")
	}
}

func TestEachWayOfSigningInWorks(t *testing.T) {
	const key = "admin:a+secret/with%41=signs"
	tarn := start(t, "--admin-key", key)
	anonymous := tarn.As("")
	tokenClient := signIn(tarn.As(key))
	clients := []*tarntest.Client{tarn.As(key), tokenClient}
	for _, basic := range []string{key, "admin:" + url.QueryEscape(strings.TrimPrefix(key, "admin:"))} {
		reply := anonymous.With("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(basic))).
			Do(http.MethodPost, tokens, "grant_type=client_credentials&scope=PRINCIPAL_ROLE:ALL").Want(http.StatusOK).Has("expires_in", 900)
		clients = append(clients, tarn.As(reply.Text("access_token")))
	}
	renewal := url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:token-exchange"}, "subject_token": {tokenClient.Key}}.Encode()
	clients = append(clients, tarn.As(tokenClient.Do(http.MethodPost, tokens, renewal).Want(http.StatusOK).Text("access_token")))
	for _, client := range clients {
		client.Get(catalog + "/namespaces").Want(http.StatusOK)
	}

	anonymous.Get(catalog+"/config").Want(http.StatusUnauthorized).Has("error.type", "NotAuthorizedException")
	anonymous.Do(http.MethodPost, tokens, credentialsForm("admin:wrong")).Want(http.StatusUnauthorized).Has("error", "invalid_client")
	anonymous.Do(http.MethodPost, tokens, renewal).Want(http.StatusUnauthorized)
	anonymous.Do(http.MethodPost, tokens, "grant_type=password").Want(http.StatusBadRequest).Has("error", "unsupported_grant_type")
	anonymous.Do(http.MethodPost, tokens, object{}).Want(http.StatusBadRequest).Has("error", "invalid_request")
}

func TestATokenWorksOnlyHereAndDiesWithItsKey(t *testing.T) {
	tarn := start(t)
	key := tarn.NewKey(object{"role": "admin"})
	token := signIn(key)
	token.Get(catalog + "/config").Want(http.StatusOK)
	token.Get("/tarn/v1/jobs").Want(http.StatusUnauthorized)

	id, _, _ := strings.Cut(key.Key, ":")
	tarn.Do(http.MethodDelete, "/tarn/v1/api-keys/"+id, nil)
	token.Get(catalog + "/config").Want(http.StatusUnauthorized)
}

func TestAKeysLimitsCoverWhatItsTokenIsShown(t *testing.T) {
	broker := kafkabroker.ForTest(t)
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true, Kafka: broker, Config: `
clusters:
  - {id: lkc-local, environment: env-local}
  - {id: lkc-other, environment: env-local, brokers: ["` + broker.Addr() + `"]}
`})
	materialize(t, tarn, "sales.orders")
	materialize(t, tarn, "hr.salaries")
	tarn.Get(catalog+"/namespaces").Has("namespaces.#", 2)

	limited := signIn(tarn.NewKey(object{"role": "reader", "clusters": []string{"lkc-local"}, "topic_prefixes": []string{"sales."}}))
	limited.Get(catalog+"/namespaces").Has("namespaces", "[[lkc-local]]")
	limited.Get(tables).Has("identifiers.#", 1).Has("identifiers.0.name", "sales.orders")
	limited.Get(tables + "/sales.orders").Want(http.StatusOK)
	limited.Do(http.MethodPost, tables+"/sales.orders/metrics", object{}).Want(http.StatusNoContent)
	for _, path := range []string{tables + "/hr.salaries", tables + "/hr.absent", tables + "/hr.salaries/credentials", catalog + "/namespaces/lkc-other/tables"} {
		limited.Get(path).Want(http.StatusForbidden).Has("error.type", "ForbiddenException")
	}
}

func TestUnreadableStorageIsAPassingFault(t *testing.T) {
	tarn := start(t)
	table := materialize(t, tarn, "orders")
	if err := lake.DeleteFiles(t.Context(), table.Folder, table.Names("_iceberg/")); err != nil {
		t.Fatal(err)
	}
	tarn.Get(tables+"/orders").Want(http.StatusServiceUnavailable).Has("error.type", "ServiceUnavailableException")
}
