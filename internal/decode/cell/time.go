package cell

import (
	"math"
	"strconv"
	"time"

	"tarn/internal/column"
	"tarn/internal/decode/shape"
)

const (
	thousand = 1_000
	million  = 1_000_000
	billion  = 1_000_000_000
)

// IsPlainInteger reports whether every integer of a binding's type goes to its column unchanged.
func IsPlainInteger(to *shape.Binding) bool {
	return to.Type.Logical == shape.Plain && to.Kind != column.Double && to.Kind != column.Date
}

// maxExactInteger ends the range in which a double holds every integer.
const maxExactInteger = 1 << 53

// Integer writes an integer of any logical type to the binding's column, which must be at slot.
// One that the column cannot hold is rescued.
func (r *Row) Integer(to *shape.Binding, columns []*column.Vector, slot int, n int64) {
	v := columns[to.Column]
	switch to.Type.Logical {
	case shape.Millis:
		if n > math.MaxInt64/thousand || n < math.MinInt64/thousand {
			r.RescueInteger(v, n)
		} else {
			v.AppendInt(n * thousand)
		}
	case shape.Nanos:
		r.Instant(to, columns, slot, time.Unix(0, n))
	case shape.TimeMillis:
		appendClock(v, n, thousand)
	case shape.TimeMicros:
		appendClock(v, n, million)
	case shape.TimeNanos:
		appendClock(v, n, billion)
	default:
		switch {
		case to.Kind == column.Double && (n > maxExactInteger || n < -maxExactInteger):
			r.RescueInteger(v, n)
		case to.Kind == column.Double:
			v.AppendFloat(float64(n))
		case to.Kind == column.Date && n != int64(int32(n)):
			r.RescueInteger(v, n)
		default:
			v.AppendInt(n)
		}
	}
}

// RescueInteger writes a null in place of n.
func (r *Row) RescueInteger(v *column.Vector, n int64) {
	v.AppendNull()
	r.Rescued = strconv.AppendInt(r.Rescued, n, 10)
}

// Instant writes a time whose microseconds since the epoch fit 64 bits.
// Where its nanoseconds have no column, as in a list, the exact time is rescued too.
func (r *Row) Instant(to *shape.Binding, columns []*column.Vector, slot int, t time.Time) {
	columns[to.Column].AppendInt(t.UnixMicro())
	nanos := t.Nanosecond() % thousand
	if to.Nanos != shape.Skip {
		columns[to.Nanos].Seek(slot)
		columns[to.Nanos].AppendInt(int64(nanos))
	} else if nanos != 0 {
		r.Rescued = append(t.UTC().AppendFormat(append(r.Rescued, '"'), time.RFC3339Nano), '"')
	}
}

// ISOInstant writes a time given as RFC 3339 text, and rescues other text, such as Postgres's "infinity".
func (r *Row) ISOInstant(to *shape.Binding, columns []*column.Vector, slot int, text []byte) {
	var t time.Time
	if t.UnmarshalText(text) == nil {
		r.Instant(to, columns, slot, t)
		return
	}
	columns[to.Column].AppendNull()
	r.Rescued = AppendQuoted(r.Rescued, text)
}

// appendClock writes HH:MM:SS with 0, 3, 6 or 9 more digits. Databases allow signs and hours past 23.
func appendClock(v *column.Vector, n int64, perSecond uint64) {
	text, size := v.Bytes, uint64(n)
	if n < 0 {
		text, size = append(text, '-'), -size
	}
	seconds, fraction := size/perSecond, size%perSecond
	if seconds < 10*3600 {
		text = append(text, '0')
	}
	text = strconv.AppendUint(text, seconds/3600, 10)
	for _, part := range [...]uint64{seconds / 60 % 60, seconds % 60} {
		text = append(text, ':', byte('0'+part/10), byte('0'+part%10))
	}
	if fraction != 0 {
		for fraction%thousand == 0 {
			fraction, perSecond = fraction/thousand, perSecond/thousand
		}
		// Adding perSecond keeps the leading zeros, behind a 1 that becomes the point.
		point := len(text)
		text = strconv.AppendUint(text, perSecond+fraction, 10)
		text[point] = '.'
	}
	v.Bytes = text
	v.EndBytes()
}
