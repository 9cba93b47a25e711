package parquet

import (
	"encoding/binary"
	"math/bits"

	"github.com/klauspost/compress/huff0"
)

// This file writes zstd frames (RFC 8878) without searching for matches. Bytes are Huffman-coded
// or stored. Where values have one size and share their high bytes, each becomes the same
// sequence, "a few literals, then a match with the value before", which takes no bits to state.

const (
	zstdMagic = 0xFD2FB528
	// The frame states its size in four bytes, and a window of one block.
	frameDescriptor  = 2 << 6
	windowDescriptor = (17 - 10) << 3
	maxBlock         = 128 << 10

	blockHeaderSize = 3
	blockRaw        = 0
	blockCompressed = 2

	// Literals are stored, with their size in 20 bits, or in four Huffman streams, with two sizes of 18 bits.
	literalsStored  = 0 | 3<<2
	literalsHuffman = 2 | 3<<2
	minHuffmanInput = 512

	// sequencesAllAlike gives literal lengths, offsets and match lengths one code each for the whole block.
	sequencesAllAlike = 1<<6 | 1<<4 | 1<<2
	// sameOffset reuses the last sequence's offset; others are stated plus offsetBias.
	sameOffset = 1
	offsetBias = 3

	// These match lengths have codes with no extra bits.
	minMatch = 3
	maxMatch = 34

	maxLiteralRun = 127
	// blockCost is about what a new block takes, with the whole value that ends the one before.
	blockCost = 20
)

// frameWriter appends blocks to a frame.
type frameWriter struct {
	*compressor
	out        []byte
	lastBlock  int
	useHuffman bool
}

// frame returns a zstd frame of the page, which is valid until the next call.
func (z *compressor) frame(p page, useHuffman bool) []byte {
	out := append(binary.LittleEndian.AppendUint32(z.direct[:0], zstdMagic), frameDescriptor, windowDescriptor)
	f := frameWriter{compressor: z, out: binary.LittleEndian.AppendUint32(out, uint32(len(p.body))), useHuffman: useHuffman}
	values := p.body[p.valuesAt:]
	f.plainBlocks(p.body[:p.valuesAt])
	if skip, varying := z.planStride(p); varying > 0 {
		f.plainBlocks(values[:skip])
		f.strideBlocks(values[skip:], p.stride, varying)
	} else {
		f.plainBlocks(values)
	}
	if len(p.body) == 0 {
		f.endBlock(f.beginBlock(), blockRaw)
	}
	f.out[f.lastBlock] |= 1
	z.direct = f.out
	return f.out
}

func (f *frameWriter) beginBlock() (start int) {
	f.lastBlock = len(f.out)
	f.out = append(f.out, 0, 0, 0)
	return f.lastBlock
}

func (f *frameWriter) endBlock(start, kind int) {
	header := (len(f.out)-start-blockHeaderSize)<<3 | kind<<1
	f.out[start], f.out[start+1], f.out[start+2] = byte(header), byte(header>>8), byte(header>>16)
}

// plainBlocks writes data with no sequences.
func (f *frameWriter) plainBlocks(data []byte) {
	for len(data) > 0 {
		// Even blocks, so that the last is not too short to be worth a Huffman table.
		blocks := (len(data) + maxBlock - 1) / maxBlock
		size := (len(data) + blocks - 1) / blocks
		start := f.beginBlock()
		if f.huffmanLiterals(data[:size]) {
			f.out = append(f.out, 0)
			f.endBlock(start, blockCompressed)
		} else {
			f.out = append(f.out, data[:size]...)
			f.endBlock(start, blockRaw)
		}
		data = data[size:]
	}
}

