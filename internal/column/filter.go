package column

import "bytes"

// Filter keeps, in place, the rows that have 1 in keep, and drops those that have 0. It seals the batch.
func (b *Batch) Filter(keep []byte) {
	b.Seal()
	b.Root.filter(keep[:b.Rows()])
}

func (v *Vector) filter(keep []byte) {
	keepValues := keep
	if v.Present() < v.Len() {
		keepValues = compact(bytes.Clone(keep), v.Valid)
	}
	v.Valid, v.ranks = compact(v.Valid, keep), v.ranks[:0]
	keepChildren := keepValues
	switch {
	case v.Field.Kind == Struct:
		v.structs = bytes.Count(keepValues, []byte{1})
	case v.Offsets == nil:
		v.Numbers = compact(v.Numbers, keepValues)
	case v.Children == nil:
		v.filterBytes(keepValues)
		v.filterOffsets(keepValues)
	default:
		keepChildren = make([]byte, 0, v.Children[0].Len())
		for i, kept := range keepValues {
			keepChildren = AppendRun(keepChildren, kept, int(v.Offsets[i+1]-v.Offsets[i]))
		}
		v.filterOffsets(keepValues)
	}
	for _, child := range v.Children {
		child.filter(keepChildren)
	}
}

// compact has no branch, since deleted rows are scattered and would not be predicted.
func compact[T any](values []T, keep []byte) []T {
	next := 0
	for i, kept := range keep {
		values[next] = values[i]
		next += int(kept)
	}
	return values[:next]
}

func (v *Vector) filterBytes(keep []byte) {
	size, start := 0, int32(0)
	for i, kept := range keep {
		if kept == 0 {
			size += copy(v.Bytes[size:], v.Bytes[start:v.Offsets[i]])
			start = v.Offsets[i+1]
		}
	}
	v.Bytes = append(v.Bytes[:size], v.Bytes[start:v.Offsets[len(keep)]]...)
}

func (v *Vector) filterOffsets(keep []byte) {
	ends := v.Offsets[1:]
	var next int
	var start, end int32
	for i, kept := range keep {
		end, start = end+(ends[i]-start)*int32(kept), ends[i]
		ends[next] = end
		next += int(kept)
	}
	v.Offsets = v.Offsets[:next+1]
}
