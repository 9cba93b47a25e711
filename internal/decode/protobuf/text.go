package protobuf

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"

	"tarn/internal/decode/cell"
)

// transcriber writes a message as JSON: the fields that it has, by their names in the schema, with numbers
// as numbers. Struct, Value and ListValue become the JSON that they stand for.
type transcriber struct {
	row *cell.Row
	out []byte
	// fields is a stack of the fields of the messages that are open.
	fields []occurrence
}

type occurrence struct {
	field *fieldType
	value
}

func (t *transcriber) transcribe(row *cell.Row, dst []byte, message *messageType, data []byte) ([]byte, error) {
	t.row, t.out, t.fields = row, dst, t.fields[:0]
	err := t.message(message, data, 0)
	dst, t.out = t.out, nil
	return dst, err
}

// push returns a message's fields, which stay on the stack until pop.
func (t *transcriber) push(message *messageType, data []byte) ([]occurrence, error) {
	base := len(t.fields)
	for pos := 0; pos < len(data); {
		var v value
		if pos = v.readField(data, pos); pos < 0 {
			return nil, errWire
		}
		if field := message.byNumber[v.number]; field == nil || !field.takes(v.wire) {
			t.row.NeedsRaw = true
		} else if t.fields = append(t.fields, occurrence{field, v}); !t.row.Spend(1, 4+len(field.name)/8) {
			return nil, cell.ErrTooLarge
		}
	}
	return t.fields[base:], nil
}

func (t *transcriber) pop(fields []occurrence) {
	base := len(t.fields) - len(fields)
	clear(t.fields[base:])
	t.fields = t.fields[:base]
}

func (t *transcriber) message(message *messageType, data []byte, depth int) error {
	if depth > cell.MaxDepth {
		return cell.ErrTooDeep
	}
	fields, err := t.push(message, data)
	if err != nil {
		return err
	}
	defer t.pop(fields)
	switch {
	case message.name == valueName && (len(fields) == 0 || fields[len(fields)-1].field.kind == protoreflect.EnumKind):
		t.out = append(t.out, "null"...)
		return nil
	case message.name == valueName:
		t.row.NeedsRaw = t.row.NeedsRaw || len(fields) > 1
		return t.field(fields[len(fields)-1].field, fields[len(fields)-1:], depth)
	case (message.name == structName || message.name == listValueName) && len(message.fields) == 1 && message.fields[0].repeated:
		return t.field(message.fields[0], fields, depth)
	default:
		return t.object(fields, depth)
	}
}

func (t *transcriber) object(fields []occurrence, depth int) error {
	slices.SortStableFunc(fields, func(a, b occurrence) int { return cmp.Compare(a.number, b.number) })
	t.out = append(t.out, '{')
	for len(fields) > 0 {
		field, count := fields[0].field, 1
		for count < len(fields) && fields[count].field == field {
			count++
		}
		t.out = append(cell.AppendQuoted(cell.Separate(t.out), field.name), ':')
		if err := t.field(field, fields[:count], depth); err != nil {
			return err
		}
		fields = fields[count:]
	}
	t.out = append(t.out, '}')
	return nil
}

func (t *transcriber) field(field *fieldType, values []occurrence, depth int) (err error) {
	if !field.repeated {
		t.row.NeedsRaw = t.row.NeedsRaw || (len(values) > 1 && field.message != nil)
		return t.single(field, &values[len(values)-1].value, depth)
	}
	brackets := "[]"
	if field.isMap {
		brackets = "{}"
	}
	t.out = append(t.out, brackets[0])
	for i := 0; i < len(values) && err == nil; i++ {
		switch v := &values[i].value; {
		case field.isMap:
			err = t.entry(field.message, v.content, depth)
		case field.isPacked(v.wire):
			err = t.packed(field, v.content)
		default:
			t.out = cell.Separate(t.out)
			err = t.single(field, v, depth)
		}
	}
	t.out = append(t.out, brackets[1])
	return err
}

func (t *transcriber) packed(field *fieldType, data []byte) error {
	element := value{wire: field.wire}
	for pos := 0; pos < len(data); {
		if pos = element.read(data, pos); pos < 0 {
			return errWire
		}
		t.out = appendNumber(cell.Separate(t.out), field, element.bits)
	}
	return nil
}

func (t *transcriber) entry(entry *messageType, data []byte, depth int) error {
	fields, err := t.push(entry, data)
	if err != nil {
		return err
	}
	keyField, valueField := entry.fields[0], entry.fields[1]
	key, mapped := value{}, value{bits: valueField.zero}
	for _, part := range fields {
		if part.field == keyField {
			key = part.value
		} else {
			mapped = part.value
		}
	}
	t.pop(fields)
	if t.out = cell.Separate(t.out); keyField.kind != protoreflect.StringKind {
		t.out = append(appendNumber(append(t.out, '"'), keyField, key.bits), '"')
	} else if err := t.single(keyField, &key, depth); err != nil {
		return err
	}
	t.out = append(t.out, ':')
	return t.single(valueField, &mapped, depth)
}

func (t *transcriber) single(field *fieldType, v *value, depth int) error {
	switch {
	case field.message != nil:
		return t.message(field.message, v.content, depth+1)
	case field.kind == protoreflect.BytesKind:
		t.out = cell.AppendBase64(t.out, v.content)
	case field.kind != protoreflect.StringKind:
		t.out = appendNumber(t.out, field, v.bits)
	case utf8.Valid(v.content):
		t.out = cell.AppendQuoted(t.out, v.content)
	default:
		return cell.ErrNotUTF8
	}
	return nil
}

func appendNumber(dst []byte, field *fieldType, bits uint64) []byte {
	switch field.kind {
	case protoreflect.BoolKind:
		return strconv.AppendBool(dst, bits != 0)
	case protoreflect.FloatKind:
		return cell.AppendFloat(dst, float64(math.Float32frombits(uint32(bits))), 32)
	case protoreflect.DoubleKind:
		return cell.AppendFloat(dst, math.Float64frombits(bits), 64)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		return strconv.AppendUint(dst, bits, 10)
	default:
		if name, ok := field.symbols[int32(bits)]; ok {
			return cell.AppendQuoted(dst, name)
		}
		return strconv.AppendInt(dst, integer(field.kind, bits), 10)
	}
}
