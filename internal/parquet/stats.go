package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"

	"tarn/internal/column"
)

// boundLength is how many characters of a string, or bytes of a binary, a bound keeps.
const boundLength = 32

// ColumnStats describes one leaf column of a file, as Iceberg's manifests do.
type ColumnStats struct {
	FieldID int
	Kind    column.Kind
	// Repeated says that the leaf is under a list or map, so that its counts are not of rows.
	Repeated bool
	// Size is the compressed bytes. Values counts nulls and NaNs too.
	Size, Values, Nulls, NaNs int64
	// Lower and Upper bound the values other than NaN, in Iceberg's single-value serialization.
	// Those of long strings are shortened outwards. Nil means that there is no bound.
	Lower, Upper []byte
}

// span is the least and greatest of some values. Numbers are held as keys that sort as
// integers. Strings are held as prefixes, and long decimals with their sign bit flipped.
type span struct {
	set          bool
	low, high    int64
	lower, upper []byte
}

func (s *span) add(other span) {
	if !other.set {
		return
	}
	if !s.set {
		s.low, s.high = other.low, other.high
	}
	s.low, s.high = min(s.low, other.low), max(s.high, other.high)
	if !s.set || bytes.Compare(other.lower, s.lower) < 0 {
		s.lower = append(s.lower[:0], other.lower...)
	}
	if !s.set || bytes.Compare(other.upper, s.upper) > 0 {
		s.upper = append(s.upper[:0], other.upper...)
	}
	s.set = true
}

// columnStats gathers a leaf's statistics for the open row group and for the file.
type columnStats struct {
	field       *column.Field
	kind        physical
	untruncated bool

	group, file span
	groupNaNs   int64
	totals      ColumnStats
}

func (s *columnStats) floating() bool { return s.kind == typeFloat || s.kind == typeDouble }

const infinityBits = 0x7FF << 52

func isNaN(bits int64) bool { return bits&math.MaxInt64 > infinityBits }

// floatKey maps a float's bits to an integer that sorts as the float does. It is its own inverse.
func floatKey(bits int64) int64 { return bits ^ (bits>>63)&math.MaxInt64 }

func (s *columnStats) countNaNs(numbers []int64) {
	var count int64
	for _, bits := range numbers {
		if isNaN(bits) {
			count++
		}
	}
	s.groupNaNs += count
}

func (s *columnStats) addNumbers(numbers []int64) {
	low, high := int64(math.MaxInt64), int64(math.MinInt64)
	if s.floating() {
		for _, bits := range numbers {
			if !isNaN(bits) {
				low, high = min(low, floatKey(bits)), max(high, floatKey(bits))
			}
		}
	} else {
		for _, n := range numbers {
			low, high = min(low, n), max(high, n)
		}
	}
	s.group.add(span{set: low <= high, low: low, high: high})
}

func (s *columnStats) addDecimal(unscaled []byte) {
	key := [column.DecimalSize]byte(unscaled)
	key[0] ^= 0x80
	s.group.add(span{set: true, lower: key[:], upper: key[:]})
}

func (s *columnStats) addStrings(data []byte, offsets []int32) {
	lower := data[offsets[0]:offsets[1]]
	upper := lower
	if s.group.set {
		lower, upper = s.group.lower, s.group.upper
	}
	for between := newSieve(lower, upper); ; offsets = offsets[1:] {
		if offsets = between.skip(data, offsets); len(offsets) == 1 {
			break
		}
		if value := data[offsets[0]:offsets[1]]; bytes.Compare(value, lower) < 0 {
			lower, between = value, newSieve(value, upper)
		} else if bytes.Compare(value, upper) > 0 {
			upper, between = value, newSieve(lower, value)
		}
	}
	if !s.untruncated {
		// One byte more than any bound takes shows that the value goes on.
		const kept = boundLength*utf8.UTFMax + 1
		lower, upper = lower[:min(len(lower), kept)], upper[:min(len(upper), kept)]
	}
	s.group.add(span{set: true, lower: lower, upper: upper})
}

// sieve settles most values by the first eight bytes that the bounds do not share.
type sieve struct {
	// shared counts the words of prefix.
	shared    int
	prefix    [maxSharedWords]uint64
	low, high uint64
}

const maxSharedWords = 7

func newSieve(lower, upper []byte) (s sieve) {
	for ; s.shared < maxSharedWords && min(len(lower), len(upper)) >= 8 && leadingWord(lower) == leadingWord(upper); s.shared++ {
		s.prefix[s.shared], lower, upper = binary.LittleEndian.Uint64(lower), lower[8:], upper[8:]
	}
	s.low, s.high = leadingWord(lower), leadingWord(upper)
	return s
}

