package zstdframe

import (
	"encoding/binary"
	"math/bits"
)

// This file is a quick search for matches. It takes only those of eight bytes or more, which
// are fewer to find and to code, and on many columns of text the only ones worth their bits.
// It runs on arrays of fixed size through masked indexes, so its loop needs no bounds checks.

const (
	// A match lies within one segment of a page.
	segmentBits = 19
	maxSegment  = 1 << segmentBits
	// Loads and copies may run this far beyond the data on either side.
	margin = 32

	wordSize  = 8
	tableBits = 14
	hashPrime = 0x9e3779b97f4a7c15
	// The search takes longer steps after each 1<<skipShift bytes without a match.
	skipShift = 6
)

// match is some literals, and then a copy of what came offset bytes before.
type match struct{ literals, length, offset uint32 }

type matcher struct {
	window [margin + maxSegment + margin]byte
	// table has, by its hash, where a word was last seen.
	table    [1 << tableBits]uint32
	literals [maxBlock + margin]byte
	matches  [maxBlock / wordSize]match
}

// load takes a segment, which must leave a margin to spare.
func (m *matcher) load(segment []byte) {
	copy(m.window[margin:], segment)
	clear(m.table[:])
}

// word gives the eight bytes that start shift bytes from a position of the segment.
func (m *matcher) word(at, shift int) uint64 {
	return binary.LittleEndian.Uint64(m.window[margin+shift+at&(maxSegment-1):][:wordSize])
}

func (m *matcher) slot(word uint64) *uint32 { return &m.table[word*hashPrime>>(64-tableBits)] }

// alike counts how many of the sixteen bytes at two positions are the same before one differs, without a branch.
func (m *matcher) alike(a, b int) int {
	first := bits.TrailingZeros64(m.word(a, 0)^m.word(b, 0)) >> 3
	second := bits.TrailingZeros64(m.word(a, wordSize)^m.word(b, wordSize)) >> 3
	return first + second&-(first>>3)
}

// find splits the block [from, to) of the segment into matches and the literals around them.
func (m *matcher) find(from, to int) (matches []match, literals []byte) {
	var count, kept int
	anchor := from
	for at := max(from, 1); at < to-wordSize; {
		word := m.word(at, 0)
		slot := m.slot(word)
		source := int(*slot)
		*slot = uint32(at)
		if word != m.word(source, 0) {
			at += 1 + (at-anchor)>>skipShift
			continue
		}
		offset, end := at-source, at+wordSize
		for more := 2 * wordSize; more == 2*wordSize && end < to; end += more {
			more = m.alike(end, end-offset)
		}
		end = min(end, to)
		at -= min(at-anchor, source, bits.LeadingZeros64(m.word(at, -wordSize)^m.word(source, -wordSize))>>3)

		m.matches[count&(len(m.matches)-1)] = match{uint32(at - anchor), uint32(end - at), uint32(offset)}
		count++
		for from, into := anchor, kept; ; from, into = from+margin, into+margin {
			piece := [margin]byte(m.window[margin+from&(maxSegment-1):])
			*(*[margin]byte)(m.literals[into&(maxBlock-1):]) = piece
			if from+margin >= at {
				break
			}
		}
		kept += at - anchor
		*m.slot(m.word(end-2, 0)) = uint32(end - 2)
		at, anchor = end, end
	}
	kept += copy(m.literals[kept:], m.window[margin+anchor:margin+to])
	return m.matches[:count], m.literals[:kept]
}
