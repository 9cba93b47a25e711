package delta

import (
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"tarn/internal/column"
	"tarn/internal/column/columntest"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
	"tarn/internal/parquet"
)

// statsOf writes values to a file of one column, and gives its statistics in a table where the column is of kind now.
func statsOf(t *testing.T, field column.Field, now column.Kind, values ...any) string {
	t.Helper()
	field.ID, field.Name = 1, "v"
	batch := column.NewBatch(column.Schema{Fields: []column.Field{field}})
	for _, value := range values {
		columntest.Append(batch.Root, columntest.Row{"v": value})
	}
	w := parquet.NewWriter(io.Discard, batch.Schema, parquet.Options{})
	if err := w.Write(batch); err != nil {
		t.Fatal(err)
	}
	info, err := w.Close()
	if err != nil {
		t.Fatal(err)
	}
	c := info.Columns[0]
	file := lake.File{Rows: info.Rows, Columns: []iceberg.ColumnStats{{FieldID: c.FieldID, Nulls: c.Nulls, NaNs: c.NaNs, Lower: c.Lower, Upper: c.Upper}}}
	field.Kind = now
	stats, err := statsString(&head.Head{Schema: column.Schema{Fields: []column.Field{field}}}, &file)
	if err != nil {
		t.Fatal(err)
	}
	return stats
}

func TestBoundsCoverEveryValue(t *testing.T) {
	t.Parallel()
	instant := time.Date(1969, time.December, 31, 23, 59, 59, 999_500_000, time.UTC)
	long := strings.Repeat("a", 31)
	cases := []struct {
		kind, now    column.Kind
		values       []any
		lower, upper string
	}{
		{column.Int, column.Long, []any{int64(-5), int64(7)}, "-5", "7"},
		{column.Long, column.Long, []any{int64(math.MinInt64), int64(math.MaxInt64)}, "-9223372036854775808", "9223372036854775807"},
		{column.Float, column.Double, []any{float64(float32(0.1))}, "0.10000000149011612", "0.10000000149011612"},
		{column.Double, column.Double, []any{1.0, math.NaN()}, "", ""},
		{column.Double, column.Double, []any{1.0, math.Inf(1)}, "", ""},
		{column.Decimal, column.Decimal, []any{column.DecimalText("-1.001"), column.DecimalText("12345678901234567.891")}, "-1.001", "12345678901234567.891"},
		{column.String, column.String, []any{long + "bcd"}, `"` + long + `b"`, `"` + long + `c"`},
		{column.Binary, column.Binary, []any{[]byte{1}}, "", ""},
		{column.Date, column.Date, []any{time.Unix(-86400, 0)}, `"1969-12-31"`, `"1969-12-31"`},
		{column.TimestampTZ, column.TimestampTZ, []any{instant}, `"1969-12-31T23:59:59.999Z"`, `"1970-01-01T00:00:00.000Z"`},
		{column.Timestamp, column.Timestamp, []any{time.Unix(1, 0)}, `"1970-01-01T00:00:01.000"`, `"1970-01-01T00:00:01.000"`},
		{column.TimestampTZ, column.TimestampTZ, []any{instant, instant.AddDate(9000, 0, 0)}, "", ""},
	}
	for _, c := range cases {
		want := `"minValues":{},"maxValues":{},"nullCount":{"v":1}}`
		if c.lower != "" {
			want = `"minValues":{"v":` + c.lower + `},"maxValues":{"v":` + c.upper + `},"nullCount":{"v":1}}`
		}
		if got := statsOf(t, column.Field{Kind: c.kind, Precision: 20, Scale: 3}, c.now, append(c.values, nil)...); !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %s, want %s", c.kind, got, want)
		}
	}
}

func TestStatisticsFollowStructsButNotLists(t *testing.T) {
	t.Parallel()
	inner := []column.Field{{ID: 2, Name: "n", Kind: column.Long}}
	got := statsOf(t, column.Field{Kind: column.Struct, Fields: inner}, column.Struct, columntest.Row{"n": int64(3)}, nil)
	if want := `{"numRecords":2,"minValues":{"v":{"n":3}},"maxValues":{"v":{"n":3}},"nullCount":{"v":{"n":1}}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	got = statsOf(t, column.Field{Kind: column.List, Fields: inner}, column.List, []any{int64(3)})
	if want := `{"numRecords":1,"minValues":{},"maxValues":{},"nullCount":{}}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
