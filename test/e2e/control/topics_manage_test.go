package control_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/embedded/kafkabroker"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/kafka"
	"tarn/internal/tarntest"
)

func payload(fields object) object { return object{"payload": fields} }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestStreamkapProviderCalls(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.As("").Do("POST", "/auth/access-token", object{"client_id": "admin", "secret": "wrong"}).Want(401)
	token := tarn.As("").Do("POST", "/auth/access-token", object{"client_id": "admin", "secret": "test-secret"}).Want(200).Has("expiresIn", 86400)
	must(time.Parse(time.RFC3339, token.Text("expires")))
	provider := tarn.As(token.Text("accessToken"))
	provider.Get("/tarn/v1/jobs").Want(401)
	// The provider retries a write whose error has digits such as 503, and puts this id into that error.
	if id := token.Header.Get("X-Request-Id"); id == "" || strings.ContainsAny(id, "0123456789") {
		t.Errorf("the request id is %q", id)
	}

	const production = "670e5bab0d119c0d1f8cda9d"
	provider.Get("/topics/orders?detailed=true").Want(404).Mentions("not found")
	provider.Do("PUT", "/topics/orders", payload(object{"partition_count": 2, "tags": []string{production}})).Want(200).Has("num_partitions", 2)
	provider.Do("PUT", "/topics/orders", payload(object{"partition_count": 2, "tags": nil})).Want(200)
	provider.Do("PUT", "/topics/orders", payload(object{"partition_count": 1})).Want(422).Has("detail.0.loc", "[body payload partition_count]")
	provider.Do("PUT", "/topics/orders", payload(object{})).Want(422)
	provider.Do("PUT", "/topics/orders", payload(object{"partition_count": 4, "retention_ms": 5000})).Want(200).Has("num_partitions", 4)
	provider.Get("/topics/orders?detailed=true").Want(200).Has("kafka.partitions.count", 4).Has("tags.0", production).
		Has("kafka.configs.retention_ms", "5000").Has("kafka.configs.cleanup_policy", "delete").Has("managed", true).Has("drift.#", 0)
	provider.Do("PUT", "/topics/orders", payload(object{"tags": []string{}, "custom_configs": object{"retention.ms": nil}})).Want(200)
	provider.Get("/topics/orders").Has("tags.#", 0).Has("kafka", nil).Has("topic_id", "orders").Has("partition_count", 4).Has("custom_configs", "map[]")

	// A refused change leaves nothing half done.
	provider.Do("PUT", "/topics/orders", payload(object{"partition_count": 6, "tags": []string{production}, "custom_configs": object{"nope": "1"}})).Want(422)
	provider.Get("/topics/orders").Has("partition_count", 4).Has("tags.#", 0)

	sent := time.UnixMilli(1_700_000_000_000)
	must(tarn.Kafka.Client(t).ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("{}"), Timestamp: sent}).First())
	provider.Do("POST", "/topics/table_metrics", object{"entities": []object{{"id": "manual", "topic_ids": []string{"orders", "absent"}}}}).Want(200).
		Has("orders.kafka.partition_count", 4).Has("orders.kafka.retention_ms", 604800000).
		Has("orders.lastMessageTimestamp", sent.UnixMilli()).Has("orders.snapshotStatus.#", 0).Has("absent", nil)

	provider.Do("DELETE", "/topics/orders", nil).Want(200).Has("deleted", true)
	provider.Do("DELETE", "/topics/orders", nil).Want(404)
	if _, err := tarn.Instance.Core.Clusters.All[0].DescribeTopic(t.Context(), "orders"); !errors.Is(err, kafka.ErrNoTopic) {
		t.Fatalf("after the delete the broker says %v", err)
	}
}

