package protobuf

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
)

// This file decodes many messages at once, a field at a time. It takes fields in the order of their numbers,
// as serializers write them. One that is unknown or out of turn stays unread, which fails the run.

// DecodeRun implements cell.RunProgram.
func (p *program) DecodeRun(r *cell.Run, values []*cell.Cursor, columns []*column.Vector, slot int) bool {
	if at := p.root.column; at != shape.Inline {
		columns[at].Seek(slot)
		columns, slot = columns[at].Children, columns[at].BeginStructs(cell.AllPresent(len(values)), len(values))
	}
	return p.root.body.decodeRun(r, values, columns, slot, 0)
}

func (b *body) decodeRun(r *cell.Run, values []*cell.Cursor, columns []*column.Vector, slot, depth int) bool {
	if b.hasOneof {
		// Its fields share a column, which must be filled row by row.
		for i, c := range values {
			if c.At > c.End || b.decode(&r.Row, c.Data[c.At:c.End], columns, slot+i) != nil {
				return false
			}
			c.At = c.End
		}
		return true
	}
	for _, o := range b.inOrder {
		var ok bool
		if o.takesRuns() {
			columns[o.column].Seek(slot)
			ok = o.fill(r, values, columns[o.column], depth)
		} else {
			ok = b.decodeEach(&r.Row, o, values, columns, slot)
		}
		if !ok {
			return false
		}
	}
	return cell.Finished(values)
}

func (o *op) takesRuns() bool {
	const lastTwoByteNumber = 1<<11 - 1
	if o.number > lastTwoByteNumber || o.container != nil || o.column < 0 {
		return false
	}
	if o.code == opMessage {
		return o.wire == protowire.BytesType && !o.implicit
	}
	return o.simple && o.code != opUnsigned && (o.wire != protowire.Fixed32Type || o.code == opFloat)
}

// decodeEach takes one field from each value in turn.
func (b *body) decodeEach(row *cell.Row, o *op, values []*cell.Cursor, columns []*column.Vector, slot int) bool {
	var v value
	for i, c := range values {
		data := c.Data[:c.End]
		for tag, _ := readVarint(data, c.At); tag>>3 == uint64(o.number); tag, _ = readVarint(data, c.At) {
			pos := v.readField(data, c.At)
			if pos < 0 || !o.takes(v.wire) {
				return false
			}
			var err error
			if c.At = pos; o.code != opSkip {
				c.At, err = b.storeField(row, o, &v, data, pos, columns, slot+i)
			}
			if err != nil {
				return false
			}
		}
		if o.code != opSkip && (o.implicit && o.fillAbsent(row, columns, slot+i) != nil || o.isMap && o.dropOverwritten(row, columns) != nil) {
			return false
		}
	}
	return true
}

// fill writes a singular field of each value to v.
func (o *op) fill(r *cell.Run, values []*cell.Cursor, v *column.Vector, depth int) bool {
	subset := r.Subset(depth)
	valid, present := o.present(subset, values)
	numbers := r.Numbers[:len(present)]
	if !o.readNumbers(numbers, present) {
		return false
	}
	if o.implicit && len(present) < len(values) {
		numbers = spread(r.Numbers[:len(values)], valid, len(present), int64(o.zero))
		valid, present = cell.AllPresent(len(values)), values
	}
	switch o.code {
	case opMessage:
		return o.fillMessages(r, present, numbers, v.Children, v.BeginStructs(valid, len(present)), depth)
	case opString, opBytes:
		return cell.Strings(v, valid, present, numbers, o.code == opString)
	case opEnum:
		ends := v.ExtendOffsets(valid, len(present))
		for i, number := range numbers {
			v.Bytes = o.appendSymbol(v.Bytes, int32(number))
			ends[i] = int32(len(v.Bytes))
		}
	case opInteger:
		out := v.ExtendNumbers(valid, len(present))
		for i, number := range numbers {
			out[i] = integer(o.kind, uint64(number))
		}
	default:
		copy(v.ExtendNumbers(valid, len(present)), numbers)
	}
	return true
}

// present finds the values whose next field is this one, and passes over its tag.
func (o *op) present(subset *cell.Subset, values []*cell.Cursor) (valid []byte, present []*cell.Cursor) {
	var encoded [2]byte
	size := binary.PutUvarint(encoded[:], protowire.EncodeTag(o.number, o.wire))
	tag, mask := binary.LittleEndian.Uint16(encoded[:]), uint16(1<<(8*size)-1)
	count, valid := 0, subset.Valid[:len(values)]
	for i, c := range values {
		var has int
		// A field takes two bytes or more.
		if c.At+2 <= c.End {
			if binary.LittleEndian.Uint16(c.Data[c.At:c.At+2])&mask == tag {
				has = 1
			}
		}
		valid[i], subset.Present[uint(count)%cell.MaxRun] = byte(has), c
		c.At, count = c.At+size&-has, count+has
	}
	return valid, subset.Present[:count]
}

// readNumbers reads the fields' values, or their lengths.
func (o *op) readNumbers(out []int64, values []*cell.Cursor) bool {
	switch o.wire {
	case protowire.Fixed64Type:
		return cell.Fixed64(out, values)
	case protowire.Fixed32Type:
		return cell.Floats(out, values)
	case protowire.BytesType:
		return cell.Lengths(out, values, false)
	default:
		return cell.Varints(out, values, false)
	}
}

// spread moves the first count numbers to the valid places, and gives the others zero.
func spread(numbers []int64, valid []byte, count int, zero int64) []int64 {
	for i := len(numbers) - 1; i >= 0; i-- {
		count -= int(valid[i])
		numbers[i] = zero ^ (zero^numbers[count])&-int64(valid[i])
	}
	return numbers
}

func (o *op) fillMessages(r *cell.Run, values []*cell.Cursor, sizes []int64, columns []*column.Vector, slot, depth int) bool {
	var ends [cell.MaxRun]int
	for i, c := range values {
		if sizes[i] < 0 || sizes[i] > int64(c.End-c.At) {
			return false
		}
		ends[i], c.End = c.End, c.At+int(sizes[i])
	}
	ok := o.body.decodeRun(r, values, columns, slot, depth+1)
	for i, c := range values {
		c.End = ends[i]
	}
	return ok
}
