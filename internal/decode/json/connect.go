package json

import (
	"bytes"
	"encoding/json"
	"errors"

	"tarn/internal/column"
	"tarn/internal/decode/shape"
)

// Unwrapper finds the two halves of Kafka Connect's {"schema": …, "payload": …}.
type Unwrapper struct {
	scanner
	// prefix is the last such text up to its payload, within which is schema. Most texts repeat it.
	prefix []byte
	schema []byte
}

// Unwrap returns the halves of a JSON object that has those two members and no others. schema is nil
// where it was null, and lasts until the next call. The caller must still check that payload is JSON.
func (u *Unwrapper) Unwrap(data []byte) (schema, payload []byte, ok bool) {
	if len(data) > 2 && data[1] == '"' && data[2] != 's' && data[2] != 'p' {
		return nil, nil, false
	}
	if len(u.prefix) > 0 && bytes.HasPrefix(data, u.prefix) && data[len(data)-1] == '}' {
		return u.schema, data[len(u.prefix) : len(data)-1], true
	}
	return u.UnwrapSlowly(data)
}

// UnwrapSlowly is Unwrap with no guess at where the payload ends, for a text whose payload did not parse.
func (u *Unwrapper) UnwrapSlowly(data []byte) (schema, payload []byte, ok bool) {
	pos := u.start(data)
	if first := data[min(u.space(pos+1), len(data)):]; u.at(pos) != '{' ||
		(!bytes.HasPrefix(first, []byte(`"schema"`)) && !bytes.HasPrefix(first, []byte(`"payload"`))) {
		return nil, nil, false
	}
	var starts, ends [2]int
	end := u.members(pos, func(key, value int) int {
		half := u.keyIndex(key, "schema", "payload")
		if half < 0 || starts[half] != 0 || (half == 0 && u.at(value) != '{' && u.at(value) != 'n') {
			return failed
		}
		starts[half], ends[half] = value, u.skip(value)
		return ends[half]
	})
	if end < 0 || u.finish(end) != nil || starts[0] == 0 || starts[1] == 0 {
		return nil, nil, false
	}
	if data[starts[0]] == '{' {
		schema = data[starts[0]:ends[0]]
	}
	if schema != nil && starts[0] < starts[1] {
		u.prefix = append(u.prefix[:0], data[:starts[1]]...)
		u.schema = u.prefix[starts[0]:ends[0]]
	}
	return schema, data[starts[1]:ends[1]], true
}

type connectSchema struct {
	Type       string          `json:"type"`
	Name       string          `json:"name"`
	Doc        string          `json:"doc"`
	Field      string          `json:"field"`
	Parameters map[string]any  `json:"parameters"`
	Fields     []connectSchema `json:"fields"`
	Items      *connectSchema  `json:"items"`
	Keys       *connectSchema  `json:"keys"`
	Values     *connectSchema  `json:"values"`
}

var connectKinds = map[string]column.Kind{
	"boolean": column.Boolean, "int8": column.Int, "int16": column.Int, "int32": column.Int, "int64": column.Long,
	"float": column.Float, "float32": column.Float, "double": column.Double, "float64": column.Double,
	"string": column.String, "bytes": column.Binary, "struct": column.Struct, "array": column.List, "map": column.Map,
}

var errNotConnect = errors.New("not a Kafka Connect schema")

// ParseConnect parses the schema that Kafka Connect's JsonConverter writes beside each payload.
func ParseConnect(text []byte) (*Schema, error) {
	var root connectSchema
	if json.Unmarshal(text, &root) != nil || !root.valid() {
		return nil, errNotConnect
	}
	return &Schema{shape: root.typeOf(&shape.Expansion[*connectSchema]{})}, nil
}

func (c *connectSchema) valid() bool {
	if c == nil {
		return false
	}
	switch connectKinds[c.Type] {
	case column.List:
		return c.Items.valid()
	case column.Map:
		return c.Keys.valid() && c.Values.valid()
	case column.Struct:
		names := map[string]bool{}
		for i := range c.Fields {
			if names[c.Fields[i].Field] = true; !c.Fields[i].valid() {
				return false
			}
		}
		return c.Fields != nil && len(names) == len(c.Fields) && len(names) <= shape.MaxColumns
	default:
		return connectKinds[c.Type] != ""
	}
}

func (c *connectSchema) typeOf(expansion *shape.Expansion[*connectSchema]) shape.Type {
	kind := connectKinds[c.Type]
	if named, ok := shape.Named(c.Name, kind, c.Parameters); ok {
		return named
	}
	if !kind.Nested() {
		return shape.Type{Kind: kind}
	}
	return expansion.Nested(c, max(len(c.Fields), 1), func() shape.Type {
		switch kind {
		case column.List:
			return shape.ListOf(c.Items.typeOf(expansion))
		case column.Map:
			return mapOf(c.Keys.typeOf(expansion), c.Values.typeOf(expansion))
		default:
			t := shape.Type{Kind: column.Struct}
			for i := range c.Fields {
				field := &c.Fields[i]
				t.Members = append(t.Members, shape.Member{Name: field.Field, Doc: field.Doc, Type: field.typeOf(expansion)})
			}
			return t
		}
	})
}

// mapOf keeps keys that are not primitives as their JSON text, because few readers take such maps.
func mapOf(key, value shape.Type) shape.Type {
	if key.Kind.Nested() || key.Kind == "" {
		key = shape.Text()
	}
	return shape.MapOf(key, value)
}
