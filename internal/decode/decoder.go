// Package decode turns Kafka records into rows of a table, and works out the schema that they need.
//
// Each writer's schema is compiled once for each schema of the table, into a program that
// appends straight to column buffers. docs/records.md gives the mapping.
package decode

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"slices"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/json"
	"tarn/internal/decode/shape"
	"tarn/internal/record"
	"tarn/internal/registry"
)

// Options says how a topic's records become rows.
type Options struct {
	Topic string
	// Registry is nil where there is none, and a value that names a schema is then a bad record.
	Registry *registry.Client
	// Pinned types the values that name no schema. Nil takes them for JSON.
	Pinned *registry.Schema
	// SplitIncompatible gives a field's incompatible new type a column of its own.
	SplitIncompatible bool
	// Debezium takes each value for a change event, and the row from its `after`.
	Debezium bool
	// Keyed keeps records with no key out of runs, so that the caller meets them one by one.
	Keyed bool
	// MayRetype says whether an integer column may be replaced by a double. Nil means never: a fraction
	// in plain JSON is then rescued, and a schema that declares one is incompatible.
	MayRetype func(fieldID int) bool
}

// Decoder decodes one topic's records. It is not safe for concurrent use.
type Decoder struct {
	options  Options
	topic    []byte
	resolver resolver
	claims   claims
	pinned   *writers

	unwrapper    json.Unwrapper
	connect      map[string]*writer
	connectBytes int
	lastConnect  struct {
		text   []byte
		writer *writer
	}

	// generation counts the schemas of the batches seen. Programs are good for one.
	generation int
	schema     column.Schema
	plain      cell.Program
	rawKey     int
	// last saves every look-up for a run of values that start with the same schema id. Bare JSON has no prefix.
	last struct {
		prefix  []byte
		program cell.Program
	}

	batch    *column.Batch
	columns  []*column.Vector
	metadata [metadataColumns]*column.Vector
	envelope []*column.Vector

	// pause counts the records to go before a run is tried again.
	pause, nextPause int

	row, keyRow cell.Row
	change      Change
}

// New returns a decoder.
func New(options Options) *Decoder {
	d := &Decoder{
		options: options, topic: []byte(options.Topic),
		resolver: resolver{registry: options.Registry}, connect: map[string]*writer{},
		claims: claims{registry: options.Registry, topic: options.Topic},
	}
	if options.Pinned != nil {
		d.pinned = parse(options.Pinned)
	}
	if options.Debezium {
		d.envelope = column.NewBatch(column.Schema{Fields: shape.EnvelopeFields}).Root.Children
	}
	return d
}

// Append adds a record to the batch as one whole row, or adds nothing and returns ErrNeedsColumns,
// a *BadRecordError or an *IncompatibleError. Any other error is a passing fault, worth a retry.
// The batch's schema must descend from InitialSchema.
func (d *Decoder) Append(ctx context.Context, batch *column.Batch, rec *record.Record) error {
	if batch != d.batch {
		if err := d.use(batch); err != nil {
			return err
		}
	}
	rows := batch.Rows()
	err := d.appendRow(ctx, rec, false)
	if errors.Is(err, errGuessedWrong) {
		batch.Truncate(rows)
		err = d.appendRow(ctx, rec, true)
	}
	if err != nil {
		batch.Truncate(rows)
	}
	return err
}

// errGuessedWrong asks for a second try, singly and with care.
var errGuessedWrong = errors.New("the data only looked as if it had this schema")

func (d *Decoder) use(batch *column.Batch) error {
	d.batch = nil
	for role, meta := range metadataFields {
		at := columnWith(batch.Schema, shape.Meta.Source(meta.role))
		if at < 0 {
			return errors.New("the table's schema lacks the metadata column " + meta.role)
		}
		d.metadata[role] = batch.Root.Children[at]
	}
	// Batches that share their schema's memory compare at once.
	if !reflect.DeepEqual(batch.Schema.Fields, d.schema.Fields) {
		d.generation++
		d.schema, d.plain, d.last.program = batch.Schema, nil, nil
		d.rawKey = columnWith(d.schema, rawKeySource)
	}
	d.batch, d.columns = batch, slices.Concat(batch.Root.Children, d.envelope)
	return nil
}

