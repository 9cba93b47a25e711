package avro

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"

	"tarn/internal/decode/cell"
)

var (
	errVarint   = errors.New("a number is cut short or too long")
	errLength   = errors.New("a length is negative or runs past the end of the data")
	errIntRange = errors.New("an int does not fit 32 bits")
	errBoolean  = errors.New("a boolean is neither 0 nor 1")
	errBranch   = errors.New("a union's index names no branch")
	errSymbol   = errors.New("an enum's index names no symbol")
	errTrailing = errors.New("bytes are left over after the value")
)

// The readers return a negative position for data that does not hold the value.

func readLong(data []byte, pos int) (int64, int) {
	var n uint64
	for shift := uint(0); shift < 64 && uint(pos) < uint(len(data)); shift += 7 {
		b := data[pos]
		pos++
		n |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			if shift == 63 && b > 1 {
				break
			}
			return int64(n>>1) ^ -int64(n&1), pos
		}
	}
	return 0, -1
}

func readBytes(data []byte, pos int) ([]byte, int) {
	size, pos := readLong(data, pos)
	if pos < 0 || uint64(size) > uint64(len(data)-pos) {
		return nil, -1
	}
	return data[pos : pos+int(size)], pos + int(size)
}

// readBlock returns how many of an array's or map's entries follow. Zero ends it.
func readBlock(data []byte, pos int) (int, int) {
	count, pos := readLong(data, pos)
	if count < 0 {
		count = -count
		_, pos = readLong(data, pos)
	}
	if count < 0 {
		return 0, -1
	}
	return int(count), pos
}

func readIndex(data []byte, pos, limit int) (int, int) {
	index, pos := readLong(data, pos)
	if uint64(index) >= uint64(limit) {
		return 0, -1
	}
	return int(index), pos
}

func readFloat(data []byte) float64 {
	return float64(math.Float32frombits(binary.LittleEndian.Uint32(data)))
}

func readInteger(n *node, data []byte, pos int) (int64, int, error) {
	value, pos := readLong(data, pos)
	if pos < 0 {
		return 0, 0, errVarint
	}
	if n.wire == wireInt && value != int64(int32(value)) {
		return 0, 0, errIntRange
	}
	return value, pos, nil
}

// readContent returns the bytes of any value that is not made of varints or of other values.
func readContent(n *node, data []byte, pos int) ([]byte, int, error) {
	size := n.Size
	switch n.wire {
	case wireBytes, wireString:
		content, next := readBytes(data, pos)
		if next < 0 {
			return nil, 0, errLength
		}
		if n.wire == wireString && !utf8.Valid(content) {
			return nil, 0, cell.ErrNotUTF8
		}
		return content, next, nil
	case wireNull:
		size = 0
	case wireBoolean:
		size = 1
	case wireFloat:
		size = 4
	case wireDouble:
		size = 8
	default:
	}
	if size > len(data)-pos {
		return nil, 0, cell.ErrShort
	}
	return data[pos : pos+size], pos + size, nil
}

// readVariableDecimal reads Avro's big-decimal, or Debezium's record of scale and value.
func readVariableDecimal(n *node, data []byte, pos int) (unscaled []byte, scale int64, next int, err error) {
	end := 0
	if n.wire == wireRecord {
		scale, next = readLong(data, pos)
		unscaled, next = readBytes(data, next)
	} else {
		var content []byte
		content, next = readBytes(data, pos)
		unscaled, end = readBytes(content, 0)
		scale, end = readLong(content, end)
		end -= len(content)
	}
	if next < 0 || end != 0 || scale != int64(int32(scale)) {
		return nil, 0, 0, errors.New("a decimal does not hold a value and a scale")
	}
	return unscaled, scale, next, nil
}
