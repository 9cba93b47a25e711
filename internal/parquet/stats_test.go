package parquet_test

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"tarn/internal/column"
	"tarn/internal/column/columntest"
	"tarn/internal/parquet"
)

// leafValues is one leaf's values, with a nil for each null or empty collection on the way to it.
type leafValues struct {
	field  *column.Field
	values []any
}

func flatten(field *column.Field, values []any) []leafValues {
	if !field.Kind.Nested() {
		return []leafValues{{field, values}}
	}
	var leaves []leafValues
	for i := range field.Fields {
		var inner []any
		for _, value := range values {
			before := len(inner)
			switch value := value.(type) {
			case columntest.Row:
				inner = append(inner, value[field.Fields[i].Name])
			case []any:
				inner = append(inner, value...)
			case []column.Entry:
				for _, entry := range value {
					inner = append(inner, []any{entry.Key, entry.Value}[i])
				}
			}
			if len(inner) == before {
				inner = append(inner, nil)
			}
		}
		leaves = append(leaves, flatten(&field.Fields[i], inner)...)
	}
	return leaves
}

func leavesOf(schema column.Schema, rows []columntest.Row) []leafValues {
	values := make([]any, len(rows))
	for i, row := range rows {
		values[i] = row
	}
	return flatten(&column.Field{Kind: column.Struct, Fields: schema.Fields}, values)
}

func compareValues(a, b any) int {
	switch a := a.(type) {
	case bool:
		return cmp.Compare(map[bool]int{true: 1}[a], map[bool]int{true: 1}[b.(bool)])
	case int64:
		return cmp.Compare(a, b.(int64))
	case float64:
		return cmp.Compare(a, b.(float64))
	case time.Time:
		return a.Compare(b.(time.Time))
	case string:
		return cmp.Compare(a, b.(string))
	case []byte:
		return bytes.Compare(a, b.([]byte))
	default:
		x, _ := new(big.Int).SetString(strings.Replace(string(a.(column.DecimalText)), ".", "", 1), 10)
		y, _ := new(big.Int).SetString(strings.Replace(string(b.(column.DecimalText)), ".", "", 1), 10)
		return x.Cmp(y)
	}
}

// decodeBound reads Iceberg's single-value serialization.
func decodeBound(field *column.Field, bound []byte) any {
	switch field.Kind {
	case column.Boolean:
		return bound[0] == 1
	case column.Int:
		return int64(int32(binary.LittleEndian.Uint32(bound)))
	case column.Long:
		return int64(binary.LittleEndian.Uint64(bound))
	case column.Float:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(bound)))
	case column.Double:
		return math.Float64frombits(binary.LittleEndian.Uint64(bound))
	case column.Date:
		return time.Unix(0, 0).UTC().AddDate(0, 0, int(int32(binary.LittleEndian.Uint32(bound))))
	case column.Timestamp, column.TimestampTZ:
		return time.UnixMicro(int64(binary.LittleEndian.Uint64(bound))).UTC()
	case column.Decimal:
		return column.FormatDecimal(bound, field.Scale)
	case column.String:
		return string(bound)
	default:
		return bound
	}
}

func (l leafValues) split() (ordered []any, nulls, nans int64) {
	for _, value := range l.values {
		if f, ok := value.(float64); ok && math.IsNaN(f) {
			nans++
		} else if value == nil {
			nulls++
		} else {
			ordered = append(ordered, value)
		}
	}
	return ordered, nulls, nans
}

func isLong(value any) bool {
	text, _ := value.(string)
	data, _ := value.([]byte)
	return utf8.RuneCountInString(text)+len(data) > 32
}

// checkBound wants the extreme itself or, if that is long, a short value beyond it. side is -1 or 1.
func checkBound(t *testing.T, field *column.Field, bound []byte, ordered []any, side int) {
	t.Helper()
	if len(ordered) == 0 {
		if bound != nil {
			t.Fatalf("%s has no values but the bound %q", field.Name, bound)
		}
		return
	}
	extreme := slices.MaxFunc(ordered, func(a, b any) int { return side * compareValues(a, b) })
	if bound == nil && side > 0 && isLong(extreme) {
		return
	}
	got, want := decodeBound(field, bound), 0
	if isLong(extreme) {
		want = side
	}
	if bound == nil || compareValues(got, extreme) != want || isLong(got) || field.Kind == column.String && !utf8.Valid(bound) {
		t.Fatalf("%s %s has the bound %#v for %#v", field.TypeName(), field.Name, got, extreme)
	}
	if zero, ok := got.(float64); ok && zero == 0 && math.Signbit(zero) != (side < 0) {
		t.Fatalf("%s has a zero bound that leaves out the other zero", field.Name)
	}
}

