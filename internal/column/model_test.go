package column_test

import (
	"strconv"
	"testing"

	"tarn/internal/column"
	"tarn/internal/column/columntest"
)

// A slice of rows is the model of a batch.
func TestBatchMatchesAListOfRows(t *testing.T) {
	t.Parallel()
	for seed := range 150 {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			g := columntest.NewGenerator(seed)
			older := g.Schema(3)
			schema := g.Evolve(older)
			newer := g.Evolve(schema)
			batch := column.NewBatch(schema)
			var model []columntest.Row
			for range 30 {
				switch g.IntN(7) {
				case 0:
					rows := g.IntN(len(model) + 1)
					batch.Truncate(rows)
					model = model[:rows]
				case 1:
					abandon(g, batch.Root, g.Rows(schema, 1)[0])
					batch.Truncate(len(model))
				case 2:
					source := []column.Schema{older, schema, newer}[g.IntN(3)]
					rows := g.Rows(source, g.IntN(8))
					from := g.IntN(len(rows) + 1)
					to := from + g.IntN(len(rows)-from+1)
					batch.AppendRows(columntest.Batch(source, rows...), from, to)
					model = append(model, columntest.Project(schema, rows[from:to])...)
				case 3:
					size := batch.Size()
					batch.Seal()
					if held := sealedSize(t, batch.Root, len(model)); size != held {
						t.Fatalf("Size gave %d, and sealed it holds %d", size, held)
					}
				case 4:
					var keep []byte
					var kept []columntest.Row
					for _, row := range model {
						if keep = append(keep, byte(min(g.IntN(4), 1))); keep[len(keep)-1] == 1 {
							kept = append(kept, row)
						}
					}
					batch.Filter(keep)
					model = kept
					sealedSize(t, batch.Root, len(model))
				default:
					for _, row := range g.Rows(schema, g.IntN(4)) {
						columntest.Append(batch.Root, row)
						model = append(model, row)
					}
				}
				columntest.WantRows(t, columntest.Rows(batch), model)
			}
		})
	}
}

// abandon appends part of a value, as a decoder does that meets a fault at some depth.
func abandon(g *columntest.Generator, v *column.Vector, value any) {
	switch value := value.(type) {
	case columntest.Row:
		slot, last := v.BeginStruct(), g.IntN(len(v.Children))
		for _, child := range v.Children[:last] {
			child.Seek(slot)
			columntest.Append(child, value[child.Field.Name])
		}
		v.Children[last].Seek(slot)
		abandon(g, v.Children[last], value[v.Children[last].Field.Name])
	case []any:
		for _, element := range value {
			columntest.Append(v.Children[0], element)
		}
		if len(value) > 0 {
			abandon(g, v.Children[0], value[0])
		}
	case []column.Entry:
		if len(value) > 0 {
			columntest.Append(v.Children[0], value[0].Key)
			abandon(g, v.Children[1], value[0].Value)
		}
	case string:
		v.Bytes = append(v.Bytes, value...)
	}
}

// sealedSize checks that every vector has all its slots, and adds up their bytes.
func sealedSize(t *testing.T, v *column.Vector, slots int) int {
	t.Helper()
	if v.Len() != slots {
		t.Fatalf("%s has %d slots, want %d", v.Field.Name, v.Len(), slots)
	}
	size, childSlots := slots+8*len(v.Numbers)+len(v.Bytes)+4*len(v.Offsets), v.Present()
	if v.Offsets != nil {
		childSlots = int(v.Offsets[v.Present()])
	}
	for _, child := range v.Children {
		size += sealedSize(t, child, childSlots)
	}
	return size
}

func TestSeekingBackReplacesARepeatedMember(t *testing.T) {
	t.Parallel()
	for seed := range 100 {
		g := columntest.NewGenerator(seed)
		schema := g.Schema(3)
		batch := column.NewBatch(schema)
		rows := g.Rows(schema, 5)
		for slot, row := range rows {
			columntest.Append(batch.Root, g.Rows(schema, 1)[0])
			batch.Row(slot) // fills the cached ranks, which must not outlive the slots
			for _, child := range batch.Root.Children {
				child.Seek(slot)
				columntest.Append(child, row[child.Field.Name])
			}
		}
		columntest.WantRows(t, columntest.Rows(batch), rows)
	}
}
