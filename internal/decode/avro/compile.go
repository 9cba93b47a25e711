package avro

import (
	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
)

type opcode uint8

const (
	opString opcode = iota
	opLong
	opInt
	opDouble
	opFloat
	opBoolean
	opBytes
	opEnum
	opLogicalInteger
	opLogicalBytes
	opRecord
	opUnion
	opArray
	opMap
	opText
	opSkip
)

// noTag equals no byte.
const noTag = -1

// op decodes one value.
type op struct {
	code opcode
	// A union with one branch besides null is folded into that branch's op. Its tags are whole encoded indexes.
	tagged            bool
	nullTag, valueTag int16
	column            int
	// label names the value among its siblings' rescued values. Elements are labelled by their list.
	labelled bool
	node     *node
	to       *shape.Binding
	// ops decodes a record's fields, a union's branches by index, or an array's or map's entry.
	ops []op
}

type program struct{ ops []op }

// Compile returns the program that decodes this schema's values as the binding says.
func (s *Schema) Compile(to *shape.Binding) cell.Program {
	return &program{ops: []op{compile(s.root, to, false)}}
}

func compile(n *node, to *shape.Binding, labelled bool) op {
	o := op{column: to.Column, labelled: labelled, node: n, to: to, nullTag: noTag, valueTag: noTag}
	if to.Column == shape.Skip || n.wire == wireNull {
		o.code, o.column = opSkip, shape.Skip
		return o
	}
	if n.wire == wireUnion && len(n.valueBranches()) < 2 {
		return compileOptional(o)
	}
	switch {
	case to.Type.Logical == shape.JSONText:
		o.code = opText
	case n.wire == wireRecord && to.Type.Logical == shape.Plain:
		o.code = opRecord
		for i, field := range n.children {
			o.ops = append(o.ops, compile(field, &to.Members[i], true))
		}
	case n.wire == wireUnion:
		o.code, o.ops = opUnion, make([]op, len(n.children))
		for member, i := range n.valueBranches() {
			o.ops[i] = compile(n.children[i], &to.Members[member], true)
		}
	case n.wire == wireArray:
		o.code, o.ops = opArray, []op{compile(n.children[0], &to.Members[0], false)}
	case n.wire == wireMap:
		o.code, o.ops = opMap, []op{{code: opString, to: &to.Members[0]}, compile(n.children[0], &to.Members[1], false)}
	default:
		o.code = leafOpcode(n, to)
	}
	return o
}

func compileOptional(union op) op {
	o := union
	o.code, o.column = opSkip, shape.Skip
	for _, i := range union.node.valueBranches() {
		o = compile(union.node.children[i], union.to, union.labelled)
		o.valueTag = int16(2 * i)
	}
	for i, branch := range union.node.children {
		if branch.wire == wireNull {
			o.nullTag = int16(2 * i)
		}
	}
	o.tagged = true
	return o
}

func leafOpcode(n *node, to *shape.Binding) opcode {
	plain := to.Type.Logical == shape.Plain
	switch {
	case n.wire == wireBoolean:
		return opBoolean
	case n.wire == wireFloat:
		return opFloat
	case n.wire == wireDouble:
		return opDouble
	case n.wire == wireEnum:
		return opEnum
	case n.wire == wireInt && plain && to.Kind != column.Double:
		return opInt
	case n.wire == wireLong && cell.IsPlainInteger(to):
		return opLong
	case n.wire == wireInt || n.wire == wireLong:
		return opLogicalInteger
	case n.wire == wireString && plain:
		return opString
	case n.wire == wireBytes && plain:
		return opBytes
	default:
		return opLogicalBytes
	}
}
