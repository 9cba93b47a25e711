package parquet

import (
	"encoding/binary"
	"slices"

	"tarn/internal/column"
)

const (
	// A page is cut after the step that takes it to one of these. It then still fits a core's cache.
	pageBytes           = 112 << 10
	repetitivePageBytes = 200 << 10
	pageIndexes         = 32 << 10
	pageEntries         = 128 << 10
	// maxIndexedBytes bounds what a page of indexes to long strings would grow to if it had to go plain.
	maxIndexedBytes = 4 << 20

	// typicalRatio guesses how well the pages not yet compressed will be.
	typicalRatio = 3

	// A dictionary is kept if its first page's values repeat enough. Where they
	// hardly do in the first dictionaryTrial, it would overflow, and is dropped sooner.
	maxDistinctPercent = 80
	dictionaryTrial    = 8192
	maxTrialPercent    = 94
	// dictionaryRest is how many row groups a column stays plain after its dictionary failed.
	dictionaryRest = 7
)

// chunk encodes one leaf column, a row group at a time. It starts with a dictionary, and goes
// plain if the values do not repeat, or for the rest of the row group if they overflow it.
type chunk struct {
	leaf   *node
	kind   physical
	width  int
	deltas bool // for the pages that have no dictionary
	// Each kind of page is compressed in its own way.
	packings struct{ indexed, plain, dictionary packing }
	queue    *pageQueue
	stats    columnStats
	group    chunkState
	rest     int // row groups to go before a dictionary is tried again

	// The open page.
	entries  int
	def, rep levelBuffer
	plain    []byte
	indexes  []uint16
	// waiting has the numbers that follow indexes, while the dictionary is too large for the cache. They are looked up together.
	waiting []int64
	stride  int // the size that all values in plain share, or -1

	dictionary dictionary
	pages      [][]byte
	spares     [][]byte // for plain
	decimals   []int64
}

// chunkState is what a chunk knows of the open row group.
type chunkState struct {
	indexing                             bool
	indexedPages, plainPages, deltaPages int
	dictionarySize                       int
	compressed, uncompressed             int
	entries, values                      int64
	stringBytes                          int64
	cutStringBytes                       int64 // stringBytes when the last page was cut
}

func newChunk(leaf *node, w *Writer) *chunk {
	c := &chunk{leaf: leaf, queue: &w.queue}
	c.packings.indexed.budget, c.packings.plain.budget, c.packings.dictionary.budget = &w.budget, &w.budget, &w.budget
	c.kind, c.width = physicalType(leaf.field)
	c.deltas = w.options.Deltas && (c.kind == typeInt32 || c.kind == typeInt64)
	c.stats = columnStats{field: leaf.field, kind: c.kind, untruncated: w.options.Untruncated}
	c.startGroup()
	return c
}

func (c *chunk) startGroup() {
	// Java writes no dictionaries of fixed-length values in version 1 pages, so its readers are little tested on them.
	c.group = chunkState{indexing: c.rest == 0 && c.kind != typeBoolean && c.kind != typeFixed}
	c.rest = max(0, c.rest-1)
}

// write adds whole rows: their levels, and count values of source from index first.
func (c *chunk) write(in levels, source *column.Vector, first, count int) {
	c.writeLevels(in)
	c.group.values += int64(count)
	switch {
	case count == 0:
	case c.kind == typeBytes:
		c.writeStrings(source.Bytes, source.Offsets[first:first+count+1])
	case c.leaf.field.Kind == column.Decimal:
		c.writeDecimals(source.Bytes[source.Offsets[first]:source.Offsets[first+count]])
	default:
		c.writeNumbers(source.Numbers[first : first+count])
	}
	if c.group.indexing && len(c.indexes) >= dictionaryTrial {
		c.judgeDictionary(maxTrialPercent)
	}
	if len(c.plain) >= c.packings.plain.pageBytes() || len(c.indexes)+len(c.waiting) >= pageIndexes || c.indexedBytes() >= maxIndexedBytes || c.entries >= pageEntries {
		c.cutPage()
	}
}

func (c *chunk) indexedBytes() int64 { return c.group.stringBytes - c.group.cutStringBytes }

func (c *chunk) writeLevels(in levels) {
	c.entries += in.count
	c.group.entries += int64(in.count)
	if c.leaf.rep > 0 {
		c.rep.add(in.rep, in.count, byte(c.leaf.rep))
	}
	c.def.add(in.def, in.count, byte(c.leaf.def))
}

func (c *chunk) writeNumbers(numbers []int64) {
	if c.stats.floating() {
		c.stats.countNaNs(numbers)
	}
	if c.group.indexing && c.dictionary.entries() > dictionaryTrial {
		c.waiting = append(c.waiting, numbers...)
	} else {
		c.encodeNumbers(numbers)
	}
}

func (c *chunk) encodeNumbers(numbers []int64) {
	if c.group.indexing {
		before := len(c.indexes)
		if c.indexes = c.dictionary.indexNumbers(c.indexes, numbers); len(c.indexes) == before+len(numbers) {
			return
		}
		c.indexes = c.indexes[:before]
		c.overflow()
	}
	c.stats.addNumbers(numbers)
	c.plain, c.stride = appendPlainNumbers(c.plain, numbers, c.kind), c.width
}

