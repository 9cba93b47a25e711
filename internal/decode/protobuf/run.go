package protobuf

import (
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
)

func (p *program) Decode(row *cell.Row, data []byte, columns []*column.Vector, slot int) error {
	err := p.root.store(row, &value{content: data}, columns, slot)
	if p.root.column != shape.Inline {
		cell.Label(row, 0, shape.ValueName)
		row.Close(0)
	}
	return err
}

// decode is the hot loop. A field may come again and in any order: seeking a column back to the
// slot makes the last scalar win, and a column that is already past the slot is continued.
func (b *body) decode(row *cell.Row, data []byte, columns []*column.Vector, slot int) error {
	var v value
	for pos := 0; pos < len(data); {
		var o *op
		if tag, next := readVarint(data, pos); tag < uint64(len(b.direct)) && b.direct[tag] != nil {
			o = b.direct[tag]
			v.number, v.wire = o.number, o.wire
			pos = v.read(data, next)
		} else if pos = v.readField(data, pos); pos >= 0 {
			if o = b.byNumber[v.number]; o == nil || !o.takes(v.wire) {
				row.NeedsRaw = true
				continue
			}
		}
		var err error
		switch {
		case pos < 0:
			return errWire
		case o.simple:
			to := columns[o.column]
			to.Seek(slot)
			err = o.storeScalar(&v, to)
		case o.code != opSkip:
			pos, err = b.storeField(row, o, &v, data, pos, columns, slot)
		}
		if err != nil {
			return fmt.Errorf("in %s: %w", o.name, err)
		}
	}
	return b.complete(row, columns, slot)
}

// complete gives absent fields their zero values, and drops maps' overwritten entries.
func (b *body) complete(row *cell.Row, columns []*column.Vector, slot int) error {
	for _, o := range b.implicit {
		if o.container == nil && columns[o.column].Len() > slot {
			continue
		}
		if err := o.fillAbsent(row, columns, slot); err != nil {
			return err
		}
	}
	for _, o := range b.maps {
		if err := o.dropOverwritten(row, columns); err != nil {
			return err
		}
	}
	return nil
}

func (o *op) fillAbsent(row *cell.Row, columns []*column.Vector, slot int) error {
	if o.container != nil {
		if list := columns[o.container.Column]; list.Len() <= slot {
			list.Seek(slot)
			list.EndList()
		}
	} else if columns[o.column].Len() <= slot {
		return o.store(row, &value{bits: o.zero}, columns, slot)
	}
	return nil
}

func (o *op) dropOverwritten(row *cell.Row, columns []*column.Vector) error {
	entries := columns[o.container.Column]
	// A message that comes in many parts has its maps checked again for each.
	if !row.Spend(entries.Children[0].Len()-int(entries.Offsets[len(entries.Offsets)-2]), 1) {
		return cell.ErrTooLarge
	}
	row.Deduplicate(entries)
	return nil
}

func (b *body) storeField(row *cell.Row, o *op, v *value, data []byte, pos int, columns []*column.Vector, slot int) (int, error) {
	var err error
	mark, name := len(row.Rescued), o.name
	switch {
	case o.container != nil:
		pos, err = o.storeRun(row, v, data, pos, columns[o.container.Column], slot)
	case o.group != nil:
		group := columns[o.group.Column]
		if group.Len() <= slot || group.Children[o.column].Len() < group.Present() {
			group.Seek(slot)
			group.BeginStruct()
		}
		err = o.store(row, v, group.Children, group.Present()-1)
		cell.Label(row, mark, name)
		row.Close(mark)
		name = o.oneof
	default:
		err = o.store(row, v, columns, slot)
	}
	if b.labelled {
		cell.Label(row, mark, name)
	}
	return pos, err
}

// storeRun adds v, and the values of the same field straight after it, to a list or map.
func (o *op) storeRun(row *cell.Row, v *value, data []byte, pos int, list *column.Vector, slot int) (int, error) {
	if list.Len() <= slot {
		list.Seek(slot)
		list.EndList()
	}
	start := len(row.Rescued)
	for {
		if err := o.storeElements(row, v, list); err != nil {
			return 0, err
		}
		tag, next := readVarint(data, pos)
		if next < 0 || tag != uint64(v.number)<<3|uint64(v.wire) {
			row.Close(start)
			return pos, nil
		}
		if pos = v.read(data, next); pos < 0 {
			return 0, errWire
		}
	}
}