// skip passes over the first values, for as long as they plainly lie between the bounds.
func (s *sieve) skip(data []byte, offsets []int32) []int32 {
	const window = 8 * (maxSharedWords + 1)
	shared, start := s.shared&maxSharedWords, int(offsets[0])
	for i, end := range offsets[1:] {
		rest := int(end) - start - 8*shared
		if rest <= 0 || start+window > len(data) {
			return offsets[i:]
		}
		value := (*[window]byte)(data[start : start+window])
		var difference uint64
		for j := range shared {
			difference |= binary.LittleEndian.Uint64(value[8*j:]) ^ s.prefix[j]
		}
		word := binary.BigEndian.Uint64(value[8*shared:])
		if rest < 8 {
			word &^= math.MaxUint64 >> (8 * rest)
		}
		if difference != 0 || word <= s.low || word >= s.high {
			return offsets[i:]
		}
		start = int(end)
	}
	return offsets[len(offsets)-1:]
}

func leadingWord(value []byte) uint64 {
	if len(value) >= 8 {
		return binary.BigEndian.Uint64(value)
	}
	var word uint64
	for i, b := range value {
		word |= uint64(b) << (56 - 8*i)
	}
	return word
}

func (s *columnStats) endGroup(group chunkState) {
	s.totals.Size += int64(group.compressed)
	s.totals.Values += group.entries
	s.totals.Nulls += group.entries - group.values
	s.totals.NaNs += s.groupNaNs
	s.file.add(s.group)
	s.group.set, s.groupNaNs = false, 0
}

// bounds are a span in Parquet's plain encoding. A nil one is unknown.
type bounds struct {
	lower, upper           []byte
	lowerExact, upperExact bool
}

// groupBounds gives none for a row group with a NaN, which Spark and DuckDB sort above every number.
func (s *columnStats) groupBounds() bounds {
	if s.groupNaNs > 0 {
		return bounds{}
	}
	return s.bounds(s.group)
}

func (s *columnStats) bounds(of span) bounds {
	b := bounds{lowerExact: true, upperExact: true}
	switch {
	case !of.set:
	case s.kind == typeBytes && s.untruncated:
		b.lower, b.upper = append([]byte{}, of.lower...), append([]byte{}, of.upper...)
	case s.kind == typeBytes:
		text := s.field.Kind == column.String
		b.lower, b.upper = append([]byte{}, boundPrefix(of.lower, text)...), upperBound(of.upper, text)
		b.lowerExact, b.upperExact = bytes.Equal(b.lower, of.lower), bytes.Equal(b.upper, of.upper)
	case s.kind == typeFixed:
		_, width := decimalType(s.field.Precision)
		b.lower, b.upper = slices.Clone(of.lower), slices.Clone(of.upper)
		b.lower[0] ^= 0x80
		b.upper[0] ^= 0x80
		b.lower, b.upper = b.lower[column.DecimalSize-width:], b.upper[column.DecimalSize-width:]
	default:
		if s.floating() {
			of.low, of.high = floatBounds(of.low, of.high)
		}
		b.lower, b.upper = appendPlainNumbers(nil, []int64{of.low}, s.kind), appendPlainNumbers(nil, []int64{of.high}, s.kind)
	}
	return b
}

// floatBounds turns keys back into bits. Parquet wants a zero bound to cover both zeros.
func floatBounds(lowKey, highKey int64) (low, high int64) {
	const negativeZero = math.MinInt64
	low, high = floatKey(lowKey), floatKey(highKey)
	if low == 0 {
		low = negativeZero
	}
	if high == negativeZero {
		high = 0
	}
	return low, high
}

func boundPrefix(value []byte, text bool) []byte {
	if !text {
		return value[:min(len(value), boundLength)]
	}
	end := 0
	for range boundLength {
		_, size := utf8.DecodeRune(value[end:])
		end += size
	}
	return value[:end]
}

// upperBound gives value if it is short, else a short value above all that start as it does, or nil if there is none.
func upperBound(value []byte, text bool) []byte {
	bound := append([]byte{}, boundPrefix(value, text)...)
	if len(bound) == len(value) {
		return bound
	}
	for len(bound) > 0 {
		if !text {
			if bound[len(bound)-1]++; bound[len(bound)-1] != 0 {
				return bound
			}
			bound = bound[:len(bound)-1]
			continue
		}
		last, size := utf8.DecodeLastRune(bound)
		bound = bound[:len(bound)-size]
		if last != utf8.RuneError && utf8.ValidRune(last+1) {
			return utf8.AppendRune(bound, last+1)
		}
	}
	return nil
}

func (s *columnStats) total() ColumnStats {
	total, b := s.totals, s.bounds(s.file)
	total.FieldID, total.Kind, total.Lower, total.Upper = s.field.ID, s.field.Kind, b.lower, b.upper
	if s.field.Kind == column.Decimal && s.file.set {
		total.Lower, total.Upper = s.icebergDecimal(b.lower), s.icebergDecimal(b.upper)
	}
	return total
}

// icebergDecimal turns a plain decimal into the fewest big-endian bytes that hold it.
func (s *columnStats) icebergDecimal(plain []byte) []byte {
	if s.kind != typeFixed {
		slices.Reverse(plain)
	}
	for len(plain) > 1 && plain[0] == byte(int8(plain[1])>>7) {
		plain = plain[1:]
	}
	return plain
}
