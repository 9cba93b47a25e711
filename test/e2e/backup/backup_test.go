package backup_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/domain"
	"tarn/internal/backup"
	"tarn/internal/column"
	"tarn/internal/delta/deltatest"
	"tarn/internal/embedded/natsserver"
	"tarn/internal/lake"
	"tarn/internal/tarntest"
)

type object = tarntest.Object

const catalogTables = "/iceberg/catalog/organizations/local/environments/env-local/v1/namespaces/lkc-local/tables/"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func takeBackup(t *testing.T, tarn *tarntest.Tarn) string {
	command := backup.BackupCommand{File: filepath.Join(t.TempDir(), "backup"), Shared: tarn.Flags.Shared}
	check(t, command.Execute(t.Context(), io.Discard))
	return command.File
}

// loseNATS stops Tarn, and points it at a NATS that is empty.
func loseNATS(t *testing.T, tarn *tarntest.Tarn) {
	tarn.Stop()
	tarn.Flags.NATSURL = natsserver.ForTest(t).URL()
}

func restore(t *testing.T, tarn *tarntest.Tarn, file string) (string, error) {
	var report strings.Builder
	err := (&backup.RestoreCommand{File: file, Shared: tarn.Flags.Shared}).Execute(t.Context(), &report)
	return report.String(), err
}

