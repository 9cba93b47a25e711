package zstdframe

import (
	"encoding/binary"
	"math/bits"

	"tarn/internal/column"
)

// This file is a quick search for matches. It takes only those of eight bytes or more, and looks only
// at places marked beforehand. No look-up then waits for another, and choosing a match needs no branch.

const (
	// A match lies within one segment of a page.
	segmentBits = 19
	maxSegment  = 1 << segmentBits
	// margin is how far loads and copies may run beyond the data.
	margin = 64

	wordSize  = 8
	tableBits = 14
	hashPrime = 0x9e3779b97f4a7c15
	// The search passes over the marks inside a match of this length, and sets none this near to a block's end.
	longMatch = 32

	// A match may grow by a word backwards, so none has a source before firstSource or a start before firstMark.
	firstSource = wordSize
	firstMark   = 2 * wordSize

	// A piece is marked and then searched while it is in the nearest cache. At most every other byte has a mark.
	pieceSize = 4 << 10
	maxMarks  = pieceSize/2 + margin
)

// match says that the bytes from start to end are also at source. It may overlap the match before.
type match struct{ start, source, end uint32 }

type matcher struct {
	// table has, by its hash, where a word was last seen.
	table   [1 << tableBits]uint32
	marks   [maxMarks]uint32
	matches [maxMarks]match
}

// reset starts on a segment.
func (m *matcher) reset() { column.AppendRun(m.table[:0], firstSource, len(m.table)) }

func wordAt(data []byte, at int) uint64 { return binary.LittleEndian.Uint64(data[at : at+wordSize]) }

// find gives the coder the matches of the block [from, to) of a segment, which must have a margin of capacity.
func (m *matcher) find(coder *sequenceCoder, segment []byte, from, to int, which edge, numbers bool) {
	data := segment[:len(segment)+margin]
	search := (*matcher).search
	if accelerated {
		search = searchAVX2
	}
	for at, last := max(from, firstMark), to-longMatch; at < last; at = max(at+pieceSize, coder.covered-wordSize) {
		var marks int
		if end := min(at+pieceSize, last); numbers {
			marks = m.markNumbers(at, end)
		} else {
			marks = m.markWords(data, at, end, which)
		}
		coder.add(data, m.matches[:search(m, data, marks, coder.covered, to)])
	}
}

// search looks up each mark, keeps the matches that cover a word more than those before, and counts them.
func (m *matcher) search(data []byte, marks, covered, limit int) (count int) {
	resume := 0
	for _, mark := range m.marks[:marks] {
		start := int(mark)
		if start < resume {
			continue
		}
		slot := &m.table[wordAt(data, start)*hashPrime>>(64-tableBits)]
		source := int(*slot)
		*slot = mark
		here, there := (*[longMatch]byte)(data[start:start+longMatch]), (*[longMatch]byte)(data[source:source+longMatch])
		if wordAt(here[:], 0) != wordAt(there[:], 0) {
			continue
		}
		end := start + wordSize + alike((*[2 * wordSize]byte)(here[wordSize:]), (*[2 * wordSize]byte)(there[wordSize:]))
		for more := end - start - wordSize; more == 2*wordSize && end < limit; end += more {
			more = alike((*[2 * wordSize]byte)(data[end:]), (*[2 * wordSize]byte)(data[end-start+source:]))
		}
		if end = min(end, limit); end-start >= longMatch {
			resume = end - wordSize
		}
		m.matches[count] = match{mark, uint32(source), uint32(end)}
		// All ones to keep it, since that cannot be predicted.
		keep := (wordSize - 1 - end + max(start, covered)) >> 63
		count, covered = count-keep, covered+(end-covered)&keep
	}
	return count
}

// alike counts the bytes that are the same before one differs, without a branch.
func alike(a, b *[2 * wordSize]byte) int {
	first := bits.TrailingZeros64(binary.LittleEndian.Uint64(a[:])^binary.LittleEndian.Uint64(b[:])) >> 3
	second := bits.TrailingZeros64(binary.LittleEndian.Uint64(a[wordSize:])^binary.LittleEndian.Uint64(b[wordSize:])) >> 3
	return first + second&-(first>>3)
}
