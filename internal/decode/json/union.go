package json

import (
	"slices"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
)

// choice says which values belong to a union's branch.
type choice struct {
	// types holds the JSON Schema names of the types that it takes.
	types    []string
	required map[string]bool
	// tags holds the only strings that some properties may be, which is how objects usually tell their branch.
	tags map[string][]string
}

const (
	refused = -1
	// satisfied outweighs any count of known properties.
	satisfied = 1 << 30
)

func (p *program) union(n *node, pos int, columns []*column.Vector, slot int) int {
	var best *node
	bestScore := refused
	for _, branch := range n.children {
		score := p.score(branch, pos)
		if p.err != nil {
			return failed
		}
		if score > bestScore {
			best, bestScore = branch, score
		}
	}
	mark := len(p.row.Rescued)
	if best == nil {
		if pos = p.rescue(pos); n.column >= 0 {
			return pos
		}
		cell.Label(p.row, mark, "value")
	} else {
		columns, slot = p.row.BeginStruct(n.column, columns, slot)
		pos = p.value(best, pos, columns, slot)
		cell.Label(p.row, mark, best.to.Name)
	}
	p.row.Close(mark)
	return pos
}

func (p *program) score(branch *node, pos int) int {
	takes := func(name string) bool { return slices.Contains(branch.choice.types, name) }
	switch c := p.at(pos); {
	case c == '{' && takes("object"):
		return p.scoreObject(branch, pos)
	case c == '[' && takes("array"):
		// Arrays differ by their elements, and the first stands for them all.
		if branch.code == opArray && branch.children[0].choice != nil {
			return 1 + p.score(branch.children[0], p.space(pos+1))
		}
		return 0
	case c == '"' && takes("string"), (c == 't' || c == 'f') && takes("boolean"), startsNumber(c) && takes("number"):
		return 0
	case startsNumber(c) && takes("integer"):
		var parsed number
		if p.number(pos, &parsed) >= 0 {
			if _, whole := parsed.long(); whole {
				return 1
			}
		}
	}
	return refused
}

func (p *program) scoreObject(branch *node, pos int) int {
	known, missing, tagged := 0, len(branch.choice.required), true
	p.members(pos, func(key, value int) int {
		name, _, _ := p.text(key)
		if branch.byName[string(name)] != nil {
			known++
		}
		if branch.choice.required[string(name)] {
			missing--
		}
		if tags := branch.choice.tags[string(name)]; tags != nil && p.at(value) == '"' {
			tagged = tagged && p.keyIndex(value, tags...) >= 0
		}
		return p.skip(value)
	})
	if missing <= 0 && tagged {
		return satisfied + known
	}
	return known
}
