package parquet

import (
	"encoding/binary"
)

// Types of Thrift's compact protocol, in which Parquet keeps page headers and the footer.
const (
	thriftStop   = 0
	thriftTrue   = 1
	thriftFalse  = 2
	thriftI16    = 4
	thriftI32    = 5
	thriftI64    = 6
	thriftBinary = 8
	thriftList   = 9
	thriftStruct = 12

	// thriftLongList in a list's header says that its length follows.
	thriftLongList = 15
)

// thriftWriter appends the fields of a struct. Their ids must rise, by at most 15 at a time.
type thriftWriter struct {
	data   []byte
	lastID int
}

func (t *thriftWriter) field(id int, kind byte) {
	t.data = append(t.data, byte(id-t.lastID)<<4|kind)
	t.lastID = id
}

func (t *thriftWriter) boolean(id int, value bool) {
	if value {
		t.field(id, thriftTrue)
	} else {
		t.field(id, thriftFalse)
	}
}

func (t *thriftWriter) i32(id, value int) {
	t.field(id, thriftI32)
	t.number(int64(value))
}

func (t *thriftWriter) i64(id int, value int64) {
	t.field(id, thriftI64)
	t.number(value)
}

func (t *thriftWriter) binary(id int, value string) {
	t.field(id, thriftBinary)
	t.text(value)
}

func (t *thriftWriter) structure(id int, fields func()) {
	t.field(id, thriftStruct)
	t.element(fields)
}

// list starts a list, whose elements follow by number, text or element.
func (t *thriftWriter) list(id int, kind byte, length int) {
	t.field(id, thriftList)
	t.data = append(t.data, byte(min(length, thriftLongList))<<4|kind)
	if length >= thriftLongList {
		t.data = binary.AppendUvarint(t.data, uint64(length))
	}
}

func (t *thriftWriter) number(value int64) { t.data = binary.AppendVarint(t.data, value) }

func (t *thriftWriter) text(value string) {
	t.data = append(binary.AppendUvarint(t.data, uint64(len(value))), value...)
}

func (t *thriftWriter) element(fields func()) {
	outer := t.lastID
	t.lastID = 0
	fields()
	t.data, t.lastID = append(t.data, thriftStop), outer
}

// noFields is the body of an empty struct.
func noFields() {}

// thriftReader reads what thriftWriter writes. After malformed input it gives zeros, and failed is set.
type thriftReader struct {
	data   []byte
	failed bool
	// kind is the type of the next value, and thriftStop once that has been read.
	kind  byte
	depth int
}

func (t *thriftReader) fail() { t.data, t.failed = nil, true }

func (t *thriftReader) take(size uint64) []byte {
	if size > uint64(len(t.data)) {
		t.fail()
		return nil
	}
	taken := t.data[:size]
	t.data = t.data[size:]
	return taken
}

func (t *thriftReader) header() (high int, kind byte) {
	if b := t.take(1); b != nil {
		return int(b[0] >> 4), b[0] & 15
	}
	return 0, thriftStop
}

func (t *thriftReader) unsigned() uint64 {
	value, size := binary.Uvarint(t.data)
	if size <= 0 {
		t.fail()
		return 0
	}
	t.data = t.data[size:]
	return value
}

func (t *thriftReader) i64() int64 {
	t.kind = thriftStop
	zigzag := t.unsigned()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (t *thriftReader) i32() int { return int(int32(t.i64())) }

func (t *thriftReader) boolean() bool { return t.kind == thriftTrue }

func (t *thriftReader) binary() []byte {
	t.kind = thriftStop
	return t.take(t.unsigned())
}

// structure calls read with each field's id, and skips the fields that it leaves unread.
func (t *thriftReader) structure(read func(id int)) {
	for id := 0; ; {
		step, kind := t.header()
		if kind == thriftStop {
			t.kind = thriftStop
			return
		}
		if id += step; step == 0 {
			id = t.i32()
		}
		t.kind = kind
		read(id)
		t.skip()
	}
}

// list calls read for each element, and skips those that it leaves unread.
func (t *thriftReader) list(read func(index int)) {
	length, kind := t.header()
	if length == thriftLongList {
		length = int(min(t.unsigned(), uint64(len(t.data)+1)))
	}
	for i := 0; i < length && !t.failed; i++ {
		t.kind = kind
		read(i)
		t.skip()
	}
	t.kind = thriftStop
}

func (t *thriftReader) skip() {
	const maxDepth = 16
	if t.depth++; t.depth > maxDepth {
		t.fail()
	}
	switch t.kind {
	case thriftStop, thriftTrue, thriftFalse:
	case thriftI16, thriftI32, thriftI64:
		t.i64()
	case thriftBinary:
		t.binary()
	case thriftList:
		t.list(func(int) {})
	case thriftStruct:
		t.structure(func(int) {})
	default:
		t.fail()
	}
	t.depth--
}
