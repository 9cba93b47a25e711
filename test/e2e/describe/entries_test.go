package describe_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"tarn/internal/tarntest"
)

func TestCreateAndGet(t *testing.T) {
	tarn := start(t)
	made := tarn.Do("POST", "/v1/topics", entry("orders.v1", object{
		"domain": "Sales", "tags": list{object{"tagFQN": "Tier.Tier1"}}, "retentionTime": "604800000", "maximumMessageSize": "1048588",
		"cleanupPolicies": list{"compact,delete"}, "extension": object{"big": 9007199254740993}, "owners": nil,
		"messageSchema": object{"schemaType": "Protobuf", "schemaText": "message Person { ... }"},
	})).Want(201)
	made.Has("fullyQualifiedName", `kafka."orders.v1"`).Has("version", "0.1").Has("partitions", 1).Has("retentionSize", -1).Has("deleted", false).
		Has("retentionTime", 604800000).Has("maximumMessageSize", 1048588).Has("cleanupPolicies", "[compact delete]").
		Has("service.type", "messagingService").Has("serviceType", "Kafka").Has("updatedBy", "admin").Has("changeDescription", nil).
		Has("domains.0.fullyQualifiedName", "Sales").Has("tags.0.state", "Confirmed").Has("extension.big", 9007199254740993).
		Has("owners.#", 0).Has("followers.#", 0).Has("votes.upVotes", 0).
		Has("messageSchema.schemaText", "message Person { ... }").Has("messageSchema.schemaFields.#", 0)
	tarn.AwaitJob(made).Has("state", "succeeded")

	other := tarn.StartAPI()
	for _, path := range []string{made.Text("href"), named(`kafka."orders.v1"`), named(`"kafka"."orders.v1"`), named("kafka.orders.v1")} {
		other.Get(strings.TrimPrefix(path, tarn.URL)).Want(200).Has("id", made.At("id")).Has("tags", nil).Has("extension", nil)
	}
	tarn.Get(made.Text("href")+"?fields=tags,%20followers").Has("tags.#", 1).Has("followers.#", 0).Has("domains", nil)
	tarn.Do("PUT", topics, string(tarn.Get(made.Text("href")+"?fields=*").Body)).Want(200).Has("version", "0.1")
	tarn.Do("POST", topics, entry("a/b + ü?", nil)).Want(201)
	tarn.Get(named("kafka.a/b + ü?")).Want(200)
}

func TestFieldsAreDerivedFromEachTypeOfSchemaUnlessSent(t *testing.T) {
	tarn := start(t)
	const fields = "messageSchema.schemaFields.0.children"
	for schemaType, text := range map[string]string{
		"Avro":     orderV1,
		"Protobuf": `syntax = "proto3"; message Order { int64 id = 1; string note = 2; }`,
		"JSON":     `{"title": "Order", "type": "object", "properties": {"id": {"type": "integer"}, "note": {"type": "string"}}}`,
	} {
		schema := object{"schemaType": schemaType, "schemaText": text}
		made := tarn.Do("POST", topics, entry(schemaType, object{"messageSchema": schema})).Want(201)
		same(t, column(made, fields, "fullyQualifiedName"), fmt.Sprintf("kafka.%[1]s.Order.id kafka.%[1]s.Order.note", schemaType))
		schema["schemaFields"] = list{object{"name": "own", "dataType": "STRING"}}
		sent := tarn.Do("POST", topics, entry(schemaType+"-sent", object{"messageSchema": schema})).Want(201)
		same(t, column(sent, "messageSchema.schemaFields", "name"), "own")
	}
}

func TestFollowersAndVotesHaveNoRoutes(t *testing.T) {
	tarn := start(t)
	path := tarn.Do("POST", topics, entry("a", nil)).Text("href")
	tarn.Do("PUT", path+"/followers", `"ada"`).Want(404).Has("errorType", "ENTITY_NOT_FOUND")
	tarn.Do("DELETE", path+"/followers/ada", nil).Want(404)
	tarn.Do("PUT", path+"/vote", object{"updatedVoteType": "votedUp"}).Want(404)
}

