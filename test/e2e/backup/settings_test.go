package backup_test

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/events"
	"tarn/internal/backup"
	"tarn/internal/lake/upkeep"
	"tarn/internal/tarntest"
)

const day = "86400000"

func TestOldSettingsDestroyNothingThatNewerOnesKept(t *testing.T) {
	tarn := tarntest.Start(t, tarntest.Options{})
	for _, topic := range []string{"lifted", "raised", "lowered"} {
		tarn.CreateTopic(topic, object{"num_partitions": 1, "retention_ms": -1})
		tarn.AwaitJob(tarn.CreateTable(topic, object{"config": object{"data_retention_ms": day, "retention_ms": day}}))
	}
	file := takeBackup(t, tarn)
	for topic, spec := range map[string]object{
		"lifted":  {"config": object{"data_retention_ms": "0"}, "table_formats": []string{"ICEBERG", "DELTA"}},
		"raised":  {"config": object{"data_retention_ms": day + "0", "retention_ms": day + "0"}},
		"lowered": {"config": object{"data_retention_ms": "60000", "retention_ms": "60000"}},
	} {
		tarn.AwaitJob(tarn.PatchTable(topic, spec)).Has("state", "succeeded")
	}
	old := &kgo.Record{Topic: "lifted", Value: []byte(`{"n":0}`), Timestamp: time.Now().AddDate(0, 0, -3)}
	must(tarn.Kafka.Client(t).ProduceSync(t.Context(), old).First())
	awaitNumbers(t, tarn, "lifted", 0, 1, true)

	loseNATS(t, tarn)
	if report := must(restore(t, tarn, file)); strings.Count(report, "keeps what it was given") != 2 {
		t.Errorf("reported %s", report)
	}
	tarn.Restart()
	tarn.Get(tarntest.TablePath("raised")).Has("spec.config.data_retention_ms", day+"0").Has("spec.config.retention_ms", day+"0")
	tarn.Get(tarntest.TablePath("lowered")).Has("spec.config.data_retention_ms", day).Has("spec.config.retention_ms", day)
	produce(t, tarn, "lifted", 1, 2)
	awaitNumbers(t, tarn, "lifted", 0, 2, true)
	must(upkeep.New(openTable(t, tarn, "lifted"), upkeep.Config{}).RunOnce(t.Context()))
	awaitNumbers(t, tarn, "lifted", 0, 2, true)
}

func TestARetentionThatCannotBeCheckedStopsTheRestore(t *testing.T) {
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.CreateTopic("orders", nil)
	tarn.AwaitJob(tarn.CreateTable("orders", object{"config": object{"data_retention_ms": day}}))
	file := takeBackup(t, tarn)
	loseNATS(t, tarn)
	check(t, os.RemoveAll(tarn.Flags.Warehouse))

	_, err := restore(t, tarn, file)
	refused(t, err, "may remove rows that were meant to stay in lkc-local/orders")
	if report := must(restoreAgain(t, tarn, backup.RestoreCommand{File: file, AllowUnchecked: true})); !strings.Contains(report, "Could not open table") {
		t.Errorf("reported %s", report)
	}
	tarn.Restart()
	tarn.Await(tarntest.TablePath("orders"), "status.phase", "FAILED")
}

func TestHeadsThatOutlivedTheLogFollowTheRestoredOne(t *testing.T) {
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.CreateTopic("orders", nil)
	tarn.AwaitJob(tarn.CreateTable("orders", nil))
	file := takeBackup(t, tarn)
	produce(t, tarn, "orders", 0, 2)
	awaitNumbers(t, tarn, "orders", 0, 2, false)
	tarn.AwaitJob(tarn.Do(http.MethodDelete, tarntest.TablePath("orders"), nil))
	tarn.Stop()
	check(t, must(jetstream.New(tarn.NATS.Conn(t))).DeleteStream(t.Context(), events.StreamName))

	must(restore(t, tarn, file))
	tarn.Restart()
	produce(t, tarn, "orders", 2, 4)
	awaitNumbers(t, tarn, "orders", 0, 4, false)
}
