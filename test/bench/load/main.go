// Load fills a topic with one of the benchmark's workloads, the same on every
// run, and prints the totals that a table of that topic must have.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// totals sums one number and the length of one text over a table's rows.
type totals struct {
	Rows   int64  `json:"rows"`
	Number uint64 `json:"number"` // modulo 2^64
	Text   int64  `json:"text"`
	// Bytes counts the keys and values of all records, before compression.
	Bytes int64 `json:"bytes"`
}

// sample is what one record adds to the totals.
type sample struct {
	number int64
	text   int
}

// generator appends the value of the nth record to dst.
type generator func(dst []byte, random *rand.Rand, n int64) ([]byte, sample)

type job struct {
	client              *kgo.Client
	partitions, records int64
	upserts             bool
	prefix              []byte
	generate            generator
}

func main() {
	var (
		brokers     = flag.String("brokers", "", "host:port of Kafka")
		registry    = flag.String("registry", "", "URL of the schema registry")
		topic       = flag.String("topic", "", "an empty topic")
		partitions  = flag.Int64("partitions", 1, "how many partitions it has")
		records     = flag.Int64("records", 0, "how many records to produce")
		format      = flag.String("format", "avro", "avro, nested, protobuf or json")
		earthquakes = flag.String("earthquakes", "", "the file that json repeats")
		upserts     = flag.Bool("upserts", false, "give records keys; the second half updates the first at random")
	)
	flag.Parse()

	j := job{partitions: *partitions, records: *records, upserts: *upserts}
	switch *format {
	case "avro":
		j.generate, j.prefix = avroOrder, register(*registry, *topic, sr.TypeAvro, orderSchema, nil)
	case "nested":
		j.generate, j.prefix = avroInvoice, register(*registry, *topic, sr.TypeAvro, invoiceSchema, nil)
	case "protobuf":
		j.generate, j.prefix = protobufOrder, register(*registry, *topic, sr.TypeProtobuf, orderProto, []int{0})
	case "json":
		j.generate = jsonEarthquakes(must(os.ReadFile(*earthquakes)))
	default:
		log.Fatalf("unknown format %q", *format)
	}
	j.client = must(kgo.NewClient(
		kgo.SeedBrokers(*brokers), kgo.DefaultProduceTopic(*topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.ProducerBatchMaxBytes(256<<10), kgo.MaxBufferedRecords(50_000),
	))
	check(json.NewEncoder(os.Stdout).Encode(j.run()))
}

func register(url, topic string, kind sr.SchemaType, text string, messageIndex []int) []byte {
	schema := must(must(sr.NewClient(sr.URLs(url))).CreateSchema(context.Background(), topic+"-value", sr.Schema{Type: kind, Schema: text}))
	return must(new(sr.ConfluentHeader).AppendEncode(nil, schema.ID, messageIndex))
}

func (j job) run() (all totals) {
	parts := make([]totals, j.partitions)
	var group sync.WaitGroup
	for partition := range j.partitions {
		group.Go(func() { parts[partition] = j.fill(partition) })
	}
	group.Wait()
	check(j.client.Flush(context.Background()))
	for _, part := range parts {
		all = totals{all.Rows + part.Rows, all.Number + part.Number, all.Text + part.Text, all.Bytes + part.Bytes}
	}
	return all
}

func (j job) fill(partition int64) (sum totals) {
	random := rand.New(rand.NewPCG(1, uint64(partition)))
	var rows []sample
	capacity := 0
	for n := partition; n < j.records; n += j.partitions {
		value, added := j.generate(append(make([]byte, 0, capacity), j.prefix...), random, n)
		capacity = max(capacity, len(value))
		record := &kgo.Record{Partition: int32(partition), Value: value}

		row := len(rows)
		if j.upserts && n >= j.records/2 {
			row = random.IntN(len(rows))
			rows[row] = added
		} else {
			rows = append(rows, added)
		}
		if j.upserts {
			record.Key = fmt.Appendf(nil, "order-%010d", int64(row)*j.partitions+partition)
		}
		sum.Bytes += int64(len(record.Key) + len(value))
		j.client.Produce(context.Background(), record, func(_ *kgo.Record, err error) { check(err) })
	}
	for _, row := range rows {
		sum.Rows, sum.Number, sum.Text = sum.Rows+1, sum.Number+uint64(row.number), sum.Text+int64(row.text)
	}
	return sum
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
