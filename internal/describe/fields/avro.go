package fields

import (
	"cmp"
	"slices"
	"strings"

	"tarn/domain"
	"tarn/internal/registry"
)

var avroPrimitives = []string{"null", "boolean", "int", "long", "float", "double", "bytes", "string"}

// avroType is a type with its names resolved.
type avroType struct {
	kind string // as Avro spells it; "unknown" for a name that is not defined
	name string
	doc  string
	// parts are a union's branches, or an array's one item type.
	parts  []*avroType
	fields []avroField
	// shown is set once a record's fields are in the tree, which has them only once.
	shown bool
}

type avroField struct {
	name, doc string
	of        *avroType
}

type avroSchema struct {
	budget
	named map[string]*avroType
}

func deriveAvro(text string, references []registry.Reference) []domain.MessageField {
	s := &avroSchema{named: map[string]*avroType{}}
	for _, reference := range references {
		s.read(parseNode(reference.Text), "")
	}
	switch root := s.read(parseNode(text), ""); {
	case root.kind == "unknown":
		return nil
	case root.isRecord():
		return []domain.MessageField{s.record(root)}
	default:
		return []domain.MessageField{s.field(avroField{name: cmp.Or(root.name, root.kind), doc: root.doc, of: root})}
	}
}

func (t *avroType) isRecord() bool { return t.kind == "record" || t.kind == "error" }

func (s *avroSchema) read(n *node, namespace string) *avroType {
	switch {
	case n == nil:
		return &avroType{kind: "unknown"}
	case n.items != nil:
		union := &avroType{kind: "union"}
		for _, branch := range n.items {
			union.parts = append(union.parts, s.read(branch, namespace))
		}
		return union
	case slices.Contains(avroPrimitives, n.text):
		return &avroType{kind: n.text}
	case n.members == nil:
		return cmp.Or(s.named[namespace+"."+n.text], s.named[n.text], s.named["."+n.text], &avroType{kind: "unknown"})
	}
	switch kind := n.textOf("type"); kind {
	case "array":
		return &avroType{kind: kind, parts: []*avroType{s.read(n.get("items"), namespace)}}
	case "map":
		s.read(n.get("values"), namespace) // for the names that it defines
		return &avroType{kind: kind}
	case "record", "error", "enum", "fixed":
		return s.define(n, namespace)
	default:
		return s.read(n.get("type"), namespace)
	}
}

func (s *avroSchema) define(n *node, namespace string) *avroType {
	t := &avroType{kind: n.textOf("type"), name: n.textOf("name"), doc: n.textOf("doc")}
	if dot := strings.LastIndex(t.name, "."); dot >= 0 {
		namespace, t.name = t.name[:dot], t.name[dot+1:]
	} else if n.get("namespace") != nil {
		namespace = n.textOf("namespace")
	}
	s.named[namespace+"."+t.name] = t
	for _, field := range n.itemsOf("fields") {
		t.fields = append(t.fields, avroField{field.textOf("name"), field.textOf("doc"), s.read(field.get("type"), namespace)})
	}
	return t
}

func (s *avroSchema) record(t *avroType) domain.MessageField {
	return s.finish(domain.MessageField{Name: t.name, DataType: strings.ToUpper(t.kind), Description: t.doc}, func() (fields []domain.MessageField) {
		if t.shown {
			return nil
		}
		t.shown = true
		for _, field := range t.fields {
			fields = append(fields, s.field(field))
		}
		return fields
	})
}

func (s *avroSchema) field(f avroField) domain.MessageField {
	field := domain.MessageField{Name: f.name, DataType: strings.ToUpper(f.of.kind), Description: f.doc}
	var display strings.Builder
	record := f.of.spell(&display)
	if !f.of.isRecord() {
		field.DataTypeDisplay = display.String()
	}
	if record == nil {
		return s.finish(field, nil)
	}
	return s.finish(field, func() []domain.MessageField { return []domain.MessageField{s.record(record)} })
}

// spell writes a type as in UNION<null,ARRAY<record>>, and returns the one record inside it, if there is just one.
func (t *avroType) spell(display *strings.Builder) (record *avroType) {
	if t.parts == nil {
		if display.WriteString(t.kind); t.isRecord() {
			return t
		}
		return nil
	}
	isNull := func(part *avroType) bool { return part.kind == "null" }
	single := len(t.parts) == 1 || len(t.parts) == 2 && slices.ContainsFunc(t.parts, isNull)
	display.WriteString(strings.ToUpper(t.kind) + "<")
	for i, part := range t.parts {
		if i > 0 {
			display.WriteString(",")
		}
		if single {
			record = cmp.Or(part.spell(display), record)
		} else {
			display.WriteString(part.kind)
		}
	}
	display.WriteString(">")
	return record
}
