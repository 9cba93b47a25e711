package lake

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/internal/column"
	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
)

// bitmapCache holds, by file name, the offsets in data files and the positions in delete files.
// Files never change, so neither do these.
type bitmapCache struct {
	mu      sync.Mutex
	entries map[string]cachedBitmap
}

type cachedBitmap struct {
	offsets   *roaring64.Bitmap
	positions *roaring.Bitmap
	// misses counts the states in a row that lacked the file, which may be about to be committed.
	misses int
}

func (c *bitmapCache) get(name string) cachedBitmap {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[name]
}

func (c *bitmapCache) put(name string, entry cachedBitmap) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries == nil {
		c.entries = map[string]cachedBitmap{}
	}
	c.entries[name] = entry
}

// keepLive forgets the files that have not been live for a while.
func (c *bitmapCache) keepLive(s *State) {
	const toleratedMisses = 4
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.entries) == 0 {
		return
	}
	live := map[string]bool{}
	for _, f := range s.Files() {
		live[f.Name] = true
		for i := range f.Deletes {
			live[f.Deletes[i].Name] = true
		}
	}
	for name, entry := range c.entries {
		if entry.misses++; live[name] {
			entry.misses = 0
		}
		c.entries[name] = entry
	}
	maps.DeleteFunc(c.entries, func(_ string, entry cachedBitmap) bool { return entry.misses > toleratedMisses })
}

// Deleted returns the positions of a file's deleted rows. Do not change the result.
func (t *Table) Deleted(ctx context.Context, f File) (*roaring.Bitmap, error) {
	return t.positionsIn(ctx, f.Deletes)
}

func (t *Table) positionsIn(ctx context.Context, deleteFiles []File) (*roaring.Bitmap, error) {
	all := make([]*roaring.Bitmap, len(deleteFiles))
	for i := range deleteFiles {
		f := &deleteFiles[i]
		if all[i] = t.bitmaps.get(f.Name).positions; all[i] != nil {
			continue
		}
		all[i] = roaring.New()
		schema := project(iceberg.DeletesSchema(), iceberg.DeletePositionField)
		if err := t.readNumbers(ctx, f, schema, func(position int64) { all[i].Add(uint32(position)) }); err != nil {
			return nil, err
		}
		t.bitmaps.put(f.Name, cachedBitmap{positions: all[i]})
	}
	if len(all) == 1 {
		return all[0], nil
	}
	return roaring.FastOr(all...), nil
}

// offsetsOf returns the offsets of all rows, deleted or not, in a file of an upsert table.
func (t *Table) offsetsOf(ctx context.Context, h *head.Head, f *File) (*roaring64.Bitmap, error) {
	if offsets := t.bitmaps.get(f.Name).offsets; offsets != nil {
		return offsets, nil
	}
	offsets := roaring64.New()
	if span := SpanOf(h, f); span.Last-span.First+1 == f.Rows {
		offsets.AddRange(uint64(span.First), uint64(span.Last)+1)
	} else if err := t.readNumbers(ctx, f, project(h.Schema, h.Columns.Offset), func(o int64) { offsets.Add(uint64(o)) }); err != nil {
		return nil, err
	}
	t.bitmaps.put(f.Name, cachedBitmap{offsets: offsets})
	return offsets, nil
}

// readNumbers passes on each value of a schema's one integer column.
func (t *Table) readNumbers(ctx context.Context, f *File, schema column.Schema, each func(int64)) error {
	return t.readFile(ctx, f, column.NewBatch(schema), func(batch *column.Batch, _ int64) error {
		for _, n := range batch.Root.Children[0].Numbers {
			each(n)
		}
		return nil
	})
}

// liveOffsets returns the offsets of the rows that are not deleted in files of an upsert table.
func (t *Table) liveOffsets(ctx context.Context, h *head.Head, files []File) (*roaring64.Bitmap, error) {
	live := roaring64.New()
	for i := range files {
		offsets, err := t.offsetsOf(ctx, h, &files[i])
		if err != nil {
			return nil, err
		}
		deleted, err := t.Deleted(ctx, files[i])
		if err != nil {
			return nil, err
		}
		all := offsets.ToArray()
		kept := all[:0]
		for from, to := range keptRuns(deleted, 0, len(all)) {
			kept = append(kept, all[from:to]...)
		}
		live.AddMany(kept)
	}
	return live, nil
}

// positionsOf finds which of some sorted offsets a file has, and where.
func (t *Table) positionsOf(ctx context.Context, h *head.Head, f *File, sorted []int64) (*roaring.Bitmap, error) {
	positions := roaring.New()
	wanted := within(sorted, SpanOf(h, f))
	if len(wanted) == 0 {
		return positions, nil
	}
	offsets, err := t.offsetsOf(ctx, h, f)
	if err != nil {
		return nil, err
	}
	for _, offset := range wanted {
		if offsets.Contains(uint64(offset)) {
			positions.Add(uint32(offsets.Rank(uint64(offset)) - 1))
		}
	}
	return positions, nil
}

func within(sorted []int64, span Span) []int64 {
	from, _ := slices.BinarySearch(sorted, span.First)
	to, _ := slices.BinarySearch(sorted, span.Last+1)
	return sorted[from:to]
}
