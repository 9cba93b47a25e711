package zstdframe

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// This file is zstd's entropy coder for sequences, Finite State Entropy (RFC 8878, section 4.1).

const (
	fseSymbols = 64
	// A table has at least a state for every symbol.
	minFSELog = 6
	maxFSELog = 8
)

// bitWriter packs bits into a buffer with eight bytes to spare. It is passed by value to stay in registers.
type bitWriter struct {
	pending uint64
	filled  uint
	at      int
}

func (w bitWriter) add(value uint64, width uint) bitWriter {
	return bitWriter{w.pending | value<<(w.filled&63), w.filled + width, w.at}
}

// flush leaves fewer than eight bits pending.
func (w bitWriter) flush(out []byte) bitWriter {
	binary.LittleEndian.PutUint64(out[w.at:w.at+8], w.pending)
	return bitWriter{w.pending >> (w.filled & 56), w.filled & 7, w.at + int(w.filled/8)}
}

// end pads the last byte and returns all that was written.
func (w bitWriter) end(out []byte) []byte {
	return out[:w.add(0, 7).flush(out).at]
}

// fseTable codes one kind of symbol for one block. States run from the table's size to twice that.
type fseTable struct {
	counts [fseSymbols]uint32

	log   uint
	next  [1 << maxFSELog]uint16
	rules [fseSymbols]fseRule
}

type fseRule struct {
	// A state plus widthBias has, from bit 16 up, how many of its bits to write. What remains plus nextBias indexes next.
	widthBias, nextBias uint32
}

// build makes the table from the counts of total symbols, and appends its description.
// Few symbols get the least size, which is also the most that Huffman weights may have.
func (t *fseTable) build(dst []byte, total int) (out []byte, mode byte) {
	if only := slices.Index(t.counts[:], uint32(total)); only >= 0 {
		t.log, t.next[0], t.rules[only] = 0, 0, fseRule{}
		return append(dst, byte(only)), modeAlike
	}
	t.log = uint(min(maxFSELog, max(minFSELog, bits.Len(uint(total))-3)))
	shares := t.shares(total)
	t.spread(&shares)
	return t.describe(dst, &shares), modeTable
}

// shares divides the states among the symbols, giving each that occurs at least one.
func (t *fseTable) shares(total int) (shares [fseSymbols]int) {
	left := 1 << t.log
	for symbol, count := range t.counts {
		if count > 0 {
			shares[symbol] = max(1, (int(count)<<t.log+total/2)/total)
			left -= shares[symbol]
		}
	}
	for left != 0 {
		largest := slices.Index(shares[:], slices.Max(shares[:]))
		change := max(left, -(shares[largest]+3)/4)
		shares[largest] += change
		left -= change
	}
	return shares
}

// spread deals the states out as a decoder will.
func (t *fseTable) spread(shares *[fseSymbols]int) {
	size := 1 << t.log
	var symbols [1 << maxFSELog]uint8
	var firsts [fseSymbols]int
	position, first := 0, 0
	for symbol, share := range shares {
		if share == 0 {
			continue
		}
		for range share {
			symbols[position] = uint8(symbol)
			position = (position + size/2 + size/8 + 3) & (size - 1)
		}
		width := int(t.log) + 1 - max(1, bits.Len(uint(share-1)))
		t.rules[symbol] = fseRule{widthBias: uint32(width<<16 - share<<width), nextBias: uint32(first - share)}
		firsts[symbol] = first
		first += share
	}
	for state, symbol := range symbols[:size] {
		t.next[firsts[symbol]] = uint16(size + state)
		firsts[symbol]++
	}
}

func (t *fseTable) describe(dst []byte, shares *[fseSymbols]int) []byte {
	const leastLog, longestSkip = 5, 3
	dst = slices.Grow(dst, 2*fseSymbols+16)
	out, w := dst[:cap(dst)], bitWriter{at: len(dst)}.add(uint64(t.log-leastLog), 4)
	for symbol, left := 0, 1<<t.log; left > 0; {
		share := shares[symbol]
		// The value is at most left+1. The smallest ones, as many as that leaves unused, take a bit less.
		value, width := share+1, uint(bits.Len(uint(left+1)))
		switch unused := 1<<width - 1 - (left + 1); {
		case value < unused:
			width--
		case value >= 1<<(width-1):
			value += unused
		}
		w = w.add(uint64(value), width)
		symbol, left = symbol+1, left-share
		// A zero is followed by how many more there are.
		for skipped := longestSkip; share == 0 && skipped == longestSkip; {
			for skipped = 0; skipped < longestSkip && shares[symbol] == 0; skipped++ {
				symbol++
			}
			w = w.add(uint64(skipped), 2).flush(out)
		}
		w = w.flush(out)
	}
	return w.end(out)
}

// start gives symbol's first state. That one reads a bit or more, which is how a decoder finds the end of Huffman weights.
func (t *fseTable) start(symbol uint8) uint32 {
	rule := t.rules[symbol]
	width := (rule.widthBias + 1<<15) >> 16
	return uint32(t.next[(width<<16-rule.widthBias)>>width+rule.nextBias])
}

func (t *fseTable) encode(w bitWriter, state uint32, symbol uint8) (bitWriter, uint32) {
	rule := t.rules[symbol%fseSymbols]
	width := (state + rule.widthBias) >> 16 & 31
	kept := state >> width
	return w.add(uint64(state^kept<<width), uint(width)), uint32(t.next[uint8(kept+rule.nextBias)])
}

func (t *fseTable) finish(w bitWriter, state uint32) bitWriter {
	return w.add(uint64(state&(1<<t.log-1)), t.log)
}
