package decode_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tarn/internal/decode"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/registry"
)

func jsonSchemaOf(property string) string {
	return `{"type":"object","properties":{"x":` + property + `},"definitions":{
		"Cat":{"type":"object","properties":{"kind":{"const":"cat"},"lives":{"type":"integer"}}},
		"Dog":{"type":"object","properties":{"kind":{"const":"dog"},"lives":{"type":"integer"}},"required":["kind"]}}}`
}

var jsonSchemaCases = []struct{ schema, value, columns, row string }{
	{`{"type":"integer"}`, `9007199254740993`, "long", `{"x":9007199254740993}`},
	{`{"type":"integer"}`, `"7"`, "long", `{"$$rescued":{"x":"7"}}`},
	{`{"type":["integer","number","null"]}`, `1`, "double", `{"x":1}`},
	{`{"type":"integer","connect.type":"int16"}`, `4294967296`, "int", `{"$$rescued":{"x":4294967296}}`},
	{`{"type":"number","connect.type":"float32"}`, `0.25`, "float", `{"x":0.25}`},
	{`{"type":"string","format":"date-time","pattern":"^(?!x)"}`, `"2020-01-01T00:00:00Z"`, "string", `{"x":"2020-01-01T00:00:00Z"}`},
	{`{"type":"string","connect.type":"bytes"}`, `"AAE="`, "binary", `{"x":"AAE="}`},
	{`{"type":"number","title":"org.apache.kafka.connect.data.Decimal","connect.type":"bytes","connect.parameters":{"scale":"3"}}`, `-1.001`, "decimal(38, 3)", `{"x":"-1.001"}`},
	{`{"type":"integer","title":"org.apache.kafka.connect.data.Date","connect.type":"int32"}`, `1`, "date", `{"x":"1970-01-02T00:00:00Z"}`},
	{`{"oneOf":[{"type":"null"},{"type":"integer","title":"org.apache.kafka.connect.data.Timestamp"}]}`, `1`, "timestamptz", `{"x":"1970-01-01T00:00:00.001Z"}`},
	{`{"oneOf":[{"const":"a"},{"const":"b"}]}`, `"b"`, "string", `{"x":"b"}`},
	{`{"type":["string","integer"]}`, `5`, "{integer long, string string}", `{"x":{"integer":5}}`},
	{`{"oneOf":[{"$ref":"#/definitions/Cat"},{"$ref":"#/definitions/Dog"}]}`, `{"lives":1,"kind":"dog"}`, "{Cat {kind string, lives long}, Dog {kind string, lives long}}", `{"x":{"Dog":{"kind":"dog","lives":1}}}`},
	{`{"allOf":[{"$ref":"#/definitions/Cat"},{"properties":{"age":{"type":"number"}}}]}`, `{"age":1.5,"more":[1]}`, "{age double, kind string, lives long}", `{"$$rescued":{"x":{"more":[1]}},"x":{"age":1.5}}`},
	{`{"properties":{"b":{"type":"string","connect.index":0},"a":{"type":"string","connect.index":1}}}`, `{}`, "{b string, a string}", `{"x":{}}`},
	{`{"type":"object","additionalProperties":{"type":"integer"}}`, `{"k":1,"n":null}`, "<string: long>", `{"x":[{"key":"k","value":1},{"key":"n","value":null}]}`},
	{`{"type":"array","connect.type":"map","items":{"type":"object","properties":{"key":{"type":"integer"},"value":{"type":"string"}}}}`, `[{"value":"v","key":1}]`, "<long: string>", `{"x":[{"key":1,"value":"v"}]}`},
	{`{"type":"object"}`, `{"free": [1]}`, "string", `{"x":"{\"free\": [1]}"}`},
	{`{"type":"object","properties":{}}`, `{}`, "{_empty boolean}", `{"x":{}}`},
	{`{"type":"array","items":[{"type":"string"},{"type":"integer"}]}`, `["a",1]`, "[string]", `{"x":["\"a\"","1"]}`},
	{`{"type":"array","items":{"$ref":"#"}}`, `[{"x":[]}]`, "[string]", `{"x":["{\"x\":[]}"]}`},
}

func TestJSONSchemaTypes(t *testing.T) {
	for _, c := range jsonSchemaCases {
		table := pinned(registry.JSON, jsonSchemaOf(c.schema))
		table.TB = t
		table.putJSON(`{"x":` + c.value + `}`)
		table.wantColumns("key binary, x " + c.columns)
		table.wantRows(c.row)
	}
}

func TestJSONSchemaReferences(t *testing.T) {
	table := newTable(t, decode.Options{})
	c := table.register(schemaregistry.JSON, `{"definitions":{"n":{"type":"integer","connect.type":"int32"}}}`)
	b := table.register(schemaregistry.JSON, `{"type":"object","properties":{"n":{"$ref":"c.json#/definitions/n"}}}`,
		schemaregistry.Reference{Name: "c.json", Subject: c.Subject, Version: 1})
	a := table.register(schemaregistry.JSON, `{"type":"object","properties":{"b":{"$ref":"b.json"}}}`,
		schemaregistry.Reference{Name: "b.json", Subject: b.Subject, Version: 1})
	table.put(framed(a.ID, []byte(`{"b":{"n":1}}`)...))
	table.wantColumns("key binary, b {n int}")
}

func TestAJSONSchemaReadsNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(path, []byte(`{"type":"string"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := decode.Columns(&registry.Schema{Format: registry.JSON, Text: `{"$ref":"file://` + path + `"}`})
	if err == nil || !strings.Contains(err.Error(), "not among the schema's references") {
		t.Errorf("got %v", err)
	}
}

func TestAJSONSchemaThatDeclaresNothingIsInferred(t *testing.T) {
	table := newTable(t, decode.Options{})
	table.put(framed(table.register(schemaregistry.JSON, `{"type":"object"}`).ID, []byte(`{"n":1}`)...))
	table.wantRows(`{"n":1}`)
}

func connectRecord(field, value string) string {
	return `{"schema":{"type":"struct","fields":[{"field":"x",` + field + `}],"optional":false},"payload":{"x":` + value + `}}`
}

var connectCases = []struct{ schema, value, columns, row string }{
	{`"type":"int8","optional":true,"default":7`, `null`, "int", `{}`},
	{`"type":"double"`, `2`, "double", `{"x":2}`},
	{`"type":"float"`, `1.1`, "float", `{"x":1.100000023841858}`},
	{`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2","connect.decimal.precision":"9"}`, `"/w=="`, "decimal(9, 2)", `{"x":"-0.01"}`},
	{`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}`, `0.001`, "decimal(38, 2)", `{"$$rescued":{"x":0.001}}`},
	{`"type":"int32","name":"org.apache.kafka.connect.data.Time"`, `1000`, "string", `{"x":"00:00:01"}`},
	{`"type":"int64","name":"io.debezium.time.MicroTimestamp"`, `1`, "timestamp", `{"x":"1970-01-01T00:00:00.000001Z"}`},
	{`"type":"int64","name":"io.debezium.time.NanoTimestamp"`, `1001`, "timestamp, x_nanos int", `{"x":"1970-01-01T00:00:00.000001Z","x_nanos":1}`},
	{`"type":"string","name":"io.debezium.time.ZonedTimestamp"`, `"infinity"`, "timestamptz", `{"$$rescued":{"x":"infinity"}}`},
	{`"type":"struct","name":"io.debezium.data.VariableScaleDecimal","fields":[{"field":"scale","type":"int32"},{"field":"value","type":"bytes"}]`, `{"scale":1,"value":"Dw=="}`, "string", `{"x":"1.5"}`},
	{`"type":"map","keys":{"type":"int32"},"values":{"type":"array","items":{"type":"boolean"}}`, `[[1,[true]],[2,null]]`, "<int: [boolean]>", `{"x":[{"key":1,"value":[true]},{"key":2,"value":null}]}`},
}

func TestConnectTypes(t *testing.T) {
	for _, c := range connectCases {
		table := newTable(t, decode.Options{})
		table.putJSON(connectRecord(c.schema, c.value), connectRecord(c.schema, c.value))
		table.wantColumns("key binary, x " + c.columns)
		table.wantRows(c.row, c.row)
	}
}

func TestSchemasInRecordsCannotGrowATableWithoutEnd(t *testing.T) {
	table := newTable(t, decode.Options{})
	wide := func(prefix string) []byte {
		fields := make([]string, 4000)
		for i := range fields {
			fields[i] = fmt.Sprintf(`{"field":"%s%d","type":"int8"}`, prefix, i)
		}
		return []byte(`{"schema":{"type":"struct","fields":[` + strings.Join(fields, ",") + `]},"payload":{}}`)
	}
	table.put(wide("a"), wide("b"))
	table.wantBad(wide("c"), "past 10000 columns")
}

func TestConnectEnvelopeSpellings(t *testing.T) {
	table := newTable(t, decode.Options{})
	schema := `{"type":"struct","fields":[{"field":"x","type":"int32"}]}`
	table.putJSON(`{"schema":`+schema+`,"payload":{"x":1}}`, "\uFEFF{ \"payload\" : {\"x\":2}, \"schema\" : "+schema+" }\n", `{"schema":null,"payload":{"x":3}}`)
	table.wantColumns("key binary, x int")
	table.wantRows(`{"x":1}`, `{"x":2}`, `{"x":3}`)
	table.wantBad([]byte(`{"schema":`+schema+`,"payload":{"x":}}`), "not valid JSON")
	table.putJSON(`{"schema":` + schema + `,"payload":{"x":4},"third":true}`)
	if row := table.row(3); row["third"] != true || row["x"] != nil {
		t.Errorf("an object with a third member gave %v", row)
	}
}