func TestListAndSearchTopics(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	for i := range 12 {
		tarn.CreateTopic(fmt.Sprintf("Orders-%02d", i), nil)
	}
	tarn.CreateTopic("letters", nil)
	tarn.CreateTable("Orders-00", object{"config": object{"error_handling": object{"mode": "LOG", "target": "letters"}}}).Want(202)
	tarn.Registry.Register(t, "Orders-03-value", schemaregistry.Schema{Type: schemaregistry.Protobuf, Text: `syntax = "proto3"; message M {}`})

	tarn.Get("/topics/details").Has("result.#", 10).Has("total", 13).Has("has_next", true).Has("page", 1).Has("page_size", 10)
	tarn.Get("/topics/details?page=2").Has("result.#", 3).Has("has_next", false).Has("result.0.id", "Orders-10")
	tarn.Get("/topics/details?page=9").Has("result.#", 0)
	tarn.Get("/topics/details?page_size=101").Want(422).Has("detail.0.loc", "[query page_size]")
	tarn.Get("/topics/details?snapshot=running").Want(422)
	for query, total := range map[string]int{
		"partial_name=ers-1": 2, "partial_name=ORDERS": 12, "topic_id=letters": 1, "include_dlq=false": 12,
		"entity_type=sources,manual": 13, "entity_type=sources": 0, "entity_id=x&entity_id=manual": 13,
	} {
		tarn.Get("/topics/details?"+query).Want(200).Has("total", total)
	}
	tarn.Do("POST", "/topics/details/search?entity_id=x", object{"entity_id": "y,manual"}).Has("total", 13)
	tarn.Do("POST", "/topics/details/search", object{"entity_id": []string{"x"}}).Has("total", 0)
	tarn.Do("POST", "/topics/details/search", object{"has_errors": true}).Has("total", 0)
	tarn.Await("/topics/Orders-03", "serialization.value_format", "protobuf").
		Has("serialization.key_format", "unknown").Has("serialization.schema_registry_enabled", true)
	tarn.PatchTable("Orders-00", object{"config": object{"error_handling": object{"mode": "LOG", "target": "Orders-03"}}}).Want(422).Mentions("schema of its own")
	refused := tarn.NewKey(object{"role": "writer", "topic_prefixes": []string{"letters"}}).Do("DELETE", "/topics/letters", nil).Want(409)
	refused.Has("detail", `topic "letters" is used by 1 not named here; delete those first`)
	tarn.Get("/tarn/v1/jobs?cluster=main&name=letters").Has("data.#", 1)
	tarn.Do("GET", "/topics/details", object{"value_format": "protobuf"}).Has("total", 1).Has("result.0.id", "Orders-03")
}

func TestTags(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.Get("/tags").Has("tags.#", 2).Has("tags.0.system", true)
	pii := object{"name": "pii", "description": "Personal", "type": []string{"topics"}, "created_from": "terraform"}
	created := tarn.Do("POST", "/tags", pii).Want(200).Has("custom", true)
	tarn.AwaitJob(created).Has("state", "succeeded")
	id := created.Text("id")
	tarn.Do("POST", "/tags", pii).Want(400).Mentions("already exists")
	tarn.Do("POST", "/tags", object{"name": "x", "type": []string{"environment"}}).Want(422)
	tarn.Do("PUT", "/tags/670e5ca40afe1d3983ce0c22", pii).Want(403)
	tarn.Do("PUT", "/tags/absent", pii).Want(404)
	tarn.Do("PUT", "/tags/"+id, object{"name": "private", "type": []string{"topics", "sources"}}).Want(200)
	tarn.Get("/tags?tag_type=users&tag_type=sources&tag_name=private&secret_returned=true").Has("tags.#", 1).Has("tags.0.id", id)
	tarn.Get("/tags?tag_type=sources&tag_name=pii").Has("tags.#", 0)
	tarn.Do("POST", "/tags/search", object{"tag_ids": []string{id}}).Has("tags.#", 1)

	tarn.CreateTopic("people", object{"tags": []string{id, id}})
	tarn.Get("/topics/details?tag_ids="+id).Has("result.0.tags", []string{id})
	tarn.NewKey(object{"role": "writer", "topic_prefixes": []string{"a"}}).Do("DELETE", "/tags/"+id, nil).Want(403)
	tarn.Do("DELETE", "/tags/"+id, nil).Want(200).Has("id", id)
	tarn.Get("/tags?tag_ids="+id).Has("tags.#", 0)
	tarn.Get("/topics/people").Has("tags.#", 0)
}

