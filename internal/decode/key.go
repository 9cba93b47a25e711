package decode

import (
	"context"
	"encoding/binary"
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
	from, err := d.keySource(ctx, rec, d.schema.Fields, care)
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
			if program = b.beside.program(d.columns, slot); len(b.beside.nulls) > 0 {
				// Within a run, writing to a value's column would drop the rows that follow.
				if slot < d.batch.Rows()-1 {
					return errGuessedWrong
				}
				b.beside.dropNulls(d.columns, slot)
			}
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

// maxKeyPrograms bounds the programs kept for one key's writer.
const maxKeyPrograms = 64

// besideValue decodes a key in a row that has a value, which keeps the shared columns that it wrote.
type besideValue struct {
	writer *writer
	to     shape.Binding
	// shared holds the columns that both sides feed.
	shared []int
	// rest is for the usual value, which wrote them all. others goes by which of them are null.
	rest   cell.Program
	others map[string]cell.Program
	nulls  []byte
}

func newBesideValue(w *writer, schema column.Schema, to shape.Binding) *besideValue {
	b := &besideValue{writer: w, to: to, others: map[string]cell.Program{}}
	targets := []shape.Binding{to}
	if to.Column == shape.Inline {
		targets = to.Members
	}
	for i := range targets {
		if at := targets[i].Column; at >= 0 && shape.Value.Feeds(&schema.Fields[at]) {
			b.shared = append(b.shared, at)
		}
	}
	b.rest = b.without(b.shared)
	return b
}

func (b *besideValue) program(columns []*column.Vector, slot int) cell.Program {
	b.nulls = b.nulls[:0]
	for _, at := range b.shared {
		if columns[at].IsNull(slot) {
			b.nulls = binary.AppendUvarint(b.nulls, uint64(at))
		}
	}
	if len(b.nulls) == 0 {
		return b.rest
	}
	program := b.others[string(b.nulls)]
	if program == nil {
		if len(b.others) >= maxKeyPrograms {
			clear(b.others)
		}
		program = b.without(slices.DeleteFunc(slices.Clone(b.shared), func(at int) bool { return columns[at].IsNull(slot) }))
		b.others[string(b.nulls)] = program
	}
	return program
}

// dropNulls takes back the nulls that the value spelled out, which Protobuf's decoder would take for fields that it had written.
func (b *besideValue) dropNulls(columns []*column.Vector, slot int) {
	for _, at := range b.shared {
		if columns[at].IsNull(slot) {
			columns[at].Seek(slot)
		}
	}
}

func (b *besideValue) without(written []int) cell.Program {
	yield := func(target *shape.Binding) {
		if slices.Contains(written, target.Column) {
			target.Column = shape.Skip
		}
	}
	to := b.to
	if yield(&to); to.Column == shape.Inline {
		to.Members = slices.Clone(to.Members)
		for i := range to.Members {
			yield(&to.Members[i])
		}
	}
	return b.writer.Compile(&to)
}
