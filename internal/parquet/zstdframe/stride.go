package zstdframe

import (
	"encoding/binary"
	"math/bits"
)

// Where values have one size and share their high bytes or a prefix, each becomes the same sequence,
// "a few literals, then a match with the value before", which takes no search and no bits to state.

const (
	// Longer matches than this have extra bits.
	maxMatch      = 34
	maxLiteralRun = 127
	// blockCost is about what a new block takes, with the whole value that ends the one before.
	blockCost = 20
)

// planStride finds how a page's values vary: after skip bytes, each stride starts with varying
// bytes of its own and then repeats the stride before, except at e.breaks. Zero varying means no plan.
func (e *Encoder) planStride(p Page) (skip, varying int) {
	const minValues = 16
	e.breaks = e.breaks[:0]
	values := p.Values
	switch {
	case p.Stride < 8 || len(values) < minValues*p.Stride:
		return 0, 0
	case p.LittleEndian:
		return 0, e.planNumbers(values)
	default:
		shared := sharedPrefix(values, p.Stride)
		if shared < minMatch || p.Stride-shared > maxLiteralRun {
			return 0, 0
		}
		return shared, p.Stride - shared
	}
}

// planNumbers picks how many low bytes of eight to spell out, and notes where the others change.
func (e *Encoder) planNumbers(values []byte) (varying int) {
	const sampleStep = 7
	count := len(values) / 8
	var changed [9]int // by how many low bytes hold the difference from the value before
	for i := 1; i < count; i += sampleStep {
		difference := binary.LittleEndian.Uint64(values[8*i:]) ^ binary.LittleEndian.Uint64(values[8*i-8:])
		changed[(bits.Len64(difference)+7)/8] += sampleStep
	}
	least, breaks := 6*count, changed[7]+changed[8]
	for width := 8 - minMatch; width > 0; width-- {
		breaks += changed[width+1]
		if cost := width*count + blockCost*breaks; cost < least {
			least, varying = cost, width
		}
	}
	if varying == 0 {
		return 0
	}
	shift, previous := uint(8*varying)&63, binary.LittleEndian.Uint64(values)
	for i := range count {
		value := binary.LittleEndian.Uint64(values[8*i : 8*i+8])
		if (value^previous)>>shift != 0 {
			e.breaks = append(e.breaks, i)
		}
		previous = value
	}
	return varying
}

// sharedPrefix counts the leading bytes that all values share, up to the longest match and short of a whole value.
func sharedPrefix(values []byte, stride int) int {
	limit := min(stride-1, maxMatch)
	for start := 0; start < limit; start += 8 {
		at := min(start, stride-8)
		first := binary.LittleEndian.Uint64(values[at:])
		var difference uint64
		for i := at; i < len(values); i += stride {
			difference |= binary.LittleEndian.Uint64(values[i:i+8]) ^ first
		}
		if difference != 0 {
			return min(limit, at+bits.TrailingZeros64(difference)/8)
		}
	}
	return limit
}

// strideBlocks writes data by the plan. A block is a run of matching strides and then the break that ends it.
func (f *frameWriter) strideBlocks(data []byte, stride, varying int) {
	count, breaks := len(data)/stride, f.breaks
	f.plainBlocks(data[:stride])
	offset := stride + offsetBias
	for at := 1; at < count; {
		// Half a block leaves room for the sequences' extra bits.
		end := min(count, at+maxBlock/2/stride)
		if offset != sameOffset {
			end = at + 1
		}
		next := end
		if len(breaks) > 0 && breaks[0] <= end {
			end, next, breaks = breaks[0], breaks[0]+1, breaks[1:]
		}
		if at == end {
			f.plainBlocks(data[at*stride : next*stride])
		} else {
			start := f.beginBlock()
			f.strideLiterals(data[at*stride:end*stride], data[end*stride:next*stride], stride, varying)
			f.out = appendAlikeSequences(f.out, newSequence(uint32(varying), uint32(stride-varying), uint32(offset)), end-at)
			f.endBlock(start, blockCompressed)
			offset = sameOffset
		}
		at = next
	}
	f.plainBlocks(data[count*stride:])
}

func (f *frameWriter) strideLiterals(run, last []byte, stride, varying int) {
	size := len(run) / stride * varying
	literals := f.scratchFor(size + len(last))[:size+margin]
	from, to := 0, 0
	if stride == wordSize {
		for ; from+4*wordSize <= len(run); from, to = from+4*wordSize, to+4*varying {
			in, out, step := (*[4 * wordSize]byte)(run[from:]), (*[4 * wordSize]byte)(literals[to:]), varying&7
			*(*[wordSize]byte)(out[:]) = [wordSize]byte(in[:])
			*(*[wordSize]byte)(out[step:]) = [wordSize]byte(in[wordSize:])
			*(*[wordSize]byte)(out[2*step:]) = [wordSize]byte(in[2*wordSize:])
			*(*[wordSize]byte)(out[3*step:]) = [wordSize]byte(in[3*wordSize:])
		}
	}
	for ; from < len(run); from, to = from+stride, to+varying {
		copy(literals[to:to+varying], run[from:])
	}
	f.literalsSection(append(literals[:size], last...))
}
