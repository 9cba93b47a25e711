package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"tarn/internal/column"
	"tarn/internal/parquet"
)

// ScanOptions narrows a scan.
type ScanOptions struct {
	// Fields has the ids of the top-level columns to read; nil reads all.
	Fields []int
	// Partitions has the Kafka partitions of an upsert table to read; nil reads all.
	Partitions []int32
}

// Scan passes on the live rows of a state, in a batch that it reuses, until visit returns an error.
func (t *Table) Scan(ctx context.Context, s *State, options ScanOptions, visit func(*column.Batch) error) error {
	if options.Partitions != nil && !s.Head.Upsert {
		return errors.New("only an upsert table can be scanned by partition")
	}
	schema := s.Head.Schema
	if options.Fields != nil {
		schema = project(schema, options.Fields...)
	}
	reader := t.newLiveReader(schema)
	for _, f := range s.Files() {
		if options.Partitions != nil && !slices.Contains(options.Partitions, SpanOf(&s.Head, &f).Partition) {
			continue
		}
		if err := reader.read(ctx, &f, nil, visit); err != nil {
			return err
		}
	}
	return nil
}

// liveReader reads files without their deleted rows, through one batch.
type liveReader struct {
	table *Table
	batch *column.Batch
	keep  []byte
}

func (t *Table) newLiveReader(schema column.Schema) *liveReader {
	return &liveReader{table: t, batch: column.NewBatch(schema)}
}

// read also leaves out the positions in without, which may be nil.
func (r *liveReader) read(ctx context.Context, f *File, without *roaring.Bitmap, visit func(*column.Batch) error) error {
	gone, err := r.table.Deleted(ctx, *f)
	if err != nil {
		return err
	}
	if without != nil {
		gone = roaring.Or(gone, without)
	}
	return r.table.readFile(ctx, f, r.batch, func(batch *column.Batch, first int64) error {
		if !gone.IntersectsWithInterval(uint64(first), uint64(first)+uint64(batch.Rows())) {
			return visit(batch)
		}
		r.keep = column.AppendRun(r.keep[:0], 0, batch.Rows())
		for from, to := range keptRuns(gone, first, batch.Rows()) {
			for row := from; row < to; row++ {
				r.keep[row] = 1
			}
		}
		if batch.Filter(r.keep); batch.Rows() == 0 {
			return nil
		}
		return visit(batch)
	})
}

// keptRuns yields the ranges of rows that are not gone, among those from position first on, counted from there.
func keptRuns(gone *roaring.Bitmap, first int64, rows int) iter.Seq2[int, int] {
	return func(yield func(from, to int) bool) {
		positions := gone.Iterator()
		positions.AdvanceIfNeeded(uint32(first))
		for from := 0; from < rows; {
			to := rows
			if positions.HasNext() {
				to = min(rows, int(int64(positions.Next())-first))
			}
			if from < to && !yield(from, to) {
				return
			}
			from = to + 1
		}
	}
}

// readFile passes on all rows of a file through a batch, with the position of each batch's first.
func (t *Table) readFile(ctx context.Context, f *File, batch *column.Batch, visit func(*column.Batch, int64) error) error {
	return t.withReader(ctx, f, batch.Schema, func(reader *parquet.Reader) error {
		for first := int64(0); first < f.Rows; {
			rows, err := readNext(ctx, f, reader, batch)
			if err != nil {
				return err
			}
			if err := visit(batch, first); err != nil {
				return err
			}
			first += rows
		}
		return nil
	})
}

// readNext replaces a batch's rows with the file's next, of which there must be some.
func readNext(ctx context.Context, f *File, reader *parquet.Reader, batch *column.Batch) (int64, error) {
	batch.Truncate(0)
	rows, err := reader.Read(batch)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return 0, fmt.Errorf("read %s: %w", f.Name, err)
	}
	batch.Seal()
	return int64(rows), nil
}

func (t *Table) withReader(ctx context.Context, f *File, schema column.Schema, use func(*parquet.Reader) error) error {
	stored, err := t.store.Open(ctx, f.Name)
	if err != nil {
		return fmt.Errorf("open %s: %w", f.Name, err)
	}
	defer stored.Close()
	reader, err := parquet.NewReader(stored, stored.Size(), schema)
	if err != nil {
		return fmt.Errorf("open %s: %w", f.Name, err)
	}
	defer reader.Close()
	return use(reader)
}
