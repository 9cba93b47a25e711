package ingest

import (
	"context"
	"fmt"

	"tarn/internal/column"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
)

// batchBytes is the rows handed to the encoder at a time: enough to make the
// hand-over free and to even out its bursts, and few enough to stay in the processor's cache.
const batchBytes = 2 << 20

// output turns the rows of one commit into files. It encodes one batch in the
// background while the next is decoded, which keeps two cores busy on one partition.
type output struct {
	table  *lake.Table
	head   head.Head // gives the schema
	memory int

	batch, spare *column.Batch
	encoding     task
	writer       *lake.Writer // nil until it has rows
	buffered     int
	files        []lake.File
}

// rows returns the batch to append to. It is made late, so that a quiet table holds none.
func (o *output) rows() *column.Batch {
	if o.batch == nil {
		o.batch = column.NewBatch(o.head.Schema)
	}
	return o.batch
}

func (o *output) batchSize() int {
	if o.batch == nil {
		return 0
	}
	return o.batch.Size()
}

// encoderSize is the memory of the rows that have left the batch.
func (o *output) encoderSize() int {
	if o.spare == nil {
		return o.buffered
	}
	return o.buffered + batchBytes
}

// encode hands the batch to the encoder, once that has finished with the one before.
func (o *output) encode(ctx context.Context) error {
	if err := o.encoding.wait(); err != nil || o.batch == nil || o.batch.Rows() == 0 {
		return err
	}
	if o.writer == nil {
		o.writer = o.table.NewWriter(o.head, lake.WriterOptions{Memory: o.memory})
	}
	o.buffered = o.writer.Buffered()
	full, writer := o.batch, o.writer
	o.batch, o.spare = o.spare, full
	o.encoding.start(func() error {
		if err := writer.Write(ctx, full); err != nil {
			return fmt.Errorf("write rows: %w", err)
		}
		full.Truncate(0)
		return nil
	})
	return nil
}

// closeFiles finishes the rows that have left the batch.
func (o *output) closeFiles(ctx context.Context) error {
	if err := o.encoding.wait(); err != nil || o.writer == nil {
		return err
	}
	files, err := o.writer.Finish(ctx)
	if err != nil {
		o.encoding.err = fmt.Errorf("write files: %w", err)
		return o.encoding.err
	}
	o.files, o.writer, o.buffered = append(o.files, files...), nil, 0
	return nil
}

// finish puts every row in o.files.
func (o *output) finish(ctx context.Context) error {
	if err := o.encode(ctx); err != nil {
		return err
	}
	return o.closeFiles(ctx)
}

// adopt makes later rows use a head's schema.
func (o *output) adopt(ctx context.Context, h head.Head) error {
	if err := o.finish(ctx); err != nil {
		return err
	}
	o.head, o.batch, o.spare = h, nil, nil
	return nil
}

func (o *output) abort() {
	_ = o.encoding.wait() // Whatever it wrote is being thrown away.
	if o.writer != nil {
		o.writer.Abort()
		o.writer = nil
	}
}
