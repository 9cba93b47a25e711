package tables_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/domain"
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
