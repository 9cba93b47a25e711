package decode_test

import (
	"errors"
	"math"
	"testing"

	"tarn/internal/decode"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/record"
	"tarn/internal/registry"
)

func TestReaderRendersJSON(t *testing.T) {
	table := newTable(t, decode.Options{})
	reader := decode.NewReader(table.options.Registry)
	inAvro := table.register(schemaregistry.Avro, avroRecord(
		"id", `"long"`, "ID", `["null","string"]`, "at", `{"type":"long","logicalType":"timestamp-nanos"}`,
		"local", `{"type":"array","items":{"type":"long","logicalType":"local-timestamp-millis"}}`, "none", `"null"`,
		"price", `{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}`, "next", `["null","R"]`)).ID
	inProtobuf := table.protobuf(proto3 + `message M { map<int32, float> m = 1; oneof o { uint64 big = 2; bytes b = 3; } M next = 4; }`)
	for want, value := range map[string][]byte{
		`{"id":9223372036854775807,"ID":null,"at":"1970-01-01T00:00:00.000000001Z","local":["1970-01-01T00:00:00.001",9223372036854775807],"none":null,"price":-0.01,"next":null}`: framed(inAvro, wire(math.MaxInt64, 0, 1, 2, 1, math.MaxInt64, 0, "\xff", 0)...),

		`{"m":{"1":0.1},"big":18446744073709551615,"b":null,"next":{"b":"YQ=="}}`: inProtobuf(`m {key: 1 value: 0.1} big: 18446744073709551615 next {b: "a"}`),

		`"text"`:                  table.avro(`"string"`)("text"),
		`{"a": 1}`:                framed(table.register(schemaregistry.JSON, `{}`).ID, []byte("\uFEFF{\"a\": 1}\n")...),
		`{"int":1,"string":null}`: framed(table.register(schemaregistry.Avro, `["int","string"]`).ID, wire(0, 1)...),
	} {
		rec := record.Record{Key: value, Value: value}
		for _, key := range []bool{false, true} {
			if got := string(must(reader.AppendJSON(t.Context(), []byte("> "), &rec, key))); got != "> "+want {
				t.Errorf("got  %s\nwant > %s", got, want)
			}
		}
	}
}

func TestReaderKeepsKeyAndValueApart(t *testing.T) {
	table := newTable(t, decode.Options{})
	reader, serialize := decode.NewReader(table.options.Registry), table.avro(avroRecord("a", `"int"`, "A", `"int"`))
	rec := record.Record{Key: serialize(object{"a": 1, "A": 2}), Value: serialize(object{"a": 3, "A": 4})}
	key, value := must(reader.Key(t.Context(), &rec)), must(reader.Value(t.Context(), &rec))
	if d := difference([]any{key.Vector.Value(0), value.Vector.Value(0)}, []any{object{"a": int64(1), "A": int64(2)}, object{"a": int64(3), "A": int64(4)}}); d != "" {
		t.Error(d)
	}
	if _, err := reader.Value(t.Context(), &record.Record{Value: []byte(`{"a":1}`)}); !errors.Is(err, decode.ErrNoSchema) {
		t.Errorf("plain JSON gave %v", err)
	}
	_, err := reader.Value(t.Context(), &record.Record{Value: rec.Value[:6]})
	if _, bad := errors.AsType[*decode.BadRecordError](err); !bad {
		t.Errorf("half a record gave %v", err)
	}
}

func TestColumnsOfASchema(t *testing.T) {
	schema := must(decode.Columns(&registry.Schema{Format: registry.JSON, Text: `{"properties":{"a.b":{"type":"string"}}}`}))
	if got := describeFields(schema.Fields); got != "a.b string" {
		t.Errorf("the columns are %s", got)
	}
	for _, format := range []registry.Format{registry.Avro, registry.Protobuf, registry.JSON, "XML"} {
		if _, err := decode.Columns(&registry.Schema{Format: format, Text: "{"}); err == nil {
			t.Errorf("a broken schema parsed as %s", format)
		}
	}
}
