package decode_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"tarn/internal/decode"
	"tarn/internal/embedded/schemaregistry"
)

// wire encodes ints as Avro's longs, strings as its bytes, and byte slices as they are.
func wire(parts ...any) []byte {
	var data []byte
	for _, part := range parts {
		switch part := part.(type) {
		case int:
			data = binary.AppendVarint(data, int64(part))
		case string:
			data = append(binary.AppendVarint(data, int64(len(part))), part...)
		case []byte:
			data = append(data, part...)
		}
	}
	return data
}

func TestAvroTypes(t *testing.T) {
	logical := func(base, name string) string { return `{"type":"` + base + `","logicalType":"` + name + `"}` }
	named := func(base, name string) string { return `{"type":"` + base + `","connect.name":"` + name + `"}` }
	digits, _ := new(big.Int).SetString("1234567890123456789012345678901234567890123", 10)
	huge := string(digits.Bytes())
	for _, c := range []struct {
		schema       string
		data         []byte
		columns, row string
	}{
		{logical("int", "date"), wire(-1), "date", `"1969-12-31T00:00:00Z"`},
		{logical("int", "time-millis"), wire(45_296_007), "string", `"12:34:56.007"`},
		{logical("long", "time-micros"), wire(1), "string", `"00:00:00.000001"`},
		{logical("long", "timestamp-millis"), wire(-1), "timestamptz", `"1969-12-31T23:59:59.999Z"`},
		{logical("long", "local-timestamp-micros"), wire(1), "timestamp", `"1970-01-01T00:00:00.000001Z"`},
		{logical("long", "timestamp-nanos"), wire(-1), "timestamptz, x_nanos int", `"1969-12-31T23:59:59.999999Z","x_nanos":999`},
		{logical("string", "timestamp-millis"), wire("misplaced"), "string", `"misplaced"`},
		{`{"type":"bytes","logicalType":"decimal","precision":9,"scale":3}`, wire("\xfc\x17"), "decimal(9, 3)", `"-1.001"`},
		{`{"type":"fixed","name":"F","size":20,"logicalType":"decimal","precision":38,"scale":3}`, append(make([]byte, 19), 1), "decimal(38, 3)", `"0.001"`},
		{`{"type":"bytes","logicalType":"decimal","precision":50,"scale":3}`, wire(huge), "string", `"1234567890123456789012345678901234567890.123"`},
		{logical("bytes", "big-decimal"), wire(string(wire("\xff", 3))), "string", `"-0.001"`},
		{`{"type":"fixed","name":"F","size":16,"logicalType":"uuid"}`, bytes.Repeat([]byte{0xab}, 16), "string", `"abababab-abab-abab-abab-abababababab"`},
		{`{"type":"fixed","name":"F","size":12,"logicalType":"duration"}`, []byte{1, 0, 0, 0, 2, 0, 0, 0, 255, 255, 255, 255}, "{months long, days long, milliseconds long}", `{"days":2,"milliseconds":4294967295,"months":1}`},
		{named("long", "io.debezium.time.MicroTime"), wire(-3_020_399_000_000), "string", `"-838:59:59"`},
		{named("long", "io.debezium.time.Timestamp"), wire(1), "timestamp", `"1970-01-01T00:00:00.001Z"`},
		{named("string", "io.debezium.time.ZonedTimestamp"), wire("2020-01-01T01:00:00.5+01:00"), "timestamptz", `"2020-01-01T00:00:00.5Z"`},
		{`{"type":"bytes","logicalType":"decimal","precision":64,"scale":2,"connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2"}}`, wire("\x01"), "decimal(38, 2)", `"0.01"`},
		{`{"type":"record","name":"VariableScaleDecimal","namespace":"io.debezium.data","fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}`, wire(0, "\x64"), "string", `"100"`},
		{`["string","null","int"]`, wire(2, 7), "{string string, int int}", `{"int":7}`},
		{`{"type":"record","name":"E","fields":[]}`, nil, "{_empty boolean}", `{}`},
		{`{"type":"array","items":["null","int"]}`, wire(-2, 3, 1, 5, 0, 1, 0, 0), "[int]", `[5,null,null]`},
		{`{"type":"record","name":"N","fields":[{"name":"v","type":["int","string"]},{"name":"next","type":["null","N"]}]}`, wire(0, 1, 1, 1, "a\"", 1, 0, 3, 0), "{v {int int, string string}, next string}", `{"next":"{\"v\":{\"string\":\"a\\\"\"},\"next\":{\"v\":{\"int\":3},\"next\":null}}","v":{"int":1}}`},
	} {
		table := newTable(t, decode.Options{})
		table.put(framed(table.register(schemaregistry.Avro, avroRecord("x", c.schema)).ID, c.data...))
		table.wantColumns("key binary, x " + c.columns)
		table.wantRows(`{"x":` + c.row + `}`)
	}
}

