package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// This file is the DELTA_BINARY_PACKED encoding of integers, to and from their plain encoding.

const (
	// Deltas come in blocks, which share their least. Each miniblock of a block has a bit width of its own.
	miniblocks    = 4
	miniblockSize = 32
	deltaBlock    = miniblocks * miniblockSize
)

// appendDeltas encodes plain integers of this many bytes. Deltas wrap around at that size.
func appendDeltas(dst, plain []byte, kind physical, size int) []byte {
	var space [1 + deltaBlock]int64
	values := decodePlainNumbers(space[:0], plain[:size], kind, size)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, deltaBlock), miniblocks)
	dst = binary.AppendVarint(binary.AppendUvarint(dst, uint64(len(plain)/size)), values[0])
	unused := uint(64-8*size) & 63
	for block := range slices.Chunk(plain[size:], deltaBlock*size) {
		values = decodePlainNumbers(append(space[:0], values[len(values)-1]), block, kind, size)
		var deltas [deltaBlock]int64
		count := len(values) - 1
		for i := range count {
			deltas[i] = (values[i+1] - values[i]) << unused >> unused
		}
		dst = appendDeltaBlock(dst, &deltas, count)
	}
	return dst
}

func appendDeltaBlock(dst []byte, deltas *[deltaBlock]int64, count int) []byte {
	least := slices.Min(deltas[:count])
	for i := range count {
		deltas[i] -= least
	}
	dst = binary.AppendVarint(dst, least)
	widths := len(dst)
	dst = append(dst, make([]byte, miniblocks)...)
	for i := 0; i*miniblockSize < count; i++ {
		miniblock := deltas[i*miniblockSize:][:miniblockSize]
		var all int64
		for _, delta := range miniblock {
			all |= delta
		}
		width := uint(bits.Len64(uint64(all)))
		dst[widths+i] = byte(width)
		dst = appendMiniblock(dst, miniblock, width)
	}
	return dst
}

func appendMiniblock(dst []byte, deltas []int64, width uint) []byte {
	var pending uint64
	var filled uint
	for _, delta := range deltas {
		pending |= uint64(delta) << filled
		if filled += width; filled >= 64 {
			dst = binary.LittleEndian.AppendUint64(dst, pending)
			filled -= 64
			pending = uint64(delta) >> (width - filled)
		}
	}
	if filled > 0 {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(pending))
	}
	return dst
}

// decodeDeltas appends the count integers that appendDeltas wrote. The caller cuts them to their size.
func decodeDeltas(dst []int64, data []byte, count int) ([]int64, error) {
	t := thriftReader{data: data}
	if t.unsigned() != deltaBlock || t.unsigned() != miniblocks || t.unsigned() != uint64(count) || count == 0 {
		return nil, errCorrupt
	}
	value := t.i64()
	dst = append(dst, value)
	for left := count - 1; left > 0 && !t.failed; {
		least := t.i64()
		for _, width := range t.take(miniblocks) {
			if left == 0 {
				break
			}
			if width > 64 {
				return nil, errCorrupt
			}
			// With room to load past the last delta.
			var packed [8*miniblockSize + 9]byte
			copy(packed[:], t.take(uint64(width)*miniblockSize/8))
			for i := range uint(min(left, miniblockSize)) {
				at, shift := i*uint(width)/8, i*uint(width)%8
				delta := binary.LittleEndian.Uint64(packed[at:])>>shift | uint64(packed[at+8])<<(64-shift)
				value += least + int64(delta&(1<<width-1))
				dst = append(dst, value)
			}
			left -= min(left, miniblockSize)
		}
	}
	if t.failed {
		return nil, errCorrupt
	}
	return dst, nil
}
