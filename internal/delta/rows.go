package delta

import (
	"fmt"
	"reflect"
	"strings"
	"sync"

	"tarn/internal/column"
)

// This file maps actions to the rows of a checkpoint and back, by their Go types and JSON names.

var columnKinds = map[reflect.Kind]column.Kind{
	reflect.Bool: column.Boolean, reflect.Int32: column.Int, reflect.Int64: column.Long, reflect.String: column.String,
	reflect.Struct: column.Struct, reflect.Slice: column.List, reflect.Map: column.Map,
}

// member is a struct's field that a checkpoint holds.
type member struct {
	name  string
	index int
}

// members lists them for every struct within an action.
var members = func() map[reflect.Type][]member {
	all := map[reflect.Type][]member{}
	var visit func(t reflect.Type)
	visit = func(t reflect.Type) {
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if t.Kind() != reflect.Struct || all[t] != nil {
			return
		}
		for field := range t.Fields() {
			if field.Tag.Get("checkpoint") != "-" {
				name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				all[t] = append(all[t], member{name, field.Index[0]})
				visit(field.Type)
			}
		}
	}
	visit(reflect.TypeFor[action]())
	return all
}()

var checkpointSchema = sync.OnceValue(func() column.Schema {
	var schema column.Schema
	root := fieldOf(&schema, "", reflect.TypeFor[action]())
	schema.Fields = root.Fields
	return schema
})

func fieldOf(schema *column.Schema, name string, t reflect.Type) column.Field {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	field := column.Field{ID: schema.NextID(), Name: name, Kind: columnKinds[t.Kind()]}
	switch field.Kind {
	case column.List:
		field.Fields = []column.Field{fieldOf(schema, "element", t.Elem())}
	case column.Map:
		field.Fields = []column.Field{fieldOf(schema, "key", t.Key()), fieldOf(schema, "value", t.Elem())}
		field.Fields[0].Required = true
	default:
		for _, m := range members[t] {
			field.Fields = append(field.Fields, fieldOf(schema, m.name, t.Field(m.index).Type))
		}
	}
	return field
}

// appendValue adds value as the vector's next slot. Nil pointers and slices are null.
func appendValue(v *column.Vector, value reflect.Value) {
	if (value.Kind() == reflect.Pointer || value.Kind() == reflect.Slice) && value.IsNil() {
		v.AppendNull()
		return
	}
	switch value = reflect.Indirect(value); v.Field.Kind {
	case column.Boolean:
		if value.Bool() {
			v.AppendInt(1)
		} else {
			v.AppendInt(0)
		}
	case column.String:
		v.Bytes = append(v.Bytes, value.String()...)
		v.EndBytes()
	case column.Struct:
		v.BeginStruct()
		for i, m := range members[value.Type()] {
			appendValue(v.Children[i], value.Field(m.index))
		}
	case column.List:
		for i := range value.Len() {
			appendValue(v.Children[0], value.Index(i))
		}
		v.EndList()
	case column.Map:
		for entries := value.MapRange(); entries.Next(); {
			appendValue(v.Children[0], entries.Key())
			appendValue(v.Children[1], entries.Value())
		}
		v.EndList()
	default:
		v.AppendInt(value.Int())
	}
}

// readValue is the inverse of appendValue.
func readValue(v *column.Vector, slot int, into reflect.Value) error {
	if v.IsNull(slot) {
		return nil
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	if v.Field.Kind != columnKinds[into.Kind()] {
		return fmt.Errorf("column %q has the type %s", v.Field.Name, v.Field.TypeName())
	}
	switch index := v.Rank(slot); v.Field.Kind {
	case column.Boolean:
		into.SetBool(v.Numbers[index] != 0)
	case column.String:
		into.SetString(string(v.BytesAt(index)))
	case column.Struct:
		return readMembers(v, index, into)
	case column.List:
		texts := []string{}
		for at := v.Offsets[index]; at < v.Offsets[index+1]; at++ {
			texts = append(texts, textAt(v.Children[0], at))
		}
		into.Set(reflect.ValueOf(texts))
	case column.Map:
		texts := map[string]string{}
		for at := v.Offsets[index]; at < v.Offsets[index+1]; at++ {
			texts[textAt(v.Children[0], at)] = textAt(v.Children[1], at)
		}
		into.Set(reflect.ValueOf(texts))
	default:
		into.SetInt(v.Numbers[index])
	}
	return nil
}

// textAt serves every list and map, since those of an action hold only strings.
func textAt(v *column.Vector, slot int32) string {
	text, _ := v.Value(int(slot)).(string)
	return text
}

func readMembers(v *column.Vector, slot int, into reflect.Value) error {
	for _, m := range members[into.Type()] {
		for _, child := range v.Children {
			if child.Field.Name != m.name {
				continue
			}
			if err := readValue(child, slot, into.Field(m.index)); err != nil {
				return err
			}
		}
	}
	return nil
}
