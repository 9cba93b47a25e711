package column

import (
	"bytes"
	"math"
)

// DecimalSize is the width of a decimal in Vector.Bytes: its unscaled value, big-endian two's complement.
const DecimalSize = 16

// Vector holds one field's values for a batch of rows.
//
// It has one slot per present value of its parent struct, or per element of its
// parent list or map. Only present slots have values, which is also how Parquet
// stores them. A struct's member may be short of slots: those missing at the
// end are null, so a decoder touches only the fields that a record holds. It
// calls Seek before each member, and Batch.Seal fills in the rest.
type Vector struct {
	Field *Field
	// Valid has 1 for each present slot and 0 for each null.
	Valid []byte
	// Numbers holds booleans, integers, dates and timestamps. Floats and doubles
	// are both held as the bits of a float64, so widening a column changes no value.
	Numbers []int64
	// Bytes holds strings, binaries and decimals end to end.
	Bytes []byte
	// Offsets bounds value i as [Offsets[i], Offsets[i+1]): in Bytes, or in the
	// children's slots for a list or map. It is nil for other kinds.
	Offsets  []int32
	Children []*Vector

	structs int     // present values, when this is a struct
	ranks   []int32 // ranks[i] counts the present slots before i; built on demand
}

func newVector(field *Field) *Vector {
	v := &Vector{Field: field}
	switch field.Kind {
	case String, Binary, Decimal, List, Map:
		v.Offsets = []int32{0}
	default:
	}
	for i := range field.Fields {
		v.Children = append(v.Children, newVector(&field.Fields[i]))
	}
	return v
}

// Len counts the slots.
func (v *Vector) Len() int { return len(v.Valid) }

// Present counts the slots that are not null.
func (v *Vector) Present() int {
	if v.Offsets != nil {
		return len(v.Offsets) - 1
	}
	return len(v.Numbers) + v.structs
}

// Child returns the child with this field id, or nil.
func (v *Vector) Child(id int) *Vector {
	for _, child := range v.Children {
		if child.Field.ID == id {
			return child
		}
	}
	return nil
}

// Seek makes slot the next one to be appended, by adding nulls or dropping later slots.
func (v *Vector) Seek(slot int) {
	if len(v.Valid) != slot {
		v.resize(slot)
	}
}

func (v *Vector) resize(slots int) {
	if missing := slots - len(v.Valid); missing > 0 {
		v.Valid = append(v.Valid, make([]byte, missing)...)
		return
	}
	v.Truncate(slots)
}

// AppendNull adds a null slot.
func (v *Vector) AppendNull() { v.Valid = append(v.Valid, 0) }

// AppendInt adds an integer, date or timestamp, or a boolean as 0 or 1.
func (v *Vector) AppendInt(n int64) {
	v.Valid = append(v.Valid, 1)
	v.Numbers = append(v.Numbers, n)
}

// AppendFloat adds a float or double.
func (v *Vector) AppendFloat(f float64) { v.AppendInt(int64(math.Float64bits(f))) }

// AppendBytes adds a copy of a string, a binary or a decimal of DecimalSize bytes.
func (v *Vector) AppendBytes(b []byte) {
	v.Bytes = append(v.Bytes, b...)
	v.EndBytes()
}

// EndBytes adds, as one value, what the caller has appended to Bytes since the last one.
func (v *Vector) EndBytes() {
	v.Valid = append(v.Valid, 1)
	v.Offsets = append(v.Offsets, int32(len(v.Bytes)))
}

// BeginStruct adds a present struct and returns the slot that its members must Seek to.
func (v *Vector) BeginStruct() (slot int) {
	v.Valid = append(v.Valid, 1)
	v.structs++
	return v.structs - 1
}

// EndList adds, as one list or map, the slots appended to the children since the last one.
func (v *Vector) EndList() {
	v.Valid = append(v.Valid, 1)
	v.Offsets = append(v.Offsets, int32(v.Children[0].Len()))
}

