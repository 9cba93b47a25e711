package decode

import (
	"bytes"
	"context"

	"tarn/internal/column"
	"tarn/internal/decode/json"
	"tarn/internal/decode/shape"
	"tarn/internal/record"
)

// source is a key's or value's payload and its writer. With no writer, a value is plain JSON and a key is bytes.
type source struct {
	writer  *writer
	payload []byte
	// prefixed says that the bytes before the payload name the writer.
	prefixed bool
	// guessed says that the data may only look as if it had this writer. If it does not decode, ask again with care.
	guessed bool
}

// isBareJSON reports whether the record's value is JSON with no id or wrapper to name its schema.
func (s source) isBareJSON(rec *record.Record) bool {
	return (s.writer == nil || s.writer.isJSON) && len(s.payload) == len(rec.Value) && schemaHeader(rec, shape.Value) == nil
}

// keySource finds a key's schema. With care, it returns a writer only if the key decodes.
func (d *Decoder) keySource(ctx context.Context, rec *record.Record, table []column.Field, care bool) (source, error) {
	found, err := d.possiblyFramed(ctx, rec, shape.Key, table, care)
	if found.writer != nil && found.writer.untyped {
		found.writer = nil
	}
	return found, err
}

// valueSource finds a value's schema: by its id, or else the pinned one, or else Kafka Connect's beside it.
func (d *Decoder) valueSource(ctx context.Context, rec *record.Record, care bool) (found source, err error) {
	var f frame
	switch {
	case d.pinned != nil:
		if found, err = d.possiblyFramed(ctx, rec, shape.Value, nil, care); err == nil && found.writer == nil {
			if d.pinned.err != nil {
				return source{}, badRecord(shape.Value, d.pinned.err)
			}
			found = source{writer: d.pinned.only, payload: rec.Value}
		}
	case f.read(rec, shape.Value):
		found.writer, found.payload, err = d.resolver.resolve(ctx, &f, shape.Value)
		found.prefixed = !f.inHeader
	default:
		return d.unwrap(rec.Value, care), nil
	}
	if found.writer != nil && found.writer.untyped {
		found.writer = nil
	}
	return found, err
}

// possiblyFramed is for data that may start like a schema id by chance. It returns no bad record.
func (d *Decoder) possiblyFramed(ctx context.Context, rec *record.Record, side shape.Side, table []column.Field, care bool) (source, error) {
	var f frame
	if !f.read(rec, side) {
		return source{}, nil
	}
	if likely, err := d.resolver.isLikely(ctx, &f, d.options.Topic, side); !likely {
		return source{}, err
	}
	if side == shape.Key && !f.inHeader {
		if owned, err := d.claims.ownsKey(ctx, f.ref.id, rec, table); !owned {
			return source{}, err
		}
	}
	w, payload, err := d.resolver.resolve(ctx, &f, side)
	if err != nil {
		if isBad(err) {
			err = nil
		}
		return source{}, err
	}
	if care {
		if _, fault := w.decodeAlone(payload); fault != nil {
			w = nil
		}
	}
	return source{writer: w, payload: payload, guessed: !care}, nil
}

func (d *Decoder) unwrap(data []byte, care bool) source {
	var schema, payload []byte
	var wrapped bool
	if care {
		schema, payload, wrapped = d.unwrapper.UnwrapSlowly(data)
	} else {
		schema, payload, wrapped = d.unwrapper.Unwrap(data)
	}
	if !wrapped {
		return source{payload: data}
	}
	if schema == nil {
		return source{payload: payload}
	}
	if w := d.connectWriter(schema); w != nil {
		return source{writer: w, payload: payload, guessed: !care}
	}
	return source{payload: data}
}

// connectWriter returns nil for a member that is only called "schema".
func (d *Decoder) connectWriter(text []byte) *writer {
	if bytes.Equal(text, d.lastConnect.text) {
		return d.lastConnect.writer
	}
	w, known := d.connect[string(text)]
	if !known {
		if schema, err := json.ParseConnect(text); err == nil {
			w = &writer{compiler: schema, isJSON: true}
		}
		// The texts come from records, so their size is bounded as well as their number.
		if d.connectBytes += len(text); len(d.connect) >= maxParsed || d.connectBytes > maxConnectBytes {
			clear(d.connect)
			d.connectBytes = len(text)
		}
		d.connect[string(text)] = w
	}
	d.lastConnect.text, d.lastConnect.writer = append(d.lastConnect.text[:0], text...), w
	return w
}

const maxConnectBytes = 4 << 20
