package tables_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/domain"
	"tarn/internal/storage"
	"tarn/internal/tables"
)

func TestShardsSurviveWorkersComingAndGoing(t *testing.T) {
	t.Parallel()
	f := setup(t)
	workers := []*worker{f.worker(), f.worker(), f.worker()}
	const partitions, perRound = 4, 200
	appended, upserted := f.topic("appended", partitions), f.topic("upserted", partitions, "cleanup.policy=compact")
	appended.Spec.Shards, upserted.Spec.Shards = 3, 3
	appended.create()
	upserted.create()
	for _, w := range workers {
		f.eventually("shards of a worker", 2, func() any { return w.Shards() })
	}
	rounds := 0
	round := func() {
		var appends, upserts []*kgo.Record
		for i := range perRound {
			// Each round brings a new column, which all shards race to add.
			value := fmt.Appendf(nil, `{"n":%d,"c%d":true}`, rounds*perRound+i, rounds)
			appends = append(appends, &kgo.Record{Partition: int32(i % partitions), Value: value})
			upserts = append(upserts, &kgo.Record{Partition: int32(i % partitions), Value: value, Key: fmt.Append(nil, i)})
		}
		appended.sendWith(f.kafka, appends...)
		upserted.sendWith(f.kafka, upserts...)
		rounds++
	}
	for _, change := range []func(){
		workers[0].kill,
		func() { f.worker() },
		workers[1].stop,
		func() { upserted.Spec.Shards = 2; upserted.update(nil, false) },
		workers[2].kill,
	} {
		round()
		change()
		round()
		appended.settle()
		upserted.settle()
	}
	appended.holds(span(0, rounds*perRound)...)
	upserted.holds(span((rounds-1)*perRound, rounds*perRound)...)
	f.eventually("progress", [2]int64{int64(rounds * perRound), 0}, func() any {
		return [2]int64{appended.progress().Rows, appended.progress().Lag}
	})
}

func TestStoppingWorkerCommitsWhatItHasRead(t *testing.T) {
	t.Parallel()
	f := setup(t)
	w := f.worker()
	table := f.topic("orders", 1)
	table.Spec.CommitIntervalMs = time.Hour.Milliseconds()
	table.create().send(0, numbers(0, 5)...)
	f.eventually("records read", true, func() any { return w.BufferedBytes() > 0 })
	table.holds()
	w.stop()
	table.holds(span(0, 5)...)
}

func TestShortMemoryCommitsEarly(t *testing.T) {
	t.Parallel()
	f := setup(t)
	const memory = 8 << 20
	w := f.worker(func(c *tables.Config) { c.Memory = memory })
	var all []*table
	for i := range 4 {
		table := f.topic(fmt.Sprint("orders", i), 1)
		table.Spec.CommitIntervalMs = time.Hour.Milliseconds()
		var values []string
		for n := range 2000 {
			values = append(values, fmt.Sprintf(`{"n":%d,"text":%q}`, n, strings.Repeat("x", 1000)))
		}
		table.create().send(0, values...)
		all = append(all, table)
	}
	for _, table := range all {
		f.eventually("a commit", true, func() any { return table.head().Rows > 0 })
		table.awaitPhase(domain.TableRunningPhase)
	}
	f.eventually("within the budget", true, func() any { return w.BufferedBytes() <= memory/8 })
}

func TestHangingTablesStarveNoOther(t *testing.T) {
	t.Parallel()
	f := setup(t)
	w := f.worker(func(c *tables.Config) { c.Memory = 8 << 20 })
	sound, thaw := f.topic("sound", 1).create(), make(chan struct{})
	defer close(thaw)
	var hanging []*table
	for i := range 3 {
		hanging = append(hanging, f.topic(fmt.Sprint("hanging", i), 1).create())
	}
	w.intercept(func(url string) error {
		if !strings.Contains(url, sound.ID) {
			<-thaw
		}
		return nil
	})
	for _, table := range hanging {
		table.send(0, slices.Repeat([]string{fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 10_000))}, 300)...)
	}
	f.eventually("all memory for rows held", true, func() any { return w.BufferedBytes() > 1<<20 })
	sound.send(0, numbers(0, 100)...)
	sound.settle()
	sound.holds(span(0, 100)...)
}

func TestWorkerWithAnotherWarehouseDoesNotStart(t *testing.T) {
	t.Parallel()
	f := setup(t)
	in := func(folder string) func(*tables.Config) {
		return func(c *tables.Config) {
			c.Warehouse = must(storage.OpenFolder(f.ctx, "file://"+folder, storage.Access{}))
		}
	}
	first := f.worker()
	table := f.topic("orders", 1).create()
	f.eventually("shards", 1, func() any { return first.Shards() })
	otherMount := t.TempDir() + "/link"
	f.check(os.Symlink(f.warehouse, otherMount))
	for folder, cause := range map[string]string{t.TempDir(): "lacks what running worker", otherMount: "is file://" + f.warehouse} {
		stranger := f.worker(in(folder))
		if err := <-stranger.ended; err == nil || !strings.Contains(err.Error(), "--warehouse") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", folder, err)
		}
		stranger.stop()
	}

	first.kill()
	f.worker(in(t.TempDir()))
	table.send(0, numbers(0, 2)...)
	table.settle()
}
