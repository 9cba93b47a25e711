package parquet

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"tarn/internal/column"
)

const (
	// readBytes is about how much one Read adds to a batch.
	readBytes = 2 << 20
	// maxGap is how many unwanted bytes are read to save a request.
	maxGap = 256 << 10
)

// Reader reads a file that Writer wrote. It holds one row group of the wanted columns, compressed.
// After an error every call fails. It is not safe for concurrent use.
type Reader struct {
	file    io.ReaderAt
	rows    int64
	groups  []storedGroup // the first is being read
	root    *assembler
	cursors []*cursor
	err     error

	// position counts the rows of the first group that are read or skipped, and reached those that the cursors are past.
	position, reached int64
	loaded            bool
	stepRows          int64
	buffer            []byte
}

// NewReader opens a file to be read in the given schema. Fields are matched by id: those that
// the schema lacks are not read, those that the file lacks are null, and narrower ones are widened.
func NewReader(file io.ReaderAt, size int64, schema column.Schema) (*Reader, error) {
	m, err := readMetadata(file, size)
	if err != nil {
		return nil, err
	}
	r := &Reader{file: file, rows: m.rows, groups: m.groups}
	if r.root, err = r.newAssembler(m.root, &column.Field{Kind: column.Struct, Fields: schema.Fields}); err != nil {
		return nil, err
	}
	slices.SortFunc(r.cursors, func(a, b *cursor) int { return cmp.Compare(a.field.leaf, b.field.leaf) })
	return r, nil
}

// ReadSchema gives the schema that a file was written with, without docs or sources.
func ReadSchema(file io.ReaderAt, size int64) (column.Schema, error) {
	m, err := readMetadata(file, size)
	if err != nil {
		return column.Schema{}, err
	}
	return column.Schema{Fields: m.root.Fields}, nil
}

// Rows counts the file's rows.
func (r *Reader) Rows() int64 { return r.rows }

// Read appends the next few megabytes of rows to a batch of the reader's schema, and counts them.
// After the last row it gives io.EOF. After any other error the batch is of no use.
func (r *Reader) Read(batch *column.Batch) (int, error) {
	return r.ReadRows(batch, maxRowGroupRows)
}

// ReadRows is Read, for at most limit rows.
func (r *Reader) ReadRows(batch *column.Batch, limit int) (rows int, err error) {
	if r.err == nil {
		rows, r.err = r.read(batch, limit)
	}
	return rows, r.err
}

func (r *Reader) read(batch *column.Batch, limit int) (int, error) {
	for len(r.groups) > 0 && r.position >= r.groups[0].rows {
		r.position -= r.groups[0].rows
		r.groups, r.loaded = r.groups[1:], false
	}
	if len(r.groups) == 0 {
		return 0, io.EOF
	}
	if !r.loaded {
		if err := r.load(r.groups[0]); err != nil {
			return 0, err
		}
	}
	for _, c := range r.cursors {
		if err := c.skip(int(r.position - r.reached)); err != nil {
			return 0, err
		}
	}
	rows := int(min(int64(limit), r.stepRows, r.groups[0].rows-r.position))
	if err := r.root.read(batch.Root, rows); err != nil {
		return 0, err
	}
	r.position += int64(rows)
	r.reached = r.position
	return rows, nil
}

// Skip passes over rows. Row groups, and most pages, that it passes whole are never decoded.
func (r *Reader) Skip(rows int64) error {
	if rows < 0 {
		return fmt.Errorf("cannot skip %d rows", rows)
	}
	r.position += rows
	return nil
}

// Close releases the reader's memory. It does not close the file.
func (r *Reader) Close() error {
	*r = Reader{rows: r.rows, err: io.ErrClosedPipe}
	return nil
}

// load fetches the wanted chunks of a row group, with one read for those that lie close together.
func (r *Reader) load(group storedGroup) error {
	type extent struct {
		start, end int64
		cursors    []*cursor
	}
	var extents []extent
	decoded := group.rows
	for _, c := range r.cursors {
		chunk := group.chunks[c.field.leaf]
		decoded += decodedSize(chunk.entries, chunk.entries-chunk.nulls, chunk.stringBytes)
		if len(extents) == 0 || chunk.offset-extents[len(extents)-1].end > maxGap {
			extents = append(extents, extent{start: chunk.offset})
		}
		last := &extents[len(extents)-1]
		last.end, last.cursors = chunk.offset+chunk.size, append(last.cursors, c)
	}
	var total int64
	for _, e := range extents {
		total += e.end - e.start
	}
	r.buffer = slices.Grow(r.buffer[:0], int(total))
	for _, e := range extents {
		var data []byte
		r.buffer, data = extend(r.buffer, int(e.end-e.start))
		if err := readAt(r.file, data, e.start); err != nil {
			return err
		}
		for _, c := range e.cursors {
			chunk := group.chunks[c.field.leaf]
			c.start(chunk, data[chunk.offset-e.start:][:chunk.size])
		}
	}
	r.loaded, r.reached, r.stepRows = true, 0, 1+readBytes/max(1, decoded/group.rows)
	return nil
}
