//go:build !amd64

package zstdframe

// Only amd64 has assembly loops, so nothing calls these.
var (
	accelerated   bool
	markWordsAVX2 func(*matcher, []byte, int, int, edge) int
	searchAVX2    func(*matcher, []byte, int, int, int) int
	addAVX2       func(*sequenceCoder, []byte, []match)
	encodeBMI2    func(*sequenceCoder, int, []byte, *encoderState)
	huffmanBMI2   func(*huffmanTable, []byte, []byte, *bitWriter) uint64
)
