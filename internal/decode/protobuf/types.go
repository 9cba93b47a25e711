package protobuf

import (
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"tarn/internal/column"
	"tarn/internal/decode/shape"
)

// messageType holds what decoding needs of a descriptor. Types may form cycles.
type messageType struct {
	name     protoreflect.FullName
	fields   []*fieldType
	byNumber map[protowire.Number]*fieldType
}

type fieldType struct {
	name   string
	number protowire.Number
	kind   protoreflect.Kind
	wire   protowire.Type
	// implicit says that an absent value is the zero one, and not null.
	implicit, repeated, isMap bool
	oneof                     string
	message                   *messageType
	symbols                   map[int32]string
	// zero is an enum's first number.
	zero uint64
	// parameters are those of Confluent's field_meta option.
	parameters map[string]any
}

const uint64Digits = 20

var scalars = map[protoreflect.Kind]struct {
	wire protowire.Type
	kind column.Kind
}{
	protoreflect.BoolKind:     {protowire.VarintType, column.Boolean},
	protoreflect.EnumKind:     {protowire.VarintType, column.String},
	protoreflect.Int32Kind:    {protowire.VarintType, column.Int},
	protoreflect.Sint32Kind:   {protowire.VarintType, column.Int},
	protoreflect.Uint32Kind:   {protowire.VarintType, column.Long},
	protoreflect.Int64Kind:    {protowire.VarintType, column.Long},
	protoreflect.Sint64Kind:   {protowire.VarintType, column.Long},
	protoreflect.Uint64Kind:   {protowire.VarintType, column.Decimal},
	protoreflect.Sfixed32Kind: {protowire.Fixed32Type, column.Int},
	protoreflect.Fixed32Kind:  {protowire.Fixed32Type, column.Long},
	protoreflect.FloatKind:    {protowire.Fixed32Type, column.Float},
	protoreflect.Sfixed64Kind: {protowire.Fixed64Type, column.Long},
	protoreflect.Fixed64Kind:  {protowire.Fixed64Type, column.Decimal},
	protoreflect.DoubleKind:   {protowire.Fixed64Type, column.Double},
	protoreflect.StringKind:   {protowire.BytesType, column.String},
	protoreflect.BytesKind:    {protowire.BytesType, column.Binary},
	protoreflect.MessageKind:  {protowire.BytesType, column.Struct},
	protoreflect.GroupKind:    {protowire.StartGroupType, column.Struct},
}

func (f *File) typeOf(descriptor protoreflect.MessageDescriptor) *messageType {
	if known := f.types[descriptor.FullName()]; known != nil {
		return known
	}
	t := &messageType{name: descriptor.FullName(), byNumber: map[protowire.Number]*fieldType{}}
	f.types[t.name] = t
	for i := range descriptor.Fields().Len() {
		field := f.fieldOf(descriptor.Fields().Get(i))
		t.fields, t.byNumber[field.number] = append(t.fields, field), field
	}
	return t
}

func (f *File) fieldOf(descriptor protoreflect.FieldDescriptor) *fieldType {
	field := &fieldType{
		name: string(descriptor.Name()), number: descriptor.Number(), kind: descriptor.Kind(), wire: scalars[descriptor.Kind()].wire,
		implicit: !descriptor.HasPresence() || descriptor.ContainingMessage().IsMapEntry(),
		repeated: descriptor.Cardinality() == protoreflect.Repeated, isMap: descriptor.IsMap(),
	}
	if oneof := descriptor.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
		field.oneof = string(oneof.Name())
	}
	if message := descriptor.Message(); message != nil {
		field.message, field.parameters = f.typeOf(message), confluentParameters(descriptor)
	}
	if enum := descriptor.Enum(); enum != nil {
		field.symbols, field.zero = map[int32]string{}, uint64(enum.Values().Get(0).Number())
		// Of a number's aliases, the first is its name.
		for i := enum.Values().Len() - 1; i >= 0; i-- {
			field.symbols[int32(enum.Values().Get(i).Number())] = string(enum.Values().Get(i).Name())
		}
	}
	return field
}