// checkStatistics compares those of the file, and those that arrow-go finds for each row group, with the rows.
func checkStatistics(t *testing.T, data []byte, info parquet.FileInfo, schema column.Schema, rows []columntest.Row) {
	t.Helper()
	for i, leaf := range leavesOf(schema, rows) {
		got := info.Columns[i]
		ordered, nulls, nans := leaf.split()
		if got.FieldID != leaf.field.ID || got.Values != int64(len(leaf.values)) || got.Nulls != nulls || got.NaNs != nans {
			t.Fatalf("got %+v, want field %d with %d values, %d nulls and %d NaNs", got, leaf.field.ID, len(leaf.values), nulls, nans)
		}
		checkBound(t, leaf.field, got.Lower, ordered, -1)
		checkBound(t, leaf.field, got.Upper, ordered, 1)
	}
	for g, group := range openOutside(t, data).MetaData().RowGroups {
		if group.GetFileOffset() != info.RowGroupOffsets[g] {
			t.Fatalf("row group %d is at %d, not %d", g, group.GetFileOffset(), info.RowGroupOffsets[g])
		}
		for i, leaf := range leavesOf(schema, rows[:group.NumRows]) {
			got := group.Columns[i].MetaData.Statistics
			ordered, nulls, nans := leaf.split()
			if got.GetNullCount() != nulls {
				t.Fatalf("%s counts %d nulls in row group %d, want %d", leaf.field.Name, got.GetNullCount(), g, nulls)
			}
			if nans > 0 || info.Columns[i].Upper == nil && !got.IsSetMaxValue() {
				ordered = nil
			}
			if leaf.field.Kind == column.Decimal && leaf.field.Precision <= 18 {
				slices.Reverse(got.MinValue)
				slices.Reverse(got.MaxValue)
			}
			checkBound(t, leaf.field, got.MinValue, ordered, -1)
			checkBound(t, leaf.field, got.MaxValue, ordered, 1)
		}
		rows = rows[group.NumRows:]
	}
}

func oneColumn(field column.Field, values ...any) *column.Batch {
	field.ID, field.Name = 1, "v"
	batch := column.NewBatch(column.Schema{Fields: []column.Field{field}})
	for _, value := range values {
		columntest.Append(batch.Root, columntest.Row{"v": value})
	}
	return batch
}

func TestBoundsAtTheirEdges(t *testing.T) {
	t.Parallel()
	a31, last := strings.Repeat("a", 31), "\U0010FFFF"
	text, price := column.Field{Kind: column.String}, column.Field{Kind: column.Decimal, Precision: 20, Scale: 2}
	cases := []struct {
		name         string
		batch        *column.Batch
		options      parquet.Options
		lower, upper []byte
	}{
		{"empty string", oneColumn(text, ""), parquet.Options{}, []byte{}, []byte{}},
		{"cut between characters", oneColumn(text, a31+"éz"), parquet.Options{}, []byte(a31 + "é"), []byte(a31 + "ê")},
		{"last character carries", oneColumn(text, a31+last+"z"), parquet.Options{}, []byte(a31 + last), []byte(a31[1:] + "b")},
		{"nothing is above", oneColumn(text, strings.Repeat(last, 33)), parquet.Options{}, []byte(strings.Repeat(last, 32)), nil},
		{"untruncated", oneColumn(text, a31+a31), parquet.Options{Untruncated: true}, []byte(a31 + a31), []byte(a31 + a31)},
		{"only NaN", oneColumn(column.Field{Kind: column.Double}, math.NaN()), parquet.Options{}, nil, nil},
		{"fewest decimal bytes", oneColumn(price, column.DecimalText("-1.28"), column.DecimalText("1.28")), parquet.Options{}, []byte{0x80}, []byte{0, 0x80}},
	}
	same := func(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }
	for _, c := range cases {
		_, info := write(t, c.batch, c.options)
		if got := info.Columns[0]; !same(got.Lower, c.lower) || !same(got.Upper, c.upper) {
			t.Errorf("%s: got %#v to %#v", c.name, got.Lower, got.Upper)
		}
	}
}
