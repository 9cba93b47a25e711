package views_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"tarn/internal/tarntest"
)

type object = tarntest.Object

const (
	viewPath     = "/gateway/v2/topic-view"
	vclusterPath = "/gateway/v2/virtual-cluster"
	accountPath  = "/gateway/v2/service-account"
	tokenPath    = "/gateway/v2/token"
)

func resource(kind string, metadata, spec object) object {
	return object{"kind": kind, "apiVersion": "gateway/v2", "metadata": metadata, "spec": spec}
}

// view is a view's body, with more fields of its spec as names and values in turn.
func view(vcluster, name, statement string, more ...any) object {
	spec := object{"transformation": object{"type": "SQL", "statement": statement}, "onError": object{"type": "DROP"}}
	for i := 0; i < len(more); i += 2 {
		spec[more[i].(string)] = more[i+1]
	}
	metadata := object{"name": name}
	if vcluster != "" {
		metadata["vCluster"] = vcluster
	}
	return resource("TopicView", metadata, spec)
}

func vcluster(name string, spec object) object {
	return resource("VirtualCluster", object{"name": name}, spec)
}

func account(vcluster, name string, externalNames ...string) object {
	spec := object{"type": "local"}
	if len(externalNames) > 0 {
		spec = object{"type": "external", "externalNames": externalNames}
	}
	return resource("GatewayServiceAccount", object{"name": name, "vCluster": vcluster}, spec)
}

func TestUpsertListAndDelete(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.CreateTopic("orders", nil)
	big := view("", "big", "SELECT * FROM orders WHERE n > 1")
	tarn.Do(http.MethodPut, viewPath+"?dryMode=true", big).Want(200).Has("upsertResult", "Created")
	tarn.Get(viewPath).Want(200).Has("#", 0)

	created := tarn.With("Content-Type", "text/plain; charset=utf-8").Do(http.MethodPut, viewPath, big).Want(200).Has("upsertResult", "Created")
	created.Has("resource.metadata.vCluster", "passthrough").Has("resource.spec.transformation.type", "SQL")
	tarn.AwaitJob(created).Has("state", "succeeded")
	for _, query := range []string{"", "?showDefaults=true"} {
		tarn.Do(http.MethodPut, viewPath, tarn.Get(viewPath+query).Want(200).At("0")).Want(200).Has("upsertResult", "NotChanged")
	}
	bigger := view("", "big", "SELECT * FROM orders WHERE n > 2", "physicalCluster", "main", "schemaRegistryConnectionName", "default")
	tarn.Do(http.MethodPut, viewPath+"?dryMode=true", bigger).Want(200).Has("upsertResult", "Updated")
	tarn.Do(http.MethodPut, viewPath, bigger).Want(200).Has("upsertResult", "Updated").Has("resource.spec.physicalCluster", "main")

	tarn.Do(http.MethodPut, vclusterPath, vcluster("team", nil)).Want(200)
	tarn.Do(http.MethodPut, viewPath, view("team", "big", "SELECT n FROM orders")).Want(200)
	tarn.Do(http.MethodPut, viewPath, view("team", "orders", "SELECT n FROM orders")).Want(200)
	tarn.Get(viewPath+"?name=big").Has("#", 2)
	tarn.Get(viewPath+"?name=big&vcluster=team").Has("#", 1).Has("0.spec.transformation.statement", "SELECT n FROM orders")
	tarn.Get(viewPath + "?vcluster=nobody").Want(404)

	tarn.Do(http.MethodDelete, viewPath+"/big", nil).Want(409).Mentions("both have")
	tarn.Do(http.MethodDelete, viewPath+"/orders?dryMode=true", nil).Want(400)
	tarn.Do(http.MethodDelete, viewPath, object{"name": "big", "vCluster": "team"}).Want(204)
	tarn.Do(http.MethodDelete, viewPath, object{"name": "big", "vCluster": "team"}).Want(404)
	tarn.Do(http.MethodDelete, viewPath+"/big", nil).Want(204)
	tarn.Do(http.MethodDelete, viewPath+"/big", nil).Want(404)
	tarn.Do(http.MethodDelete, "/topics/orders", nil).Want(409).Mentions("view team/orders")
	tarn.Restart()
	tarn.Get(viewPath).Has("#", 1).Has("0.metadata.name", "orders")
}

