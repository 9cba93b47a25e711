package zstdframe

import (
	"encoding/binary"
	"slices"
)

// This file writes the literals of a block in four Huffman streams (RFC 8878, sections 3.1.1.3.1 and 4.2).

const (
	// huffmanGroup codes fit a bitWriter at once.
	huffmanGroup = 5
	// A sample is sampleRuns runs of sampleRun bytes. It speaks for the whole if no byte is rare in it.
	sampleRuns, sampleRun = 16, 128
	rareCount             = 4
)

type huffmanCoder struct {
	table   huffmanTable
	weights fseTable
}

type histogram [256]uint32

func (h *histogram) add(data []byte) {
	// Four tables, so that a byte that repeats seldom waits for its own count.
	var more [3]histogram
	for ; len(data) >= 8; data = data[8:] {
		h[data[0]]++
		more[0][data[1]]++
		more[1][data[2]]++
		more[2][data[3]]++
		h[data[4]]++
		more[0][data[5]]++
		more[1][data[6]]++
		more[2][data[7]]++
	}
	for _, b := range data {
		h[b]++
	}
	for b := range h {
		h[b] += more[0][b] + more[1][b] + more[2][b]
	}
}

// sample counts a part of the literals, and reports whether the rest seem to hold no other bytes.
func (h *histogram) sample(literals []byte) bool {
	if len(literals) < 8*sampleRuns*sampleRun {
		return false
	}
	for run := range sampleRuns {
		for _, b := range literals[run*(len(literals)/sampleRuns):][:sampleRun] {
			h[b]++
		}
	}
	return !slices.ContainsFunc(h[:], func(count uint32) bool { return count > 0 && count < rareCount })
}

// append appends the literals section, or nothing if that would save next to nothing.
func (c *huffmanCoder) append(dst, literals []byte) (out []byte, written bool) {
	var counts histogram
	if counts.sample(literals) {
		if out, written = c.appendWith(dst, literals, &counts); written {
			return out, true
		}
	}
	counts = histogram{}
	if counts.add(literals); int(counts[literals[0]]) == len(literals) {
		return append(appendLiteralsHeader(dst, literalsAlike, len(literals)), literals[0]), true
	}
	return c.appendWith(dst, literals, &counts)
}

func (c *huffmanCoder) appendWith(dst, literals []byte, counts *histogram) (out []byte, written bool) {
	const headerSize, jumpTableSize, streams = 5, 6, 4
	if !c.table.build(counts) {
		return dst, false
	}
	if out, written = c.describe(append(dst, make([]byte, headerSize)...)); !written {
		return dst, false
	}
	jumps, size := len(out), (len(literals)+streams-1)/streams
	out = append(out, make([]byte, jumpTableSize)...)
	for i := range streams {
		start := len(out)
		if out, written = c.table.appendStream(out, literals[i*size:min((i+1)*size, len(literals))]); !written {
			return dst, false
		}
		if i < streams-1 {
			binary.LittleEndian.PutUint16(out[jumps+2*i:], uint16(len(out)-start))
		}
	}
	coded := len(out) - len(dst) - headerSize
	if coded+2*headerSize >= len(literals) {
		return out[:len(dst)], false
	}
	copy(out[len(dst):], binary.LittleEndian.AppendUint64(make([]byte, 0, 8), literalsHuffman|uint64(len(literals))<<4|uint64(coded)<<22)[:headerSize])
	return out, true
}

// describe appends the weights of all bytes up to the last that has a code, whose own weight follows from them.
func (c *huffmanCoder) describe(dst []byte) (out []byte, written bool) {
	const maxListed, maxCoded = 128, 127
	var all [256]uint8
	weights := c.table.appendWeights(all[:0])
	if out, written = c.appendCodedWeights(append(dst, 0), weights); written {
		size := len(out) - len(dst) - 1
		if out[len(dst)] = byte(size); size <= maxCoded && (len(weights) > maxListed || 2*size < len(weights)) {
			return out, true
		}
	}
	if len(weights) > maxListed {
		return dst, false
	}
	dst = append(dst, byte(maxCoded+len(weights)))
	for pair := range slices.Chunk(append(weights, 0)[:(len(weights)+1)&^1], 2) {
		dst = append(dst, pair[0]<<4|pair[1])
	}
	return dst, true
}

// appendCodedWeights writes them backwards, through two states that take turns.
func (c *huffmanCoder) appendCodedWeights(dst []byte, weights []uint8) (out []byte, written bool) {
	t := &c.weights
	t.counts = [fseSymbols]uint32{}
	for _, weight := range weights {
		t.counts[weight]++
	}
	dst, mode := t.build(dst, len(weights))
	if mode == modeAlike {
		return nil, false
	}
	dst = slices.Grow(dst, len(weights)+16)
	out, w := dst[:cap(dst)], bitWriter{at: len(dst)}
	var states [2]uint32
	for i, weight := range slices.Backward(weights) {
		if i >= len(weights)-len(states) {
			states[i%2] = t.start(weight)
		} else {
			w, states[i%2] = t.encode(w, states[i%2], weight)
			w = w.flush(out)
		}
	}
	return t.finish(t.finish(w, states[1]), states[0]).add(1, 1).end(out), true
}

// appendStream writes literals backwards. It fails if one has no code.
func (h *huffmanTable) appendStream(dst, literals []byte) (out []byte, written bool) {
	dst = slices.Grow(dst, len(literals)*maxCodeLength/8+16)
	out, w := dst[:cap(dst)], bitWriter{at: len(dst)}
	grouped := len(literals) / huffmanGroup * huffmanGroup
	var lengths uint64
	for _, b := range slices.Backward(literals[grouped:]) {
		w, lengths = w.add(h.codes[b], uint(h.lengths[b]%noCode)), lengths|uint64(h.lengths[b])
	}
	if w = w.flush(out); accelerated {
		lengths |= huffmanBMI2(h, literals[:grouped], out, &w)
	} else {
		lengths |= h.encode(literals[:grouped], out, &w)
	}
	return w.add(1, 1).end(out), lengths < noCode
}

// encode writes whole groups, and returns the bits that are set in any group's total length.
func (h *huffmanTable) encode(literals, out []byte, writer *bitWriter) (lengths uint64) {
	w := *writer
	for end := len(literals); end >= huffmanGroup; end -= huffmanGroup {
		group := (*[huffmanGroup]byte)(literals[end-huffmanGroup:])
		codes, length := h.codes[group[0]], h.lengths[group[0]]
		prepend := func(b byte) { codes, length = codes<<(h.lengths[b]&63)|h.codes[b], length+h.lengths[b] }
		prepend(group[1])
		prepend(group[2])
		prepend(group[3])
		prepend(group[4])
		w, lengths = w.add(codes, uint(length%noCode)).flush(out), lengths|uint64(length)
	}
	*writer = w
	return lengths
}