func (c *chunk) writeStrings(data []byte, offsets []int32) {
	count := len(offsets) - 1
	c.group.stringBytes += int64(offsets[count] - offsets[0])
	if c.group.indexing {
		before := len(c.indexes)
		if c.indexes = c.dictionary.indexStrings(c.indexes, data, offsets); len(c.indexes) == before+count {
			return
		}
		c.indexes = c.indexes[:before]
		c.overflow()
	}
	if len(c.plain) == 0 {
		c.stride = lengthSize + int(offsets[1]-offsets[0])
	}
	if c.stride > 0 && c.stride != lengthSize+uniformLength(offsets) {
		c.stride = -1
	}
	c.plain = appendPlainStrings(c.plain, data, offsets)
	c.stats.addStrings(data, offsets)
}

func (c *chunk) writeDecimals(data []byte) {
	if c.kind == typeFixed {
		c.stride = c.width
		for ; len(data) > 0; data = data[column.DecimalSize:] {
			c.stats.addDecimal(data[:column.DecimalSize])
			c.plain = append(c.plain, data[column.DecimalSize-c.width:column.DecimalSize]...)
		}
		return
	}
	c.decimals = c.decimals[:0]
	for ; len(data) > 0; data = data[column.DecimalSize:] {
		c.decimals = append(c.decimals, int64(binary.BigEndian.Uint64(data[8:])))
	}
	c.writeNumbers(c.decimals)
}

// judgeDictionary decides, before the first page is cut, whether the dictionary is worth its cost.
func (c *chunk) judgeDictionary(distinctPercent int) {
	if c.group.indexedPages > 0 {
		return
	}
	if len(c.indexes) == 0 || 100*c.dictionary.entries() > distinctPercent*len(c.indexes) {
		if len(c.indexes) >= dictionaryTrial {
			c.rest = dictionaryRest
		}
		c.goPlain()
	}
}

// overflow goes plain for the rest of the row group.
func (c *chunk) overflow() {
	if c.group.indexedPages == 0 {
		c.rest = dictionaryRest
	}
	c.goPlain()
}

// goPlain spells out the open page's indexes. Pages already cut keep the dictionary.
func (c *chunk) goPlain() {
	d := &c.dictionary
	c.group.indexing = false
	c.addDictionaryStats()
	if c.kind == typeBytes {
		c.stride = -1
		c.plain = slices.Grow(c.plain, int(c.indexedBytes())+lengthSize*len(c.indexes))
		for _, index := range c.indexes {
			value := d.stringAt(index)
			c.plain = append(binary.LittleEndian.AppendUint32(c.plain, uint32(len(value))), value...)
		}
		if len(c.indexes) > 0 && uniformLength(d.offsets) >= 0 {
			c.stride = lengthSize + len(d.stringAt(0))
		}
	} else {
		numbers := make([]int64, len(c.indexes))
		for i, index := range c.indexes {
			numbers[i] = d.numbers[index]
		}
		c.plain, c.stride = appendPlainNumbers(c.plain, numbers, c.kind), c.width
	}
	c.indexes = nil
	if c.group.indexedPages == 0 {
		d.recycle()
	}
}

// addDictionaryStats bounds the indexed values by looking at each distinct one once.
func (c *chunk) addDictionaryStats() {
	if d := &c.dictionary; len(d.keys) > 0 {
		c.stats.addStrings(d.data, d.offsets)
	} else if len(d.numbers) > 0 {
		c.stats.addNumbers(d.numbers)
	}
}

// finish queues the row group's last pages.
func (c *chunk) finish() {
	c.cutPage()
	if c.group.indexing {
		c.addDictionaryStats()
	}
	if c.group.indexedPages > 0 {
		c.cutDictionaryPage()
	}
}

// reset readies the chunk for the next row group, keeping its buffers.
func (c *chunk) reset() {
	c.stats.endGroup(c.group)
	c.dictionary.reset()
	c.pages = nil
	c.startGroup()
}

func (c *chunk) release() {
	c.def, c.rep, c.dictionary = levelBuffer{}, levelBuffer{}, dictionary{}
	c.plain, c.spares, c.indexes, c.waiting, c.decimals = nil, nil, nil, nil, nil
}

func (c *chunk) openBytes() int {
	return len(c.def.spelled) + len(c.rep.spelled) + len(c.plain) + 2*len(c.indexes) + 8*len(c.waiting) + c.dictionary.valueBytes()
}

func (c *chunk) usedBytes() int { return c.group.compressed + c.openBytes() }

func (c *chunk) heldBytes() int {
	held := c.group.compressed
	for _, spare := range c.spares {
		held += cap(spare)
	}
	return held + cap(c.def.spelled) + cap(c.rep.spelled) + cap(c.plain) + 2*cap(c.indexes) + 8*cap(c.waiting) + c.dictionary.heldBytes()
}

func (c *chunk) estimatedBytes() int {
	return c.group.compressed + (c.openBytes()-len(c.def.spelled))/typicalRatio
}

func (c *chunk) decodedBytes() int64 {
	return decodedSize(c.group.entries, c.group.values, c.group.stringBytes)
}

// decodedSize is about what a column chunk takes in a column.Vector.
func decodedSize(entries, values, stringBytes int64) int64 { return entries + 8*values + stringBytes }

func (c *chunk) fileStats() ColumnStats {
	stats := c.stats.total()
	stats.Repeated = c.leaf.rep > 0
	return stats
}
