package describe_test

import (
	"errors"
	"strings"
	"testing"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/secrets"
	"tarn/internal/tarntest"
	"tarn/projections"
)

func wantErased(t *testing.T, tarn *tarntest.Tarn, reference string) {
	t.Helper()
	if _, err := tarn.Instance.Core.Vault.Open(t.Context(), reference); reference == "" || !errors.Is(err, secrets.ErrErased) {
		t.Errorf("the vault still has %q: %v", reference, err)
	}
}

func TestConnectionSecretsAreSealedAndMasked(t *testing.T) {
	tarn := start(t)
	service := func(password string) object {
		return object{"name": "prod", "serviceType": "Kafka", "connection": object{"config": object{
			"bootstrapServers": "b:9092", "saslPassword": password, "schemaRegistryURL": "https://ada:hush-2@registry:8081",
			"consumerConfig": object{"group.id": "g", "sasl.jaas.config": "hush-3"}, "consumerConfigSSL": object{"sslKey": "hush-4"},
		}}}
	}
	sealed := func(id string) string {
		return string(must(tarn.Instance.Core.Vault.Open(t.Context(), stored(t, tarn, id).ConnectionSecret)))
	}
	made := tarn.Do("PUT", services, service("hush-1")).Want(201).Has("connection.config.type", "Kafka").Has("connection.config.saslPassword", "*********").
		Has("connection.config.schemaRegistryURL", "https://*********@registry:8081").Mentions(`"group.id":"g"`)
	id, path := made.Text("id"), made.Text("href")
	first := stored(t, tarn, id).ConnectionSecret
	tarn.Do("PUT", services, service("hush-1")).Has("version", "0.1")
	tarn.Do("PUT", services, service("*********")).Has("version", "0.1")
	tarn.Do("PUT", services, string(made.Body)).Has("version", "0.1")

	tarn.Do("PATCH", path, list{op("replace", "/connection/config/bootstrapServers", "c:9092")}).Want(200).Has("version", "0.2")
	same(t, strings.Count(sealed(id), "hush-"), 4)
	rotated := tarn.Do("PATCH", path, list{op("replace", "/connection/config/saslPassword", "hush-5")}).Has("version", "0.3").
		Has("changeDescription.fieldsUpdated.0.name", "connection")
	same(t, strings.Contains(sealed(id), "hush-5"), true)
	tarn.AwaitJob(rotated).Has("state", "succeeded")
	wantErased(t, tarn, first)
	copied := tarn.Do("PATCH", path, list{object{"op": "copy", "from": "/connection/config/saslPassword", "path": "/connection/config/saslUsername"}}).Want(400)

	shown := string(tarn.Get(path+"/versions").Has("versions.#", 3).Body) + string(tarn.Get(services+"?fields=*").Body) + string(copied.Body)
	same(t, strings.Contains(shown+wholeLog(t, tarn), "hush-"), false)
	last := stored(t, tarn, id).ConnectionSecret
	tarn.AwaitJob(tarn.Do("DELETE", path+"?hardDelete=true", nil).Want(200)).Has("state", "succeeded")
	wantErased(t, tarn, last)

	tarn.Do("PUT", services, service("*********")).Want(400).Mentions("saslPassword is masked")
	for cause, config := range map[string]object{
		"bootstrapServers is required": {},
		"saslPasword":                  {"bootstrapServers": "b", "saslPasword": "x"},
		"must be a URL":                {"bootstrapServers": "b", "schemaRegistryURL": "registry:8081"},
		"one of Kafka":                 {"bootstrapServers": "b", "type": "Kinesis"},
	} {
		tarn.Do("PUT", services, object{"name": "prod", "serviceType": "Kafka", "connection": object{"config": config}}).Want(400).Mentions(cause)
	}
}

