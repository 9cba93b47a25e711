package json

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"tarn/internal/column"
	"tarn/internal/decode/shape"
)

// mapper maps a JSON Schema onto a shape.
type mapper struct {
	*documents
	merged    map[*jsonschema.Schema]*merged
	expansion shape.Expansion[*jsonschema.Schema]
}

// option is one of the types that a schema allows. An empty jsonType allows anything.
type option struct {
	*merged
	jsonType string
}

var scalarKinds = map[string]column.Kind{
	"boolean": column.Boolean, "integer": column.Long, "number": column.Double, "string": column.String,
}

func (m *mapper) typeOf(s *jsonschema.Schema) (shape.Type, *form) {
	if s == nil {
		return shape.Text(), nil
	}
	all := m.merge(s)
	options := m.options(all, nil, map[*merged]bool{})
	switch {
	case slices.ContainsFunc(options, func(o option) bool { return o.jsonType == "" }):
		return shape.Text(), nil
	case len(options) == 0:
		return shape.Type{}, nil
	case len(options) == 1:
		return m.optionType(options[0])
	}
	f := &form{union: true}
	// A union is told from its own branch, which may be the same schema, by a key that only it has.
	return m.expansion.Nested(&jsonschema.Schema{}, len(options), func() shape.Type {
		t := shape.Type{Kind: column.Struct}
		uses := map[string]int{}
		for _, o := range options {
			member := shape.Member{Name: m.branchName(o)}
			if uses[member.Name]++; uses[member.Name] > 1 {
				member.Name += "_" + strconv.Itoa(uses[member.Name])
			}
			var branch *form
			member.Type, branch = m.optionType(o)
			t.Members, f.children = append(t.Members, member), append(f.children, branch)
		}
		return t
	}), f
}

// options appends the types other than null that a schema allows, with each kind of scalar once.
func (m *mapper) options(all *merged, options []option, seen map[*merged]bool) []option {
	if seen[all] {
		return options
	}
	seen[all] = true
	// Beside properties or a scalar type, branches are only constraints.
	if len(all.branches) > 0 && len(all.properties) == 0 && all.items == nil && (len(all.types) != 1 || scalarKinds[all.types[0]] == "") {
		for _, branch := range all.branches {
			options = m.options(m.merge(branch), options, seen)
		}
		return options
	}
	if len(all.types) == 0 {
		return append(options, option{merged: all})
	}
	for _, name := range all.types {
		next := option{all, name}
		repeats := func(o option) bool {
			return o.jsonType == name && scalarKinds[name] != "" && o.scalar().Kind == next.scalar().Kind && o.scalar().Logical == next.scalar().Logical
		}
		if name != "null" && !slices.ContainsFunc(options, repeats) {
			options = append(options, next)
		}
	}
	return options
}

func (m *mapper) branchName(o option) string {
	if o.jsonType != "object" {
		return o.jsonType
	}
	if o.name != "" {
		return o.name
	}
	tags := m.tags(o)
	for _, property := range slices.Sorted(maps.Keys(tags)) {
		if len(tags[property]) == 1 {
			return tags[property][0]
		}
	}
	return o.jsonType
}

func (m *mapper) tags(o option) map[string][]string {
	tags := map[string][]string{}
	for name, property := range o.properties {
		for _, value := range m.merge(property).values {
			if text, ok := value.(string); ok {
				tags[name] = append(tags[name], text)
			}
		}
	}
	return tags
}

func (o option) connectType() string {
	name, _ := o.keywords["connect.type"].(string)
	return name
}

func (o option) named(carrier column.Kind) (shape.Type, bool) {
	title, _ := o.keywords["title"].(string)
	parameters, _ := o.keywords["connect.parameters"].(map[string]any)
	return shape.Named(title, carrier, parameters)
}

func (o option) scalar() shape.Type {
	kind := scalarKinds[o.jsonType]
	if connect := connectKinds[o.connectType()]; connect != "" && !connect.Nested() {
		kind = connect
	}
	if named, ok := o.named(kind); ok {
		return named
	}
	if named, ok := o.named(column.Binary); ok {
		return named
	}
	if kind == column.Binary && o.jsonType != "string" {
		kind = scalarKinds[o.jsonType]
	}
	return shape.Type{Kind: kind}
}

func (m *mapper) optionType(o option) (shape.Type, *form) {
	f := &form{choice: &choice{types: []string{o.jsonType}, required: map[string]bool{}, tags: m.tags(o)}}
	for _, name := range o.required {
		f.choice.required[name] = true
	}
	if scalarKinds[o.jsonType] != "" {
		return o.scalar(), f
	}
	if named, ok := o.named(column.Struct); ok {
		return named, f
	}
	child := func(s *jsonschema.Schema) shape.Type {
		t, childForm := m.typeOf(s)
		if f.children = append(f.children, childForm); t.Kind == "" {
			// A value where only null is allowed is still kept.
			return shape.Text()
		}
		return t
	}
	return m.expansion.Nested(o.identity, max(len(o.properties), 1), func() shape.Type {
		switch {
		case o.jsonType == "array" && o.connectType() == "map" && o.items != nil:
			entry := m.merge(o.items).properties
			return mapOf(child(entry["key"]), child(entry["value"]))
		case o.jsonType == "array":
			return shape.ListOf(child(o.items))
		case len(o.properties) == 0 && o.additional != nil:
			f.children = append(f.children, nil)
			return shape.MapOf(shape.Type{Kind: column.String}, child(o.additional))
		case o.properties == nil && !o.closed:
			return shape.Text()
		default:
			return m.objectType(o, f)
		}
	}), f
}

func (m *mapper) objectType(o option, f *form) shape.Type {
	properties := map[string]*jsonschema.Schema{}
	for _, branch := range slices.Backward(o.branches) {
		maps.Copy(properties, m.merge(branch).properties)
	}
	maps.Copy(properties, o.properties)
	t := shape.Type{Kind: column.Struct}
	for _, name := range slices.SortedFunc(maps.Keys(properties), func(a, b string) int {
		return cmp.Or(cmp.Compare(m.position(properties[a]), m.position(properties[b])), cmp.Compare(a, b))
	}) {
		// A property that may only be null gets no column, so that any other value is rescued.
		if memberType, memberForm := m.typeOf(properties[name]); memberType.Kind != "" {
			t.Members = append(t.Members, shape.Member{Name: name, Doc: m.merge(properties[name]).doc, Type: memberType})
			f.children = append(f.children, memberForm)
		}
	}
	return t
}

func (m *mapper) position(property *jsonschema.Schema) int64 {
	number, _ := m.merge(property).keywords["connect.index"].(json.Number)
	if index, err := number.Int64(); err == nil {
		return index
	}
	return math.MaxInt64
}
