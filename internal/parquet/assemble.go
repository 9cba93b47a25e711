package parquet

import (
	"fmt"

	"tarn/internal/column"
)

// assembler rebuilds one field's vector from the levels of a leaf beneath it.
type assembler struct {
	stored *storedField
	// children line up with the vector's. One that the file lacks is nil.
	children []*assembler
	// cursor gives the levels. If shapeOnly, no child reads it: none of the wanted members is in the file.
	cursor    *cursor
	shapeOnly bool
	isRoot    bool
}

func (r *Reader) newAssembler(stored *storedField, wanted *column.Field) (*assembler, error) {
	if !widens(&stored.Field, wanted) {
		return nil, fmt.Errorf("column %q is %s in the file, which cannot be read as %s", wanted.Name, stored.TypeName(), wanted.TypeName())
	}
	a := &assembler{stored: stored, children: make([]*assembler, len(wanted.Fields)), isRoot: r.root == nil}
	if a.isRoot {
		r.root = a
	}
	byID := make(map[int]*storedField, len(stored.children))
	for _, child := range stored.children {
		byID[child.ID] = child
	}
	for i := range wanted.Fields {
		source := byID[wanted.Fields[i].ID]
		if source == nil {
			continue
		}
		child, err := r.newAssembler(source, &wanted.Fields[i])
		if err != nil {
			return nil, err
		}
		a.children[i] = child
		if a.cursor == nil || child.cursor.field.rep < a.cursor.field.rep {
			a.cursor = child.cursor
		}
	}
	if a.cursor == nil && !a.isRoot {
		leaf := stored
		for leaf.Kind.Nested() {
			leaf = leaf.children[0]
		}
		a.cursor, a.shapeOnly = newCursor(leaf), leaf != stored
		r.cursors = append(r.cursors, a.cursor)
	}
	return a, nil
}

// read appends the field's slots for the next rows.
func (a *assembler) read(v *column.Vector, rows int) error {
	if !a.stored.Kind.Nested() {
		if err := a.cursor.read(v, rows); err != nil {
			return err
		}
		v.Valid = a.appendValid(v.Valid)
		return nil
	}
	if a.shapeOnly {
		if err := a.cursor.read(nil, rows); err != nil {
			return err
		}
	}
	start := childSlots(v)
	for i, child := range a.children {
		if child != nil {
			v.Children[i].Seek(start)
			if err := child.read(v.Children[i], rows); err != nil {
				return err
			}
		}
	}
	if err := a.appendShape(v, rows); err != nil {
		return err
	}
	for i, child := range v.Children {
		if a.children[i] != nil && child.Len() != childSlots(v) {
			return errCorrupt
		}
		child.Seek(childSlots(v))
	}
	return nil
}

func childSlots(v *column.Vector) int {
	if v.Offsets != nil {
		return int(v.Offsets[len(v.Offsets)-1])
	}
	return v.Present()
}

// appendValid appends 1 or 0 for each of the field's slots in the cursor's levels.
func (a *assembler) appendValid(valid []byte) []byte {
	c, f := a.cursor, a.stored
	if c.allPresent && c.field.rep == f.rep {
		return column.AppendRun(valid, 1, len(c.def))
	}
	valid, out := extend(valid, len(c.def))
	slots, nested := 0, c.field.rep > f.rep
	for i, level := range c.def {
		var present byte
		if level >= f.def {
			present = 1
		}
		out[slots] = present
		if level >= f.slotDef && (!nested || c.rep[i] <= f.rep) {
			slots++
		}
	}
	return valid[:len(valid)-len(out)+slots]
}

// appendShape appends the slots of a struct, list or map.
func (a *assembler) appendShape(v *column.Vector, rows int) error {
	switch {
	case a.isRoot:
		for range rows {
			v.BeginStruct()
		}
	case a.stored.Kind == column.Struct:
		a.cursor.valid = a.appendValid(a.cursor.valid[:0])
		for _, present := range a.cursor.valid {
			if present == 1 {
				v.BeginStruct()
			} else {
				v.AppendNull()
			}
		}
	default:
		return a.appendLists(v)
	}
	return nil
}

func (a *assembler) appendLists(v *column.Vector) error {
	c, f := a.cursor, a.stored
	v.Valid = a.appendValid(v.Valid)
	offsets := v.Offsets
	for i, level := range c.def {
		switch rep := c.rep[i]; {
		case level < f.def || rep > f.rep+1:
			continue
		case rep <= f.rep:
			offsets = append(offsets, offsets[len(offsets)-1])
		case len(offsets) == len(v.Offsets):
			return errCorrupt
		}
		if level > f.def {
			offsets[len(offsets)-1]++
		}
	}
	v.Offsets = offsets
	return nil
}