func TestServicesHaveTheRoutesOfEntries(t *testing.T) {
	tarn := start(t)
	tarn.Do("POST", services, object{"name": "kafka", "serviceType": "Kafka"}).Want(409).Has("errorType", "ENTITY_ALREADY_EXISTS")
	tarn.Do("PUT", services+"/bulk", list{object{"name": "panda", "serviceType": "Redpanda"}, object{"name": "untyped"}}).Want(200).
		Has("status", "partialSuccess").Has("failedRequest.0.request", "untyped")
	first := tarn.Get(services+"?limit=2").Has("paging.total", 3)
	same(t, column(first, "data", "name"), "kafka main")
	same(t, column(tarn.Get(services+"?after="+first.Text("paging.after")), "data", "name"), "panda")

	path := tarn.Do("PATCH", services+"/name/panda", list{op("add", "/description", "Ours.")}).Want(200).Text("href")
	tarn.Get(path).Want(200).Has("version", "0.2").Has("description", "Ours.")
	tarn.Get(path+"/versions").Has("entityType", "messagingService").Has("versions.#", 2)
	tarn.Get(path+"/versions/0.1").Want(200).Has("description", nil)
}

func TestSampleMessagesStayOutOfTheLogAndOfVersions(t *testing.T) {
	tarn := start(t)
	id := tarn.Do("POST", topics, entry("a", nil)).Text("id")
	path := topics + "/" + id + "/sampleData"
	tarn.Get(path).Want(200).Has("sampleData.messages.#", 0)
	tarn.Do("PUT", path, object{"messages": list{"hush-1"}}).Want(200).Has("sampleData.messages", "[hush-1]").Has("version", "0.1")
	same(t, tarn.Do("PUT", path, object{"messages": list{"hush-1"}}).Want(200).Header.Get("Tarn-Job"), "")
	first := stored(t, tarn, id).SampleData
	tarn.AwaitJob(tarn.Do("PUT", path, object{"messages": list{"hush-2"}}).Want(200))
	wantErased(t, tarn, first)
	tarn.Do("PUT", topics, entry("a", object{"partitions": 2})).Has("sampleData", nil)
	tarn.Do("PUT", path, object{"mesages": list{"x"}}).Want(400)

	tarn.Restart()
	tarn.Get(named("kafka.a")+"?fields=sampleData").Has("sampleData.messages", "[hush-2]")
	same(t, strings.Contains(wholeLog(t, tarn), "hush-"), false)
	last := stored(t, tarn, id).SampleData
	tarn.AwaitJob(tarn.Do("DELETE", services+"/name/kafka?hardDelete=true&recursive=true", nil).Want(200))
	tarn.AwaitJob(tarn.Do("POST", services, object{"name": "kafka", "serviceType": "Kafka"}).Want(201))
	tarn.AwaitJob(tarn.Do("POST", topics, entry("a", nil)).Want(201))
	wantErased(t, tarn, last)
}

func TestAServiceTakesItsEntriesWithIt(t *testing.T) {
	tarn := start(t)
	tarn.Do("PUT", topics+"/bulk", list{entry("a", nil), entry("b", nil)})
	earlier := tarn.Do("DELETE", named("kafka.b"), nil).Text("id")
	tarn.Do("DELETE", services+"/name/kafka", nil).Want(400).Mentions("recursive")
	id := tarn.Do("DELETE", services+"/name/kafka?recursive=true", nil).Want(200).Has("deleted", true).Text("id")
	tarn.Get(topics).Has("paging.total", 0)
	tarn.Do("PUT", topics, entry("c", nil)).Want(409).Mentions("restore it first")
	tarn.Do("PUT", topics+"/restore", object{"id": earlier}).Want(409)
	tarn.Do("PUT", services+"/restore", object{"id": id}).Want(200).Has("version", "0.3")
	same(t, column(tarn.Get(topics), "data", "name"), "a")
	tarn.Do("DELETE", services+"/"+id+"?recursive=true&hardDelete=true", nil).Want(200)
	tarn.Get(topics + "/" + earlier + "?include=all").Want(404)
	tarn.Do("DELETE", services+"/name/main?recursive=true", nil).Want(409).Mentions("lkc-local")
	tarn.Do("PUT", services, object{"name": "main", "serviceType": "Kinesis"}).Want(400).Mentions("cannot be changed")
}

