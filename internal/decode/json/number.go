package json

import (
	"bytes"
	"math"
	"strconv"

	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
)

const (
	// Any number with this many digits fits an int64, or comes back the same from a double.
	longDigits   = 18
	doubleDigits = 15
	// maxExactPower is the last power of ten that a double holds exactly.
	maxExactPower = 22
	// Exponents stop growing here, far past what any column holds and past any count of digits.
	maxExponent = 1 << 40
	// maxDoubleText bounds the cost of parsing. A double's exact expansion has 767 digits at most.
	maxDoubleText = 1100
)

// number is mantissa × 10^exponent. The mantissa is right only while digits is at most longDigits.
type number struct {
	text     []byte
	mantissa uint64
	digits   int
	exponent int
	negative bool
	// integer says that it was written with no point and no exponent.
	integer bool
}

func (s *scanner) number(start int, n *number) int {
	data, pos := s.data, start
	if n.negative = data[pos] == '-'; n.negative {
		pos++
	}
	mantissa, end := accumulate(data, pos, 0)
	if n.digits = end - pos; n.digits == 0 || (n.digits > 1 && data[pos] == '0') {
		return s.expected(start, "a number")
	}
	n.exponent, n.integer = 0, true
	if s.at(end) == '.' {
		pos = end + 1
		if mantissa, end = accumulate(data, pos, mantissa); end == pos {
			return s.expected(pos, "a digit")
		}
		n.digits += end - pos
		n.exponent, n.integer = pos-end, false
	}
	if s.at(end)|0x20 == 'e' {
		if end = s.exponent(end+1, n); end < 0 {
			return failed
		}
	}
	n.mantissa, n.text = mantissa, data[start:end]
	return end
}

func accumulate(data []byte, pos int, n uint64) (uint64, int) {
	for ; uint(pos) < uint(len(data)) && data[pos]-'0' <= 9; pos++ {
		n = n*10 + uint64(data[pos]-'0')
	}
	return n, pos
}

func (s *scanner) exponent(pos int, n *number) int {
	sign := s.at(pos)
	if sign == '-' || sign == '+' {
		pos++
	}
	start, exponent := pos, 0
	for ; s.at(pos)-'0' <= 9; pos++ {
		exponent = min(exponent*10+int(s.data[pos]-'0'), maxExponent)
	}
	if pos == start {
		return s.expected(pos, "a digit")
	}
	if sign == '-' {
		exponent = -exponent
	}
	n.exponent += exponent
	n.integer = false
	return pos
}

// long returns the number if it is a whole one that fits 64 bits, however it was written.
func (n *number) long() (int64, bool) {
	size := n.mantissa
	if !n.integer || n.digits > longDigits {
		m, ok := n.scaled(shape.MaxPrecision, 0)
		if size = m.Low; !ok || m.High != 0 || size > 1<<63 || (size == 1<<63 && !n.negative) {
			return 0, false
		}
	}
	if n.negative {
		return -int64(size), true
	}
	return int64(size), true
}

// significand returns the text from the first digit that is not zero to the last, which may hold
// the point; the count of its digits; and the power of ten that its last digit stands for.
func (n *number) significand() (text []byte, digits, exponent int) {
	text = n.text
	if at := bytes.IndexAny(text, "eE"); at >= 0 {
		text = text[:at]
	}
	trimmed := bytes.TrimRight(text, "0.")
	exponent = n.exponent + bytes.Count(text[len(trimmed):], []byte("0"))
	text = bytes.TrimLeft(trimmed, "-0.")
	return text, len(text) - bytes.Count(text, []byte(".")), exponent
}

// scaled returns the size of the number × 10^scale, if that is whole and has at most precision digits.
func (n *number) scaled(precision, scale int) (m cell.Magnitude, ok bool) {
	text, digits, exponent := n.significand()
	if digits == 0 {
		return m, true
	}
	zeros := exponent + scale
	if zeros < 0 || digits+zeros > precision {
		return m, false
	}
	for _, c := range text {
		if c != '.' {
			m = m.Shift(uint64(c - '0'))
		}
	}
	for range zeros {
		m = m.Shift(0)
	}
	return m, true
}

// float returns the number as a float of this many bits, if printing that float gives the number back.
func (n *number) float(bits int) (float64, bool) {
	if bits != 64 || n.digits > doubleDigits || n.exponent < -maxExactPower || n.exponent > 0 {
		return n.checkedFloat(bits)
	}
	f := float64(int64(n.mantissa)) / math.Pow10(-n.exponent)
	if n.negative {
		f = -f
	}
	return f, true
}

func (n *number) checkedFloat(bits int) (float64, bool) {
	if len(n.text) > maxDoubleText {
		return 0, false
	}
	f, err := strconv.ParseFloat(string(n.text), bits)
	text, digits, _ := n.significand()
	if err != nil || f == 0 {
		return f, err == nil && digits == 0
	}
	if n.integer {
		// A whole number may be an id, which must be held exactly rather than merely print the same.
		return f, printsAs(f, bits, n.digits-1, text)
	}
	return f, printsAs(f, bits, -1, text) || printsAs(f, bits, digits-1, text)
}

func printsAs(f float64, bits, decimals int, significand []byte) bool {
	var buffer [40]byte
	printed := strconv.AppendFloat(buffer[:0], math.Abs(f), 'e', decimals, bits)
	printed = bytes.TrimRight(printed[:bytes.IndexByte(printed, 'e')], "0.")
	for _, c := range significand {
		if c == '.' {
			continue
		}
		if printed = bytes.TrimPrefix(printed, []byte(".")); len(printed) == 0 || printed[0] != c {
			return false
		}
		printed = printed[1:]
	}
	return len(printed) == 0
}

// isFraction reports whether a double holds the number and a long does not.
func (n *number) isFraction() bool {
	_, long := n.long()
	_, double := n.float(64)
	return !n.integer && !long && double
}
