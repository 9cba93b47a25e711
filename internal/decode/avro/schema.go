// Package avro compiles Avro schemas into programs that decode straight to columns.
package avro

import (
	"fmt"
	"strings"

	"github.com/twmb/avro"

	"tarn/internal/column"
	"tarn/internal/decode/shape"
	"tarn/internal/registry"
)

// wire is how a value is encoded.
type wire uint8

const (
	wireNull wire = iota
	wireBoolean
	wireInt
	wireLong
	wireFloat
	wireDouble
	wireBytes
	wireString
	wireFixed
	wireEnum
	wireRecord
	wireArray
	wireMap
	wireUnion
)

var wires = map[string]struct {
	wire wire
	kind column.Kind
}{
	"null": {wireNull, ""}, "boolean": {wireBoolean, column.Boolean},
	"int": {wireInt, column.Int}, "long": {wireLong, column.Long},
	"float": {wireFloat, column.Float}, "double": {wireDouble, column.Double},
	"bytes": {wireBytes, column.Binary}, "fixed": {wireFixed, column.Binary},
	"string": {wireString, column.String}, "enum": {wireEnum, column.String},
	"record": {wireRecord, column.Struct}, "error": {wireRecord, column.Struct},
	"array": {wireArray, column.List}, "map": {wireMap, column.Map}, "union": {wireUnion, column.Struct},
}

// node is a type with its references resolved, so nodes may form cycles.
type node struct {
	*avro.SchemaNode
	wire wire
	// leaf is the type of a value that has no columns within it.
	leaf shape.Type
	// children holds a record's fields, a union's branches, or an array's or map's values.
	children []*node
}

// Schema is a parsed Avro schema.
type Schema struct {
	root  *node
	shape shape.Type
}

// Parse parses a schema and its references.
func Parse(source *registry.Schema) (*Schema, error) {
	var cache avro.SchemaCache
	// Registries accept names that the specification does not.
	lax := avro.WithLaxNames(nil)
	for _, reference := range source.References {
		if _, err := cache.Parse(reference.Text, lax); err != nil {
			return nil, fmt.Errorf("parse the Avro schema %s: %w", reference.Name, err)
		}
	}
	parsed, err := cache.Parse(source.Text, lax)
	if err != nil {
		return nil, fmt.Errorf("parse the Avro schema: %w", err)
	}
	links := linker{named: map[string]*node{}}
	schema := &Schema{root: links.build(parsed.Root(), "")}
	for _, resolve := range links.pending {
		if err := resolve(); err != nil {
			return nil, err
		}
	}
	schema.shape = schema.root.typeOf(&shape.Expansion[*node]{})
	return schema, nil
}

// Shape returns the schema's type.
func (s *Schema) Shape() *shape.Type { return &s.shape }

type linker struct {
	named map[string]*node
	// pending resolves references once every name is known.
	pending []func() error
}

func (l *linker) build(source *avro.SchemaNode, namespace string) *node {
	encoding := wires[source.Type]
	n := &node{SchemaNode: source, wire: encoding.wire}
	if n.isNamed() {
		l.named[n.fullName()] = n
		namespace = strings.TrimSuffix(strings.TrimSuffix(n.fullName(), n.branchName()), ".")
	}
	var children []*avro.SchemaNode
	switch n.wire {
	case wireRecord:
		for i := range source.Fields {
			children = append(children, &source.Fields[i].Type)
		}
	case wireUnion:
		for i := range source.Branches {
			children = append(children, &source.Branches[i])
		}
	case wireArray:
		children = append(children, source.Items)
	case wireMap:
		children = append(children, source.Values)
	default:
	}
	n.children = make([]*node, len(children))
	for i, child := range children {
		l.link(&n.children[i], child, namespace)
	}
	n.leaf = n.leafType(encoding.kind)
	return n
}

func (l *linker) link(to **node, source *avro.SchemaNode, namespace string) {
	if _, defined := wires[source.Type]; defined {
		*to = l.build(source, namespace)
		return
	}
	l.pending = append(l.pending, func() error {
		if *to = l.named[namespace+"."+source.Type]; *to == nil || strings.Contains(source.Type, ".") {
			*to = l.named[strings.TrimPrefix(source.Type, ".")]
		}
		if *to == nil {
			return fmt.Errorf("the Avro schema does not define the type %q", source.Type)
		}
		return nil
	})
}

func (n *node) isNamed() bool {
	return n.wire == wireRecord || n.wire == wireEnum || n.wire == wireFixed
}

func (n *node) fullName() string {
	if n.Namespace == "" || strings.Contains(n.Name, ".") {
		return strings.TrimPrefix(n.Name, ".")
	}
	return n.Namespace + "." + n.Name
}

// branchName names a union's branch by its type, so that reordering the branches changes nothing.
func (n *node) branchName() string {
	if n.isNamed() {
		return shortName(n.Name)
	}
	return n.Type
}

func shortName(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// valueBranches returns the indexes of a union's branches other than null.
func (n *node) valueBranches() []int {
	var indexes []int
	for i, branch := range n.children {
		if branch.wire != wireNull {
			indexes = append(indexes, i)
		}
	}
	return indexes
}
