package decode

import (
	"context"
	"slices"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
	"tarn/internal/record"
)

// rawKeySource marks the binary column of the keys that have no schema.
var rawKeySource = shape.Key.Source("raw")

func hasKeyColumns(schema column.Schema) bool {
	return slices.ContainsFunc(schema.Fields, func(field column.Field) bool { return shape.Key.Feeds(&field) })
}

func withRawKey(schema column.Schema) column.Schema {
	schema = schema.Clone()
	schema.Fields = append(schema.Fields, column.Field{
		ID: schema.NextID(), Name: shape.KeyName, Kind: column.Binary, Sources: []string{rawKeySource},
	})
	shape.NameFrom(schema.Fields, len(schema.Fields)-1, true)
	shape.Arrange(&schema)
	return schema
}

// appendKey follows the value. No key is a bad one: what does not decode is kept as bytes.
func (d *Decoder) appendKey(ctx context.Context, rec *record.Record, slot int, care bool) error {
	if rec.Key == nil {
		return nil
	}
	from, err := d.keySource(ctx, rec, care)
	if err != nil {
		return err
	}
	if from.writer == nil {
		if d.rawKey < 0 {
			return ErrNeedsColumns
		}
		d.columns[d.rawKey].Seek(slot)
		d.columns[d.rawKey].AppendBytes(rec.Key)
		return nil
	}
	b := d.bind(from.writer, shape.Key)
	if err = b.err; err == nil {
		program := b.program
		if d.change.Op == Put {
			program = b.beside
		}
		d.keyRow.Reset(len(from.payload))
		if err = program.Decode(&d.keyRow, from.payload, d.columns, slot); err != nil {
			err = badRecord(shape.Key, err)
		}
	}
	if err != nil && from.guessed {
		return errGuessedWrong
	}
	return err
}

// compileBesideValue compiles a key's program for rows that have a value, which wins the columns that both feed.
func compileBesideValue(w *writer, schema column.Schema, to shape.Binding) cell.Program {
	yield := func(b *shape.Binding) {
		if b.Column >= 0 && shape.Value.Feeds(&schema.Fields[b.Column]) {
			b.Column = shape.Skip
		}
	}
	if yield(&to); to.Column == shape.Inline {
		to.Members = slices.Clone(to.Members)
		for i := range to.Members {
			yield(&to.Members[i])
		}
	}
	return w.Compile(&to)
}
