package parquet_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"testing"

	"tarn/internal/column"
	"tarn/internal/column/columntest"
	"tarn/internal/parquet"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachSeed runs a property. TARN_TEST_SCALE multiplies the seeds.
func eachSeed(t *testing.T, seeds int, property func(t *testing.T, g *columntest.Generator)) {
	t.Helper()
	scale, _ := strconv.Atoi(os.Getenv("TARN_TEST_SCALE"))
	for seed := range seeds * max(1, scale) {
		t.Run(strconv.Itoa(seed), func(t *testing.T) { property(t, columntest.NewGenerator(seed)) })
	}
}

func write(t testing.TB, batch *column.Batch, options parquet.Options) ([]byte, parquet.FileInfo) {
	t.Helper()
	var out bytes.Buffer
	w := parquet.NewWriter(&out, batch.Schema, options)
	must(t, w.Write(batch))
	info, err := w.Close()
	must(t, err)
	return out.Bytes(), info
}

func readBatch(data []byte, schema column.Schema) (*column.Batch, error) {
	r, err := parquet.NewReader(bytes.NewReader(data), int64(len(data)), schema)
	batch := column.NewBatch(schema)
	for err == nil {
		_, err = r.Read(batch)
	}
	if errors.Is(err, io.EOF) {
		return batch, r.Close()
	}
	return nil, err
}

func read(t *testing.T, data []byte, schema column.Schema) []columntest.Row {
	t.Helper()
	batch, err := readBatch(data, schema)
	must(t, err)
	return columntest.Rows(batch)
}

func TestRandomFilesReadBackEqual(t *testing.T) {
	t.Parallel()
	eachSeed(t, 120, func(t *testing.T, g *columntest.Generator) {
		older := g.Schema(3)
		schema := g.Evolve(older)
		var out bytes.Buffer
		w := parquet.NewWriter(&out, schema, parquet.Options{RowGroupBytes: 1 << (10 + g.IntN(12)), Deltas: g.IntN(2) == 0, WriteBehind: g.IntN(2) == 0})
		var want []columntest.Row
		for range g.IntN(6) {
			source := []column.Schema{older, schema}[g.IntN(2)]
			rows := g.Rows(source, g.IntN(1<<g.IntN(9)))
			from := g.IntN(len(rows)/4 + 1)
			to := len(rows) - g.IntN(len(rows)/4+1)
			must(t, w.WriteRows(columntest.Batch(source, rows...), from, to))
			want = append(want, columntest.Project(schema, rows[from:to])...)
			if g.IntN(4) == 0 {
				must(t, w.FlushRowGroup())
			}
		}
		info, err := w.Close()
		must(t, err)
		if info.Rows != int64(len(want)) || info.Size != int64(out.Len()) {
			t.Fatalf("reported %d rows in %d bytes, want %d in %d", info.Rows, info.Size, len(want), out.Len())
		}
		columntest.WantRows(t, readOutside(t, out.Bytes(), schema), want)
		columntest.WantRows(t, read(t, out.Bytes(), schema), want)
		checkStatistics(t, out.Bytes(), info, schema, want)

		other := g.Evolve(schema)
		other.Fields = dropSome(g, other.Fields)
		columntest.WantRows(t, read(t, out.Bytes(), other), columntest.Project(other, want))
	})
}

func dropSome(g *columntest.Generator, members []column.Field) []column.Field {
	members = slices.DeleteFunc(members, func(column.Field) bool { return g.IntN(3) == 0 })
	var descend func(fields []column.Field)
	descend = func(fields []column.Field) {
		for i := range fields {
			if fields[i].Kind == column.Struct {
				fields[i].Fields = dropSome(g, fields[i].Fields)
			} else {
				descend(fields[i].Fields)
			}
		}
	}
	descend(members)
	return members
}

// Long columns cut many pages, fill dictionaries and change their way of compressing.
func TestLongColumnsReadBackEqual(t *testing.T) {
	t.Parallel()
	eachSeed(t, 8, func(t *testing.T, g *columntest.Generator) {
		schema := g.Schema(g.IntN(2))
		schema.Fields = schema.Fields[:1]
		rows := g.Rows(schema, 20_000+g.IntN(100_000))
		data, info := write(t, columntest.Batch(schema, rows...), parquet.Options{RowGroupBytes: 1 << (18 + g.IntN(7))})
		columntest.WantRows(t, readOutside(t, data, schema), rows)
		checkStatistics(t, data, info, schema, rows)
		checkSkipping(t, g, data, schema, rows)
	})
}

func TestSkippingAndShortReads(t *testing.T) {
	t.Parallel()
	eachSeed(t, 40, func(t *testing.T, g *columntest.Generator) {
		schema := g.Schema(3)
		rows := g.Rows(schema, 200)
		data, _ := write(t, columntest.Batch(schema, rows...), parquet.Options{RowGroupBytes: 1 << (10 + g.IntN(8))})
		checkSkipping(t, g, data, schema, rows)
	})
}

func checkSkipping(t *testing.T, g *columntest.Generator, data []byte, schema column.Schema, rows []columntest.Row) {
	t.Helper()
	r, err := parquet.NewReader(bytes.NewReader(data), int64(len(data)), schema)
	must(t, err)
	batch := column.NewBatch(schema)
	var want []columntest.Row
	for at := 0; ; {
		skipped := g.IntN(2) * g.IntN(len(rows)/3)
		must(t, r.Skip(int64(skipped)))
		at += skipped
		count, err := r.ReadRows(batch, 1+g.IntN(len(rows)/4))
		if at >= len(rows) && errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		want = append(want, rows[at:at+count]...)
		at += count
	}
	columntest.WantRows(t, columntest.Rows(batch), want)
}