func TestRefusalsNameTheirCause(t *testing.T) {
	tarn := start(t)
	tarn.Do("POST", topics, entry("a", nil)).Want(201)
	tarn.Do("POST", topics, entry("a", nil)).Want(409).Has("errorType", "ENTITY_ALREADY_EXISTS").Has("code", 409)
	tarn.Do("POST", topics, object{"name": "a", "service": "absent"}).Want(404).Has("errorType", "ENTITY_NOT_FOUND").Mentions("absent")
	tarn.As("").Get(topics).Want(401).Has("errorType", "UNAUTHORIZED")
	tarn.NewKey(object{"role": "reader"}).Do("PUT", topics, entry("a", nil)).Want(403).Has("errorType", "FORBIDDEN")
	tarn.Get("/api/v1/system/settings/profilerConfiguration").Want(404).Has("code", 404)
	tarn.Get(topics + "/not-an-id").Want(404)
	tarn.Get(services + "/" + tarn.Get(named("kafka.a")).Text("id")).Want(404)
	for cause, body := range map[string]any{
		"name must have":      entry("", nil),
		"1 to 256":            entry(strings.Repeat("x", 257), nil),
		"'::'":                entry("a::b", nil),
		"stray quote":         entry(`a"b`, nil),
		"service is required": object{"name": "b"},
		"at least 1":          entry("b", object{"partitions": 0}),
		"a whole number":      entry("b", object{"partitions": 1.5}),
		"a number":            entry("b", object{"retentionTime": "NaN"}),
		"delete, compact":     entry("b", object{"cleanupPolicies": list{"shred"}}),
		"schemaType":          entry("b", object{"messageSchema": object{"schemaType": "Thrift"}}),
		"dataType":            entry("b", object{"messageSchema": object{"schemaFields": list{object{"name": "x"}}}}),
		"tagFQN":              entry("b", object{"tags": list{object{}}}),
		"timestamp":           entry("b", object{"lifeCycle": object{"created": object{}}}),
		"sourceHash":          entry("b", object{"sourceHash": strings.Repeat("x", 33)}),
		"descripton":          entry("b", object{"descripton": "lost"}),
		"takes schemaText":    entry("b", object{"messageSchema": object{"schemaType": "Avro", "schema": orderV1}}),
		"not valid JSON":      "{",
		"an object":           "[]",
	} {
		tarn.Do("PUT", topics, body).Want(400).Has("errorType", "BAD_REQUEST").Mentions(cause)
	}
	for _, path := range []string{named(`kafka."a`), topics + "?limit=-1", topics + "?after=!", topics + "?fields=colour", topics + "?include=some"} {
		tarn.Get(path).Want(400)
	}
}

func TestPutRemovesNothingAndAConnectorReplacesNothingThatPeopleWrote(t *testing.T) {
	tarn := start(t)
	tarn.Do("POST", "/api/v1/users", object{"name": "ada", "email": "ada@example.com"}).Want(201)
	team := tarn.Do("POST", "/api/v1/teams", object{"name": "data"}).Want(201).Text("id")
	first := entry("a", object{
		"description": "Ours.", "partitions": 3, "domains": list{"Sales"}, "messageSchema": avro(orderV1),
		"tags": list{object{"tagFQN": "A.x"}}, "owners": list{object{"type": "user", "name": "ada"}},
	})
	made := tarn.Do("PUT", topics, first).Want(201)
	again := tarn.Do("PUT", topics, first).Want(200).Has("version", "0.1").Has("updatedAt", made.At("updatedAt"))
	same(t, again.Header.Get("Tarn-Job"), "")

	merged := tarn.Do("PUT", topics, entry("a", object{"tags": list{object{"tagFQN": "A.y"}}, "owners": list{object{"type": "team", "id": team}}})).Want(200)
	merged.Has("version", "0.2").Has("description", "Ours.").Has("partitions", 3).Has("messageSchema.schemaText", orderV1)
	same(t, column(merged, "tags", "tagFQN"), "A.x A.y")
	same(t, column(merged, "owners", "name"), "ada data")

	connector := entry("a", object{
		"description": "Theirs.", "domains": list{"Other"}, "sourceHash": "1",
		"messageSchema": object{"schemaText": "", "schemaType": "Other", "schemaFields": list{}},
	})
	tarn.Do("PUT", topics, connector).Has("version", "0.2").Has("sourceHash", 1).Has("description", "Ours.").
		Has("domains.0.name", "Sales").Has("messageSchema.schemaText", orderV1)
	tarn.Do("PUT", topics+"?overrideMetadata=true", connector).Has("version", "0.3").Has("description", "Theirs.").Has("domains.0.name", "Other")
	tarn.Do("PUT", topics, entry("a", object{"description": "Ours again."})).Has("description", "Ours again.")
}

