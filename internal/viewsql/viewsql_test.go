package viewsql_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"tarn/internal/record"
	"tarn/internal/viewsql"
)

const order = `{"id": 9007199254740993, "price": 19.990, "qty": 3, "name": "Zo\u00eb \"Z\" \ud83d\ude00", "paid": true, "none": null,
	"tags": ["a", {"b": 7}], "user": {"home": {"city": "Oslo"}}, "odd-name": 1, "end": 2, "record": {"key": 5}, "day": "2024-03-01T10:00:00+02:00",
	"huge": 1e999999, "u64": 18446744073709551615, "twice": {"a": 1}, "tw\u0069ce": {"b": 2}, "from": 4}`

func sample() record.Record {
	return record.Record{
		Partition: 2, Offset: 41, Timestamp: 1704067200000, Key: []byte(`{"k": 7}`), Value: []byte(order),
		Headers: []record.Header{
			{Key: []byte("trace-id"), Value: []byte("old")}, {Key: []byte("trace-id"), Value: []byte("new")},
			{Key: []byte("v"), Value: []byte("2")}, {Key: []byte("empty")},
		},
	}
}

func run(t *testing.T, statement string, r record.Record) viewsql.Outcome {
	t.Helper()
	compiled, err := viewsql.Compile(statement)
	if err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
	outcomes, err := compiled.Preview(t.Context(), nil, []record.Record{r})
	if err != nil {
		t.Fatal(err)
	}
	return outcomes[0]
}

func TestExpressions(t *testing.T) {
	for expression, want := range map[string]string{
		`id = 9007199254740993`: `true`, `id = 9007199254740992`: `false`, `id + 1`: `9007199254740994`,
		`u64 > 18446744073709551614`: `true`, `u64 + 1`: `18446744073709551616`, `-9223372036854775808 - qty`: `-9223372036854775811`,
		`price`: `19.990`, `price = 19.99`: `true`, `price * qty`: `59.970`, `0.1 + 0.2 = 0.3`: `true`, `price < 2e1`: `true`,
		`qty / 2`: `1.5`, `600 / qty`: `200`, `1 / qty`: `0.3333333333333333333333333333333333`, `-7 % qty`: `-1`, `price % 1`: `0.990`,
		`1 + 2 * qty - -1`: `8`, `(1 + 2) * qty`: `9`, `huge`: `1e999999`, `.5 + 1.`: `1.5`, `id * id`: `81129638414606699710187514626049`,
		`name`: `"Zoë \"Z\" 😀"`, `LENGTH(name)`: `9`, `upper(name)`: `"ZOË \"Z\" 😀"`, `LOWER('ÅB')`: `"åb"`, `'it''s'`: `"it's"`,
		`SUBSTR(name, 2, 2)`: `"oë"`, `SUBSTR(name, -1)`: `"😀"`, `TRIM('  a ')`: `"a"`, `ABS(0 - price)`: `19.990`,
		`CONCAT('n', qty, paid)`: `"n3true"`, `'a' || qty`: `"a3"`, `CONCAT('a', none)`: `null`, `COALESCE(none, missing, qty)`: `3`, `NULLIF(qty, 3)`: `null`,
		`SHA256('abc')`:  `"ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"`,
		`user.home.city`: `"Oslo"`, `$.user.home`: `{"city": "Oslo"}`, `'$.user.home.city' = 'Oslo'`: `true`, `'$.tags[1].b'`: `7`, `'$.50'`: `"$.50"`,
		`tags[0]`: `"a"`, `tags[1]['b']`: `7`, `tags[2]`: `null`, `qty.deeper`: `null`, `"odd-name"`: `1`, "`end` + $.end + $.from": `8`, `$.record.key`: `5`,
		`twice.a`: `null`, `twice.b`: `2`,
		`none = none`: `null`, `none IS NULL AND missing IS NULL`: `true`, `qty IS NOT NULL`: `true`, `NOT none = 1`: `null`, `NOT NOT paid`: `true`,
		`none = 1 OR paid`: `true`, `none = 1 AND paid`: `null`, `none = 1 AND NOT paid`: `false`, `none IS NOT TRUE`: `true`, `paid IS FALSE`: `false`,
		`qty IN (9, 3.0, 1)`: `true`, `qty NOT IN (1, NULL)`: `null`, `qty IN (3, NULL)`: `true`, `none IN (1)`: `null`, `qty IN ('4', '3')`: `true`, `tags[0] IN ('b', 'a')`: `true`,
		`qty BETWEEN 3 AND 4 AND paid`: `true`, `qty NOT BETWEEN NULL AND 2`: `true`, `qty BETWEEN NULL AND 4`: `null`,
		`name LIKE 'Zo_ %'`: `true`, `name LIKE 'zo%'`: `false`, `name ILIKE 'zo%'`: `true`, `name NOT LIKE '%.%'`: `true`, `'' LIKE '%'`: `true`,
		`'5%' LIKE '5!%' ESCAPE '!'`: `true`, `'55' LIKE '5!%' ESCAPE '!'`: `false`, `name REGEXP '^Z\w'`: `true`, `id REGEXP '93$'`: `true`,
		`CASE WHEN qty > 5 THEN 'many' WHEN qty > 1 THEN 'some' ELSE 'one' END`: `"some"`, `CASE qty WHEN 1 THEN 'one' END`: `null`,
		`record.key.k`: `7`, `record.key LIKE '{%'`: `true`, `record.partition + record.offset`: `43`, `record.header.v = 2`: `true`,
		`record.header.trace-id = 'new'`: `true`, `record.header."trace-id" = 'new'`: `true`, `record.header.empty IS NULL`: `true`,
		`record.timestamp`: `1704067200000`, `record.timestamp = '2024-01-01'`: `true`, `record.timestamp < '2024-01-01 00:00:00.000001'`: `true`,
		`day = TIMESTAMP '2024-03-01 08:00:00'`: `true`, `day > DATE '2024-03-01'`: `true`, `day >= '2024-03-01'`: `true`,
		`name > 1 OR paid`: `true`, `name > 1 AND NOT paid`: `false`,
	} {
		got := run(t, "SELECT "+expression+" AS x FROM t", sample())
		if string(got.Record.Value) != `{"x":`+want+`}` {
			t.Errorf("%s = %s (%v), want %s", expression, got.Record.Value, got.Err, want)
		}
	}
}

