package ingest

import (
	"context"
	"fmt"
	"slices"

	"tarn/internal/column"
)

// rowID is a row's identity for ever.
type rowID struct {
	partition int32
	offset    int64
}

// gap is a value that Debezium marked as unavailable, which means unchanged from the key's earlier row.
type gap struct {
	row     int
	earlier rowID
}

// slot is where a value is.
type slot struct {
	vector *column.Vector
	index  int
}

// fillGaps gives the batch's gaps their earlier values. Filling a whole batch at once
// reads each row group once. A gap whose earlier row is gone keeps Debezium's marker.
func (a *attempt) fillGaps(ctx context.Context) error {
	d := a.draft
	if len(d.gaps) == 0 {
		return nil
	}
	batch := d.out.batch
	partitions, offsets := batch.Root.Child(a.head.Columns.Partition), batch.Root.Child(a.head.Columns.Offset)
	inBatch := make(map[rowID]int, batch.Rows())
	for row, offset := range offsets.Numbers {
		inBatch[rowID{int32(partitions.Numbers[row]), offset}] = row
	}
	for id, gaps := range d.gaps {
		if err := a.fillColumn(ctx, batch.Root.Child(id), gaps, inBatch); err != nil {
			return fmt.Errorf("read the earlier values of column %q: %w", batch.Root.Child(id).Field.Name, err)
		}
	}
	clear(d.gaps)
	return nil
}

func (a *attempt) fillColumn(ctx context.Context, vector *column.Vector, gaps []gap, inBatch map[rowID]int) error {
	schema := column.Schema{Fields: []column.Field{*vector.Field}}
	wanted := map[int32][]int64{}
	for _, g := range gaps {
		if _, here := inBatch[g.earlier]; !here {
			wanted[g.earlier.partition] = append(wanted[g.earlier.partition], g.earlier.offset)
		}
	}
	stored := column.NewBatch(schema)
	inStored, err := a.readRows(ctx, wanted, stored)
	if err != nil {
		return err
	}
	filled, sources, next := column.NewBatch(schema).Root.Children[0], make(map[int]slot, len(gaps)), 0
	for _, g := range gaps {
		source := slot{vector, g.row}
		if row, here := inBatch[g.earlier]; here {
			if source, here = sources[row]; !here {
				source = slot{vector, row}
			}
		} else if row, found := inStored[g.earlier]; found {
			source = slot{stored.Root.Children[0], row}
		}
		sources[g.row] = source
		filled.AppendSlots(vector, next, g.row)
		filled.AppendSlots(source.vector, source.index, source.index+1)
		next = g.row + 1
	}
	filled.AppendSlots(vector, next, vector.Len())
	vector.Truncate(0)
	vector.AppendSlots(filled, 0, filled.Len())
	return nil
}

// readRows appends rows that have left the batch, and says where each went.
func (a *attempt) readRows(ctx context.Context, wanted map[int32][]int64, into *column.Batch) (map[rowID]int, error) {
	rows, out := map[rowID]int{}, a.draft.out
	if err := a.awaitCommit(); err != nil {
		return nil, err
	}
	for partition, offsets := range wanted {
		for {
			found, err := a.Lake.ReadRows(ctx, partition, offsets, out.files, into)
			if err != nil {
				return nil, err
			}
			for _, offset := range found {
				rows[rowID{partition, offset}] = len(rows)
			}
			offsets = slices.DeleteFunc(offsets, func(offset int64) bool { _, read := rows[rowID{partition, offset}]; return read })
			if len(offsets) == 0 || out.writer == nil {
				break
			}
			// The rest can only be in files that are still open.
			if err := out.closeFiles(ctx); err != nil {
				return nil, err
			}
		}
	}
	return rows, nil
}
