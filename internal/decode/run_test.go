package decode_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"tarn/internal/decode"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/record"
)

// checkRuns decodes records singly, as the other tests do against the formats' libraries, and then
// in runs. Both must give the same rows and refuse the same records. It counts those that runs took.
func (t *table) checkRuns(records []record.Record) (inRuns int) {
	t.Helper()
	records = packed(slices.Clone(records))
	singly := func() (refused []int) {
		t.batch.Truncate(0)
		for i := range records {
			if t.add(records[i]) != nil {
				refused = append(refused, i)
			}
		}
		return refused
	}
	singly() // makes the columns
	wantRefused, want := singly(), t.rowTexts()

	t.restart(t.options)
	t.batch.Truncate(0)
	var refused []int
	for i := 0; i < len(records); {
		taken := t.decoder.AppendRun(t.Context(), t.batch, records[i:])
		if taken == 0 && t.add(records[i]) != nil {
			refused = append(refused, i)
		}
		i, inRuns = i+max(taken, 1), inRuns+taken
	}
	if t.batch.Seal(); unsound(t.batch.Root, t.batch.Rows()) != "" || !slices.Equal(refused, wantRefused) {
		t.Fatalf("runs left %q and refused %v, want %v", unsound(t.batch.Root, t.batch.Rows()), refused, wantRefused)
	}
	for i, got := range t.rowTexts() {
		if got != want[i] {
			t.Fatalf("row %d is\n%s\nwant\n%s", i, got, want[i])
		}
	}
	return inRuns
}

func (t *table) rowTexts() (rows []string) {
	for i := range t.batch.Rows() {
		rows = append(rows, fmt.Sprintf("%#v", t.batch.Row(i)))
	}
	return rows
}

// topicOf gives records of every shape around these values, and damages a few in half of the topics.
func topicOf(d dice, prefix []byte, value func() []byte) (records []record.Record) {
	rare := func() bool { return d.IntN(150) == 0 }
	damaged, keyed, withHeaders := d.IntN(2) == 0, d.IntN(2) == 0, d.IntN(2) == 0
	for i := range d.IntN(200) {
		data := value()
		if damaged && len(data) > 0 && d.IntN(30) == 0 {
			at := d.IntN(len(data))
			data = oneOf(d, data[:at], append(slices.Clone(data), 0), slices.Concat(data[:at], []byte{byte(d.IntN(256))}, data[at+1:]))
		}
		rec := record.Record{
			Offset: int64(i), Partition: 3, LeaderEpoch: int32(i / 50), Timestamp: d.Int64N(1 << 41), LogAppendTime: i > 120,
			Value: slices.Concat(prefix, data),
		}
		if keyed && d.IntN(5) > 0 {
			rec.Key = []byte("k" + d.text())
		}
		if withHeaders && d.IntN(2) == 0 {
			rec.Headers = []record.Header{{Key: []byte("trace"), Value: oneOf(d, nil, []byte(d.text()))}}
		}
		switch {
		case rare():
			rec.Timestamp = oneOf[int64](d, -1, math.MaxInt64)
		case rare():
			rec.Headers = []record.Header{{Key: []byte("twice")}, {Key: []byte("twice")}}
		case rare():
			rec.Value = nil
		}
		records = append(records, rec)
	}
	return records
}

// randomFormats register a random schema, and give the prefix and the payloads of its records.
var randomFormats = map[string]func(t *table, d dice, subject string) (prefix []byte, payload func() []byte){
	"avro": func(t *table, d dice, subject string) ([]byte, func() []byte) {
		root := (&avroDice{dice: d}).record(d.IntN(3))
		return framed(t.server.Register(t, subject, schemaregistry.Schema{Text: root.schema}).ID), root.write
	},
	"jsonschema": func(t *table, d dice, subject string) ([]byte, func() []byte) {
		text, payload := produced(d)
		return framed(t.server.Register(t, subject, schemaregistry.Schema{Type: schemaregistry.JSON, Text: text}).ID), payload
	},
	"protobuf": func(t *table, d dice, subject string) ([]byte, func() []byte) {
		text := randomProto(d)
		descriptor := link(text).Messages().Get(0)
		id := t.server.Register(t, subject, schemaregistry.Schema{Type: schemaregistry.Protobuf, Text: text}).ID
		return framed(id, 0), func() []byte {
			return must(proto.MarshalOptions{Deterministic: true}.Marshal(randomMessage(d, descriptor, 2)))
		}
	},
}

// checkTopics holds a topic for each seed to checkRuns, and fails if runs took under one record in leastShare.
func checkTopics(t *testing.T, seeds, leastShare int, topic func(*table, dice) []record.Record) {
	table := newTable(t, decode.Options{})
	var all, inRuns int
	for seed := range rounds(seeds) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			table.TB = t
			table.restart(table.options)
			table.empty()
			records := topic(table, newDice(seed))
			all, inRuns = all+len(records), inRuns+table.checkRuns(records)
		})
	}
	t.Logf("runs took %d of %d records", inRuns, all)
	if inRuns < all/leastShare {
		t.Errorf("runs took only %d of %d records", inRuns, all)
	}
}

func TestRunsGiveTheRowsOfSingleRecords(t *testing.T) {
	for name, values := range randomFormats {
		t.Run(name, func(t *testing.T) {
			checkTopics(t, 100, 5, func(t *table, d dice) []record.Record {
				prefix, value := values(t, d, "orders-value")
				return topicOf(d, prefix, value)
			})
		})
	}
}

