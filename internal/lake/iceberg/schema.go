package iceberg

import (
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"

	"tarn/internal/column"
)

// A table has at most two partition specs, since partitioning can only be on or off.
const (
	unpartitionedSpec = 0
	partitionedSpec   = 1
	partitionField    = 1000
)

// Shape is a table's columns and partitioning.
type Shape struct {
	Schema   column.Schema
	SchemaID int
	// Partitioned says whether new files are split by PartitionSource, which is the id of
	// a timestamp column, to split by its day, or of an int column, to split by its value.
	Partitioned     bool
	PartitionSource int
}

// layout is a Shape in iceberg-go's terms.
type layout struct {
	Shape
	schema *ice.Schema
	// partition is the one field of the partitioned spec.
	partition ice.PartitionField
	byDay     bool
	// repeated and floating hold the ids of the fields under a list or map, and of floats and doubles.
	repeated, floating map[int]bool
}

func newLayout(shape Shape) *layout {
	l := &layout{
		Shape: shape, schema: ice.NewSchema(shape.SchemaID, nestedFields(shape.Schema.Fields)...),
		repeated: map[int]bool{}, floating: map[int]bool{},
	}
	l.classify(shape.Schema.Fields, false)
	for i := range shape.Schema.Fields {
		if field := &shape.Schema.Fields[i]; field.ID == shape.PartitionSource {
			l.byDay = field.Kind != column.Int
		}
	}
	l.partition = ice.PartitionField{
		SourceIDs: []int{shape.PartitionSource}, FieldID: partitionField, Name: "_kafka_partition", Transform: ice.IdentityTransform{},
	}
	if l.byDay {
		l.partition.Name, l.partition.Transform = "_kafka_day", ice.DayTransform{}
	}
	// Iceberg's Java library cannot load a table whose partition field has the name of another column.
	for slices.ContainsFunc(shape.Schema.Fields, func(f column.Field) bool { return strings.EqualFold(f.Name, l.partition.Name) }) {
		l.partition.Name += "_"
	}
	return l
}

func (l *layout) classify(fields []column.Field, repeated bool) {
	for i := range fields {
		field := &fields[i]
		l.repeated[field.ID] = repeated
		l.floating[field.ID] = field.Kind == column.Float || field.Kind == column.Double
		l.classify(field.Fields, repeated || field.Kind != column.Struct)
	}
}

func (l *layout) spec(partitioned bool) ice.PartitionSpec {
	if !partitioned {
		return ice.NewPartitionSpecID(unpartitionedSpec)
	}
	return ice.NewPartitionSpecID(partitionedSpec, l.partition)
}

func nestedFields(fields []column.Field) []ice.NestedField {
	nested := make([]ice.NestedField, len(fields))
	for i := range fields {
		field := &fields[i]
		nested[i] = ice.NestedField{ID: field.ID, Name: field.Name, Type: typeOf(field), Required: field.Required, Doc: field.Doc}
	}
	return nested
}

var primitiveTypes = map[column.Kind]ice.Type{
	column.Boolean:     ice.PrimitiveTypes.Bool,
	column.Int:         ice.PrimitiveTypes.Int32,
	column.Long:        ice.PrimitiveTypes.Int64,
	column.Float:       ice.PrimitiveTypes.Float32,
	column.Double:      ice.PrimitiveTypes.Float64,
	column.Date:        ice.PrimitiveTypes.Date,
	column.Timestamp:   ice.PrimitiveTypes.Timestamp,
	column.TimestampTZ: ice.PrimitiveTypes.TimestampTz,
	column.String:      ice.PrimitiveTypes.String,
	column.Binary:      ice.PrimitiveTypes.Binary,
}

func typeOf(field *column.Field) ice.Type {
	switch field.Kind {
	case column.Decimal:
		return ice.DecimalTypeOf(field.Precision, field.Scale)
	case column.Struct:
		return &ice.StructType{FieldList: nestedFields(field.Fields)}
	case column.List:
		element := &field.Fields[0]
		return &ice.ListType{ElementID: element.ID, Element: typeOf(element), ElementRequired: element.Required}
	case column.Map:
		key, value := &field.Fields[0], &field.Fields[1]
		return &ice.MapType{
			KeyID: key.ID, KeyType: typeOf(key),
			ValueID: value.ID, ValueType: typeOf(value), ValueRequired: value.Required,
		}
	default:
		return primitiveTypes[field.Kind]
	}
}