func TestDryRunAsksTheBrokerAndChangesNothing(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.CreateTopic("there", nil)
	jobs := tarn.Get("/tarn/v1/jobs").At("data.#")
	tarn.Do("POST", "/topics?dry_run=true", object{"topic_name": "new"}).Want(200).Has("dry_run", true).Has("warnings.#", 1)
	tarn.Do("POST", "/topics?dry_run=true", object{"topic_name": "new", "replication_factor": 2}).Want(422)
	tarn.Do("POST", "/topics?dry_run=true", object{"topic_name": "there"}).Want(409)
	tarn.Do("POST", "/topics?dry_run=perhaps", object{"topic_name": "new"}).Want(422)
	tarn.Do("PUT", "/topics/there?dry_run=true", payload(object{"partition_count": 5, "retention_ms": 1})).Want(200).Has("num_partitions", 5)
	tarn.Do("PUT", "/topics/there?dry_run=true", payload(object{"custom_configs": object{"retention.ms": "abc"}})).Want(422)
	tarn.Do("DELETE", "/topics/there?dry_run=true", nil).Want(200).Has("deleted", false)
	for _, query := range []string{"dry-run=true", "dryrun=true", "DryRun=1", "validate_only=true", "dry_run", "dry_run=false&dry_run=true"} {
		tarn.Do("DELETE", "/topics/there?"+query, nil).Want(422)
	}
	tarn.Do("POST", "/topics", object{"topic_name": "new", "dry_run": true}).Want(422).Mentions("?dry_run=true")
	tarn.Do("PUT", "/topics/there", object{"payload": object{"partition_count": 5}, "dry_run": true}).Want(422).Mentions("?dry_run=true")
	tarn.Do("PUT", "/topics/there", payload(object{"num_partitions": 5, "retention_ms": 1})).Want(422).Mentions("give partition_count")
	tarn.Get("/topics/details?value_format=avro").Want(422).Mentions("JSON body")
	tarn.Do("DELETE", "/kafka/v3/clusters/lkc-local/topics/there?dry_run=true", nil).Want(400)
	tarn.Get("/topics/new").Want(404)
	tarn.Get("/topics/there").Has("partition_count", 1).Has("custom_configs", "map[]")
	tarn.Get("/tarn/v1/jobs").Has("data.#", jobs)
}

func TestDiscoveredTopicsNeedAnAdminToChange(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	admin := kadm.NewClient(tarn.Kafka.Client(t))
	must(admin.CreateTopics(t.Context(), 3, 1, nil, "theirs", "fleeting", domain.ReservedTopicPrefix+"hidden"))
	tarn.Await("/topics/details", "total", 2).Has("result.1.id", "theirs").Has("result.1.managed", false).Has("result.1.partition_count", 3)
	tarn.Get("/topics/" + domain.ReservedTopicPrefix + "hidden").Want(404)
	must(admin.DeleteTopic(t.Context(), "fleeting"))
	tarn.Await("/topics/details", "total", 1)

	writer := tarn.NewKey(object{"role": "writer"})
	writer.Do("PUT", "/topics/theirs", payload(object{"partition_count": 4})).Want(403)
	writer.Do("DELETE", "/topics/theirs", nil).Want(403)
	writer.Do("PUT", "/topics/theirs", payload(object{"partition_count": 3})).Want(200)
	tarn.Do("PUT", "/topics/theirs", payload(object{"retention_ms": int64(1<<63 - 1)})).Want(200)
	writer.Do("PUT", "/topics/theirs", payload(object{"retention_ms": int64(1<<63 - 2)})).Want(403)
	writer.CreateTable("theirs", nil).Want(202)
	tarn.Do("PUT", "/topics/theirs", payload(object{"partition_count": 4})).Want(200)
	tarn.Do("DELETE", "/topics/theirs", nil).Want(409).Mentions("table theirs")
	writer.Do("DELETE", tarntest.TablePath("theirs"), nil).Want(204)
	tarn.Do("DELETE", "/topics/theirs", nil).Want(200)
}

