package tables_test

import (
	"errors"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/domain"
	"tarn/internal/storage"
	"tarn/internal/tables"
)

func TestAbortedRecordsAreAbsentAndLagReachesZero(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker()
	table := f.topic("orders", 1).create()
	producer := f.producer(kgo.TransactionalID("t"))
	for n, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		f.check(producer.BeginTransaction())
		table.sendWith(producer, &kgo.Record{Value: []byte(numbers(n, n+1)[0])})
		f.check(producer.EndTransaction(f.ctx, end))
	}
	table.settle()
	f.eventually("lag", int64(0), func() any { return table.progress().Lag })
	table.holds(0, 2)
}

func TestAddedPartitionsAreReadFromTheirStart(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker()
	table := f.topic("orders", 1)
	table.Layout.Start.Kind, table.Spec.Shards = domain.StartLatest, 2
	table.create()
	must(kadm.NewClient(f.kafka).UpdatePartitions(f.ctx, 3, table.Topic))
	table.send(1, numbers(0, 2)...)
	table.send(2, numbers(2, 4)...)
	table.settle()
	table.holds(span(0, 4)...)
}

func TestTopicMadeAgainFailsTheTableUntilResumed(t *testing.T) {
	t.Parallel()
	for name, count := range map[string]int{"fewer": 2, "more": 9} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setup(t)
			f.worker()
			table := f.topic("orders", 1).create()
			table.send(0, numbers(0, 5)...)
			table.settle()
			f.check(f.broker.Cluster.DeleteTopic(table.Topic))
			f.check(f.broker.Cluster.CreateTopic(table.Topic, 1, nil))
			f.kafka = f.producer()
			table.send(0, numbers(5, 5+count)...)
			table.awaitFailure(domain.FailureTopicReplaced, "made again", "suspended: false")
			table.holds(span(0, 5)...)
			f.eventually("lag", int64(count), func() any { return table.progress().Lag })

			table.resume()
			table.settle()
			table.pause()
			table.resume()
			table.awaitPhase(domain.TableRunningPhase)
			table.settle()
			table.holds(span(0, 5+count)...)
		})
	}
}

func TestTruncatedLogFailsTheTableUntilResumed(t *testing.T) {
	t.Parallel()
	for name, paused := range map[string]bool{"while reading": false, "while paused": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setup(t)
			f.worker()
			table := f.topic("orders", 1).create()
			table.send(0, numbers(0, 5)...)
			table.settle()
			if paused {
				table.pause()
			}
			// The broker cannot drop records, so it only claims to have: the last two then come again.
			f.broker.Cluster.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				return &kmsg.OffsetForLeaderEpochResponse{Version: request.GetVersion(), Topics: []kmsg.OffsetForLeaderEpochResponseTopic{
					{Topic: table.Topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 3}}},
				}}, nil, true
			})
			f.check(f.broker.Cluster.MoveTopicPartition(table.Topic, 0, f.broker.Cluster.LeaderFor(table.Topic, 0)))
			if paused {
				table.resume()
			}
			table.awaitFailure(domain.FailureLogTruncated, "back to offset 3")
			table.resume()
			table.settle()
			table.holds(0, 1, 2, 3, 4, 3, 4)
		})
	}
}

func TestRecordsLostToRetentionAreReported(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker()
	table := f.topic("orders", 1).create()
	table.send(0, numbers(0, 2)...)
	table.settle()
	table.pause()
	table.send(0, numbers(2, 10)...)
	f.check(f.broker.Cluster.DeleteRecords(table.Topic, 0, 7))
	table.resume()
	table.settle()
	table.holds(0, 1, 7, 8, 9)
	table.awaitWarnings(domain.WarningRecordsLost)
	f.eventually("lost offsets", int64(5), func() any { return table.progress().LostOffsets })
	if warned := logged[domain.TableWarned](f); len(warned) != 1 || !reflect.DeepEqual(warned[0].Lost, &domain.OffsetRange{From: 2, To: 7}) {
		t.Errorf("events: %+v", warned)
	}
	table.resume()
	table.awaitWarnings()
}

