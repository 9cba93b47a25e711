package shape

import (
	"slices"
	"strings"

	"tarn/internal/column"
)

// Side is the part of a record that feeds a column.
//
// It starts each entry of column.Field.Sources, which tables store, so the forms here must never change:
// "value:name:id", "value:alias:old_id", "value:number:shop.Order.1", "value:nanos:17" (beside field 17),
// "value:inferred", "value:empty", "key:raw", and "meta:offset".
type Side string

// The sides, in the order of their columns.
const (
	Key   Side = "key"
	Value Side = "value"
	Meta  Side = "meta"
)

const (
	byName   = "name:"
	byAlias  = "alias:"
	byNumber = "number:"
	nanosOf  = "nanos:"
	inferred = "inferred"
	empty    = "empty"
)

// Source returns one of this side's entries for column.Field.Sources.
func (s Side) Source(what string) string { return string(s) + ":" + what }

// Feeds reports whether this side has ever fed the column.
func (s Side) Feeds(field *column.Field) bool {
	return slices.ContainsFunc(field.Sources, func(source string) bool { return strings.HasPrefix(source, s.Source("")) })
}

// Names lists what writers have called a column.
func (s Side) Names(field *column.Field) []string {
	var names []string
	for _, source := range field.Sources {
		if name, ok := strings.CutPrefix(source, s.Source(byName)); ok {
			names = append(names, name)
		}
	}
	return names
}

// InferredSources returns the sources of a column that is inferred from a JSON member.
func InferredSources(name string) []string {
	return []string{Value.Source(byName + name), Value.Source(inferred)}
}

// IsInferred reports whether inference typed the column, and may still retype it.
func IsInferred(field *column.Field) bool {
	return slices.Contains(field.Sources, Value.Source(inferred))
}

// SettleType stops inference from retyping a column, and reports whether it could before.
func SettleType(field *column.Field) bool {
	at := slices.Index(field.Sources, Value.Source(inferred))
	if at >= 0 {
		field.Sources = slices.Delete(field.Sources, at, at+1)
	}
	return at >= 0
}

// Placeholder returns the always-null member that lets a struct with no others be stored.
func Placeholder(id int) column.Field {
	return column.Field{ID: id, Name: "_empty", Kind: column.Boolean, Sources: []string{Meta.Source(empty)}}
}

// origin is the side that a column was made for.
func origin(field *column.Field) Side {
	if len(field.Sources) == 0 {
		return Value
	}
	side, _, _ := strings.Cut(field.Sources[0], ":")
	return Side(side)
}

// Arrange puts a table's columns in order: key, value, metadata.
func Arrange(schema *column.Schema) {
	order := []Side{Key, Value, Meta}
	slices.SortStableFunc(schema.Fields, func(a, b column.Field) int {
		return slices.Index(order, origin(&a)) - slices.Index(order, origin(&b))
	})
}
