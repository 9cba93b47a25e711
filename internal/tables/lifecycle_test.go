package tables_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/domain"
	"tarn/internal/lake"
	"tarn/internal/tables"
)

func TestTableRunsPausesAndReportsProgress(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker()
	orders := f.topic("orders.v1", 2).create()
	orders.awaitPhase(domain.TableRunningPhase)
	orders.send(0, numbers(0, 30)...)
	orders.send(1, numbers(30, 40)...)
	rowsAndLag := func() any { return [2]int64{orders.progress().Rows, orders.progress().Lag} }
	f.eventually("progress", [2]int64{40, 0}, rowsAndLag)
	orders.holds(span(0, 40)...)
	if p := orders.progress(); p.LastCommitAt.IsZero() || !p.BehindSince.IsZero() || p.Files == 0 || p.Bytes == 0 || p.SnapshotID == 0 {
		t.Errorf("%+v", p)
	}
	f.eventually("mirrored offset", int64(30), func() any {
		offsets, _ := kadm.NewClient(f.kafka).FetchOffsets(f.ctx, orders.progress().ConsumerGroup)
		offset, _ := offsets.Lookup(orders.Topic, 0)
		return offset.At
	})

	orders.pause()
	orders.send(0, numbers(40, 45)...)
	f.eventually("progress while paused", [2]int64{40, 5}, rowsAndLag)
	if p := orders.progress(); p.BehindSince.Before(p.LastCommitAt) {
		t.Errorf("%+v", p)
	}
	orders.resume()
	f.eventually("progress", [2]int64{45, 0}, rowsAndLag)
	orders.holds(span(0, 45)...)
	if running, attached := logged[domain.TableRunning](f), logged[domain.TableAttached](f); len(running) != 1 || len(attached) != 1 {
		t.Errorf("events: %v, %v", running, attached)
	}
}

func TestStartPositions(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker()
	for name, test := range map[string]struct {
		start domain.StartPosition
		want  []any
	}{
		"earliest": {domain.StartPosition{Kind: domain.StartEarliest}, span(1, 7)},
		"latest":   {domain.StartPosition{Kind: domain.StartLatest}, []any{6}},
		"time":     {domain.StartPosition{Kind: domain.StartTimestamp, Timestamp: time.UnixMilli(1500)}, span(2, 7)},
		"offsets":  {domain.StartPosition{Kind: domain.StartOffsets, Offsets: map[int32]int64{1: 2}}, []any{1, 2, 5, 6}},
	} {
		table := f.topic(name, 2)
		for n, value := range numbers(0, 6) {
			table.sendWith(f.kafka, &kgo.Record{Partition: int32(n / 3), Value: []byte(value), Timestamp: time.UnixMilli(int64(1000 * n))})
		}
		f.check(f.broker.Cluster.DeleteRecords(name, 0, 1))
		table.Layout.Start = test.start
		table.create().send(0, numbers(6, 7)...)
		table.settle()
		table.holds(test.want...)
		table.awaitWarnings()
	}

	beyond := f.topic("beyond", 1)
	beyond.Layout.Start = domain.StartPosition{Kind: domain.StartOffsets, Offsets: map[int32]int64{0: 9}}
	if job := f.submit(beyond.CreateTable); job.State != domain.JobFailed {
		t.Errorf("the job is %s", job.State)
	}
	beyond.awaitFailure(domain.FailureStartPosition, "ends at offset 0", "start_from")
}

func TestTableOfAMissingTopicFailsUntilItExists(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker()
	late := f.topic("late", 0)
	if job := f.submit(late.CreateTable); job.State != domain.JobFailed {
		t.Errorf("the job is %s", job.State)
	}
	late.awaitFailure(domain.FailureTopicMissing, "Create the topic")
	f.check(f.broker.Cluster.CreateTopic("late", 1, nil))
	late.awaitPhase(domain.TableRunningPhase)
	late.send(0, numbers(0, 3)...)
	late.settle()
	late.holds(0, 1, 2)
	f.eventually("source known", true, func() any { return late.state().Status.Source != nil })
}

func TestDeleteKeepsFilesUnlessItPurges(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker()
	for name, purge := range map[string]bool{"kept": false, "purged": true} {
		table := f.topic(name, 1).create()
		table.send(0, numbers(0, 3)...)
		f.eventually("rows", int64(3), func() any { return table.progress().Rows })
		f.succeed(domain.DeleteTable{TableIdentity: table.TableIdentity, Storage: table.Layout.Storage, Purge: purge})
		if _, err := table.open().Head(f.ctx); !errors.Is(err, lake.ErrClosed) {
			t.Errorf("the head is open: %v", err)
		}
		files := 0
		_ = filepath.WalkDir(strings.TrimPrefix(table.Layout.Storage.Path, "file://"), func(_ string, entry fs.DirEntry, err error) error {
			if !errors.Is(err, os.ErrNotExist) && !entry.IsDir() {
				files++
			}
			return nil
		})
		if (files == 0) != purge {
			t.Errorf("%s: %d files", name, files)
		}
		f.eventually("progress removed", int64(-1), func() any { return table.progress().Lag })
		f.eventually("group removed", true, func() any { return f.broker.Cluster.GroupInfo(tables.ConsumerGroup(table.ID)) == nil })

		again := f.topic(name, 0).create()
		again.settle()
		again.holds(0, 1, 2)
	}
}
