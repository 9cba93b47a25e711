// Package column is the one model of table data: the schema that every input
// format maps onto, and the buffers between decoders and Parquet pages.
package column

import (
	"fmt"
	"slices"
)

// Kind is a column's type. It holds only what Iceberg v2, Delta and Spark all
// have. The names are Iceberg's, and are stored in table heads.
type Kind string

// The kinds of column.
const (
	Boolean     Kind = "boolean"
	Int         Kind = "int"
	Long        Kind = "long"
	Float       Kind = "float"
	Double      Kind = "double"
	Date        Kind = "date"        // days since the epoch
	Timestamp   Kind = "timestamp"   // microseconds, no zone
	TimestampTZ Kind = "timestamptz" // microseconds since the epoch
	Decimal     Kind = "decimal"
	String      Kind = "string"
	Binary      Kind = "binary"
	Struct      Kind = "struct"
	List        Kind = "list"
	Map         Kind = "map"
)

// Nested reports whether values of this kind are made of other fields.
func (k Kind) Nested() bool { return k == Struct || k == List || k == Map }

// Field is one column at any depth. Its ID and Name never change once a file uses them.
type Field struct {
	ID        int    `json:"id"`
	Name      string `json:"name"`
	Kind      Kind   `json:"kind"`
	Precision int    `json:"precision,omitempty"`
	Scale     int    `json:"scale,omitempty"`
	// Required is set on map keys only, so that any other field can be dropped or arrive late.
	Required bool   `json:"required,omitempty"`
	Doc      string `json:"doc,omitempty"`
	// Fields holds a struct's members, a list's "element", or a map's "key" and "value".
	Fields []Field `json:"fields,omitempty"`
	// Sources names the writers' fields that feed this column. Only decoders interpret it.
	Sources []string `json:"sources,omitempty"`
}

// TypeName names the field's type for people, such as "list<decimal(9, 2)>".
func (f *Field) TypeName() string {
	switch f.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d, %d)", f.Precision, f.Scale)
	case List:
		return "list<" + f.Fields[0].TypeName() + ">"
	case Map:
		return "map<" + f.Fields[0].TypeName() + ", " + f.Fields[1].TypeName() + ">"
	default:
		return string(f.Kind)
	}
}

// Schema is a table's columns. Treat it as immutable; change a Clone.
type Schema struct {
	Fields []Field `json:"fields"`
	// LastID is the highest field id ever given out, including those of fields since replaced.
	LastID int `json:"last_id"`
}

// Clone returns a deep copy.
func (s Schema) Clone() Schema {
	return Schema{Fields: cloneFields(s.Fields), LastID: s.LastID}
}

func cloneFields(fields []Field) []Field {
	clones := slices.Clone(fields)
	for i := range clones {
		clones[i].Fields = cloneFields(clones[i].Fields)
		clones[i].Sources = slices.Clone(clones[i].Sources)
	}
	return clones
}

// NextID gives out a field id that the table has never used.
func (s *Schema) NextID() int {
	s.LastID++
	return s.LastID
}
