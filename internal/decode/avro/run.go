package avro

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"unicode/utf8"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
)

func (p *program) Decode(row *cell.Row, data []byte, columns []*column.Vector, slot int) error {
	pos, err := run(row, p.ops, data, 0, columns, slot)
	if err == nil && pos != len(data) {
		return errTrailing
	}
	if p.ops[0].column != shape.Inline {
		cell.Label(row, 0, shape.ValueName)
		row.Close(0)
	}
	return err
}

// run is the hot loop. Common values are decoded in place, and a null costs no write at all.
func run(row *cell.Row, ops []op, data []byte, pos int, columns []*column.Vector, slot int) (int, error) {
	for i := range ops {
		o := &ops[i]
		if o.tagged {
			if pos >= len(data) {
				return 0, o.fault(cell.ErrShort)
			}
			tag := int16(data[pos])
			if pos++; tag == o.nullTag {
				continue
			} else if tag != o.valueTag {
				return 0, o.fault(errBranch)
			}
		}
		var v *column.Vector
		if o.column >= 0 {
			v = columns[o.column]
			v.Seek(slot)
		}
		switch o.code {
		case opString, opBytes:
			var size int64
			if size, pos = readLong(data, pos); pos < 0 || uint64(size) > uint64(len(data)-pos) {
				return 0, o.fault(errLength)
			}
			content := data[pos : pos+int(size)]
			if o.code == opString && !utf8.Valid(content) {
				return 0, o.fault(cell.ErrNotUTF8)
			}
			v.AppendBytes(content)
			pos += len(content)
		case opLong, opInt:
			var n int64
			if n, pos = readLong(data, pos); pos < 0 {
				return 0, o.fault(errVarint)
			}
			if o.code == opInt && n != int64(int32(n)) {
				return 0, o.fault(errIntRange)
			}
			v.AppendInt(n)
		case opDouble:
			if len(data)-pos < 8 {
				return 0, o.fault(cell.ErrShort)
			}
			v.AppendInt(int64(binary.LittleEndian.Uint64(data[pos:])))
			pos += 8
		case opFloat:
			if len(data)-pos < 4 {
				return 0, o.fault(cell.ErrShort)
			}
			v.AppendFloat(readFloat(data[pos:]))
			pos += 4
		case opBoolean:
			if pos >= len(data) || data[pos] > 1 {
				return 0, o.fault(errBoolean)
			}
			v.AppendInt(int64(data[pos]))
			pos++
		case opEnum:
			var index int
			if index, pos = readIndex(data, pos, len(o.node.Symbols)); pos < 0 {
				return 0, o.fault(errSymbol)
			}
			v.Bytes = append(v.Bytes, o.node.Symbols[index]...)
			v.EndBytes()
		default:
			mark := len(row.Rescued)
			var err error
			if pos, err = o.compound(row, data, pos, columns, slot); err != nil {
				return 0, o.fault(err)
			}
			if o.labelled {
				cell.Label(row, mark, o.to.Name)
			}
		}
	}
	return pos, nil
}

func (o *op) fault(err error) error {
	if !o.labelled {
		return err
	}
	return fmt.Errorf("in %s: %w", o.to.Name, err)
}

// compound decodes the values that may hold others or be rescued.
func (o *op) compound(row *cell.Row, data []byte, pos int, columns []*column.Vector, slot int) (int, error) {
	switch o.code {
	case opLogicalInteger:
		n, next, err := readInteger(o.node, data, pos)
		row.Integer(o.to, columns, slot, n)
		return next, err
	case opLogicalBytes:
		return o.logicalBytes(row, data, pos, columns, slot)
	case opRecord:
		return o.members(row, o.ops, data, pos, columns, slot)
	case opUnion:
		index, next := readIndex(data, pos, len(o.ops))
		if next < 0 {
			return 0, errBranch
		}
		if o.ops[index].node == nil {
			return next, nil
		}
		return o.members(row, o.ops[index:index+1], data, next, columns, slot)
	case opArray, opMap:
		return o.entries(row, data, pos, columns[o.column])
	case opText:
		v := columns[o.column]
		text := transcriber{row: row, data: data, pos: pos, out: v.Bytes}
		err := text.value(o.node, 0)
		v.Bytes = text.out
		v.EndBytes()
		return text.pos, err
	default:
		return skip(row, o.node, data, pos, 0)
	}
}

func (o *op) members(row *cell.Row, ops []op, data []byte, pos int, columns []*column.Vector, slot int) (int, error) {
	columns, slot = row.BeginStruct(o.column, columns, slot)
	mark := len(row.Rescued)
	pos, err := run(row, ops, data, pos, columns, slot)
	row.Close(mark)
	return pos, err
}

func (o *op) entries(row *cell.Row, data []byte, pos int, v *column.Vector) (int, error) {
	first := v.Children[0].Len()
	slot, start := first, len(row.Rescued)
	for {
		var count int
		if count, pos = readBlock(data, pos); pos < 0 {
			return 0, errVarint
		}
		if count == 0 {
			break
		}
		if !row.Spend(count, o.to.Width-1) {
			return 0, cell.ErrTooLarge
		}
		for end := slot + count; slot < end; slot++ {
			mark := len(row.Rescued)
			var err error
			if pos, err = run(row, o.ops, data, pos, v.Children, slot); err != nil {
				return 0, err
			}
			if o.code == opArray {
				row.LabelIndex(mark, slot-first)
			} else {
				cell.Label(row, mark, v.Children[0].BytesAt(slot))
			}
		}
	}
	row.Close(start)
	v.Children[len(v.Children)-1].Seek(slot)
	v.EndList()
	if o.code == opMap && row.Deduplicate(v) {
		row.NeedsRaw = true
	}
	return pos, nil
}

func (o *op) logicalBytes(row *cell.Row, data []byte, pos int, columns []*column.Vector, slot int) (int, error) {
	t := o.to.Type
	if t.Logical == shape.VariableDecimal {
		unscaled, scale, next, err := readVariableDecimal(o.node, data, pos)
		if err != nil {
			return 0, err
		}
		return next, row.Decimal(columns[o.column], unscaled, int(scale))
	}
	content, next, err := readContent(o.node, data, pos)
	if err != nil {
		return 0, err
	}
	switch {
	case t.Logical == shape.Unscaled:
		err = row.Decimal(columns[o.column], content, t.Scale)
	case t.Logical == shape.ISOInstant:
		row.ISOInstant(o.to, columns, slot, content)
	case t.Kind == column.String:
		appendUUID(columns[o.column], content)
	case t.Kind == column.Struct:
		o.duration(row, content, columns, slot)
	default:
		columns[o.column].AppendBytes(content)
	}
	return next, err
}

func appendUUID(v *column.Vector, id []byte) {
	for i, part := range [...][]byte{id[:4], id[4:6], id[6:8], id[8:10], id[10:]} {
		if i > 0 {
			v.Bytes = append(v.Bytes, '-')
		}
		v.Bytes = hex.AppendEncode(v.Bytes, part)
	}
	v.EndBytes()
}

func (o *op) duration(row *cell.Row, content []byte, columns []*column.Vector, slot int) {
	columns, slot = row.BeginStruct(o.column, columns, slot)
	for i := range o.to.Members {
		part := columns[o.to.Members[i].Column]
		part.Seek(slot)
		part.AppendInt(int64(binary.LittleEndian.Uint32(content[4*i:])))
	}
}
