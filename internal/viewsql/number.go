package viewsql

import (
	"cmp"
	"math"
	"math/bits"
	"strconv"

	"github.com/cockroachdb/apd/v3"
)

// number is an exact decimal: digits / 10^scale, or big where that does not fit.
type number struct {
	digits int64
	scale  int32 // 0 to smallDigits
	big    *apd.Decimal
}

const (
	smallDigits    = 18
	quotientDigits = 34
	maxExponent    = 1000
)

var (
	errNumberRange    = recordErrorf("a number has more than %d digits, or an exponent beyond %d", MaxDigits, maxExponent)
	errNotNumber      = recordErrorf("text that is not a number is used as one")
	errDivisionByZero = recordErrorf("division by zero")

	exactContext    = apd.Context{Precision: MaxDigits, MaxExponent: maxExponent, MinExponent: -maxExponent, Traps: apd.DefaultTraps | apd.Inexact}
	quotientContext = apd.Context{Precision: quotientDigits, MaxExponent: maxExponent, MinExponent: -maxExponent, Traps: apd.DefaultTraps, Rounding: apd.RoundHalfEven}
)

// parseNumber reads a number as JSON or SQL writes it.
func parseNumber(text []byte) (number, error) {
	var n number
	count, point, i := 0, false, 0
	if at(text, 0) == '-' {
		i++
	}
	for ; i < len(text); i++ {
		switch c := text[i]; {
		case c-'0' <= 9 && count < smallDigits:
			n.digits = n.digits*10 + int64(c-'0')
			count++
			if point {
				n.scale++
			}
		case c == '.' && !point:
			point = true
		default:
			return parseBig(text)
		}
	}
	if count == 0 {
		return number{}, errNotNumber
	}
	if text[0] == '-' {
		n.digits = -n.digits
	}
	return n, nil
}

func parseBig(text []byte) (number, error) {
	const punctuation = len("-0.e-0000")
	if len(text) > MaxDigits+punctuation {
		return number{}, errNumberRange
	}
	d, condition, err := exactContext.NewFromString(string(text))
	switch {
	case err != nil && (condition != 0 || skipNumber(text, 0) == len(text)):
		return number{}, errNumberRange
	case err != nil || d.Form != apd.Finite:
		return number{}, errNotNumber
	}
	return number{big: d}, nil
}

func (n number) decimal() *apd.Decimal {
	if n.big != nil {
		return n.big
	}
	return apd.New(n.digits, -n.scale)
}

// times multiplies, and reports whether the product fits.
func times(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(max(a, -a)), uint64(max(b, -b))) //nolint:gosec // magnitudes
	return a * b, high == 0 && low <= math.MaxInt64/2
}

// align gives two small numbers' digits at one scale, with room left to add them.
func align(a, b number) (x, y int64, scale int32, ok bool) {
	if a.big != nil || b.big != nil {
		return 0, 0, 0, false
	}
	scale = max(a.scale, b.scale)
	x, xFits := times(a.digits, int64(math.Pow10(int(scale-a.scale))))
	y, yFits := times(b.digits, int64(math.Pow10(int(scale-b.scale))))
	return x, y, scale, xFits && yFits
}

func (n number) compare(other number) int {
	if x, y, _, ok := align(n, other); ok {
		return cmp.Compare(x, y)
	}
	return n.decimal().Cmp(other.decimal())
}

// calculate applies one of + - * / %. Only a quotient is ever rounded.
func (n number) calculate(op byte, other number) (number, error) {
	if (op == '/' || op == '%') && other.compare(number{}) == 0 {
		return number{}, errDivisionByZero
	}
	if x, y, scale, ok := align(n, other); ok {
		switch op {
		case '+':
			return number{digits: x + y, scale: scale}, nil
		case '-':
			return number{digits: x - y, scale: scale}, nil
		case '%':
			return number{digits: x % y, scale: scale}, nil
		case '*':
			if digits, fits := times(n.digits, other.digits); fits && n.scale+other.scale <= smallDigits {
				return number{digits: digits, scale: n.scale + other.scale}, nil
			}
		}
	}
	return calculateBig(op, n.decimal(), other.decimal())
}

func calculateBig(op byte, x, y *apd.Decimal) (number, error) {
	result := new(apd.Decimal)
	var err error
	switch op {
	case '+':
		_, err = exactContext.Add(result, x, y)
	case '-':
		_, err = exactContext.Sub(result, x, y)
	case '*':
		_, err = exactContext.Mul(result, x, y)
	case '%':
		_, err = exactContext.Rem(result, x, y)
	default:
		_, err = quotientContext.Quo(result, x, y)
		result.Reduce(result)
	}
	if err != nil {
		return number{}, errNumberRange
	}
	if result.IsZero() {
		return number{}, nil
	}
	return number{big: result}, nil
}

func (n number) appendTo(dst []byte) []byte {
	if n.big == nil && n.scale == 0 {
		return strconv.AppendInt(dst, n.digits, 10)
	}
	return n.decimal().Append(dst, 'f')
}