func (o *op) storeElements(row *cell.Row, v *value, list *column.Vector) error {
	if !o.isPacked(v.wire) {
		return o.storeElement(row, v, list)
	}
	element := value{wire: o.wire}
	for pos := 0; pos < len(v.content); {
		if pos = element.read(v.content, pos); pos < 0 {
			return errWire
		}
		if err := o.storeElement(row, &element, list); err != nil {
			return err
		}
	}
	return nil
}

func (o *op) storeElement(row *cell.Row, v *value, list *column.Vector) (err error) {
	if !row.Spend(1, o.container.Width-1) {
		return cell.ErrTooLarge
	}
	last, mark := len(list.Offsets)-1, len(row.Rescued)
	slot := int(list.Offsets[last])
	if !o.isMap {
		err = o.store(row, v, list.Children, slot)
		row.LabelIndex(mark, slot-int(list.Offsets[last-1]))
	} else if err = o.body.decode(row, v.content, list.Children, slot); err == nil && len(row.Rescued) != mark {
		cell.Label(row, mark, cell.KeyText(nil, list.Children[0], slot))
	}
	list.Offsets[last]++
	return err
}

// store writes one value to its column's slot.
func (o *op) store(row *cell.Row, v *value, columns []*column.Vector, slot int) error {
	if o.code == opMessage {
		return o.storeMessage(row, v.content, columns, slot)
	}
	to := columns[o.column]
	if o.code < opSkip {
		to.Seek(slot)
		if o.code == opIntegerAsDouble {
			row.Integer(o.to, columns, slot, integer(o.kind, v.bits))
			return nil
		}
		return o.storeScalar(v, to)
	}
	if to.Len() > slot {
		// The parts of a message should merge, but this kind is stored whole and the last part wins.
		row.NeedsRaw = true
	}
	to.Seek(slot)
	return o.storeWellKnown(row, v.content, columns, slot)
}

func (o *op) storeMessage(row *cell.Row, data []byte, columns []*column.Vector, slot int) error {
	if o.column != shape.Inline && columns[o.column].Len() > slot {
		if !row.Spend(1, o.to.Width) {
			return cell.ErrTooLarge
		}
		columns, slot = columns[o.column].Children, columns[o.column].Present()-1
	} else {
		if o.column != shape.Inline {
			columns[o.column].Seek(slot)
		}
		columns, slot = row.BeginStruct(o.column, columns, slot)
	}
	mark := len(row.Rescued)
	err := o.body.decode(row, data, columns, slot)
	row.Close(mark)
	return err
}

func (o *op) storeScalar(v *value, to *column.Vector) error {
	switch o.code {
	case opString:
		if !utf8.Valid(v.content) {
			return cell.ErrNotUTF8
		}
		to.AppendBytes(v.content)
	case opBytes:
		to.AppendBytes(v.content)
	case opInteger:
		to.AppendInt(integer(o.kind, v.bits))
	case opDouble:
		to.AppendInt(int64(v.bits))
	case opFloat:
		to.AppendFloat(float64(math.Float32frombits(uint32(v.bits))))
	case opUnsigned:
		m := cell.Magnitude{Low: v.bits}
		for range o.to.Scale {
			m = m.Shift(0)
		}
		cell.AppendDecimal(to, false, m)
	default:
		to.Bytes = o.appendSymbol(to.Bytes, int32(v.bits))
		to.EndBytes()
	}
	return nil
}

// appendSymbol keeps a number that has no name as its digits.
func (o *op) appendSymbol(dst []byte, number int32) []byte {
	if uint32(number) < uint32(len(o.names)) && o.names[number] != "" {
		return append(dst, o.names[number]...)
	}
	if name, ok := o.symbols[number]; ok {
		return append(dst, name...)
	}
	return strconv.AppendInt(dst, int64(number), 10)
}
