package backup_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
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
	"tarn/internal/service"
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

// restoreAgain waits until NATS has noticed that the last reader of the log is gone.
func restoreAgain(t *testing.T, tarn *tarntest.Tarn, command backup.RestoreCommand) (report string, err error) {
	command.Shared = tarn.Flags.Shared
	tarntest.Eventually(t, func() error {
		var text strings.Builder
		if err = command.Execute(t.Context(), &text); err != nil && strings.Contains(err.Error(), "is reading the log") {
			return err
		}
		report = text.String()
		return nil
	})
	return report, err
}

func refused(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Fatalf("got %v, want %q", err, cause)
	}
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
		must(restoreAgain(t, tarn, backup.RestoreCommand{File: file}))
	}
	tarn.Restart()
	tarn.As(key).Get("/tarn/v1/jobs").Want(http.StatusOK)
}

func TestServicesAndBackupsWaitForAnInterruptedRestore(t *testing.T) {
	tarn := tarntest.Start(t, tarntest.Options{})
	file := takeBackup(t, tarn)
	loseNATS(t, tarn)
	core := must(service.OpenForRestore(t.Context(), tarn.Flags.Shared, slog.New(slog.DiscardHandler)))
	defer core.Close()
	must(backup.Load(t.Context(), core.JetStream, bytes.NewReader(must(os.ReadFile(file)))))

	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	logger := slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
		if strings.Contains(attr.String(), "a restore has not finished") {
			giveUp()
		}
		return attr
	}}))
	if _, err := service.Open(ctx, tarn.Flags.Shared, logger); !errors.Is(err, context.Canceled) {
		t.Errorf("a service did not wait: %v", err)
	}
	refused(t, (&backup.BackupCommand{File: file, Shared: tarn.Flags.Shared}).Execute(t.Context(), io.Discard), "a restore has not finished")
	must(restore(t, tarn, file))
	tarn.Restart()
}

func TestABackupReplacesOnlyOneThatItExtends(t *testing.T) {
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.CreateTopic("orders", nil)
	file := takeBackup(t, tarn)
	again := func() error {
		return (&backup.BackupCommand{File: file, Shared: tarn.Flags.Shared}).Execute(t.Context(), io.Discard)
	}
	check(t, again())
	good := must(os.ReadFile(file))

	loseNATS(t, tarn)
	tarn.Restart()
	refused(t, again(), "that this NATS lacks")
	for range 20 { // until the new log is the longer
		tarn.NewKey(object{"role": "reader"})
	}
	refused(t, again(), "that this NATS lacks")
	if !bytes.Equal(must(os.ReadFile(file)), good) {
		t.Error("the backup has changed")
	}
}

func TestALaterBackupIsNotLaidOverWhatARestoreAdded(t *testing.T) {
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	check(t, tarn.Kafka.Cluster.CreateTopic("orders", 1, nil))
	tarn.With("Prefer", "respond-async").Do(http.MethodDelete, "/kafka/v3/clusters/lkc-local/topics/orders", nil).Want(http.StatusAccepted)
	earlier := takeBackup(t, tarn)
	tarn.NewKey(object{"role": "reader"})
	later := takeBackup(t, tarn)

	loseNATS(t, tarn)
	must(restore(t, tarn, earlier))
	_, err := restoreAgain(t, tarn, backup.RestoreCommand{File: later})
	refused(t, err, "already holds a log")
	must(restoreAgain(t, tarn, backup.RestoreCommand{File: earlier}))
}

func TestARestoreNamesSecretsThatItsKeyDoesNotOpen(t *testing.T) {
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	check(t, tarn.Instance.Core.Vault.Seal(t.Context(), "reference", nil))
	file := takeBackup(t, tarn)
	loseNATS(t, tarn)
	tarn.Flags.SecretKey += " and more"
	if report := must(restore(t, tarn, file)); !strings.Contains(report, "Could not open 1 secrets") {
		t.Errorf("reported %s", report)
	}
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
