package parquet

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math/bits"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"tarn/internal/column"
)

// cursor reads one leaf's column chunks, a page at a time. Pages hold whole rows.
type cursor struct {
	field *storedField
	kind  physical
	width int

	chunk      storedChunk
	unread     []byte
	dictionary column.Vector

	// What is left of the open page. Its values are in indexes, which also serves booleans, or else in plain.
	pageDef, pageRep []byte
	indexed          bool
	indexes          []uint16
	plain            []byte

	// def and rep are the levels of the last read.
	def, rep   []byte
	allPresent bool

	body, expanded, levels, valid []byte
	indexSpace                    []uint16
	numbers                       []int64
	discard                       column.Vector
}

func newCursor(field *storedField) *cursor {
	c := &cursor{field: field}
	c.kind, c.width = physicalType(&field.Field)
	return c
}

func (c *cursor) start(chunk storedChunk, data []byte) {
	c.chunk, c.unread, c.pageDef = chunk, data, nil
	empty(&c.dictionary)
}

// empty leaves a scratch vector with no values, ready for any kind.
func empty(v *column.Vector) *column.Vector {
	v.Numbers, v.Bytes, v.Offsets = v.Numbers[:0], v.Bytes[:0], append(v.Offsets[:0], 0)
	return v
}

// read decodes the levels of the next rows, and appends their values to v unless that is nil.
func (c *cursor) read(v *column.Vector, rows int) error {
	c.def, c.rep, c.allPresent = c.def[:0], c.rep[:0], true
	for rows > 0 {
		if len(c.pageDef) == 0 {
			if err := c.openPage(c.nextPage()); err != nil {
				return err
			}
			continue
		}
		entries, taken := c.entriesOf(rows)
		c.def = append(c.def, c.pageDef[:entries]...)
		count := bytes.Count(c.pageDef[:entries], []byte{c.field.def})
		c.allPresent = c.allPresent && count == entries
		if c.pageDef = c.pageDef[entries:]; c.field.rep > 0 {
			c.rep, c.pageRep = append(c.rep, c.pageRep[:entries]...), c.pageRep[entries:]
		}
		target := v
		if v == nil {
			target = empty(&c.discard)
		}
		if err := c.readValues(target, count); err != nil {
			return err
		}
		rows -= taken
	}
	return nil
}

// entriesOf counts the open page's entries for up to this many rows, and those rows.
func (c *cursor) entriesOf(rows int) (entries, taken int) {
	if c.field.rep == 0 {
		return min(rows, len(c.pageDef)), min(rows, len(c.pageDef))
	}
	if taken = bytes.Count(c.pageRep, []byte{0}); taken <= rows {
		return len(c.pageRep), taken
	}
	for taken = 0; c.pageRep[entries] != 0 || taken < rows; entries++ {
		if c.pageRep[entries] == 0 {
			taken++
		}
	}
	return entries, taken
}

// skip passes over rows, and over whole pages unopened where their headers count rows.
func (c *cursor) skip(rows int) error {
	for rows > 0 {
		if len(c.pageDef) > 0 {
			_, taken := c.entriesOf(rows)
			if taken == 0 {
				return errCorrupt
			}
			if err := c.read(nil, taken); err != nil {
				return err
			}
			rows -= taken
		} else if p := c.nextPage(); p.kind == pageData && c.field.rep == 0 && p.count <= rows {
			rows -= p.count
		} else if err := c.openPage(p); err != nil {
			return err
		}
	}
	return nil
}

// storedPage is a page's header and compressed contents. Its kind is -1 if it is malformed.
type storedPage struct {
	kind, size, count, encoding int
	checksum                    uint32
	compressed                  []byte
}

func (c *cursor) nextPage() (p storedPage) {
	var length int
	t := thriftReader{data: c.unread}
	t.structure(func(id int) {
		switch id {
		case 1:
			p.kind = t.i32()
		case 2:
			p.size = t.i32()
		case 3:
			length = t.i32()
		case 4:
			p.checksum = uint32(t.i32())
		case 5, 7:
			t.structure(func(id int) {
				switch id {
				case 1:
					p.count = t.i32()
				case 2:
					p.encoding = t.i32()
				}
			})
		}
	})
	p.compressed = t.take(uint64(length))
	c.unread = t.data
	if t.failed || p.size < 0 || int64(p.size) > c.chunk.uncompressed || p.count <= 0 || int64(p.count) > c.chunk.entries && p.kind == pageData {
		p.kind = -1
	}
	return p
}

var decompressor = sync.OnceValue(func() *zstd.Decoder {
	// These options are valid, so there is no error.
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
	return decoder
})

