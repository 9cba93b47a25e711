package decode_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"tarn/internal/decode"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/record"
)

func TestFieldNumbersBelongToTheFullMessageName(t *testing.T) {
	table := newTable(t, decode.Options{})
	table.put(
		table.protobuf(proto3+`package shop; message Created { string order_id = 1; }`)(`order_id: "o"`),
		table.protobuf(proto3+`package users; message Created { string email = 1; }`)(`email: "e"`),
		table.protobuf(proto3+`message Order { message Item { string sku = 1; } Item d = 1; }`)(`d {sku: "s"}`),
		table.protobuf(proto3+`message Refund { message Item { string reason = 1; } Item d = 1; }`)(`d {reason: "r"}`),
	)
	table.wantRows(`{"order_id":"o"}`, `{"email":"e"}`, `{"d":{"sku":"s"}}`, `{"d":{"reason":"r"}}`)
}

func TestAKeysIDNeedsItsSubject(t *testing.T) {
	const typed, raw = "id long, a int", "key binary, a int"
	for _, c := range []struct{ key, value, columns string }{
		{"orders-key", "orders-value", typed},
		{"shop.Key", "shop.Order", typed},
		{"orders-shop.Key", "orders-shop.Order", typed},
		{"shop.Payment", "orders-value", raw},
		{"payments-value", "shop.Order", raw},
		{"payments-key", "orders-value", raw},
		{"orders-eu-key", "shop.Order", raw},
		{"orders-value", "shop.Order", raw},
	} {
		t.Run(c.key, func(t *testing.T) {
			table := newTable(t, decode.Options{})
			register := func(subject, text string) int {
				return table.server.Register(t, subject, schemaregistry.Schema{Type: schemaregistry.Avro, Text: text}).ID
			}
			// Eight bytes, as a long is.
			key := framed(register(c.key, avroRecord("id", `"long"`)), wire(100_000)...)
			value := framed(register(c.value, avroRecord("a", `"int"`)), wire(1)...)
			requests := table.front(func(http.ResponseWriter) bool { return false })
			table.mustAdd(slices.Repeat([]record.Record{{Key: key, Value: value}, {Key: key}}, 50)...)
			table.wantColumns(c.columns)
			if n := requests.Load(); n > 4 {
				t.Errorf("it took %d requests", n)
			}
		})
	}
}

func TestAKeyFillsTheSharedColumnsThatItsValueLeft(t *testing.T) {
	table := newTable(t, decode.Options{})
	key := table.avro(avroRecord("id", `"int"`, "shop", `"int"`))(object{"id": 7, "shop": 8})
	both := table.avro(avroRecord("id", `"int"`, "shop", `"int"`, "x", `"int"`))(object{"id": 1, "shop": 2, "x": 3})
	one := table.avro(avroRecord("shop", `"int"`))(object{"shop": 4})
	none := table.avro(avroRecord("x", `"int"`))(object{"x": 5})
	for _, value := range [][]byte{both, one, none, both} {
		table.mustAdd(record.Record{Key: key, Value: value})
	}
	table.wantRows(`{"id":1,"shop":2,"x":3}`, `{"id":7,"shop":4}`, `{"id":7,"shop":8,"x":5}`, `{"id":1,"shop":2,"x":3}`)
}

func TestUnavailableValuesInPlainJSON(t *testing.T) {
	const marker = "__debezium_unavailable_value"
	table := newTable(t, decode.Options{Debezium: true})
	whole := `{"op":"c","after":{"b":"aGk=","x":"6869","l":["aGk="],"h":{"k":"v"}}}`
	encoded := base64.StdEncoding.EncodeToString([]byte(marker))
	table.putJSON(whole, fmt.Sprintf(`{"op":"u","after":{"b":%[1]q,"x":"%[2]x","l":[%[1]q],"h":{%[2]q:%[2]q}}}`, encoded, marker))
	var want []int
	for _, name := range []string{"b", "x", "l", "h"} {
		want = append(want, table.batch.Column(name).Field.ID)
	}
	if got := table.decoder.Change().Unavailable; !slices.Equal(got, want) {
		t.Errorf("unavailable are %v, want %v", got, want)
	}
	table.putJSON(whole)
	if got := table.decoder.Change().Unavailable; len(got) > 0 {
		t.Errorf("unavailable are %v", got)
	}
}

func TestDocsAndInferredNamesStayWithinAMessage(t *testing.T) {
	table := newTable(t, decode.Options{})
	var fields []string
	members := object{}
	for i := range 450 {
		fields = append(fields, fmt.Sprint("f", i), `"int","doc":"x`+strings.Repeat("é", 1500)+`"`)
		members[fmt.Sprint(i, strings.Repeat("<", 200))] = 1
	}
	table.put(framed(table.register(schemaregistry.Avro, avroRecord(fields...)).ID, make([]byte, 450)...))
	if got := table.batch.Column("f0").Field.Doc; got != "x"+strings.Repeat("é", 511)+"…" {
		t.Errorf("the doc has %d bytes", len(got))
	}
	table.put(must(json.Marshal(members)))
	if size := len(must(json.Marshal(table.batch.Schema))); size > 512<<10 {
		t.Errorf("the schema takes %d bytes", size)
	}
	row := table.row(1)
	var rescued object
	if err := json.Unmarshal([]byte(row["$$rescued"].(string)), &rescued); err != nil || len(rescued)+len(row)-1 != len(members) {
		t.Errorf("%d members are rescued and %d have columns: %v", len(rescued), len(row)-1, err)
	}
}

func TestDottedCapitalIClashesWithItsLowerCase(t *testing.T) {
	table := newTable(t, decode.Options{})
	table.putJSON(`{"İ":1,"i\u0307":2}`)
	table.wantColumns("key binary, İ long, i\u0307_2 long")
}
