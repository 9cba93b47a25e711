package parquet_test

import (
	"slices"
	"testing"

	arrowparquet "github.com/apache/arrow-go/v18/parquet"

	"tarn/internal/column"
	"tarn/internal/column/columntest"
	"tarn/internal/parquet"
)

func TestDeltasOfEveryWidthReadBackEqual(t *testing.T) {
	t.Parallel()
	schema := column.Schema{Fields: []column.Field{{ID: 1, Name: "long", Kind: column.Long}, {ID: 2, Name: "int", Kind: column.Int}}}
	eachSeed(t, 65, func(t *testing.T, g *columntest.Generator) {
		var rows []columntest.Row
		value, step := g.Uint64(), g.Uint64()>>g.IntN(64)
		for width, count := 0, 100+g.IntN(1<<g.IntN(16)); len(rows) < count; {
			if g.IntN(40) == 0 {
				width = g.IntN(65)
			}
			value += 1 + step + g.Uint64()>>(64-width)
			rows = append(rows, columntest.Row{"long": int64(value), "int": int64(int32(value))})
			if g.IntN(20) == 0 {
				rows = append(rows, columntest.Row{"long": nil, "int": nil})
			}
		}
		for _, deltas := range []bool{false, true} {
			data, _ := write(t, columntest.Batch(schema, rows...), parquet.Options{Deltas: deltas})
			chunk, err := openOutside(t, data).MetaData().RowGroup(0).ColumnChunk(0)
			must(t, err)
			if slices.Contains(chunk.Encodings(), arrowparquet.Encodings.DeltaBinaryPacked) != deltas {
				t.Fatalf("with Deltas %v the encodings are %v", deltas, chunk.Encodings())
			}
			columntest.WantRows(t, readOutside(t, data, schema), rows)
			checkSkipping(t, g, data, schema, rows)
		}
	})
}
