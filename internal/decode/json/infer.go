package json

import (
	"slices"

	"tarn/internal/column"
	"tarn/internal/decode/shape"
)

// Inference grows a schema to hold JSON values. It adds a column exactly where
// the program that Plain compiles for that schema would ask for one.
type Inference struct {
	Plain
	scanner
	schema   column.Schema
	root     *guess
	total    int
	names    int
	changed  bool
	replaced []shape.Replacement
}

// guess is a column whose type may still be open. field.Fields is filled in at the end.
type guess struct {
	field    column.Field
	children []*guess
	byName   map[string]*guess
	// existing counts the children that the table had before; a fresh column is in no file yet.
	existing int
	fresh    bool
	// width counts the columns under the same top-level one.
	width *int
}

// Infer starts from a table's schema, which it does not change.
func (options Plain) Infer(schema column.Schema) *Inference {
	schema = schema.Clone()
	table := &column.Field{Kind: column.Struct, Fields: schema.Fields}
	return &Inference{
		Plain: options, schema: schema, root: existingGuess(table, nil),
		total: shape.Width(table) - 1, names: shape.NamesSize(schema.Fields),
	}
}

func existingGuess(field *column.Field, width *int) *guess {
	g := &guess{field: *field, byName: map[string]*guess{}, existing: len(field.Fields), width: width}
	for i := range field.Fields {
		childWidth := width
		if width == nil {
			childWidth = new(shape.Width(&field.Fields[i]))
		}
		child := existingGuess(&field.Fields[i], childWidth)
		g.children = append(g.children, child)
		for _, name := range shape.Value.Names(&child.field) {
			if g.byName[name] == nil {
				g.byName[name] = child
			}
		}
	}
	return g
}

// Observe takes one value into account, unless it is not JSON.
func (in *Inference) Observe(data []byte) {
	pos := in.start(data)
	if in.finish(in.skip(pos)) != nil {
		return
	}
	switch isObject := in.at(pos) == '{'; {
	case in.Envelope && isObject:
		in.members(pos, func(key, value int) int {
			if in.keyIndex(key, shape.AfterName) == 0 {
				return in.value(in.root, value, 0)
			}
			return in.skip(value)
		})
	case isObject:
		in.value(in.root, pos, 0)
	case !in.Envelope:
		in.member(in.root, []byte(shape.ValueName), pos, 0)
	}
}

// value looks at a value of g, whose members have depth columns around them.
func (in *Inference) value(g *guess, pos, depth int) int {
	switch c, kind := in.at(pos), g.field.Kind; {
	case c == '{' && kind == column.Struct:
		return in.members(pos, func(key, value int) int {
			if name, _, exact := in.text(key); exact {
				return in.member(g, name, value, depth)
			}
			return in.skip(value)
		})
	case c == '{' && kind == column.Map:
		return in.members(pos, func(_, value int) int { return in.value(g.children[1], value, depth+1) })
	case c == '[' && kind == column.List:
		return in.elements(pos, func(pos int) int { return in.value(g.children[0], pos, depth+1) })
	case startsNumber(c) && kind == column.Long && shape.IsInferred(&g.field):
		var parsed number
		end := in.number(pos, &parsed)
		in.reconsiderLong(g, &parsed)
		return end
	case startsNumber(c) && kind == column.Long && g.fresh:
		var parsed number
		end := in.number(pos, &parsed)
		widenToDecimal(g, &parsed)
		return end
	default:
		return in.skip(pos)
	}
}

func (in *Inference) member(g *guess, name []byte, pos, depth int) int {
	child := g.byName[string(name)]
	if child == nil {
		width := g.width
		if width == nil {
			width = new(0)
		}
		if len(name) > maxNameSize || !hasRoom(in.total, *width, in.names) || !in.showsType(pos, depth) {
			return in.skip(pos)
		}
		own := string(name)
		child = in.newGuess(own, pos, depth, width)
		child.field.Sources = shape.InferredSources(own)
		g.children, g.byName[own] = append(g.children, child), child
	}
	return in.value(child, pos, depth+1)
}

// newGuess types a column by a value that shows its type. Numbers start as longs.
func (in *Inference) newGuess(name string, pos, depth int, width *int) *guess {
	g := &guess{field: column.Field{ID: in.schema.NextID(), Name: name, Kind: column.Long}, fresh: true, width: width}
	in.total++
	in.names += shape.StoredSize(name)
	*width++
	in.changed = true
	switch in.at(pos) {
	case '"':
		g.field.Kind = column.String
	case 't', 'f':
		g.field.Kind = column.Boolean
	case '{':
		g.field.Kind, g.byName = column.Struct, map[string]*guess{}
	case '[':
		pos = in.space(pos + 1)
		for !in.showsType(pos, depth+1) {
			pos = in.space(in.space(in.skip(pos)) + 1)
		}
		element := in.newGuess("element", pos, depth+1, width)
		element.field.Sources = shape.InferredSources("element")
		g.field.Kind, g.children = column.List, []*guess{element}
	default:
	}
	return g
}

func (in *Inference) reconsiderLong(g *guess, n *number) {
	_, double := n.float(64)
	switch {
	case !g.fresh:
		if in.MayRetype != nil && n.isFraction() && in.MayRetype(g.field.ID) {
			replacement := shape.Replacement{OldID: g.field.ID, NewID: in.schema.NextID()}
			g.field.ID, g.field.Kind = replacement.NewID, column.Double
			in.replaced, in.changed = append(in.replaced, replacement), true
		}
	case !n.integer:
		g.field.Kind = column.Double
	case !double || n.digits > longDigits:
		// No double holds this value, so the column stays whole whatever follows.
		shape.SettleType(&g.field)
		widenToDecimal(g, n)
	}
}

func widenToDecimal(g *guess, n *number) {
	if _, long := n.long(); !long && n.integer && n.digits <= shape.MaxPrecision {
		g.field.Kind, g.field.Precision = column.Decimal, shape.MaxPrecision
	}
}

// Result returns the schema that holds the values observed. Call it once.
func (in *Inference) Result() (schema column.Schema, changed bool, replaced []shape.Replacement) {
	in.schema.Fields = in.fields(in.root)
	shape.Arrange(&in.schema)
	return in.schema, in.changed, in.replaced
}

func (in *Inference) fields(g *guess) []column.Field {
	fields := slices.Grow([]column.Field(nil), len(g.children))
	for _, child := range g.children {
		child.field.Fields = in.fields(child)
		fields = append(fields, child.field)
	}
	if g.field.Kind == column.Struct {
		if shape.NameFrom(fields, g.existing, g == in.root); len(fields) == 0 && g != in.root {
			fields = append(fields, shape.Placeholder(in.schema.NextID()))
		}
	}
	return fields
}
