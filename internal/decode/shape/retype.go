package shape

import "tarn/internal/column"

// Replacement says that an integer column gave way to a double of the same name.
type Replacement struct{ OldID, NewID int }

// retype gives the members that now have fractions their integer columns, as doubles.
func (m *merger) retype(matched *matching) {
	if m.MayRetype == nil || m.Split {
		return
	}
	for i, at := range matched.conflict {
		if matched.column[i] != unmatched || at == unmatched || matched.claimed[at] {
			continue
		}
		field := m.integerFor(&matched.fields[at], &matched.members[i].Type)
		if field == nil {
			continue
		}
		replacement := Replacement{OldID: field.ID, NewID: m.schema.NextID()}
		field.ID, field.Kind = replacement.NewID, column.Double
		m.replaced, m.changed = append(m.replaced, replacement), true
		matched.column[i], matched.claimed[at] = at, true
	}
}

// integerFor returns the column, or its element or map value, whose becoming a double makes it accept t.
func (m *merger) integerFor(field *column.Field, t *Type) *column.Field {
	switch {
	case field.Kind == column.List && t.Kind == column.List:
		return m.integerFor(&field.Fields[0], &t.Members[0].Type)
	case field.Kind == column.Map && t.Kind == column.Map && field.Fields[0].Kind == t.Members[0].Type.Kind &&
		accepts(&field.Fields[0], &t.Members[0].Type):
		return m.integerFor(&field.Fields[1], &t.Members[1].Type)
	case (field.Kind == column.Int || field.Kind == column.Long) && (t.Kind == column.Float || t.Kind == column.Double) && m.MayRetype(field.ID):
		return field
	default:
		return nil
	}
}
