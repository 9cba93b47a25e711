package tables_test

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/domain"
	"tarn/internal/column"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/ingest/deadletter"
	"tarn/internal/registry"
)

// withRegistry gives later workers a registry that answers 503 while down is set.
func (f *fixture) withRegistry() (down *atomic.Bool) {
	down = new(atomic.Bool)
	handler := schemaregistry.ForTest(f).Handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	f.Cleanup(server.Close)
	f.registry = must(registry.New(registry.Options{URL: server.URL}))
	return down
}

// avroWriter registers a record of these fields under a subject of its own, and returns its serializer.
func (f *fixture) avroWriter(fields string) func(value map[string]any) string {
	text := `{"type":"record","name":"Order","fields":[` + fields + `]}`
	id := must(f.registry.Register(f.ctx, fmt.Sprint("subject", len(text)), registry.Schema{Format: registry.Avro, Text: text}))
	schema := must(avro.ParseWithCache(text, "", &avro.SchemaCache{}))
	return func(value map[string]any) string {
		return string(append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), must(avro.Marshal(schema, value))...))
	}
}

func (f *fixture) firstRecord(topic string) *kgo.Record {
	ctx, cancel := context.WithTimeout(f.ctx, time.Minute)
	defer cancel()
	fetches := f.broker.Client(f, kgo.ConsumeTopics(topic)).PollRecords(ctx, 1)
	f.check(fetches.Err())
	return fetches.Records()[0]
}

func TestBadRecordSuspendsAfterAllBeforeIt(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker()
	table := f.topic("orders", 1).create()
	table.send(0, `{"n":0}`, `{"secret":`, `{"n":1}`, `nonsense`, `{"n":2}`)
	failure := table.awaitFailure(domain.FailureBadRecord, "partition 0, offset 1", "skip_bad_record")
	if !table.state().Suspended || strings.Contains(failure.Message, "secret") {
		t.Errorf("suspended: %v; %s", table.state().Suspended, failure.Message)
	}
	table.holds(0)

	table.resume()
	table.awaitFailure(domain.FailureBadRecord, "offset 1")
	table.update(new(false), true)
	table.awaitFailure(domain.FailureBadRecord, "offset 3")
	table.holds(0, 1)

	table.Spec.ErrorMode = domain.SkipOnError
	table.resume()
	table.settle()
	table.holds(0, 1, 2)
	table.awaitPhase(domain.TableRunningPhase)
	f.eventually("skipped", int64(2), func() any { return table.progress().SkippedRecords })
}

func TestDeadLetterIsDurableBeforeItsOffsetIsCommitted(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"json", "avro"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			f := setup(t)
			if format == "avro" {
				f.withRegistry()
			}
			f.worker()
			table := f.topic("orders", 1)
			table.Spec.ErrorMode, table.Spec.DeadLetterTopic = domain.LogOnError, "letters"
			refusal := f.broker.Cluster.Fault(kfake.Fault{
				Keys: []kmsg.Key{kmsg.Produce}, Topic: "letters", Err: kerr.TopicAuthorizationFailed, Count: -1,
			})
			bad := []byte("\xff\x00 not JSON")
			table.sendWith(f.kafka, &kgo.Record{Value: []byte(`{"n":0}`)},
				&kgo.Record{Value: bad, Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte("7")}, {Key: "none"}}},
				&kgo.Record{Value: []byte(`{"n":1}`)})
			table.create().awaitFailure(domain.FailureDeadLetters, `"letters"`)
			if offset := table.head().Offsets[0]; offset > 1 {
				t.Fatalf("committed up to offset %d with no letter", offset)
			}
			refusal.Remove()
			table.settle()
			table.holds(0, 1)

			var letter deadletter.Letter
			sent := f.firstRecord("letters")
			if format == "avro" {
				schema := must(f.registry.ByID(f.ctx, int(binary.BigEndian.Uint32(sent.Value[1:]))))
				f.check(avro.Unmarshal(avro.MustParse(schema.Text), sent.Value[5:], &letter))
			} else {
				f.check(json.Unmarshal(sent.Value, &letter))
			}
			source, headers := letter.Source, map[string]*[]byte{"trace": new([]byte("7")), "none": nil}
			if string(sent.Key) != "orders/0/1" || source.Offset != 1 || !reflect.DeepEqual(source.Value, &bad) || source.Key != nil ||
				!reflect.DeepEqual(source.Headers, headers) || !strings.Contains(letter.Message, "value") {
				t.Errorf("%s: %+v from %+v", sent.Key, letter, source)
			}
		})
	}
}

