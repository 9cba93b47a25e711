package parquet

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"tarn/internal/parquet/zstdframe"
)

func pageOf(next func() uint64) zstdframe.Page {
	p := zstdframe.Page{Stride: 8, LittleEndian: true}
	for range 1000 {
		p.Values = binary.LittleEndian.AppendUint64(p.Values, next())
	}
	return p
}

// pack compresses a page as a chunk does. A trial counts as thorough.
func pack(z *compressor, p *packing, page zstdframe.Page) (size int, method zstdframe.Method) {
	if p.trialIsDue(page) {
		return len(p.try(z, page)), zstdframe.Thorough
	}
	chosen := p.plan(page)
	frame, drifted := z.compress(page, chosen)
	if drifted {
		p.forget()
		return len(frame), zstdframe.Thorough
	}
	return len(frame), chosen.method
}

func TestEachColumnGetsTheMethodThatSuitsIt(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	words := make([]uint64, 50)
	for i := range words {
		words[i] = random.Uint64()
	}
	word := func() uint64 { return words[random.IntN(len(words))] }
	// WordEnds is no method for numbers.
	columns := map[zstdframe.Method]func() uint64{
		zstdframe.Stored:     random.Uint64,
		zstdframe.Huffman:    func() uint64 { return random.Uint64() & 0x0F0F0F0F0F0F0F0F },
		zstdframe.WordStarts: word,
		zstdframe.Thorough:   func() uint64 { return word()>>16 | random.Uint64()<<48 },
	}
	z, budget := getCompressor(), &sizeBudget{}
	packings := slices.Repeat([]packing{{budget: budget}}, int(zstdframe.Methods))
	var chosen, thorough int
	asExpected := map[zstdframe.Method]int{}
	for range 40 {
		for _, want := range slices.Sorted(maps.Keys(columns)) {
			page := pageOf(columns[want])
			size, method := pack(z, &packings[want], page)
			chosen, thorough = chosen+size, thorough+len(z.encoder.Append(nil, page, zstdframe.Thorough))
			if method == want {
				asExpected[want]++
			}
		}
	}
	if float64(chosen) > (1.01+sizeAllowance)*float64(thorough) || len(asExpected) < len(columns) || slices.Min(slices.Collect(maps.Values(asExpected))) < 30 {
		t.Fatalf("of 40 pages, %v got their column's method; they take %d bytes, and thoroughly searched %d", asExpected, chosen, thorough)
	}
}

func TestAColumnThatChangesIsTriedAgain(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 0))
	z, p := getCompressor(), &packing{budget: &sizeBudget{}}
	pack(z, p, pageOf(func() uint64 { return random.Uint64() & 0x0303030303030303 }))
	words := []uint64{random.Uint64(), random.Uint64(), random.Uint64(), random.Uint64()}
	for range 3 {
		if size, _ := pack(z, p, pageOf(func() uint64 { return words[random.IntN(len(words))] })); size > 2000 {
			t.Fatalf("a page of four words took %d bytes", size)
		}
	}
}
