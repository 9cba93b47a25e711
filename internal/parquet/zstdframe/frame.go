// Package zstdframe writes zstd frames (RFC 8878) for pages of a column, with as much or as
// little search for matches as the page is worth. Any zstd decoder reads them.
package zstdframe

import (
	"encoding/binary"
	"slices"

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

	// Literals are stored or all alike, with their size in 20 bits, or in four Huffman streams, with two sizes of 18 bits.
	literalsStored  = 0 | 3<<2
	literalsAlike   = 1 | 3<<2
	literalsHuffman = 2 | 3<<2
	minHuffmanInput = 512
)

// Method is a way to compress. None is faster than the one before.
type Method int

// The methods.
const (
	// Stored leaves out only what values of one size plainly share.
	Stored Method = iota
	// Huffman also codes the bytes that remain.
	Huffman
	// WordStarts searches for long matches where words start, or numbers do.
	WordStarts
	// WordEnds searches where words end.
	WordEnds
	// Thorough is ordinary zstd at its fastest level.
	Thorough
	// Methods counts them.
	Methods
)

// Page is bytes to compress, Head and then Values, and what is known of their shape.
type Page struct {
	Head, Values []byte
	// Stride is the size of each value. One below 1 says that their sizes differ.
	Stride int
	// LittleEndian says that the values are numbers.
	LittleEndian bool
}

// Size counts the page's bytes.
func (p Page) Size() int { return len(p.Head) + len(p.Values) }

// Encoder is the working memory for one frame at a time. The zero value is ready.
type Encoder struct {
	thorough *zstd.Encoder
	huffman  huffmanCoder
	matcher  *matcher
	coder    *sequenceCoder
	scratch  []byte
	breaks   []int
}

// Append appends the frame of a page.
func (e *Encoder) Append(dst []byte, p Page, method Method) []byte {
	if method == Thorough && p.Size() > 0 {
		return e.appendThorough(dst, p)
	}
	dst = append(binary.LittleEndian.AppendUint32(dst, magic), frameDescriptor, windowDescriptor)
	f := frameWriter{Encoder: e, out: binary.LittleEndian.AppendUint32(dst, uint32(p.Size())), useHuffman: method != Stored}
	f.plainBlocks(p.Head)
	switch {
	case len(p.Values) == 0:
		f.endBlock(f.beginBlock(), blockRaw)
	case method == WordStarts:
		f.searchedBlocks(p, wordStart)
	case method == WordEnds:
		f.searchedBlocks(p, wordEnd)
	default:
		f.directBlocks(p)
	}
	const isLast = 1
	f.out[f.lastBlock] |= isLast
	return f.out
}

func (e *Encoder) appendThorough(dst []byte, p Page) []byte {
	if e.thorough == nil {
		// These options are valid, so there is no error.
		e.thorough, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(maxSegment), zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true))
	}
	return e.thorough.EncodeAll(append(append(e.scratchFor(p.Size()), p.Head...), p.Values...), dst)
}

// scratchFor returns an empty buffer with room for size bytes and a margin. The encoder keeps none of a huge page's size.
func (e *Encoder) scratchFor(size int) []byte {
	scratch := slices.Grow(e.scratch, size+margin)
	if size <= 4*maxSegment {
		e.scratch = scratch
	}
	return scratch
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
	if skip, varying := f.planStride(p); varying > 0 {
		f.plainBlocks(p.Values[:skip])
		f.strideBlocks(p.Values[skip:], p.Stride, varying)
	} else {
		f.plainBlocks(p.Values)
	}
}

func (f *frameWriter) searchedBlocks(p Page, which edge) {
	if f.matcher == nil {
		f.matcher, f.coder = &matcher{}, &sequenceCoder{}
	}
	values := p.Values
	if cap(values)-len(values) < margin {
		values = append(f.scratchFor(len(values)), values...)
	}
	for len(values) > 0 {
		// Whole words, so that each segment starts with a number.
		segment := values[:min(len(values), (evenPiece(len(values), maxSegment)+wordSize-1)&^(wordSize-1))]
		f.matcher.reset()
		size := evenPiece(len(segment), maxBlock)
		for from := 0; from < len(segment); from += size {
			to := min(len(segment), from+size)
			f.coder.begin(from)
			f.matcher.find(f.coder, segment, from, to, which, p.LittleEndian)
			f.searchedBlock(segment, from, to)
		}
		values = values[len(segment):]
	}
}

func (f *frameWriter) searchedBlock(segment []byte, from, to int) {
	start := f.beginBlock()
	f.literalsSection(f.coder.end(segment[:to]))
	if f.out = f.coder.append(f.out); len(f.out)-start < to-from {
		f.endBlock(start, blockCompressed)
		return
	}
	f.out = append(f.out[:start+blockHeaderSize], segment[from:to]...)
	f.endBlock(start, blockRaw)
}

func (f *frameWriter) literalsSection(literals []byte) {
	if !f.huffmanLiterals(literals) {
		f.out = append(appendLiteralsHeader(f.out, literalsStored, len(literals)), literals...)
	}
}

func appendLiteralsHeader(dst []byte, kind, size int) []byte {
	header := kind | size<<4
	return append(dst, byte(header), byte(header>>8), byte(header>>16))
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
func (f *frameWriter) huffmanLiterals(literals []byte) (written bool) {
	if f.useHuffman && len(literals) >= minHuffmanInput {
		f.out, written = f.huffman.append(f.out, literals)
	}
	return written
}
