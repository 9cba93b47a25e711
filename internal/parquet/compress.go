package parquet

import (
	"sync"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/zstd"
)

const (
	// Below tinyPage nothing is gained by compressing, and below smallPage by choosing how.
	tinyPage  = 48
	smallPage = 2 << 10

	// A column's first trial holds for firstTrialGap pages, and each later one for twice as many.
	firstTrialGap = 8
	maxTrialGap   = 64
	// maxDrift is how much worse than in its trial a page may compress before there is a new trial.
	maxDrift = 1.2

	// sizeAllowance is how much larger a file may get than if zstd searched every page for matches.
	sizeAllowance = 0.05
	// maxLoss is the most that a page may grow by, as a share of the bytes that then need no search.
	maxLoss = 0.25
	// minHuffmanGain is the share of a page that Huffman coding must save to be run at all.
	minHuffmanGain = 0.03
)

// compressor is the working memory for one page. Writers share them, so an open writer costs none.
type compressor struct {
	encoder *zstd.Encoder
	huffman huff0.Scratch

	searched, direct, literals []byte
	breaks                     []int
}

var compressors = sync.Pool{New: func() any {
	// These options are valid, so there is no error.
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithEncoderCRC(false), zstd.WithWindowSize(512<<10), zstd.WithLowerEncoderMem(true), zstd.WithAllLitEntropyCompression(true))
	return &compressor{encoder: encoder, huffman: huff0.Scratch{Reuse: huff0.ReusePolicyNone}}
}}

func getCompressor() *compressor {
	z, _ := compressors.Get().(*compressor)
	return z
}

// search is ordinary zstd, which spends most of its time looking for matches.
func (z *compressor) search(body []byte) []byte {
	if len(body) < tinyPage {
		return z.frame(page{body: body}, false)
	}
	z.searched = z.encoder.EncodeAll(body, z.searched[:0])
	return z.searched
}

// sizeBudget is the bytes by which a file may still grow to save time.
type sizeBudget struct{ spare float64 }

// packing chooses, for one column, between searching a page and writing its frame directly,
// which is several times faster. Now and then it tries both, and in between it goes by those sizes.
type packing struct {
	budget *sizeBudget
	// searched and direct are the sizes in the last trial, as shares of the page.
	searched, direct float64
	huffman          bool
	untilTrial, gap  int
}

// plan is how one page is to be compressed. The zero plan searches.
type plan struct {
	direct, huffman bool
	// expected is the size of the direct frame, going by the last trial.
	expected float64
}

// forget calls for a trial, since the pages are about to look different.
func (p *packing) forget() { p.untilTrial, p.gap = 0, 0 }

func (p *packing) trialIsDue(page page) bool { return p.untilTrial == 0 && len(page.body) >= smallPage }

// plan decides on a page for which no trial is due, and charges the budget.
func (p *packing) plan(page page) plan {
	if len(page.body) < smallPage {
		return plan{}
	}
	p.untilTrial--
	size, loss := float64(len(page.body)), p.direct-p.searched
	p.budget.spare += sizeAllowance * p.searched * size
	if loss > sizeAllowance*p.searched && (loss > maxLoss || loss*size > p.budget.spare) {
		return plan{}
	}
	p.budget.spare -= loss * size
	return plan{direct: true, huffman: p.huffman, expected: p.direct * size}
}

// compress follows a plan, unless the page turns out unlike the trial's. The frame is valid until z is used again.
func (z *compressor) compress(page page, plan plan) (frame []byte, drifted bool) {
	if plan.direct {
		if frame = z.frame(page, plan.huffman); float64(len(frame)) <= maxDrift*plan.expected {
			return frame, false
		}
	}
	return z.search(page.body), plan.direct
}

// try compresses a page both ways, and gives the smaller frame.
func (p *packing) try(z *compressor, page page) []byte {
	p.gap = min(max(firstTrialGap, 2*p.gap), maxTrialGap)
	p.untilTrial = p.gap
	stored := len(z.frame(page, false))
	searched, direct := z.search(page.body), z.frame(page, true)
	size := float64(len(page.body))
	p.searched, p.direct = float64(len(searched))/size, float64(len(direct))/size
	if p.huffman = float64(len(direct)) < (1-minHuffmanGain)*float64(stored); !p.huffman {
		p.direct = float64(stored) / size
	}
	best := searched
	if len(direct) < len(searched) {
		best = direct
	}
	p.budget.spare += (1+sizeAllowance)*float64(len(searched)) - float64(len(best))
	return best
}
