package decode_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"tarn/internal/column"
	"tarn/internal/registry"
)

var protoKeyTypes = []string{"int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32", "fixed64", "sfixed32", "sfixed64", "bool", "string"}

func randomProto(d dice) string {
	syntax, messages := oneOf(d, "proto2", "proto3"), 1+d.IntN(4)
	anyType := func() string {
		if d.IntN(4) == 0 {
			return fmt.Sprint("M", d.IntN(messages))
		}
		return oneOf(d, append([]string{"float", "double", "bytes", "E", "google.protobuf.Int64Value", "google.protobuf.Timestamp"}, protoKeyTypes...)...)
	}
	text := fmt.Sprintf(`syntax = %q; import "google/protobuf/wrappers.proto"; import "google/protobuf/timestamp.proto"; enum E { A = 0; B = 1; C = -4; }`, syntax)
	for m := range messages {
		text += fmt.Sprintf("\nmessage M%d {", m)
		number := 0
		field := func(label string) string {
			number += oneOf(d, 1, 1, 1, 9, 700)
			return fmt.Sprintf(" %s f%d = %d;", label, number, number)
		}
		for i := range d.IntN(8) {
			switch d.IntN(7) {
			case 0:
				text += field("repeated " + anyType())
			case 1:
				text += field(fmt.Sprintf("map<%s, %s>", oneOf(d, protoKeyTypes...), anyType()))
			case 2:
				text += fmt.Sprintf(" oneof o%d {%s%s }", i, field(anyType()), field(anyType()))
			case 3:
				text += field("optional " + anyType())
			default:
				text += field(map[string]string{"proto2": "optional "}[syntax] + anyType())
			}
		}
		text += " }"
	}
	return text
}

func randomMessage(d dice, descriptor protoreflect.MessageDescriptor, depth int) *dynamicpb.Message {
	message := dynamicpb.NewMessage(descriptor)
	fields := descriptor.Fields()
	if descriptor.Name() == "Timestamp" {
		message.Set(fields.Get(0), protoreflect.ValueOf(d.bits(36)|1))
		message.Set(fields.Get(1), protoreflect.ValueOf(int32(1+d.IntN(999_999))*1000))
		return message
	}
	for i := 0; i < fields.Len() && depth > 0; i++ {
		switch field := fields.Get(i); {
		case d.IntN(4) == 0:
		case field.IsMap():
			for range d.IntN(4) {
				message.Mutable(field).Map().Set(randomValue(d, field.MapKey(), depth).MapKey(), randomValue(d, field.MapValue(), depth))
			}
		case field.IsList():
			for range d.IntN(4) {
				message.Mutable(field).List().Append(randomValue(d, field, depth))
			}
		default:
			message.Set(field, randomValue(d, field, depth))
		}
	}
	return message
}

func randomValue(d dice, field protoreflect.FieldDescriptor, depth int) protoreflect.Value {
	if field.Message() != nil {
		return protoreflect.ValueOfMessage(randomMessage(d, field.Message(), depth-1))
	}
	n := d.bits(64)
	for _, value := range []any{
		n&1 == 0, int32(n), uint32(n), n, uint64(n), math.Float32frombits(d.Uint32()), math.Float64frombits(d.Uint64()),
		d.text(), []byte(d.text()), protoreflect.EnumNumber(oneOf(d, 0, 1, -4, 99)),
	} {
		kind := strings.NewReplacer("sfixed", "int", "fixed", "uint", "sint", "int", "float", "float32", "double", "float64",
			"bytes", "[]uint8", "enum", "protoreflect.EnumNumber").Replace(field.Kind().String())
		if fmt.Sprintf("%T", value) == kind {
			return protoreflect.ValueOf(value)
		}
	}
	panic(field.Kind())
}

// expectMessage turns the library's reading into columns' values. open lists the messages around this one.
func expectMessage(message protoreflect.Message, open string) any {
	name, fields := string(message.Descriptor().Name()), message.Descriptor().Fields()
	switch {
	case name == "Int64Value":
		return message.Get(fields.Get(0)).Int()
	case name == "Timestamp":
		return time.Unix(message.Get(fields.Get(0)).Int(), message.Get(fields.Get(1)).Int()).Truncate(time.Microsecond)
	case strings.Contains(open, name+" "):
		return anyJSON{}
	}
	open += name + " "
	want := object{}
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.HasPresence() && !message.Has(field) {
			continue
		}
		into := want
		if oneof := field.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
			into = object{}
			want[string(oneof.Name())] = into
		}
		value := expectField(field, message.Get(field), open)
		if _, isTime := value.(time.Time); isTime {
			nanos := message.Get(field).Message().Get(field.Message().Fields().Get(1)).Int()
			into[string(field.Name())+"_nanos"] = nanos % 1000
		}
		into[string(field.Name())] = value
	}
	return want
}

func expectField(field protoreflect.FieldDescriptor, value protoreflect.Value, open string) any {
	switch {
	case field.IsMap():
		want := map[any]any{}
		for key, mapped := range value.Map().Range {
			want[expectValue(field.MapKey(), key.Value(), open)] = expectValue(field.MapValue(), mapped, open)
		}
		return want
	case field.IsList():
		want := []any{}
		for i := range value.List().Len() {
			want = append(want, expectValue(field, value.List().Get(i), open))
		}
		return want
	default:
		return expectValue(field, value, open)
	}
}

func expectValue(field protoreflect.FieldDescriptor, value protoreflect.Value, open string) any {
	switch read := value.Interface().(type) {
	case protoreflect.Message:
		return expectMessage(read, open)
	case protoreflect.EnumNumber:
		if symbol := field.Enum().Values().ByNumber(read); symbol != nil {
			return string(symbol.Name())
		}
		return strconv.Itoa(int(read))
	case int32:
		return int64(read)
	case uint32:
		return int64(read)
	case uint64:
		return column.DecimalText(strconv.FormatUint(read, 10))
	case float32:
		return float64(read)
	default:
		return read
	}
}

func TestProtobufAgreesWithTheLibrary(t *testing.T) {
	for seed := range rounds(200) {
		d := newDice(seed)
		text := randomProto(d)
		table, descriptor := pinned(registry.Protobuf, text), link(text).Messages().Get(0)
		table.TB = t
		for range 10 {
			// Messages end to end are one merged message, unless a wrapper comes twice.
			data := must(proto.MarshalOptions{Deterministic: true}.Marshal(randomMessage(d, descriptor, 4)))
			if !strings.Contains(text, "Int64Value f") && d.IntN(2) == 0 {
				data = must(proto.MarshalOptions{Deterministic: true}.MarshalAppend(data, randomMessage(d, descriptor, 4)))
			}
			if _, err := table.try(append(data[:len(data):len(data)], 0x08)); err == nil {
				t.Fatalf("seed %d: a record that ends in a bare tag was taken", seed)
			}
			read := dynamicpb.NewMessage(descriptor)
			if err := proto.Unmarshal(data, read); err != nil {
				t.Fatal(err)
			}
			if d := difference(must(table.try(data)), expectMessage(read, "")); d != "" {
				t.Fatalf("seed %d: row%s\n%s", seed, d, text)
			}
		}
	}
}