func TestDriftBecomesAnEventAndShowsOnTheTopic(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	admin := kadm.NewClient(tarn.Kafka.Client(t))
	tarn.CreateTopic("ours", object{"retention_ms": 1000, "custom_configs": object{"min.cleanable.dirty.ratio": "0.50"}})
	must(admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "retention.ms", Value: new("2000")}}, "ours"))
	tarn.Await("/topics/details", "result.0.drift", "[retention.ms is 2000, not 1000]")
	tarn.Do("PUT", "/topics/ours", payload(object{"retention_ms": 1000})).Want(200)
	tarn.Get("/topics/details").Has("result.0.drift.#", 0)

	must(admin.DeleteTopic(t.Context(), "ours"))
	tarn.Await("/topics/details", "result.0.state", "missing").Has("result.0.drift", "[it has been deleted]")
	tarn.Get("/kafka/v3/clusters/lkc-local/topics/ours").Want(404)
	tarn.Do("PUT", "/topics/ours", payload(object{"custom_configs": object{"nope": "1"}})).Want(422)
	tarn.Get("/topics/ours").Want(200).Has("state", "missing")
	tarn.Do("PUT", "/topics/ours", payload(object{"partition_count": 1})).Want(200)
	tarn.Get("/topics/ours?detailed=true").Has("state", "ready").Has("kafka.configs.retention_ms", "1000")

	var drifts []string
	for message, err := range events.Subscribe(t.Context(), tarn.Instance.Core.JetStream, 0, events.EventSubject(domain.TopicRef(tarntest.Cluster, "ours"))) {
		if drifted, ok := must(message, err).Change.(domain.TopicDrifted); ok {
			if drifts = append(drifts, drifted.Drift...); drifted.Actual == nil {
				break
			}
		}
	}
	if fmt.Sprint(drifts) != "[retention.ms is 2000, not 1000 it has been deleted]" {
		t.Fatalf("the events say %q", drifts)
	}
}

func TestQueuedDeleteSparesALaterTopicOfTheSameName(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	admin := kadm.NewClient(tarn.Kafka.Client(t))
	must(admin.CreateTopic(t.Context(), 1, 1, nil, "again"))
	queued := tarn.With("Prefer", "respond-async").Do("DELETE", "/topics/again", nil).Want(202)
	tarn.CreateTable("again", nil).Want(409).Mentions("being deleted")
	must(admin.DeleteTopic(t.Context(), "again"))
	must(admin.CreateTopic(t.Context(), 2, 1, nil, "again"))
	tarn.StartWorker()
	tarn.AwaitJob(queued).Has("state", "succeeded")
	tarn.Get("/topics/again").Want(200).Has("partition_count", 2)
}

func TestUpsertTableFixesPartitionsAndPolicy(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.CreateTopic("people", object{"cleanup_policy": "compact"})
	tarn.CreateTable("people", nil).Want(202).Has("status.write_mode", "UPSERT")
	tarn.Do("PUT", "/topics/people", payload(object{"partition_count": 2})).Want(409).Mentions("upsert table")
	tarn.Do("PUT", "/topics/people", payload(object{"cleanup_policy": "delete"})).Want(409).Mentions("upsert table")
	tarn.Do("PUT", "/topics/people", payload(object{"partition_count": 1, "cleanup_policy": "compact", "retention_ms": 5})).Want(200)
}