func TestPatch(t *testing.T) {
	tarn := start(t)
	path := tarn.Do("POST", topics, entry("a", object{"messageSchema": avro(orderV1), "tags": list{object{"tagFQN": "A.x"}}})).Text("href")
	const note = "messageSchema.schemaFields.0.children.1"
	const notePointer = "/messageSchema/schemaFields/0/children/1"
	tarn.Do("PATCH", named("kafka.a"), list{
		op("replace", "/description", "New."), op("add", "/extension/steward", "ada"), op("remove", "/tags/0", nil),
		op("add", notePointer+"/tags/-", object{"tagFQN": "PII.Sensitive"}), op("add", notePointer+"/description", "Free text."),
	}).Want(200).Has("version", "0.2").Has("description", "New.").Has("extension.steward", "ada").Has("tags.#", 0).
		Has(note+".fullyQualifiedName", "kafka.a.Order.note")

	tarn.Do("PATCH", path, list{op("replace", "/messageSchema/schemaText", orderV2)}).Want(200).Has("version", "0.3").
		Has("messageSchema.schemaFields.0.children.2.name", "total").Has("messageSchema.schemaFields.0.children.0.description", "The order's number.").
		Has(note+".description", "Free text.").Has(note+".tags.0.tagFQN", "PII.Sensitive")

	deep := strings.Repeat(`{"a":`, 40) + "1" + strings.Repeat("}", 40)
	doubling := list{op("add", "/extension/x", list{strings.Repeat("x", 1000)})}
	for range 40 {
		doubling = append(doubling, object{"op": "copy", "from": "/extension/x", "path": "/extension/x/-"})
	}
	for cause, patch := range map[string]any{
		"attribute deleted": list{op("replace", "/deleted", true)},
		"attribute name":    list{op("replace", "/name", "b")},
		"attribute service": list{op("remove", "/service", nil)},
		"colour":            list{op("add", "/colour", "red")},
		"followers":         list{op("add", "/followers/-", object{"id": "x"})},
		"test failed":       list{op("add", "/description", "Lost."), op("test", "/version", 0.1)},
		"does not apply":    list{op("add", "/tags/9", object{})},
		"not a JSON Patch":  list{op("merge", "/description", "x")},
		"must be a list":    object{"description": "x"},
		"at least 1":        list{op("replace", "/partitions", -2)},
		"64 levels":         list{op("add", "/extension", decode(deep)), op("add", "/extension"+strings.Repeat("/a", 40), decode(deep))},
		"limit":             doubling,
	} {
		tarn.Do("PATCH", path, patch).Want(400).Mentions(cause)
	}
	tarn.Do("PATCH", path, list{}).Want(200).Has("version", "0.3").Has("description", "New.")
	tarn.Do("PATCH", path, list{op("test", "/version", 0.3), op("remove", "/description", nil)}).Want(200).Has("description", nil)
}

func TestConcurrentPatchesAreAllKept(t *testing.T) {
	tarn := start(t)
	tarn.Do("POST", topics, entry("a", nil)).Want(201)
	copies := []*tarntest.Client{tarn.Client, tarn.StartAPI()}
	var writers sync.WaitGroup
	for i := range 12 {
		writers.Go(func() {
			patch := list{op("add", "/tags/-", object{"tagFQN": fmt.Sprint("A.", i)})}
			same(t, copies[i%2].Do("PATCH", named("kafka.a"), patch).Status, 200)
		})
	}
	writers.Wait()
	tarn.Get(named("kafka.a")+"?fields=tags").Has("tags.#", 12).Has("version", "1.3")
}

