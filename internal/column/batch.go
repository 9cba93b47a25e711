package column

// Batch is rows of one schema. Keep it well under 2 GiB: offsets are 32 bits.
type Batch struct {
	Schema Schema
	// Root is a struct with one present value per row. A row starts with Root.BeginStruct.
	Root *Vector
}

// NewBatch returns an empty batch.
func NewBatch(schema Schema) *Batch {
	return &Batch{Schema: schema, Root: newVector(&Field{Kind: Struct, Fields: schema.Fields})}
}

// Rows counts the rows.
func (b *Batch) Rows() int { return b.Root.Len() }

// Column returns the top-level column with this name, or nil.
func (b *Batch) Column(name string) *Vector {
	for _, child := range b.Root.Children {
		if child.Field.Name == name {
			return child
		}
	}
	return nil
}

// Truncate keeps the first rows and the buffers' capacity. It rolls back a half-decoded record.
func (b *Batch) Truncate(rows int) { b.Root.Truncate(rows) }

// Seal gives every vector all its slots, as writers need. More rows may follow.
func (b *Batch) Seal() { b.Root.seal(b.Rows()) }

// Size is the bytes that the values take once sealed. It visits every column.
func (b *Batch) Size() int { return b.Root.size(b.Rows()) }

// AppendRows copies rows [from, to) of src, matching columns by field id.
func (b *Batch) AppendRows(src *Batch, from, to int) { b.Root.AppendSlots(src.Root, from, to) }

// Row returns one row as ordinary values; see Vector.Value.
func (b *Batch) Row(row int) map[string]any { return b.Root.members(row) }