// Each command here has passed its admission on a state that lacked the other.
func TestTheLaterOfADeleteAndANewEntryFails(t *testing.T) {
	tarn := start(t)
	appendCommand := func(command domain.Command) string {
		message := &events.Message{Resource: command.Target(), Actor: "admin", Change: command}
		projection := tarn.Instance.Core.Projection
		must(projection.Append(t.Context(), projection.Current(), func(*projections.State) (*events.Message, error) { return message, nil }))
		return tarn.Get("/tarn/v1/jobs/" + message.ID + "?wait=60s").Text("state")
	}
	service := stored(t, tarn, tarn.Get(services+"/name/kafka").Text("id"))
	tarn.Do("POST", topics, entry("a", nil)).Want(201)
	same(t, appendCommand(service.Purge()), "failed")
	tarn.Get(named("kafka.a")).Want(200).Has("service.id", service.ID)

	tarn.Do("DELETE", services+"/name/kafka?recursive=true&hardDelete=true", nil).Want(200)
	same(t, appendCommand(domain.Rewrite(nil, domain.Revision{EntityName: service.Child("late"), ID: "late"})), "failed")
	tarn.Get(topics + "/late").Want(404)
}

func TestWhatAnEntryRefersTo(t *testing.T) {
	tarn := start(t)
	user := tarn.Do("PUT", "/api/v1/users", object{"name": "ada.l", "email": "ada@example.com", "isBot": false}).Want(201)
	sales := tarn.Do("PUT", "/api/v1/domains", object{"name": "Sales"}).Want(201).Has("domainType", "Aggregate").Has("description", "").Has("deleted", nil)
	tarn.Do("PUT", "/api/v1/classifications", object{"name": "PII"}).Want(201)
	tarn.Do("PUT", "/api/v1/tags", object{"name": "Email", "classification": "PII"}).Want(201).Has("fullyQualifiedName", "PII.Email")
	tarn.Get("/api/v1/tags?parent=PII").Has("data.0.classification.name", "PII")
	tarn.Do("PUT", "/api/v1/users", object{"name": "bob", "email": "bob"}).Want(400).Mentions("email")
	tarn.Do("PUT", "/api/v1/users", object{"name": "bob", "email": "bob@example.com", "isAdmin": true}).Want(400).Mentions("isAdmin")

	path := tarn.Do("POST", topics, entry("a", nil)).Text("href")
	tarn.Do("PATCH", path, list{op("add", "/owners/0", object{"id": sales.At("id"), "type": "user"})}).Want(404)
	tarn.Do("PATCH", path, list{
		op("add", "/owners/0", object{"id": user.At("id"), "type": "user"}), op("add", "/domains/0", object{"id": sales.At("id"), "type": "domain"}),
		op("add", "/tags/0", object{"tagFQN": "PII.Email"}),
	}).Want(200).Has("owners.0.fullyQualifiedName", `"ada.l"`).Has("domains.0.id", sales.At("id"))
	for _, used := range []string{user.Text("href"), sales.Text("href"), "/api/v1/tags/name/PII.Email", "/api/v1/classifications/name/PII"} {
		tarn.Do("DELETE", used+"?hardDelete=true&recursive=true", nil).Want(409).Mentions("kafka.a")
	}
	tarn.Do("DELETE", "/api/v1/users/name/ada.l", nil).Want(200)
	tarn.Do("PATCH", path, list{op("remove", "/domains", nil)}).Want(200).Has("owners.0.deleted", true)
	tarn.Do("DELETE", sales.Text("href"), nil).Want(200)
}

func TestRoutesThatClientsCallFirst(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true, Flags: []string{"--openmetadata-version", "1.13.2"}})
	tarn.Get("/api/v1/system/version").Want(200).Has("version", "1.13.2")
	tarn.Get("/api/v1/services/testConnectionDefinitions/name/Kafka.testConnectionDefinition").Want(200).Has("steps.0.name", "GetTopics")
	tarn.Get("/api/v1/services/testConnectionDefinitions/name/Mysql.testConnectionDefinition").Want(404)
	tarn.Get(services+"/name/main?fields=*").Want(200).Has("connection.config.bootstrapServers", tarn.Kafka.Addr()).
		Has("connection.config.schemaRegistryURL", tarn.Registry.URL())
}
