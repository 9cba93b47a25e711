package json

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
)

// These functions read one scalar from each value of a run, and say where it ends. They give
// false, with the cursors as they were, unless all are written in the simplest way.

// plainStrings adds these slots to v. It takes each string to end at the next quote,
// and only then looks for escapes, in all the strings at once.
func plainStrings(v *column.Vector, valid []byte, sizes []int64, ends []int, values []*cell.Cursor) bool {
	sizes, ends = sizes[:len(values)], ends[:len(values)]
	if !allStartWith(values, '"') {
		return false
	}
	for i, c := range values {
		c.At++
		size := bytes.IndexByte(c.Data[c.At:c.End], '"')
		sizes[i], ends[i] = int64(size), c.At+size+1
	}
	slot, first := v.Len(), len(v.Bytes)
	if cell.Strings(v, valid, values, sizes, true) && bytes.IndexByte(v.Bytes[first:], '\\') < 0 && !hasControl(v.Bytes[first:]) {
		return true
	}
	v.Truncate(slot)
	for i, c := range values {
		c.At = ends[i] - int(sizes[i]) - len(`""`)
	}
	return false
}

func allStartWith(values []*cell.Cursor, first byte) bool {
	return !slices.ContainsFunc(values, func(c *cell.Cursor) bool { return c.At >= c.End || c.Data[c.At] != first })
}

func hasControl(text []byte) bool {
	var found uint64
	below := func(text []byte) uint64 {
		word := binary.LittleEndian.Uint64(text)
		return (word - eachByte*' ') &^ word
	}
	for ; len(text) >= 4*wordSize; text = text[4*wordSize:] {
		found |= below(text) | below(text[wordSize:]) | (below(text[2*wordSize:]) | below(text[3*wordSize:]))
	}
	return found&highBits != 0 || slices.ContainsFunc(text, func(c byte) bool { return c < ' ' })
}

// numberWindow holds a sign, a point, and three words of digits with the byte after them.
type numberWindow [32]byte

var powersOfTen = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15}

// digits reads up to eight digits, with no branch on their count.
func (w *numberWindow) digits(pos int) (value uint64, count int) {
	word := binary.LittleEndian.Uint64(w[pos:]) ^ (eachByte * '0')
	count = bits.TrailingZeros64((word+eachByte*(0x7f-9)|word)&highBits) >> 3
	// Each step joins neighbours: digits to pairs, pairs to fours, fours to eight.
	word = word << uint(64-8*count) * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	return word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff * (10000<<32 + 1) >> 32, count
}

// plainNumbers reads longs, or the bits of doubles, that have no exponent and too few digits to be inexact.
func plainNumbers(out []int64, ends []int, values []*cell.Cursor, double bool) bool {
	out, ends = out[:len(values)], ends[:len(values)]
	for i, c := range values {
		if c.At+len(numberWindow{}) > len(c.Data) {
			return false
		}
		w, sign := (*numberWindow)(c.Data[c.At:]), 0
		if w[0] == '-' {
			sign = 1
		}
		size, whole := w.digits(sign)
		for count := whole; count == wordSize && whole <= longDigits; whole += count {
			var more uint64
			more, count = w.digits(sign + whole)
			size = size*powersOfTen[count] + more
		}
		end := sign + whole
		if whole == 0 || whole > longDigits || w[sign] == '0' && whole > 1 {
			return false
		}
		if double {
			var fraction uint64
			var decimals int
			if w[end] == '.' {
				if fraction, decimals = w.digits(end + 1); decimals > 0 {
					end += 1 + decimals
				}
			}
			if whole+decimals > doubleDigits {
				return false
			}
			scale := int64(powersOfTen[decimals])
			out[i] = int64(math.Float64bits(float64(int64(size)*scale+int64(fraction))/float64(scale))) | int64(sign)<<63
		} else {
			out[i] = int64(size) * int64(1-2*sign)
		}
		if ends[i] = c.At + end; continuesNumber(w[end]) || w[end]-'0' <= 9 {
			return false
		}
	}
	return true
}

func booleans(out []int64, ends []int, values []*cell.Cursor) bool {
	out, ends = out[:len(values)], ends[:len(values)]
	for i, c := range values {
		switch {
		case hasWord(c.Data, c.At, "true"):
			out[i], ends[i] = 1, c.At+len("true")
		case hasWord(c.Data, c.At, "false"):
			out[i], ends[i] = 0, c.At+len("false")
		default:
			return false
		}
	}
	return true
}
