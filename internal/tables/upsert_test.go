package tables_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/domain"
	"tarn/internal/tables"
)

func keyed(partition int32, key, value string) *kgo.Record {
	r := &kgo.Record{Partition: partition, Key: []byte(key)}
	if value != "" {
		r.Value = []byte(value)
	}
	return r
}

// byKey gives each row's values of some columns, by partition and key.
func (t *table) byKey(columns ...string) map[string]string {
	rows := map[string]string{}
	for _, row := range t.rows() {
		key := fmt.Sprintf("%d/%s", row["$$partition"], row["$$raw-key"])
		for _, name := range columns {
			rows[key] += fmt.Sprint(row[name], ";")
		}
	}
	return rows
}

func TestUpsertsAgreeWithAMap(t *testing.T) {
	t.Parallel()
	for _, strategy := range []domain.UpsertStrategy{domain.MergeOnRead, domain.CopyOnWrite} {
		t.Run(string(strategy), func(t *testing.T) {
			t.Parallel()
			f := setup(t)
			w := f.worker()
			table := f.topic("users", 2, "cleanup.policy=compact")
			table.Spec.UpsertStrategy = strategy
			table.create()
			random, model := rand.New(rand.NewPCG(7, 8)), map[string]string{}
			for round := range 12 {
				var records []*kgo.Record
				for n := range 1 + random.IntN(300) {
					partition, key := random.Int32N(2), fmt.Sprint("k", random.IntN(100))
					id := fmt.Sprintf("%d/%s", partition, key)
					if delete(model, id); random.IntN(4) == 0 {
						records = append(records, keyed(partition, key, ""))
						continue
					}
					model[id] = fmt.Sprint(round*1000+n, ";")
					records = append(records, keyed(partition, key, fmt.Sprintf(`{"n":%d,"c%d":1}`, round*1000+n, (round+n/100)/3)))
				}
				table.sendWith(f.kafka, records...)
				if round%5 == 3 {
					w.kill()
					w = f.worker()
				}
				table.settle()
				f.eventually("rows", model, func() any { return table.byKey("n") })
			}
		})
	}
}

// Plain JSON goes record by record, so only records with a schema reach the code for runs.
func TestUpsertsInRunsAgreeWithAMap(t *testing.T) {
	t.Parallel()
	for shards, strategy := range map[int]domain.UpsertStrategy{1: domain.CopyOnWrite, 2: domain.MergeOnRead} {
		t.Run(string(strategy), func(t *testing.T) {
			t.Parallel()
			f := setup(t)
			f.withRegistry()
			w := f.worker()
			table := f.topic("users", 3, "cleanup.policy=compact")
			table.Spec.UpsertStrategy, table.Spec.Shards, table.Spec.ErrorMode = strategy, shards, domain.SkipOnError
			table.create()
			value := f.avroWriter(`{"name":"n","type":"int"},{"name":"tags","type":{"type":"array","items":"string"}}`)
			random, model := rand.New(rand.NewPCG(11, 12)), map[string]string{}
			for round, keys := range []int{3, 2000, 40, 2000, 3, 2000} {
				var records []*kgo.Record
				for n := round * 2000; n < (round+1)*2000; n++ {
					partition, key, tags := random.Int32N(3), fmt.Sprint("k", random.IntN(keys)), strings.Split(fmt.Sprint(n), "")
					id, r := fmt.Sprintf("%d/%s", partition, key), keyed(partition, key, value(map[string]any{"n": n, "tags": tags}))
					switch chance := random.IntN(1000); {
					case chance < 1:
						r.Value = r.Value[:len(r.Value)-1]
					case chance < 5:
						r.Key = nil
					case chance < 25:
						r.Value = nil
						delete(model, id)
					default:
						model[id] = fmt.Sprint(n, ";", tags, ";")
					}
					records = append(records, r)
				}
				table.sendWith(f.kafka, records...)
				if round == 2 {
					w.kill()
					w = f.worker()
				}
				table.settle()
				f.eventually("rows", model, func() any { return table.byKey("n", "tags") })
			}
		})
	}
}

func TestKeyIndexSpillsAndIsRebuilt(t *testing.T) {
	t.Parallel()
	f := setup(t)
	scratch := t.TempDir()
	f.worker(func(c *tables.Config) { c.Memory, c.ScratchDir = 64<<10, scratch })
	table := f.topic("users", 1, "cleanup.policy=compact").create()
	const keys = 35_000
	for version := range 2 {
		var records []*kgo.Record
		for key := range keys {
			records = append(records, keyed(0, fmt.Sprint(key), fmt.Sprintf(`{"n":%d}`, version)))
		}
		table.sendWith(f.kafka, records...)
		table.settle()
		if len(must(os.ReadDir(scratch))) != 1 {
			t.Error("the index did not spill")
		}
		table.pause()
		if len(must(os.ReadDir(scratch))) != 0 {
			t.Error("the index outlived its shard")
		}
		table.resume()
	}
	if counts := table.counts("n"); len(counts) != 1 || counts["1"] != keys {
		t.Errorf("versions: %v", counts)
	}
}

