package shape

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"tarn/internal/column"
)

// ErrNotEnvelope is the fault of a value that should be a Debezium change event and is not.
var ErrNotEnvelope = errors.New("it is not a Debezium change event, which has `op` and a struct `after`")

// maxTableColumns bounds a table even where each record brings a schema of its own.
const maxTableColumns = 10_000

// AfterName is the member of a Debezium change event that holds the row.
const AfterName = "after"

// EnvelopeFields are the other members that are read from a change event: its operation, then its time, finest first.
var EnvelopeFields = []column.Field{
	{Name: "op", Kind: column.String},
	{Name: "ts_ns", Kind: column.Long},
	{Name: "ts_us", Kind: column.Long},
	{Name: "ts_ms", Kind: column.Long},
}

// IncompatibleError reports a field whose new type its column cannot hold.
type IncompatibleError struct {
	Field string // the column's path
	Have  string // the column's type
	Want  string // the writer's type
}

func (e *IncompatibleError) Error() string {
	return fmt.Sprintf("field %q changed from %s to %s, which its column cannot hold", e.Field, e.Have, e.Want)
}

// Rules says how a writer's type maps onto a schema.
type Rules struct {
	Side Side
	// Split gives an incompatible type a column of its own instead of failing.
	Split bool
	// MayRetype says whether, without Split, an integer column may be replaced by a double. Nil means never.
	MayRetype func(fieldID int) bool
	// Envelope takes the columns from the member `after`, and binds EnvelopeFields after the last column.
	Envelope bool
	// Verbatim keeps the writer's names and makes the whole value one column. Such a schema is not for tables.
	Verbatim bool
}

// Merged is a schema that can hold a writer's values.
type Merged struct {
	Schema   column.Schema
	Changed  bool
	Replaced []Replacement
	// Binding says where in Schema the values go.
	Binding Binding
}

// Merge adds to a copy of schema what a writer's type needs.
// Any error but an *IncompatibleError makes that writer's records bad ones.
func Merge(schema column.Schema, root *Type, rules Rules) (Merged, error) {
	merged := Merged{Schema: schema.Clone()}
	// A pass that changes the schema moves columns, so only one that changes nothing gives the binding.
	for {
		m := merger{Rules: rules, schema: &merged.Schema, docsStored: docsSize(merged.Schema.Fields)}
		binding, err := m.root(root)
		if err != nil {
			return Merged{}, err
		}
		if !m.changed {
			merged.Binding = binding
			return merged, nil
		}
		if !rules.Verbatim && Width(&column.Field{Fields: merged.Schema.Fields})-1 > maxTableColumns {
			return Merged{}, fmt.Errorf("its schema would take the table past %d columns", maxTableColumns)
		}
		merged.Changed, merged.Replaced = true, append(merged.Replaced, m.replaced...)
		Arrange(&merged.Schema)
	}
}

type merger struct {
	Rules
	schema     *column.Schema
	changed    bool
	docsStored int
	replaced   []Replacement
}

func (m *merger) root(t *Type) (Binding, error) {
	switch {
	case m.Envelope:
		return m.envelope(t)
	case t.Kind == column.Struct && !m.Verbatim:
		return m.inline("", t)
	default:
		bindings, err := m.members(&m.schema.Fields, []Member{{Name: string(m.Side), Type: *t}}, "")
		if err != nil {
			return Binding{}, err
		}
		return bindings[0], nil
	}
}

func (m *merger) inline(name string, t *Type) (Binding, error) {
	members, err := m.members(&m.schema.Fields, t.Members, "")
	return Binding{Name: name, Type: t, Column: Inline, Kind: column.Struct, Members: members}, err
}

func (m *merger) envelope(t *Type) (Binding, error) {
	find := func(name string, kind column.Kind) int {
		return slices.IndexFunc(t.Members, func(member Member) bool { return member.Name == name && member.Type.Kind == kind })
	}
	after := find(AfterName, column.Struct)
	if after < 0 || find("op", column.String) < 0 {
		return Binding{}, ErrNotEnvelope
	}
	members := make([]Binding, len(t.Members))
	for i := range members {
		members[i] = Binding{Name: t.Members[i].Name, Type: &t.Members[i].Type, Column: Skip}
	}
	var err error
	members[after], err = m.inline(AfterName, &t.Members[after].Type)
	for i := range EnvelopeFields {
		field := &EnvelopeFields[i]
		if at := find(field.Name, field.Kind); at >= 0 {
			members[at] = BindingTo(field.Name, &t.Members[at].Type, len(m.schema.Fields)+i, field)
		}
	}
	return Binding{Type: t, Column: Inline, Kind: column.Struct, Members: members}, err
}

