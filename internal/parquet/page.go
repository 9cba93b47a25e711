package parquet

import (
	"hash/crc32"
	"slices"
)

// cutPage ends the open page, if it has rows, and queues it for compression.
func (c *chunk) cutPage() {
	if c.entries == 0 {
		return
	}
	if len(c.waiting) > 0 {
		c.encodeNumbers(c.waiting)
		c.waiting = c.waiting[:0]
	}
	if c.group.indexing {
		c.judgeDictionary(maxDistinctPercent)
	}
	p := newQueuedPage(c, pageData, c.entries, &c.packings.plain)
	p.Head = c.def.appendTo(c.rep.appendTo(p.Head, c.leaf.rep), c.leaf.def)
	switch {
	case c.group.indexing:
		width := c.dictionary.indexWidth()
		p.Values, p.encoding = appendHybrid(append(p.Values, byte(width)), c.indexes, width), encodingDictionary
		p.packing = &c.packings.indexed
		c.group.indexedPages++
	case c.kind == typeBoolean:
		p.Values = appendPacked(p.Values, c.plain, 1)
		c.group.plainPages++
	case c.deltas && len(c.plain) > miniblockSize*c.width:
		p.Values, p.encoding = appendDeltas(p.Values, c.plain, c.kind, c.width), encodingDeltas
		c.group.deltaPages++
	default:
		p.own, p.Values = p.Values, c.plain
		p.lent, c.plain = true, nil
		if last := len(c.spares) - 1; last >= 0 {
			c.plain, c.spares = c.spares[last], c.spares[:last]
		}
		p.Stride, p.LittleEndian = c.stride, c.kind != typeBytes && c.kind != typeFixed
		c.group.plainPages++
	}
	c.enqueue(p)
	c.def.reset()
	c.rep.reset()
	c.entries, c.plain, c.indexes = 0, c.plain[:0], c.indexes[:0]
	c.group.cutStringBytes = c.group.stringBytes
}

func (c *chunk) cutDictionaryPage() {
	d := &c.dictionary
	p := newQueuedPage(c, pageDictionary, d.entries(), &c.packings.dictionary)
	if c.kind == typeBytes {
		p.Values = appendPlainStrings(p.Values, d.data, d.offsets)
	} else {
		p.Values, p.Stride, p.LittleEndian = appendPlainNumbers(p.Values, d.numbers, c.kind), c.width, true
	}
	c.enqueue(p)
}

func (c *chunk) enqueue(p *queuedPage) {
	if p.packing.trialIsDue(p.Page) {
		z := getCompressor()
		p.frame(p.packing.try(z, p.Page))
		compressors.Put(z)
	} else {
		p.plan = p.packing.plan(p.Page)
	}
	c.queue.add(p)
}

// keep adds a compressed page to the chunk.
func (c *chunk) keep(p *queuedPage) {
	c.group.compressed += len(p.framed)
	c.group.uncompressed += p.headerSize + p.Size()
	if p.lent {
		c.takeBack(p.Values[:0])
		p.Values = p.own
	}
	if p.drifted {
		p.packing.forget()
	}
	if p.kind == pageDictionary {
		c.pages, c.group.dictionarySize = slices.Insert(c.pages, 0, p.framed), len(p.framed)
	} else {
		c.pages = append(c.pages, p.framed)
	}
}

// takeBack keeps a page's buffer for a later one.
func (c *chunk) takeBack(buffer []byte) {
	if cap(c.plain) == 0 {
		c.plain = buffer
	} else {
		c.spares = append(c.spares, buffer)
	}
}

// frame copies the compressed page behind its header.
func (p *queuedPage) frame(compressed []byte) {
	var space [64]byte
	t := thriftWriter{data: space[:0]}
	t.element(func() {
		t.i32(1, p.kind)
		t.i32(2, p.Size())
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
	p.headerSize, p.framed = len(t.data), append(append(newFrame(len(t.data)+len(compressed)), t.data...), compressed...)
}
