package decode_test

import (
	"errors"
	"math/big"
	"testing"

	"tarn/internal/decode"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/record"
)

func TestWritersInterleave(t *testing.T) {
	table := newTable(t, decode.Options{})
	inner := func(fields string) string {
		return `{"type":"array","items":{"type":"record","name":"I","fields":[` + fields + `]}}`
	}
	decimal := func(parameters string) string { return `{"type":"bytes","logicalType":"decimal",` + parameters + `}` }
	v1 := table.avro(avroRecord("n", `"int"`, "f", `"float"`, "gone", `"string"`, "d", decimal(`"precision":4,"scale":2`), "l", inner(`{"name":"a","type":"int"}`)))
	v2 := table.avro(avroRecord("l", inner(`{"name":"b","type":"string"},{"name":"a","type":"long"}`), "added", `"string"`, "d", decimal(`"precision":9,"scale":1`), "f", `"double"`, "n", `"long"`))
	old := v1(object{"n": 1, "f": float32(0.5), "gone": "g", "d": big.NewRat(1, 4), "l": []any{object{"a": 2}}})
	table.put(old)
	table.put(v2(object{"n": 1 << 40, "f": 0.1, "added": "x", "d": big.NewRat(24691357, 2), "l": []any{object{"a": 1 << 41, "b": "y"}}}), old)
	table.wantColumns("key binary, n long, f double, gone string, d decimal(10, 2), l [{a long, b string}], added string")
	first := `{"d":"0.25","f":0.5,"gone":"g","l":[{"a":2}],"n":1}`
	table.wantRows(first, `{"added":"x","d":"12345678.50","f":0.1,"l":[{"a":2199023255552,"b":"y"}],"n":1099511627776}`, first)
}

func TestARenamedFieldFeedsItsFirstColumn(t *testing.T) {
	table := newTable(t, decode.Options{})
	v1 := table.avro(avroRecord("a", `"int"`))(object{"a": 1})
	v2 := table.avro(avroRecord("b", `"int","aliases":["a"]`))(object{"b": 2})
	v3 := table.avro(avroRecord("c", `"int","aliases":["b"]`))(object{"c": 3})
	v4 := table.avro(avroRecord("a", `"string"`, "c", `"int","aliases":["b"]`))(object{"a": "reused", "c": 4})
	for _, value := range [][]byte{v1, v2, v3, v4, v1} {
		table.put(value)
	}
	table.wantColumns("key binary, a int, a_2 string")
	table.wantRows(`{"a":1}`, `{"a":2}`, `{"a":3}`, `{"a":4,"a_2":"reused"}`, `{"a":1}`)

	table.empty()
	table.put(v2)
	table.put(v1)
	table.wantRows(`{"b":2}`, `{"b":1}`)
}

func TestUnionBranchesAreMatchedByType(t *testing.T) {
	table := newTable(t, decode.Options{})
	v1 := table.register(schemaregistry.Avro, avroRecord("u", `["null","int","string"]`)).ID
	v2 := table.register(schemaregistry.Avro, avroRecord("u", `["string","boolean","int","null"]`)).ID
	table.put(framed(v1, wire(1, 5)...), framed(v2, wire(2, 6)...), framed(v2, wire(0, "s")...), framed(v2, wire(3)...))
	table.wantRows(`{"u":{"int":5}}`, `{"u":{"int":6}}`, `{"u":{"string":"s"}}`, `{}`)
}

