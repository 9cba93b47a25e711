package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"tarn/internal/column"
	"tarn/internal/parquet"
)

// ReadRow is ReadRows for one offset.
func (t *Table) ReadRow(ctx context.Context, partition int32, offset int64, pending []File, into *column.Batch) (bool, error) {
	found, err := t.ReadRows(ctx, partition, []int64{offset}, pending, into)
	return len(found) > 0, err
}

// ReadRows appends to a batch those live rows of an upsert table that have one of the offsets, and returns
// their offsets, which ascend. It also looks in pending: files that are finished but not committed.
// It reads only the batch's columns, and each part of a file once, so ask for many rows at a time.
func (t *Table) ReadRows(
	ctx context.Context, partition int32, offsets []int64, pending []File, into *column.Batch,
) ([]int64, error) {
	s, err := t.load(ctx)
	if err != nil {
		return nil, err
	}
	h := &s.Head
	if !h.Upsert {
		return nil, errors.New("only an upsert table's rows can be read by offset")
	}
	files := slices.DeleteFunc(slices.Concat(s.Files(), pending), func(f File) bool { return SpanOf(h, &f).Partition != partition })
	slices.SortFunc(files, func(a, b File) int { return cmp.Compare(SpanOf(h, &a).First, SpanOf(h, &b).First) })
	sorted := slices.Sorted(slices.Values(offsets))
	var found []int64
	for i := range files {
		inFile, err := t.readRowsOf(ctx, s, &files[i], sorted, into)
		if err != nil {
			return nil, err
		}
		found = append(found, inFile...)
	}
	return found, nil
}

func (t *Table) readRowsOf(ctx context.Context, s *State, f *File, sorted []int64, into *column.Batch) ([]int64, error) {
	positions, err := t.positionsOf(ctx, &s.Head, f, sorted)
	if err != nil || positions.IsEmpty() {
		return nil, err
	}
	gone, err := t.Deleted(ctx, *f)
	if err != nil {
		return nil, err
	}
	positions.AndNot(gone)
	offsets, err := t.offsetsOf(ctx, &s.Head, f)
	if err != nil {
		return nil, err
	}
	var found []int64
	for position := range roaring.Values(positions) {
		offset, err := offsets.Select(uint64(position))
		if err != nil {
			return nil, fmt.Errorf("find row %d of %s: %w", position, f.Name, err)
		}
		found = append(found, int64(offset))
	}
	return found, t.readPositions(ctx, f, positions, into)
}

func (t *Table) readPositions(ctx context.Context, f *File, positions *roaring.Bitmap, into *column.Batch) error {
	return t.withReader(ctx, f, into.Schema, func(reader *parquet.Reader) error {
		var next int64
		for position := range roaring.Values(positions) {
			err := reader.Skip(int64(position) - next)
			if err == nil {
				_, err = reader.ReadRows(into, 1)
			}
			if err != nil {
				return fmt.Errorf("read %s: %w", f.Name, err)
			}
			next = int64(position) + 1
		}
		return nil
	})
}
