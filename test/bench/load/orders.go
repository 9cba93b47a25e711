package main

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/twmb/avro"
	"google.golang.org/protobuf/encoding/protowire"
)

const orderSchema = `{"type": "record", "name": "Order", "fields": [
	{"name": "id", "type": "long"},
	{"name": "order_id", "type": "string"},
	{"name": "customer_id", "type": "long"},
	{"name": "placed_at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
	{"name": "status", "type": "string"},
	{"name": "country", "type": "string"},
	{"name": "email", "type": "string"},
	{"name": "page", "type": "string"},
	{"name": "quantity", "type": "int"},
	{"name": "price", "type": "double"},
	{"name": "gift", "type": "boolean"},
	{"name": "note", "type": ["null", "string"]}
]}`

const orderProto = `syntax = "proto3";
message Order {
	int64 id = 1;
	string order_id = 2;
	int64 customer_id = 3;
	int64 placed_at = 4;
	string status = 5;
	string country = 6;
	string email = 7;
	string page = 8;
	int32 quantity = 9;
	double price = 10;
	bool gift = 11;
	optional string note = 12;
}`

// order is about 200 bytes: ids that never repeat, a few short lists of choices, and free text.
type order struct {
	ID         int64   `avro:"id"`
	OrderID    string  `avro:"order_id"`
	CustomerID int64   `avro:"customer_id"`
	PlacedAt   int64   `avro:"placed_at"`
	Status     string  `avro:"status"`
	Country    string  `avro:"country"`
	Email      string  `avro:"email"`
	Page       string  `avro:"page"`
	Quantity   int32   `avro:"quantity"`
	Price      float64 `avro:"price"`
	Gift       bool    `avro:"gift"`
	Note       *string `avro:"note"`
}

const firstMillis = 1_767_225_600_000

var (
	orderCodec = must(avro.Parse(orderSchema))

	statuses  = strings.Fields("created paid packed shipped delivered returned")
	countries = strings.Fields("US DE GB FR IN BR JP CA AU MX ES IT NL SE PL KR")
	domains   = strings.Fields("example.com example.org mail.example shop.example")
	words     = strings.Fields(`please leave the parcel at front back door gate with neighbour call before after noon
		evening weekend ring bell twice fragile keep upright gift wrap no invoice inside thanks urgent office reception
		floor second third garage porch blue green red small large boots tent stove flask compass map jacket rope lamp`)
)

func newOrder(r *rand.Rand, n int64) *order {
	customer := r.Int64N(1_000_000)
	o := &order{
		ID: n, OrderID: newUUID(r), CustomerID: customer, PlacedAt: firstMillis + 3*n + r.Int64N(500),
		Status: pick(r, statuses), Country: countries[customer%int64(len(countries))], Email: email(customer),
		Page:     "https://shop.example/" + pick(r, words) + "/" + strconv.Itoa(r.IntN(50_000)) + "?from=" + pick(r, words),
		Quantity: 1 + r.Int32N(9), Price: money(r), Gift: r.IntN(10) == 0,
	}
	if r.IntN(5) > 0 {
		o.Note = new(phrase(r, 6+r.IntN(12)))
	}
	return o
}

func (o *order) sample() sample { return sample{number: o.PlacedAt, text: len(o.Page)} }

func avroOrder(dst []byte, r *rand.Rand, n int64) ([]byte, sample) {
	o := newOrder(r, n)
	return must(orderCodec.AppendEncode(dst, o)), o.sample()
}

func protobufOrder(dst []byte, r *rand.Rand, n int64) ([]byte, sample) {
	o := newOrder(r, n)
	integer := func(field protowire.Number, value int64) {
		if value != 0 {
			dst = protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), uint64(value))
		}
	}
	text := func(field protowire.Number, value string) {
		dst = protowire.AppendString(protowire.AppendTag(dst, field, protowire.BytesType), value)
	}
	integer(1, o.ID)
	text(2, o.OrderID)
	integer(3, o.CustomerID)
	integer(4, o.PlacedAt)
	text(5, o.Status)
	text(6, o.Country)
	text(7, o.Email)
	text(8, o.Page)
	integer(9, int64(o.Quantity))
	dst = protowire.AppendFixed64(protowire.AppendTag(dst, 10, protowire.Fixed64Type), math.Float64bits(o.Price))
	integer(11, int64(protowire.EncodeBool(o.Gift)))
	if o.Note != nil {
		text(12, *o.Note)
	}
	return dst, o.sample()
}

func pick[T any](r *rand.Rand, choices []T) T { return choices[r.IntN(len(choices))] }

func money(r *rand.Rand) float64 { return float64(r.IntN(50_000)) / 100 }

func email(customer int64) string {
	return words[customer%int64(len(words))] + "." + strconv.FormatInt(customer, 10) + "@" + domains[customer%int64(len(domains))]
}

func newUUID(r *rand.Rand) string {
	var id uuid.UUID
	binary.LittleEndian.PutUint64(id[:], r.Uint64())
	binary.LittleEndian.PutUint64(id[8:], r.Uint64())
	return id.String()
}

func phrase(r *rand.Rand, length int) string {
	chosen := make([]string, length)
	for i := range chosen {
		chosen[i] = pick(r, words)
	}
	return strings.Join(chosen, " ")
}
