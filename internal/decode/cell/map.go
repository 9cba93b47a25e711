package cell

import (
	"bytes"
	"hash/maphash"
	"strconv"

	"tarn/internal/column"
)

// fewKeys is the size up to which comparing every pair beats hashing.
const fewKeys = 12

var hashSeed = maphash.MakeSeed()

// Deduplicate keeps only the last entry for each key in a column's newest map,
// because readers refuse a map that repeats one. It reports whether it dropped any.
func (r *Row) Deduplicate(v *column.Vector) bool {
	last := len(v.Offsets) - 1
	from, to := int(v.Offsets[last-1]), int(v.Offsets[last])
	if to-from < 2 || !r.mayRepeat(v.Children[0], from, to) {
		return false
	}
	keys := v.Children[0]
	newest := make(map[any]int, to-from)
	for slot := from; slot < to; slot++ {
		newest[keyAt(keys, slot)] = slot
	}
	kept := column.NewBatch(column.Schema{Fields: v.Field.Fields}).Root.Children
	for slot := from; slot < to; slot++ {
		if newest[keyAt(keys, slot)] == slot {
			kept[0].AppendSlots(keys, slot, slot+1)
			kept[1].AppendSlots(v.Children[1], slot, slot+1)
		}
	}
	for i, child := range v.Children {
		child.Seek(from)
		child.AppendSlots(kept[i], 0, len(newest))
	}
	v.Offsets[last] = int32(keys.Len())
	return len(newest) < to-from
}

// KeyText returns a map's key as it names a member of a JSON object. It may use buffer.
func KeyText(buffer []byte, keys *column.Vector, slot int) []byte {
	switch keys.Field.Kind {
	case column.Boolean:
		return strconv.AppendBool(buffer, keys.Numbers[slot] != 0)
	case column.Int, column.Long:
		return strconv.AppendInt(buffer, keys.Numbers[slot], 10)
	case column.Decimal:
		return append(buffer, column.FormatDecimal(keys.BytesAt(slot), keys.Field.Scale)...)
	default:
		return keys.BytesAt(slot)
	}
}

// Keys are never null, so their slots are also the indexes of their values.
func keyAt(keys *column.Vector, slot int) any {
	if keys.Offsets == nil {
		return keys.Numbers[slot]
	}
	return string(keys.BytesAt(slot))
}

func (r *Row) mayRepeat(keys *column.Vector, from, to int) bool {
	if to-from > fewKeys {
		return r.hashRepeats(keys, from, to)
	}
	for a := from + 1; a < to; a++ {
		for b := from; b < a; b++ {
			if keys.Offsets == nil {
				if keys.Numbers[a] == keys.Numbers[b] {
					return true
				}
			} else if bytes.Equal(keys.BytesAt(a), keys.BytesAt(b)) {
				return true
			}
		}
	}
	return false
}

// hashRepeats uses an open-addressed table sized to this map, so that a large map does not slow those after it.
func (r *Row) hashRepeats(keys *column.Vector, from, to int) bool {
	size := 2 * (to - from)
	r.hashes = append(r.hashes[:0], make([]uint64, size)...)
	for slot := from; slot < to; slot++ {
		var hash uint64
		if keys.Offsets == nil {
			hash = maphash.Comparable(hashSeed, keys.Numbers[slot]) | 1
		} else {
			hash = maphash.Bytes(hashSeed, keys.BytesAt(slot)) | 1
		}
		at := (hash >> 1) % uint64(size)
		for ; r.hashes[at] != 0; at = (at + 1) % uint64(size) {
			if r.hashes[at] == hash {
				return true
			}
		}
		r.hashes[at] = hash
	}
	return false
}
