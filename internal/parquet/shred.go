package parquet

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"tarn/internal/column"
)

// live stands in for the definition level of an entry that is present so far.
// A field with no nulls can then hand its parent's levels down untouched.
const live = 255

// levels are Parquet's definition and repetition levels for a step, down to some depth.
// A nil def means that all entries are live, and a nil rep that each starts a row.
type levels struct {
	count    int
	def, rep []byte
}

// place is where a field sits: its path, and the levels of its present values.
type place struct {
	path     []string
	def, rep int
}

func (p place) under(name string, optional, repeated bool) place {
	p.path = append(slices.Clip(p.path), name)
	if optional || repeated {
		p.def++
	}
	if repeated {
		p.rep++
	}
	return p
}

func (p place) String() string { return strings.Join(p.path, ".") }

// repeatedGroup names the level that Parquet puts between a list or map and its contents.
func repeatedGroup(kind column.Kind) string {
	if kind == column.Map {
		return "key_value"
	}
	return "list"
}

// node turns one field's vector into levels, and a leaf's into a column chunk.
type node struct {
	field *column.Field
	place
	children []*node
	chunk    *chunk

	// source is the vector being written, or nil if the batch lacks the field.
	source      *column.Vector
	slot, value int

	nulled, expandedDef, expandedRep []byte
}

func (w *Writer) newNode(field *column.Field, at place) (*node, error) {
	n := &node{field: field, place: at}
	switch {
	case at.def >= live:
		return nil, fmt.Errorf("column %s is nested too deeply", at)
	case field.Kind == column.Decimal && (field.Precision < 1 || field.Precision > maxDigits):
		return nil, fmt.Errorf("column %s: %s is not a valid type", at, field.TypeName())
	case !field.Kind.Nested():
		n.chunk = newChunk(n, w)
		w.chunks = append(w.chunks, n.chunk)
		return n, nil
	case len(field.Fields) == 0:
		return nil, fmt.Errorf("column %q has no fields, which Parquet cannot store", at)
	case field.Kind != column.Struct:
		at = at.under(repeatedGroup(field.Kind), false, true)
	}
	for i := range field.Fields {
		member := &field.Fields[i]
		child, err := w.newNode(member, at.under(member.Name, !member.Required, false))
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	return n, nil
}

// bind points the tree at a batch's vectors, starting from a slot.
func (n *node) bind(source *column.Vector, slot int) error {
	if !widens(source.Field, n.field) {
		return fmt.Errorf("column %s is %s in the batch but %s in the file", n.place, source.Field.TypeName(), n.field.TypeName())
	}
	n.source, n.slot, n.value = source, slot, source.Rank(slot)
	childSlot := n.value
	if source.Offsets != nil {
		childSlot = int(source.Offsets[n.value])
	}
	for i, vector := range source.Children {
		child := n.child(vector.Field.ID, i)
		if child == nil {
			if vector.Present() > 0 {
				return fmt.Errorf("the batch has values for %q, which the file has no column for", vector.Field.Name)
			}
			continue
		}
		if err := child.bind(vector, childSlot); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) child(id, likely int) *node {
	if likely < len(n.children) && n.children[likely].field.ID == id {
		return n.children[likely]
	}
	for _, child := range n.children {
		if child.field.ID == id {
			return child
		}
	}
	return nil
}

func (n *node) unbind() {
	n.source = nil
	for _, child := range n.children {
		child.unbind()
	}
}

// write takes the field's next slots, one for each live entry of in.
func (n *node) write(in levels, slots int) error {
	var valid []byte
	if n.source != nil {
		valid = n.source.Valid[min(n.slot, n.source.Len()):min(n.slot+slots, n.source.Len())]
	}
	first, present := n.value, bytes.Count(valid, []byte{1})
	n.slot += slots
	n.value += present
	if present < slots {
		if n.field.Required {
			return fmt.Errorf("column %s is required but holds a null", n.place)
		}
		in.def = n.markNulls(in, valid, present)
	}
	if n.chunk != nil {
		n.chunk.write(in, n.source, first, present)
		return nil
	}
	if n.field.Kind != column.Struct {
		in, present = n.expand(in, first, present)
	}
	for _, child := range n.children {
		if err := child.write(in, present); err != nil {
			return err
		}
	}
	return nil
}

// markNulls ends the entries whose slot is null. Slots beyond valid are null.
func (n *node) markNulls(in levels, valid []byte, present int) []byte {
	null := byte(n.def - 1)
	if in.def == nil {
		if present == 0 {
			valid = nil
		}
		def := slices.Grow(n.nulled[:0], in.count)[:len(valid)]
		for i, isValid := range valid {
			def[i] = null | -isValid
		}
		n.nulled = column.AppendRun(def, null, in.count-len(valid))
		return n.nulled
	}
	n.nulled = append(n.nulled[:0], in.def...)
	def, slot := n.nulled, 0
	for i, level := range def {
		if level == live {
			def[i] = null
			if slot < len(valid) {
				def[i] |= -valid[slot]
			}
			slot++
		}
	}
	return def
}

// expand gives each element of the present lists an entry, and counts those elements.
func (n *node) expand(in levels, first, present int) (out levels, elements int) {
	var offsets []int32
	if present > 0 {
		offsets = n.source.Offsets[first : first+present+1]
		elements = int(offsets[present] - offsets[0])
	}
	// Start as if all entries were later elements, and then correct the first entry of each list.
	def := column.AppendRun(n.expandedDef[:0], live, in.count+elements)
	rep := column.AppendRun(n.expandedRep[:0], byte(n.rep+1), in.count+elements)
	n.expandedDef, n.expandedRep = def, rep
	entry := 0
	for i := range in.count {
		rep[entry] = 0
		if in.rep != nil {
			rep[entry] = in.rep[i]
		}
		if in.def != nil && in.def[i] != live {
			def[entry] = in.def[i]
			entry++
			continue
		}
		length := int(offsets[1] - offsets[0])
		offsets = offsets[1:]
		if length == 0 {
			def[entry] = byte(n.def)
		}
		entry += max(length, 1)
	}
	out = levels{count: entry, rep: rep[:entry]}
	if entry > elements {
		out.def = def[:entry]
	}
	return out, elements
}
