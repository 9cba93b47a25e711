package avro

import (
	"encoding/binary"
	"math"
	"strconv"
	"unicode/utf8"

	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
)

// skip passes over a value.
func skip(row *cell.Row, n *node, data []byte, pos, depth int) (int, error) {
	if depth > cell.MaxDepth {
		return 0, cell.ErrTooDeep
	}
	if !row.Spend(1, 1) {
		return 0, cell.ErrTooLarge
	}
	var err error
	switch n.wire {
	case wireInt, wireLong, wireEnum:
		_, pos, err = readInteger(n, data, pos)
	case wireUnion:
		index, next := readIndex(data, pos, len(n.children))
		if next < 0 {
			return 0, errBranch
		}
		return skip(row, n.children[index], data, next, depth)
	case wireRecord:
		for i := 0; i < len(n.children) && err == nil; i++ {
			pos, err = skip(row, n.children[i], data, pos, depth+1)
		}
	case wireArray, wireMap:
		err = eachEntry(row, n, data, &pos, func([]byte) (err error) {
			pos, err = skip(row, n.children[0], data, pos, depth+1)
			return err
		})
	default:
		_, pos, err = readContent(n, data, pos)
	}
	return pos, err
}

// eachEntry calls value, which must advance pos, for each of an array's elements or a map's keys.
func eachEntry(row *cell.Row, n *node, data []byte, pos *int, value func(key []byte) error) error {
	for {
		var count int
		if count, *pos = readBlock(data, *pos); *pos < 0 {
			return errVarint
		}
		if count == 0 {
			return nil
		}
		if !row.Spend(count, 1) {
			return cell.ErrTooLarge
		}
		for range count {
			var key []byte
			if n.wire == wireMap {
				if key, *pos = readBytes(data, *pos); *pos < 0 {
					return errLength
				}
			}
			if !utf8.Valid(key) {
				return cell.ErrNotUTF8
			}
			if err := value(key); err != nil {
				return err
			}
		}
	}
}

// transcriber writes a value as JSON text.
type transcriber struct {
	row  *cell.Row
	data []byte
	pos  int
	out  []byte
}

func (t *transcriber) value(n *node, depth int) error {
	if depth > cell.MaxDepth {
		return cell.ErrTooDeep
	}
	switch {
	case n.wire < wireRecord || n.leaf.Logical == shape.VariableDecimal:
		return t.leaf(n)
	case n.wire == wireUnion:
		return t.union(n, depth)
	case n.wire == wireRecord:
		t.out = append(t.out, '{')
		for i, field := range n.children {
			if err := t.member(n.Fields[i].Name, field, depth); err != nil {
				return err
			}
		}
		t.out = append(t.out, '}')
		return nil
	default:
		return t.entries(n, depth)
	}
}

func (t *transcriber) member(name string, n *node, depth int) error {
	if !t.row.Spend(1, 1+len(name)/8) {
		return cell.ErrTooLarge
	}
	t.out = append(cell.AppendQuoted(cell.Separate(t.out), name), ':')
	return t.value(n, depth+1)
}

// union names the branch only where there is a choice of types.
func (t *transcriber) union(n *node, depth int) error {
	var index int
	if index, t.pos = readIndex(t.data, t.pos, len(n.children)); t.pos < 0 {
		return errBranch
	}
	branch := n.children[index]
	if branch.wire == wireNull || len(n.children) == 1 || (len(n.children) == 2 && n.children[1-index].wire == wireNull) {
		return t.value(branch, depth)
	}
	t.out = append(t.out, '{')
	err := t.member(branch.branchName(), branch, depth)
	t.out = append(t.out, '}')
	return err
}

func (t *transcriber) entries(n *node, depth int) error {
	brackets := "[]"
	if n.wire == wireMap {
		brackets = "{}"
	}
	t.out = append(t.out, brackets[0])
	err := eachEntry(t.row, n, t.data, &t.pos, func(key []byte) error {
		if t.out = cell.Separate(t.out); n.wire == wireMap {
			t.out = append(cell.AppendQuoted(t.out, key), ':')
		}
		return t.value(n.children[0], depth+1)
	})
	t.out = append(t.out, brackets[1])
	return err
}

func (t *transcriber) leaf(n *node) (err error) {
	var content []byte
	var number int64
	switch {
	case n.leaf.Logical == shape.VariableDecimal:
		if content, number, t.pos, err = readVariableDecimal(n, t.data, t.pos); err == nil {
			t.out, err = t.row.AppendDecimalText(t.out, content, int(number))
		}
	case n.wire == wireInt || n.wire == wireLong:
		number, t.pos, err = readInteger(n, t.data, t.pos)
		t.out = strconv.AppendInt(t.out, number, 10)
	case n.wire == wireEnum:
		var index int
		if index, t.pos = readIndex(t.data, t.pos, len(n.Symbols)); t.pos < 0 {
			return errSymbol
		}
		t.out = cell.AppendQuoted(t.out, n.Symbols[index])
	default:
		if content, t.pos, err = readContent(n, t.data, t.pos); err == nil {
			err = t.content(n, content)
		}
	}
	return err
}

func (t *transcriber) content(n *node, content []byte) (err error) {
	switch {
	case n.wire == wireNull:
		t.out = append(t.out, "null"...)
	case n.wire == wireBoolean && content[0] > 1:
		return errBoolean
	case n.wire == wireBoolean:
		t.out = strconv.AppendBool(t.out, content[0] == 1)
	case n.wire == wireFloat:
		t.out = cell.AppendFloat(t.out, readFloat(content), 32)
	case n.wire == wireDouble:
		t.out = cell.AppendFloat(t.out, math.Float64frombits(binary.LittleEndian.Uint64(content)), 64)
	case n.wire == wireString:
		t.out = cell.AppendQuoted(t.out, content)
	case n.leaf.Logical == shape.Unscaled:
		t.out, err = t.row.AppendDecimalText(t.out, content, n.leaf.Scale)
	default:
		t.out = cell.AppendBase64(t.out, content)
	}
	return err
}
