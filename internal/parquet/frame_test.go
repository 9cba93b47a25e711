package parquet

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
)

func randomPage(random *rand.Rand) page {
	p := page{valuesAt: random.IntN(2) * random.IntN(2000), littleEndian: random.IntN(2) == 0, stride: 8}
	alphabet := 1 << random.IntN(9)
	noise := func(size int) {
		for range size {
			p.body = append(p.body, byte(random.IntN(alphabet)))
		}
	}
	noise(p.valuesAt)
	size := random.IntN(1 << (4 + random.IntN(16)))
	if p.littleEndian {
		value, step, jumps := random.Uint64(), uint64(1)<<random.IntN(44), 1+random.IntN(1<<random.IntN(14))
		for range size / 8 {
			if value += random.Uint64N(step + 1); random.IntN(jumps) == 0 {
				value = random.Uint64()
			}
			p.body = binary.LittleEndian.AppendUint64(p.body, value)
		}
		return p
	}
	p.stride = 4 + random.IntN(1<<random.IntN(9))
	shared := random.IntN(p.stride + 1)
	for range size / p.stride {
		p.body = append(p.body, bytes.Repeat([]byte{7}, shared)...)
		noise(p.stride - shared)
	}
	return p
}

func TestDirectFramesDecompress(t *testing.T) {
	t.Parallel()
	decoder, err := zstd.NewReader(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer decoder.Close()
	z := getCompressor()
	for seed := range uint64(1000) {
		p := randomPage(rand.New(rand.NewPCG(seed, 0)))
		got, err := decoder.DecodeAll(z.frame(p, seed%2 == 0), nil)
		if err != nil || !bytes.Equal(got, p.body) {
			t.Fatalf("seed %d: got %d bytes and %v, want the page's %d", seed, len(got), err, len(p.body))
		}
	}
}

func TestSkippingTheSearchKeepsWithinTheSizeAllowance(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	words := make([]uint32, 3000)
	for i := range words {
		words[i] = random.Uint32() & 0x0F0F0F0F
	}
	z, budget := getCompressor(), &sizeBudget{}
	// Searching finds nothing in the first column, a little in the second and a lot in the third.
	columns := []func() uint32{
		func() uint32 { return random.Uint32() & 0x0F0F0F0F },
		func() uint32 { return words[random.IntN(len(words))] },
		func() uint32 { return words[random.IntN(2)] },
	}
	packings := []packing{{budget: budget}, {budget: budget}, {budget: budget}}
	var chosen, searched, directPages int
	for range 40 {
		for i, next := range columns {
			var p page
			for range 1000 {
				word := next()
				p.body = binary.LittleEndian.AppendUint64(p.body, uint64(word)<<32|uint64(word>>8))
			}
			searched += len(z.search(p.body))
			var frame []byte
			if packings[i].trialIsDue(p) {
				frame = packings[i].try(z, p)
			} else {
				frame, _ = z.compress(p, packings[i].plan(p))
			}
			chosen += len(frame)
			if &frame[0] == &z.direct[0] {
				directPages++
			}
		}
	}
	if float64(chosen) > (1.01+sizeAllowance)*float64(searched) || directPages < 20 {
		t.Fatalf("%d direct pages gave %d bytes, and searching all gives %d", directPages, chosen, searched)
	}
}