func TestRefusedViews(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.CreateTopic("orders", nil)
	const all = "SELECT * FROM orders"
	for _, c := range []struct {
		body   any
		status int
		says   string
	}{
		{view("", "v", "SELECT *\nFROM orders WHERE a = = 1"), 400, "line 2, column 23"},
		{view("", "v", ""), 400, "line 1, column 1"},
		{view("", "a b", all), 400, "not a legal topic name"},
		{view("", "_tarn.x", all), 400, "reserved"},
		{view("", strings.Repeat("v", 201), all), 400, "at most 200"},
		{view("a/b", "v", all), 400, "not the name of a virtual cluster"},
		{view("", "v", "SELECT * FROM __consumer_offsets"), 400, "internal topic"},
		{view("", "v", all, "onError", nil), 400, "DROP or FAIL_FETCH"},
		{view("", "v", all, "transformation", object{"type": "jq", "statement": all}), 400, "must be sql"},
		{view("", "v", all, "physicalCluster", "far"), 400, "no cluster"},
		{view("", "v", all, "schemaRegistryConnectionName", "far"), 400, "no connection"},
		{view("", "v", all, "physicalCluster", 3), 400, "must be a string"},
		{vcluster("v", nil), 400, "kind must be TopicView"},
		{"{", 400, "not valid JSON"},
		{view("nobody", "v", all), 404, "virtual cluster"},
		{view("", "v", "SELECT * FROM missing"), 404, "physical topic"},
		{view("", "orders", all), 409, "name of the topic"},
	} {
		for _, query := range []string{"", "?dryMode=true"} {
			if reply := tarn.Do(http.MethodPut, viewPath+query, c.body).Want(c.status); !strings.Contains(reply.Text("title"), c.says) {
				t.Errorf("got %s, want %s", reply.Body, c.says)
			}
		}
	}
	tarn.As("").Get(viewPath).Want(401).Mentions("title")
	tarn.Get(viewPath).Has("#", 0)
}

func TestAKeysLimitsCoverAViewAndItsSource(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.CreateTopic("shop.orders", nil)
	tarn.CreateTopic("payroll", nil)
	tarn.Do(http.MethodPut, viewPath, view("", "shop.pay", "SELECT * FROM payroll")).Want(200)
	shop := tarn.NewKey(object{"role": "admin", "topic_prefixes": []string{"shop."}})
	shop.Do(http.MethodPut, viewPath, view("", "shop.all", "SELECT * FROM shop.orders")).Want(200)
	for _, body := range []object{
		view("", "shop.x", "SELECT * FROM payroll"), view("", "shop.x", "SELECT * FROM missing"),
		view("", "other", "SELECT * FROM shop.orders"), view("", "shop.pay", "SELECT * FROM shop.orders"),
	} {
		shop.Do(http.MethodPut, viewPath, body).Want(403)
		shop.Do(http.MethodPut, viewPath+"?dryMode=true", body).Want(403)
	}
	shop.Get(viewPath).Has("#", 1).Has("0.metadata.name", "shop.all")
	shop.Do(http.MethodDelete, viewPath+"/shop.pay", nil).Want(404)
	shop.Do(http.MethodDelete, viewPath, object{"name": "shop.pay"}).Want(404)
	shop.Do(http.MethodPut, accountPath, account("passthrough", "app")).Want(403)
	shop.Do(http.MethodPost, tokenPath, object{"username": "app", "lifeTimeSeconds": 1}).Want(403)
}

