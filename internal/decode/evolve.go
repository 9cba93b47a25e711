package decode

import (
	"context"
	"slices"

	"tarn/internal/column"
	"tarn/internal/decode/shape"
	"tarn/internal/record"
)

// Replacement says that an integer column gave way to a double with the same name and
// place. The table's files must be rewritten, in the commit that changes its schema.
type Replacement = shape.Replacement

// Evolution is the schema that some records need.
type Evolution struct {
	Schema   column.Schema
	Changed  bool
	Replaced []Replacement
}

// Evolve returns schema with what the records need, and changes neither. Give it all the records in hand,
// because inference looks at them all. It passes over bad and incompatible records, which Append reports,
// so its error is a passing fault.
func (d *Decoder) Evolve(ctx context.Context, schema column.Schema, records []record.Record) (Evolution, error) {
	e := &evolver{Decoder: d, Evolution: Evolution{Schema: schema}, merged: map[mergeOf]bool{}}
	// Values go first, so that they keep their names and keys can share their columns.
	if err := e.values(ctx, records); err != nil {
		return Evolution{}, err
	}
	if err := e.keys(ctx, records); err != nil {
		return Evolution{}, err
	}
	// A column that these same records brought is in no file yet.
	e.Replaced = slices.DeleteFunc(e.Replaced, func(r Replacement) bool { return r.OldID > schema.LastID })
	return e.Evolution, nil
}

type evolver struct {
	*Decoder
	Evolution
	merged map[mergeOf]bool
}

type mergeOf struct {
	writer *writer
	side   shape.Side
}

func (e *evolver) values(ctx context.Context, records []record.Record) error {
	var plain [][]byte
	for i := range records {
		if records[i].Value == nil {
			continue
		}
		switch from, err := e.valueSource(ctx, &records[i], true); {
		case err != nil && !isBad(err):
			return err
		case err != nil:
		case from.writer == nil:
			plain = append(plain, from.payload)
		default:
			e.merge(from, shape.Value)
		}
	}
	if len(plain) > 0 {
		inference := e.plainJSON().Infer(e.Schema)
		for _, payload := range plain {
			inference.Observe(payload)
		}
		if schema, changed, replaced := inference.Result(); changed {
			e.Schema, e.Changed, e.Replaced = schema, true, append(e.Replaced, replaced...)
		}
	}
	return nil
}

func (e *evolver) keys(ctx context.Context, records []record.Record) error {
	needsRaw := false
	for i := range records {
		from, err := e.keySource(ctx, &records[i], e.Schema.Fields, true)
		if err != nil {
			return err
		}
		if from.writer != nil {
			e.merge(from, shape.Key)
		} else if records[i].Key != nil {
			needsRaw = true
		}
	}
	// A topic with no keys gets the column too, so that tables look alike.
	needsRaw = needsRaw || (e.Changed && !hasKeyColumns(e.Schema) && !slices.ContainsFunc(e.Schema.Fields, isCalledKey))
	if needsRaw && columnWith(e.Schema, rawKeySource) < 0 {
		e.Schema, e.Changed = withRawKey(e.Schema), true
	}
	return nil
}

func isCalledKey(field column.Field) bool { return field.Name == shape.KeyName }

// merge adds a writer's columns once one of its records proves sound.
func (e *evolver) merge(from source, side shape.Side) {
	if e.merged[mergeOf{from.writer, side}] {
		return
	}
	if _, err := from.writer.decodeAlone(from.payload); err != nil {
		return
	}
	e.merged[mergeOf{from.writer, side}] = true
	if merged, err := shape.Merge(e.Schema, from.writer.Shape(), e.rules(side)); err == nil && merged.Changed {
		e.Schema, e.Changed, e.Replaced = merged.Schema, true, append(e.Replaced, merged.Replaced...)
	}
}
