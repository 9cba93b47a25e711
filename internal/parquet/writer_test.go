package parquet_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	arrowparquet "github.com/apache/arrow-go/v18/parquet"

	"tarn/internal/column"
	"tarn/internal/column/columntest"
	"tarn/internal/parquet"
)

func generated(kind column.Kind, count int, value func(i int) any) *column.Batch {
	values := make([]any, count)
	for i := range values {
		values[i] = value(i)
	}
	return oneColumn(column.Field{Kind: kind}, values...)
}

func TestEncodingFollowsTheData(t *testing.T) {
	t.Parallel()
	plain, indexed := arrowparquet.Encodings.Plain, arrowparquet.Encodings.RLEDict
	fewThenDistinct := func(i int) int { return max(i%10, i-40_000) }
	long := strings.Repeat("x", 300)
	cases := map[string]struct {
		batch *column.Batch
		want  []arrowparquet.Encoding
	}{
		"repeating strings":    {generated(column.String, 20_000, func(i int) any { return fmt.Sprint(i % 2000) }), []arrowparquet.Encoding{indexed}},
		"distinct strings":     {generated(column.String, 20_000, func(i int) any { return fmt.Sprint(i) }), []arrowparquet.Encoding{plain}},
		"distinct numbers":     {generated(column.Long, 20_000, func(i int) any { return int64(i) }), []arrowparquet.Encoding{plain}},
		"too many numbers":     {generated(column.Long, 110_000, func(i int) any { return int64(fewThenDistinct(i)) }), []arrowparquet.Encoding{indexed, plain}},
		"too many bytes":       {generated(column.String, 45_000, func(i int) any { return fmt.Sprint(long, fewThenDistinct(i)) }), []arrowparquet.Encoding{indexed, plain}},
		"one enormous value":   {oneColumn(column.Field{Kind: column.String}, "a", strings.Repeat(long, 5000), "a"), []arrowparquet.Encoding{plain}},
		"nothing but nulls":    {generated(column.String, 100, func(int) any { return nil }), []arrowparquet.Encoding{plain}},
		"only the empty value": {generated(column.String, 5000, func(int) any { return "" }), []arrowparquet.Encoding{indexed}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			data, _ := write(t, c.batch, parquet.Options{})
			chunk, err := openOutside(t, data).MetaData().RowGroup(0).ColumnChunk(0)
			must(t, err)
			var got []arrowparquet.Encoding
			for _, pages := range chunk.EncodingStats() {
				if pages.PageType.String() == "DATA_PAGE" {
					got = append(got, pages.Encoding)
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("the pages are %v, want %v", got, c.want)
			}
			want := columntest.Rows(c.batch)
			columntest.WantRows(t, readOutside(t, data, c.batch.Schema), want)
			columntest.WantRows(t, read(t, data, c.batch.Schema), want)
		})
	}
}

func TestRowGroupsStreamOutInBoundedMemory(t *testing.T) {
	t.Parallel()
	const limit = 256 << 10
	g := columntest.NewGenerator(1)
	batch := generated(column.Long, 200_000, func(int) any { return g.Int64() })
	var out bytes.Buffer
	w := parquet.NewWriter(&out, batch.Schema, parquet.Options{RowGroupBytes: limit})
	for from := 0; from < batch.Rows(); from += 5000 {
		must(t, w.WriteRows(batch, from, from+5000))
		if w.Buffered() == 0 || w.Buffered() > 3*limit || w.Size() < int64(out.Len()) {
			t.Fatalf("%d bytes are held, %d written and %d expected", w.Buffered(), out.Len(), w.Size())
		}
	}
	must(t, w.FlushRowGroup())
	if w.Buffered() != 0 || out.Len() < 1<<20 {
		t.Fatalf("after a flush %d bytes are held and %d written", w.Buffered(), out.Len())
	}
}

func TestReadsAreBoundedHoweverWellAFileCompresses(t *testing.T) {
	t.Parallel()
	value := strings.Repeat("x", 10_000)
	source := generated(column.String, 1000, func(int) any { return value })
	data, _ := write(t, source, parquet.Options{})
	r, err := parquet.NewReader(bytes.NewReader(data), int64(len(data)), source.Schema)
	must(t, err)
	batch := column.NewBatch(source.Schema)
	_, err = r.Read(batch)
	must(t, err)
	if batch.Size() > 3<<20 {
		t.Fatalf("one read of a %d-byte file gave %d bytes", len(data), batch.Size())
	}
}