func (c *cursor) openPage(p storedPage) (err error) {
	// With room to overshoot, the decompressor takes its fast path.
	const slack = 32
	if p.kind != pageData && p.kind != pageDictionary || crc32.ChecksumIEEE(p.compressed) != p.checksum {
		return fmt.Errorf("a page of column %q: %w", c.field.Name, errCorrupt)
	}
	if c.body, err = decompressor().DecodeAll(p.compressed, slices.Grow(c.body[:0], p.size+slack)); err != nil {
		return fmt.Errorf("a page of column %q: %w: %w", c.field.Name, errCorrupt, err)
	}
	c.plain, c.indexed = c.body, false
	if p.kind == pageDictionary {
		return c.readValues(empty(&c.dictionary), p.count)
	}
	c.levels = c.levels[:0]
	for _, highest := range []byte{c.field.rep, c.field.def} {
		if err := c.decodeLevels(highest, p.count); err != nil {
			return err
		}
	}
	c.pageRep, c.pageDef = c.levels[:p.count], c.levels[p.count:]
	return c.decodeValues(p.encoding, bytes.Count(c.pageDef, []byte{c.field.def}))
}

func (c *cursor) decodeLevels(highest byte, count int) (err error) {
	if highest == 0 {
		c.levels = column.AppendRun(c.levels, 0, count)
		return nil
	}
	encoded, rest, ok := cutPrefixed(c.plain)
	if !ok {
		return errCorrupt
	}
	c.plain = rest
	c.levels, err = decodeHybrid(c.levels, encoded, bits.Len8(highest), count)
	return err
}

func (c *cursor) decodeValues(encoding, count int) (err error) {
	const maxWidth = 16
	switch {
	case encoding == encodingDictionary && len(c.plain) > 0 && c.plain[0] <= maxWidth:
		c.indexSpace, err = decodeHybrid(c.indexSpace[:0], c.plain[1:], int(c.plain[0]), count)
		entries := len(c.dictionary.Numbers) + len(c.dictionary.Offsets) - 1
		if err != nil || count > 0 && int(slices.Max(c.indexSpace)) >= entries {
			return errCorrupt
		}
	case encoding == encodingDeltas && (c.kind == typeInt32 || c.kind == typeInt64):
		c.numbers, err = decodeDeltas(c.numbers[:0], c.plain, count)
		c.expanded = appendPlainNumbers(c.expanded[:0], c.numbers, c.kind)
		c.plain = c.expanded
		return err
	case encoding != encodingPlain:
		return errCorrupt
	case c.kind != typeBoolean:
		return nil
	case count > 8*len(c.plain):
		return errCorrupt
	default:
		c.indexSpace = appendUnpacked(c.indexSpace[:0], c.plain, 1, count)
		c.dictionary.Numbers = append(c.dictionary.Numbers[:0], 0, 1)
	}
	c.indexes, c.indexed = c.indexSpace, true
	return nil
}

// readValues appends the open page's next values, leaving Valid to the caller.
func (c *cursor) readValues(v *column.Vector, count int) (err error) {
	switch {
	case c.indexed:
		c.lookUp(v, c.indexes[:count])
		c.indexes = c.indexes[count:]
	case c.kind == typeBytes:
		c.plain, err = decodePlainStrings(v, c.plain, count)
	case c.kind == typeBoolean || count*c.width > len(c.plain):
		return errCorrupt
	case c.field.Kind == column.Decimal:
		c.readDecimals(v, c.plain[:count*c.width])
		c.plain = c.plain[count*c.width:]
	default:
		v.Numbers = decodePlainNumbers(v.Numbers, c.plain[:count*c.width], c.kind, c.width)
		c.plain = c.plain[count*c.width:]
	}
	return err
}

func (c *cursor) lookUp(v *column.Vector, indexes []uint16) {
	d := &c.dictionary
	if len(d.Numbers) > 0 {
		numbers := slices.Grow(v.Numbers, len(indexes))
		for _, index := range indexes {
			numbers = append(numbers, d.Numbers[index])
		}
		v.Numbers = numbers
		return
	}
	values, offsets := v.Bytes, v.Offsets
	for _, index := range indexes {
		values = append(values, d.BytesAt(int(index))...)
		offsets = append(offsets, int32(len(values)))
	}
	v.Bytes, v.Offsets = values, offsets
}

func (c *cursor) readDecimals(v *column.Vector, data []byte) {
	if c.kind == typeFixed {
		for unscaled := range slices.Chunk(data, c.width) {
			v.Bytes = appendDecimal(v.Bytes, unscaled)
			v.Offsets = append(v.Offsets, int32(len(v.Bytes)))
		}
		return
	}
	c.numbers = decodePlainNumbers(c.numbers[:0], data, c.kind, c.width)
	for _, unscaled := range c.numbers {
		v.Bytes = appendSmallDecimal(v.Bytes, unscaled)
		v.Offsets = append(v.Offsets, int32(len(v.Bytes)))
	}
}
