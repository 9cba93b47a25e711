package lake

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"tarn/internal/column"
	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
	"tarn/internal/parquet"
)

const (
	defaultWriterMemory = 64 << 20
	// memoryPerOpenFile allows for what an upload and a Parquet writer hold besides rows.
	memoryPerOpenFile = 8 << 20
	// longRun is the fewest rows that are worth a call to a Parquet writer.
	longRun = 128
	// gatheredRows bounds the copy that turns short runs into long ones.
	gatheredRows = 2048
	// maxFileRows keeps positions within 32 bits, however well rows compress.
	maxFileRows = 1 << 30
)

// TargetFileSize is the size that compaction aims for. It is less where deletes lead to rewriting.
func TargetFileSize(h *head.Head) int64 {
	switch {
	case !h.Upsert:
		return 128 << 20
	case h.Settings.CopyOnWrite:
		return 16 << 20
	default:
		return 64 << 20
	}
}

// WriterOptions configures a Writer.
type WriterOptions struct {
	// Memory bounds the bytes of rows held between calls. The default is 64 MiB.
	Memory int
}

// Writer turns batches into data files, split as the table's partitioning needs. Long runs of one
// partition stream to a few open files. Other rows wait in one buffer, which is written out a
// partition at a time, so memory does not depend on how many partitions the rows touch.
// It is not safe for concurrent use. After an error, call Abort.
type Writer struct {
	table  *Table
	head   head.Head
	memory int

	// uploads outlives the call that starts an upload; each call's context can still end it.
	uploads       context.Context
	cancelUploads context.CancelFunc

	open     map[fileKey]*dataOutput
	finished []File
	// lastOffsets has, for an upsert table, the last offset written from each Kafka partition.
	lastOffsets map[fileKey]int64

	waiting     *column.Batch
	waitingRuns []run
	waitingKeys map[fileKey]bool
	waitingSize int
}

type dataOutput struct {
	*output
	offsets *roaring64.Bitmap // upsert tables only
	// active says that rows have come since the waiting rows were last written out.
	active bool
}

// NewWriter returns a writer for batches of h's schema, or of an earlier one.
func (t *Table) NewWriter(h head.Head, options WriterOptions) *Writer {
	return &Writer{
		table: t, head: h, memory: cmp.Or(options.Memory, defaultWriterMemory),
		open: map[fileKey]*dataOutput{}, lastOffsets: map[fileKey]int64{}, waitingKeys: map[fileKey]bool{},
	}
}

// during lets ctx end the writer's uploads until the result is called.
func (w *Writer) during(ctx context.Context) (stop func() bool) {
	if w.uploads == nil {
		w.uploads, w.cancelUploads = context.WithCancel(context.WithoutCancel(ctx))
	}
	return context.AfterFunc(ctx, w.cancelUploads)
}

// Write takes a batch's rows, after which the batch may be reused.
// In an upsert table, each partition's offsets must ascend.
func (w *Writer) Write(ctx context.Context, batch *column.Batch) error {
	if batch.Rows() == 0 {
		return nil
	}
	defer w.during(ctx)()
	batch.Seal()
	runs, err := runsOf(&w.head, batch)
	if err != nil {
		return err
	}
	for r := range runs {
		long := r.to-r.from >= min(longRun, batch.Rows())
		if !long || w.waitingKeys[r.key] || !w.canStream(r.key) {
			w.hold(batch, r)
		} else if err := w.stream(batch, r); err != nil {
			return err
		}
	}
	return w.limitMemory()
}

func (w *Writer) canStream(key fileKey) bool {
	return w.open[key] != nil || len(w.open) < max(1, w.memory/memoryPerOpenFile)
}

func (w *Writer) hold(batch *column.Batch, r run) {
	if w.waiting == nil {
		w.waiting = column.NewBatch(w.head.Schema)
	}
	start := w.waiting.Rows()
	w.waiting.AppendRows(batch, r.from, r.to)
	w.waitingRuns = append(w.waitingRuns, run{key: r.key, from: start, to: w.waiting.Rows()})
	w.waitingKeys[r.key] = true
}

// stream writes a run to its key's file, which it opens if need be, and finishes when full.
func (w *Writer) stream(batch *column.Batch, r run) error {
	file := w.open[r.key]
	if file == nil {
		name := iceberg.NewDataName(w.head.SchemaID, w.table.now())
		out, err := w.table.createFile(w.uploads, name, w.head.Schema, parquet.Options{Deltas: w.head.Settings.DeltaEncodings, WriteBehind: true})
		if err != nil {
			return err
		}
		file = &dataOutput{output: out, offsets: roaring64.New()}
		w.open[r.key] = file
	}
	file.active = true
	if w.head.Upsert {
		if err := w.noteOffsets(file, r.key, batch.Root.Child(w.head.Columns.Offset).Numbers[r.from:r.to]); err != nil {
			return err
		}
	}
	if err := file.write(batch, r.from, r.to); err != nil {
		return err
	}
	if file.parquet.Size() >= 2*TargetFileSize(&w.head) || file.parquet.Rows() >= maxFileRows {
		return w.finishFile(r.key)
	}
	return nil
}

