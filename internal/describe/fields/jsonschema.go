package fields

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"tarn/domain"
	"tarn/internal/registry"
)

var jsonTypes = map[string]string{
	"string": "STRING", "number": "FLOAT", "integer": "INT", "boolean": "BOOLEAN", "null": "NULL", "object": typeRecord, "array": typeArray,
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// subschema is a schema, with the document that its references start from.
type subschema struct {
	*node
	document *node
}

type jsonSchema struct {
	budget
	documents map[string]*node
	// open holds the objects whose properties are being listed, to end a recursion.
	open map[*node]bool
	// shapes keeps a schema that is used many times from being worked out as often.
	shapes map[*node]jsonShape
}

// jsonShape is what a schema comes to, past its references and choices.
type jsonShape struct {
	subschema
	dataType string
}

func deriveJSON(text string, references []registry.Reference) []domain.MessageField {
	root := parseNode(text)
	if root == nil || root.members == nil {
		return nil
	}
	s := &jsonSchema{documents: map[string]*node{}, open: map[*node]bool{}, shapes: map[*node]jsonShape{}}
	for _, reference := range references {
		s.documents[reference.Name] = parseNode(reference.Text)
	}
	field := s.field(cmp.Or(root.textOf("title"), "default"), subschema{root, root})
	field.DisplayName = ""
	return []domain.MessageField{field}
}

func (s *jsonSchema) field(name string, schema subschema) domain.MessageField {
	shape := s.shape(schema)
	field := domain.MessageField{
		Name: name, DataType: shape.dataType,
		DisplayName: cmp.Or(schema.textOf("title"), shape.textOf("title")),
		Description: cmp.Or(schema.textOf("description"), shape.textOf("description")),
	}
	if shape.dataType == typeArray {
		shape = s.shape(subschema{shape.get("items"), shape.document})
		field.DataTypeDisplay = "ARRAY<" + shape.dataType + ">"
	}
	return s.finish(field, func() []domain.MessageField { return s.properties(shape.subschema) })
}

func (s *jsonSchema) properties(object subschema) (fields []domain.MessageField) {
	if s.open[object.node] || s.bytes > maxBytes {
		return nil
	}
	s.open[object.node] = true
	defer delete(s.open, object.node)
	for _, part := range object.itemsOf("allOf") {
		s.bytes++ // parts with no properties must not be free
		fields = append(fields, s.properties(s.shape(subschema{part, object.document}).subschema)...)
	}
	if properties := object.get("properties"); properties != nil {
		for _, name := range properties.keys {
			fields = append(fields, s.field(name, subschema{properties.get(name), object.document}))
		}
	}
	return fields
}

func (s *jsonSchema) shape(schema subschema) jsonShape {
	shape, known := s.shapes[schema.node]
	if !known {
		s.shapes[schema.node] = jsonShape{dataType: typeUnknown} // what a loop of references comes to
		shape = s.resolve(schema)
		s.shapes[schema.node] = shape
	}
	return shape
}

func (s *jsonSchema) resolve(schema subschema) jsonShape {
	if reference := schema.textOf("$ref"); reference != "" {
		return s.shape(s.follow(reference, schema.document))
	}
	for _, choice := range slices.Concat(schema.itemsOf("oneOf"), schema.itemsOf("anyOf")) {
		if shape := s.shape(subschema{choice, schema.document}); shape.dataType == typeRecord && schema.get("properties") == nil {
			return shape
		}
	}
	name := schema.textOf("type")
	switch listed := slices.DeleteFunc(slices.Clone(schema.itemsOf("type")), func(n *node) bool { return n.text == "null" }); {
	case len(listed) > 1:
		return jsonShape{schema, typeUnion}
	case len(listed) == 1:
		name = listed[0].text
	case name == "" && schema.get("properties") != nil:
		name = "object"
	case name == "" && len(schema.itemsOf("allOf")) > 0:
		return jsonShape{schema, s.shape(subschema{schema.itemsOf("allOf")[0], schema.document}).dataType}
	}
	return jsonShape{schema, cmp.Or(jsonTypes[name], typeUnknown)}
}

// follow looks only in the schema and its registry references. It fetches nothing.
func (s *jsonSchema) follow(reference string, document *node) subschema {
	name, pointer, _ := strings.Cut(reference, "#")
	if name != "" {
		document = s.documents[name]
	}
	pointer, err := url.PathUnescape(pointer)
	if err != nil || pointer != "" && pointer[0] != '/' {
		return subschema{}
	}
	target := document
	for _, step := range strings.Split(pointer, "/")[1:] {
		target = target.get(pointerEscapes.Replace(step))
	}
	return subschema{target, document}
}
