package column

import (
	"math/big"
	"slices"
	"time"
)

// Entry is one key and value of a map.
type Entry struct {
	Key   any `json:"key"`
	Value any `json:"value"`
}

// DecimalText is a decimal with all the digits of its scale, such as "-1.50".
type DecimalText string

const secondsPerDay = 24 * 60 * 60

// Value returns a slot as an ordinary value, for previews and tests rather than hot paths:
// nil, bool, int64, float64, time.Time, DecimalText, string, []byte, map[string]any, []any or []Entry.
func (v *Vector) Value(slot int) any {
	if v.IsNull(slot) {
		return nil
	}
	index := v.Rank(slot)
	switch v.Field.Kind {
	case Boolean:
		return v.Numbers[index] != 0
	case Float, Double:
		return v.FloatAt(index)
	case Date:
		return time.Unix(v.Numbers[index]*secondsPerDay, 0).UTC()
	case Timestamp, TimestampTZ:
		return time.UnixMicro(v.Numbers[index]).UTC()
	case Decimal:
		return FormatDecimal(v.BytesAt(index), v.Field.Scale)
	case String:
		return string(v.BytesAt(index))
	case Binary:
		return append([]byte{}, v.BytesAt(index)...)
	case Struct:
		return v.members(index)
	case List:
		return v.elements(v.Children[0], index)
	case Map:
		values := v.elements(v.Children[1], index)
		entries := make([]Entry, len(values))
		for i, key := range v.elements(v.Children[0], index) {
			entries[i] = Entry{Key: key, Value: values[i]}
		}
		return entries
	default:
		return v.Numbers[index]
	}
}

func (v *Vector) members(index int) map[string]any {
	members := make(map[string]any, len(v.Children))
	for _, child := range v.Children {
		members[child.Field.Name] = child.Value(index)
	}
	return members
}

func (v *Vector) elements(child *Vector, index int) []any {
	from, to := int(v.Offsets[index]), int(v.Offsets[index+1])
	elements := slices.Grow([]any{}, to-from)
	for slot := from; slot < to; slot++ {
		elements = append(elements, child.Value(slot))
	}
	return elements
}

// FormatDecimal writes out a big-endian two's complement unscaled value of any length.
func FormatDecimal(unscaled []byte, scale int) DecimalText {
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0]&0x80 != 0 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return DecimalText(new(big.Rat).SetFrac(n, divisor).FloatString(scale))
}