func TestVersionsComeFromTheLog(t *testing.T) {
	tarn := start(t)
	id := tarn.Do("POST", topics, entry("a", object{"messageSchema": avro(orderV2)})).Text("id")
	second := tarn.Do("PUT", topics, entry("a", object{"partitions": 4, "description": "Now.", "tags": list{object{"tagFQN": "A.x"}}}))
	second.Has("changeDescription.previousVersion", "0.1").Has("changeDescription.fieldsUpdated", "[map[name:partitions newValue:4 oldValue:1]]")
	same(t, column(second, "changeDescription.fieldsAdded", "name"), "description tags")
	same(t, decode(second.At("changeDescription.fieldsAdded.1.newValue")).(list)[0].(object)["tagFQN"], "A.x")
	tarn.Do("PUT", topics, entry("a", object{"messageSchema": avro(orderV1)})).Has("version", "1.2").
		Has("changeDescription.fieldsDeleted.0.name", "messageSchema.schemaFields.Order")
	tarn.Do("PUT", topics, entry("a", object{"messageSchema": avro(strings.Replace(orderV1, "long", "string", 1))})).Has("version", "2.2")

	tarn.Restart()
	history := tarn.Get(topics+"/"+id+"/versions").Want(200).Has("entityType", "topic")
	var versions []any
	for _, text := range history.At("versions").(list) {
		versions = append(versions, decode(text).(object)["version"])
	}
	same(t, fmt.Sprint(versions), "[2.2 1.2 0.2 0.1]")
	tarn.Get(topics+"/"+id+"/versions/0.1").Want(200).Has("partitions", 1).Has("messageSchema.schemaText", orderV2).Has("tags.#", 0)
	tarn.Get(topics+"/"+id+"/versions/0.2").Has("updatedAt", second.At("updatedAt")).Has("changeDescription", second.At("changeDescription"))
	tarn.Get(topics + "/" + id + "/versions/0.3").Want(404)
	tarn.Get(topics + "/" + id + "/versions/first").Want(400)
}

func TestSoftDeleteRestoreAndHardDelete(t *testing.T) {
	tarn := start(t)
	id := tarn.Do("POST", topics, entry("a", object{"description": "Kept."})).Text("id")
	path := topics + "/" + id
	tarn.Do("DELETE", path, nil).Want(200).Has("deleted", true).Has("version", "0.2").Has("changeDescription.fieldsUpdated.0.name", "deleted")
	tarn.Get(path).Want(404)
	tarn.Do("PATCH", path, list{}).Want(404)
	tarn.Do("POST", topics, entry("a", nil)).Want(409).Mentions("restore")
	for include, total := range map[string]int{"non-deleted": 0, "deleted": 1, "all": 1} {
		tarn.Get(topics+"?include="+include).Has("paging.total", total).Has("data.#", total)
	}
	tarn.Do("PUT", topics+"/restore", object{"id": id}).Want(200).Has("deleted", false).Has("version", "0.3")
	tarn.Do("DELETE", named("kafka.a"), nil).Want(200)
	tarn.Do("PUT", topics, entry("a", nil)).Want(200).Has("deleted", false).Has("id", id).Has("description", "Kept.")

	once := tarn.With("Idempotency-Key", "k")
	once.Do("DELETE", path+"?hardDelete=true", nil).Want(200).Has("id", id)
	once.Do("DELETE", path+"?hardDelete=true", nil).Want(204)
	tarn.Get(path + "?include=all").Want(404)
	tarn.Do("PUT", topics+"/restore", object{"id": id}).Want(404)
	reborn := tarn.Do("POST", topics, entry("a", nil)).Want(201).Has("version", "0.1").Has("description", nil)
	tarn.AwaitJob(reborn).Has("state", "succeeded")
	tarn.Get(reborn.Text("href")+"/versions").Has("versions.#", 1)
}