func TestNamesBeyondASCIILexWhole(t *testing.T) {
	for _, name := range []string{"notícia", "orçamento", "fromé", "inès", "ENDÜ", "aſ", "as\u0301", "or²", "índice", "名前", "नाम"} {
		r := record.Record{Value: []byte(`{"` + name + `": 1}`), Headers: []record.Header{{Key: []byte(name + "-" + name), Value: []byte("1")}}}
		statement := strings.ReplaceAll(`SELECT @, $.@ + 1 AS @2 FROM t WHERE @ = 1 AND '$.@' = 1 AND record.header.@-@ = 1`, "@", name)
		if got := run(t, statement, r); !got.Kept || string(got.Record.Value) != strings.ReplaceAll(`{"@":1,"@2":2}`, "@", name) {
			t.Errorf("%s: kept %v, %s, %v", name, got.Kept, got.Record.Value, got.Err)
		}
	}
}

func TestDatesInTextCompareAsInstants(t *testing.T) {
	r := record.Record{Value: []byte(`{"t": "2026-01-01T10:00:00Z", "later": "2026-01-01T10:00:00.5Z", "d": "2026-01-01", "code": "2026-01-01x"}`)}
	for where, want := range map[string]bool{
		`t < later`: true, `t > later`: false, `t > '2026-01-01 12:00:00'`: false, `t > '2026-01-01 09:00'`: true,
		`t = '2026-01-01T12:00:00+02:00'`: true, `d = '2026-01-01T00:00:00Z'`: true, `t = d`: false,
		`later BETWEEN '2026-01-01 10:00:00' AND '2026-01-01 10:00:01'`: true, `code > t`: true, `NULLIF(t, '2026-01-01 10:00') IS NULL`: true,
		`t IN ('z', '2026-01-01T11:00:00Z', '2026-01-01T12:00:00+02:00', '2026-01-01 5', '2026-01-01 23:00')`: true,
		`code IN ('2026-01-02', '2026-01-01x', 'a')`:                                                          true, `later IN ('2026-01-01T10:00:00Z', 'a')`: false,
	} {
		if got := run(t, "SELECT * FROM t WHERE "+where, r); got.Kept != want || got.Err != nil {
			t.Errorf("%s: kept %v, %v", where, got.Kept, got.Err)
		}
	}
}

