package shape

import "tarn/internal/column"

// Binding.Column for values that have no column of their own.
const (
	// Inline is a struct whose members are columns of its parent.
	Inline = -1
	// Skip is a value that is read and dropped.
	Skip = -2
)

// ValueName is the column of a value that is not a struct. A key's is KeyName.
const (
	KeyName   = "key"
	ValueName = "value"
)

// Binding says where one of a writer's values goes. Its tree mirrors the Type's.
type Binding struct {
	Name string
	Type *Type
	// Column is an index among the parent's children, or Inline or Skip.
	Column int
	// Nanos is the index of the column for a timestamp's last three digits, or Skip.
	Nanos int
	// Kind, Precision and Scale are the column's, which may be wider than the Type's.
	Kind      column.Kind
	Precision int
	Scale     int
	// Width counts the columns that one value takes up.
	Width   int
	Members []Binding
}

// Width counts a field and all the fields within it.
func Width(field *column.Field) int {
	width := 1
	for i := range field.Fields {
		width += Width(&field.Fields[i])
	}
	return width
}

// BindingTo returns the binding of a value of this type to a column, without its members'.
func BindingTo(name string, t *Type, index int, field *column.Field) Binding {
	return Binding{
		Name: name, Type: t, Column: index, Nanos: Skip,
		Kind: field.Kind, Precision: field.Precision, Scale: field.Scale, Width: Width(field),
	}
}
