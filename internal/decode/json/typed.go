package json

import (
	"encoding/base64"
	"errors"
	"math"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
)

var errMapEntry = errors.New("a map's entry is not a pair of a key of the declared type and a value")

// uncommon decodes what the hot path leaves: escaped strings, and the types that only a schema can declare.
func (p *program) uncommon(n *node, pos int, columns []*column.Vector, slot int) int {
	switch c := p.at(pos); {
	case n.code == opSkip:
		return p.skip(pos)
	case n.code == opUnion:
		return p.union(n, pos, columns, slot)
	case n.code == opText:
		end := p.skip(pos)
		if end >= 0 {
			columns[n.column].AppendBytes(p.data[pos:end])
		}
		return end
	case n.code == opMap && (c == '{' || (c == '[' && p.holdsPairs(pos))):
		return p.entries(n, pos, columns[n.column])
	case n.code == opVariableDecimal && c == '{':
		return p.variableDecimal(pos, columns[n.column])
	case n.code == opFloat && startsNumber(c):
		return p.float(pos, columns[n.column], 32)
	case startsNumber(c):
		var parsed number
		if end := p.number(pos, &parsed); end < 0 || p.fromNumber(n, &parsed, columns, slot) {
			return end
		}
	case c == '"':
		if content, end, exact := p.text(pos); end < 0 || (exact && p.fromString(n, content, columns, slot)) {
			return p.unlessFailed(end)
		}
	}
	return p.rescue(pos)
}

func (p *program) unlessFailed(pos int) int {
	if p.err != nil {
		return failed
	}
	return pos
}

func (p *program) fromNumber(n *node, parsed *number, columns []*column.Vector, slot int) bool {
	switch {
	case n.code == opInteger:
		long, ok := parsed.long()
		if ok = ok && (n.to.Type.Kind != column.Int || long == int64(int32(long))); ok {
			p.row.Integer(n.to, columns, slot, long)
		}
		return ok
	case n.code == opDecimal && n.to.Kind == column.Decimal:
		m, ok := parsed.scaled(n.to.Precision, n.to.Scale)
		if ok {
			cell.AppendDecimal(columns[n.column], parsed.negative, m)
		}
		return ok
	case n.code == opDecimal:
		columns[n.column].AppendBytes(parsed.text)
		return true
	default:
		return false
	}
}

// nonNumbers are how Kafka Connect writes the floats that JSON has no number for.
var nonNumbers = map[string]float64{"NaN": math.NaN(), "Infinity": math.Inf(1), "-Infinity": math.Inf(-1)}

func (p *program) fromString(n *node, content []byte, columns []*column.Vector, slot int) bool {
	switch {
	case n.code == opString:
		columns[n.column].AppendBytes(content)
	case n.code == opInstant:
		p.row.ISOInstant(n.to, columns, slot, content)
	case p.inferred:
		return false
	case n.code == opBase64 && p.decodeBase64(content):
		columns[n.column].AppendBytes(p.binary)
	case n.code == opDecimal && len(content) > 0 && p.decodeBase64(content):
		p.err = p.row.Decimal(columns[n.column], p.binary, n.to.Type.Scale)
	case (n.code == opDouble || n.code == opFloat) && nonNumbers[string(content)] != 0:
		columns[n.column].AppendFloat(nonNumbers[string(content)])
	default:
		return false
	}
	return true
}

func (p *program) decodeBase64(content []byte) bool {
	var err error
	p.binary, err = base64.StdEncoding.AppendDecode(p.binary[:0], content)
	return err == nil
}

// variableDecimal decodes Debezium's {"scale": 2, "value": "base64"}.
func (p *program) variableDecimal(pos int, v *column.Vector) int {
	var scale int64
	var hasScale, hasValue, hasOther bool
	end := p.members(pos, func(key, value int) int {
		name, _, _ := p.text(key)
		switch c := p.at(value); {
		case string(name) == "scale" && startsNumber(c):
			var parsed number
			if p.number(value, &parsed) >= 0 {
				scale, hasScale = parsed.long()
			}
		case string(name) == "value" && c == '"':
			content, _, _ := p.text(value)
			hasValue = p.decodeBase64(content)
		default:
			hasOther = true
		}
		return p.skip(value)
	})
	if end < 0 {
		return failed
	}
	if !hasScale || !hasValue || hasOther || scale != int64(int32(scale)) {
		return p.rescue(pos)
	}
	p.err = p.row.Decimal(v, p.binary, int(scale))
	return p.unlessFailed(end)
}

func (p *program) holdsPairs(pos int) bool {
	c := p.at(p.space(pos + 1))
	return c == '[' || c == '{' || c == ']'
}

// entries decodes a map from an object, or from an array of pairs as Kafka Connect writes other keys than strings.
func (p *program) entries(n *node, pos int, v *column.Vector) int {
	row, keys := p.row, v.Children[0]
	first, start := keys.Len(), len(row.Rescued)
	isObject := p.at(pos) == '{'
	if isObject && n.children[0].code != opString {
		return p.rescue(pos)
	}
	entry := func(key, value int) int {
		if !row.Spend(1, n.to.Width) {
			return p.fail(cell.ErrTooLarge)
		}
		slot, mark := keys.Len(), len(row.Rescued)
		if isObject {
			name, _, exact := p.text(key)
			row.NeedsRaw = row.NeedsRaw || !exact
			keys.AppendBytes(name)
		} else if p.value(n.children[0], key, v.Children, slot) < 0 || keys.IsNull(slot) || len(row.Rescued) != mark {
			return p.fail(errMapEntry)
		}
		end := p.value(n.children[1], value, v.Children, slot)
		if isObject {
			cell.Label(row, mark, keys.BytesAt(slot))
		} else {
			row.LabelIndex(mark, slot-first)
		}
		return end
	}
	if isObject {
		pos = p.members(pos, entry)
	} else {
		pos = p.elements(pos, func(pos int) int { return p.pair(pos, entry) })
	}
	if pos < 0 {
		return failed
	}
	row.Close(start)
	v.Children[1].Seek(keys.Len())
	v.EndList()
	row.NeedsRaw = row.Deduplicate(v) || row.NeedsRaw
	return pos
}

// pair passes [key, value] or {"key": …, "value": …} to entry.
func (p *program) pair(pos int, entry func(key, value int) int) int {
	var parts [2]int
	count, end := 0, failed
	part := func(index, pos int) int {
		if count++; index < 0 || index >= len(parts) {
			return p.fail(errMapEntry)
		}
		parts[index] = pos
		return p.skip(pos)
	}
	switch p.at(pos) {
	case '[':
		end = p.elements(pos, func(pos int) int { return part(count, pos) })
	case '{':
		end = p.members(pos, func(key, value int) int { return part(p.keyIndex(key, "key", "value"), value) })
	default:
	}
	if p.err == nil && (count != len(parts) || parts[0] == 0 || parts[1] == 0) {
		return p.fail(errMapEntry)
	}
	if end < 0 || entry(parts[0], parts[1]) < 0 {
		return failed
	}
	return end
}

// keyIndex returns which of the names a key is, or -1.
func (s *scanner) keyIndex(key int, names ...string) int {
	text, _, _ := s.text(key)
	for i, name := range names {
		if name == string(text) {
			return i
		}
	}
	return -1
}
