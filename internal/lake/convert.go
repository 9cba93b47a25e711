package lake

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"tarn/internal/column"
	"tarn/internal/lake/head"
)

const (
	maxConvertedBytes = 1 << 30
	// maxExactInteger is the end of the range in which a double holds every integer.
	maxExactInteger = 1 << 53
)

// ErrNotConvertible means that a column must stay an integer.
var ErrNotConvertible = errors.New("the column cannot become a double")

// ConvertToDouble turns integer columns into doubles. Iceberg has no such promotion, so each becomes a new
// field of the same name, and every file is rewritten, in one commit. Files written with an earlier schema
// cannot be committed afterwards. A field that has already been replaced is passed over.
func (t *Table) ConvertToDouble(ctx context.Context, fieldIDs ...int) (head.Head, error) {
	c := &conversion{table: t, newIDs: map[int]int{}, outputs: map[string][]File{}}
	if _, err := t.change(ctx, newChangeName(), func(d *draft) error { return c.reserveIDs(d, fieldIDs) }); err != nil {
		return head.Head{}, err
	}
	s, err := t.State(ctx)
	if err != nil {
		return head.Head{}, err
	}
	if len(c.newIDs) == 0 {
		return s.Head, nil
	}
	// Most of the work is done here, where it holds up no commit.
	if err := c.convertFiles(ctx, s); err != nil {
		return head.Head{}, err
	}
	remover := t.newRowRemover()
	return t.change(ctx, newChangeName(), func(d *draft) error {
		if d.head.ReplacedAt != c.replacedAt {
			return fmt.Errorf("%w: another shard has replaced a column", ErrStale)
		}
		if err := c.convertFiles(ctx, d.base); err != nil {
			return err
		}
		d.head.Schema = c.retype(d.head.Schema)
		d.head.SchemaID++
		d.head.ReplacedAt = d.head.SchemaID
		for _, f := range d.base.Files() {
			if err := t.substitute(ctx, d, remover, []File{f}, c.outputs[f.Name]); err != nil {
				return err
			}
		}
		return nil
	})
}

type conversion struct {
	table      *Table
	replacedAt int
	newIDs     map[int]int       // by old id
	outputs    map[string][]File // by the name of the file that they replace
}

func (c *conversion) reserveIDs(d *draft, fieldIDs []int) error {
	clear(c.newIDs)
	c.replacedAt, d.headOnly = d.head.ReplacedAt, true
	for _, id := range fieldIDs {
		field := findField(d.head.Schema.Fields, id)
		if field == nil {
			continue
		}
		if err := checkConvertible(d.base, field); err != nil {
			return fmt.Errorf("%w: %w", ErrNotConvertible, err)
		}
		c.newIDs[id] = d.head.Schema.NextID()
	}
	if len(c.newIDs) == 0 {
		return errUnchanged
	}
	return nil
}

// checkConvertible finds what it can without reading a row.
func checkConvertible(s *State, field *column.Field) error {
	columns := s.Head.Columns
	if field.Kind != column.Int && field.Kind != column.Long || field.ID == columns.Partition || field.ID == columns.Offset {
		return fmt.Errorf("%q is not an integer column of the record", field.Name)
	}
	if s.Head.Bytes > maxConvertedBytes {
		return fmt.Errorf("rewriting %q would take a table of at most 1 GiB, and this one has %d bytes", field.Name, s.Head.Bytes)
	}
	for _, f := range s.Files() {
		if least, greatest, _ := f.Range(field.ID); len(f.Deletes) == 0 && (!exact(least) || !exact(greatest)) {
			return fmt.Errorf("%q has values beyond 2^53", field.Name)
		}
	}
	return nil
}

func exact(n int64) bool { return -maxExactInteger <= n && n <= maxExactInteger }

func findField(fields []column.Field, id int) *column.Field {
	for i := range fields {
		if fields[i].ID == id {
			return &fields[i]
		}
		if found := findField(fields[i].Fields, id); found != nil {
			return found
		}
	}
	return nil
}

func (c *conversion) retype(schema column.Schema) column.Schema {
	schema = schema.Clone()
	for oldID, newID := range c.newIDs {
		if field := findField(schema.Fields, oldID); field != nil {
			field.ID, field.Kind = newID, column.Double
		}
	}
	return schema
}

// convertFiles rewrites the files of s that it has not yet.
func (c *conversion) convertFiles(ctx context.Context, s *State) error {
	target := s.Head
	target.Schema = c.retype(s.Head.Schema)
	root := &column.Field{Kind: column.Struct, Fields: target.Schema.Fields}
	reader := c.table.newLiveReader(s.Head.Schema)
	writer := c.table.NewWriter(target, WriterOptions{Memory: rewriteMemory})
	defer writer.Abort()
	for _, f := range s.Files() {
		if _, done := c.outputs[f.Name]; done {
			continue
		}
		err := reader.read(ctx, &f, nil, func(batch *column.Batch) error {
			converted, err := asField(batch.Root, root)
			if err != nil {
				return err
			}
			return writer.Write(ctx, &column.Batch{Schema: target.Schema, Root: converted})
		})
		if err != nil {
			return err
		}
		if c.outputs[f.Name], err = writer.Finish(ctx); err != nil {
			return err
		}
	}
	return nil
}

// asField returns v's values as those of a field of the same shape, converting where the id differs.
// The result shares the buffers that it does not convert.
func asField(v *column.Vector, field *column.Field) (*column.Vector, error) {
	converted := *v
	converted.Field, converted.Children = field, slices.Clone(v.Children)
	if field.ID != v.Field.ID {
		converted.Numbers = make([]int64, len(v.Numbers))
		for i, n := range v.Numbers {
			if !exact(n) {
				return nil, fmt.Errorf("%w: %q has values beyond 2^53", ErrNotConvertible, field.Name)
			}
			converted.Numbers[i] = int64(math.Float64bits(float64(n)))
		}
	}
	for i, child := range v.Children {
		var err error
		if converted.Children[i], err = asField(child, &field.Fields[i]); err != nil {
			return nil, err
		}
	}
	return &converted, nil
}
