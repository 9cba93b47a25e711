package json

import (
	"encoding/binary"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
)

// This file decodes many objects at once, a member at a time, in the order that the producer writes them.
// A member that is unknown or out of turn stays unread, which fails the run.

// DecodeRun implements cell.RunProgram.
func (p *program) DecodeRun(r *cell.Run, values []*cell.Cursor, columns []*column.Vector, slot int) bool {
	if p.root.code != opObject || p.root.column != shape.Inline {
		return false
	}
	p.row, p.err, p.looks = &r.Row, nil, 0
	for _, c := range values {
		// An empty record is kept raw.
		if p.data = c.Data[:c.End]; p.at(c.At) != '{' || p.at(p.space(c.At+1)) == '}' {
			return false
		}
		p.looks += c.End - c.At
	}
	if !p.objects(r, p.root, values, columns, slot, 0) {
		return false
	}
	for _, c := range values {
		c.At = skipSpace(c.Data[:c.End], c.At)
	}
	return cell.Finished(values)
}

// objects decodes the object that each value is at.
func (p *program) objects(r *cell.Run, n *node, values []*cell.Cursor, columns []*column.Vector, slot, depth int) bool {
	var starts [cell.MaxRun]int
	for i, c := range values {
		starts[i], c.At = c.At, skipSpace(c.Data, c.At+1)
	}
	if n.order == nil {
		p.learnAll(n, values, starts[:], depth)
	}
	for i := range n.order {
		if p.looks -= len(values); p.looks < 0 || !p.takeTurn(r, &n.order[i], values, columns, slot, depth) {
			return false
		}
	}
	for i, c := range values {
		if byteAt(c.Data, c.At) != '}' {
			p.learnAll(n, values[i:], starts[i:], depth)
			return false
		}
		c.At++
	}
	return true
}

// takeTurn decodes one member of the values that have it next.
func (p *program) takeTurn(r *cell.Run, t *turn, values []*cell.Cursor, columns []*column.Vector, slot, depth int) bool {
	valid, present, ok := t.present(r.Subset(depth), values)
	if !ok || len(present) == 0 {
		return ok
	}
	n := t.node
	if n == nil {
		return false
	}
	if n.column >= 0 {
		columns[n.column].Seek(slot)
	}
	numbers, ends := r.Numbers[:len(present)], r.Ends[:len(present)]
	switch {
	case n.code == opString && plainStrings(columns[n.column], valid, numbers, ends, present):
		return passCommas(present, ends)
	case (n.code == opLong || n.code == opDouble) && plainNumbers(numbers, ends, present, n.code == opDouble),
		n.code == opBoolean && booleans(numbers, ends, present):
		copy(columns[n.column].ExtendNumbers(valid, len(present)), numbers)
		return passCommas(present, ends)
	case n.code == opObject && n.column >= 0 && allStartWith(present, '{'):
		v := columns[n.column]
		ok = p.objects(r, n, present, v.Children, v.BeginStructs(valid, len(present)), depth+1)
	default:
		ok = p.decodeEach(n, valid, values, columns, slot, depth)
	}
	for i, c := range present {
		ends[i] = c.At
	}
	return ok && passCommas(present, ends)
}

// present finds the values whose next member is this one, and passes over its key, or over all of it if it is null.
func (t *turn) present(subset *cell.Subset, values []*cell.Cursor) (valid []byte, present []*cell.Cursor, ok bool) {
	valid = subset.Valid[:len(values)]
	if t.passKeys(valid, values) {
		return valid, values, true
	}
	count := 0
	for i, c := range values {
		if valid[i] == 0 {
			continue
		}
		if c.At = skipSpace(c.Data, c.At); byteAt(c.Data, c.At) != 'n' {
			subset.Present[uint(count)%cell.MaxRun] = c
			count++
		} else if valid[i] = 0; !hasWord(c.Data, c.At, "null") {
			return nil, nil, false
		} else if c.At = nextMember(c.Data, c.At+len("null")); c.At < 0 {
			return nil, nil, false
		}
	}
	return valid, subset.Present[:count], true
}

// decodeEach takes one member from each value in turn.
func (p *program) decodeEach(n *node, valid []byte, values []*cell.Cursor, columns []*column.Vector, slot, depth int) bool {
	for i, c := range values {
		if valid[i] == 0 {
			continue
		}
		p.data, p.depth = c.Data[:c.End], depth+1
		if c.At = p.value(n, c.At, columns, slot+i); c.At < 0 {
			return false
		}
	}
	return true
}

// passCommas moves each cursor to the member that follows a value with this end.
func passCommas(values []*cell.Cursor, ends []int) bool {
	ends = ends[:len(values)]
	for i, c := range values {
		if end := ends[i]; end+2 <= len(c.Data) && binary.LittleEndian.Uint16(c.Data[end:end+2]) == ','|'"'<<8 {
			c.At = end + 1
		} else if c.At = nextMember(c.Data, end); c.At < 0 {
			return false
		}
	}
	return true
}

// nextMember goes from the end of a member's value to the next key, or to the object's closing brace.
func nextMember(data []byte, pos int) int {
	switch pos = skipSpace(data, pos); byteAt(data, pos) {
	case '}':
		return pos
	case ',':
		if pos = skipSpace(data, pos+1); byteAt(data, pos) == '"' {
			return pos
		}
	}
	return failed
}
