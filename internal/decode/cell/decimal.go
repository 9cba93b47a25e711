package cell

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"math/bits"
	"strconv"

	"tarn/internal/column"
	"tarn/internal/decode/shape"
)

const (
	// maxDecimalBytes bounds the superlinear cost of writing out digits.
	maxDecimalBytes = 4096
	// maxPadding is the most zeros that a decimal's text gets before it takes an exponent instead.
	maxPadding = 64
)

var errDecimalTooLong = fmt.Errorf("a decimal is longer than %d bytes", maxDecimalBytes)

// Magnitude is an unsigned 128-bit integer.
type Magnitude struct{ High, Low uint64 }

// Shift returns m*10+digit. m must have fewer than 38 digits.
func (m Magnitude) Shift(digit uint64) Magnitude {
	high, low := bits.Mul64(m.Low, 10)
	low, carry := bits.Add64(low, digit, 0)
	return Magnitude{High: m.High*10 + high + carry, Low: low}
}

func (m Magnitude) negated() Magnitude {
	low, borrow := bits.Sub64(0, m.Low, 0)
	return Magnitude{High: -m.High - borrow, Low: low}
}

func (m Magnitude) fits(digits int) bool {
	limit := powersOfTen[digits]
	return m.High < limit.High || (m.High == limit.High && m.Low < limit.Low)
}

var powersOfTen = func() (powers [shape.MaxPrecision + 1]Magnitude) {
	powers[0].Low = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = powers[i-1].Shift(0)
	}
	return powers
}()

// AppendDecimal writes an unscaled value to a decimal column that can hold it.
func AppendDecimal(v *column.Vector, negative bool, m Magnitude) {
	if negative {
		m = m.negated()
	}
	v.Bytes = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(v.Bytes, m.High), m.Low)
	v.EndBytes()
}

// Decimal writes a big-endian two's complement unscaled value to a decimal or text column.
// One that a decimal column cannot hold exactly is rescued.
func (r *Row) Decimal(v *column.Vector, unscaled []byte, scale int) (err error) {
	field := v.Field
	if field.Kind != column.Decimal {
		v.Bytes, err = r.AppendDecimalText(v.Bytes, unscaled, scale)
		v.EndBytes()
		return err
	}
	negative, m, ok := magnitudeOf(unscaled)
	if shift := field.Scale - scale; ok && shift >= 0 && shift <= field.Precision && m.fits(field.Precision-shift) {
		for range shift {
			m = m.Shift(0)
		}
		AppendDecimal(v, negative, m)
		return nil
	}
	v.AppendNull()
	r.Rescued, err = r.AppendDecimalText(r.Rescued, unscaled, scale)
	return err
}

func magnitudeOf(unscaled []byte) (negative bool, m Magnitude, ok bool) {
	negative = len(unscaled) > 0 && unscaled[0]&0x80 != 0
	var sign byte
	if negative {
		sign, m = 0xff, Magnitude{High: ^uint64(0), Low: ^uint64(0)}
	}
	for len(unscaled) > column.DecimalSize && unscaled[0] == sign && (unscaled[1]^sign)&0x80 == 0 {
		unscaled = unscaled[1:]
	}
	if len(unscaled) > column.DecimalSize {
		return negative, m, false
	}
	for _, b := range unscaled {
		m = Magnitude{High: m.High<<8 | m.Low>>56, Low: m.Low<<8 | uint64(b)}
	}
	if negative {
		m = m.negated()
	}
	return negative, m, true
}

// AppendDecimalText appends a decimal as a JSON number with every digit of its scale.
func (r *Row) AppendDecimalText(dst, unscaled []byte, scale int) ([]byte, error) {
	if len(unscaled) > maxDecimalBytes {
		return dst, errDecimalTooLong
	}
	negative, m, ok := magnitudeOf(unscaled)
	if negative {
		dst = append(dst, '-')
	}
	if ok && m.High == 0 {
		r.scratch = strconv.AppendUint(r.scratch[:0], m.Low, 10)
	} else {
		n := r.number.SetBytes(unscaled)
		if negative {
			n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))), n)
		}
		r.scratch = n.Append(r.scratch[:0], 10)
	}
	return appendScaled(dst, r.scratch, scale), nil
}

func appendScaled(dst, digits []byte, scale int) []byte {
	switch whole := len(digits) - scale; {
	case scale == 0:
		return append(dst, digits...)
	case scale < 0 || whole < -maxPadding:
		return strconv.AppendInt(append(append(dst, digits...), 'e'), -int64(scale), 10)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		dst = append(dst, "0."...)
		for range -whole {
			dst = append(dst, '0')
		}
		return append(dst, digits...)
	}
}
