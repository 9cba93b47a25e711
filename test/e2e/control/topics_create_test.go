package control_test

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/internal/embedded/kafkabroker"
	"tarn/internal/tarntest"
)

type object = tarntest.Object

func TestCreateTopicReachesTheBroker(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	reply := tarn.Do("POST", "/topics", "\uFEFF"+`{"topic_name": "orders.v1", "num_partitions": "3", "cleanup_policy": "delete,compact",
		"retention_ms": -1, "min_insync_replicas": 2, "custom_configs": {"segment.ms": 600000}, "tags": [], "unknown": 1}`).Want(201)
	reply.Has("id", "orders.v1").Has("num_partitions", 3).Has("replication_factor", 1).Has("entity.entity_type", "manual").
		Has("entity.topic_ids.0", "orders.v1").Has("warnings.#", 2).Has("warnings.0.level", "WARN").Mentions("min.insync.replicas (2)")
	tarn.AwaitJob(reply).Has("state", "succeeded").Has("attempts", 1).Has("actor", "admin").Has("resource.name", "orders.v1")

	cluster := tarn.Instance.Core.Clusters.All[0]
	if info, err := cluster.DescribeTopic(t.Context(), "orders.v1"); err != nil || info.Partitions != 3 {
		t.Fatalf("the broker has %+v, %v", info, err)
	}
	for key, want := range map[string]string{"cleanup.policy": "delete,compact", "retention.ms": "-1", "segment.ms": "600000"} {
		if got, err := cluster.TopicConfig(t.Context(), "orders.v1", key); got != want {
			t.Errorf("%s is %q (%v), want %q", key, got, err, want)
		}
	}
	tarn.Do("POST", "/topics", object{"topic_name": "orders.v1"}).Want(409).Has("detail", `topic "orders.v1" already exists`)
}

func TestCreateTopicRefusals(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	for _, c := range []struct{ body, location, kind string }{
		{``, "[body]", "missing"},
		{`[]`, "[body]", "model_attributes_type"},
		{`{"topic_name": }`, "[body 15]", "json_invalid"},
		{`{}`, "[body topic_name]", "missing"},
		{`{"topic_name": ""}`, "[body topic_name]", "string_too_short"},
		{`{"topic_name": "` + strings.Repeat("a", 250) + `"}`, "[body topic_name]", "string_too_long"},
		{`{"topic_name": 5}`, "[body topic_name]", "string_type"},
		{`{"topic_name": "__consumer_offsets"}`, "[body topic_name]", "value_error"},
		{`{"topic_name": "a b.>"}`, "[body topic_name]", "value_error"},
		{`{"topic_name": "a", "num_partitions": 0}`, "[body num_partitions]", "greater_than_equal"},
		{`{"topic_name": "a", "num_partitions": 4294967297}`, "[body num_partitions]", "less_than_equal"},
		{`{"topic_name": "a", "num_partitions": null}`, "[body num_partitions]", "int_type"},
		{`{"topic_name": "a", "num_partitions": "x"}`, "[body num_partitions]", "int_parsing"},
		{`{"topic_name": "a", "num_partitions": 1.5}`, "[body num_partitions]", "int_from_float"},
		{`{"topic_name": "a", "retention_ms": 1e999999999}`, "[body retention_ms]", "int_parsing_size"},
		{`{"topic_name": "a", "cleanup_policy": "compact,delete"}`, "[body cleanup_policy]", "enum"},
		{`{"topic_name": "a", "retention_ms": 1, "custom_configs": {"retention.ms": "2"}}`, "[body retention_ms]", "value_error"},
		{`{"topic_name": "a", "partitions": 6}`, "[body partitions]", "extra_forbidden"},
		{`{"topic_name": "a", "cluster": "other"}`, "[body cluster]", "extra_forbidden"},
		{`{"topic_name": "a", "tags": ["no-such-tag"]}`, "[body tags]", "value_error"},
		{`{"topic_name": "a", "replication_factor": 3}`, "[body replication_factor]", "value_error"},
		{`{"topic_name": "a", "custom_configs": {"property1": "x"}}`, "[body custom_configs]", "value_error"},
	} {
		tarn.Do("POST", "/topics", c.body).Want(422).Has("detail.#", 1).Has("detail.0.loc", c.location).Has("detail.0.type", c.kind)
	}
	tarn.Do("POST", "/topics", `{"num_partitions": 0, "retention_ms": -2}`).Want(422).Has("detail.#", 3)
	// The broker's refusals have left the name free.
	tarn.Do("POST", "/topics", object{"topic_name": "a"}).Want(201)
}

