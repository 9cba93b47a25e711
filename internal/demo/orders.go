package demo

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"time"

	"github.com/oklog/ulid/v2"
)

const orderSchema = `{"type": "record", "name": "Order", "namespace": "tarn.demo", "fields": [
	{"name": "order_id", "type": "string"},
	{"name": "placed_at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
	{"name": "customer", "type": "string"},
	{"name": "country", "type": "string"},
	{"name": "items", "type": {"type": "array", "items": {"type": "record", "name": "Item", "fields": [
		{"name": "product", "type": "string"},
		{"name": "quantity", "type": "int"}
	]}}},
	{"name": "total", "type": {"type": "bytes", "logicalType": "decimal", "precision": 10, "scale": 2}},
	{"name": "coupon", "type": ["null", "string"], "default": null}
]}`

type order struct {
	ID       string    `avro:"order_id"`
	PlacedAt time.Time `avro:"placed_at"`
	Customer string    `avro:"customer"`
	Country  string    `avro:"country"`
	Items    []item    `avro:"items"`
	Total    *big.Rat  `avro:"total"`
	Coupon   *string   `avro:"coupon"`
}

type item struct {
	Product  string `avro:"product"`
	Quantity int32  `avro:"quantity"`
}

var (
	countries = []string{"US", "DE", "GB", "IN", "BR", "JP"}
	products  = []struct {
		name  string
		cents int64
	}{{"map", 950}, {"compass", 2499}, {"flask", 1875}, {"stove", 5490}, {"boots", 14900}, {"tent", 28900}}
)

func newOrder(random *rand.Rand, now time.Time) order {
	customer := random.IntN(500)
	o := order{
		ID:       ulid.Make().String(),
		PlacedAt: now,
		Customer: fmt.Sprintf("customer-%03d", customer),
		Country:  countries[customer%len(countries)],
	}
	var cents int64
	for _, i := range random.Perm(len(products))[:1+random.IntN(3)] {
		quantity := 1 + random.Int32N(3)
		o.Items = append(o.Items, item{Product: products[i].name, Quantity: quantity})
		cents += int64(quantity) * products[i].cents
	}
	if random.IntN(10) == 0 {
		o.Coupon, cents = new("FIVE-OFF"), cents-500
	}
	o.Total = big.NewRat(cents, 100)
	return o
}