// Truncate keeps at most this many slots, and discards any half-written value.
func (v *Vector) Truncate(slots int) {
	slots = min(slots, len(v.Valid))
	kept := v.Present() - bytes.Count(v.Valid[slots:], []byte{1})
	v.Valid = v.Valid[:slots]
	v.ranks = v.ranks[:min(len(v.ranks), slots+1)]
	childSlots := kept
	switch {
	case v.Field.Kind == Struct:
		v.structs = kept
	case v.Offsets == nil:
		v.Numbers = v.Numbers[:kept]
	default:
		v.Offsets = v.Offsets[:kept+1]
		childSlots = int(v.Offsets[kept])
		if v.Children == nil {
			v.Bytes = v.Bytes[:v.Offsets[kept]]
		}
	}
	for _, child := range v.Children {
		child.Truncate(childSlots)
	}
}

// Rank counts the present slots before slot, which is the index of a present slot's value.
// It caches, so calls must not be concurrent.
func (v *Vector) Rank(slot int) int {
	slot = min(slot, len(v.Valid))
	if v.Present() == len(v.Valid) {
		return slot
	}
	if len(v.ranks) == 0 {
		v.ranks = append(v.ranks, 0)
	}
	for i := len(v.ranks) - 1; i < slot; i++ {
		v.ranks = append(v.ranks, v.ranks[i]+int32(v.Valid[i]))
	}
	return int(v.ranks[slot])
}

// IsNull reports whether a slot holds no value.
func (v *Vector) IsNull(slot int) bool { return slot >= len(v.Valid) || v.Valid[slot] == 0 }

// BytesAt returns the string, binary or decimal with this value index, without copying.
func (v *Vector) BytesAt(index int) []byte { return v.Bytes[v.Offsets[index]:v.Offsets[index+1]] }

// FloatAt returns the float or double with this value index.
func (v *Vector) FloatAt(index int) float64 { return math.Float64frombits(uint64(v.Numbers[index])) }

// AppendSlots copies slots [from, to) of src, whose schema may be older or newer:
// members are matched by field id, and those that src lacks are null.
func (v *Vector) AppendSlots(src *Vector, from, to int) {
	end := v.Len() + to - from
	first, last := src.Rank(from), src.Rank(to)
	v.Valid = append(v.Valid, src.Valid[min(from, src.Len()):min(to, src.Len())]...)
	v.Seek(end)
	switch {
	case v.Field.Kind == Struct:
		v.appendChildren(src, v.structs, first, last)
		v.structs += last - first
	case v.Offsets == nil:
		v.Numbers = append(v.Numbers, src.Numbers[first:last]...)
	default:
		base, start, stop := v.Offsets[len(v.Offsets)-1], src.Offsets[first], src.Offsets[last]
		for _, offset := range src.Offsets[first+1 : last+1] {
			v.Offsets = append(v.Offsets, offset-start+base)
		}
		if v.Children == nil {
			v.Bytes = append(v.Bytes, src.Bytes[start:stop]...)
		}
		v.appendChildren(src, int(base), int(start), int(stop))
	}
}

func (v *Vector) appendChildren(src *Vector, slot, from, to int) {
	for i, child := range v.Children {
		var source *Vector
		if i < len(src.Children) && src.Children[i].Field.ID == child.Field.ID {
			source = src.Children[i]
		} else if source = src.Child(child.Field.ID); source == nil {
			continue
		}
		child.Seek(slot)
		child.AppendSlots(source, from, to)
	}
}

func (v *Vector) seal(slots int) {
	v.Seek(slots)
	childSlots := v.structs
	if v.Offsets != nil {
		childSlots = int(v.Offsets[len(v.Offsets)-1])
	}
	for _, child := range v.Children {
		child.seal(childSlots)
	}
}

func (v *Vector) size(slots int) int {
	size := slots + 8*len(v.Numbers) + len(v.Bytes) + 4*len(v.Offsets)
	for _, child := range v.Children {
		size += child.size(max(v.structs, child.Len()))
	}
	return size
}
