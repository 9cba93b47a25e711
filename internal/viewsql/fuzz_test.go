package viewsql_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"testing"
	"unicode/utf8"

	"tarn/internal/record"
	"tarn/internal/viewsql"
)

func FuzzStatement(f *testing.F) {
	f.Add(`SELECT * FROM t WHERE price * 1e3 / qty % 7 BETWEEN -1 AND u64 OR name NOT LIKE 'Z!_%' ESCAPE '!'`)
	f.Add(`SELECT CASE qty WHEN 3 THEN SHA256(name || id) ELSE tags[1].b END AS "a b", record.headers AS h, SUBSTR(name, -2, 1) FROM "t-1"`)
	f.Add(`select record.key, '$.tags[0]', coalesce(none, $) from t where day > date '2024-01-01' and qty in (1, 3) is_x`)
	f.Fuzz(func(t *testing.T, statement string) {
		compiled, err := viewsql.Compile(statement)
		if err != nil {
			if located, ok := errors.AsType[*viewsql.SyntaxError](err); !ok || located.Line < 1 || located.Column < 1 {
				t.Fatalf("an error without a place: %v", err)
			}
			return
		}
		outcomes, err := compiled.Preview(t.Context(), nil, []record.Record{sample(), {}, {Value: []byte("[")}})
		if err != nil {
			t.Fatal(err)
		}
		if first := outcomes[0]; first.Kept && !json.Valid(first.Record.Value) {
			t.Fatalf("not JSON: %s", first.Record.Value)
		}
	})
}

// The scanner must accept what encoding/json accepts, and find the same value.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{order, `{"a":{"b":[1,"x\n\ud800\u0041"]},"a":{"b":[-0.5e+3,{"c":"long enough for words"}]}}`, `{"a":01}`, `{"a":1,}`, `[1.]`, `"\u12"`} {
		f.Add([]byte(seed))
	}
	compiled, _ := viewsql.Compile(`SELECT a FROM t`)
	f.Fuzz(func(t *testing.T, text []byte) {
		if len(text) == 0 || len(text) > viewsql.MaxJSONNesting || !utf8.Valid(text) || bytes.HasPrefix(text, []byte("\uFEFF")) {
			return
		}
		outcomes, _ := compiled.Preview(t.Context(), nil, []record.Record{{Value: text}})
		if outcomes[0].Kept != json.Valid(text) {
			t.Fatalf("valid: %v, outcome: %+v", json.Valid(text), outcomes[0])
		}
		if got, want := memberA(outcomes[0].Record.Value), memberA(text); outcomes[0].Kept && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func memberA(text []byte) any {
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&object)
	return object["a"]
}