func TestAnIncompatibleChangeFailsUntilItMaySplit(t *testing.T) {
	table := newTable(t, decode.Options{})
	version := func(kind string) func(any) []byte {
		return table.avro(avroRecord("p", `{"type":"record","name":"P","fields":[{"name":"amount","type":"`+kind+`"}]}`))
	}
	old, changed := version("int")(object{"p": object{"amount": 1}}), version("string")(object{"p": object{"amount": "two"}})
	err := table.add(record.Record{Value: old}, record.Record{Value: changed})
	if got, ok := errors.AsType[*decode.IncompatibleError](err); !ok || *got != (decode.IncompatibleError{Field: "p.amount", Have: "int", Want: "string"}) {
		t.Fatalf("got %v", err)
	}
	table.wantBad(changed[:len(changed)-1], "length")

	options := table.options
	options.SplitIncompatible = true
	table.restart(options)
	table.put(changed, old)
	options.SplitIncompatible = false
	table.restart(options)
	table.put(changed)
	table.wantColumns("key binary, p {amount int, amount_string string}")
	table.wantRows(`{"p":{"amount":1}}`, `{"p":{"amount_string":"two"}}`, `{"p":{"amount":1}}`, `{"p":{"amount_string":"two"}}`)
}

func TestEvolveLeavesItsInputAlone(t *testing.T) {
	table := newTable(t, decode.Options{})
	table.put(table.avro(avroRecord("n", `"int"`))(object{"n": 1}))
	records := []record.Record{{Value: table.avro(avroRecord("n", `"long"`))(object{"n": 1})}, {Value: []byte(`{"m":1}`)}}
	first := must(table.decoder.Evolve(t.Context(), table.batch.Schema, records))
	table.wantColumns("key binary, n int")
	if again := must(table.decoder.Evolve(t.Context(), first.Schema, records)); !first.Changed || again.Changed {
		t.Errorf("changed %v, then %v", first.Changed, again.Changed)
	}
}

func TestADeclaredIntegerBecomesADouble(t *testing.T) {
	const large = 1<<53 + 1
	allowed := true
	table := newTable(t, decode.Options{MayRetype: func(int) bool { return allowed }})
	inAvro := func(kind string, n any) []byte {
		return table.avro(avroRecord("n", kind, "l", `{"type":"array","items":`+kind+`}`))(object{"n": n, "l": []any{n}})
	}
	inJSON := func(kind, n string) []byte {
		id := table.register(schemaregistry.JSON, `{"properties":{"n":{"type":"`+kind+`"}}}`).ID
		return framed(id, []byte(`{"n":`+n+`}`)...)
	}
	inProtobuf := table.protobuf(proto3 + `message M { int64 n = 1; repeated int64 l = 2; }`)
	whole, fraction := inAvro(`"long"`, 1), inAvro(`"float"`, float32(0.5))

	table.put(whole, fraction)
	if table.wantRows(`{"l":[1],"n":1}`, `{"l":[0.5],"n":0.5}`); len(table.replaced) > 0 {
		t.Errorf("columns that no file has were replaced: %v", table.replaced)
	}

	table.empty()
	table.put(whole)
	old := table.batch.Column("n").Field.ID
	allowed = false
	if _, ok := errors.AsType[*decode.IncompatibleError](table.add(record.Record{Value: fraction})); !ok {
		t.Error("a column that must stay whole took a float")
	}
	allowed = true
	table.restart(table.options)
	table.put(inJSON("number", "1.5"), fraction, whole, inJSON("integer", "2"), inProtobuf(`n: 3 l: 4`), inProtobuf(``),
		inAvro(`"long"`, large), inJSON("integer", "9007199254740993"), inProtobuf(`n: 9007199254740993 l: 9007199254740993`))
	table.wantColumns("key binary, n double, l [double]")
	if len(table.replaced) != 2 || table.replaced[0].OldID != old {
		t.Errorf("replaced %v", table.replaced)
	}
	rescued := `{"$$rescued":{"n":9007199254740993,"l":{"0":9007199254740993}},"l":[null]}`
	table.wantRows(`{"n":1.5}`, `{"l":[0.5],"n":0.5}`, `{"l":[1],"n":1}`, `{"n":2}`, `{"l":[4],"n":3}`, `{"l":[],"n":0}`,
		rescued, `{"$$rescued":{"n":9007199254740993}}`, rescued)
}