// members merges a struct's members into its columns. path is empty for the table's own, and else ends with a dot.
func (m *merger) members(fields *[]column.Field, members []Member, path string) ([]Binding, error) {
	matched := match(m.Side, *fields, members)
	m.retype(matched)
	if path == "" {
		matched.shareKey(m.Side)
	}
	if err := m.addColumns(fields, matched, path); err != nil {
		return nil, err
	}
	bindings := make([]Binding, len(members))
	for i := range members {
		member, index := &members[i], matched.column[i]
		if index == unmatched {
			bindings[i] = Binding{Name: member.Name, Type: &member.Type, Column: Skip}
			continue
		}
		field := &(*fields)[index]
		m.noteSources(field, member)
		var err error
		if bindings[i], err = m.value(field, index, member, path); err != nil {
			return nil, err
		}
		if member.Type.Logical == Nanos {
			bindings[i].Nanos = m.nanosColumn(fields, index, path == "")
		}
	}
	return bindings, nil
}

func (m *merger) addColumns(fields *[]column.Field, matched *matching, path string) error {
	existing := len(*fields)
	for i := range matched.members {
		member := &matched.members[i]
		if matched.column[i] != unmatched || member.Type.Kind == "" {
			continue
		}
		field := m.newField(member)
		if conflict := matched.conflict[i]; conflict != unmatched && !matched.claimed[conflict] {
			have := &(*fields)[conflict]
			if !m.Split {
				return &IncompatibleError{Field: path + have.Name, Have: have.TypeName(), Want: field.TypeName()}
			}
			field.Name += "_" + string(field.Kind)
		}
		m.noteSources(&field, member)
		matched.column[i] = len(*fields)
		*fields = append(*fields, field)
	}
	m.name(*fields, existing, path == "")
	return nil
}

func (m *merger) name(fields []column.Field, from int, top bool) {
	if !m.Verbatim && from < len(fields) {
		NameFrom(fields, from, top)
	}
}

// newField leaves a struct's members to the merge that follows.
func (m *merger) newField(member *Member) column.Field {
	m.changed = true
	t := &member.Type
	field := column.Field{ID: m.schema.NextID(), Name: member.Name, Kind: t.Kind, Doc: m.doc(member.Doc)}
	switch t.Kind {
	case column.Decimal:
		field.Precision, field.Scale = t.Precision, t.Scale
	case column.List:
		field.Fields = []column.Field{m.newField(&t.Members[0])}
	case column.Map:
		field.Fields = []column.Field{m.newField(&t.Members[0]), m.newField(&t.Members[1])}
		field.Fields[0].Required = true
	default:
	}
	return field
}

func (m *merger) noteSources(field *column.Field, member *Member) {
	note := func(what string) {
		if source := m.Side.Source(what); !slices.Contains(field.Sources, source) {
			field.Sources, m.changed = append(field.Sources, source), true
		}
	}
	note(byName + member.Name)
	for _, alias := range member.Aliases {
		note(byAlias + alias)
	}
	if member.Number != "" {
		note(byNumber + member.Number)
	}
}

// value widens a column that accepts a member, and merges what is within it.
func (m *merger) value(field *column.Field, index int, member *Member, path string) (Binding, error) {
	t := &member.Type
	m.widen(field, t)
	path += field.Name + "."
	var members []Binding
	var err error
	if t.Kind == column.Struct {
		if members, err = m.members(&field.Fields, t.Members, path); len(field.Fields) == 0 && !m.Verbatim {
			field.Fields = []column.Field{Placeholder(m.schema.NextID())}
		}
	} else {
		members = make([]Binding, len(t.Members))
		for i := 0; i < len(members) && err == nil; i++ {
			members[i], err = m.value(&field.Fields[i], i, &t.Members[i], path)
		}
	}
	binding := BindingTo(member.Name, t, index, field)
	binding.Members = members
	return binding, err
}

func (m *merger) widen(field *column.Field, t *Type) {
	switch {
	case field.Kind == column.Int && t.Kind == column.Long, field.Kind == column.Float && t.Kind == column.Double:
		field.Kind, m.changed = t.Kind, true
	case field.Kind == column.Decimal && precisionFor(field, t) > field.Precision:
		field.Precision, m.changed = precisionFor(field, t), true
	}
	m.changed = SettleType(field) || m.changed
}

func (m *merger) nanosColumn(fields *[]column.Field, timestamp int, top bool) int {
	of := (*fields)[timestamp]
	source := origin(&of).Source(nanosOf + strconv.Itoa(of.ID))
	if at := slices.IndexFunc(*fields, func(field column.Field) bool { return slices.Contains(field.Sources, source) }); at >= 0 {
		return at
	}
	m.changed = true
	*fields = append(*fields, column.Field{
		ID: m.schema.NextID(), Name: of.Name + "_nanos", Kind: column.Int, Sources: []string{source},
		Doc: "Nanoseconds past the microsecond in " + of.Name + ", from 0 to 999.",
	})
	m.name(*fields, len(*fields)-1, top)
	return len(*fields) - 1
}
