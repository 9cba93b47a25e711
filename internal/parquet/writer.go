// Package parquet writes column batches to Parquet files and reads those files back.
//
// By default files use only what every reader opens: version 1 pages, plain and dictionary
// encodings, and zstd. They follow Iceberg's type mapping and carry its field ids.
package parquet

import (
	"cmp"
	"errors"
	"io"

	"tarn/internal/column"
)

const (
	magic = "PAR1"

	defaultRowGroupBytes = 16 << 20
	// A row group also ends at these, which bound what a reader holds however well the data compresses.
	maxRowGroupRows    = 1 << 20
	maxRowGroupDecoded = 256 << 20

	// A step is the rows that go through every column before pages and the row group are checked for size.
	maxStepRows  = 2048
	maxStepBytes = 256 << 10
)

var errClosed = errors.New("the Parquet writer is closed")

// Options tunes a Writer. The zero value is the default.
type Options struct {
	// RowGroupBytes is the memory at which a row group is written out. Default 16 MiB.
	RowGroupBytes int
	// Untruncated keeps string bounds whole, as Iceberg wants for the paths in a position delete file.
	Untruncated bool
	// Deltas stores integers by their differences, which older readers refuse.
	Deltas bool
	// WriteBehind writes each row group while the next is encoded. Call Wait before you abandon the output.
	WriteBehind bool
}

// FileInfo describes a finished file.
type FileInfo struct {
	Rows, Size      int64
	RowGroupOffsets []int64
	// Columns has one entry per leaf, in schema order.
	Columns []ColumnStats
}

// Writer streams one Parquet file. It allocates only as data arrives, so many may be open.
// After an error every call fails. It is not safe for concurrent use.
type Writer struct {
	out     output
	options Options
	root    *node
	chunks  []*chunk
	budget  sizeBudget
	queue   pageQueue
	err     error

	rows, written int64
	groupRows     int
	buffered      int
	groupOffsets  []int64
	groups        []byte // the footer's entries for the row groups written
}

// NewWriter starts a file. A schema that Parquet cannot hold fails the first call.
func NewWriter(out io.Writer, schema column.Schema, options Options) *Writer {
	options.RowGroupBytes = cmp.Or(options.RowGroupBytes, defaultRowGroupBytes)
	w := &Writer{out: output{to: out, behind: options.WriteBehind}, options: options, written: int64(len(magic))}
	w.root, w.err = w.newNode(&column.Field{Name: "table", Kind: column.Struct, Required: true, Fields: schema.Fields}, place{})
	return w
}

// Write encodes a whole batch; see WriteRows.
func (w *Writer) Write(batch *column.Batch) error { return w.WriteRows(batch, 0, batch.Rows()) }

// WriteRows encodes rows [from, to) and keeps nothing of the batch, which need not be sealed.
// Columns are matched by field id. The batch's schema may be older than the file's, but not newer.
func (w *Writer) WriteRows(batch *column.Batch, from, to int) error {
	if w.err == nil && from < to {
		w.err = w.writeRows(batch, from, to)
		w.root.unbind()
	}
	return w.err
}

func (w *Writer) writeRows(batch *column.Batch, from, to int) error {
	if err := w.root.bind(batch.Root, from); err != nil {
		return err
	}
	rowBytes := 1 + batch.Size()/batch.Rows()
	step := min(maxStepRows, 1+min(maxStepBytes, w.options.RowGroupBytes)/rowBytes)
	for ; from < to; from += step {
		rows := min(step, to-from)
		if err := w.root.write(levels{count: rows}, rows); err != nil {
			return err
		}
		w.rows += int64(rows)
		w.groupRows += rows
		if err := w.settle(); err != nil {
			return err
		}
	}
	return nil
}

// settle follows a step: it sends off the pages that were cut, and writes the row group if it is full.
func (w *Writer) settle() error {
	if err := w.queue.send(min(maxQueuedBytes, w.options.RowGroupBytes/8)); err != nil {
		return err
	}
	if w.measure() {
		return w.writeRowGroup()
	}
	return nil
}

// measure updates the memory held, and reports whether the row group is full.
func (w *Writer) measure() (full bool) {
	var decoded int64
	used := w.queue.heldBytes()
	w.buffered = used
	for _, c := range w.chunks {
		used += c.usedBytes()
		w.buffered += c.heldBytes()
		decoded += c.decodedBytes()
	}
	return used >= w.options.RowGroupBytes || w.groupRows >= maxRowGroupRows || decoded >= maxRowGroupDecoded
}

// Rows counts the rows so far.
func (w *Writer) Rows() int64 { return w.rows }

// Size estimates the file's size if it were closed now.
func (w *Writer) Size() int64 {
	size := w.written + int64(len(w.groups)+w.queue.heldBytes()/typicalRatio)
	for _, c := range w.chunks {
		size += int64(c.estimatedBytes())
	}
	return size
}

// Buffered is the memory that FlushRowGroup would release.
func (w *Writer) Buffered() int { return w.buffered + int(w.out.held.Load()) }

// Wait returns once nothing is being written to the output.
func (w *Writer) Wait() error { return w.out.writing.Wait() }

// FlushRowGroup ends the row group early and releases its memory.
func (w *Writer) FlushRowGroup() error {
	if w.err == nil {
		w.err = cmp.Or(w.writeRowGroup(), w.Wait())
	}
	for _, c := range w.chunks {
		c.release()
	}
	w.buffered = 0
	return w.err
}

// Close finishes the file. It does not close the output.
func (w *Writer) Close() (FileInfo, error) {
	if w.err == nil {
		w.err = w.writeRowGroup()
	}
	if w.err == nil {
		footer := w.footer()
		w.written += int64(len(footer))
		w.err = cmp.Or(w.out.write([][]byte{footer}), w.Wait())
	}
	if w.err != nil {
		return FileInfo{}, w.err
	}
	info := FileInfo{Rows: w.rows, Size: w.written, RowGroupOffsets: w.groupOffsets}
	for _, c := range w.chunks {
		info.Columns = append(info.Columns, c.fileStats())
	}
	w.err, w.chunks, w.root, w.groups, w.buffered = errClosed, nil, nil, nil, 0
	return info, nil
}

func (w *Writer) finishChunks() error {
	for _, c := range w.chunks {
		if c.finish(); w.queue.bytes >= maxQueuedBytes {
			if err := w.queue.send(maxQueuedBytes); err != nil {
				return err
			}
		}
	}
	return w.queue.send(0)
}

// writeRowGroup sends the buffered rows, if any, to the output.
func (w *Writer) writeRowGroup() error {
	if w.groupRows == 0 {
		return nil
	}
	if err := w.finishChunks(); err != nil {
		return err
	}
	w.groupOffsets = append(w.groupOffsets, w.written)
	w.groups = appendRowGroup(w.groups, w.chunks, w.groupRows, w.written)
	var pages [][]byte
	for _, c := range w.chunks {
		pages, w.written = append(pages, c.pages...), w.written+int64(c.group.compressed)
		c.reset()
	}
	w.groupRows = 0
	w.measure()
	return w.out.write(pages)
}
