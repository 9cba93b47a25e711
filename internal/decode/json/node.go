package json

import (
	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
)

type opcode uint8

const (
	opString opcode = iota
	opLong
	opDouble
	opBoolean
	opObject
	opArray
	opMap
	opUnion
	opInteger // an int, or an integer of a logical type or in a double column
	opFloat
	opDecimal
	opVariableDecimal
	opBase64
	opInstant
	opText
	opSkip
	opRescue // a column that plain JSON cannot feed
)

// node decodes one value.
type node struct {
	code   opcode
	column int
	to     *shape.Binding
	// retypable is the id of an inferred long column, which a fraction may turn into a double.
	retypable int

	// children holds an array's element, a map's key and value, or a union's branches.
	children []*node
	// choice says which values this node takes as a union's branch.
	choice *choice

	byName map[string]*member
	// first is the member that came first in the previous object.
	first *member
	// order is the members as the producer writes them, which runs follow.
	order []turn
	// stranger says what becomes of a member that is not in byName.
	stranger policy
	// depth counts the columns around this one's members.
	depth int
}

type policy uint8

const (
	rescueStranger policy = iota
	inferStranger
	skipStranger
)

type member struct {
	node
	// token is the key as most producers write it, through the colon.
	token string
	// next is the member that followed this one last time. Producers keep their order, so it seldom misses.
	next *member
}

func (n *node) addMember(name string, child *node) {
	if n.byName == nil {
		n.byName = map[string]*member{}
	}
	if n.byName[name] == nil {
		n.byName[name] = &member{node: *child, token: string(cell.AppendQuoted(nil, name)) + ":"}
	}
}

// form holds what a JSON type has beyond its shape.Type, whose tree it mirrors. Nil means nothing.
type form struct {
	union    bool
	choice   *choice
	children []*form
}

// Schema is a parsed JSON Schema or Kafka Connect schema.
type Schema struct {
	shape shape.Type
	form  *form
}

// Shape returns the schema's type.
func (s *Schema) Shape() *shape.Type { return &s.shape }

// Compile returns the program that decodes this schema's values as the binding says.
func (s *Schema) Compile(to *shape.Binding) cell.Program {
	return &program{root: compile(to, s.form)}
}

func compile(to *shape.Binding, f *form) *node {
	if f == nil {
		f = &form{}
	}
	n := &node{code: opcodeOf(to), column: to.Column, to: to, choice: f.choice}
	if f.union && n.code == opObject {
		n.code = opUnion
	}
	for i := range to.Members {
		var childForm *form
		if i < len(f.children) {
			childForm = f.children[i]
		}
		if child := compile(&to.Members[i], childForm); n.code == opObject {
			n.addMember(to.Members[i].Name, child)
		} else {
			n.children = append(n.children, child)
		}
	}
	return n
}

var (
	logicalOpcodes = map[shape.Logical]opcode{
		shape.Millis: opInteger, shape.Nanos: opInteger, shape.ISOInstant: opInstant,
		shape.TimeMillis: opInteger, shape.TimeMicros: opInteger, shape.TimeNanos: opInteger,
		shape.Unscaled: opDecimal, shape.VariableDecimal: opVariableDecimal, shape.JSONText: opText,
	}
	plainOpcodes = map[column.Kind]opcode{
		column.String: opString, column.Long: opLong, column.Double: opDouble, column.Boolean: opBoolean,
		column.Struct: opObject, column.List: opArray, column.Map: opMap, column.Int: opInteger,
		column.Date: opInteger, column.Timestamp: opLong, column.TimestampTZ: opLong,
		column.Float: opFloat, column.Decimal: opDecimal, column.Binary: opBase64,
	}
)

func opcodeOf(to *shape.Binding) opcode {
	switch {
	case to.Column == shape.Skip:
		return opSkip
	case to.Type.Logical != shape.Plain:
		return logicalOpcodes[to.Type.Logical]
	case to.Type.Kind == column.Long && to.Kind == column.Double:
		return opInteger
	default:
		return plainOpcodes[to.Type.Kind]
	}
}
