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
	// short holds code | bits<<8 | extra<<16. A length beyond it has its highest bit plus longBias as its code.
	short    [128]uint32
	longBias int
}

// newLengthCodes takes how many lengths are codes of their own, and the extra bits of the codes that follow.
func newLengthCodes(direct int, extraBits ...int) (c lengthCodes) {
	length := 0
	for code, width := range append(make([]int, direct), extraBits...) {
		for extra := range 1 << width {
			c.short[length] = uint32(code | width<<8 | extra<<16)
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
		return uint8(entry), entry >> 16, entry >> 8 & 0xFF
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

// sequenceCoder is the working memory for a block's sequences, and for the text between their matches.
type sequenceCoder struct {
	literals, offsets, matches fseTable
	sequences                  [maxBlock / wordSize]sequence
	text                       [maxBlock + margin]byte

	count, textSize int
	// The last match ended at covered, and copied from this distance.
	covered, distance int
}

// begin starts a block at this position of its segment.
func (c *sequenceCoder) begin(from int) {
	c.literals.counts, c.offsets.counts, c.matches.counts = [fseSymbols]uint32{}, [fseSymbols]uint32{}, [fseSymbols]uint32{}
	c.count, c.textSize, c.covered, c.distance = 0, 0, from, 0
}

// add turns matches into sequences. Each is trimmed to start after the one before, or grows backwards by up to a word.
func (c *sequenceCoder) add(data []byte, matches []match) {
	const step = 16
	if accelerated && len(matches) > 0 {
		addAVX2(c, data, matches)
		return
	}
	size, from, previous := c.textSize, c.covered, c.distance
	sequences := c.sequences[c.count:][:len(matches)]
	for i, m := range matches {
		start, distance := max(int(m.start), from), int(m.start-m.source)
		start = max(from, start-bits.LeadingZeros64(wordAt(data, start-wordSize)^wordAt(data, start-wordSize-distance))>>3)
		if start-from <= step {
			*(*[step]byte)(c.text[size:]) = [step]byte(data[from:])
		} else {
			copy(c.text[size:], data[from:start])
		}
		offset := distance + offsetBias
		if distance == previous && start > from {
			offset = sameOffset
		}
		s := newSequence(uint32(start-from), m.end-uint32(start), uint32(offset))
		c.literals.counts[s.literals%fseSymbols]++
		c.offsets.counts[s.offset%fseSymbols]++
		c.matches.counts[s.match%fseSymbols]++
		sequences[i] = s
		size, from, previous = size+start-from, int(m.end), distance
	}
	c.count, c.textSize, c.covered, c.distance = c.count+len(matches), size, from, previous
}

// end returns the literals of a block that ends with this segment.
func (c *sequenceCoder) end(segment []byte) []byte {
	return append(c.text[:c.textSize], segment[c.covered:]...)
}

// append writes the block's sequences section.
func (c *sequenceCoder) append(dst []byte) []byte {
	const mostBytes = 10
	count := c.count
	if dst = appendSequenceCount(dst, count); count == 0 {
		return dst
	}
	modes := len(dst)
	dst = append(dst, 0)
	for i, table := range []*fseTable{&c.literals, &c.offsets, &c.matches} {
		var mode byte
		dst, mode = table.build(dst, count)
		dst[modes] |= mode << (6 - 2*i)
	}

	// The last comes first, since the stream is read backwards from a closing 1 bit.
	dst = slices.Grow(dst, mostBytes*count+16)
	out, last := dst[:cap(dst)], c.sequences[count-1]
	s := encoderState{
		w:        bitWriter{at: len(dst)}.add(last.extra(), last.width()).flush(out),
		literals: c.literals.start(last.literals), offsets: c.offsets.start(last.offset), matches: c.matches.start(last.match),
	}
	if accelerated {
		encodeBMI2(c, count-1, out, &s)
	} else {
		c.encode(count-1, out, &s)
	}
	return c.literals.finish(c.offsets.finish(c.matches.finish(s.w, s.matches), s.offsets), s.literals).add(1, 1).end(out)
}

type encoderState struct {
	w                          bitWriter
	literals, offsets, matches uint32
}

// narrowExtras is how many extra bits fit a bitWriter beside a sequence's three codes.
const narrowExtras = 64 - 8 - 3*maxFSELog

// encode writes the first count sequences, backwards.
func (c *sequenceCoder) encode(count int, out []byte, state *encoderState) {
	w, literals, offsets, matches := state.w, state.literals, state.offsets, state.matches
	for _, s := range slices.Backward(c.sequences[:count]) {
		w, offsets = c.offsets.encode(w, offsets, s.offset)
		w, matches = c.matches.encode(w, matches, s.match)
		w, literals = c.literals.encode(w, literals, s.literals)
		if s.width() > narrowExtras {
			w = w.flush(out)
		}
		w = w.add(s.extra(), s.width()).flush(out)
	}
	*state = encoderState{w, literals, offsets, matches}
}
