package parquet

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"
)

// page is a page's contents before compression.
type page struct {
	body []byte
	// valuesAt is where the levels end.
	valuesAt int
	// stride is the size that all values share, or less than 1. littleEndian says that they are numbers.
	stride       int
	littleEndian bool
}

// cutPage ends the open page, if it has rows.
func (c *chunk) cutPage() {
	if c.entries == 0 {
		return
	}
	if c.group.indexing {
		c.judgeDictionary()
	}
	z := getCompressor()
	defer compressors.Put(z)
	body := appendLevels(z.body[:0], c.rep, c.leaf.rep)
	body = appendLevels(body, c.def, c.leaf.def)
	p, encoding := page{valuesAt: len(body)}, encodingPlain
	switch {
	case c.group.indexing:
		width := c.dictionary.indexWidth()
		body, encoding = appendHybrid(append(body, byte(width)), c.indexes, width), encodingDictionary
		c.group.indexedPages++
	case c.kind == typeBoolean:
		body = appendPacked(body, c.plain, 1)
		c.group.plainPages++
	default:
		body = append(body, c.plain...)
		p.stride, p.littleEndian = c.stride, c.kind != typeBytes && c.kind != typeFixed
		c.group.plainPages++
	}
	z.body, p.body = body, body
	c.pages = append(c.pages, c.frame(pageData, c.entries, encoding, len(body), c.packing.compress(z, p)))
	c.entries, c.def, c.rep, c.plain, c.indexes = 0, c.def[:0], c.rep[:0], c.plain[:0], c.indexes[:0]
	c.group.cutStringBytes = c.group.stringBytes
}

func (c *chunk) cutDictionaryPage() {
	z := getCompressor()
	defer compressors.Put(z)
	d := &c.dictionary
	if c.kind == typeBytes {
		z.body = appendPlainStrings(z.body[:0], d.data, d.offsets)
	} else {
		z.body = appendPlainNumbers(z.body[:0], d.numbers, c.kind)
	}
	framed := c.frame(pageDictionary, d.entries(), encodingPlain, len(z.body), z.search(z.body))
	c.pages, c.group.dictionarySize = slices.Insert(c.pages, 0, framed), len(framed)
}

func appendLevels(dst, levels []byte, highest int) []byte {
	if highest == 0 {
		return dst
	}
	start := len(dst)
	dst = appendHybrid(append(dst, 0, 0, 0, 0), levels, bits.Len(uint(highest)))
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-lengthSize))
	return dst
}

// frame copies a compressed page behind its header.
func (c *chunk) frame(kind, count, encoding, size int, compressed []byte) []byte {
	var space [64]byte
	t := thriftWriter{data: space[:0]}
	t.i32(1, kind)
	t.i32(2, size)
	t.i32(3, len(compressed))
	t.i32(4, int(int32(crc32.ChecksumIEEE(compressed))))
	if kind == pageData {
		t.structure(5, func() {
			t.i32(1, count)
			t.i32(2, encoding)
			t.i32(3, encodingRLE)
			t.i32(4, encodingRLE)
		})
	} else {
		t.structure(7, func() {
			t.i32(1, count)
			t.i32(2, encoding)
		})
	}
	header := append(t.data, thriftStop)
	c.group.compressed += len(header) + len(compressed)
	c.group.uncompressed += len(header) + size
	return append(slices.Clip(header), compressed...)
}
