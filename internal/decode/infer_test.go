package decode_test

import (
	"fmt"
	"strings"
	"testing"

	"tarn/internal/column"
	"tarn/internal/decode"
	"tarn/internal/decode/shape"
)

func TestInference(t *testing.T) {
	for name, c := range map[string]struct {
		batches [][]string
		columns string
		rows    []string
	}{
		"a whole batch decides the numbers": {
			[][]string{{`{"p":{"mag":2,"n":1},"at":[1,2]}`, `{"p":{"mag":1.5,"n":2},"at":[3,4.25]}`}},
			"p {mag double, n long}, at [double]",
			[]string{`{"at":[1,2],"p":{"mag":2,"n":1}}`, `{"at":[3,4.25],"p":{"mag":1.5,"n":2}}`},
		},
		"a later value that does not fit is rescued in place": {
			[][]string{{`{"p":{"n":1},"l":[1]}`}, {`{"p":{"n":1.5},"l":[2,"x",3]}`, `{"p":"flat","l":{"a":1}}`, `{"p":{"n":3.0},"l":[1e2]}`}},
			"p {n long}, l [long]",
			[]string{
				`{"l":[1],"p":{"n":1}}`, `{"$$rescued":{"p":{"n":1.5},"l":{"1":"x"}},"l":[2,null,3],"p":{}}`,
				`{"$$rescued":{"p":"flat","l":{"a":1}}}`, `{"l":[100],"p":{"n":3}}`,
			},
		},
		"spelling does not matter": {
			[][]string{{`{"a":1,"b":"é/😀"}`, "\uFEFF {\r\n\t\"b\" : \"\\u00e9\\/\\ud83d\\ude00\" ,\"\\u0061\": 1 }\n"}},
			"a long, b string",
			[]string{`{"a":1,"b":"é/😀"}`, `{"a":1,"b":"é/😀"}`},
		},
		"nulls and empty values first": {
			[][]string{{`{"a":null,"b":[],"c":{},"d":[null]}`, `{"a":"x","b":[{"z":1}],"c":{"y":true},"d":[[],[2]]}`}},
			"c {y boolean}, a string, b [{z long}], d [[long]]",
			[]string{`{"b":[],"c":{},"d":[null]}`, `{"a":"x","b":[{"z":1}],"c":{"y":true},"d":[[],[2]]}`},
		},
		"nulls and empty values in a batch of their own": {
			[][]string{{`{"a":null,"b":[],"c":{}}`}, {`{"a":"x","b":[1],"c":{"y":true}}`, `{"b":[]}`}},
			"c {_empty boolean, y boolean}, a string, b [long]",
			[]string{`{"$$rescued":{"b":[]},"c":{}}`, `{"a":"x","b":[1],"c":{"y":true}}`, `{"b":[]}`},
		},
		"ids keep every digit": {
			[][]string{{`{"id":9007199254740993,"u":1,"d":0.5}`, `{"id":0.5,"u":18446744073709551615,"d":9007199254740993}`, `{"id":-9223372036854775808}`}},
			"id long, u decimal(38, 0), d double",
			[]string{
				`{"d":0.5,"id":9007199254740993,"u":"1"}`,
				`{"$$rescued":{"id":0.5,"d":9007199254740993},"u":"18446744073709551615"}`, `{"id":-9223372036854775808}`,
			},
		},
		"no number is rounded": {
			[][]string{{`{"x":0.10000000000000001}`, `{"x":0.30000000000000004}`, `{"x":1.000000000000000000001}`, `{"x":1e400}`, `{"x":1e-400}`, `{"x":2.50E+300}`}},
			"x double",
			[]string{
				`{"x":0.1}`, `{"x":0.30000000000000004}`, `{"$$rescued":{"x":1.000000000000000000001}}`,
				`{"$$rescued":{"x":1e400}}`, `{"$$rescued":{"x":1e-400}}`, `{"x":2.5e+300}`,
			},
		},
		"half of a surrogate pair": {
			[][]string{{`{"s":"ok"}`, `{"s":"cut\ud83d"}`}}, "s string", []string{`{"s":"ok"}`, `{"$$rescued":{"s":"cut\ud83d"}}`},
		},
		"the last of a repeated key": {
			[][]string{{`{"a":{"x":1},"b":1,"a":{"y":2},"b":null}`}}, "a {x long, y long}, b long", []string{`{"a":{"y":2}}`},
		},
		"values that are not objects": {
			[][]string{{`[1,2]`, `"text"`, `null`, `{}`}}, "value [long]",
			[]string{`{"value":[1,2]}`, `{"$$rescued":{"value":"text"}}`, `{"$$raw-value":true}`, `{"$$raw-value":true}`},
		},
		"names": {
			[][]string{{`{"a.b":1,"a_b":2,"Id":3,"id":4,"$$offset":5,"":6,"größe 尺":7,"_file":8}`}, {`{"ID":9,"key":10}`}},
			"a_b_2 long, a_b long, Id long, id_2 long, value_$$offset long, _ long, größe 尺 long, value__file long, ID_3 long, value_key long",
			[]string{`{"Id":3,"_":6,"a_b":2,"a_b_2":1,"größe 尺":7,"id_2":4,"value_$$offset":5,"value__file":8}`, `{"ID_3":9,"value_key":10}`},
		},
		"a member that is only called schema": {
			[][]string{{`{"schema":{"type":"v1"},"payload":1}`, `{"schema":{"type":"v1"},"payload":2,"more":true}`}},
			"schema {type string}, payload long, more boolean",
			[]string{`{"payload":1,"schema":{"type":"v1"}}`, `{"more":true,"payload":2,"schema":{"type":"v1"}}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			table := newTable(t, decode.Options{})
			for _, batch := range c.batches {
				table.putJSON(batch...)
			}
			table.wantColumns("key binary, " + c.columns)
			table.wantRows(c.rows...)
		})
	}
}

func TestBadJSONLeavesNoTrace(t *testing.T) {
	table := newTable(t, decode.Options{})
	table.putJSON(`{"a":1,"l":["x"]}`)
	for text, cause := range map[string]string{
		``: "empty", `secret`: "byte 0", `{"a":1,"l":["y",`: "byte 16", `{"new":1,}`: "a key", `{"a":01}`: "a number",
		`{"a":NaN}`: "a value", `{"a":1} {}`: "the end", "{\"l\":[\"\xff\"]}": "UTF-8", "{\"l\":[\"\n\"]}": "closing quote",
		`{"l":["\q"]}`: "escape", `{"a":1.}`: "digit", `{"a" 1}`: "colon", strings.Repeat("[", 100_000): "nest more than 256",
	} {
		table.wantBad([]byte(text), cause)
	}
	table.putJSON(`{"a":2,"l":["z"]}`)
	table.wantRows(`{"a":1,"l":["x"]}`, `{"a":2,"l":["z"]}`)
}

func TestObjectsKeyedByIDsStopGrowing(t *testing.T) {
	table := newTable(t, decode.Options{})
	var texts []string
	for i := range 600 {
		texts = append(texts, fmt.Sprintf(`{"by_id":{"u%d":1}}`, i))
	}
	table.putJSON(texts...)
	table.putJSON(`{"by_id":{"late":2},"name":"still added"}`)
	if row := table.row(600); row["name"] != "still added" || row["$$rescued"] != `{"by_id":{"late":2}}` {
		t.Errorf("the last row is %v", row)
	}
	for i := range texts {
		texts[i] = fmt.Sprintf(`{"u%d":1}`, i)
	}
	table.putJSON(texts...)
	if width := shape.Width(&column.Field{Fields: table.batch.Schema.Fields}) - 1; width != 1000 {
		t.Errorf("the table has %d columns", width)
	}
	if row := table.row(1200); row["$$rescued"] != `{"u599":1}` {
		t.Errorf("the last row is %v", row)
	}
}

func TestDeepValuesAreRescuedFromWhereColumnsEnd(t *testing.T) {
	table := newTable(t, decode.Options{})
	text := strings.Repeat(`{"a":`, 100) + "1" + strings.Repeat("}", 100)
	table.putJSON(text)
	if got := table.row(0)["$$rescued"]; got != text || strings.Count(table.columns(), "{") != shape.MaxDepth-1 {
		t.Errorf("rescued %v from %s", got, table.columns())
	}
}

func TestAFractionRetypesAnInferredLongWhenAllowed(t *testing.T) {
	allowed := true
	table := newTable(t, decode.Options{MayRetype: func(int) bool { return allowed }})
	table.putJSON(`{"p":{"mag":2},"at":[1],"n":1}`)
	old := table.batch.Column("p").Children[0].Field.ID
	table.putJSON(`{"p":{"mag":1.5},"at":[0.5],"n":2.0}`)
	table.wantColumns("key binary, p {mag double}, at [double], n long")
	now := table.batch.Column("p").Children[0].Field.ID
	if len(table.replaced) != 2 || table.replaced[0] != (decode.Replacement{OldID: old, NewID: now}) || old == now {
		t.Errorf("replaced %v, want %d by %d first", table.replaced, old, now)
	}
	allowed = false
	table.putJSON(`{"n":0.5}`)
	allowed = true
	table.put(table.avro(avroRecord("n", `"long"`))(object{"n": 3}))
	table.putJSON(`{"n":0.25}`)
	table.wantRows(`{"at":[0.5],"n":2,"p":{"mag":1.5}}`,
		`{"$$rescued":{"n":0.5}}`, `{"n":3}`, `{"$$rescued":{"n":0.25}}`)
}