func TestRecordsThatCannotBeEvaluated(t *testing.T) {
	for _, c := range []struct{ where, value, want string }{
		{`name > 1`, order, "not a number"},
		{`user = 1`, order, "object or array is compared"},
		{`qty`, order, "true or false"},
		{`1 / (qty - 3) = 1`, order, "division by zero"},
		{`huge > 1`, order, "exponent beyond"},
		{`name > DATE '2024-01-01'`, order, "ISO 8601"},
		{`a = 1`, `{"a": 1, "b": `, "not valid JSON"},
		{`a = 1`, `{"a": 1} x`, "not valid JSON"},
		{`a = 1`, ``, "not valid JSON"},
		{`a = 1`, `{"a": "NaN"}`, "not a number"},
		{`a = 1`, "\x00\x00\x00\x00\x01\x02", "schemaRegistryConnectionName"},
		{`a = 1`, strings.Repeat("[", 600) + strings.Repeat("]", 600), "nests more than 512"},
		{`CONCAT(` + strings.Repeat("a, ", 20) + `a) = ''`, `{"a": "` + strings.Repeat("x", 1<<20) + `"}`, "more than 16777216 bytes"},
	} {
		got := run(t, "SELECT * FROM t WHERE "+c.where, record.Record{Value: []byte(c.value)})
		if got.Kept || !viewsql.IsRecordError(got.Err) || !strings.Contains(got.Err.Error(), c.want) {
			t.Errorf("%.40s: kept %v, error %v; want %q", c.where, got.Kept, got.Err, c.want)
		}
	}
}

func TestBadStatementsAreLocated(t *testing.T) {
	for statement, want := range map[string]string{
		``:                                      `line 1, column 1: the statement ends too early`,
		"SELECT a\nFROM t\nWHERE a = = 1":       `line 3, column 11: unexpected "="`,
		`SELECT a FROM t WHERE`:                 `column 22: the statement ends too early`,
		`SELECT a FROM t JOIN u`:                `column 17: unexpected "JOIN"`,
		`SELECT a FROM t GROUP BY a`:            `column 17: unexpected "GROUP"`,
		`SELECT DISTINCT a FROM t`:              `column 8: unexpected "DISTINCT"`,
		`SELECT a b FROM t`:                     `column 10: unexpected "b"`,
		`SELECT a FROM t; DROP`:                 `column 18`,
		`DELETE FROM t`:                         `column 1: unexpected "DELETE"`,
		`SELECT 'a FROM t`:                      `column 8: invalid input text`,
		`SELECT nope(a) FROM t`:                 `column 8: unknown function nope`,
		`SELECT LOWER(a, b) FROM t`:             `at most 1`,
		`SELECT a.x, b.x FROM t`:                `column 13: two columns are called "x"`,
		`SELECT record.size FROM t`:             `a record has key`,
		`SELECT * FROM "a b"`:                   `column 15: "a b" is not a topic name`,
		`SELECT * FROM t WHERE a REGEXP '('`:    `column 25: error parsing regexp`,
		`SELECT * FROM t WHERE a + 1`:           `a number is used as true or false`,
		`SELECT * FROM t WHERE a > 1 / 0`:       `division by zero`,
		`SELECT * FROM t WHERE a 'b'`:           `an operator is missing`,
		`SELECT record.timestamp > 'x' FROM t`:  `ISO 8601`,
		`SELECT ` + strings.Repeat("(", 30_000): `column 72: parentheses and CASE nest more than 64 deep`,
		strings.Repeat(" ", 1<<20):              `the limit is 65536`,
	} {
		_, err := viewsql.Compile(statement)
		if _, ok := errors.AsType[*viewsql.SyntaxError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: %v, want %s", statement, err, want)
		}
	}
}