// huffmanLiterals writes a literals section, unless coding them would not pay.
func (f *frameWriter) huffmanLiterals(literals []byte) bool {
	const headerSize = 5
	if !f.useHuffman || len(literals) < minHuffmanInput {
		return false
	}
	coded, _, err := huff0.Compress4X(literals, &f.huffman)
	if err != nil || len(coded)+2*headerSize >= len(literals) {
		return false
	}
	header := literalsHuffman | uint64(len(literals))<<4 | uint64(len(coded))<<22
	f.out = binary.LittleEndian.AppendUint64(f.out, header)[:len(f.out)+headerSize]
	f.out = append(f.out, coded...)
	return true
}

// planStride finds how a page's values vary: after skip bytes, each stride starts with varying
// bytes of its own and then repeats the stride before, except at z.breaks. Zero varying means no plan.
func (z *compressor) planStride(p page) (skip, varying int) {
	const minValues = 16
	z.breaks = z.breaks[:0]
	values := p.body[p.valuesAt:]
	switch {
	case p.stride < 8 || len(values) < minValues*p.stride:
		return 0, 0
	case p.littleEndian:
		return 0, z.planNumbers(values)
	default:
		shared := sharedPrefix(values, p.stride)
		if shared < minMatch || p.stride-shared > maxLiteralRun {
			return 0, 0
		}
		return shared, p.stride - shared
	}
}

// planNumbers picks how many low bytes of eight to spell out, and notes where the others change.
func (z *compressor) planNumbers(values []byte) (varying int) {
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
			z.breaks = append(z.breaks, i)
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
			f.sequences(end-at, varying, stride-varying, offset)
			f.endBlock(start, blockCompressed)
			offset = sameOffset
		}
		at = next
	}
	f.plainBlocks(data[count*stride:])
}

func (f *frameWriter) strideLiterals(run, last []byte, stride, varying int) {
	size := len(run) / stride * varying
	all, literals := extend(f.literals[:0], size+8)
	if stride == 8 {
		for from, to := 0, 0; from < len(run); from, to = from+8, to+varying {
			binary.LittleEndian.PutUint64(literals[to:to+8], binary.LittleEndian.Uint64(run[from:from+8]))
		}
	} else {
		for from, to := 0, 0; from < len(run); from, to = from+stride, to+varying {
			copy(literals[to:to+varying], run[from:])
		}
	}
	f.literals = append(all[:size], last...)
	if !f.huffmanLiterals(f.literals) {
		header := literalsStored | len(f.literals)<<4
		f.out = append(append(f.out, byte(header), byte(header>>8), byte(header>>16)), f.literals...)
	}
}

// sequences writes count copies of one sequence.
func (f *frameWriter) sequences(count, literals, match, offset int) {
	if count < 128 {
		f.out = append(f.out, byte(count))
	} else {
		f.out = append(f.out, byte(128+count>>8), byte(count))
	}
	literalCode, literalExtra, literalBits := literalLengthCode(literals)
	offsetBits := bits.Len(uint(offset)) - 1
	f.out = append(f.out, sequencesAllAlike, byte(literalCode), byte(offsetBits), byte(match-minMatch))

	// The stream is read backwards from a closing 1 bit, and the offset's extra bits come first.
	extra, width := uint64(literalExtra|(offset-1<<offsetBits)<<literalBits), literalBits+offsetBits
	var pending uint64
	var filled int
	for ; width > 0 && count > 0; count-- {
		pending |= extra << filled
		for filled += width; filled >= 8; filled -= 8 {
			f.out = append(f.out, byte(pending))
			pending >>= 8
		}
	}
	f.out = append(f.out, byte(pending|1<<filled))
}

// literalLengthCode gives the code of a literal length up to maxLiteralRun, and its extra bits.
func literalLengthCode(length int) (code, extra, extraBits int) {
	const direct = 16
	if length < direct {
		return length, 0, 0
	}
	code, extra = direct, length-direct
	for _, extraBits = range [...]int{1, 1, 1, 1, 2, 2, 3, 3, 4, 6} {
		if extra < 1<<extraBits {
			break
		}
		code, extra = code+1, extra-1<<extraBits
	}
	return code, extra, extraBits
}
