package lake

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"

	"tarn/internal/column"
	"tarn/internal/guard"
	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
	"tarn/internal/parquet"
)

const (
	concurrentDeleteFiles = 8
	concurrentRewrites    = 2
	// A data file's last delete file is merged into its next while it is small, or not much larger.
	// So a data file has a few at most, and a position is copied a few times.
	smallDeleteFile    = 4096
	deleteFileGrowth   = 3
	positionsPerBuffer = 4096
)

// rowRemover deletes rows for one change. It remembers what it wrote, so
// that after a lost race only the files that the winner touched cost again.
type rowRemover struct {
	table *Table
	mu    sync.Mutex
	done  map[removalKey]removal
}

type removalKey struct {
	file          string
	alreadyGone   int64
	goneAfterward uint64
	copyOnWrite   bool
}

// removal is what deleting some rows of one file does to a table.
type removal struct {
	added []File
	// dropsFile removes the data file and all its delete files; otherwise keptDeletes of those stay.
	dropsFile   bool
	keptDeletes int
}

func (t *Table) newRowRemover() *rowRemover {
	return &rowRemover{table: t, done: map[removalKey]removal{}}
}

// byOffset deletes from files the rows with these sorted offsets, and returns the bytes of data that it rewrote.
func (r *rowRemover) byOffset(ctx context.Context, d *draft, files []File, offsets map[int32][]int64) (int64, error) {
	h := &d.head
	removals := make([]*removal, len(files))
	work, workCtx := errgroup.WithContext(ctx)
	if work.SetLimit(concurrentDeleteFiles); h.Settings.CopyOnWrite {
		work.SetLimit(concurrentRewrites)
	}
	for i := range files {
		span := SpanOf(h, &files[i])
		if sorted := within(offsets[span.Partition], span); len(sorted) > 0 {
			work.Go(guard.Func(func() (err error) {
				removals[i], err = r.fromFile(workCtx, h, &files[i], sorted)
				return err
			}))
		}
	}
	if err := work.Wait(); err != nil {
		return 0, fmt.Errorf("delete rows: %w", err)
	}
	var rewritten int64
	for i, result := range removals {
		switch {
		case result == nil:
			continue
		case result.dropsFile:
			d.remove(&files[i])
			rewritten += totalSize(result.added)
		default:
			d.removed = append(d.removed, files[i].Deletes[result.keptDeletes:]...)
		}
		d.added = append(d.added, result.added...)
	}
	return rewritten, nil
}

// fromFile returns nil if the file has none of the rows.
func (r *rowRemover) fromFile(ctx context.Context, h *head.Head, f *File, sorted []int64) (*removal, error) {
	positions, err := r.table.positionsOf(ctx, h, f, sorted)
	if err != nil {
		return nil, err
	}
	gone, err := r.table.Deleted(ctx, *f)
	if err != nil {
		return nil, err
	}
	if positions.AndNot(gone); positions.IsEmpty() {
		return nil, nil
	}
	// Deletes only accumulate, so counts are enough to tell that nothing has changed.
	key := removalKey{
		file: f.Name, alreadyGone: f.DeletedRows(), goneAfterward: gone.GetCardinality() + positions.GetCardinality(),
		copyOnWrite: h.Settings.CopyOnWrite,
	}
	r.mu.Lock()
	result, known := r.done[key]
	r.mu.Unlock()
	if !known {
		if result, err = r.table.removeRows(ctx, h, f, positions); err != nil {
			return nil, err
		}
		r.mu.Lock()
		r.done[key] = result
		r.mu.Unlock()
	}
	return &result, nil
}

// removeRows deletes positions that are all live.
func (t *Table) removeRows(ctx context.Context, h *head.Head, f *File, positions *roaring.Bitmap) (removal, error) {
	count := int64(positions.GetCardinality())
	if count == f.LiveRows() {
		return removal{dropsFile: true}, nil
	}
	if h.Settings.CopyOnWrite {
		outputs, err := t.copyRows(ctx, h, []File{*f}, rowFilter{without: positions})
		return removal{added: outputs, dropsFile: true}, err
	}
	kept := len(f.Deletes)
	for kept > 0 && f.Deletes[kept-1].Rows < max(smallDeleteFile, deleteFileGrowth*count) {
		kept--
		count += f.Deletes[kept].Rows
	}
	absorbed, err := t.positionsIn(ctx, f.Deletes[kept:])
	if err != nil {
		return removal{}, err
	}
	written, err := t.writeDeleteFile(ctx, f, roaring.Or(absorbed, positions))
	return removal{added: []File{written}, keptDeletes: kept}, err
}

func (t *Table) writeDeleteFile(ctx context.Context, target *File, positions *roaring.Bitmap) (File, error) {
	schema := iceberg.DeletesSchema()
	// Readers match a delete file to its one data file by the bounds of its paths, so those must be whole.
	out, err := t.createFile(ctx, iceberg.NewDeletesName(t.now()), schema, parquet.Options{Untruncated: true})
	if err != nil {
		return File{}, err
	}
	defer out.abort()

	url := []byte(t.store.URL(target.Name))
	batch := column.NewBatch(schema)
	var valid []byte
	for chunk := range slices.Chunk(positions.ToArray(), positionsPerBuffer) {
		batch.Truncate(0)
		valid = column.AppendRun(valid[:0], 1, len(chunk))
		batch.Root.BeginStructs(valid, len(chunk))
		batch.Root.Children[0].RepeatBytes(valid, url)
		numbers := batch.Root.Children[1].ExtendNumbers(valid, len(chunk))
		for i, position := range chunk {
			numbers[i] = int64(position)
		}
		if err := out.write(batch, 0, batch.Rows()); err != nil {
			return File{}, err
		}
	}
	written, err := out.finish()
	if err != nil {
		return File{}, err
	}
	written.Target, written.Partition = target.Name, target.Partition
	t.bitmaps.put(written.Name, cachedBitmap{positions: positions})
	return written, nil
}
