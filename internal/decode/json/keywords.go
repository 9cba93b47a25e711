package json

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// merged is what a schema says about types once its $ref and allOf are folded in.
type merged struct {
	// identity is the schema that a chain of bare references ends at, by which recursion is recognized.
	identity *jsonschema.Schema
	// name is its title, or else the name that it was referred to by.
	name, doc string
	keywords  map[string]any
	types     []string
	values    []any
	branches  []*jsonschema.Schema

	properties map[string]*jsonschema.Schema
	required   []string
	closed     bool
	additional *jsonschema.Schema
	items      *jsonschema.Schema
}

func (m *mapper) merge(s *jsonschema.Schema) *merged {
	if m.merged[s] == nil {
		all := &merged{keywords: map[string]any{}}
		m.fold(all, s, map[*jsonschema.Schema]bool{})
		if all.identity == nil {
			all.identity = s
		}
		all.deduceTypes()
		m.merged[s] = all
	}
	return m.merged[s]
}

// fold adds what s says to what nearer schemas have said.
func (m *mapper) fold(all *merged, s *jsonschema.Schema, seen map[*jsonschema.Schema]bool) {
	if s == nil || seen[s] {
		return
	}
	seen[s] = true
	for keyword, value := range m.keywords(s) {
		if _, said := all.keywords[keyword]; !said {
			all.keywords[keyword] = value
		}
	}
	all.take(s)
	targets := []*jsonschema.Schema{s.Ref, s.RecursiveRef}
	if s.DynamicRef != nil {
		targets = append(targets, s.DynamicRef.Ref)
	}
	for _, target := range targets {
		if m.fold(all, target, seen); target != nil && all.name == "" {
			all.name = strings.TrimSuffix(pointerStep(path.Base(strings.TrimSuffix(target.Location, "#"))), ".json")
		}
	}
	for _, part := range s.AllOf {
		m.fold(all, part, seen)
	}
}

func (all *merged) take(s *jsonschema.Schema) {
	if all.identity == nil && s.Ref == nil && s.RecursiveRef == nil && s.DynamicRef == nil && len(s.AllOf) != 1 {
		all.identity = s
	}
	if all.name == "" {
		all.name = s.Title
	}
	if all.doc == "" {
		all.doc = s.Description
	}
	if all.types == nil && s.Types != nil {
		all.types = s.Types.ToStrings()
	}
	if s.Const != nil {
		all.values = []any{*s.Const}
	} else if s.Enum != nil && all.values == nil {
		all.values = s.Enum.Values
	}
	if all.branches == nil {
		all.branches = slices.Concat(s.OneOf, s.AnyOf)
	}
	all.takeMembers(s)
}

func (all *merged) takeMembers(s *jsonschema.Schema) {
	if s.Properties != nil {
		nearer := all.properties
		all.properties = maps.Clone(s.Properties)
		maps.Copy(all.properties, nearer)
	}
	all.required = append(all.required, s.Required...)
	all.closed = all.closed || (s.AdditionalProperties == false && len(s.PatternProperties) == 0)
	if additional, ok := s.AdditionalProperties.(*jsonschema.Schema); ok && all.additional == nil {
		all.additional = additional
	}
	if items, ok := s.Items.(*jsonschema.Schema); ok && all.items == nil {
		all.items = items
	} else if len(s.PrefixItems) == 0 && all.items == nil {
		all.items = s.Items2020
	}
}

// deduceTypes fills in the types of a schema that only implies them.
func (all *merged) deduceTypes() {
	switch {
	case all.types != nil:
	case len(all.properties) > 0:
		all.types = []string{"object"}
	case all.items != nil:
		all.types = []string{"array"}
	default:
		for _, value := range all.values {
			if name := typeName(value); !slices.Contains(all.types, name) {
				all.types = append(all.types, name)
			}
		}
	}
	if slices.Contains(all.types, "number") {
		all.types = slices.DeleteFunc(all.types, func(name string) bool { return name == "integer" })
	}
}

func typeName(value any) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case string:
		return "string"
	case json.Number:
		if _, err := value.Int64(); err == nil {
			return "integer"
		}
		return "number"
	case []any:
		return "array"
	default:
		return "object"
	}
}
