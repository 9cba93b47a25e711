package decode

import (
	"context"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/json"
	"tarn/internal/decode/shape"
	"tarn/internal/record"
	"tarn/internal/registry"
)

// Reader decodes single keys and values that name a registered schema, apart from any table.
// It is not safe for concurrent use. Its errors are ErrNoSchema, a *BadRecordError, or a passing fault.
type Reader struct {
	// Each side has its own writers, so that a key and a value with one schema do not share a Payload.
	resolvers [2]resolver
}

// NewReader returns a reader. With a nil client, data that names a schema is a bad record.
func NewReader(client *registry.Client) *Reader {
	return &Reader{resolvers: [2]resolver{{registry: client}, {registry: client}}}
}

// Payload is one decoded key or value. A Reader uses it again for the next with the same schema.
type Payload struct {
	// Vector holds the value in slot 0, under the writer's own field names.
	Vector *column.Vector
	// Rescued is a JSON object that mirrors the value, with what its columns cannot hold. It is usually empty.
	Rescued []byte

	batch   *column.Batch
	binding *shape.Binding
	program cell.Program
	row     cell.Row
}

func newPayload(merged *shape.Merged, program cell.Program) *Payload {
	p := &Payload{batch: column.NewBatch(merged.Schema), binding: &merged.Binding, program: program}
	if merged.Binding.Column >= 0 {
		p.Vector = p.batch.Root.Children[merged.Binding.Column]
	} else {
		p.Vector = &column.Vector{Field: &column.Field{Name: shape.ValueName, Kind: column.Boolean}}
	}
	return p
}

func (p *Payload) decode(data []byte) error {
	p.batch.Truncate(0)
	p.row.Reset(len(data))
	err := p.program.Decode(&p.row, data, p.batch.Root.Children, p.batch.Root.BeginStruct())
	p.Rescued = p.row.Rescued
	return err
}

// Key decodes a record's key.
func (r *Reader) Key(ctx context.Context, rec *record.Record) (*Payload, error) {
	return r.read(ctx, rec, shape.Key)
}

// Value decodes a record's value.
func (r *Reader) Value(ctx context.Context, rec *record.Record) (*Payload, error) {
	return r.read(ctx, rec, shape.Value)
}

func (r *Reader) read(ctx context.Context, rec *record.Record, side shape.Side) (*Payload, error) {
	w, data, err := r.find(ctx, rec, side)
	if err != nil {
		return nil, err
	}
	payload, err := w.decodeAlone(data)
	if err != nil {
		return nil, badRecord(side, err)
	}
	return payload, nil
}

func (r *Reader) find(ctx context.Context, rec *record.Record, side shape.Side) (*writer, []byte, error) {
	var f frame
	// As in isLikely, a binary key is not worth a request.
	if !f.read(rec, side) || (side == shape.Key && !f.inHeader && (f.ref.id == 0 || f.ref.id > maxLikelyID)) {
		return nil, nil, ErrNoSchema
	}
	return r.resolvers[sideIndex(side)].resolve(ctx, &f, side)
}

// AppendJSON appends a record's value, or its key, as JSON with the writer's field names. Integers and decimals
// are exact numbers, dates and timestamps RFC 3339 text, and bytes base64. JSON is passed on as it was written.
func (r *Reader) AppendJSON(ctx context.Context, dst []byte, rec *record.Record, key bool) ([]byte, error) {
	side := shape.Value
	if key {
		side = shape.Key
	}
	w, data, err := r.find(ctx, rec, side)
	if err != nil {
		return dst, err
	}
	if w.isJSON {
		if data, err = json.Trim(data); err != nil {
			return dst, badRecord(side, err)
		}
		return append(dst, data...), nil
	}
	payload, err := w.decodeAlone(data)
	if err != nil {
		return dst, badRecord(side, err)
	}
	return payload.appendJSON(dst), nil
}