func TestStatementsAsPeopleTypeThem(t *testing.T) {
	for _, statement := range []string{
		`select * from my-orders.v1 where qty=3;`,
		"\uFEFFSELECT *\r\n  FROM \"my-orders.v1\" -- all\r\n WHERE /* only */ qty\u00a0= 3\r\n",
		"Select * From `my-orders.v1` Where '$.qty' <> 4",
	} {
		compiled, err := viewsql.Compile(statement)
		if err != nil || compiled.Source() != "my-orders.v1" || !run(t, statement, sample()).Kept {
			t.Errorf("%q: %v", statement, err)
		}
	}
}

func TestStarPassesTheRecordUntouched(t *testing.T) {
	if got := run(t, `SELECT * FROM t WHERE paid`, sample()); !reflect.DeepEqual(got.Record, sample()) {
		t.Errorf("got %+v", got)
	}
	if got := run(t, `SELECT * FROM t WHERE record.partition = 0`, record.Record{Value: []byte("\xff")}); !got.Kept {
		t.Errorf("a value that the statement does not read was decoded: %v", got.Err)
	}
}

func TestColumnsDropKeyAndHeadersUnlessSelected(t *testing.T) {
	for columns, want := range map[string]string{
		`qty, user.home.city, qty  +  1 `:                      ` [] {"qty":3,"city":"Oslo","qty  +  1":4}`,
		`record.key, record.header.v, qty`:                     `{"k": 7} [{v 2}] {"qty":3}`,
		`record.header.v AS version`:                           ` [{v 2}] {"version":"2"}`,
		`record.key.k, LENGTH(record.key) AS n, record.offset`: ` [] {"k":7,"n":8,"offset":41}`,
		`record.headers`:                                       ` [{trace-id old} {trace-id new} {v 2} {empty }] {}`,
	} {
		r := run(t, "SELECT "+columns+" FROM t", sample()).Record
		if got := fmt.Sprintf("%s %s %s", r.Key, r.Headers, r.Value); got != want {
			t.Errorf("%s: got %s, want %s", columns, got, want)
		}
	}
}

func TestTombstonePassesOnlyIfThePredicateHolds(t *testing.T) {
	for statement, want := range map[string]bool{
		`SELECT * FROM t`: true, `SELECT * FROM t WHERE a = 1`: false, `SELECT * FROM t WHERE NOT a = 1`: false,
		`SELECT record.key, a FROM t WHERE a = 1 OR record.value IS NULL`: true, `SELECT * FROM t WHERE record.key = 'k'`: true,
	} {
		got := run(t, statement, record.Record{Key: []byte("k")})
		if got.Kept != want || got.Err != nil || got.Record.Value != nil {
			t.Errorf("%s: %+v", statement, got)
		}
	}
}

func TestAPassingFaultIsNeverABadRecord(t *testing.T) {
	outage := errors.New("registry down")
	compiled, _ := viewsql.Compile(`SELECT * FROM t WHERE record.header.trace-id > 1 OR a = 1`)
	r := sample()
	_, err := compiled.NewEvaluator(func(context.Context, []byte, *record.Record, bool) ([]byte, bool, error) {
		return nil, false, outage
	}).Apply(t.Context(), &r)
	if !errors.Is(err, outage) {
		t.Fatalf("got %v", err)
	}
}

func TestFilteringDoesNotAllocate(t *testing.T) {
	compiled, _ := viewsql.Compile(`SELECT * FROM t WHERE price * qty > 50 AND user.home.city IN ('Oslo', 'Rome')`)
	evaluator, r, ctx := compiled.NewEvaluator(nil), sample(), t.Context()
	if allocs := testing.AllocsPerRun(100, func() {
		if kept, _ := evaluator.Apply(ctx, &r); !kept {
			t.Error("not kept")
		}
	}); allocs > 0 {
		t.Errorf("%v allocations a record", allocs)
	}
}
