package cell

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"

	"tarn/internal/column"
)

// MaxRun is the most values that are decoded together.
const MaxRun = 128

// RunProgram can also decode a run of values a column at a time. That is faster,
// since each loop then does one thing, and no value waits for the one before.
type RunProgram interface {
	// DecodeRun writes the values to the slots from slot on. It gives false, with no reason, for
	// anything out of the ordinary. The caller then rolls the rows back and uses Decode.
	DecodeRun(run *Run, values []*Cursor, columns []*column.Vector, slot int) bool
}

// Cursor is a place in one value of a run.
type Cursor struct {
	// Data starts with the value, which ends at End. Loads of a fixed size may use the rest.
	// At may pass End in a malformed value, so the two must be equal when all has been read.
	Data    []byte
	At, End int
}

// Run is the state of the values being decoded together. They share one Row's limits.
type Run struct {
	Row
	// Numbers and Ends are scratch space.
	Numbers [MaxRun]int64
	Ends    [MaxRun]int
	subsets []*Subset
}

// Subset is those values of a run that have some field.
type Subset struct {
	Valid   [MaxRun]byte
	Present [MaxRun]*Cursor
}

// Subset returns the scratch space for one depth of nesting.
func (r *Run) Subset(depth int) *Subset {
	for len(r.subsets) <= depth {
		r.subsets = append(r.subsets, &Subset{})
	}
	return r.subsets[depth]
}

var allPresent = bytes.Repeat([]byte{1}, MaxRun)

// AllPresent is the slots of count values with no null.
func AllPresent(count int) []byte { return allPresent[:count] }

// Finished reports whether each value has been read to its end and no further.
func Finished(values []*Cursor) bool {
	return !slices.ContainsFunc(values, func(c *Cursor) bool { return c.At != c.End })
}

// Varints reads a varint from each value, without a branch on its length.
func Varints(out []int64, values []*Cursor, zigzag bool) bool {
	out = out[:len(values)]
	for i, c := range values {
		var word, stops uint64
		if c.At+8 <= len(c.Data) {
			word = binary.LittleEndian.Uint64(c.Data[c.At : c.At+8])
			stops = ^word & 0x8080808080808080
		}
		if stops != 0 {
			c.At += bits.TrailingZeros64(stops)>>3 + 1
			word &= stops ^ (stops - 1)
			word = word&0x007f007f007f007f | word&0x7f007f007f007f00>>1
			word = word&0x00003fff00003fff | word&0x3fff00003fff0000>>2
			word = word&0x0fffffff | word>>32<<28
		} else {
			var size int
			if word, size = binary.Uvarint(c.Data[c.At:]); size <= 0 {
				return false
			}
			c.At += size
		}
		out[i] = unzigzag(word, zigzag)
	}
	return true
}

func unzigzag(n uint64, zigzag bool) int64 {
	if zigzag {
		return int64(n>>1) ^ -int64(n&1)
	}
	return int64(n)
}

// Lengths is Varints for numbers that mostly take one byte or two.
func Lengths(out []int64, values []*Cursor, zigzag bool) bool {
	out = out[:len(values)]
	for i, c := range values {
		at := c.At
		if at+2 > len(c.Data) {
			return Varints(out[i:], values[i:], zigzag)
		}
		pair := uint64(binary.LittleEndian.Uint16(c.Data[at : at+2]))
		if pair&0x8080 == 0x8080 {
			return Varints(out[i:], values[i:], zigzag)
		}
		more := pair >> 7 & 1
		n := pair&0x7f | pair>>1&0x3f80&-more
		c.At, out[i] = at+1+int(more), unzigzag(n, zigzag)
	}
	return true
}

// Fixed64 reads eight little-endian bytes from each value.
func Fixed64(out []int64, values []*Cursor) bool {
	out = out[:len(values)]
	for i, c := range values {
		if c.At+8 > len(c.Data) {
			return false
		}
		out[i] = int64(binary.LittleEndian.Uint64(c.Data[c.At : c.At+8]))
		c.At += 8
	}
	return true
}

// Floats reads a float of four bytes from each value, and widens it as a column holds it.
func Floats(out []int64, values []*Cursor) bool {
	for i, c := range values {
		if c.At+4 > len(c.Data) {
			return false
		}
		out[i] = int64(math.Float64bits(float64(math.Float32frombits(binary.LittleEndian.Uint32(c.Data[c.At:])))))
		c.At += 4
	}
	return true
}

// Strings adds these slots to v, with the next bytes of each value, as many as sizes says. Text must be UTF-8.
func Strings(v *column.Vector, valid []byte, values []*Cursor, sizes []int64, text bool) bool {
	sizes = sizes[:len(values)]
	start, ends := len(v.Bytes), v.ExtendOffsets(valid, len(values))[:len(values)]
	end, longest := start, 0
	for i, c := range values {
		size := int(sizes[i])
		if size < 0 || size > c.End-c.At {
			return false
		}
		end, longest = end+size, max(longest, size)
		ends[i] = int32(end)
	}
	out := slices.Grow(v.Bytes, end-start+column.WindowSize)[:end+column.WindowSize]
	v.Bytes = out[:end]
	for at := start; len(values) > 0; {
		var copied int
		if longest <= column.WindowSize {
			copied, at = copyWindows(out, at, values, sizes, longest)
		}
		if values, sizes = values[copied:], sizes[copied:]; len(values) > 0 {
			c := values[0]
			size := copy(out[at:], c.Data[c.At:c.At+int(sizes[0])])
			c.At, at, values, sizes = c.At+size, at+size, values[1:], sizes[1:]
		}
	}
	return !text || isASCII(out[start:end]) || areText(out[:end], start, ends)
}

// copyWindows copies values until one has no whole window. Its loop makes no call, so it stays in registers.
func copyWindows(out []byte, at int, values []*Cursor, sizes []int64, width int) (copied, end int) {
	sizes = sizes[:len(values)]
	for i, c := range values {
		if c.At+column.WindowSize > len(c.Data) {
			return i, at
		}
		to, from := (*column.Window)(out[at:at+column.WindowSize]), (*column.Window)(c.Data[c.At:c.At+column.WindowSize])
		if to.Copy32(from, 0); width > 32 {
			if to.Copy32(from, 32); width > 64 {
				to.Copy32(from, 64)
				to.Copy32(from, 96)
			}
		}
		c.At, at = c.At+int(sizes[i]), at+int(sizes[i])
	}
	return len(values), at
}

func isASCII(data []byte) bool {
	var all uint64
	for ; len(data) >= 32; data = data[32:] {
		all |= binary.LittleEndian.Uint64(data) | binary.LittleEndian.Uint64(data[8:]) |
			(binary.LittleEndian.Uint64(data[16:]) | binary.LittleEndian.Uint64(data[24:]))
	}
	for _, b := range data {
		all |= uint64(b)
	}
	return all&0x8080808080808080 == 0
}

// areText reports whether each value is UTF-8, which holds if all together are and none ends within a character.
func areText(data []byte, start int, ends []int32) bool {
	return utf8.Valid(data[start:]) &&
		!slices.ContainsFunc(ends, func(end int32) bool { return int(end) < len(data) && !utf8.RuneStart(data[end]) })
}
