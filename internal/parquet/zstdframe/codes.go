package zstdframe

import "slices"

const (
	maxCodeLength = 11
	// noCode is the length of a byte that has none. It shifts by nothing, and shows in any sum of a group's lengths.
	noCode = 256
)

// huffmanTable gives each byte its code.
type huffmanTable struct {
	codes   [256]uint64
	lengths [256]uint32
	longest int
}

// build makes the codes. It fails if they would save next to nothing, or if fewer than two bytes occur.
func (h *huffmanTable) build(counts *histogram) bool {
	// Each symbol is a count above its byte, rarest first.
	symbols := make([]uint32, 0, len(counts))
	for b, count := range counts {
		if h.lengths[b], h.codes[b] = noCode, 0; count > 0 {
			symbols = append(symbols, count<<8|uint32(b))
		}
	}
	if len(symbols) < 2 {
		return false
	}
	slices.Sort(symbols)
	perLength := limitLengths(countLengths(symbols))

	var firsts [maxCodeLength + 1]uint64
	var plainBits, codedBits uint32
	h.longest = 0
	for length, next := maxCodeLength, uint64(0); length > 0; length-- {
		for _, symbol := range symbols[:perLength[length]] {
			h.lengths[uint8(symbol)], h.longest = uint32(length), max(h.longest, length)
			plainBits, codedBits = plainBits+symbol>>8*8, codedBits+symbol>>8*uint32(length)
		}
		symbols = symbols[perLength[length]:]
		firsts[length], next = next, (next+uint64(perLength[length]))/2
	}
	for b, length := range h.lengths {
		if length != noCode {
			h.codes[b] = firsts[length]
			firsts[length]++
		}
	}
	return codedBits < plainBits-plainBits/64
}

// countLengths counts the leaves at each depth of a Huffman tree, with the deeper ones at the limit.
func countLengths(symbols []uint32) (perLength [maxCodeLength + 1]int) {
	// The leaves come first, and then the inner nodes, which are made in order of weight.
	var weights [2 * 256]uint32
	var parents, depths [2 * 256]uint16
	for i, symbol := range symbols {
		weights[i] = symbol >> 8
	}
	leaf, inner, root := 0, len(symbols), 2*len(symbols)-2
	for node := inner; node <= root; node++ {
		for range 2 {
			lightest := &inner
			if leaf < len(symbols) && (inner == node || weights[leaf] <= weights[inner]) {
				lightest = &leaf
			}
			weights[node], parents[*lightest] = weights[node]+weights[*lightest], uint16(node)
			*lightest++
		}
	}
	for node := root - 1; node >= 0; node-- {
		if depths[node] = depths[parents[node]] + 1; node < len(symbols) {
			perLength[min(depths[node], maxCodeLength)]++
		}
	}
	return perLength
}

// limitLengths makes room for the leaves that were moved up: each step hangs one of them beside a shallower leaf.
func limitLengths(perLength [maxCodeLength + 1]int) [maxCodeLength + 1]int {
	excess := -1 << maxCodeLength
	for length, count := range perLength {
		excess += count << (maxCodeLength - length)
	}
	for ; excess > 0; excess-- {
		length := maxCodeLength - 1
		for perLength[length] == 0 {
			length--
		}
		perLength[length]--
		perLength[length+1] += 2
		perLength[maxCodeLength]--
	}
	return perLength
}

// appendWeights lists the bytes before the last that has a code. A weight is 1 for the longest code, and 0 for none.
func (h *huffmanTable) appendWeights(dst []uint8) []uint8 {
	last := 0
	for b, length := range h.lengths {
		var weight uint8
		if length != noCode {
			weight, last = uint8(h.longest+1-int(length)), b
		}
		dst = append(dst, weight)
	}
	return dst[:last]
}
