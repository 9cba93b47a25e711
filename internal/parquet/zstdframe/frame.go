// Package zstdframe writes zstd frames (RFC 8878) for pages of a column, with as much or as
// little search for matches as the page is worth. Any zstd decoder reads them.
package zstdframe

import (
	"encoding/binary"
	"slices"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/zstd"
)

const (
	magic = 0xFD2FB528
	// A frame states its size in four bytes, and a window of one segment.
	frameDescriptor  = 2 << 6
	windowDescriptor = (segmentBits - 10) << 3
	maxBlock         = 128 << 10

	blockHeaderSize = 3
	blockRaw        = 0
	blockCompressed = 2

	// Literals are stored, with their size in 20 bits, or in four Huffman streams, with two sizes of 18 bits.
	literalsStored  = 0 | 3<<2
	literalsHuffman = 2 | 3<<2
	minHuffmanInput = 512
)

// Method is a way to compress. Each is slower than the one before.
type Method int

// The methods.
const (
	// Stored leaves out only what values of one size plainly share.
	Stored Method = iota
	// Huffman also codes the bytes that remain.
	Huffman
	// Quick searches for long matches.
	Quick
	// Thorough is ordinary zstd at its fastest level.
	Thorough
	// Methods counts them.
	Methods
)

// Page is bytes to compress, and what is known of their shape.
type Page struct {
	Body []byte
	// From ValuesAt on, Body is values of Stride bytes each. A Stride below 1 says that their sizes differ.
	ValuesAt, Stride int
	// LittleEndian says that the values are numbers.
	LittleEndian bool
}

// Encoder is the working memory for one frame at a time. The zero value is ready.
type Encoder struct {
	thorough *zstd.Encoder
	huffman  huff0.Scratch
	matcher  *matcher
	coder    sequenceCoder
	literals []byte
	breaks   []int
}

// Append appends the frame of a page.
func (e *Encoder) Append(dst []byte, p Page, method Method) []byte {
	if method == Thorough && len(p.Body) > 0 {
		return e.appendThorough(dst, p.Body)
	}
	dst = append(binary.LittleEndian.AppendUint32(dst, magic), frameDescriptor, windowDescriptor)
	f := frameWriter{Encoder: e, out: binary.LittleEndian.AppendUint32(dst, uint32(len(p.Body))), useHuffman: method != Stored}
	switch {
	case len(p.Body) == 0:
		f.endBlock(f.beginBlock(), blockRaw)
	case method == Quick:
		f.searchedBlocks(p.Body)
	default:
		f.directBlocks(p)
	}
	const isLast = 1
	f.out[f.lastBlock] |= isLast
	return f.out
}

func (e *Encoder) appendThorough(dst, body []byte) []byte {
	if e.thorough == nil {
		// These options are valid, so there is no error.
		e.thorough, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(maxSegment), zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true))
	}
	return e.thorough.EncodeAll(body, dst)
}

// frameWriter appends blocks to a frame.
type frameWriter struct {
	*Encoder
	out        []byte
	lastBlock  int
	useHuffman bool
}

// evenPiece gives the size of the fewest equal pieces, none above limit, that make up total.
func evenPiece(total, limit int) int {
	pieces := (total + limit - 1) / limit
	return (total + pieces - 1) / pieces
}

func (f *frameWriter) directBlocks(p Page) {
	values := p.Body[p.ValuesAt:]
	f.plainBlocks(p.Body[:p.ValuesAt])
	if skip, varying := f.planStride(p); varying > 0 {
		f.plainBlocks(values[:skip])
		f.strideBlocks(values[skip:], p.Stride, varying)
	} else {
		f.plainBlocks(values)
	}
}

func (f *frameWriter) searchedBlocks(body []byte) {
	if f.matcher == nil {
		f.matcher = &matcher{}
	}
	for segment := range slices.Chunk(body, evenPiece(len(body), maxSegment-margin)) {
		f.matcher.load(segment)
		size := evenPiece(len(segment), maxBlock)
		for from := 0; from < len(segment); from += size {
			f.searchedBlock(segment, from, min(len(segment), from+size))
		}
	}
}

func (f *frameWriter) searchedBlock(segment []byte, from, to int) {
	start := f.beginBlock()
	matches, literals := f.matcher.find(from, to)
	f.literalsSection(literals)
	if f.out = f.coder.append(f.out, matches); len(f.out)-start < to-from {
		f.endBlock(start, blockCompressed)
		return
	}
	f.out = append(f.out[:start+blockHeaderSize], segment[from:to]...)
	f.endBlock(start, blockRaw)
}

func (f *frameWriter) literalsSection(literals []byte) {
	if !f.huffmanLiterals(literals) {
		header := literalsStored | len(literals)<<4
		f.out = append(append(f.out, byte(header), byte(header>>8), byte(header>>16)), literals...)
	}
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
		size := evenPiece(len(data), maxBlock)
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
	f.huffman.Reuse = huff0.ReusePolicyNone
	coded, _, err := huff0.Compress4X(literals, &f.huffman)
	if err != nil || len(coded)+2*headerSize >= len(literals) {
		return false
	}
	header := literalsHuffman | uint64(len(literals))<<4 | uint64(len(coded))<<22
	f.out = binary.LittleEndian.AppendUint64(f.out, header)[:len(f.out)+headerSize]
	f.out = append(f.out, coded...)
	return true
}
