package json

import (
	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
)

// Limits on what inference adds. Members past them are rescued.
const (
	// MaxColumns counts a table's columns at every depth.
	MaxColumns = 1000
	// MaxColumnsUnderOne keeps one object that is keyed by ids from taking them all.
	MaxColumnsUnderOne = 500
	maxNameSize        = 255
	// maxNamesSize keeps the schema well within a NATS message.
	maxNamesSize = 128 << 10
)

// Plain says how to treat JSON that has no schema.
type Plain struct {
	// Envelope takes the columns from the member `after`, and binds shape.EnvelopeFields after the last column.
	Envelope bool
	// MayRetype says whether an inferred long column may become a double. Nil means never.
	MayRetype func(fieldID int) bool
}

// Compile returns the program that decodes plain JSON into a schema's columns.
func (options Plain) Compile(schema column.Schema) cell.Program {
	root := &node{code: opObject, column: shape.Inline}
	table := &column.Field{Fields: schema.Fields}
	total, names := shape.Width(table)-1, shape.NamesSize(schema.Fields)
	addColumns(root, table, hasRoom(total, 0, names), func(field *column.Field) bool {
		return hasRoom(total, shape.Width(field), names)
	})
	if options.Envelope {
		envelope := &node{code: opObject, column: shape.Inline, stranger: skipStranger}
		envelope.addMember(shape.AfterName, root)
		for i := range shape.EnvelopeFields {
			field := &shape.EnvelopeFields[i]
			envelope.addMember(field.Name, columnNode(field, len(schema.Fields)+i, 0, false))
		}
		root = envelope
	}
	return &program{root: root, inferred: true, mayRetype: options.MayRetype}
}

func hasRoom(total, underOne, names int) bool {
	return total < MaxColumns && underOne < MaxColumnsUnderOne && names < maxNamesSize
}

func addColumns(n *node, parent *column.Field, room bool, roomUnder func(*column.Field) bool) {
	if room {
		n.stranger = inferStranger
	}
	for i := range parent.Fields {
		field := &parent.Fields[i]
		child := columnNode(field, i, n.depth+1, roomUnder(field))
		for _, name := range shape.Value.Names(field) {
			n.addMember(name, child)
		}
	}
}

func columnNode(field *column.Field, index, depth int, room bool) *node {
	to := shape.BindingTo(field.Name, &shape.Type{Kind: field.Kind}, index, field)
	n := &node{code: opcodeOf(&to), column: index, to: &to, depth: depth}
	switch field.Kind {
	case column.Struct:
		addColumns(n, field, room, func(*column.Field) bool { return room })
	case column.List, column.Map:
		for i := range field.Fields {
			n.children = append(n.children, columnNode(&field.Fields[i], i, depth+1, room))
		}
	case column.Long:
		if shape.IsInferred(field) {
			n.retypable = field.ID
		}
	case column.Date, column.Timestamp, column.TimestampTZ:
		// A bare number does not say its unit.
		n.code = opRescue
	default:
	}
	return n
}

// showsType reports whether a value gives inference a column, with depth columns around it.
// Nulls, arrays of nothing else, and what nests too deep do not.
func (s *scanner) showsType(pos, depth int) bool {
	switch c := s.at(pos); {
	case c != '{' && c != '[':
		return c != 'n'
	case depth+1 >= shape.MaxDepth:
		return false
	case c == '{':
		return true
	}
	shows := false
	probe := scanner{data: s.data}
	probe.elements(pos, func(pos int) int {
		if shows = probe.showsType(pos, depth+1); shows {
			return failed
		}
		return probe.skip(pos)
	})
	return shows
}
