package zstdframe_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"testing"

	"github.com/klauspost/compress/zstd"

	"tarn/internal/parquet/zstdframe"
)

func evenValues(random *rand.Rand) zstdframe.Page {
	p := zstdframe.Page{LittleEndian: random.IntN(2) == 0, Stride: 8}
	alphabet := 1 << random.IntN(9)
	noise := func(size int) {
		for range size {
			p.Values = append(p.Values, byte(random.IntN(alphabet)))
		}
	}
	noise(random.IntN(2) * random.IntN(2000))
	p.Head, p.Values = p.Values, nil
	size := random.IntN(1 << (4 + random.IntN(16)))
	if p.LittleEndian {
		value, step, jumps := random.Uint64(), uint64(1)<<random.IntN(44), 1+random.IntN(1<<random.IntN(14))
		for range size / 8 {
			if value += random.Uint64N(step + 1); random.IntN(jumps) == 0 {
				value = random.Uint64()
			}
			p.Values = binary.LittleEndian.AppendUint64(p.Values, value)
		}
		return p
	}
	p.Stride = 4 + random.IntN(1<<random.IntN(9))
	shared := random.IntN(p.Stride + 1)
	for range size / p.Stride {
		p.Values = append(p.Values, bytes.Repeat([]byte{7}, shared)...)
		noise(p.Stride - shared)
	}
	return p
}

// repeats mixes runs of noise with copies of earlier bytes, at lengths and distances of every magnitude.
func repeats(random *rand.Rand) (p zstdframe.Page) {
	upTo := func(bits int) int { return random.IntN(1 << random.IntN(bits+1)) }
	size, literalBits, matchBits, alphabet := upTo(21), random.IntN(19), random.IntN(19), 64+random.IntN(193)
	for distance := 1; len(p.Values) < size; {
		for range upTo(literalBits) {
			p.Values = append(p.Values, byte(random.IntN(alphabet)))
		}
		if random.IntN(3) > 0 {
			distance = 1 + upTo(20)
		}
		if p.Values = append(p.Values, 1); distance > len(p.Values) {
			continue
		}
		for range 8 + upTo(matchBits) {
			p.Values = append(p.Values, p.Values[len(p.Values)-distance])
		}
	}
	return p
}

// skewed draws bytes from alphabets of every size and slope, with a few strays that a sample would miss.
func skewed(random *rand.Rand) (p zstdframe.Page) {
	alphabet, slope := random.Perm(256)[:1+random.IntN(1<<random.IntN(9))], random.Float64()*random.Float64()
	if random.IntN(2) == 0 {
		for i := range alphabet {
			alphabet[i] = i
		}
	}
	for range 1 + random.IntN(1<<(9+random.IntN(10))) {
		p.Values = append(p.Values, byte(alphabet[int(random.ExpFloat64()/(slope+1e-4))%len(alphabet)]))
	}
	for range random.IntN(3) {
		p.Values[random.IntN(len(p.Values))] = byte(random.IntN(256))
	}
	return p
}

func check(t *testing.T, encoder *zstdframe.Encoder, decoder *zstd.Decoder, p zstdframe.Page, method zstdframe.Method) {
	t.Helper()
	frame := encoder.Append([]byte("kept"), p, method)[4:]
	got, err := decoder.DecodeAll(frame, nil)
	if err != nil || !bytes.Equal(got, slices.Concat(p.Head, p.Values)) {
		t.Fatalf("method %d gave %d bytes and %v, want the page's %d", method, len(got), err, p.Size())
	}
	if !bytes.Equal(frame, encoder.AppendWithoutAssembly(p, method)) {
		t.Fatalf("method %d gives another frame without assembly", method)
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

type sample struct {
	page   zstdframe.Page
	method zstdframe.Method
}

// eachSeed runs a test on pages of every kind. TARN_TEST_SCALE multiplies the seeds.
func eachSeed(t *testing.T, test func(*testing.T, []sample)) {
	scale, _ := strconv.Atoi(os.Getenv("TARN_TEST_SCALE"))
	for seed := range uint64(200 * max(1, scale)) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			test(t, []sample{
				{evenValues(random), zstdframe.Method(seed) % zstdframe.Methods},
				{repeats(random), zstdframe.WordStarts + zstdframe.Method(seed%2)},
				{skewed(random), zstdframe.Huffman},
			})
		})
	}
}

func TestFramesDecompress(t *testing.T) {
	encoder, decoder := &zstdframe.Encoder{}, newDecoder(t)
	eachSeed(t, func(t *testing.T, samples []sample) {
		for _, s := range samples {
			check(t, encoder, decoder, s.page, s.method)
		}
	})
}

// Most readers of tables use the reference library, which the zstd program is built on.
func TestTheReferenceDecoderReadsTheFrames(t *testing.T) {
	if _, err := exec.LookPath("zstd"); err != nil {
		t.Skip("needs the zstd program")
	}
	encoder := &zstdframe.Encoder{}
	eachSeed(t, func(t *testing.T, samples []sample) {
		var frames, want []byte
		for _, s := range samples {
			frames, want = encoder.Append(frames, s.page, s.method), slices.Concat(want, s.page.Head, s.page.Values)
		}
		var complaint bytes.Buffer
		program := exec.CommandContext(t.Context(), "zstd", "--decompress", "--stdout")
		program.Stdin, program.Stderr = bytes.NewReader(frames), &complaint
		if got, err := program.Output(); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("zstd gave %d bytes and %v, want %d: %s", len(got), err, len(want), &complaint)
		}
	})
}

func TestSharedBytesCostNextToNothing(t *testing.T) {
	offsets := zstdframe.Page{Stride: 8, LittleEndian: true}
	for offset := range uint64(10_000) {
		offsets.Values = binary.LittleEndian.AppendUint64(offsets.Values, 1<<40+offset)
	}
	if size := len(new(zstdframe.Encoder).Append(nil, offsets, zstdframe.Stored)); size > 11_000 {
		t.Errorf("10,000 offsets took %d bytes", size)
	}
}

func FuzzFramesDecompress(f *testing.F) {
	f.Add([]byte("a phrase of some length, a phrase of another length"), uint8(8))
	encoder, decoder := &zstdframe.Encoder{}, newDecoder(f)
	f.Fuzz(func(t *testing.T, body []byte, stride uint8) {
		head := len(body) % max(1, int(stride))
		p := zstdframe.Page{Head: body[:head], Values: body[head:], Stride: int(stride), LittleEndian: stride == 8}
		for method := range zstdframe.Thorough {
			check(t, encoder, decoder, p, method)
		}
	})
}
