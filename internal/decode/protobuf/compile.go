package protobuf

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
)

type opcode uint8

const (
	opMessage opcode = iota
	opString
	opBytes
	opInteger
	opIntegerAsDouble
	opUnsigned
	opDouble
	opFloat
	opEnum
	opSkip
	opText
	opWrapper
	opTimestamp
	opDate
	opTimeOfDay
	opDecimal
)

// op decodes one field's values.
type op struct {
	*fieldType
	code opcode
	// simple marks a singular scalar outside any oneof, as most fields are.
	simple bool
	// column and to are the value's: for a repeated field, its element's.
	column int
	to     *shape.Binding
	// container is the list or map of a repeated field, and group the struct of a field in a oneof.
	container, group *shape.Binding
	// body decodes a message's fields, a map's entry, or what a wrapper wraps.
	body *body
	// names holds the symbols of an enum's first numbers.
	names []string
	text  transcriber
}

// body decodes a message.
type body struct {
	// direct finds fields by their usual tags, and byNumber finds them all.
	direct   []*op
	byNumber map[protowire.Number]*op
	implicit []*op
	maps     []*op
	// inOrder has a message's fields by number.
	inOrder  []*op
	hasOneof bool
	// labelled is false for the parts of a map's entry or of a wrapper, which rescued values do not mention.
	labelled bool
}

// maxDirectTag keeps the table of tags small, whatever the fields' numbers.
const maxDirectTag = 1 << 10

type program struct{ root *op }

// Compile returns the program that decodes this message as the binding says.
func (m *Message) Compile(to *shape.Binding) cell.Program {
	return &program{root: &op{code: opMessage, column: to.Column, to: to, body: compileMessage(m.root, to)}}
}

func compileMessage(t *messageType, to *shape.Binding) *body {
	byName := map[string]*shape.Binding{}
	for i := range to.Members {
		member := &to.Members[i]
		byName[member.Name] = member
		for j := 0; member.Type.Oneof && j < len(member.Members); j++ {
			byName[member.Members[j].Name] = &member.Members[j]
		}
	}
	b := &body{labelled: true}
	for _, field := range t.fields {
		o := compileField(field, byName[field.name])
		o.group = byName[field.oneof]
		b.add(o)
		b.inOrder, b.hasOneof = append(b.inOrder, o), b.hasOneof || o.group != nil
	}
	slices.SortFunc(b.inOrder, func(x, y *op) int { return cmp.Compare(x.number, y.number) })
	return b
}

func (b *body) add(o *op) {
	if b.byNumber == nil {
		b.byNumber = map[protowire.Number]*op{}
	}
	b.byNumber[o.number] = o
	if o.code == opSkip {
		return
	}
	if o.implicit {
		b.implicit = append(b.implicit, o)
	}
	if o.isMap {
		b.maps = append(b.maps, o)
	}
	if tag := int(protowire.EncodeTag(o.number, o.wire)); tag < maxDirectTag {
		b.direct = append(b.direct, make([]*op, max(0, tag+1-len(b.direct)))...)
		b.direct[tag] = o
	}
}

func compileField(field *fieldType, to *shape.Binding) *op {
	if to == nil || to.Column == shape.Skip {
		return &op{fieldType: field, code: opSkip}
	}
	var o *op
	switch {
	case field.isMap:
		o = &op{fieldType: field, body: &body{}}
		o.body.add(compileValue(field.message.fields[0], &to.Members[0]))
		o.body.add(compileValue(field.message.fields[1], &to.Members[1]))
	case field.repeated:
		o = compileValue(field, &to.Members[0])
	default:
		return compileValue(field, to)
	}
	o.container = to
	return o
}

func compileValue(field *fieldType, to *shape.Binding) *op {
	o := &op{fieldType: field, column: to.Column, to: to}
	switch {
	case to.Type.Logical == shape.JSONText:
		o.code = opText
	case field.message == nil:
		o.code = scalarOpcode(field.kind, to)
		for number := range int32(len(field.symbols)) {
			o.names = append(o.names, field.symbols[number])
		}
	default:
		if o.code = field.message.wellKnown(); o.code == opMessage {
			o.body = compileMessage(field.message, to)
		} else if o.code == opWrapper {
			wrapped := *field.message.fields[0]
			wrapped.implicit = true
			o.body = &body{}
			o.body.add(compileValue(&wrapped, to))
		}
	}
	o.simple = o.code > opMessage && o.code < opSkip && o.code != opIntegerAsDouble && !field.repeated && field.oneof == ""
	return o
}

func scalarOpcode(kind protoreflect.Kind, to *shape.Binding) opcode {
	switch kind {
	case protoreflect.StringKind:
		return opString
	case protoreflect.BytesKind:
		return opBytes
	case protoreflect.EnumKind:
		return opEnum
	case protoreflect.DoubleKind:
		return opDouble
	case protoreflect.FloatKind:
		return opFloat
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return opUnsigned
	default:
		if to.Kind == column.Double {
			return opIntegerAsDouble
		}
		return opInteger
	}
}
