package json

import (
	"bytes"
	"encoding/binary"
	"slices"

	"tarn/internal/decode/cell"
)

// turn is one place in the order of an object's members.
type turn struct {
	// token is the key as the producer writes it, through the colon.
	token string
	// words and masks hold the start of token.
	words, masks [2]uint64
	// node is nil for a member that has no column, and so must be null.
	node *node
}

const (
	quickTokenSize = 2 * wordSize
	// Tokens come from records, so a program's turns are bounded in size as well as in number.
	maxOrderSize = 1 << 20
	turnSize     = 56
)

func newTurn(token []byte, n *node) turn {
	t := turn{token: string(token), node: n}
	for i, c := range token[:min(len(token), quickTokenSize)] {
		t.words[i/wordSize] |= uint64(c) << (i % wordSize * 8)
		t.masks[i/wordSize] |= 0xff << (i % wordSize * 8)
	}
	return t
}

// passKeys marks the values that are at this key, and passes over it. It reports whether
// each was, and is now at the first byte of something that is not null.
func (t *turn) passKeys(found []byte, values []*cell.Cursor) (all bool) {
	found, all = found[:len(values)], true
	size, word0, word1, mask0, mask1 := len(t.token), t.words[0], t.words[1], t.masks[0], t.masks[1]
	for i, c := range values {
		var match bool
		if at := c.At; size <= quickTokenSize && at+quickTokenSize <= len(c.Data) {
			text := c.Data[at : at+quickTokenSize]
			match = (binary.LittleEndian.Uint64(text)^word0)&mask0|(binary.LittleEndian.Uint64(text[wordSize:])^word1)&mask1 == 0
		} else {
			match = hasWord(c.Data, at, t.token)
		}
		if !match {
			found[i], all = 0, false
			continue
		}
		found[i], c.At = 1, c.At+size
		if next := byteAt(c.Data, c.At); next <= ' ' || next == 'n' {
			all = false
		}
	}
	return all
}

// learnAll fits n's order to the object that each value has at its start.
func (p *program) learnAll(n *node, values []*cell.Cursor, starts []int, depth int) {
	for i, c := range values {
		p.data, p.depth = c.Data[:c.End], depth
		p.learn(n, starts[i])
	}
	// A fault is met again when the value is decoded.
	p.err = nil
}

// learn adds or moves each member that does not come after the one before it. Objects leave
// members out, so the order is right only once each two neighbours have been seen together.
func (p *program) learn(n *node, pos int) int {
	next := 0
	return p.members(pos, func(key, value int) int {
		token := bytes.TrimRight(p.data[key:value], " \t\r\n")
		isToken := func(t turn) bool { return t.token == string(token) }
		if ahead := slices.IndexFunc(n.order[next:], isToken); ahead >= 0 {
			next += ahead + 1
		} else if behind := slices.IndexFunc(n.order[:next], isToken); behind >= 0 {
			moved := n.order[behind]
			copy(n.order[behind:], n.order[behind+1:next])
			n.order[next-1] = moved
		} else if child, ok := p.newcomer(n, key); ok && p.orderSize+turnSize+len(token) <= maxOrderSize {
			p.orderSize += turnSize + len(token)
			n.order = slices.Insert(n.order, next, newTurn(token, child))
			next++
		} else {
			return failed
		}
		if child := n.order[next-1].node; child != nil && child.code == opObject && p.at(value) == '{' {
			return p.learn(child, value)
		}
		return p.skip(value)
	})
}

// newcomer returns the node of a key that has no turn yet, if it may have one.
func (p *program) newcomer(n *node, key int) (child *node, ok bool) {
	name, _, exact := p.text(key)
	// Plain JSON with this member may be Kafka Connect's wrapper.
	mayWrap := p.inferred && n == p.root && string(name) == "schema"
	if !exact || mayWrap || len(name) > maxNameSize || len(n.order) >= MaxColumns {
		return nil, false
	}
	m := n.byName[string(name)]
	if m == nil {
		return nil, true
	}
	// A second name or spelling for a column would overwrite the rows of the first.
	return &m.node, !slices.ContainsFunc(n.order, func(t turn) bool { return t.node != nil && t.node.column == m.column })
}
