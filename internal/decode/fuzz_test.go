package decode_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/twmb/avro"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"tarn/internal/decode"
	"tarn/internal/registry"
)

// fuzzRow appends data twice to a table, and returns its row or nil. The second time must give the same.
func fuzzRow(t *testing.T, table *table, data []byte) (row object, cause string) {
	table.TB = t
	table.batch.Truncate(0)
	row, err := table.try(data)
	again, errAgain := table.try(data)
	if (err == nil) != (errAgain == nil) || len(row) != len(again) {
		t.Fatalf("got %v and %v, then %v and %v", row, err, again, errAgain)
	}
	if err == nil {
		return row, ""
	}
	bad, ok := errors.AsType[*decode.BadRecordError](err)
	if !ok {
		t.Fatalf("got %v, which is no bad record", err)
	}
	return nil, bad.Cause
}

// isOwnLimit recognizes what the decoders refuse and libraries need not.
func isOwnLimit(cause string) bool {
	return strings.Contains(cause, "nest more than") || strings.Contains(cause, "expands to") ||
		strings.Contains(cause, "UTF-8") || strings.Contains(cause, "longer than")
}

func FuzzAvro(f *testing.F) {
	type subject struct {
		avroType
		table   *table
		library *avro.Schema
	}
	var subjects []subject
	for seed := range 40 {
		root := (&avroDice{dice: newDice(seed)}).record(3)
		subjects = append(subjects, subject{root, pinned(registry.Avro, root.schema), avro.MustParse(root.schema)})
		f.Add(uint8(seed), root.write())
	}
	special := pinned(registry.Avro, avroRecord(
		"nanos", `{"type":"array","items":{"type":"long","logicalType":"timestamp-nanos"}}`,
		"big", `["null",{"type":"bytes","logicalType":"big-decimal"},{"type":"fixed","name":"D","size":12,"logicalType":"duration"}]`,
		"zoned", `{"type":"string","connect.name":"io.debezium.time.ZonedTimestamp"}`,
		"next", `{"type":"map","values":["null","double","R"]}`))
	f.Add(uint8(0), wire(1, 5, 0, 1, "\x02\x01\x02", "infinity", 1, "k", 2, 0, 0, "", 0, 0))
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		fuzzRow(t, special, data)
		s := subjects[int(which)%len(subjects)]
		// A huge count of empty records is within the limits, but slow to check.
		if !s.table.isSmall(t, data) {
			return
		}
		row, _ := fuzzRow(t, s.table, data)
		var read any
		if row == nil || row["$$rescued"] != nil || strings.Contains(s.schema, "time-micros") {
			return
		}
		if _, err := s.library.Decode(data, &read, avro.TaggedUnions()); err == nil {
			if d := difference(row, s.expect(read)); d != "" {
				t.Fatalf("row%s\n%s", d, s.schema)
			}
		}
	})
}

func (t *table) isSmall(tb testing.TB, data []byte) bool {
	t.TB = tb
	t.batch.Truncate(0)
	return t.add(recordOf(data)) != nil || t.batch.Size() < 1<<16
}

func FuzzProtobuf(f *testing.F) {
	var texts []string
	for seed := range 40 {
		texts = append(texts, randomProto(newDice(seed)))
	}
	var checks []func(*testing.T, []byte)
	for seed, text := range texts {
		table, descriptor := pinned(registry.Protobuf, text), link(text).Messages().Get(0)
		f.Add(uint8(seed), must(proto.Marshal(randomMessage(newDice(seed), descriptor, 3))))
		checks = append(checks, func(t *testing.T, data []byte) {
			row, cause := fuzzRow(t, table, data)
			read := dynamicpb.NewMessage(descriptor)
			if unmarshalOrPanic(data, read) != nil || isOwnLimit(cause) {
				return
			}
			if row == nil {
				t.Fatalf("refused what the library takes: %s", cause)
			}
			if whole := table.row(0); whole["$$raw-value"] == nil && whole["$$rescued"] == nil {
				if d := difference(row, expectMessage(read, "")); d != "" {
					t.Fatalf("row%s\n%s", d, text)
				}
			}
		})
	}
	text := proto3 + wellKnownImports + `message M { google.protobuf.Struct s = 1; google.type.Date d = 2; repeated google.type.TimeOfDay t = 3;
		map<uint64, confluent.type.Decimal> m = 4 ` + scaleOptions + `; oneof o { confluent.type.Decimal v = 5; M next = 6; } }`
	special := pinned(registry.Protobuf, text)
	f.Add(uint8(0), marshalText(link(text).Messages().Get(0),
		`s {fields {key: "a" value {list_value {values {bool_value: true}}}}} d {year: 1} t {hours: 1} m {key: 1 value {value: "a"}} next {v {scale: 2}}`))
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		fuzzRow(t, special, data)
		checks[int(which)%len(checks)](t, data)
	})
}