func TestOutagesAreRetriedWithFewEvents(t *testing.T) {
	t.Parallel()
	f := setup(t)
	w := f.worker()
	table := f.topic("orders", 1)
	table.Spec.ErrorMode, table.Spec.DeadLetterTopic = domain.LogOnError, "letters"
	table.create().awaitPhase(domain.TableRunningPhase)

	var tries atomic.Int64
	w.intercept(func(url string) error {
		if !strings.Contains(url, "/data/") {
			return nil
		}
		tries.Add(1)
		return errors.New("connection refused")
	})
	table.send(0, `{"n":0}`, `{`, `{"n":1}`)
	table.awaitWarnings(domain.WarningOutage)
	seen := tries.Load()
	f.eventually("another try", true, func() any { return tries.Load() > seen })
	w.mend()
	table.settle()
	table.awaitWarnings()

	fault := f.broker.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Count: -1})
	table.awaitWarnings(domain.WarningOutage)
	table.send(0, numbers(2, 4)...)
	fault.Remove()
	table.settle()
	table.awaitWarnings()
	table.holds(span(0, 4)...)
	letters := f.broker.Cluster.PartitionInfo("letters", 0).HighWatermark
	if warned, failed := logged[domain.TableWarned](f), logged[domain.TableFailed](f); len(warned) != 2 || len(failed) != 0 || letters != 1 {
		t.Errorf("%d letters, events: %+v, %+v", letters, warned, failed)
	}
}

func TestStorageThatHangsIsAnOutage(t *testing.T) {
	t.Parallel()
	f := setup(t)
	w := f.worker(func(c *tables.Config) { c.StallTime = 100 * time.Millisecond })
	table := f.topic("orders", 1).create()
	for n, folder := range []string{"/data/", "/_iceberg/"} {
		thaw := make(chan struct{})
		wake := sync.OnceFunc(func() { close(thaw) })
		t.Cleanup(wake)
		w.intercept(func(url string) error {
			if strings.Contains(url, folder) {
				<-thaw
			}
			return nil
		})
		table.send(0, numbers(n, n+1)...)
		table.awaitWarnings(domain.WarningOutage)
		wake()
		table.settle()
		table.awaitWarnings()
	}
	table.holds(0, 1)
	if first := logged[domain.TableWarned](f)[0]; !strings.Contains(first.Message, "storage has not answered") {
		t.Errorf("warned that %s", first.Message)
	}
}

func TestBrokenTablesFailAloneAndHealByThemselves(t *testing.T) {
	t.Parallel()
	f := setup(t)
	w := f.worker()
	denied, panicking, sound := f.topic("denied", 1).create(), f.topic("panicking", 1).create(), f.topic("sound", 1).create()
	w.intercept(func(url string) error {
		if strings.Contains(url, panicking.ID+"/data/") {
			panic("boom")
		} else if strings.Contains(url, denied.ID) {
			return storage.ErrDenied
		}
		return nil
	})
	all := []*table{denied, panicking, sound}
	for _, table := range all {
		table.send(0, numbers(0, 3)...)
	}
	denied.awaitFailure(domain.FailureStorage, "access is denied", "bucket")
	panicking.awaitFailure(domain.FailureInternal, "boom")
	sound.settle()
	w.mend()
	for _, table := range all {
		table.settle()
		table.awaitPhase(domain.TableRunningPhase)
		table.holds(0, 1, 2)
	}
	if failed := logged[domain.TableFailed](f); len(failed) != 2 {
		t.Errorf("events: %+v", failed)
	}
}

func TestFrozenWriterIsRefusedWhenItWakes(t *testing.T) {
	t.Parallel()
	f := setup(t)
	// This worker's heartbeats are too rare for the other to think it alive, yet it never notices.
	frozen := f.worker(func(c *tables.Config) { c.Heartbeat, c.StopGrace = time.Hour, time.Hour })
	table := f.topic("orders", 1).create()
	table.send(0, numbers(0, 2)...)
	table.settle()
	reached, thaw := make(chan struct{}), make(chan struct{})
	reach, wake := sync.OnceFunc(func() { close(reached) }), sync.OnceFunc(func() { close(thaw) })
	defer wake()
	frozen.intercept(func(url string) error {
		if strings.Contains(url, "/data/") {
			reach()
			<-thaw
		}
		return nil
	})
	table.send(0, numbers(2, 6)...)
	<-reached
	f.worker()
	table.settle()
	table.send(0, numbers(6, 8)...)
	table.settle()
	wake()
	frozen.stop()
	if offset := table.head().Offsets[0]; offset != 8 {
		t.Errorf("the table stands at offset %d", offset)
	}
	table.holds(span(0, 8)...)
}
