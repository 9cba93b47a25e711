package parquet

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"
)

// cutPage ends the open page, if it has rows, and queues it for compression.
func (c *chunk) cutPage() {
	if c.entries == 0 {
		return
	}
	if c.group.indexing {
		c.judgeDictionary()
	}
	p := newQueuedPage(c, pageData, c.entries)
	p.Body = appendLevels(appendLevels(p.Body, c.rep, c.leaf.rep), c.def, c.leaf.def)
	p.ValuesAt = len(p.Body)
	switch {
	case c.group.indexing:
		width := c.dictionary.indexWidth()
		p.Body, p.encoding = appendHybrid(append(p.Body, byte(width)), c.indexes, width), encodingDictionary
		c.group.indexedPages++
	case c.kind == typeBoolean:
		p.Body = appendPacked(p.Body, c.plain, 1)
		c.group.plainPages++
	default:
		p.Body = append(p.Body, c.plain...)
		p.Stride, p.LittleEndian = c.stride, c.kind != typeBytes && c.kind != typeFixed
		c.group.plainPages++
	}
	if c.packing.trialIsDue(p.Page) {
		z := getCompressor()
		p.frame(c.packing.try(z, p.Page))
		compressors.Put(z)
	} else {
		p.plan = c.packing.plan(p.Page)
	}
	c.queue.add(p)
	c.entries, c.def, c.rep, c.plain, c.indexes = 0, c.def[:0], c.rep[:0], c.plain[:0], c.indexes[:0]
	c.group.cutStringBytes = c.group.stringBytes
}

func (c *chunk) cutDictionaryPage() {
	d := &c.dictionary
	p := newQueuedPage(c, pageDictionary, d.entries())
	if c.kind == typeBytes {
		p.Body = appendPlainStrings(p.Body, d.data, d.offsets)
	} else {
		p.Body = appendPlainNumbers(p.Body, d.numbers, c.kind)
	}
	p.plan = usualPlan(p.Page)
	c.queue.add(p)
}

// keep adds a compressed page to the chunk.
func (c *chunk) keep(p *queuedPage) {
	c.group.compressed += len(p.framed)
	c.group.uncompressed += p.headerSize + len(p.Body)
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
		t.i32(2, len(p.Body))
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