// unmarshalOrPanic reports as an error the library's panic on a map entry whose key comes again with another wire type.
func unmarshalOrPanic(data []byte, message proto.Message) (err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the library panicked")
		}
	}()
	return proto.Unmarshal(data, message)
}

func FuzzPlainJSON(f *testing.F) {
	for seed := range 30 {
		d := newDice(seed)
		f.Add([]byte(d.anyObject(3)), []byte(d.anyValue(3)))
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		table := offline(decode.Options{MayRetype: func(int) bool { return len(first)%2 == 0 }})
		for _, data := range [][]byte{first, second} {
			row, cause := fuzzRow(t, table, data)
			data = bytes.TrimPrefix(data, []byte("\uFEFF"))
			if valid := json.Valid(data) && utf8.Valid(data); valid != (row != nil) && !(valid && isOwnLimit(cause)) {
				t.Fatalf("%q is valid: %v; the decoder says %q", data, valid, cause)
			}
			// With a repeated key, or half a surrogate pair, the library itself loses something.
			if row != nil && !bytes.Contains(data, []byte("payload")) && len(keysOf(data)) == bytes.Count(data, []byte(":")) && !bytes.Contains(bytes.ToLower(data), []byte(`\ud`)) {
				if d := table.lossOf(row, data); d != "" {
					t.Fatalf("%q: row%s", data, d)
				}
			}
		}
	})
}

// keysOf lists the keys that the library keeps.
func keysOf(data []byte) (keys []string) {
	var walk func(any)
	walk = func(value any) {
		members, _ := value.(object)
		for key, member := range members {
			keys = append(keys, key)
			walk(member)
		}
		elements, _ := value.([]any)
		for _, element := range elements {
			walk(element)
		}
	}
	walk(readJSON(data))
	return keys
}

func FuzzJSONSchema(f *testing.F) {
	var tables []*table
	for seed := range 20 {
		root := newDice(seed).jsonObject(3)
		tables = append(tables, pinned(registry.JSON, `{"definitions":{"small":{"type":"integer","connect.type":"int32"}},`+root.schema[1:]))
		f.Add(uint8(seed), []byte(root.write()))
	}
	for _, c := range jsonSchemaCases {
		f.Add(uint8(len(tables)), []byte(`{"x":`+c.value+`}`))
		tables = append(tables, pinned(registry.JSON, jsonSchemaOf(c.schema)))
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		row, cause := fuzzRow(t, tables[int(which)%len(tables)], data)
		data = bytes.TrimPrefix(data, []byte("\uFEFF"))
		if valid := json.Valid(data) && utf8.Valid(data); valid != (row != nil) && !(valid && (isOwnLimit(cause) || strings.Contains(cause, "map's entry"))) {
			t.Fatalf("%q is valid: %v; the decoder says %q", data, valid, cause)
		}
	})
}

func FuzzConnectJSON(f *testing.F) {
	for _, c := range connectCases {
		f.Add(false, []byte(connectRecord(c.schema, c.value)))
	}
	f.Add(true, []byte(changeEvent("u", `{"id":1,"note":"__debezium_unavailable_value","tags":["a"],"sizes":[1]}`)))
	f.Add(true, []byte(`{"op":"c","ts_ms":1,"after":{"a":[{"b":1.5}]}}`))
	f.Fuzz(func(t *testing.T, debezium bool, data []byte) {
		fuzzRow(t, offline(decode.Options{Debezium: debezium}), data)
	})
}
