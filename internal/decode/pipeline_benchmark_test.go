package decode_test

import (
	"io"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/twmb/avro"

	"tarn/internal/decode"
	"tarn/internal/parquet"
	"tarn/internal/record"
)

const rowsPerBatch = 4000

type byteCounter struct{ size int }

func (c *byteCounter) Write(data []byte) (int, error) {
	c.size += len(data)
	return len(data), nil
}

// BenchmarkAvroToParquet compares Tarn's path with decoding to maps and writing through pqarrow. Both write
// the same columns with zstd. The latter has dictionaries only where they help, which is faster than its default.
func BenchmarkAvroToParquet(b *testing.B) {
	const count = 100_000
	table := newTable(b, decode.Options{})
	records, input := table.orders(count)["avro"], 0
	for _, rec := range records {
		input += len(rec.Value)
	}
	var ours, theirs time.Duration
	var ourFiles, theirFiles byteCounter
	for b.Loop() {
		runtime.GC()
		ours += cpuTime(func() { writeColumns(b, table, records, &ourFiles) })
		theirs += cpuTime(func() { writeMaps(b, records, &theirFiles) })
	}
	rows := float64(b.N * count)
	b.ReportMetric(float64(input)/count, "avro-B/record")
	b.ReportMetric(rows/ours.Seconds(), "tarn-records/cpu-s")
	b.ReportMetric(rows/theirs.Seconds(), "maps-records/cpu-s")
	b.ReportMetric(float64(ourFiles.size)/rows, "tarn-B/row")
	b.ReportMetric(float64(theirFiles.size)/rows, "maps-B/row")
	b.ReportMetric(theirs.Seconds()/ours.Seconds(), "times-as-fast")
}

func writeColumns(b *testing.B, table *table, records []record.Record, out io.Writer) {
	writer := parquet.NewWriter(out, table.batch.Schema, parquet.Options{})
	for chunk := range slices.Chunk(records, rowsPerBatch) {
		table.fill(chunk)
		if err := writer.Write(table.batch); err != nil {
			b.Fatal(err)
		}
	}
	must(writer.Close())
}

func writeMaps(b *testing.B, records []record.Record, out io.Writer) {
	library := avro.MustParse(orderAvro)
	types := map[string]arrow.DataType{
		"long": arrow.PrimitiveTypes.Int64, "int": arrow.PrimitiveTypes.Int32, "double": arrow.PrimitiveTypes.Float64, "boolean": arrow.FixedWidthTypes.Boolean,
		"string": arrow.BinaryTypes.String, "enum": arrow.BinaryTypes.String, "union": arrow.BinaryTypes.String,
	}
	var fields []arrow.Field
	for _, field := range library.Root().Fields {
		fields = append(fields, arrow.Field{Name: field.Name, Type: types[field.Type.Type], Nullable: true})
	}
	schema := arrow.NewSchema(slices.Concat(fields, otherColumns), nil)
	properties := []arrowparquet.WriterProperty{
		arrowparquet.WithCompression(compress.Codecs.Zstd), arrowparquet.WithCompressionLevel(1), arrowparquet.WithDictionaryDefault(false),
	}
	for _, name := range []string{"country", "status", "coupon", "quantity", "topic", "partition", "leader-epoch", "timestamp-type"} {
		properties = append(properties, arrowparquet.WithDictionaryFor(name, true))
	}
	writer := must(pqarrow.NewFileWriter(schema, out, arrowparquet.NewWriterProperties(properties...), pqarrow.DefaultWriterProps()))
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	defer builder.Release()
	for chunk := range slices.Chunk(records, rowsPerBatch) {
		for i := range chunk {
			var row map[string]any
			must(library.Decode(chunk[i].Value[len(framed(0)):], &row))
			for column := range fields {
				appendToArrow(builder.Field(column), row[fields[column].Name])
			}
			appendOtherColumns(builder.Fields()[len(fields):], &chunk[i])
		}
		batch := builder.NewRecordBatch()
		if err := writer.WriteBuffered(batch); err != nil {
			b.Fatal(err)
		}
		batch.Release()
	}
	if err := writer.Close(); err != nil {
		b.Fatal(err)
	}
}

// otherColumns are the metadata columns and the key. The last four are null in this benchmark.
var otherColumns = []arrow.Field{
	{Name: "topic", Type: arrow.BinaryTypes.String},
	{Name: "partition", Type: arrow.PrimitiveTypes.Int32},
	{Name: "headers", Type: arrow.MapOf(arrow.BinaryTypes.String, arrow.BinaryTypes.Binary)},
	{Name: "leader-epoch", Type: arrow.PrimitiveTypes.Int32},
	{Name: "offset", Type: arrow.PrimitiveTypes.Int64},
	{Name: "timestamp", Type: arrow.PrimitiveTypes.Int64},
	{Name: "timestamp-type", Type: arrow.BinaryTypes.String},
	{Name: "key", Type: arrow.BinaryTypes.Binary, Nullable: true},
	{Name: "raw-key", Type: arrow.BinaryTypes.Binary, Nullable: true},
	{Name: "raw-value", Type: arrow.BinaryTypes.Binary, Nullable: true},
	{Name: "rescued", Type: arrow.BinaryTypes.String, Nullable: true},
}

func appendOtherColumns(builders []array.Builder, rec *record.Record) {
	builders[0].(*array.StringBuilder).Append("orders")
	builders[1].(*array.Int32Builder).Append(rec.Partition)
	builders[2].(*array.MapBuilder).Append(true)
	builders[3].(*array.Int32Builder).Append(rec.LeaderEpoch)
	builders[4].(*array.Int64Builder).Append(rec.Offset)
	builders[5].(*array.Int64Builder).Append(rec.Timestamp * 1000)
	builders[6].(*array.StringBuilder).Append("CREATE_TIME")
	for _, builder := range builders[7:] {
		builder.AppendNull()
	}
}

func appendToArrow(builder array.Builder, value any) {
	switch value := value.(type) {
	case int64:
		builder.(*array.Int64Builder).Append(value)
	case int32:
		builder.(*array.Int32Builder).Append(value)
	case float64:
		builder.(*array.Float64Builder).Append(value)
	case bool:
		builder.(*array.BooleanBuilder).Append(value)
	case string:
		builder.(*array.StringBuilder).Append(value)
	default:
		builder.AppendNull()
	}
}
