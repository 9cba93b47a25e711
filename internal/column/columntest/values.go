package columntest

import (
	"bytes"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"tarn/internal/column"
)

const secondsPerDay = 24 * 60 * 60

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func twosComplement(n *big.Int) []byte {
	modulus := new(big.Int).Lsh(big.NewInt(1), 8*column.DecimalSize)
	return new(big.Int).Mod(n, modulus).FillBytes(make([]byte, column.DecimalSize))
}

// Batch holds rows as a decoder would leave them: unsealed, with null members untouched.
func Batch(schema column.Schema, rows ...Row) *column.Batch {
	batch := column.NewBatch(schema)
	for _, row := range rows {
		Append(batch.Root, row)
	}
	return batch
}

// Append adds an ordinary value as the vector's next slot.
func Append(v *column.Vector, value any) {
	switch value := value.(type) {
	case nil:
		v.AppendNull()
	case bool:
		v.AppendInt(map[bool]int64{true: 1}[value])
	case int64:
		v.AppendInt(value)
	case float64:
		v.AppendFloat(value)
	case time.Time:
		if v.Field.Kind == column.Date {
			v.AppendInt(value.Unix() / secondsPerDay)
		} else {
			v.AppendInt(value.UnixMicro())
		}
	case column.DecimalText:
		unscaled, _ := new(big.Int).SetString(strings.Replace(string(value), ".", "", 1), 10)
		v.AppendBytes(twosComplement(unscaled))
	case string:
		v.AppendBytes([]byte(value))
	case []byte:
		v.AppendBytes(value)
	default:
		appendNested(v, value)
	}
}

func appendNested(v *column.Vector, value any) {
	switch value := value.(type) {
	case Row:
		slot := v.BeginStruct()
		for _, child := range v.Children {
			if member := value[child.Field.Name]; member != nil {
				child.Seek(slot)
				Append(child, member)
			}
		}
	case []any:
		for _, element := range value {
			Append(v.Children[0], element)
		}
		v.EndList()
	case []column.Entry:
		for _, entry := range value {
			Append(v.Children[0], entry.Key)
			Append(v.Children[1], entry.Value)
		}
		v.EndList()
	default:
		panic("columntest: not a value of any column")
	}
}

// Rows gives all the rows of a batch.
func Rows(batch *column.Batch) []Row {
	rows := make([]Row, batch.Rows())
	for i := range rows {
		rows[i] = batch.Row(i)
	}
	return rows
}

// Project gives rows as another schema sees them: without the members that it lacks, and with nulls for those that it adds.
func Project(schema column.Schema, rows []Row) []Row {
	projected := make([]Row, len(rows))
	for i, row := range rows {
		projected[i], _ = project(schema.Fields, row).(Row)
	}
	return projected
}

func project(fields []column.Field, value any) any {
	switch value := value.(type) {
	case Row:
		row := Row{}
		for _, field := range fields {
			row[field.Name] = project(field.Fields, value[field.Name])
		}
		return row
	case []any:
		elements := make([]any, len(value))
		for i, element := range value {
			elements[i] = project(fields[0].Fields, element)
		}
		return elements
	case []column.Entry:
		entries := make([]column.Entry, len(value))
		for i, entry := range value {
			entries[i] = column.Entry{Key: entry.Key, Value: project(fields[1].Fields, entry.Value)}
		}
		return entries
	default:
		return value
	}
}

// Equal compares ordinary values. NaN equals NaN, and the two zeros differ.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case float64:
		b, ok := b.(float64)
		return ok && (math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b))
	case []byte:
		b, ok := b.([]byte)
		return ok && bytes.Equal(a, b)
	case Row:
		b, ok := b.(Row)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	case []column.Entry:
		b, ok := b.([]column.Entry)
		return ok && slices.EqualFunc(a, b, func(a, b column.Entry) bool { return Equal(a.Key, b.Key) && Equal(a.Value, b.Value) })
	default:
		return a == b
	}
}

// WantRows fails the test at the first difference.
func WantRows(t testing.TB, got, want []Row) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !Equal(got[i], want[i]) {
			t.Fatalf("row %d:\n got %#v\nwant %#v", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
}
