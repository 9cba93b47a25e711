package shape

import (
	"slices"

	"tarn/internal/column"
)

const unmatched = -1

// matching pairs a struct's members with the columns that they fed before, one to one.
type matching struct {
	fields   []column.Field
	members  []Member
	bySource map[string][]int
	claimed  []bool
	// column holds each member's column, and conflict a column that it fed with another type.
	column   []int
	conflict []int
}

func match(side Side, fields []column.Field, members []Member) *matching {
	m := &matching{
		fields: fields, members: members, bySource: map[string][]int{}, claimed: make([]bool, len(fields)),
		column: slices.Repeat([]int{unmatched}, len(members)), conflict: slices.Repeat([]int{unmatched}, len(members)),
	}
	for i := range fields {
		for _, source := range fields[i].Sources {
			m.bySource[source] = append(m.bySource[source], i)
		}
	}
	// The firmest identity goes first: a renamed field keeps its column, even from a new field with its old name.
	for i := range members {
		m.try(i, side.Source(byNumber+members[i].Number))
	}
	for i := range members {
		if len(members[i].Aliases) > 0 {
			m.try(i, side.Source(byName+members[i].Name))
		}
	}
	for i := range members {
		for _, alias := range members[i].Aliases {
			m.try(i, side.Source(byName+alias))
		}
	}
	for _, how := range []string{byName, byAlias} {
		for i := range members {
			m.try(i, side.Source(how+members[i].Name))
		}
	}
	return m
}

func (m *matching) try(member int, source string) {
	if m.column[member] != unmatched || m.members[member].Type.Kind == "" {
		return
	}
	for _, candidate := range m.bySource[source] {
		switch {
		case m.claimed[candidate]:
		case accepts(&m.fields[candidate], &m.members[member].Type):
			m.column[member], m.claimed[candidate] = candidate, true
			return
		case m.conflict[member] == unmatched:
			m.conflict[member] = candidate
		}
	}
}

// shareKey lets a key that is wholly repeated in the value use the same columns, whichever came first.
func (m *matching) shareKey(side Side) {
	other, wanted := Value, len(m.members)
	if side == Value {
		other, wanted = Key, 0
		for i := range m.fields {
			if Key.Feeds(&m.fields[i]) {
				wanted++
			}
		}
	}
	shared := map[int]int{}
	for i := range m.members {
		for _, candidate := range m.bySource[other.Source(byName+m.members[i].Name)] {
			field := &m.fields[candidate]
			if m.column[i] == unmatched && m.conflict[i] == unmatched && !side.Feeds(field) &&
				!field.Kind.Nested() && accepts(field, &m.members[i].Type) {
				shared[candidate] = i
				break
			}
		}
	}
	if len(shared) == wanted {
		for candidate, member := range shared {
			m.column[member] = candidate
		}
	}
}

// accepts reports whether a column, widened if need be, holds every value of a type, but for
// longs too large for a double, which are rescued. Structs always do: their members are matched in turn.
func accepts(field *column.Field, t *Type) bool {
	switch field.Kind {
	case column.Int, column.Long:
		return t.Kind == column.Int || t.Kind == column.Long
	case column.Float:
		return t.Kind == column.Float || t.Kind == column.Double
	case column.Double:
		return t.Kind == column.Float || t.Kind == column.Double || t.Kind == column.Int || t.Kind == column.Long
	case column.Binary:
		return t.Kind == column.Binary || t.Kind == column.String
	case column.Decimal:
		return t.Kind == column.Decimal && t.Scale <= field.Scale && precisionFor(field, t) <= MaxPrecision
	case column.List, column.Map:
		return t.Kind == field.Kind && slices.EqualFunc(field.Fields, t.Members, func(child column.Field, member Member) bool {
			return accepts(&child, &member.Type) && (!child.Required || child.Kind == member.Type.Kind)
		})
	default:
		return t.Kind == field.Kind
	}
}

func precisionFor(field *column.Field, t *Type) int { return t.Precision - t.Scale + field.Scale }