func TestRegistryOutageSkipsNothing(t *testing.T) {
	t.Parallel()
	f := setup(t)
	down := f.withRegistry()
	f.worker()
	table := f.topic("orders", 1)
	table.Spec.ErrorMode = domain.SkipOnError
	v1 := f.avroWriter(`{"name":"n","type":"int"}`)
	v2 := f.avroWriter(`{"name":"n","type":"long"},{"name":"note","type":"string"}`)
	table.create().send(0, v1(map[string]any{"n": 0}))
	table.settle()
	down.Store(true)
	table.send(0, v1(map[string]any{"n": 1}), v2(map[string]any{"n": int64(2), "note": "x"}), v1(map[string]any{"n": 3}))
	table.awaitWarnings(domain.WarningOutage)
	table.holds(0, 1)
	down.Store(false)
	table.settle()
	table.holds(0, 1, 2, 3)
	if notes := table.counts("note"); !reflect.DeepEqual(notes, map[string]int{"x": 1, "<nil>": 3}) {
		t.Errorf("notes: %v", notes)
	}
}

func TestIncompatibleTypeFailsUntilItGetsAColumn(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.withRegistry()
	f.worker()
	table := f.topic("orders", 1)
	table.Spec.ErrorMode = domain.SkipOnError
	number, text := f.avroWriter(`{"name":"n","type":"int"}`), f.avroWriter(`{"name":"n","type":"string"}`)
	table.create().send(0, number(map[string]any{"n": 0}), text(map[string]any{"n": "one"}), number(map[string]any{"n": 2}))
	table.awaitFailure(domain.FailureIncompatibleType, `"n" as string`, "column is int", "NEW_COLUMN")
	table.holds(0)
	table.Spec.OnIncompatible = domain.NewColumnOnIncompatible
	table.resume()
	table.settle()
	table.holds(0, nil, 2)
	if rows := fmt.Sprint(table.rows()); !strings.Contains(rows, ":one") {
		t.Errorf("the text is missing from %s", rows)
	}
}

func (t *table) kind(name string) column.Kind {
	return column.NewBatch(t.head().Schema).Column(name).Field.Kind
}

func TestInferenceSeesTheWholeFirstCommit(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker()
	table := f.topic("orders", 2)
	table.Spec.CommitIntervalMs = time.Hour.Milliseconds()
	table.send(0, `{"n":1}`)
	table.send(1, `{"n":1.5}`)
	table.create()
	f.eventually("records fetched", int64(2), func() any { return table.progress().Lag })
	table.Spec.CommitIntervalMs = 0
	table.update(nil, false)
	table.settle()
	table.holds(1, 1.5)
	if h := table.head(); table.kind("n") != column.Double || h.ReplacedAt != 0 {
		t.Errorf("%s, rewritten at schema %d", table.kind("n"), h.ReplacedAt)
	}
}

func TestInferredIntegersBecomeDoublesWhereExact(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker()
	table := f.topic("orders", 1).create()
	table.send(0, `{"id":9007199254740993,"n":2,"at":{"xs":[1]}}`)
	table.settle()
	table.send(0, `{"id":1,"n":3}`, `{"id":1.5,"n":2.5,"at":{"xs":[0.5,2]}}`)
	table.settle()
	table.holds(2, 3, 2.5)
	if got := table.counts("at"); table.kind("n") != column.Double || got["map[xs:[1]]"] != 1 || got["map[xs:[0.5 2]]"] != 1 {
		t.Errorf("n is %s; at holds %v", table.kind("n"), got)
	}
	if ids, rescued := table.counts("id"), table.counts("$$rescued"); ids["9007199254740993"] != 1 || rescued[`{"id":1.5}`] != 1 {
		t.Errorf("ids %v, rescued %v", ids, rescued)
	}
}
