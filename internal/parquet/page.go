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

// cutPage ends the open page, if it has rows, and queues it for compression.
func (c *chunk) cutPage() {
	if c.entries == 0 {
		return
	}
	if c.group.indexing {
		c.judgeDictionary()
	}
	p := newQueuedPage(c, pageData, c.entries)
	p.body = appendLevels(appendLevels(p.body, c.rep, c.leaf.rep), c.def, c.leaf.def)
	p.valuesAt = len(p.body)
	switch {
	case c.group.indexing:
		width := c.dictionary.indexWidth()
		p.body, p.encoding = appendHybrid(append(p.body, byte(width)), c.indexes, width), encodingDictionary
		c.group.indexedPages++
	case c.kind == typeBoolean:
		p.body = appendPacked(p.body, c.plain, 1)
		c.group.plainPages++
	default:
		p.body = append(p.body, c.plain...)
		p.stride, p.littleEndian = c.stride, c.kind != typeBytes && c.kind != typeFixed
		c.group.plainPages++
	}
	if c.packing.trialIsDue(p.page) {
		z := getCompressor()
		p.frame(c.packing.try(z, p.page))
		compressors.Put(z)
	} else {
		p.plan = c.packing.plan(p.page)
	}
	c.queue.add(p)
	c.entries, c.def, c.rep, c.plain, c.indexes = 0, c.def[:0], c.rep[:0], c.plain[:0], c.indexes[:0]
	c.group.cutStringBytes = c.group.stringBytes
}

func (c *chunk) cutDictionaryPage() {
	d := &c.dictionary
	p := newQueuedPage(c, pageDictionary, d.entries())
	if c.kind == typeBytes {
		p.body = appendPlainStrings(p.body, d.data, d.offsets)
	} else {
		p.body = appendPlainNumbers(p.body, d.numbers, c.kind)
	}
	c.queue.add(p)
}

// keep adds a compressed page to the chunk.
func (c *chunk) keep(p *queuedPage) {
	c.group.compressed += len(p.framed)
	c.group.uncompressed += p.headerSize + len(p.body)
	if p.drifted {
		c.packing.forget()
	}
	if p.kind == pageDictionary {
		c.pages, c.group.dictionarySize = slices.Insert(c.pages, 0, p.framed), len(p.framed)
	} else {
		c.pages = append(c.pages, p.framed)
	}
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

// frame copies the compressed page behind its header.
func (p *queuedPage) frame(compressed []byte) {
	var space [64]byte
	t := thriftWriter{data: space[:0]}
	t.element(func() {
		t.i32(1, p.kind)
		t.i32(2, len(p.body))
		t.i32(3, len(compressed))
		t.i32(4, int(int32(crc32.ChecksumIEEE(compressed))))
		if p.kind == pageData {
			t.structure(5, func() {
				t.i32(1, p.count)
				t.i32(2, p.encoding)
				t.i32(3, encodingRLE)
				t.i32(4, encodingRLE)
			})
		} else {
			t.structure(7, func() {
				t.i32(1, p.count)
				t.i32(2, p.encoding)
			})
		}
	})
	p.headerSize, p.framed = len(t.data), append(slices.Clip(t.data), compressed...)
}
