package parquet

import (
	"encoding/binary"
	"math/bits"

	"tarn/internal/column"
)

// levelBuffer holds a page's definition or repetition levels. While all are alike, as in most columns, it only counts them.
type levelBuffer struct {
	alike   int
	level   byte
	spelled []byte
}

// add takes count levels, in which live stands for highest. Nil means that all are live.
func (b *levelBuffer) add(levels []byte, count int, highest byte) {
	level := highest
	if levels != nil {
		level = min(level, levels[0])
	}
	if len(b.spelled) == 0 && (b.alike == 0 || b.level == level) && (levels == nil || runLength(levels) == count) {
		b.alike, b.level = b.alike+count, level
		return
	}
	b.spelled, b.alike = column.AppendRun(b.spelled, b.level, b.alike), 0
	if levels == nil {
		b.spelled = column.AppendRun(b.spelled, highest, count)
		return
	}
	var added []byte
	b.spelled, added = extend(b.spelled, count)
	resolveLive(added, levels, highest)
}

// resolveLive copies levels, giving the live ones the level of a present value.
func resolveLive(dst, src []byte, present byte) {
	const lowBits = 0x0101010101010101
	if present < 128 {
		// Only live has its top bit set, so eight are resolved at once.
		for ; len(src) >= 8 && len(dst) >= 8; src, dst = src[8:], dst[8:] {
			word := binary.LittleEndian.Uint64(src)
			binary.LittleEndian.PutUint64(dst, word-(word>>7&lowBits)*uint64(live-present))
		}
	}
	for i, level := range src {
		dst[i] = min(level, present)
	}
}

// appendTo encodes the levels behind their length. A column whose highest level is 0 has none.
func (b *levelBuffer) appendTo(dst []byte, highest int) []byte {
	if highest == 0 {
		return dst
	}
	start := len(dst)
	if dst = append(dst, 0, 0, 0, 0); b.alike > 0 {
		dst = append(binary.AppendUvarint(dst, uint64(b.alike)<<1), b.level)
	} else {
		dst = appendHybrid(dst, b.spelled, bits.Len(uint(highest)))
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-lengthSize))
	return dst
}

func (b *levelBuffer) reset() { b.alike, b.spelled = 0, b.spelled[:0] }
