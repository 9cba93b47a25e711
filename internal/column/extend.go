package column

import "slices"

// These methods add many slots at once. Valid has 1 for each present slot and 0 for each null;
// its present values must be added too, before the vector is truncated or read.

// AppendRun appends count copies of a value to a slice.
func AppendRun[T any](dst []T, value T, count int) []T {
	if count == 0 {
		return dst
	}
	start := len(dst)
	dst = slices.Grow(dst, count)[:start+count]
	run := dst[start:]
	run[0] = value
	for filled := 1; filled < count; filled *= 2 {
		copy(run[filled:], run[:filled])
	}
	return dst
}

// ExtendNumbers adds these slots, and returns the numbers of the present ones for the caller to fill.
func (v *Vector) ExtendNumbers(valid []byte, present int) []int64 {
	start := len(v.Numbers)
	v.Valid, v.Numbers = append(v.Valid, valid...), slices.Grow(v.Numbers, present)[:start+present]
	return v.Numbers[start:]
}

// ExtendOffsets adds these slots, and returns the ends of the present ones for the caller to fill.
func (v *Vector) ExtendOffsets(valid []byte, present int) []int32 {
	start := len(v.Offsets)
	v.Valid, v.Offsets = append(v.Valid, valid...), slices.Grow(v.Offsets, present)[:start+present]
	return v.Offsets[start:]
}

// BeginStructs adds these slots, and returns the slot that the first present struct's members must Seek to.
func (v *Vector) BeginStructs(valid []byte, present int) (slot int) {
	v.Valid = append(v.Valid, valid...)
	v.structs += present
	return v.structs - present
}

// RepeatBytes adds these slots, all present, with one value. An empty one also serves for empty lists.
func (v *Vector) RepeatBytes(valid, value []byte) {
	start, end := len(v.Bytes), v.Offsets[len(v.Offsets)-1]
	ends := v.ExtendOffsets(valid, len(valid))
	for i := range ends {
		end += int32(len(value))
		ends[i] = end
	}
	size := len(valid) * len(value)
	v.Bytes = slices.Grow(v.Bytes, size)[:start+size]
	for run, filled := v.Bytes[start:], copy(v.Bytes[start:], value); filled < size; filled *= 2 {
		copy(run[filled:], run[:filled])
	}
}