func TestUpsertNeedsAKey(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker()
	table := f.topic("users", 1)
	table.Layout.WriteMode = domain.Upsert
	table.create().sendWith(f.kafka, keyed(0, "", `{"n":0}`), keyed(0, "", `{"n":1}`), &kgo.Record{Value: []byte(`{"n":2}`)})
	table.awaitFailure(domain.FailureBadRecord, "offset 2", "no key")
	table.holds(1)
}

func TestTombstoneOnAnAppendTableIsARow(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker()
	table := f.topic("users", 1).create()
	table.sendWith(f.kafka, keyed(0, "k", `{"n":0}`), keyed(0, "k", ""))
	table.settle()
	table.holds(0, nil)
}

func TestChangesUnderAnUpsertTableAreReported(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker()
	table := f.topic("users", 1, "cleanup.policy=compact").create()
	admin := kadm.NewClient(f.kafka)
	set := func(name, value string) {
		must(admin.AlterTopicConfigs(f.ctx, []kadm.AlterConfig{{Name: name, Value: &value}}, table.Topic))
	}
	set("cleanup.policy", "delete")
	table.awaitWarnings(domain.WarningCleanupPolicy)
	set("cleanup.policy", "compact")
	table.awaitWarnings()
	must(admin.UpdatePartitions(f.ctx, 2, table.Topic))
	table.awaitWarnings(domain.WarningPartitions)
}

func TestFallingBehindTombstonesIsReported(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker()
	const life = 500 * time.Millisecond
	table := f.topic("users", 1, "cleanup.policy=compact", fmt.Sprint("delete.retention.ms=", life.Milliseconds()))
	table.create().sendWith(f.kafka, keyed(0, "k", `{"n":0}`))
	table.settle()
	table.pause()
	table.sendWith(f.kafka, keyed(0, "k", ""))
	sent := time.Now()
	f.eventually("the tombstone's age", true, func() any { return time.Since(sent) > life })
	table.resume()
	table.awaitWarnings(domain.WarningMissedTombstones)
}

// source is a database table as Debezium reports it, and the model of its mirror.
type source struct {
	random     *rand.Rand
	partitions int32
	clock      int64
	rows       map[int][2]string
}

func (s *source) event(partition int32, key []byte, op string, after any) *kgo.Record {
	s.clock++
	value := must(json.Marshal(map[string]any{"before": nil, "after": after, "source": map[string]any{}, "op": op, "ts_us": s.clock}))
	return &kgo.Record{Partition: partition, Key: key, Value: value}
}

func (s *source) change() []*kgo.Record {
	id := s.random.IntN(60)
	partition, key := int32(id)%s.partitions, fmt.Appendf(nil, `{"id":%d}`, id)
	old, exists := s.rows[id]
	row := [2]string{fmt.Sprint("n", s.clock), strings.Repeat(fmt.Sprint(s.clock), 500)}
	after := map[string]any{"id": id, "name": row[0], "body": row[1]}
	switch {
	case s.random.IntN(400) == 0:
		clear(s.rows)
		return []*kgo.Record{s.event(s.random.Int32N(s.partitions), nil, "t", nil)}
	case !exists:
		s.rows[id] = row
		return []*kgo.Record{s.event(partition, key, []string{"c", "r"}[s.random.IntN(2)], after)}
	case s.random.IntN(8) == 0:
		delete(s.rows, id)
		return []*kgo.Record{s.event(partition, key, "d", nil), {Partition: partition, Key: key}}
	case s.random.IntN(3) > 0:
		row[1], after["body"] = old[1], "__debezium_unavailable_value"
	}
	s.rows[id] = row
	return []*kgo.Record{s.event(partition, key, "u", after)}
}

func TestDebeziumMirrorEqualsItsSource(t *testing.T) {
	t.Parallel()
	for name, layout := range map[string]struct{ partitions, shards int }{
		"one partition": {1, 1}, "partitions": {3, 1}, "shards": {3, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setup(t)
			f.worker()
			table := f.topic("public.users", int32(layout.partitions))
			table.Layout.Envelope, table.Layout.WriteMode, table.Spec.Shards = domain.Debezium, domain.Upsert, layout.shards
			table.create()
			s := &source{
				random: rand.New(rand.NewPCG(9, uint64(layout.shards))), partitions: int32(layout.partitions),
				clock: 1e15, rows: map[int][2]string{},
			}
			for round, changes := range []int{30, 300, 3, 2500, 100, 300} {
				var records []*kgo.Record
				for range changes {
					records = append(records, s.change()...)
				}
				table.sendWith(f.kafka, records...)
				if round%2 == 1 {
					table.update(nil, false)
				}
				table.settle()
				want := map[string]string{}
				for id, row := range s.rows {
					want[fmt.Sprintf(`%d/{"id":%d}`, id%layout.partitions, id)] = row[0] + ";" + row[1] + ";"
				}
				f.eventually("mirror", want, func() any { return table.byKey("name", "body") })
			}
		})
	}
}
