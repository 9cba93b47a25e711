package decode

import (
	"encoding/binary"

	"tarn/internal/decode/shape"
	"tarn/internal/record"
)

// Confluent's serializers name a schema by a magic byte and then an id or a GUID,
// either at the start of the data or in one of these headers.
const (
	idMagic   = 0
	guidMagic = 1
	idSize    = 1 + 4
	guidSize  = 1 + 16

	keyHeader   = "__key_schema_id"
	valueHeader = "__value_schema_id"
)

// schemaRef names a registered schema by its id or by its GUID.
type schemaRef struct {
	id     uint32
	byGUID bool
	guid   [16]byte
}

// frame is a key or value that names its schema.
type frame struct {
	ref schemaRef
	// rest follows the name, and for Protobuf starts with the message's indexes.
	rest []byte
	// inHeader says that rest ends with the header, and the payload is the whole of data.
	inHeader bool
	data     []byte
}

func dataOf(rec *record.Record, side shape.Side) []byte {
	if side == shape.Key {
		return rec.Key
	}
	return rec.Value
}

// schemaHeader returns the value of the last header that names the key's or value's schema, or nil.
func schemaHeader(rec *record.Record, side shape.Side) []byte {
	name := valueHeader
	if side == shape.Key {
		name = keyHeader
	}
	for i := len(rec.Headers) - 1; i >= 0; i-- {
		if string(rec.Headers[i].Key) == name {
			return rec.Headers[i].Value
		}
	}
	return nil
}

// read reports whether the key or value names a schema.
func (f *frame) read(rec *record.Record, side shape.Side) bool {
	f.data, f.inHeader = dataOf(rec, side), false
	if f.data == nil {
		return false
	}
	if f.inHeader = f.readName(schemaHeader(rec, side), true); f.inHeader {
		return true
	}
	// Too many binary keys start with a 1 to take that for a GUID.
	return f.readName(f.data, side == shape.Value)
}

func (f *frame) readName(text []byte, allowGUID bool) bool {
	switch {
	case len(text) >= idSize && text[0] == idMagic:
		f.ref, f.rest = schemaRef{id: binary.BigEndian.Uint32(text[1:])}, text[idSize:]
	case len(text) >= guidSize && text[0] == guidMagic && allowGUID:
		f.ref, f.rest = schemaRef{byGUID: true, guid: [16]byte(text[1:])}, text[guidSize:]
	default:
		return false
	}
	return true
}
