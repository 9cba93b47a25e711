package parquet_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"tarn/internal/column"
	"tarn/internal/column/columntest"
	"tarn/internal/parquet"
)

// orders makes rows of about 200 bytes, with a record's metadata, in batches of the size that a fetch gives.
func orders(rows int) []*column.Batch {
	random := rand.New(rand.NewPCG(1, 2))
	words := make([]string, 2000)
	for i := range words {
		for range 3 + random.IntN(7) {
			words[i] += string("etaoinshrdlucmfwyp"[min(random.IntN(18), random.IntN(18))])
		}
	}
	phrase := func(count int) string {
		picked := make([]string, count)
		for i := range picked {
			picked[i] = words[random.IntN(len(words))]
		}
		return strings.Join(picked, " ")
	}
	columns := []struct {
		name  string
		kind  column.Kind
		value func(i int64) any
	}{
		{"id", column.String, func(int64) any { return fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()) }},
		{"customer", column.Long, func(int64) any { return random.Int64N(5_000_000) }},
		{"email", column.String, func(int64) any { return fmt.Sprintf("user%d@example.com", random.IntN(5_000_000)) }},
		{"sku", column.String, func(int64) any { return fmt.Sprintf("SKU-%05d", random.IntN(5000)) }},
		{"country", column.String, func(int64) any { return words[random.IntN(40)] }},
		{"status", column.String, func(int64) any { return words[random.IntN(4)] }},
		{"quantity", column.Int, func(int64) any { return 1 + random.Int64N(9) }},
		{"price", column.Double, func(int64) any { return float64(random.IntN(100_000)) / 100 }},
		{"gift", column.Boolean, func(int64) any { return random.IntN(10) == 0 }},
		{"coupon", column.String, func(int64) any { return []any{nil, nil, words[random.IntN(100)]}[random.IntN(3)] }},
		{"note", column.String, func(int64) any { return phrase(6 + random.IntN(8)) }},
		{"placed", column.TimestampTZ, func(i int64) any { return 1_800_000_000_000_000 + i*700 + random.Int64N(700) }},
		{"topic", column.String, func(int64) any { return "orders" }},
		{"partition", column.Int, func(i int64) any { return i / 5000 % 4 }},
		{"offset", column.Long, func(i int64) any { return i }},
		{"timestamp", column.TimestampTZ, func(i int64) any { return 1_800_000_000_000_000 + i/300*1000 }},
		{"key", column.Binary, func(i int64) any { return fmt.Appendf(nil, "order-%010d", i) }},
		{"rescued", column.String, func(int64) any { return nil }},
	}
	var schema column.Schema
	for _, c := range columns {
		schema.Fields = append(schema.Fields, column.Field{ID: schema.NextID(), Name: c.name, Kind: c.kind})
	}
	var batches []*column.Batch
	for i := range rows {
		if i%5000 == 0 {
			batches = append(batches, column.NewBatch(schema))
		}
		root := batches[len(batches)-1].Root
		root.BeginStruct()
		for at, c := range columns {
			columntest.Append(root.Children[at], c.value(int64(i)))
		}
	}
	return batches
}

func writeAll(b *testing.B, out io.Writer, batches []*column.Batch) parquet.FileInfo {
	w := parquet.NewWriter(out, batches[0].Schema, parquet.Options{})
	for _, batch := range batches {
		must(b, w.Write(batch))
	}
	info, err := w.Close()
	must(b, err)
	return info
}

// cpuTime is how much of it the whole process spends on work.
func cpuTime(b *testing.B, work func()) time.Duration {
	var before, after syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &before))
	work()
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	return time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
}

const benchmarkRows = 500_000

func BenchmarkWrite(b *testing.B) {
	batches := orders(benchmarkRows)
	var info parquet.FileInfo
	spent := cpuTime(b, func() {
		for b.Loop() {
			info = writeAll(b, io.Discard, batches)
		}
	})
	b.ReportMetric(float64(spent)/float64(b.N)/benchmarkRows, "cpu-ns/row")
	b.ReportMetric(float64(info.Size)/benchmarkRows, "bytes/row")
	var sizes []string
	for i, c := range info.Columns {
		sizes = append(sizes, fmt.Sprintf("%s %.2f", batches[0].Schema.Fields[i].Name, float64(c.Size)/benchmarkRows))
	}
	b.Log("bytes a row:", sizes)
}

// BenchmarkAgainstArrow gives pqarrow the same rows, at zstd level 1 and with dictionaries only where they pay.
func BenchmarkAgainstArrow(b *testing.B) {
	batches := orders(benchmarkRows)
	var ours, theirs bytes.Buffer
	writeAll(b, &ours, batches)
	table, err := pqarrow.ReadTable(b.Context(), bytes.NewReader(ours.Bytes()), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
	must(b, err)
	options := []arrowparquet.WriterProperty{arrowparquet.WithCompression(compress.Codecs.Zstd), arrowparquet.WithCompressionLevel(1)}
	for _, name := range []string{"id", "customer", "email", "price", "note", "placed", "offset", "key"} {
		options = append(options, arrowparquet.WithDictionaryFor(name, false))
	}
	var ourTime, theirTime time.Duration
	for b.Loop() {
		ours.Reset()
		theirs.Reset()
		ourTime += cpuTime(b, func() { writeAll(b, &ours, batches) })
		theirTime += cpuTime(b, func() {
			must(b, pqarrow.WriteTable(table, &theirs, 250_000, arrowparquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps()))
		})
	}
	b.ReportMetric(float64(theirTime)/float64(ourTime), "times-as-fast")
	b.ReportMetric(float64(ours.Len())/float64(theirs.Len()), "times-as-large")
}

func BenchmarkRead(b *testing.B) {
	batches := orders(benchmarkRows)
	var file bytes.Buffer
	writeAll(b, &file, batches)
	batch := column.NewBatch(batches[0].Schema)
	spent := cpuTime(b, func() {
		for b.Loop() {
			r, err := parquet.NewReader(bytes.NewReader(file.Bytes()), int64(file.Len()), batch.Schema)
			must(b, err)
			for left := benchmarkRows; left > 0; left -= batch.Rows() {
				batch.Truncate(0)
				_, err := r.Read(batch)
				must(b, err)
			}
		}
	})
	b.ReportMetric(float64(spent)/float64(b.N)/benchmarkRows, "cpu-ns/row")
}

// BenchmarkOneRowFile shows the fixed cost of a file.
func BenchmarkOneRowFile(b *testing.B) {
	batches := orders(1)
	b.ReportAllocs()
	for b.Loop() {
		writeAll(b, io.Discard, batches)
	}
}
