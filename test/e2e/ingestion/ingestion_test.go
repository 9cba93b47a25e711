package ingestion_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/internal/tarntest"
)

type object = tarntest.Object

// send takes records as "key=value", where an empty value is a tombstone.
func send(t *testing.T, tarn *tarntest.Tarn, topic string, pairs ...string) {
	t.Helper()
	var records []*kgo.Record
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		record := &kgo.Record{Topic: topic, Key: []byte(key)}
		if value != "" {
			record.Value = []byte(value)
		}
		records = append(records, record)
	}
	if err := tarn.Kafka.Client(t).ProduceSync(t.Context(), records...).FirstErr(); err != nil {
		t.Fatal(err)
	}
}

func TestTableFromRequestToDeletion(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	path := tarntest.TablePath("orders")
	tarn.With("Prefer", "respond-async").Do(http.MethodPost, "/topics", object{"topic_name": "orders"}).Want(http.StatusAccepted)
	created := tarn.CreateTable("orders", nil).Want(http.StatusAccepted).Has("status.phase", "PENDING")
	stopWorker := tarn.StartWorker()
	tarn.AwaitJob(created).Has("state", "succeeded")
	tarn.Await(path, "status.phase", "RUNNING")

	send(t, tarn, "orders", `a={"n":1}`, `b={"n":`, `c={"n":3}`)
	tarn.Await(path, "status.phase", "FAILED").Has("spec.suspended", true).Has("status.bad_record.offset", 1).Mentions("skip_bad_record")
	tarn.Await(path, "status.progress.lag", 2).Has("status.progress.rows", 1)
	tarn.Do(http.MethodPost, "/topics/details/search", object{"has_errors": true}).Has("result.0.id", "orders")
	tarn.PatchTable("orders", object{"suspended": false, "config": object{"skip_bad_record": true}}).Want(http.StatusOK)
	tarn.Await(path, "status.progress.rows", 2).Has("status.progress.skipped_records", 1).Has("status.progress.lag", 0)
	tarn.Do(http.MethodPost, "/topics/table_metrics", `{"entities": [{"topic_ids": ["orders"]}]}`).Has("orders.recordErrorTotal", 1)

	stopWorker()
	send(t, tarn, "orders", `d={"n":4}`)
	tarn.StartWorker()
	tarn.Await(path, "status.progress.rows", 3).Has("status.phase", "RUNNING")
	tarn.AwaitJob(tarn.Do(http.MethodDelete, path, nil).Want(http.StatusNoContent)).Has("state", "succeeded")
}

func TestCompactedTopicGivesAnUpsertTableThatSurvivesARestart(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	path := tarntest.TablePath("users")
	if err := tarn.Kafka.Cluster.CreateTopic("users", 2, map[string]string{"cleanup.policy": "compact"}); err != nil {
		t.Fatal(err)
	}
	tarn.CreateTable("users", nil).Want(http.StatusAccepted).Has("status.write_mode", "UPSERT")
	send(t, tarn, "users", `a={"n":1}`, `b={"n":2}`, `a={"n":3}`, `c={"n":4}`, `d={"n":5}`, `d=`)
	tarn.Await(path, "status.progress.rows", 3)
	tarn.Restart()
	send(t, tarn, "users", `a=`, `b={"n":6}`)
	tarn.Await(path, "status.progress.rows", 2)
	tarn.Get("/metrics").Want(http.StatusOK).Mentions(`tarn_table_rows{cluster="lkc-local",topic="users"} 2`)
}