// Random schemas name their fields alike, so a key can share columns with its value. One from the same seed shares all.
func TestRunsGiveTheRowsOfSingleRecordsWhoseKeysHaveSchemas(t *testing.T) {
	for valueFormat, values := range randomFormats {
		for keyFormat, keys := range randomFormats {
			t.Run(keyFormat+" keys, "+valueFormat+" values", func(t *testing.T) {
				checkTopics(t, 15, 10, func(t *table, d dice) []record.Record {
					seed := d.IntN(1 << 30)
					prefix, value := values(t, newDice(seed), "orders-value")
					keyPrefix, key := keys(t, newDice(seed+d.IntN(2)), "orders-key")
					records := topicOf(d, prefix, value)
					for i := range records {
						if d.IntN(20) > 0 {
							records[i].Key = slices.Concat(keyPrefix, key())
						}
					}
					return records
				})
			})
		}
	}
}

func TestACharacterSplitBetweenRecordsIsNotText(t *testing.T) {
	table := newTable(t, decode.Options{})
	id := table.register(schemaregistry.Avro, avroRecord("s", `"string"`)).ID
	for _, texts := range [][]string{{"a", "b", "c\xc3", "\xa9d", "e", "f"}, {"a", "b", "c\xc3", "", "\xa9", "f"}} {
		var records []record.Record
		for _, text := range texts {
			records = append(records, record.Record{Value: framed(id, wire(text)...)})
		}
		if table.checkRuns(records); table.batch.Rows() != len(texts)-2 {
			t.Errorf("%q gave %d rows", texts, table.batch.Rows())
		}
	}
}

func TestRunsCopyStringsOfEveryLength(t *testing.T) {
	table := newTable(t, decode.Options{})
	value := table.avro(avroRecord("s", `"string"`))
	for longest := range 200 {
		var records []record.Record
		for size := range longest + 5 {
			records = append(records, record.Record{Value: value(object{"s": strings.Repeat(string(rune('a'+size%26)), min(size, longest))})})
		}
		if table.checkRuns(records) == 0 {
			t.Fatalf("no run took strings of up to %d bytes", longest)
		}
	}
}

func TestKeysInRunsFillTheSharedColumnsThatValuesLeft(t *testing.T) {
	table := newTable(t, decode.Options{})
	id := table.server.Register(t, "orders-key", schemaregistry.Schema{Text: avroRecord("id", `"int"`, "shop", `"int"`)}).ID
	value := table.avro(avroRecord("id", `["null","int"]`))
	for absent := range 12 {
		var records []record.Record
		for i := range 10 {
			records = append(records, record.Record{Key: framed(id, wire(100+i, i)...), Value: value(object{"id": i})})
			if i == absent {
				records[i].Value = value(object{"id": nil})
			}
		}
		if inRuns := table.checkRuns(records); absent >= len(records) && inRuns == 0 {
			t.Error("no run took records whose keys have a schema")
		}
	}
}

func TestAProtobufKeysUnsentZeroFillsANullInARun(t *testing.T) {
	table := newTable(t, decode.Options{})
	id := table.server.Register(t, "orders-key", schemaregistry.Schema{Type: schemaregistry.Protobuf, Text: proto3 + `message K { int32 id = 1; }`}).ID
	value := table.avro(avroRecord("id", `["null","int"]`))
	for absent := range 10 {
		records := slices.Repeat([]record.Record{{Key: framed(id, 0), Value: value(object{"id": 5})}}, 10)
		records[absent].Value = value(object{"id": nil})
		table.checkRuns(records)
	}
}

func TestARunOfKeyedRecordsEndsAtOneWithNoKey(t *testing.T) {
	table := newTable(t, decode.Options{Keyed: true})
	records := slices.Repeat([]record.Record{{Key: []byte("k"), Value: table.avro(avroRecord("n", `"int"`))(object{"n": 1})}}, 20)
	table.mustAdd(records[0])
	records[7].Key = nil
	if taken := table.decoder.AppendRun(t.Context(), table.batch, records); taken != 7 {
		t.Errorf("the run took %d records", taken)
	}
}

func FuzzRuns(f *testing.F) {
	type subject struct {
		table *table
		usual []byte
		start int
	}
	var subjects []subject
	shared := newTable(f, decode.Options{})
	for seed := range 40 {
		d := newDice(seed)
		root, text := (&avroDice{dice: d}).record(2), randomProto(d)
		for _, s := range []subject{
			{usual: framed(shared.register(schemaregistry.Avro, root.schema).ID, root.write()...), start: len(framed(0))},
			{usual: must(proto.MarshalOptions{Deterministic: true}.MarshalAppend(
				framed(shared.register(schemaregistry.Protobuf, text).ID, 0), randomMessage(d, link(text).Messages().Get(0), 2))), start: len(framed(0, 0))},
		} {
			s.table = offline(shared.options)
			f.Add(uint8(len(subjects)), s.usual[s.start:])
			subjects = append(subjects, s)
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		s := subjects[int(which)%len(subjects)]
		value := slices.Concat(s.usual[:s.start], data)
		if s.table.isSmall(t, value) {
			usual := record.Record{Value: s.usual}
			s.table.checkRuns([]record.Record{usual, usual, {Value: value}, usual, usual, usual})
		}
	})
}
