package viewsql

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// step is one step of a path: into an array's element, or else an object's member.
type step struct {
	name      string
	index     int
	isElement bool
}

// pathTree holds the paths that a statement names in one document. Each node
// has a slot, in which a scan leaves the JSON text found at that path.
type pathTree struct {
	root  pathNode
	slots int // not counting the root's, which is slot 0
}

type pathNode struct {
	slot     int
	members  map[string]*pathNode
	lengths  uint64 // bit n%64 is set if a member's name has n bytes; it spares most look-ups
	elements map[int]*pathNode
	below    []int // the slots of all descendants
}

// add returns the slot of a path.
func (t *pathTree) add(path []step) int {
	node := &t.root
	var above []*pathNode
	for _, s := range path {
		above = append(above, node)
		if node.members == nil {
			node.members, node.elements = map[string]*pathNode{}, map[int]*pathNode{}
		}
		child := node.members[s.name]
		if s.isElement {
			child = node.elements[s.index]
		}
		if child == nil {
			t.slots++
			child = &pathNode{slot: t.slots}
			if s.isElement {
				node.elements[s.index] = child
			} else {
				node.members[s.name] = child
				node.lengths |= 1 << (len(s.name) % 64)
			}
			for _, ancestor := range above {
				ancestor.below = append(ancestor.below, child.slot)
			}
		}
		node = child
	}
	return node.slot
}

// scanner validates a whole JSON text and finds a tree's paths in it. Its methods
// take the index at which a thing starts, and return the index after it, or invalid.
type scanner struct {
	tree    *pathTree
	found   [][]byte // by slot; nil where the path is missing
	tooDeep bool
	name    []byte
}

const invalid = -1

func newScanner(tree *pathTree) scanner {
	return scanner{tree: tree, found: make([][]byte, tree.slots+1)}
}

func (s *scanner) scan(json []byte) bool {
	json = bytes.TrimPrefix(json, []byte("\uFEFF"))
	clear(s.found)
	s.tooDeep = false
	end := s.value(json, skipSpace(json, 0), &s.tree.root, 0)
	return end != invalid && skipSpace(json, end) == len(json)
}

// value scans any value. node is nil if the statement names nothing at or below it.
func (s *scanner) value(b []byte, start int, node *pathNode, depth int) int {
	if start >= len(b) {
		return invalid
	}
	if node != nil && s.found[node.slot] != nil {
		// Of repeated members the last one counts, as it will for the consumer.
		for _, slot := range node.below {
			s.found[slot] = nil
		}
	}
	var end int
	switch c := b[start]; c {
	case '"':
		end, _ = skipString(b, start)
	case '{', '[':
		switch {
		case depth == MaxJSONNesting:
			s.tooDeep = true
			return invalid
		case c == '{':
			end = s.object(b, start, node, depth+1)
		default:
			end = s.array(b, start, node, depth+1)
		}
	case 't':
		end = skipWord(b, start, "true")
	case 'f':
		end = skipWord(b, start, "false")
	case 'n':
		end = skipWord(b, start, "null")
	default:
		end = skipNumber(b, start)
	}
	if node != nil && end != invalid {
		s.found[node.slot] = b[start:end]
	}
	return end
}

func (s *scanner) object(b []byte, i int, node *pathNode, depth int) int {
	if i = skipSpace(b, i+1); at(b, i) == '}' {
		return i + 1
	}
	for at(b, i) == '"' {
		end, escaped := skipString(b, i)
		if end == invalid {
			return invalid
		}
		var child *pathNode
		if node != nil {
			name := b[i+1 : end-1]
			if escaped {
				s.name = appendUnescaped(s.name[:0], name)
				name = s.name
			}
			if node.lengths&(1<<(uint(len(name))%64)) != 0 {
				child = node.members[string(name)]
			}
		}
		if i = skipSpace(b, end); at(b, i) != ':' {
			return invalid
		}
		if i = s.value(b, skipSpace(b, i+1), child, depth); i == invalid {
			return invalid
		}
		switch i = skipSpace(b, i); at(b, i) {
		case ',':
			i = skipSpace(b, i+1)
		case '}':
			return i + 1
		default:
			return invalid
		}
	}
	return invalid
}

func (s *scanner) array(b []byte, i int, node *pathNode, depth int) int {
	if i = skipSpace(b, i+1); at(b, i) == ']' {
		return i + 1
	}
	for index := 0; ; index++ {
		var child *pathNode
		if node != nil {
			child = node.elements[index]
		}
		if i = s.value(b, i, child, depth); i == invalid {
			return invalid
		}
		switch i = skipSpace(b, i); at(b, i) {
		case ',':
			i = skipSpace(b, i+1)
		case ']':
			return i + 1
		default:
			return invalid
		}
	}
}

// at returns b[i], or zero past the end.
func at(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' && (b[i] == ' ' || b[i] == '\n' || b[i] == '\r' || b[i] == '\t') {
		i++
	}
	return i
}

func skipWord(b []byte, i int, word string) int {
	if end := i + len(word); end <= len(b) && string(b[i:end]) == word {
		return end
	}
	return invalid
}

func skipDigits(b []byte, start int) int {
	i := start
	for at(b, i)-'0' <= 9 {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}

func skipNumber(b []byte, i int) int {
	if at(b, i) == '-' {
		i++
	}
	if at(b, i) == '0' {
		i++
	} else {
		i = skipDigits(b, i)
	}
	if at(b, i) == '.' {
		i = skipDigits(b, i+1)
	}
	if at(b, i)|0x20 == 'e' {
		if i++; at(b, i) == '+' || at(b, i) == '-' {
			i++
		}
		i = skipDigits(b, i)
	}
	return i
}

// skipString also tells whether the string has escapes.
func skipString(b []byte, i int) (end int, escaped bool) {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for i++; i < len(b); i++ {
		// Look through eight bytes at a time for a quote, backslash or control character.
		for ; i+8 <= len(b); i += 8 {
			w := binary.LittleEndian.Uint64(b[i:])
			if hits := (((w ^ ones*'"') - ones) | ((w ^ ones*'\\') - ones) | (w - ones*' ')) &^ w & highs; hits != 0 {
				i += bits.TrailingZeros64(hits) / 8
				break
			}
		}
		switch c := at(b, i); {
		case c == '"':
			return i + 1, escaped
		case c < ' ':
			return invalid, false
		case c == '\\':
			escaped = true
			if i++; at(b, i) == 'u' && hexRune(b[i+1:]) >= 0 {
				i += 4
			} else if shortEscapes[at(b, i)] == 0 {
				return invalid, false
			}
		}
	}
	return invalid, false
}
