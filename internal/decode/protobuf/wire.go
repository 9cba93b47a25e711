package protobuf

import (
	"encoding/binary"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

var errWire = errors.New("a field is cut short, or its tag or length is not valid")

// value is one field as the wire has it. Readers return a negative position for data that does not hold one.
type value struct {
	number  protowire.Number
	wire    protowire.Type
	bits    uint64
	content []byte
}

func readVarint(data []byte, pos int) (uint64, int) {
	var n uint64
	for shift := uint(0); shift < 64 && uint(pos) < uint(len(data)); shift += 7 {
		b := data[pos]
		pos++
		n |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			if shift == 63 && b > 1 {
				break
			}
			return n, pos
		}
	}
	return 0, -1
}

func (v *value) readField(data []byte, pos int) int {
	tag, pos := readVarint(data, pos)
	if pos < 0 || tag>>3 == 0 || tag>>3 > uint64(protowire.MaxValidNumber) {
		return -1
	}
	v.number, v.wire = protowire.Number(tag>>3), protowire.Type(tag&7)
	return v.read(data, pos)
}

// read reads a value of v's wire type.
func (v *value) read(data []byte, pos int) int {
	switch left := len(data) - pos; {
	case v.wire == protowire.VarintType:
		v.bits, pos = readVarint(data, pos)
		return pos
	case v.wire == protowire.BytesType:
		size, pos := readVarint(data, pos)
		if pos < 0 || size > uint64(len(data)-pos) {
			return -1
		}
		v.content = data[pos : pos+int(size)]
		return pos + int(size)
	case v.wire == protowire.Fixed64Type && left >= 8:
		v.bits = binary.LittleEndian.Uint64(data[pos:])
		return pos + 8
	case v.wire == protowire.Fixed32Type && left >= 4:
		v.bits = uint64(binary.LittleEndian.Uint32(data[pos:]))
		return pos + 4
	case v.wire == protowire.StartGroupType:
		var size int
		if v.content, size = protowire.ConsumeGroup(v.number, data[pos:]); size >= 0 {
			return pos + size
		}
	}
	return -1
}

// takes reports whether a wire type is the field's, packed or not. With another, the field counts as unknown.
func (f *fieldType) takes(wire protowire.Type) bool { return wire == f.wire || f.isPacked(wire) }

func (f *fieldType) isPacked(wire protowire.Type) bool {
	return f.repeated && wire == protowire.BytesType && f.wire != protowire.BytesType && f.wire != protowire.StartGroupType
}

// integer returns the value of an integer of any kind that fits a long, or of a bool.
func integer(kind protoreflect.Kind, bits uint64) int64 {
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind, protoreflect.EnumKind:
		return int64(int32(bits))
	case protoreflect.Uint32Kind:
		return int64(uint32(bits))
	case protoreflect.Sint32Kind:
		return protowire.DecodeZigZag(uint64(uint32(bits)))
	case protoreflect.Sint64Kind:
		return protowire.DecodeZigZag(bits)
	case protoreflect.BoolKind:
		return int64(min(bits, 1))
	default:
		return int64(bits)
	}
}