func TestTopicsMadeOrDeletedOutsideTarn(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	admin, async := kadm.NewClient(tarn.Kafka.Client(t)), tarn.With("Prefer", "wait=5, respond-async")
	queued := async.Do("POST", "/topics", object{"topic_name": "raced"}).Want(202).Has("state", "queued")
	if _, err := admin.CreateTopics(t.Context(), 1, 1, nil, "theirs", "raced"); err != nil {
		t.Fatal(err)
	}
	async.Do("POST", "/topics", object{"topic_name": "theirs"}).Want(409)
	tarn.StartWorker()
	tarn.AwaitJob(queued).Has("state", "failed").Mentions("already exists")

	tarn.CreateTopic("ours", nil)
	if _, err := admin.DeleteTopic(t.Context(), "ours"); err != nil {
		t.Fatal(err)
	}
	tarn.Do("POST", "/topics", object{"topic_name": "ours"}).Want(201)
}

func TestRacingCreatesHaveOneWinnerAcrossAPIsWithNoWorker(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	clients := []*tarntest.Client{tarn.Client, tarn.StartAPI()}
	var accepted, refused atomic.Int32
	var racers sync.WaitGroup
	for i := range 16 {
		racers.Go(func() {
			reply := clients[i%2].With("Prefer", "respond-async").Do("POST", "/topics", object{"topic_name": "raced"})
			switch reply.Status {
			case http.StatusAccepted:
				accepted.Add(1)
				if status := clients[(i+1)%2].Get("/tarn/v1/jobs/" + reply.Text("id")).Status; status != 200 {
					t.Errorf("the other copy answers %d for the new job", status)
				}
			case http.StatusConflict:
				refused.Add(1)
			}
		})
	}
	racers.Wait()
	if accepted.Load() != 1 || refused.Load() != 15 {
		t.Fatalf("%d accepted and %d refused", accepted.Load(), refused.Load())
	}
}

func TestSlowCreateAnswersWithItsJob(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	reply := tarn.Do("POST", "/topics", object{"topic_name": "slow"}).Want(202).Has("state", "queued")
	tarn.Get(reply.Header.Get("Location")+"?wait=10ms").Want(200).Has("state", "queued")
	tarn.StartWorker()
	tarn.AwaitJob(reply).Has("state", "succeeded")
}

func TestCreateWhoseAnswerIsLostSucceeds(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	broker, admin := tarn.Kafka.Cluster, kadm.NewClient(tarn.Kafka.Client(t))
	var lost atomic.Bool
	broker.ControlKey(int16(kmsg.CreateTopics), func(kmsg.Request) (kmsg.Response, error, bool) {
		if lost.Swap(true) {
			return nil, nil, false
		}
		broker.SleepControl(func() { _, _ = admin.CreateTopic(t.Context(), 1, 1, nil, "lost") })
		return nil, errors.New("the connection drops"), true
	})
	tarn.CreateTopic("lost", nil)
	tarn.Get("/tarn/v1/jobs?name=lost").Has("data.0.attempts", 2).Has("data.0.failed_attempts.#", 1)
}

func TestDefaultReplication(t *testing.T) {
	t.Parallel()
	for config, want := range map[string]int{"": 3, "clusters: [{default_replication_factor: 2}]": 2} {
		tarn := tarntest.Start(t, tarntest.Options{Config: config, Kafka: kafkabroker.ForTest(t, kfake.NumBrokers(3))})
		tarn.Do("POST", "/topics", object{"topic_name": "a"}).Want(201).Has("replication_factor", want).Has("warnings.#", 0)
	}
}

func TestIdempotencyKey(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	once := tarn.With("Idempotency-Key", "one")
	job := once.Do("POST", "/topics", object{"topic_name": "a"}).Want(201).Header.Get("Tarn-Job")
	once.Do("POST", "/topics", object{"topic_name": "b"}).Want(422).Mentions("different request")
	key := tarn.With("Idempotency-Key", "two").Do("POST", "/tarn/v1/api-keys", object{"role": "writer"}).Want(201)

	tarn.Restart()
	again := tarn.With("Idempotency-Key", "one").Do("POST", "/topics", object{"topic_name": "a"}).Want(201)
	if again.Header.Get("Tarn-Job") != job {
		t.Errorf("the retry has job %s, want %s", again.Header.Get("Tarn-Job"), job)
	}
	tarn.With("Idempotency-Key", "two").Do("POST", "/tarn/v1/api-keys", object{"role": "writer"}).Want(201).
		Has("id", key.At("id")).Has("secret", key.At("secret"))
	// Each API key has idempotency keys of its own.
	tarn.As(key.Text("id")+":"+key.Text("secret")).With("Idempotency-Key", "one").Do("POST", "/topics", object{"topic_name": "b"}).Want(201)
}