func TestSeveralClusters(t *testing.T) {
	t.Parallel()
	second, watched := kafkabroker.ForTest(t), kafkabroker.ForTest(t)
	tarn := tarntest.Start(t, tarntest.Options{Config: fmt.Sprintf(`clusters:
  - {}
  - {id: lkc-2, name: second, brokers: [%q]}
  - {id: lkc-3, name: watched, brokers: [%q], observe_only: true}`, second.Addr(), watched.Addr())})
	tarn.Do("POST", "/topics?cluster=second", object{"topic_name": "a"}).Want(201)
	tarn.Get("/topics/a?cluster=lkc-2").Want(200)
	tarn.Get("/topics/a").Want(404)
	tarn.Get("/topics/a?cluster=absent").Want(404).Mentions("cluster")

	must(kadm.NewClient(watched.Client(t)).CreateTopic(t.Context(), 1, 1, nil, "b"))
	tarn.Await("/topics/details?cluster=watched", "total", 1)
	tarn.Do("POST", "/topics?cluster=watched", object{"topic_name": "a"}).Want(403).Mentions("observe-only")
	tarn.Do("PUT", "/topics/b?cluster=watched", payload(object{"partition_count": 2})).Want(403)
	tarn.Do("DELETE", "/topics/b?cluster=watched", nil).Want(403)
	tarn.Do("PUT", "/topics/b?cluster=watched", payload(object{"partition_count": 1, "tags": []string{domain.SystemTags[0].ID}})).Want(200)

	limited := tarn.NewKey(object{"role": "admin", "clusters": []string{"second"}})
	limited.Get("/tarn/v1/clusters").Has("data.#", 1).Has("data.0.id", "lkc-2")
	limited.Get("/topics/details").Want(403)
	limited.Get("/topics/details?cluster=second").Has("total", 1)
}

func TestConfluentProviderTopicCalls(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	const topics = "/kafka/v3/clusters/lkc-local/topics"
	own := func() map[string]string {
		reply, found := tarn.Get(topics+"/orders/configs").Want(200), map[string]string{}
		for _, config := range reply.At("data").([]any) {
			if config := config.(object); config["source"] == "DYNAMIC_TOPIC_CONFIG" {
				found[config["name"].(string)] = config["value"].(string)
			}
		}
		return found
	}
	create := object{"topic_name": "orders", "partitions_count": 2, "configs": []object{{"name": "retention.ms", "value": "1000"}}}
	tarn.Do("POST", topics, create).Want(201).Has("kind", "KafkaTopic").Has("partitions_count", 2)
	tarn.Do("POST", topics, create).Want(400).Has("error_code", 40002).Mentions("already exists")
	tarn.Do("POST", topics, object{"topic_name": "b", "replication_factor": 9}).Want(400)
	tarn.Do("POST", topics, object{"topic_name": "b", "validate_only": true}).Want(200)
	tarn.Get(topics).Has("data.#", 1)
	tarn.Do("PATCH", topics+"/orders", object{"partitions_count": 3}).Want(200).Has("partitions_count", 3)
	tarn.Do("PATCH", topics+"/orders", object{"partitions_count": 1}).Want(400)
	tarn.Do("PATCH", topics+"/absent", object{"partitions_count": 1}).Want(404)
	tarn.Get(topics+"/orders").Has("topic_name", "orders").Has("partitions_count", 3)
	tarn.Do("POST", topics+"/orders/configs:alter", object{"data": []object{
		{"name": "retention.ms", "operation": "DELETE"}, {"name": "segment.ms", "value": "600000"},
	}}).Want(204)
	if got := fmt.Sprint(own()); got != "map[segment.ms:600000]" {
		t.Errorf("the topic's own settings are %s", got)
	}
	tarn.Do("DELETE", topics+"/orders", nil).Want(204)
	tarn.Get(topics+"/orders").Want(404).Has("error_code", 40403)
}