func TestListPagesBothWaysAcrossServices(t *testing.T) {
	tarn := start(t)
	tarn.Do("POST", services, object{"name": "kafka.eu", "serviceType": "Redpanda"}).Want(201)
	var items list
	for _, service := range []string{"kafka", "kafka.eu", "main"} {
		for _, name := range []string{"a", "b.1", "b.2", "c"} {
			items = append(items, object{"name": name, "service": service})
		}
	}
	tarn.Do("PUT", topics+"/bulk", items).Has("numberOfRowsPassed", 12)
	for key, total := range map[*tarntest.Client]int{
		tarn.Client: 12,
		tarn.NewKey(object{"role": "reader", "topic_prefixes": list{"b", "b.", "a"}}): 9,
		tarn.NewKey(object{"role": "reader", "clusters": list{"main"}}):               4,
	} {
		all := column(key.Get(topics+"?limit=100").Has("data.#", total), "data", "id")
		page := key.Get(topics+"?limit=2").Has("paging.before", nil)
		forwards := column(page, "data", "id")
		for page.At("paging.after") != nil {
			page = key.Get(topics+"?limit=2&after="+page.Text("paging.after")).Has("paging.total", total)
			forwards += " " + column(page, "data", "id")
		}
		backwards := column(page, "data", "id")
		for page.At("paging.before") != nil {
			page = key.Get(topics + "?limit=2&before=" + page.Text("paging.before"))
			backwards = column(page, "data", "id") + " " + backwards
		}
		same(t, forwards, all)
		same(t, backwards, all)
	}
	tarn.Get(topics).Has("data.#", 10)
	tarn.Get(topics+"?limit=0").Has("data.#", 0).Has("paging.total", 12)
	tarn.Get(topics+"?service=absent").Want(200).Has("paging.total", 0)
	same(t, column(tarn.Get(topics+"?service=%22kafka.eu%22").Has("paging.total", 4), "data", "name"), "a b.1 b.2 c")
}

func TestBulkSucceedsInPartAndInOrder(t *testing.T) {
	tarn := start(t)
	tarn.Do("POST", topics, entry("a", object{"partitions": 2})).Want(201)
	tarn.Do("PUT", topics+"/bulk", list{
		entry("a", object{"partitions": 5}), entry("b", object{"partitions": 0}), object{"name": "c", "service": "absent"}, 7,
		entry("d", nil), entry("a", object{"partitions": 2}),
	}).Want(200).Has("status", "partialSuccess").Has("numberOfRowsProcessed", 6).Has("numberOfRowsPassed", 3).Has("numberOfRowsFailed", 3).
		Has("successRequest.1.request", "kafka.d").Has("failedRequest.0.request", "kafka.b").Has("failedRequest.0.status", 400).
		Has("failedRequest.1.request", "absent.c").Has("failedRequest.1.status", 404)
	tarn.Get(named("kafka.a")).Has("partitions", 2).Has("version", "0.3")
	tarn.Do("PUT", topics+"/bulk?async=true", list{entry("e", nil)}).Want(202).Has("failedRequest.#", 0)
	tarn.Get(named("kafka.e")).Want(200)
	tarn.Do("PUT", topics+"/bulk", list{object{}}).Has("status", "failure").Has("successRequest.#", 0)
	tarn.Do("PUT", topics+"/bulk", make(list, 10_001)).Want(400).Mentions("10000")
}

func TestDeleteStaleSparesWhatIsSeenOrOnTheCluster(t *testing.T) {
	tarn := start(t)
	tarn.CreateTopic("real", nil)
	tarn.Await(named("main.real"), "name", "real")
	tarn.Do("PUT", topics+"/bulk", list{object{"name": "a.1", "service": "main"}, object{"name": "b", "service": "main"}, entry("c", nil)})
	request := object{"scopeFqn": "main", "scopeEntityType": "service", "seenFqns": list{`main."a.1"`}, "dryRun": true}
	tarn.Do("DELETE", topics+"/deleteStale", request).Want(200).Has("dryRun", true).Has("numberOfRowsPassed", 1)
	tarn.Get(topics).Has("paging.total", 4)
	request["dryRun"] = false
	tarn.Do("DELETE", topics+"/deleteStale", request).Want(200).Has("successRequest.0.request", "main.b")
	same(t, column(tarn.Get(topics+"?include=deleted"), "data", "name"), "b")
	delete(request, "seenFqns")
	tarn.Do("DELETE", topics+"/deleteStale", request).Want(400)
}

