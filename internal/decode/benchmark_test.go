package decode_test

import (
	"encoding/json"
	"fmt"
	"math"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/avro"

	"tarn/internal/decode"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/record"
)

// An order has twelve fields and takes about 200 bytes in Avro.
const (
	orderAvro = `{"type":"record","name":"Order","fields":[
		{"name":"id","type":"long"},{"name":"order_ref","type":"string"},{"name":"customer_id","type":"long"},
		{"name":"email","type":"string"},{"name":"country","type":"string"},
		{"name":"status","type":{"type":"enum","name":"Status","symbols":["NEW","PAID","SHIPPED"]}},
		{"name":"quantity","type":"int"},{"name":"amount","type":"double"},{"name":"gift","type":"boolean"},
		{"name":"created_ms","type":"long"},{"name":"coupon","type":["null","string"]},{"name":"note","type":"string"}]}`
	orderProto = proto3 + `message Order { int64 id = 1; string order_ref = 2; int64 customer_id = 3; string email = 4; string country = 5;
		Status status = 6; int32 quantity = 7; double amount = 8; bool gift = 9; int64 created_ms = 10; optional string coupon = 11; string note = 12; }
		enum Status { NEW = 0; PAID = 1; SHIPPED = 2; }`
	orderJSON = `{"type":"object","properties":{"id":{"type":"integer"},"order_ref":{"type":"string"},"customer_id":{"type":"integer"},
		"email":{"type":"string"},"country":{"type":"string"},"status":{"enum":["NEW","PAID","SHIPPED"]},"quantity":{"type":"integer"},
		"amount":{"type":"number"},"gift":{"type":"boolean"},"created_ms":{"type":"integer"},"coupon":{"type":["null","string"]},"note":{"type":"string"}}}`
)

type order struct {
	ID         int64   `avro:"id" json:"id"`
	OrderRef   string  `avro:"order_ref" json:"order_ref"`
	CustomerID int64   `avro:"customer_id" json:"customer_id"`
	Email      string  `avro:"email" json:"email"`
	Country    string  `avro:"country" json:"country"`
	Status     string  `avro:"status" json:"status"`
	Quantity   int32   `avro:"quantity" json:"quantity"`
	Amount     float64 `avro:"amount" json:"amount"`
	Gift       bool    `avro:"gift" json:"gift"`
	CreatedMs  int64   `avro:"created_ms" json:"created_ms"`
	Coupon     *string `avro:"coupon" json:"coupon"`
	Note       string  `avro:"note" json:"note"`
}

func randomOrder(d dice, i int) order {
	o := order{
		ID: int64(1_000_000 + i), OrderRef: fmt.Sprintf("%016x-%016x", d.Uint64(), d.Uint64()), CustomerID: d.Int64N(1_000_000),
		Country: oneOf(d, "DE", "FR", "US", "JP", "BR"), Status: oneOf(d, "NEW", "PAID", "SHIPPED"), Quantity: 1 + d.Int32N(9),
		Amount: float64(d.IntN(100_000)) / 100, Gift: d.IntN(10) == 0, CreatedMs: 1_750_000_000_000 + int64(i)*7,
	}
	if o.Email = fmt.Sprintf("customer%d@example.com", o.CustomerID); d.IntN(4) == 0 {
		o.Coupon = new(fmt.Sprint("SAVE", d.IntN(50)))
	}
	for size := 75 + d.IntN(40); len(o.Note) < size; {
		o.Note += oneOf(d, "please ", "leave ", "the ", "parcel ", "at ", "door ", "ring ", "twice ", "fragile ", "after ", "noon ", "neighbour ", fmt.Sprint(d.IntN(1000), " "))
	}
	return o
}

var orderFormats = []string{"avro", "protobuf", "json", "jsonschema"}

// orders returns the same orders in each format, and evolves the table to hold them.
func (t *table) orders(count int) map[string][]record.Record {
	d, library := newDice(1), avro.MustParse(orderAvro)
	avroID, jsonID, inProtobuf := t.register(schemaregistry.Avro, orderAvro).ID, t.register(schemaregistry.JSON, orderJSON).ID, t.protobuf(orderProto)
	records := map[string][]record.Record{}
	for i := range count {
		o := randomOrder(d, i)
		text := fmt.Sprintf("id: %d order_ref: %q customer_id: %d email: %q country: %q status: %s quantity: %d amount: %v gift: %v created_ms: %d note: %q",
			o.ID, o.OrderRef, o.CustomerID, o.Email, o.Country, o.Status, o.Quantity, o.Amount, o.Gift, o.CreatedMs, o.Note)
		if o.Coupon != nil {
			text += fmt.Sprintf(" coupon: %q", *o.Coupon)
		}
		plain := must(json.Marshal(o))
		for f, value := range [][]byte{must(library.AppendEncode(framed(avroID), &o)), inProtobuf(text), plain, framed(jsonID, plain...)} {
			records[orderFormats[f]] = append(records[orderFormats[f]], record.Record{Offset: int64(i), Timestamp: o.CreatedMs, Value: value})
		}
	}
	for _, format := range orderFormats {
		t.mustAdd(packed(records[format])...)
	}
	return records
}

// packed puts the values end to end, as a fetch has them.
func packed(records []record.Record) []record.Record {
	var fetch []byte
	for _, rec := range records {
		fetch = append(fetch, rec.Value...)
	}
	for i := range records {
		if size := len(records[i].Value); size > 0 {
			records[i].Value, fetch = fetch[:size], fetch[size:]
		}
	}
	return records
}

// fill replaces the table's rows.
func (t *table) fill(records []record.Record) {
	ctx := t.Context()
	t.batch.Truncate(0)
	for len(records) > 0 {
		taken := t.decoder.AppendRun(ctx, t.batch, records)
		if taken == 0 {
			if err := t.decoder.Append(ctx, t.batch, &records[0]); err != nil {
				t.Fatal(err)
			}
		}
		records = records[max(taken, 1):]
	}
}

func TestEveryFormatGivesTheSameRowsWithoutAllocating(t *testing.T) {
	table := newTable(t, decode.Options{})
	records := table.orders(50)
	for i := range table.batch.Rows() {
		if d := difference(table.row(i), table.row(i%50)); d != "" {
			t.Fatalf("%s row%s", orderFormats[i/50], d)
		}
	}
	for _, format := range orderFormats {
		// The race detector makes sync.Pool drop a quarter of what it is given, so only the best try counts.
		fewest := math.Inf(1)
		for range 40 {
			fewest = min(fewest, testing.AllocsPerRun(1, func() { table.fill(records[format]) }))
		}
		if fewest > 0 {
			t.Errorf("50 records in %s take %v allocations", format, fewest)
		}
	}
}

// cpuTime is the process's CPU time while work runs, the garbage collector's included.
func cpuTime(work func()) time.Duration {
	used := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			panic(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := used()
	work()
	return used() - before
}

// BenchmarkFormats decodes the same orders in each format by turns, metadata columns included.
func BenchmarkFormats(b *testing.B) {
	const count, repeats = 4000, 10
	table := newTable(b, decode.Options{})
	records, spent := table.orders(count), map[string]time.Duration{}
	for b.Loop() {
		for _, format := range orderFormats {
			spent[format] += cpuTime(func() {
				for range repeats {
					table.fill(records[format])
				}
			})
		}
	}
	for _, format := range orderFormats {
		b.ReportMetric(float64(b.N*count*repeats)/spent[format].Seconds(), format+"-records/cpu-s")
		if format != "avro" {
			b.ReportMetric(100*spent["avro"].Seconds()/spent[format].Seconds(), format+"-%-of-avro")
		}
	}
}
