package parquet_test

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"tarn/internal/column"
	"tarn/internal/column/columntest"
)

func openOutside(t *testing.T, data []byte) *file.Reader {
	t.Helper()
	reader, err := file.NewParquetReader(bytes.NewReader(data))
	must(t, err)
	return reader
}

// readOutside reads a file with arrow-go, checking its types and field ids on the way.
func readOutside(t *testing.T, data []byte, schema column.Schema) []columntest.Row {
	t.Helper()
	reader, err := pqarrow.NewFileReader(openOutside(t, data), pqarrow.ArrowReadProperties{BatchSize: 1 << 20}, memory.DefaultAllocator)
	must(t, err)
	records, err := reader.GetRecordReader(t.Context(), nil, nil)
	must(t, err)
	defer records.Release()
	for i, field := range records.Schema().Fields() {
		if id, _ := field.Metadata.GetValue("PARQUET:field_id"); id != strconv.Itoa(schema.Fields[i].ID) {
			t.Fatalf("%s has the field id %q, want %d", field.Name, id, schema.Fields[i].ID)
		}
	}
	var rows []columntest.Row
	for records.Next() {
		all := array.RecordToStructArray(records.RecordBatch())
		for i := range all.Len() {
			rows = append(rows, outsideValue(t, all, i, &column.Field{Kind: column.Struct, Fields: schema.Fields}).(columntest.Row))
		}
	}
	must(t, records.Err())
	return rows
}

// outsideValue panics if Arrow's type is not the one for the field's kind.
func outsideValue(t *testing.T, values arrow.Array, i int, field *column.Field) any {
	if values.IsNull(i) {
		return nil
	}
	switch field.Kind {
	case column.Boolean:
		return values.(*array.Boolean).Value(i)
	case column.Int:
		return int64(values.(*array.Int32).Value(i))
	case column.Long:
		return values.(*array.Int64).Value(i)
	case column.Float:
		return float64(values.(*array.Float32).Value(i))
	case column.Double:
		return values.(*array.Float64).Value(i)
	case column.Date:
		return values.(*array.Date32).Value(i).ToTime()
	case column.Timestamp, column.TimestampTZ:
		kind := values.DataType().(*arrow.TimestampType)
		if kind.Unit != arrow.Microsecond || (kind.TimeZone != "") != (field.Kind == column.TimestampTZ) {
			t.Fatalf("%s was read as %s", field.Kind, kind)
		}
		return time.UnixMicro(int64(values.(*array.Timestamp).Value(i))).UTC()
	case column.Decimal:
		n := values.(*array.Decimal128).Value(i)
		unscaled := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(n.HighBits())), n.LowBits())
		return column.FormatDecimal(unscaled, int(values.DataType().(*arrow.Decimal128Type).Scale))
	case column.String:
		return values.(*array.String).Value(i)
	case column.Binary:
		return values.(*array.Binary).Value(i)
	default:
		return outsideNested(t, values, i, field)
	}
}

func outsideNested(t *testing.T, values arrow.Array, i int, field *column.Field) any {
	switch field.Kind {
	case column.List:
		list, elements := values.(*array.List), []any{}
		for at, end := list.ValueOffsets(i); at < end; at++ {
			elements = append(elements, outsideValue(t, list.ListValues(), int(at), &field.Fields[0]))
		}
		return elements
	case column.Map:
		list, entries := values.(*array.Map), []column.Entry{}
		for at, end := list.ValueOffsets(i); at < end; at++ {
			entries = append(entries, column.Entry{
				Key:   outsideValue(t, list.Keys(), int(at), &field.Fields[0]),
				Value: outsideValue(t, list.Items(), int(at), &field.Fields[1]),
			})
		}
		return entries
	default:
		row := columntest.Row{}
		for member, stored := range values.DataType().(*arrow.StructType).Fields() {
			row[stored.Name] = outsideValue(t, values.(*array.Struct).Field(member), i, &field.Fields[member])
		}
		return row
	}
}
