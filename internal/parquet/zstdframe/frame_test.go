package zstdframe_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/klauspost/compress/zstd"

	"tarn/internal/parquet/zstdframe"
)

func evenValues(random *rand.Rand) zstdframe.Page {
	p := zstdframe.Page{ValuesAt: random.IntN(2) * random.IntN(2000), LittleEndian: random.IntN(2) == 0, Stride: 8}
	alphabet := 1 << random.IntN(9)
	noise := func(size int) {
		for range size {
			p.Body = append(p.Body, byte(random.IntN(alphabet)))
		}
	}
	noise(p.ValuesAt)
	size := random.IntN(1 << (4 + random.IntN(16)))
	if p.LittleEndian {
		value, step, jumps := random.Uint64(), uint64(1)<<random.IntN(44), 1+random.IntN(1<<random.IntN(14))
		for range size / 8 {
			if value += random.Uint64N(step + 1); random.IntN(jumps) == 0 {
				value = random.Uint64()
			}
			p.Body = binary.LittleEndian.AppendUint64(p.Body, value)
		}
		return p
	}
	p.Stride = 4 + random.IntN(1<<random.IntN(9))
	shared := random.IntN(p.Stride + 1)
	for range size / p.Stride {
		p.Body = append(p.Body, bytes.Repeat([]byte{7}, shared)...)
		noise(p.Stride - shared)
	}
	return p
}

// repeats mixes runs of noise with copies of earlier bytes, at lengths and distances of every magnitude.
func repeats(random *rand.Rand) (p zstdframe.Page) {
	upTo := func(bits int) int { return random.IntN(1 << random.IntN(bits+1)) }
	size, literalBits, matchBits, alphabet := upTo(21), random.IntN(19), random.IntN(19), 1<<random.IntN(9)
	for distance := 1; len(p.Body) < size; {
		for range upTo(literalBits) {
			p.Body = append(p.Body, byte(random.IntN(alphabet)))
		}
		if random.IntN(3) > 0 {
			distance = 1 + upTo(20)
		}
		if p.Body = append(p.Body, 1); distance > len(p.Body) {
			continue
		}
		for range 8 + upTo(matchBits) {
			p.Body = append(p.Body, p.Body[len(p.Body)-distance])
		}
	}
	return p
}

func check(t *testing.T, encoder *zstdframe.Encoder, decoder *zstd.Decoder, p zstdframe.Page, method zstdframe.Method) {
	t.Helper()
	got, err := decoder.DecodeAll(encoder.Append([]byte("kept"), p, method)[4:], nil)
	if err != nil || !bytes.Equal(got, p.Body) {
		t.Fatalf("method %d gave %d bytes and %v, want the page's %d", method, len(got), err, len(p.Body))
	}
}

func newDecoder(tb testing.TB) *zstd.Decoder {
	decoder, err := zstd.NewReader(nil)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(decoder.Close)
	return decoder
}

// TARN_TEST_SCALE multiplies the seeds.
func TestFramesDecompress(t *testing.T) {
	t.Parallel()
	scale, _ := strconv.Atoi(os.Getenv("TARN_TEST_SCALE"))
	encoder, decoder := &zstdframe.Encoder{}, newDecoder(t)
	for seed := range uint64(200 * max(1, scale)) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			check(t, encoder, decoder, evenValues(random), zstdframe.Method(seed)%zstdframe.Methods)
			check(t, encoder, decoder, repeats(random), zstdframe.Quick)
		})
	}
}

func TestSharedBytesCostNextToNothing(t *testing.T) {
	t.Parallel()
	offsets := zstdframe.Page{Stride: 8, LittleEndian: true}
	for offset := range uint64(10_000) {
		offsets.Body = binary.LittleEndian.AppendUint64(offsets.Body, 1<<40+offset)
	}
	if size := len(new(zstdframe.Encoder).Append(nil, offsets, zstdframe.Stored)); size > 11_000 {
		t.Errorf("10,000 offsets took %d bytes", size)
	}
}

func FuzzFramesDecompress(f *testing.F) {
	f.Add([]byte("a phrase of some length, a phrase of another length"), uint8(8))
	encoder, decoder := &zstdframe.Encoder{}, newDecoder(f)
	f.Fuzz(func(t *testing.T, body []byte, stride uint8) {
		p := zstdframe.Page{Body: body, ValuesAt: len(body) % max(1, int(stride)), Stride: int(stride), LittleEndian: stride == 8}
		for method := range zstdframe.Thorough {
			check(t, encoder, decoder, p, method)
		}
	})
}