func TestWhatWouldLoseValuesIsRefused(t *testing.T) {
	t.Parallel()
	number := oneColumn(column.Field{Kind: column.Long}, int64(1), nil)
	cases := map[string]column.Field{
		"is long in the batch but int in the file": {ID: 1, Name: "v", Kind: column.Int},
		"which the file has no column for":         {ID: 2, Name: "v", Kind: column.Long},
		"is required but holds a null":             {ID: 1, Name: "v", Kind: column.Long, Required: true},
		"has no fields":                            {ID: 1, Name: "v", Kind: column.Struct},
	}
	for want, field := range cases {
		w := parquet.NewWriter(io.Discard, column.Schema{Fields: []column.Field{field}}, parquet.Options{})
		err := w.Write(number)
		if _, closeErr := w.Close(); err == nil || closeErr == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v and then %v, want %q", err, closeErr, want)
		}
	}
	data, _ := write(t, number, parquet.Options{})
	if _, err := readBatch(data, oneColumn(column.Field{Kind: column.Int}).Schema); err == nil {
		t.Error("a long was read as an int")
	}
}

type brokenOutput struct{}

func (brokenOutput) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestOutputErrorsAreReported(t *testing.T) {
	t.Parallel()
	batch := oneColumn(column.Field{Kind: column.Long}, int64(1))
	for _, options := range []parquet.Options{{}, {WriteBehind: true}, {WriteBehind: true, RowGroupBytes: 1}} {
		w := parquet.NewWriter(brokenOutput{}, batch.Schema, options)
		must(t, w.Write(batch))
		if _, err := w.Close(); !errors.Is(err, io.ErrClosedPipe) {
			t.Fatalf("%+v gave %v", options, err)
		}
	}
}

func TestAFileIsTheSameOnAnyNumberOfCores(t *testing.T) {
	g := columntest.NewGenerator(1)
	schema := g.WideSchema(0, 8, 1)
	batch := columntest.Batch(schema, g.Rows(schema, 40_000)...)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	alone, _ := write(t, batch, parquet.Options{RowGroupBytes: 1 << 20})
	runtime.GOMAXPROCS(4)
	if shared, _ := write(t, batch, parquet.Options{RowGroupBytes: 1 << 20, WriteBehind: true}); !bytes.Equal(alone, shared) {
		t.Errorf("one core wrote %d bytes, and four %d others", len(alone), len(shared))
	}
}

// The dictionary outgrows the cache, and later its limit.
func TestNumbersKeepTheirOrderAsTheirDictionaryFills(t *testing.T) {
	t.Parallel()
	g := columntest.NewGenerator(2)
	var values []any
	for i := range int64(300_000) {
		values = append(values, g.Int64N(20_000+max(0, i-100_000)))
	}
	batch := oneColumn(column.Field{Kind: column.Long}, values...)
	data, info := write(t, batch, parquet.Options{})
	chunk, err := openOutside(t, data).MetaData().RowGroup(0).ColumnChunk(0)
	must(t, err)
	if kinds := chunk.EncodingStats(); len(kinds) != 3 {
		t.Errorf("the pages are %v, want a dictionary, its indexes and plain ones", kinds)
	}
	columntest.WantRows(t, readOutside(t, data, batch.Schema), columntest.Rows(batch))
	checkStatistics(t, data, info, batch.Schema, columntest.Rows(batch))
}

func TestBoundsOfStringsThatShareAPrefix(t *testing.T) {
	t.Parallel()
	eachSeed(t, 200, func(t *testing.T, g *columntest.Generator) {
		prefix, letters := strings.Repeat("\x00ab"[g.IntN(3):], g.IntN(40)), "\x00\x01a\xff"
		var values []any
		var all []string
		for range 1 + g.IntN(3000) {
			value := []byte(prefix[:len(prefix)-g.IntN(len(prefix)+1)*(g.IntN(500)/499)])
			for range g.IntN(14) {
				value = append(value, letters[g.IntN(len(letters))])
			}
			values, all = append(values, value), append(all, string(value))
		}
		_, info := write(t, oneColumn(column.Field{Kind: column.Binary}, values...), parquet.Options{Untruncated: true})
		if got := info.Columns[0]; string(got.Lower) != slices.Min(all) || string(got.Upper) != slices.Max(all) {
			t.Fatalf("the bounds are %q and %q, want %q and %q", got.Lower, got.Upper, slices.Min(all), slices.Max(all))
		}
	})
}

func TestDamageNeverPanicsAndDamagedValuesAreNoticed(t *testing.T) {
	t.Parallel()
	eachSeed(t, 6, func(t *testing.T, g *columntest.Generator) {
		schema := g.Schema(2)
		data, _ := write(t, columntest.Batch(schema, g.Rows(schema, 10)...), parquet.Options{})
		for at := range data {
			damaged := slices.Clone(data)
			damaged[at] ^= byte(1 + g.IntN(255))
			if batch, err := readBatch(damaged, schema); err == nil {
				columntest.Rows(batch)
			}
		}
	})
	batch := oneColumn(column.Field{Kind: column.String}, "a", "middle", "z")
	data, _ := write(t, batch, parquet.Options{})
	if _, err := readBatch(bytes.Replace(data, []byte("middle"), []byte("muddle"), 1), batch.Schema); err == nil {
		t.Error("a changed value was read without complaint")
	}
	if _, err := readBatch(data[:len(data)-1], batch.Schema); err == nil {
		t.Error("a cut file was read without complaint")
	}
}
