package parquet

import (
	"encoding/binary"
	"slices"

	"tarn/internal/column"
)

// small is a level or a dictionary index.
type small interface{ ~uint8 | ~uint16 }

const (
	// groupSize is how many values Parquet bit-packs together.
	groupSize = 8
	// maxPacked bounds a bit-packed run, which some readers buffer whole.
	maxPacked = 8192
	// minRunBits is the packed size from which a repeat pays for interrupting a bit-packed run.
	minRunBits = 48
)

// appendHybrid encodes values of width bits in Parquet's mix of repeats and bit-packed runs.
func appendHybrid[T small](dst []byte, values []T, width int) []byte {
	minRun := max(groupSize, minRunBits/width)
	packFrom := 0
	for at := 0; at+minRun <= len(values); {
		// One test rules out most starts, and it is rarely mispredicted.
		value := values[at]
		if (values[at+1]^value)|(values[at+groupSize/2]^value)|(values[at+groupSize-1]^value)|(values[at+minRun-1]^value) != 0 {
			at += groupSize
			continue
		}
		run := runLength(values[at:])
		if run < minRun {
			at += groupSize
			continue
		}
		dst = appendPackedRuns(dst, values[packFrom:at], width)
		dst = append(binary.AppendUvarint(dst, uint64(run)<<1), byte(value))
		if width > 8 {
			dst = append(dst, byte(uint16(value)>>8))
		}
		at += run
		packFrom = at
	}
	return appendPackedRuns(dst, values[packFrom:], width)
}

func runLength[T small](values []T) int {
	const stride = 32
	run := 1
	// Arrays compare many values at once, and a run equals itself shifted by one.
	for run+stride <= len(values) && *(*[stride]T)(values[run-1:]) == *(*[stride]T)(values[run:]) {
		run += stride
	}
	for run < len(values) && values[run] == values[0] {
		run++
	}
	return run
}

func appendPackedRuns[T small](dst []byte, values []T, width int) []byte {
	for len(values) > 0 {
		count := min(len(values), maxPacked)
		dst = binary.AppendUvarint(dst, uint64((count+groupSize-1)/groupSize)<<1|1)
		dst = appendPacked(dst, values[:count], width)
		values = values[count:]
	}
	return dst
}

// appendPacked bit-packs values, padding the last group with zeros.
func appendPacked[T small](dst []byte, values []T, width int) []byte {
	const slack = 16
	at := len(dst)
	dst = slices.Grow(dst, (len(values)/groupSize+1)*width+slack)
	out := dst[:cap(dst)]
	w := uint(width) & 31
	var last [groupSize]T
	for len(values) > 0 {
		g := &last
		if len(values) >= groupSize {
			g, values = (*[groupSize]T)(values), values[groupSize:]
		} else {
			copy(last[:], values)
			values = nil
		}
		low := uint64(g[0]) | uint64(g[1])<<w | (uint64(g[2])|uint64(g[3])<<w)<<(2*w)
		high := uint64(g[4]) | uint64(g[5])<<w | (uint64(g[6])|uint64(g[7])<<w)<<(2*w)
		words := out[at : at+slack]
		binary.LittleEndian.PutUint64(words, low|high<<(4*w))
		binary.LittleEndian.PutUint64(words[8:], high>>(64-4*w))
		at += width
	}
	return out[:at]
}

// decodeHybrid appends count values of width bits, at most 16.
func decodeHybrid[T small](dst []T, data []byte, width, count int) ([]T, error) {
	for count > 0 {
		header, size := binary.Uvarint(data)
		if size <= 0 || header < 2 || header > 1<<32 {
			return nil, errCorrupt
		}
		data = data[size:]
		length, size := int(header>>1), (width+7)/8
		if header&1 == 1 {
			length, size = length*groupSize, length*width
		}
		if size > len(data) {
			return nil, errCorrupt
		}
		length = min(length, count)
		if header&1 == 1 {
			dst = appendUnpacked(dst, data[:size], width, length)
		} else {
			var value [2]byte
			copy(value[:], data[:size])
			dst = column.AppendRun(dst, T(binary.LittleEndian.Uint16(value[:])), length)
		}
		data, count = data[size:], count-length
	}
	return dst, nil
}

// appendUnpacked appends count values from data, which must hold that many.
func appendUnpacked[T small](dst []T, data []byte, width, count int) []T {
	start := len(dst)
	dst = slices.Grow(dst, count)[:start+count]
	mask := uint32(1)<<width - 1
	for i := range dst[start:] {
		bit := uint(i * width)
		var word uint32
		if rest := data[bit/8:]; len(rest) >= 4 {
			word = binary.LittleEndian.Uint32(rest)
		} else {
			var padded [4]byte
			copy(padded[:], rest)
			word = binary.LittleEndian.Uint32(padded[:])
		}
		dst[start+i] = T(word >> (bit % 8) & mask)
	}
	return dst
}