func TestSearch(t *testing.T) {
	tarn := start(t)
	fields := object{"schemaFields": list{object{"name": "shippingZIPCode", "dataType": "STRING", "tags": list{object{"tagFQN": "PII.Sensitive"}}}}}
	tarn.Do("PUT", topics+"/bulk", list{
		entry("audit", object{"description": "Who changed which *orders*. 注文の履歴"}), entry("shop.orders_v2", object{"messageSchema": fields}),
		entry("people", object{"displayName": "Überblick", "tags": list{object{"tagFQN": "PII.Sensitive"}}}),
	}).Has("numberOfRowsPassed", 3)
	find := func(query string) string {
		return column(tarn.Get("/tarn/v1/search?q="+query).Want(200), "data", "name")
	}
	for query, want := range map[string]string{
		"ORDERS": "shop.orders_v2 audit", "ord": "shop.orders_v2 audit", "rders": "", "pii": "people shop.orders_v2", "pii+orders": "shop.orders_v2",
		"zip+code": "shop.orders_v2", "shippingzipcode": "shop.orders_v2", "%C3%BCber": "people", "%E5%B1%A5%E6%AD%B4": "audit", "pii&cluster=main": "",
	} {
		same(t, query+": "+find(query), query+": "+want)
	}
	tarn.Get("/tarn/v1/search?q=orders&page_size=1").Has("total", 2).Has("next_page_token", 1).Has("data.0.matched", "[name]")
	same(t, find("orders&page_size=1&page_token=1"), "audit")
	tarn.Do("PATCH", named("kafka.people"), list{op("add", "/description", "No orders here.")}).Want(200)
	tarn.Do("DELETE", named("kafka.audit"), nil).Want(200)
	same(t, find("orders"), "shop.orders_v2 people")
	tarn.Get("/tarn/v1/search?q=*").Want(400).Has("error.field", "q")
}

func TestAKeysLimitsCoverTheCatalog(t *testing.T) {
	tarn := start(t)
	tarn.Do("PUT", topics, object{"name": "team.orders", "service": "main", "description": "money"}).Want(201)
	hidden := []*tarntest.Reply{
		tarn.Do("PUT", topics, object{"name": "payroll", "service": "main", "description": "money"}).Want(201),
		tarn.Do("PUT", topics, entry("team.elsewhere", object{"description": "money"})).Want(201),
	}
	team := tarn.NewKey(object{"role": "admin", "clusters": list{"main"}, "topic_prefixes": list{"team."}})
	team.Get(topics).Has("paging.total", 1).Has("data.#", 1).Has("paging.after", nil).Has("paging.before", nil)
	team.Get("/tarn/v1/search?q=money").Has("total", 1)
	team.Get(services).Has("paging.total", 1).Has("data.0.name", "main")
	for _, made := range hidden {
		path := made.Text("href")
		for _, path := range []string{path, path + "/versions", path + "/versions/0.1", path + "/sampleData", named(made.Text("fullyQualifiedName"))} {
			team.Get(path).Want(404)
		}
		team.Do("PATCH", path, list{}).Want(404)
		team.Do("DELETE", path+"?hardDelete=true", nil).Want(404)
		team.Do("PUT", path+"/sampleData", object{"messages": list{"x"}}).Want(404)
		team.Do("PUT", topics+"/restore", object{"id": made.At("id")}).Want(404)
		unchanged := object{"name": made.At("name"), "service": made.At("service.name")}
		team.Do("PUT", topics, unchanged).Want(403)
		team.Do("PUT", topics+"/bulk", list{unchanged}).Has("failedRequest.0.status", 403)
		team.Get("/tarn/v1/jobs/" + made.Header.Get("Tarn-Job")).Want(404)
	}
	team.Do("PATCH", services+"/name/main", list{}).Want(403)
	team.Do("POST", services, object{"name": "mine", "serviceType": "Kafka"}).Want(403)
	team.Do("POST", "/api/v1/teams", object{"name": "mine"}).Want(403)
	team.Do("DELETE", topics+"/deleteStale", object{"scopeFqn": "main", "scopeEntityType": "service", "seenFqns": list{}}).Has("numberOfRowsProcessed", 1)
	tarn.Get(topics).Has("paging.total", 2)
}
