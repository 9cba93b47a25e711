package parquet

import (
	"encoding/binary"
	"math"
	"slices"

	"tarn/internal/column"
)

// lengthSize is the prefix of a plain string, and of a page's levels.
const lengthSize = 4

// extend lengthens dst by size bytes and returns those too.
func extend(dst []byte, size int) (all, added []byte) {
	if len(dst)+size > cap(dst) {
		// append grows by only a quarter, which would leave five times a page as garbage for every column of every file.
		dst = slices.Grow(dst, max(size, min(len(dst), pageBytes)))
	}
	all = dst[:len(dst)+size]
	return all, all[len(dst):]
}

// appendPlainNumbers encodes numbers as a column.Vector holds them. Booleans take a byte each until their page is cut.
func appendPlainNumbers(dst []byte, numbers []int64, kind physical) []byte {
	var out []byte
	switch kind {
	case typeBoolean:
		dst, out = extend(dst, len(numbers))
		for i, n := range numbers {
			out[i] = byte(n & 1)
		}
	case typeInt32:
		dst, out = extend(dst, 4*len(numbers))
		for i, n := range numbers {
			binary.LittleEndian.PutUint32(out[4*i:4*i+4], uint32(n))
		}
	case typeFloat:
		dst, out = extend(dst, 4*len(numbers))
		for i, n := range numbers {
			binary.LittleEndian.PutUint32(out[4*i:4*i+4], math.Float32bits(float32(math.Float64frombits(uint64(n)))))
		}
	default:
		dst, out = extend(dst, 8*len(numbers))
		for i, n := range numbers {
			binary.LittleEndian.PutUint64(out[8*i:8*i+8], uint64(n))
		}
	}
	return dst
}

// appendPlainStrings encodes the values of data that offsets bound.
func appendPlainStrings(dst, data []byte, offsets []int32) []byte {
	count := len(offsets) - 1
	size := int(offsets[count] - offsets[0])
	// Copying one width for most values leaves no length to guess. The next value overwrites the excess.
	const maxWidth = 128
	width := min(size/max(count, 1)*7/4, maxWidth)
	dst, out := extend(dst, size+lengthSize*count+width)
	start, at := int(offsets[0]), 0
	for _, end := range offsets[1:] {
		length := int(end) - start
		binary.LittleEndian.PutUint32(out[at:at+lengthSize], uint32(length))
		at += lengthSize
		if length <= width && start+width <= len(data) {
			copy(out[at:at+width], data[start:start+width])
		} else {
			copy(out[at:], data[start:end])
		}
		start, at = int(end), at+length
	}
	return dst[:len(dst)-width]
}

// uniformLength gives the length that all values share, or -1.
func uniformLength(offsets []int32) int {
	length := offsets[1] - offsets[0]
	if int(offsets[len(offsets)-1]-offsets[0]) != int(length)*(len(offsets)-1) {
		return -1
	}
	for i, end := range offsets[1:] {
		if end-offsets[i] != length {
			return -1
		}
	}
	return int(length)
}

// decodePlainNumbers appends the numbers that fill data.
func decodePlainNumbers(dst []int64, data []byte, kind physical, width int) []int64 {
	start := len(dst)
	dst = slices.Grow(dst, len(data)/width)[:start+len(data)/width]
	out := dst[start:]
	switch kind {
	case typeInt32:
		for i := range out {
			out[i] = int64(int32(binary.LittleEndian.Uint32(data[4*i : 4*i+4])))
		}
	case typeFloat:
		for i := range out {
			out[i] = int64(math.Float64bits(float64(math.Float32frombits(binary.LittleEndian.Uint32(data[4*i : 4*i+4])))))
		}
	default:
		for i := range out {
			out[i] = int64(binary.LittleEndian.Uint64(data[8*i : 8*i+8]))
		}
	}
	return dst
}

// decodePlainStrings appends count values to the vector's Bytes and Offsets, and returns the rest of data.
func decodePlainStrings(v *column.Vector, data []byte, count int) ([]byte, error) {
	values, offsets := v.Bytes, v.Offsets
	for range count {
		value, rest, ok := cutPrefixed(data)
		if !ok {
			return nil, errCorrupt
		}
		values = append(values, value...)
		offsets = append(offsets, int32(len(values)))
		data = rest
	}
	v.Bytes, v.Offsets = values, offsets
	return data, nil
}

// cutPrefixed splits off the bytes that follow their own length.
func cutPrefixed(data []byte) (value, rest []byte, ok bool) {
	if len(data) < lengthSize {
		return nil, nil, false
	}
	end := lengthSize + int(binary.LittleEndian.Uint32(data))
	if end > len(data) {
		return nil, nil, false
	}
	return data[lengthSize:end], data[end:], true
}

// appendDecimal sign-extends a big-endian unscaled value to the width that a column.Vector holds.
func appendDecimal(dst, unscaled []byte) []byte {
	sign := byte(int8(unscaled[0]) >> 7)
	for range column.DecimalSize - len(unscaled) {
		dst = append(dst, sign)
	}
	return append(dst, unscaled...)
}

// appendSmallDecimal is appendDecimal for an unscaled value that fits a number.
func appendSmallDecimal(dst []byte, unscaled int64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(unscaled>>63)), uint64(unscaled))
}
