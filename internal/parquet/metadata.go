package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"tarn/internal/column"
)

// The numbers in this file are the field ids of parquet.thrift.

var errCorrupt = errors.New("the Parquet file is damaged, or Tarn did not write it")

// storedField is a field as a file has it.
type storedField struct {
	column.Field
	// def and rep are the levels of a present value. The field has a slot wherever the level reaches slotDef.
	def, rep, slotDef byte
	children          []*storedField
	leaf              int // the position among a row group's chunks, for a leaf
}

type storedChunk struct {
	offset, size, uncompressed int64
	entries, nulls             int64
	stringBytes                int64
}

type storedGroup struct {
	rows   int64
	chunks []storedChunk
}

type metadata struct {
	root   *storedField
	leaves int
	rows   int64
	groups []storedGroup
}

// schemaElement is one entry of the footer's flattened schema.
type schemaElement struct {
	field    column.Field
	children int
}

func readMetadata(file io.ReaderAt, size int64) (*metadata, error) {
	footer, err := readFooter(file, size)
	if err != nil {
		return nil, err
	}
	var m metadata
	var elements []schemaElement
	t := &thriftReader{data: footer}
	t.structure(func(id int) {
		switch id {
		case 2:
			t.list(func(int) { elements = append(elements, readSchemaElement(t)) })
		case 3:
			m.rows = t.i64()
		case 4:
			t.list(func(int) { m.groups = append(m.groups, readRowGroup(t)) })
		}
	})
	if t.failed || len(elements) == 0 {
		return nil, errCorrupt
	}
	elements[0].field.Required = true
	if m.root = m.buildField(&elements, 0, 0); m.root == nil || !m.consistent(size) {
		return nil, errCorrupt
	}
	return &m, nil
}

// readFooter needs one read for most files, which matters in a bucket.
func readFooter(file io.ReaderAt, size int64) ([]byte, error) {
	const likelySize, trailerSize = 64 << 10, 8
	if size < trailerSize {
		return nil, errCorrupt
	}
	tail := make([]byte, min(size, likelySize))
	if err := readAt(file, tail, size-int64(len(tail))); err != nil {
		return nil, err
	}
	tail, trailer := tail[:len(tail)-trailerSize], tail[len(tail)-trailerSize:]
	length := int64(binary.LittleEndian.Uint32(trailer))
	if string(trailer[4:]) != magic || length > size-trailerSize {
		return nil, errCorrupt
	}
	if length <= int64(len(tail)) {
		return tail[int64(len(tail))-length:], nil
	}
	footer := make([]byte, length)
	return footer, readAt(file, footer, size-trailerSize-length)
}

func readAt(file io.ReaderAt, buffer []byte, offset int64) error {
	n, err := file.ReadAt(buffer, offset)
	switch {
	case n == len(buffer):
		return nil
	case errors.Is(err, io.EOF):
		// Callers take io.EOF for the end of the rows, so a short file must not give it.
		return fmt.Errorf("read the Parquet file: %w", io.ErrUnexpectedEOF)
	default:
		return fmt.Errorf("read the Parquet file: %w", err)
	}
}

var (
	physicalKinds = map[physical]column.Kind{
		typeBoolean: column.Boolean, typeInt32: column.Int, typeInt64: column.Long,
		typeFloat: column.Float, typeDouble: column.Double, typeBytes: column.Binary,
	}
	logicalKinds = map[int]column.Kind{
		logicalString: column.String, logicalMap: column.Map, logicalList: column.List,
		logicalDecimal: column.Decimal, logicalDate: column.Date, logicalTimestamp: column.Timestamp,
	}
)

func readSchemaElement(t *thriftReader) schemaElement {
	e := schemaElement{field: column.Field{Kind: column.Struct}}
	t.structure(func(id int) {
		switch id {
		case 1:
			e.field.Kind = physicalKinds[physical(t.i32())]
		case 3:
			e.field.Required = t.i32() == repetitionRequired
		case 4:
			e.field.Name = string(t.binary())
		case 5:
			e.children = t.i32()
		case 7:
			e.field.Scale = t.i32()
		case 8:
			e.field.Precision = t.i32()
		case 9:
			e.field.ID = t.i32()
		case 10:
			e.field.Kind = readLogicalType(t)
		}
	})
	return e
}

func readLogicalType(t *thriftReader) (kind column.Kind) {
	t.structure(func(logical int) {
		kind = logicalKinds[logical]
		t.structure(func(id int) {
			if logical == logicalTimestamp && id == 1 && t.boolean() {
				kind = column.TimestampTZ
			}
		})
	})
	return kind
}

// buildField consumes the elements of one field whose slots have these levels. It gives nil if they are malformed.
func (m *metadata) buildField(elements *[]schemaElement, def, rep int) *storedField {
	next := func() (e schemaElement) {
		if len(*elements) > 0 {
			e, *elements = (*elements)[0], (*elements)[1:]
		}
		return e
	}
	e := next()
	f := &storedField{Field: e.field, slotDef: byte(def), rep: byte(rep), leaf: m.leaves}
	if !f.Required {
		def++
	}
	f.def = byte(def)
	if f.Kind == column.List || f.Kind == column.Map {
		e, def, rep = next(), def+1, rep+1
	}
	if def >= live || !validShape(&f.Field, e.children) {
		return nil
	}
	if !f.Kind.Nested() {
		m.leaves++
	}
	for range e.children {
		child := m.buildField(elements, def, rep)
		if child == nil {
			return nil
		}
		f.children, f.Fields = append(f.children, child), append(f.Fields, child.Field)
	}
	return f
}

func validShape(field *column.Field, children int) bool {
	switch field.Kind {
	case column.Struct:
		return children > 0
	case column.List:
		return children == 1
	case column.Map:
		return children == 2
	case column.Decimal:
		return children == 0 && field.Precision > 0 && field.Precision <= maxDigits
	default:
		return children == 0 && field.Kind != ""
	}
}

func readRowGroup(t *thriftReader) (group storedGroup) {
	t.structure(func(id int) {
		switch id {
		case 1:
			t.list(func(int) {
				t.structure(func(id int) {
					if id == 3 {
						group.chunks = append(group.chunks, readChunkMetadata(t))
					}
				})
			})
		case 3:
			group.rows = t.i64()
		}
	})
	return group
}

func readChunkMetadata(t *thriftReader) (c storedChunk) {
	member := func(wanted int, value *int64) {
		t.structure(func(id int) {
			if id == wanted {
				*value = t.i64()
			}
		})
	}
	t.structure(func(id int) {
		switch id {
		case 5:
			c.entries = t.i64()
		case 6:
			c.uncompressed = t.i64()
		case 7:
			c.size = t.i64()
		case 9, 11: // the dictionary's offset, if there is one, follows that of the data
			c.offset = t.i64()
		case 12:
			member(3, &c.nulls)
		case 16:
			member(1, &c.stringBytes)
		}
	})
	return c
}

func (m *metadata) consistent(size int64) bool {
	var rows int64
	for _, group := range m.groups {
		rows += group.rows
		if group.rows <= 0 || len(group.chunks) != m.leaves {
			return false
		}
		var end int64
		for _, c := range group.chunks {
			if c.offset < end || c.size < 0 || c.size > size-c.offset || c.entries < group.rows {
				return false
			}
			end = c.offset + c.size
		}
	}
	return rows == m.rows
}