func columnWith(schema column.Schema, source string) int {
	return slices.IndexFunc(schema.Fields, func(field column.Field) bool { return slices.Contains(field.Sources, source) })
}

func (d *Decoder) appendRow(ctx context.Context, rec *record.Record, care bool) error {
	slot := d.batch.Root.BeginStruct()
	d.row.Reset(len(rec.Value))
	d.change = Change{Op: Delete, Unavailable: d.change.Unavailable[:0]}
	if rec.Value != nil {
		if err := d.appendValue(ctx, rec, slot, care); err != nil {
			return err
		}
	}
	if err := d.appendKey(ctx, rec, slot, care); err != nil {
		return err
	}
	d.appendMetadata(rec, slot)
	return nil
}

func (d *Decoder) appendValue(ctx context.Context, rec *record.Record, slot int, care bool) error {
	for _, v := range d.envelope {
		v.Seek(slot)
	}
	if last := &d.last; !care && last.program != nil && len(last.prefix) > 0 && bytes.HasPrefix(rec.Value, last.prefix) && schemaHeader(rec, shape.Value) == nil {
		if last.program.Decode(&d.row, rec.Value[len(last.prefix):], d.columns, slot) != nil {
			return errGuessedWrong
		}
	} else if err := d.findAndDecodeValue(ctx, rec, slot, care); err != nil {
		return err
	}
	if d.change.Op = Put; d.options.Debezium {
		return d.readEnvelope(slot)
	}
	return nil
}

func (d *Decoder) findAndDecodeValue(ctx context.Context, rec *record.Record, slot int, care bool) error {
	from, err := d.valueSource(ctx, rec, care)
	if err != nil {
		return err
	}
	program := d.plain
	if from.writer != nil {
		b := d.bind(from.writer, shape.Value)
		if b.err != nil {
			return unbound(from, b.err)
		}
		program = b.program
		d.row.NeedsRaw = from.writer.Shape().Kind == column.Struct && len(from.writer.Shape().Members) == 0
	} else if program == nil {
		d.plain = d.plainJSON().Compile(d.schema)
		program = d.plain
	}
	if (from.prefixed || from.isBareJSON(rec)) && !d.row.NeedsRaw {
		d.last.prefix, d.last.program = append(d.last.prefix[:0], rec.Value[:len(rec.Value)-len(from.payload)]...), program
	}
	if err := program.Decode(&d.row, from.payload, d.columns, slot); err != nil {
		return valueFault(from, err)
	}
	return nil
}

// unbound keeps a bad record from being reported as the schema change that its id would bring.
func unbound(from source, err error) error {
	if from.guessed {
		return errGuessedWrong
	}
	if _, fault := from.writer.decodeAlone(from.payload); fault != nil {
		return valueFault(from, fault)
	}
	return err
}

func valueFault(from source, err error) error {
	if errors.Is(err, ErrNeedsColumns) {
		// Inference stopped at the first new member, and the rest may not be JSON.
		if _, err = json.Trim(from.payload); err == nil {
			return ErrNeedsColumns
		}
	}
	if from.guessed {
		return errGuessedWrong
	}
	return badRecord(shape.Value, err)
}

func (d *Decoder) plainJSON() json.Plain {
	return json.Plain{Envelope: d.options.Debezium, MayRetype: d.options.MayRetype}
}

func (d *Decoder) rules(side shape.Side) shape.Rules {
	return shape.Rules{
		Side: side, Split: d.options.SplitIncompatible, MayRetype: d.options.MayRetype,
		Envelope: d.options.Debezium && side == shape.Value,
	}
}

// bind returns a writer's program for the current schema, or why it has none.
func (d *Decoder) bind(w *writer, side shape.Side) *bound {
	b := &w.table[sideIndex(side)]
	if b.generation == d.generation {
		return b
	}
	*b = bound{generation: d.generation}
	merged, err := shape.Merge(d.schema, w.Shape(), d.rules(side))
	switch _, incompatible := errors.AsType[*IncompatibleError](err); {
	case incompatible:
		b.err = err
	case err != nil:
		b.err = badRecord(side, err)
	case merged.Changed:
		b.err = ErrNeedsColumns
	default:
		if side == shape.Key {
			b.beside = newBesideValue(w, d.schema, merged.Binding)
		}
		b.program = w.Compile(&merged.Binding)
	}
	return b
}