func (w *Writer) noteOffsets(file *dataOutput, key fileKey, offsets []int64) error {
	last, started := w.lastOffsets[key]
	if !started {
		last = -1
	}
	unsigned := make([]uint64, len(offsets))
	for i, offset := range offsets {
		if offset <= last {
			return fmt.Errorf("offset %d of partition %d comes after offset %d", offset, key.value, last)
		}
		unsigned[i], last = uint64(offset), offset
	}
	file.offsets.AddMany(unsigned)
	w.lastOffsets[key] = last
	return nil
}

func (w *Writer) finishFile(key fileKey) error {
	file := w.open[key]
	f, err := file.finish()
	if err != nil {
		return err
	}
	delete(w.open, key)
	if w.head.Settings.Partitioned {
		f.Partition = iceberg.Partition{Partitioned: true, Value: key.value, Null: key.null}
	}
	if w.head.Upsert {
		w.table.bitmaps.put(f.Name, cachedBitmap{offsets: file.offsets})
	}
	w.finished = append(w.finished, f)
	return nil
}

// Buffered gives the bytes of rows held in memory.
func (w *Writer) Buffered() int {
	size := w.waitingSize
	for _, file := range w.open {
		size += file.parquet.Buffered()
	}
	return size
}

func (w *Writer) limitMemory() error {
	if len(w.waitingRuns) > 0 {
		w.waitingSize = w.waiting.Size()
	}
	if w.waitingSize > w.memory/2 {
		if err := w.finishIdleFiles(); err != nil {
			return err
		}
		if err := w.writeWaiting(); err != nil {
			return err
		}
	}
	return w.flushRowGroups()
}

// flushRowGroups writes out the largest row groups until the rest fit in memory.
func (w *Writer) flushRowGroups() error {
	// Row groups on their way out free their memory without cutting the next ones short.
	for _, file := range w.open {
		if w.Buffered() <= w.memory {
			return nil
		}
		if err := file.parquet.Wait(); err != nil {
			return fmt.Errorf("write %s: %w", file.name, err)
		}
	}
	for range len(w.open) {
		if w.Buffered() <= w.memory {
			break
		}
		var largest *dataOutput
		for _, file := range w.open {
			if largest == nil || file.parquet.Buffered() > largest.parquet.Buffered() {
				largest = file
			}
		}
		if err := largest.parquet.FlushRowGroup(); err != nil {
			return fmt.Errorf("write %s: %w", largest.name, err)
		}
	}
	return nil
}

// finishIdleFiles makes room for the partitions that rows have moved on to.
func (w *Writer) finishIdleFiles() error {
	for key, file := range w.open {
		if file.active || w.waitingKeys[key] {
			file.active = false
		} else if err := w.finishFile(key); err != nil {
			return err
		}
	}
	return nil
}

// writeWaiting empties the buffer, a key at a time, and leaves open only the files that there is room for.
func (w *Writer) writeWaiting() error {
	if len(w.waitingRuns) == 0 {
		return nil
	}
	byKey := map[fileKey][]run{}
	for _, r := range w.waitingRuns {
		byKey[r.key] = append(byKey[r.key], r)
	}
	w.waiting.Seal()
	gathered := column.NewBatch(w.head.Schema)
	for key, runs := range byKey {
		stayOpen := w.canStream(key)
		if err := w.streamRuns(runs, gathered); err != nil {
			return err
		}
		if !stayOpen && w.open[key] != nil {
			if err := w.finishFile(key); err != nil {
				return err
			}
		}
	}
	w.waiting.Truncate(0)
	w.waitingRuns, w.waitingSize = w.waitingRuns[:0], 0
	clear(w.waitingKeys)
	return nil
}

func (w *Writer) streamRuns(runs []run, gathered *column.Batch) error {
	for i, r := range runs {
		gathered.AppendRows(w.waiting, r.from, r.to)
		if gathered.Rows() >= gatheredRows || i == len(runs)-1 {
			gathered.Seal()
			if err := w.stream(gathered, run{key: r.key, to: gathered.Rows()}); err != nil {
				return err
			}
			gathered.Truncate(0)
		}
	}
	return nil
}

// Finish returns the files of all rows written since the last Finish, ready to commit. The writer can then be used again.
func (w *Writer) Finish(ctx context.Context) ([]File, error) {
	defer w.during(ctx)()
	if err := w.writeWaiting(); err != nil {
		return nil, err
	}
	for key := range w.open {
		if err := w.finishFile(key); err != nil {
			return nil, err
		}
	}
	files := slices.Clip(w.finished)
	w.Abort()
	return files, nil
}

// Abort drops all rows written since the last Finish, and frees the writer's memory.
// The sweeper removes any files that were already complete.
func (w *Writer) Abort() {
	if w.uploads != nil {
		w.cancelUploads()
	}
	for _, file := range w.open {
		file.abort()
	}
	*w = *w.table.NewWriter(w.head, WriterOptions{Memory: w.memory})
}
