package zstdframe

import "golang.org/x/sys/cpu"

// accelerated chooses the assembly loops, which give the same bytes as the Go ones beside their callers.
var accelerated = cpu.X86.HasAVX2 && cpu.X86.HasBMI1 && cpu.X86.HasBMI2 && cpu.X86.HasPOPCNT

// markWordsAVX2 takes 64 bytes at a time, so its last marks may lie beyond to. It needs from < to.
//
//go:noescape
func markWordsAVX2(m *matcher, data []byte, from, to int, which edge) (count int)

//go:noescape
func searchAVX2(m *matcher, data []byte, marks, covered, limit int) (count int)

// addAVX2 needs at least one match.
//
//go:noescape
func addAVX2(c *sequenceCoder, data []byte, matches []match)

//go:noescape
func encodeBMI2(c *sequenceCoder, count int, out []byte, state *encoderState)

//go:noescape
func huffmanBMI2(h *huffmanTable, literals, out []byte, w *bitWriter) (lengths uint64)
