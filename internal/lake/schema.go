package lake

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"tarn/internal/column"
	"tarn/internal/lake/head"
)

// ErrSchemaChange means that files that exist could not be read with the new schema.
var ErrSchemaChange = errors.New("the schema change is not allowed")

// ChangeSchema adds and widens columns. It passes evolve a clone of the newest schema, and calls it
// again after a lost race, so that two shards never give one field id to two columns.
func (t *Table) ChangeSchema(ctx context.Context, evolve func(column.Schema) (column.Schema, error)) (head.Head, error) {
	h, err := t.change(ctx, newChangeName(), func(d *draft) error {
		old := d.head.Schema
		next, err := evolve(old.Clone())
		if err != nil {
			return err
		}
		if reflect.DeepEqual(next, old) {
			return errUnchanged
		}
		if next.LastID < old.LastID {
			return fmt.Errorf("%w: field ids would be given out again", ErrSchemaChange)
		}
		e := evolution{firstNewID: old.LastID + 1, lastID: next.LastID, ids: map[int]bool{}}
		if err := e.compare(old.Fields, next.Fields); err != nil {
			return fmt.Errorf("%w: %w", ErrSchemaChange, err)
		}
		d.head.Schema = next
		d.head.SchemaID++
		d.head.WidenedAt = merged(d.head.WidenedAt, nil)
		for _, id := range e.widened {
			d.head.WidenedAt[id] = d.head.SchemaID
		}
		return nil
	})
	if err != nil {
		return head.Head{}, err
	}
	// No file may use the new ids until they would also survive the loss of NATS.
	return h, t.copyHead(ctx, h)
}

// evolution checks that one schema can follow another.
type evolution struct {
	firstNewID, lastID int
	ids                map[int]bool
	widened            []int
}

func (e *evolution) compare(old, next []column.Field) error {
	before := make(map[int]*column.Field, len(old))
	for i := range old {
		before[old[i].ID] = &old[i]
	}
	names := make(map[string]bool, len(next))
	for i := range next {
		field := &next[i]
		if e.ids[field.ID] || names[field.Name] {
			return fmt.Errorf("column %q repeats a name or an id", field.Name)
		}
		e.ids[field.ID], names[field.Name] = true, true
		if err := e.compareField(before[field.ID], field); err != nil {
			return err
		}
		delete(before, field.ID)
	}
	for _, dropped := range before {
		return fmt.Errorf("column %q would be dropped", dropped.Name)
	}
	return nil
}

// compareField takes a nil old for a new field.
func (e *evolution) compareField(old, next *column.Field) error {
	switch {
	case old == nil && (next.ID < e.firstNewID || next.ID > e.lastID):
		return fmt.Errorf("new column %q does not have a new id", next.Name)
	case old == nil:
		return e.compare(nil, next.Fields)
	case old.Name != next.Name:
		return fmt.Errorf("column %q would be renamed", old.Name)
	case widens(old, next):
		e.widened = append(e.widened, old.ID)
	case old.Kind != next.Kind || old.Precision != next.Precision || old.Scale != next.Scale:
		return fmt.Errorf("column %q would change from %s to %s", old.Name, old.TypeName(), next.TypeName())
	}
	return e.compare(old.Fields, next.Fields)
}

// widens reports whether a change is one of Iceberg's type promotions.
func widens(old, next *column.Field) bool {
	switch old.Kind {
	case column.Int:
		return next.Kind == column.Long
	case column.Float:
		return next.Kind == column.Double
	case column.Decimal:
		return next.Kind == column.Decimal && next.Scale == old.Scale && next.Precision > old.Precision
	default:
		return false
	}
}

func checkColumns(definition Definition) error {
	columns := definition.Columns
	wanted := []column.Field{
		{ID: columns.Partition, Name: "partition", Kind: column.Int},
		{ID: columns.Offset, Name: "offset", Kind: column.Long},
		{ID: columns.Timestamp, Name: "timestamp", Kind: column.TimestampTZ},
	}
	for _, want := range wanted {
		matches := func(f column.Field) bool { return f.ID == want.ID && f.Kind == want.Kind }
		if !slices.ContainsFunc(definition.Schema.Fields, matches) {
			return fmt.Errorf("the record's %s needs a top-level %s column, and field %d is not one", want.Name, want.Kind, want.ID)
		}
	}
	return nil
}

// project keeps the top-level columns with these ids.
func project(schema column.Schema, ids ...int) column.Schema {
	unwanted := func(f column.Field) bool { return !slices.Contains(ids, f.ID) }
	return column.Schema{Fields: slices.DeleteFunc(slices.Clone(schema.Fields), unwanted), LastID: schema.LastID}
}