func TestVirtualClustersAndServiceAccounts(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	put := func(path string, body object) *tarntest.Reply { return tarn.Do(http.MethodPut, path, body) }
	put(vclusterPath, vcluster("passthrough", nil)).Want(400)
	put(vclusterPath, vcluster("a.b", nil)).Want(400)
	put(vclusterPath, vcluster("team", object{"type": "Partner"})).Want(400)
	put(vclusterPath, vcluster("team", object{"aclMode": "REST_API"})).Want(400)
	put(vclusterPath, vcluster("team", nil)).Want(200).Has("upsertResult", "Created")
	tarn.Do(http.MethodPut, vclusterPath, string(tarn.Get(vclusterPath+"/team").Want(200).Body)).Want(200).Has("upsertResult", "NotChanged")
	put(vclusterPath, vcluster("team", object{"aclEnabled": true})).Want(200).Has("upsertResult", "Updated")

	put(accountPath, account("nobody", "app")).Want(404)
	put(accountPath, account("team", "ab")).Want(400)
	put(accountPath, account("team", "app", "x", "y")).Want(400)
	put(accountPath, account("team", "app")).Want(200).Has("resource.spec.type", "LOCAL")
	put(accountPath, account("team", "app")).Want(200).Has("upsertResult", "NotChanged")
	key := keyID(tarn.NewKey(object{"role": "reader"}).Key)
	put(accountPath, account("team", "app", key)).Want(409)
	put(accountPath, account("passthrough", "outsider", key)).Want(200)
	put(accountPath, account("team", "second", key)).Want(409)
	tarn.Get(accountPath+"?type=external").Has("#", 1).Has("0.spec.externalNames.0", key)

	tarn.Do(http.MethodPost, tokenPath, object{"username": "outsider", "lifeTimeSeconds": 60}).Want(409)
	tarn.Do(http.MethodPost, tokenPath, object{"username": "app", "lifeTimeSeconds": 60}).Want(404)
	tarn.Do(http.MethodPost, tokenPath, object{"username": "app", "vCluster": "team"}).Want(400)
	token := tarn.Do(http.MethodPost, tokenPath, object{"username": "app", "vCluster": "team", "lifeTimeSeconds": 60}).Want(200).Text("token")
	tarn.As(token).Get(viewPath).Want(401)

	tarn.Do(http.MethodDelete, vclusterPath+"/passthrough", nil).Want(400)
	tarn.Do(http.MethodDelete, vclusterPath+"/team", nil).Want(409)
	tarn.Do(http.MethodDelete, accountPath, object{"name": "app", "vCluster": "team"}).Want(204)
	tarn.Do(http.MethodDelete, accountPath, object{"name": "app", "vCluster": "team"}).Want(404)
	tarn.Do(http.MethodDelete, vclusterPath+"/team", nil).Want(204)
	tarn.Get(vclusterPath + "/team").Want(404)
	tarn.Get(vclusterPath).Has("#", 0)

	again := put(vclusterPath, vcluster("team", nil)).Want(200).Has("upsertResult", "Created")
	tarn.StartWorker()
	tarn.AwaitJob(again).Has("state", "succeeded")
	tarn.Get(vclusterPath+"/team").Want(200).Has("spec.aclEnabled", false)
}

func keyID(key string) string {
	id, _, _ := strings.Cut(key, ":")
	return id
}

func TestAnExternalNameIsTheIDOfAKeyThatDoesNotManage(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	key := tarn.NewKey(object{"role": "reader"}).Key
	_, secret, _ := strings.Cut(key, ":")
	for _, name := range []string{key, secret} {
		reply := tarn.Do(http.MethodPut, accountPath, account("passthrough", "app", name)).Want(400).Mentions("existing API key")
		if strings.Contains(string(reply.Body), secret) {
			t.Errorf("the error repeats the secret: %s", reply.Body)
		}
	}
	tarn.Do(http.MethodPut, accountPath, account("passthrough", "app", keyID(tarntest.AdminKey))).Want(400).Mentions("admin key")
	tarn.Get(accountPath).Has("#", 0)
}