func produce(t *testing.T, tarn *tarntest.Tarn, topic string, from, to int) {
	var records []*kgo.Record
	for n := from; n < to; n++ {
		records = append(records, &kgo.Record{Topic: topic, Key: fmt.Append(nil, n%5), Value: fmt.Appendf(nil, `{"n":%d}`, n)})
	}
	client := must(kgo.NewClient(kgo.SeedBrokers(tarn.Instance.Brokers...)))
	defer client.Close()
	check(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

func openTable(t *testing.T, tarn *tarntest.Tarn, topic string) *lake.Table {
	core := tarn.Instance.Core
	table := must(domain.FindTable(must(core.Projection.Sync(t.Context())), tarntest.Cluster, topic))
	return lake.Attach(core.Heads, must(core.OpenStorage(t.Context(), table.Layout.Storage)), table.ID)
}

// awaitNumbers waits until a table's column n holds each number of [from, to) once, in the formats asked for.
func awaitNumbers(t *testing.T, tarn *tarntest.Tarn, topic string, from, to int64, delta bool) {
	t.Helper()
	table := openTable(t, tarn, topic)
	var want []int64
	for n := from; n < to; n++ {
		want = append(want, n)
	}
	tarntest.Eventually(t, func() error {
		s, err := table.Current(t.Context())
		if err != nil {
			return err
		}
		var inIceberg, inDelta []int64
		check(t, table.Scan(t.Context(), s, lake.ScanOptions{}, func(batch *column.Batch) error {
			inIceberg = append(inIceberg, batch.Column("n").Numbers...)
			return nil
		}))
		if log := deltatest.Open(t, table.Store()); delta && log.Version >= 0 {
			for _, row := range log.Rows() {
				inDelta = append(inDelta, row["n"].(int64))
			}
		}
		slices.Sort(inIceberg)
		slices.Sort(inDelta)
		if !slices.Equal(inIceberg, want) || delta && !slices.Equal(inDelta, want) {
			return fmt.Errorf("%s holds %v, and in Delta %v; want %v", topic, inIceberg, inDelta, want)
		}
		return nil
	})
}

func TestAnOldBackupRestoresTablesThatHaveMovedOn(t *testing.T) {
	tarn := tarntest.Start(t, tarntest.Options{Flags: []string{"--sweep-grace=1s"}})
	formats := object{"table_formats": []string{"ICEBERG", "DELTA"}}
	for _, topic := range []string{"orders", "paused"} {
		tarn.CreateTopic(topic, object{"num_partitions": 1})
		tarn.AwaitJob(tarn.CreateTable(topic, formats))
		produce(t, tarn, topic, 0, 1)
		awaitNumbers(t, tarn, topic, 0, 1, true)
	}
	tarn.AwaitJob(tarn.PatchTable("paused", object{"suspended": true}))
	reader := tarn.NewKey(object{"role": "reader"}).Key
	check(t, tarn.Instance.Core.Vault.Seal(t.Context(), "reference", []byte("the secret")))
	file := takeBackup(t, tarn)
	backedUp := must(openTable(t, tarn, "orders").Current(t.Context())).Head

	tarn.PatchTable("paused", object{"suspended": false})
	produce(t, tarn, "paused", 1, 3)
	awaitNumbers(t, tarn, "paused", 0, 3, true)
	for n := 1; n < 13; n++ {
		produce(t, tarn, "orders", n, n+1)
		awaitNumbers(t, tarn, "orders", 0, int64(n)+1, false)
	}
	tarn.AwaitJob(tarn.PatchTable("orders", object{"config": object{"enable_compaction": false}}))
	orders := openTable(t, tarn, "orders")
	tarntest.Eventually(t, func() error {
		_, err := orders.StateAt(t.Context(), backedUp)
		if h := must(orders.Current(t.Context())).Head; err == nil || h.Work.CompactedFiles == 0 {
			return fmt.Errorf("%d files are compacted, and the backup's version gives %w", h.Work.CompactedFiles, err)
		}
		return nil
	})

	loseNATS(t, tarn)
	if report := must(restore(t, tarn, file)); !strings.Contains(report, "2 table heads and 1 sealed secrets") || strings.Contains(report, "Could not") {
		t.Errorf("reported %s", report)
	}
	tarn.Restart()
	tarn.As(reader).Get(catalogTables + "paused").Want(http.StatusOK).Mentions(`"tarn.offsets":"{\"0\":3}"`)
	produce(t, tarn, "orders", 13, 15)
	awaitNumbers(t, tarn, "orders", 0, 15, true)
	if !must(openTable(t, tarn, "orders").Current(t.Context())).Head.Settings.Compaction {
		t.Error("the table keeps a setting that the restored log lacks")
	}
	if secret := must(tarn.Instance.Core.Vault.Open(t.Context(), "reference")); string(secret) != "the secret" {
		t.Errorf("the secret is %q", secret)
	}
}

func TestARestoreDoesNotRerunAnOldDelete(t *testing.T) {
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	stopWorker := tarn.StartWorker()
	for _, topic := range []string{"kept", "purged"} {
		tarn.CreateTopic(topic, object{"num_partitions": 1})
	}
	tarn.AwaitJob(tarn.CreateTable("purged", nil))
	folder := openTable(t, tarn, "purged").Store()
	stopWorker()
	async := tarn.With("Prefer", "respond-async")
	deletes := []*tarntest.Reply{
		async.Do(http.MethodDelete, "/kafka/v3/clusters/lkc-local/topics/kept", nil),
		tarn.Do(http.MethodDelete, tarntest.TablePath("purged")+"&purge=true", nil),
	}
	create := async.Do(http.MethodPost, "/topics", object{"topic_name": "queued"})
	file := takeBackup(t, tarn)

	loseNATS(t, tarn)
	if report := must(restore(t, tarn, file)); strings.Count(report, "Not run again") != 2 {
		t.Errorf("reported %s", report)
	}
	tarn.Restart()
	tarn.StartWorker()
	tarn.AwaitJob(create).Has("state", "succeeded")
	for _, accepted := range deletes {
		tarn.AwaitJob(accepted).Has("state", "failed").Mentions("not run again")
	}
	produce(t, tarn, "kept", 0, 1)
	must(folder.Get(t.Context(), lake.CopyName(1)))
}

func TestAnInterruptedRestoreCanBeRunAgain(t *testing.T) {
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.CreateTopic("orders", nil)
	check(t, tarn.Instance.Core.Vault.Seal(t.Context(), "reference", nil))
	start := takeBackup(t, tarn)
	for range 150 {
		tarn.NewKey(object{"role": "reader"})
	}
	key := tarn.NewKey(object{"role": "reader"}).Key
	whole := takeBackup(t, tarn)

	loseNATS(t, tarn)
	for _, file := range []string{start, whole, whole} {
		tarntest.Eventually(t, func() error { // until NATS has noticed that the last run is gone
			_, err := restore(t, tarn, file)
			return err
		})
	}
	tarn.Restart()
	tarn.As(key).Get("/tarn/v1/jobs").Want(http.StatusOK)
}

func TestARestoreThatCouldDoHarmIsRefused(t *testing.T) {
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.CreateTopic("orders", nil)
	file := takeBackup(t, tarn)
	expect := func(file, cause string) {
		t.Helper()
		tarntest.Eventually(t, func() error {
			if _, err := restore(t, tarn, file); err == nil {
				t.Fatalf("restored, and should have said %q", cause)
			} else if !strings.Contains(err.Error(), cause) {
				return err
			}
			return nil
		})
	}
	tarn.CreateTopic("later", nil)
	expect(file, "stop every Tarn service")
	tarn.Stop()
	expect(file, "already holds a log")

	loseNATS(t, tarn)
	var newer bytes.Buffer
	compressed := gzip.NewWriter(&newer)
	must(io.WriteString(compressed, `{"format":"tarn-backup","version":2}`))
	check(t, compressed.Close())
	whole := must(os.ReadFile(file))
	for cause, content := range map[string][]byte{
		"cut short": whole[:len(whole)-4], "not a backup": []byte("some notes of mine"), "format version 2": newer.Bytes(),
	} {
		check(t, os.WriteFile(file, content, 0o600))
		expect(file, cause)
	}
	tarn.Restart()
	tarn.Get("/tarn/v1/jobs").Want(http.StatusOK).Has("data.#", 1)
}
