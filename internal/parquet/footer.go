package parquet

import (
	"encoding/binary"

	"tarn/internal/column"
)

// The numbers in this file are the field ids of parquet.thrift.

// createdBy has the form that Java parses. It distrusts the string statistics of a writer that it cannot name.
const createdBy = "tarn version 1.0.0 (build parquet)"

// footer gives the FileMetaData and the file's last bytes.
func (w *Writer) footer() []byte {
	var t thriftWriter
	t.element(func() {
		t.i32(1, 1)
		t.list(2, thriftStruct, w.root.schemaElements())
		t.element(func() {
			t.binary(4, w.root.field.Name)
			t.i32(5, len(w.root.children))
		})
		for _, child := range w.root.children {
			child.writeSchema(&t)
		}
		t.i64(3, w.rows)
		t.list(4, thriftStruct, len(w.groupOffsets))
		t.data = append(t.data, w.groups...)
		t.binary(6, createdBy)
		t.list(7, thriftStruct, len(w.chunks))
		for range w.chunks {
			t.element(func() { t.structure(1, noFields) }) // statistics are in the type's own order
		}
	})
	return append(binary.LittleEndian.AppendUint32(t.data, uint32(len(t.data))), magic...)
}

func (n *node) schemaElements() int {
	count := 1
	if n.field.Kind == column.List || n.field.Kind == column.Map {
		count++
	}
	for _, child := range n.children {
		count += child.schemaElements()
	}
	return count
}

// writeSchema writes the SchemaElements of a field, depth first.
func (n *node) writeSchema(t *thriftWriter) {
	repeats := n.field.Kind == column.List || n.field.Kind == column.Map
	t.element(func() {
		if n.chunk != nil {
			t.i32(1, int(n.chunk.kind))
			if n.chunk.kind == typeFixed {
				t.i32(2, n.chunk.width)
			}
		}
		if n.field.Required {
			t.i32(3, repetitionRequired)
		} else {
			t.i32(3, repetitionOptional)
		}
		t.binary(4, n.field.Name)
		if repeats {
			t.i32(5, 1)
		} else if n.chunk == nil {
			t.i32(5, len(n.children))
		}
		writeAnnotations(t, n.field)
	})
	if repeats {
		t.element(func() {
			t.i32(3, repetitionRepeated)
			t.binary(4, repeatedGroup(n.field.Kind))
			t.i32(5, len(n.children))
		})
	}
	for _, child := range n.children {
		child.writeSchema(t)
	}
}

// annotations gives a kind's converted type, for older readers, and its logical type.
var annotations = map[column.Kind]struct{ converted, logical int }{
	column.String:      {convertedUTF8, logicalString},
	column.Map:         {convertedMap, logicalMap},
	column.List:        {convertedList, logicalList},
	column.Decimal:     {convertedDecimal, logicalDecimal},
	column.Date:        {convertedDate, logicalDate},
	column.Timestamp:   {convertedTimestampMicros, logicalTimestamp},
	column.TimestampTZ: {convertedTimestampMicros, logicalTimestamp},
}

func writeAnnotations(t *thriftWriter, field *column.Field) {
	const micros = 2
	annotation, annotated := annotations[field.Kind]
	if annotated {
		t.i32(6, annotation.converted)
	}
	if field.Kind == column.Decimal {
		t.i32(7, field.Scale)
		t.i32(8, field.Precision)
	}
	t.i32(9, field.ID)
	if !annotated {
		return
	}
	t.structure(10, func() {
		t.structure(annotation.logical, func() {
			switch annotation.logical {
			case logicalDecimal:
				t.i32(1, field.Scale)
				t.i32(2, field.Precision)
			case logicalTimestamp:
				t.boolean(1, field.Kind == column.TimestampTZ)
				t.structure(2, func() { t.structure(micros, noFields) })
			}
		})
	})
}

// appendRowGroup appends the RowGroup of finished chunks that were written from start.
func appendRowGroup(dst []byte, chunks []*chunk, rows int, start int64) []byte {
	t := thriftWriter{data: dst}
	t.element(func() {
		offset, uncompressed := start, int64(0)
		t.list(1, thriftStruct, len(chunks))
		for _, c := range chunks {
			t.element(func() {
				t.i64(2, 0)
				t.structure(3, func() { c.writeMetadata(&t, offset) })
			})
			offset += int64(c.group.compressed)
			uncompressed += int64(c.group.uncompressed)
		}
		t.i64(2, uncompressed)
		t.i64(3, int64(rows))
		t.i64(5, start)
		t.i64(6, offset-start)
	})
	return t.data
}

// writeMetadata writes the ColumnMetaData of a chunk that starts at offset.
func (c *chunk) writeMetadata(t *thriftWriter, offset int64) {
	g := &c.group
	encodings := []int64{encodingPlain, encodingRLE}
	if g.indexedPages > 0 {
		encodings = append(encodings, encodingDictionary)
	}
	if g.deltaPages > 0 {
		encodings = append(encodings, encodingDeltas)
	}
	t.i32(1, int(c.kind))
	t.list(2, thriftI32, len(encodings))
	for _, encoding := range encodings {
		t.number(encoding)
	}
	t.list(3, thriftBinary, len(c.leaf.path))
	for _, name := range c.leaf.path {
		t.text(name)
	}
	t.i32(4, codecZstd)
	t.i64(5, g.entries)
	t.i64(6, int64(g.uncompressed))
	t.i64(7, int64(g.compressed))
	t.i64(9, offset+int64(g.dictionarySize))
	if g.indexedPages > 0 {
		t.i64(11, offset)
	}
	t.structure(12, func() { writeStatistics(t, g.entries-g.values, c.stats.groupBounds()) })
	writePageCounts(t, g)
	if c.kind == typeBytes {
		t.structure(16, func() { t.i64(1, g.stringBytes) })
	}
}

func writeStatistics(t *thriftWriter, nulls int64, b bounds) {
	t.i64(3, nulls)
	if b.lower != nil && b.upper != nil {
		t.binary(5, string(b.upper))
		t.binary(6, string(b.lower))
		t.boolean(7, b.upperExact)
		t.boolean(8, b.lowerExact)
	}
}

// writePageCounts tells readers whether the dictionary covers every page, so that they can filter by it.
func writePageCounts(t *thriftWriter, g *chunkState) {
	var counts [][3]int
	if g.indexedPages > 0 {
		counts = append(counts, [3]int{pageDictionary, encodingPlain, 1}, [3]int{pageData, encodingDictionary, g.indexedPages})
	}
	if g.plainPages > 0 {
		counts = append(counts, [3]int{pageData, encodingPlain, g.plainPages})
	}
	if g.deltaPages > 0 {
		counts = append(counts, [3]int{pageData, encodingDeltas, g.deltaPages})
	}
	t.list(13, thriftStruct, len(counts))
	for _, count := range counts {
		t.element(func() {
			for i, value := range count {
				t.i32(i+1, value)
			}
		})
	}
}