func TestAvroValuesThatNoColumnHoldsAreRescued(t *testing.T) {
	table := newTable(t, decode.Options{})
	id := table.register(schemaregistry.Avro, avroRecord(
		"never", `{"type":"long","logicalType":"timestamp-millis"}`,
		"prices", `{"type":"map","values":{"type":"bytes","logicalType":"decimal","precision":2,"scale":1}}`,
		"times", `{"type":"array","items":{"type":"long","logicalType":"timestamp-nanos"}}`,
	)).ID
	table.put(framed(id, wire(math.MaxInt64, 2, "a", "\x63", "b", "\x64", 0, 2, 1000, 1001, 0)...), framed(id, wire(0, 2, "a", "\x01", "a", "\x02", 0, 0)...))
	table.wantRows(`{"$$rescued":{"never":9223372036854775807,"prices":{"b":10.0},"times":{"1":"1970-01-01T00:00:00.000001001Z"}},`+
		`"prices":[{"key":"a","value":"9.9"},{"key":"b","value":null}],"times":["1970-01-01T00:00:00.000001Z","1970-01-01T00:00:00.000001Z"]}`,
		`{"$$raw-value":true,"never":"1970-01-01T00:00:00Z","prices":[{"key":"a","value":"0.2"}],"times":[]}`)
}

func TestAvroValuesThatAreNotRecords(t *testing.T) {
	table := newTable(t, decode.Options{})
	events := table.register(schemaregistry.Avro, `[{"type":"record","name":"a.Made","fields":[{"name":"n","type":"int"}]},{"type":"record","name":"a.Gone","fields":[]}]`).ID
	table.put(table.avro(`"string"`)("hello"), framed(events, wire(0, 1)...), framed(events, wire(1)...), table.avro(avroRecord())(object{}))
	table.wantColumns("key binary, value string, Made {n int}, Gone {_empty boolean}")
	table.wantRows(`{"value":"hello"}`, `{"Made":{"n":1}}`, `{"Gone":{}}`, `{"$$raw-value":true}`)
}

func TestAvroReferencesUseTheirPinnedVersions(t *testing.T) {
	table := newTable(t, decode.Options{})
	add := func(subject, text string, references ...schemaregistry.Reference) int {
		return table.server.Register(t, subject, schemaregistry.Schema{Text: text, References: references}).ID
	}
	add("c", `{"type":"enum","name":"x.C","symbols":["OLD"]}`)
	add("c", `{"type":"enum","name":"x.C","symbols":["NEW","OLD"]}`)
	c := schemaregistry.Reference{Name: "x.C", Subject: "c", Version: 1}
	add("b", `{"type":"record","name":"B","namespace":"x","fields":[{"name":"c","type":"C"}]}`, c)
	id := add("a", avroRecord("b", `"x.B"`, "c", `"x.C"`), schemaregistry.Reference{Name: "x.B", Subject: "b", Version: 1}, c)
	table.put(framed(id, 0, 0))
	table.wantRows(`{"b":{"c":"OLD"},"c":"OLD"}`)
}

func TestHostileAvro(t *testing.T) {
	table := newTable(t, decode.Options{})
	for _, c := range []struct {
		schema string
		data   []byte
		cause  string
	}{
		{`"string"`, wire(1 << 40), "in x: a length"},
		{`"bytes"`, wire(-5), "a length"},
		{`"string"`, wire("\xff"), "UTF-8"},
		{`"int"`, wire(1 << 31), "32 bits"},
		{`"long"`, bytes.Repeat([]byte{0xff}, 11), "too long"},
		{`"long"`, wire(1, 1), "left over"},
		{`"boolean"`, []byte{2}, "boolean"},
		{`"double"`, []byte{1}, "ends before"},
		{`["null","int"]`, wire(2), "no branch"},
		{`{"type":"enum","name":"E","symbols":["A"]}`, wire(1), "no symbol"},
		{`{"type":"array","items":"null"}`, wire(1 << 60), "expands"},
		{`{"type":"array","items":"null"}`, wire(math.MinInt64, 0), "number"},
		{`{"type":"array","items":"long"}`, wire(1_000_000, 1), "cut short"},
		{`{"type":"array","items":{"type":"array","items":"null"}}`, slices.Concat(wire(1000), bytes.Repeat(wire(1_000_000, 0), 1000), wire(0)), "expands"},
		{`["null","R"]`, bytes.Repeat([]byte{2}, 100_000), "nest more than"},
		{`{"type":"bytes","logicalType":"decimal","precision":60000}`, wire(strings.Repeat("9", 5000)), "longer than 4096"},
	} {
		table.wantBad(framed(table.register(schemaregistry.Avro, avroRecord("x", c.schema)).ID, c.data...), c.cause)
	}
	table.wantBad(framed(4242), "schema id 4242")
}
