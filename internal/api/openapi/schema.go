package openapi

import (
	"cmp"
	"encoding"
	"encoding/json"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"tarn/internal/api"
)

// schemas turns Go types into JSON Schema as encoding/json would write them.
type schemas struct {
	defined object
	names   map[reflect.Type]string
}

func (s *schemas) content(value any) object {
	return object{"application/json": object{"schema": s.of(reflect.TypeOf(value))}}
}

func (s *schemas) of(t reflect.Type) object {
	implements := func(behaviour reflect.Type) bool { return reflect.PointerTo(t).Implements(behaviour) }
	switch {
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[api.Int]():
		return object{"type": []string{"integer", "string"}}
	case t == reflect.TypeFor[json.Number]():
		return object{"type": "number"}
	case implements(reflect.TypeFor[json.Marshaler]()), implements(reflect.TypeFor[json.Unmarshaler]()) && t.Kind() != reflect.Struct:
		return object{}
	case implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return object{"type": "string"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return object{"anyOf": []object{s.of(t.Elem()), {"type": "null"}}}
	case reflect.Struct:
		return s.reference(t)
	case reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(t.Elem())}
	case reflect.Slice, reflect.Array:
		if t.Elem().Kind() == reflect.Uint8 {
			return object{"type": "string", "contentEncoding": "base64"}
		}
		return object{"type": "array", "items": s.of(t.Elem())}
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Float32, reflect.Float64:
		return object{"type": "number"}
	case reflect.Interface:
		return object{}
	default:
		return object{"type": "integer"}
	}
}

// reference defines a named struct once, which also ends recursion.
func (s *schemas) reference(t reflect.Type) object {
	if t.Name() == "" {
		return s.properties(t)
	}
	name, known := s.names[t]
	if !known {
		base, _, _ := strings.Cut(path.Base(t.PkgPath())+"."+t.Name(), "[")
		name = base
		for instance := 2; s.defined[name] != nil; instance++ {
			name = base + strconv.Itoa(instance)
		}
		s.names[t], s.defined[name] = name, object{}
		s.defined[name] = s.properties(t)
	}
	return object{"$ref": "#/components/schemas/" + name}
}

func (s *schemas) properties(t reflect.Type) object {
	properties := object{}
	for _, field := range reflect.VisibleFields(t) {
		options := strings.Split(field.Tag.Get("json"), ",")
		if !field.IsExported() || options[0] == "-" || field.Anonymous && options[0] == "" {
			continue
		}
		name := cmp.Or(options[0], field.Name)
		if properties[name] = s.of(field.Type); slices.Contains(options[1:], "string") {
			properties[name] = object{"type": "string"}
		}
	}
	return object{"type": "object", "properties": properties}
}