// confluentParameters reads the option from its bytes, which are the same whether or not the linker resolved it.
func confluentParameters(descriptor protoreflect.FieldDescriptor) map[string]any {
	const fieldMeta, params, key, value = 1088, 2, 1, 2
	options, err := proto.Marshal(descriptor.Options())
	if err != nil {
		return nil
	}
	parameters := map[string]any{}
	for _, meta := range contents(options, fieldMeta) {
		for _, parameter := range contents(meta, params) {
			if keys, values := contents(parameter, key), contents(parameter, value); len(keys) > 0 && len(values) > 0 {
				parameters[string(keys[0])] = string(values[0])
			}
		}
	}
	return parameters
}

func contents(data []byte, number protowire.Number) (found [][]byte) {
	var v value
	for pos := 0; pos >= 0 && pos < len(data); {
		if pos = v.readField(data, pos); pos >= 0 && v.number == number {
			found = append(found, v.content)
		}
	}
	return found
}

// Message is one message of a schema.
type Message struct {
	root  *messageType
	shape shape.Type
}

// Shape returns the message's type.
func (m *Message) Shape() *shape.Type { return &m.shape }

func newMessage(root *messageType) *Message {
	return &Message{root: root, shape: root.structType(&shape.Expansion[*messageType]{})}
}

func (t *messageType) structType(expansion *shape.Expansion[*messageType]) shape.Type {
	return expansion.Nested(t, len(t.fields), func() shape.Type {
		whole := shape.Type{Kind: column.Struct}
		oneofs := map[string]int{}
		for _, field := range t.fields {
			// Numbers are scoped by the message's full name, because a topic may hold several kinds.
			member := shape.Member{Name: field.name, Number: string(t.name) + "." + strconv.Itoa(int(field.number)), Type: field.typeOf(expansion)}
			if field.oneof == "" {
				whole.Members = append(whole.Members, member)
				continue
			}
			if _, seen := oneofs[field.oneof]; !seen {
				oneofs[field.oneof] = len(whole.Members)
				whole.Members = append(whole.Members, shape.Member{Name: field.oneof, Type: shape.Type{Kind: column.Struct, Oneof: true}})
			}
			oneof := &whole.Members[oneofs[field.oneof]].Type
			oneof.Members = append(oneof.Members, member)
		}
		return whole
	})
}

func (f *fieldType) typeOf(expansion *shape.Expansion[*messageType]) shape.Type {
	switch {
	case f.isMap:
		return shape.MapOf(f.message.fields[0].valueType(expansion), f.message.fields[1].valueType(expansion))
	case f.repeated:
		return shape.ListOf(f.valueType(expansion))
	default:
		return f.valueType(expansion)
	}
}

func (f *fieldType) valueType(expansion *shape.Expansion[*messageType]) shape.Type {
	if f.message == nil {
		if scalars[f.kind].kind == column.Decimal {
			return shape.Type{Kind: column.Decimal, Precision: uint64Digits}
		}
		return shape.Type{Kind: scalars[f.kind].kind}
	}
	switch f.message.wellKnown() {
	case opTimestamp:
		return shape.Type{Kind: column.TimestampTZ, Logical: shape.Nanos}
	case opDate:
		return shape.Type{Kind: column.Date}
	case opTimeOfDay:
		return shape.Type{Kind: column.String, Logical: shape.TimeNanos}
	case opDecimal:
		return f.decimalType()
	case opWrapper:
		return f.message.fields[0].valueType(expansion)
	case opText:
		return shape.Text()
	default:
		return f.message.structType(expansion)
	}
}

// decimalType is text unless the field's options fix a scale.
func (f *fieldType) decimalType() shape.Type {
	scale, hasScale := shape.IntParameter(f.parameters, "scale")
	precision, hasPrecision := shape.IntParameter(f.parameters, "precision")
	if !hasScale {
		return shape.Type{Kind: column.String, Logical: shape.VariableDecimal}
	}
	if !hasPrecision {
		precision = shape.MaxPrecision
	}
	return shape.Decimal(precision, scale)
}
