package main

import (
	"math/rand/v2"
	"strconv"

	"github.com/twmb/avro"
)

const invoiceSchema = `{"type": "record", "name": "Invoice", "fields": [
	{"name": "id", "type": "long"},
	{"name": "purchase", "type": ` + orderSchema + `},
	{"name": "billing", "type": {"type": "record", "name": "Address", "fields": [
		{"name": "street", "type": "string"},
		{"name": "city", "type": "string"},
		{"name": "postcode", "type": "string"},
		{"name": "latitude", "type": "double"},
		{"name": "longitude", "type": "double"}
	]}},
	{"name": "shipping", "type": ["null", "Address"]},
	{"name": "lines", "type": {"type": "array", "items": {"type": "record", "name": "Line", "fields": [
		{"name": "sku", "type": "string"},
		{"name": "title", "type": "string"},
		{"name": "quantity", "type": "int"},
		{"name": "price", "type": "double"},
		{"name": "discount", "type": ["null", "double"]},
		{"name": "tags", "type": {"type": "array", "items": "string"}}
	]}}},
	{"name": "attributes", "type": {"type": "map", "values": "string"}}
]}`

// invoice is about 1 KB of records, lists and a map.
type invoice struct {
	ID         int64             `avro:"id"`
	Purchase   order             `avro:"purchase"`
	Billing    address           `avro:"billing"`
	Shipping   *address          `avro:"shipping"`
	Lines      []line            `avro:"lines"`
	Attributes map[string]string `avro:"attributes"`
}

type address struct {
	Street    string  `avro:"street"`
	City      string  `avro:"city"`
	Postcode  string  `avro:"postcode"`
	Latitude  float64 `avro:"latitude"`
	Longitude float64 `avro:"longitude"`
}

type line struct {
	SKU      string   `avro:"sku"`
	Title    string   `avro:"title"`
	Quantity int32    `avro:"quantity"`
	Price    float64  `avro:"price"`
	Discount *float64 `avro:"discount"`
	Tags     []string `avro:"tags"`
}

var invoiceCodec = must(avro.Parse(invoiceSchema))

func avroInvoice(dst []byte, r *rand.Rand, n int64) ([]byte, sample) {
	v := &invoice{
		ID: n, Purchase: *newOrder(r, n), Billing: newAddress(r), Lines: make([]line, 4+r.IntN(11)),
		Attributes: map[string]string{"channel": pick(r, words), "campaign": phrase(r, 2), "session": newUUID(r)},
	}
	if r.IntN(2) == 0 {
		v.Shipping = new(newAddress(r))
	}
	for i := range v.Lines {
		v.Lines[i] = line{
			SKU: "SKU-" + strconv.Itoa(100_000+r.IntN(20_000)), Title: phrase(r, 6), Quantity: 1 + r.Int32N(5), Price: money(r),
			Tags: []string{pick(r, words), pick(r, words), pick(r, words)}[:r.IntN(4)],
		}
		if r.IntN(4) == 0 {
			v.Lines[i].Discount = new(float64(r.IntN(10)) / 20)
		}
	}
	return must(invoiceCodec.AppendEncode(dst, v)), v.Purchase.sample()
}

func newAddress(r *rand.Rand) address {
	return address{
		Street: strconv.Itoa(1+r.IntN(200)) + " " + phrase(r, 2) + " street", City: pick(r, words) + "ton",
		Postcode: strconv.Itoa(10_000 + r.IntN(90_000)), Latitude: 90 * r.Float64(), Longitude: 180 * r.Float64(),
	}
}
