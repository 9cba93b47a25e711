package decode_test

import (
	"encoding/json"
	"slices"
	"testing"

	"tarn/internal/decode"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/record"
)

func changeEvent(op, after string) string {
	row := `"type":"struct","optional":true,"fields":[{"field":"id","type":"int32"},{"field":"note","type":"string"},
		{"field":"tags","type":"array","items":{"type":"string"}},{"field":"sizes","type":"array","items":{"type":"int32"}}]`
	return `{"schema":{"type":"struct","fields":[{"field":"before",` + row + `},{"field":"after",` + row + `},
		{"field":"op","type":"string"},{"field":"ts_ms","type":"int64"},{"field":"ts_us","type":"int64"}]},
		"payload":{"before":{"id":99},"after":` + after + `,"op":"` + op + `","ts_ms":1,"ts_us":1002}}`
}

func TestDebeziumOperations(t *testing.T) {
	table := newTable(t, decode.Options{Debezium: true})
	for op, want := range map[string]decode.Op{"r": decode.Put, "c": decode.Put, "u": decode.Put, "d": decode.Delete, "t": decode.Truncate, "m": decode.Ignore} {
		after, row := `null`, `{}`
		if want == decode.Put {
			after, row = `{"id":1}`, `{"id":1}`
		}
		table.batch.Truncate(0)
		table.putJSON(changeEvent(op, after))
		table.wantRows(row)
		if got := table.decoder.Change(); got.Op != want || got.At != 1_002_000 {
			t.Errorf("%s gave %+v", op, got)
		}
	}
	table.wantColumns("key binary, id int, note string, tags [string], sizes [int]")
	table.wantBad([]byte(changeEvent("x", `null`)), "not one of Debezium's")
	table.wantBad([]byte(changeEvent("u", `null`)), "no `after`")
	table.wantBad([]byte(`{"id":1}`), "not a Debezium change event")
	table.wantBad([]byte(`5`), "not a Debezium change event")
	table.wantBad([]byte(connectRecord(`"type":"int32"`, "1")), "not a Debezium change event")
}

func TestDebeziumUnavailableValues(t *testing.T) {
	const marker = "__debezium_unavailable_value"
	table := newTable(t, decode.Options{Debezium: true})
	table.putJSON(changeEvent("u", `{"id":1,"note":"`+marker+`","tags":["`+marker+`"],"sizes":`+string(must(json.Marshal([]rune(marker))))+`}`))
	want := []int{table.batch.Column("note").Field.ID, table.batch.Column("tags").Field.ID, table.batch.Column("sizes").Field.ID}
	if got := table.decoder.Change().Unavailable; !slices.Equal(got, want) {
		t.Errorf("unavailable are %v, want %v", got, want)
	}
	table.putJSON(changeEvent("u", `{"id":1,"note":null,"tags":["a","`+marker+`"],"sizes":[]}`))
	if got := table.decoder.Change().Unavailable; len(got) > 0 {
		t.Errorf("unavailable are %v", got)
	}
}

func TestDebeziumInEveryFormat(t *testing.T) {
	table := newTable(t, decode.Options{Debezium: true})
	key := table.avro(avroRecord("id", `"int"`))
	inAvro := table.avro(avroRecord("before", `["null",{"type":"record","name":"Value","fields":[{"name":"id","type":"int"},{"name":"n","type":"long"}]}]`,
		"after", `["null","Value"]`, "source", `{"type":"map","values":"string"}`, "op", `"string"`, "ts_ms", `["null","long"]`))
	inProtobuf := table.protobuf(proto3 + `message Envelope { Value before = 1; Value after = 2; string op = 3; message Value { int32 id = 1; int64 n = 2; } }`)
	inJSON := table.register(schemaregistry.JSON, `{"properties":{"op":{"type":"string"},"after":{"oneOf":[{"type":"null"},{"properties":{"n":{"type":"integer"}}}]}}}`).ID
	table.mustAdd(
		record.Record{Key: key(object{"id": 1}), Value: inAvro(object{"before": object{"id": 1, "n": 0}, "after": object{"id": 1, "n": 1}, "source": object{"db": "x"}, "op": "u", "ts_ms": 5})},
		record.Record{Key: key(object{"id": 1}), Value: inAvro(object{"before": object{"id": 1, "n": 1}, "after": nil, "source": object{}, "op": "d", "ts_ms": nil})},
		record.Record{Key: key(object{"id": 1})},
		record.Record{Value: inProtobuf(`before {id: 9} after {id: 2 n: 2} op: "c"`)},
		record.Record{Value: framed(inJSON, []byte(`{"op":"c","after":{"n":3}}`)...)},
		record.Record{Value: []byte(`{"before":null,"after":{"id":4,"more":true},"source":{"db":"x"},"op":"r","ts_ms":7}`)},
	)
	table.wantColumns("id int, n long, more boolean")
	table.wantRows(`{"id":1,"n":1}`, `{"id":1}`, `{"id":1}`, `{"id":2,"n":2}`, `{"n":3}`, `{"id":4,"more":true}`)
	if at := table.decoder.Change().At; at != 7_000_000 {
		t.Errorf("the last event was at %d", at)
	}
}
