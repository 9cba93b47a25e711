package lake

import (
	"context"
	"time"

	"github.com/RoaringBitmap/roaring/v2"

	"tarn/internal/column"
	"tarn/internal/lake/head"
)

const rewriteMemory = 32 << 20

// rowFilter names the rows that a copy leaves out besides the deleted ones.
type rowFilter struct {
	// without holds positions, so it suits a copy of one file.
	without *roaring.Bitmap
	// before drops the rows whose records are older.
	before time.Time
}

// copyRows writes the live rows of files, in order, to new files of h's schema and partitioning.
func (t *Table) copyRows(ctx context.Context, h *head.Head, files []File, filter rowFilter) ([]File, error) {
	writer := t.NewWriter(*h, WriterOptions{Memory: rewriteMemory})
	defer writer.Abort()
	reader := t.newLiveReader(h.Schema)
	for i := range files {
		f, without := &files[i], filter.without
		if !filter.before.IsZero() {
			if AllBefore(h, f, filter.before) {
				continue
			}
			var err error
			if without, err = t.positionsBefore(ctx, h, f, filter.before); err != nil {
				return nil, err
			}
		}
		if err := reader.read(ctx, f, without, func(batch *column.Batch) error { return writer.Write(ctx, batch) }); err != nil {
			return nil, err
		}
	}
	return writer.Finish(ctx)
}

// AllBefore reports whether every row of a file has a timestamp, and one before cutoff.
func AllBefore(h *head.Head, f *File, cutoff time.Time) bool {
	_, newest, known := f.Range(h.Columns.Timestamp)
	return known && newest < cutoff.UnixMicro() && f.Stats(h.Columns.Timestamp).Nulls == 0
}

func (t *Table) positionsBefore(ctx context.Context, h *head.Head, f *File, cutoff time.Time) (*roaring.Bitmap, error) {
	positions := roaring.New()
	return positions, t.readFile(ctx, f, column.NewBatch(project(h.Schema, h.Columns.Timestamp)),
		func(batch *column.Batch, first int64) error {
			timestamps := batch.Root.Children[0]
			for row := range batch.Rows() {
				if !timestamps.IsNull(row) && timestamps.Numbers[timestamps.Rank(row)] < cutoff.UnixMicro() {
					positions.Add(uint32(first) + uint32(row))
				}
			}
			return nil
		})
}
