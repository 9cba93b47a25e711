package zstdframe

import (
	"math/bits"
	"slices"
)

// This file writes the sequences section of a zstd block (RFC 8878, section 3.1.1.3.2).

const (
	// sameOffset, after some literals, reuses the last sequence's offset. Others are stated plus offsetBias.
	sameOffset = 1
	offsetBias = 3
	minMatch   = 3

	// A block's codes of one kind are all alike, or have a table.
	modeAlike = 1
	modeTable = 2
)

// lengthCodes splits a length into a code and extra bits.
type lengthCodes struct {
	// short holds code | extra<<8 | bits<<16. A length beyond it has its highest bit plus longBias as its code.
	short    [128]uint32
	longBias int
}

// newLengthCodes takes how many lengths are codes of their own, and the extra bits of the codes that follow.
func newLengthCodes(direct int, extraBits ...int) (c lengthCodes) {
	length := 0
	for code, width := range append(make([]int, direct), extraBits...) {
		for extra := range 1 << width {
			c.short[length] = uint32(code | extra<<8 | width<<16)
			length++
		}
	}
	c.longBias = direct + len(extraBits) - bits.Len(uint(length-1))
	return c
}

var (
	literalCodes = newLengthCodes(16, 1, 1, 1, 1, 2, 2, 3, 3, 4, 6)
	matchCodes   = newLengthCodes(32, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5)
)

func (c *lengthCodes) split(length uint32) (code uint8, extra, width uint32) {
	if length < uint32(len(c.short)) {
		entry := c.short[length]
		return uint8(entry), entry >> 8 & 0xFF, entry >> 16
	}
	width = uint32(bits.Len32(length) - 1)
	return uint8(int(width) + c.longBias), length - 1<<width, width
}

// sequence is a match as it is stored: three codes, and their extra bits end to end.
type sequence struct {
	// packed has the extra bits above a byte that counts them. With a fifth field the struct would not stay in registers.
	packed                  uint64
	literals, match, offset uint8
}

func (s sequence) extra() uint64 { return s.packed >> 8 }

func (s sequence) width() uint { return uint(uint8(s.packed)) }

func newSequence(literals, length, offset uint32) sequence {
	literalCode, literalExtra, literalWidth := literalCodes.split(literals)
	matchCode, matchExtra, matchWidth := matchCodes.split(length - minMatch)
	offsetWidth := uint32(bits.Len32(offset|1) - 1)
	extra := (uint64(offset&^(1<<(offsetWidth&31)))<<(matchWidth&31)|uint64(matchExtra))<<(literalWidth&31) | uint64(literalExtra)
	return sequence{extra<<8 | uint64(literalWidth+matchWidth+offsetWidth), literalCode, matchCode, uint8(offsetWidth)}
}

func appendSequenceCount(dst []byte, count int) []byte {
	// A block has room for fewer than the 0x7F00 that would need a third byte.
	if count < 128 {
		return append(dst, byte(count))
	}
	return append(dst, byte(128+count>>8), byte(count))
}

// appendAlikeSequences writes count copies of one sequence.
func appendAlikeSequences(dst []byte, s sequence, count int) []byte {
	dst = append(appendSequenceCount(dst, count), modeAlike<<6|modeAlike<<4|modeAlike<<2, s.literals, s.offset, s.match)
	dst = slices.Grow(dst, count*int(s.width())/8+16)
	out, w := dst[:cap(dst)], bitWriter{at: len(dst)}
	for ; s.width() > 0 && count > 0; count-- {
		w = w.add(s.extra(), s.width()).flush(out)
	}
	return w.add(1, 1).end(out)
}

// sequenceCoder is the working memory for a block's sequences.
type sequenceCoder struct {
	sequences                  []sequence
	literals, offsets, matches fseTable
}

// append writes the section for some matches.
func (c *sequenceCoder) append(dst []byte, matches []match) []byte {
	if dst = appendSequenceCount(dst, len(matches)); len(matches) == 0 {
		return dst
	}
	c.convert(matches)
	modes := len(dst)
	dst = append(dst, 0)
	for i, table := range []*fseTable{&c.literals, &c.offsets, &c.matches} {
		var mode byte
		dst, mode = table.build(dst, len(matches))
		dst[modes] |= mode << (6 - 2*i)
	}
	return c.encode(dst)
}

func (c *sequenceCoder) convert(matches []match) {
	c.literals.counts, c.offsets.counts, c.matches.counts = [fseSymbols]uint32{}, [fseSymbols]uint32{}, [fseSymbols]uint32{}
	c.sequences = slices.Grow(c.sequences[:0], len(matches))[:len(matches)]
	sequences := c.sequences[:len(matches)]
	var previous uint32
	for i, m := range matches {
		offset := m.offset + offsetBias
		if m.offset == previous && m.literals > 0 {
			offset = sameOffset
		}
		previous = m.offset
		s := newSequence(m.literals, m.length, offset)
		c.literals.counts[s.literals%fseSymbols]++
		c.offsets.counts[s.offset%fseSymbols]++
		c.matches.counts[s.match%fseSymbols]++
		sequences[i] = s
	}
}

// encode writes the sequences last first, since the stream is read backwards from a closing 1 bit.
func (c *sequenceCoder) encode(dst []byte) []byte {
	const mostBytes = 10
	dst = slices.Grow(dst, mostBytes*len(c.sequences)+16)
	out, w := dst[:cap(dst)], bitWriter{at: len(dst)}
	last := c.sequences[len(c.sequences)-1]
	literals, offsets, matches := c.literals.start(last.literals), c.offsets.start(last.offset), c.matches.start(last.match)
	w = w.add(last.extra(), last.width()).flush(out)
	for i := len(c.sequences) - 2; i >= 0; i-- {
		s := c.sequences[i]
		w, offsets = c.offsets.encode(w, offsets, s.offset)
		w, matches = c.matches.encode(w, matches, s.match)
		w, literals = c.literals.encode(w, literals, s.literals)
		if s.width() > 64-8-3*maxFSELog {
			w = w.flush(out)
		}
		w = w.add(s.extra(), s.width()).flush(out)
	}
	return c.literals.finish(c.offsets.finish(c.matches.finish(w, matches), offsets), literals).add(1, 1).end(out)
}
