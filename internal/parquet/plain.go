package parquet

import (
	"encoding/binary"
	"math"
	"math/bits"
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
	dst, out := extend(dst, size+lengthSize*count+column.WindowSize)
	// Few values are much longer than the mean.
	width := min(column.WindowSize, 32<<bits.Len(uint(size/max(count, 1)*3/2/32)))
	for len(offsets) > 1 {
		if out, offsets = putWindows(out, data[:cap(data)], offsets, width); len(offsets) > 1 {
			value := data[offsets[0]:offsets[1]]
			binary.LittleEndian.PutUint32(out, uint32(len(value)))
			out, offsets = out[lengthSize+copy(out[lengthSize:], value):], offsets[1:]
		}
	}
	return dst[:len(dst)-column.WindowSize]
}

// putWindows writes values until one is longer than width or has no whole window, and returns what is left.
func putWindows(out, data []byte, offsets []int32, width int) ([]byte, []int32) {
	start, at := int(offsets[0]), 0
	for i, end := range offsets[1:] {
		length := int(end) - start
		if length > width || start+column.WindowSize > len(data) {
			return out[at:], offsets[i:]
		}
		space := (*[lengthSize + column.WindowSize]byte)(out[at : at+lengthSize+column.WindowSize])
		binary.LittleEndian.PutUint32(space[:], uint32(length))
		to, from := (*column.Window)(space[lengthSize:]), (*column.Window)(data[start:start+column.WindowSize])
		if to.Copy32(from, 0); width > 32 {
			if to.Copy32(from, 32); width > 64 {
				to.Copy32(from, 64)
				to.Copy32(from, 96)
			}
		}
		start, at = int(end), at+lengthSize+length
	}
	return nil, nil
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