func TestAKeyStaysWithinItsVirtualCluster(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	put := func(body object) *tarntest.Reply { return tarn.Do(http.MethodPut, accountPath, body) }
	tarn.Do(http.MethodPut, vclusterPath, vcluster("team", nil)).Want(200)
	first, second := tarn.NewKey(object{"role": "reader"}), tarn.NewKey(object{"role": "reader"})
	put(account("passthrough", "app", keyID(first.Key))).Want(200)
	first.Get(viewPath).Want(200)
	tarn.Do(http.MethodDelete, accountPath, object{"name": "app"}).Want(204)

	_, secret, _ := strings.Cut(first.Key, ":")
	signIn := object{"client_id": keyID(first.Key), "secret": secret}
	token := tarn.As("").Do(http.MethodPost, "/auth/access-token", signIn).Want(200).Text("accessToken")
	tarn.As(token).Get("/topics").Want(200)
	put(account("team", "app", keyID(first.Key))).Want(200)
	for _, path := range []string{viewPath, "/topics", "/iceberg/catalog/organizations/o/environments/e/v1/config"} {
		first.Get(path).Want(403).Mentions("only at the Kafka gateway")
	}
	tarn.As(token).Get("/topics").Want(403)
	tarn.As("").Do(http.MethodPost, "/auth/access-token", signIn).Want(403)

	app := object{"name": "app", "vCluster": "team"}
	put(account("team", "app", keyID(first.Key))).Want(200).Has("upsertResult", "NotChanged")
	put(account("team", "app", keyID(second.Key))).Want(409).Mentions("revoke the key")
	tarn.Do(http.MethodDelete, accountPath, app).Want(409).Mentions("revoke the key")
	tarn.Do(http.MethodDelete, "/tarn/v1/api-keys/"+keyID(first.Key), nil)
	put(account("team", "app", keyID(second.Key))).Want(200)
	tarn.Do(http.MethodDelete, "/tarn/v1/api-keys/"+keyID(second.Key), nil)
	tarn.Do(http.MethodDelete, accountPath, app).Want(204)
}

func TestTheDocumentHasWhatTheConduktorCLINeeds(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	type typed struct {
		Type       string
		Properties map[string]struct{ Type string }
	}
	var document struct {
		Paths map[string]map[string]struct {
			Tags       []string
			RunName    string `json:"x-cdk-run-name"`
			Parameters []struct {
				Required *bool
				Schema   typed
			}
			RequestBody struct {
				Content map[string]struct{ Schema typed }
			}
		}
	}
	if err := json.Unmarshal(tarn.Get("/gateway/v2/docs").Want(200).Body, &document); err != nil {
		t.Fatal(err)
	}
	for path, tag := range map[string]string{
		viewPath: "cli_topic-view_gateway_v2_13", vclusterPath: "cli_virtual-cluster_gateway_v2_7", accountPath: "cli_gateway-service-account_gateway_v2_10",
	} {
		list, put := document.Paths[path]["get"], document.Paths[path]["put"]
		if list.Tags[0] != tag || put.Tags[0] != tag || put.RequestBody.Content["application/json"].Schema.Type != "object" {
			t.Errorf("%s: %+v", path, document.Paths[path])
		}
		for _, parameter := range list.Parameters {
			if parameter.Required == nil || parameter.Schema.Type == "" {
				t.Errorf("%s: %+v", path, parameter)
			}
		}
	}
	token := document.Paths[tokenPath]["post"]
	if token.RunName != "generateServiceAccountToken" || token.RequestBody.Content["application/json"].Schema.Properties["lifeTimeSeconds"].Type != "integer" {
		t.Errorf("token: %+v", token)
	}
	tarn.Get("/health").Want(200).Has("checks.0.id", "buildInfo")
}
