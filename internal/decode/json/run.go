package json

import (
	"unicode/utf8"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
)

// program holds its scanner and learns the order of keys, so it serves one goroutine.
type program struct {
	scanner
	root *node
	row  *cell.Row
	// inferred says that any value may be the root, and mayRetype which long columns may become doubles.
	inferred  bool
	mayRetype func(fieldID int) bool
	binary    []byte
	// looks is how often a run may still look for a member: once for each of its bytes, since sparse objects go faster singly.
	looks int
	// orderSize counts the bytes of the turns in all the nodes.
	orderSize int
}

func (p *program) Decode(row *cell.Row, data []byte, columns []*column.Vector, slot int) error {
	p.row = row
	pos := p.start(data)
	switch c := p.at(pos); {
	case c == 'n':
		row.NeedsRaw = true
		return p.finish(p.skip(pos))
	case p.root.column == shape.Inline && (p.root.code == opUnion || c == '{'):
		row.NeedsRaw = row.NeedsRaw || p.at(p.space(pos+1)) == '}'
		return p.finish(p.value(p.root, pos, columns, slot))
	case p.inferred:
		pos = p.named(p.root, p.root.byName[shape.ValueName], pos, columns, slot)
	default:
		pos = p.value(p.root, pos, columns, slot)
	}
	cell.Label(row, 0, shape.ValueName)
	row.Close(0)
	return p.finish(pos)
}

// value decodes a value, or rescues it and leaves its column null.
func (p *program) value(n *node, pos int, columns []*column.Vector, slot int) int {
	var v *column.Vector
	if n.column >= 0 {
		v = columns[n.column]
		v.Seek(slot)
	}
	switch c := p.at(pos); {
	case c == '"' && n.code == opString:
		end, ascii := plainEnd(p.data, pos+1)
		if content := p.data[pos+1 : end]; p.at(end) == '"' && (ascii || utf8.Valid(content)) {
			v.AppendBytes(content)
			return end + 1
		}
	case n.code == opLong && startsNumber(c):
		return p.long(n, pos, v)
	case n.code == opDouble && startsNumber(c):
		return p.float(pos, v, 64)
	case c == 'n':
		return p.literal(pos, "null")
	case c == 't' && n.code == opBoolean:
		v.AppendInt(1)
		return p.literal(pos, "true")
	case c == 'f' && n.code == opBoolean:
		v.AppendInt(0)
		return p.literal(pos, "false")
	case c == '{' && n.code == opObject:
		columns, slot = p.row.BeginStruct(n.column, columns, slot)
		return p.object(n, pos, columns, slot)
	case c == '[' && n.code == opArray:
		return p.array(n, pos, v)
	}
	return p.uncommon(n, pos, columns, slot)
}

func (p *program) rescue(pos int) int {
	end := p.skip(pos)
	if end >= 0 {
		p.row.Rescued = append(p.row.Rescued, p.data[pos:end]...)
	}
	return end
}

func (p *program) long(n *node, pos int, v *column.Vector) int {
	if size, end := accumulate(p.data, pos, 0); uint(end-pos-1) < longDigits && (p.data[pos] != '0' || end == pos+1) && !continuesNumber(p.at(end)) {
		v.AppendInt(int64(size))
		return end
	}
	var parsed number
	end := p.number(pos, &parsed)
	if end < 0 {
		return failed
	}
	if long, ok := parsed.long(); ok {
		v.AppendInt(long)
		return end
	}
	if n.retypable != 0 && p.mayRetype != nil && parsed.isFraction() && p.mayRetype(n.retypable) {
		return p.fail(cell.ErrNeedsColumns)
	}
	return p.rescue(pos)
}

func (p *program) float(pos int, v *column.Vector, bits int) int {
	var parsed number
	end := p.number(pos, &parsed)
	if end < 0 {
		return failed
	}
	if f, ok := parsed.float(bits); ok {
		v.AppendFloat(f)
		return end
	}
	return p.rescue(pos)
}

// object is the hot loop: it compares each key with the one predicted, and looks it up only on a miss.
func (p *program) object(n *node, pos int, columns []*column.Vector, slot int) int {
	data, row := p.data, p.row
	if pos = p.space(pos + 1); p.at(pos) == '}' {
		return pos + 1
	}
	p.depth++
	start, prediction := len(row.Rescued), &n.first
	for {
		key, mark, m := pos, len(row.Rescued), *prediction
		if m != nil && hasWord(data, pos, m.token) {
			pos = p.value(&m.node, p.space(pos+len(m.token)), columns, slot)
			prediction = &m.next
		} else if m, pos = p.unpredicted(n, pos, columns, slot); m != nil {
			*prediction, prediction = m, &m.next
		}
		if pos < 0 {
			return failed
		}
		if len(row.Rescued) != mark {
			p.label(mark, key)
		}
		if pos+1 < len(data) && data[pos] == ',' && data[pos+1] == '"' {
			pos++
			continue
		}
		switch pos = p.space(pos); p.at(pos) {
		case ',':
			pos = p.space(pos + 1)
		case '}':
			p.depth--
			row.Close(start)
			return pos + 1
		default:
			return p.expected(pos, "a comma or }")
		}
	}
}

func (p *program) label(mark, key int) {
	name, _, exact := p.text(key)
	p.row.NeedsRaw = p.row.NeedsRaw || !exact
	cell.Label(p.row, mark, name)
}

func (p *program) unpredicted(n *node, key int, columns []*column.Vector, slot int) (*member, int) {
	pos := p.valueAfter(key)
	if pos < 0 {
		return nil, failed
	}
	name, _, exact := p.text(key)
	m := n.byName[string(name)]
	if (!exact || (m == nil && len(name) > maxNameSize)) && n.stranger != skipStranger {
		return nil, p.rescue(pos)
	}
	return m, p.named(n, m, pos, columns, slot)
}

// named decodes the value of one of n's members, or of a stranger if m is nil.
func (p *program) named(n *node, m *member, pos int, columns []*column.Vector, slot int) int {
	switch {
	case m != nil:
		return p.value(&m.node, pos, columns, slot)
	case n.stranger == skipStranger || p.at(pos) == 'n':
		return p.skip(pos)
	case n.stranger == inferStranger && p.showsType(pos, n.depth):
		return p.fail(cell.ErrNeedsColumns)
	default:
		return p.rescue(pos)
	}
}

func (p *program) array(n *node, pos int, v *column.Vector) int {
	row, element := p.row, n.children[0]
	first := v.Children[0].Len()
	slot, start := first, len(row.Rescued)
	pos = p.elements(pos, func(pos int) int {
		if !row.Spend(1, element.to.Width) {
			return p.fail(cell.ErrTooLarge)
		}
		mark := len(row.Rescued)
		pos = p.value(element, pos, v.Children, slot)
		row.LabelIndex(mark, slot-first)
		slot++
		return pos
	})
	row.Close(start)
	v.Children[0].Seek(slot)
	v.EndList()
	return pos
}
