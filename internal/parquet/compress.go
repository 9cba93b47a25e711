package parquet

import (
	"sync"

	"tarn/internal/parquet/zstdframe"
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

	// sizeAllowance is how much larger a file may get than if every page were searched thoroughly.
	sizeAllowance = 0.05
)

// shortcuts are the methods that save time, with the terms on which a page gets one that costs more than its own allowance.
var shortcuts = [...]struct {
	// maxLoss is what the page may grow by, as a share of its uncompressed size.
	maxLoss float64
	// reserve is how many times over the file must have that to spare, which leaves the budget to the better bargains.
	reserve float64
}{
	zstdframe.Stored:  {maxLoss: 0, reserve: 1},
	zstdframe.Huffman: {maxLoss: 0.25, reserve: 4},
	zstdframe.Quick:   {maxLoss: 0.1, reserve: 1},
}

// compressor is the working memory for one page. Writers share them, so an open writer costs none.
type compressor struct {
	encoder      zstdframe.Encoder
	frame, spare []byte
}

var compressors = sync.Pool{New: func() any { return &compressor{} }}

func getCompressor() *compressor {
	z, _ := compressors.Get().(*compressor)
	return z
}

// plan is how one page is to be compressed.
type plan struct {
	method zstdframe.Method
	// expected is the size of a shortcut's frame, going by the last trial, or 0.
	expected float64
}

// usualPlan is for a page that no trial speaks for.
func usualPlan(page zstdframe.Page) plan {
	if len(page.Body) < tinyPage {
		return plan{method: zstdframe.Stored}
	}
	return plan{method: zstdframe.Thorough}
}

// compress follows a plan, unless the page turns out unlike the trial's. The frame is valid until z is used again.
func (z *compressor) compress(page zstdframe.Page, plan plan) (frame []byte, drifted bool) {
	z.frame = z.encoder.Append(z.frame[:0], page, plan.method)
	if drifted = plan.expected > 0 && float64(len(z.frame)) > maxDrift*plan.expected; drifted {
		z.frame = z.encoder.Append(z.frame[:0], page, zstdframe.Thorough)
	}
	return z.frame, drifted
}

// sizeBudget is the bytes by which a file may still grow to save time.
type sizeBudget struct{ spare float64 }

// packing chooses how one column's pages are compressed: the fastest way that the file's size
// allows. Now and then it tries them on a page, and in between it goes by those sizes.
type packing struct {
	budget *sizeBudget
	// shares are the sizes in the last trial, as shares of the page.
	shares          [zstdframe.Methods]float64
	untilTrial, gap int
}

// forget calls for a trial, since the pages are about to look different.
func (p *packing) forget() { *p = packing{budget: p.budget} }

// pageBytes is the size at which to cut a page. Text that is mostly repeats gets more room to find them in.
func (p *packing) pageBytes() int {
	if p.shares[zstdframe.Huffman] > 3*p.shares[zstdframe.Thorough] {
		return repetitivePageBytes
	}
	return pageBytes
}

func (p *packing) trialIsDue(page zstdframe.Page) bool {
	return p.untilTrial == 0 && len(page.Body) >= smallPage
}

func (p *packing) loss(method zstdframe.Method) float64 {
	return p.shares[method] - p.shares[zstdframe.Thorough]
}

func (p *packing) allowance() float64 { return sizeAllowance * p.shares[zstdframe.Thorough] }

// plan decides on a page for which no trial is due, and charges the budget.
func (p *packing) plan(page zstdframe.Page) plan {
	if len(page.Body) < smallPage {
		return usualPlan(page)
	}
	p.untilTrial--
	size := float64(len(page.Body))
	p.budget.spare += p.allowance() * size
	for method := range zstdframe.Thorough {
		loss, terms := p.loss(method), shortcuts[method]
		// What Huffman coding saves is cheap, and pays for the shortcuts of other columns.
		if method == zstdframe.Stored && p.shares[zstdframe.Huffman] < (1-sizeAllowance)*p.shares[method] {
			continue
		}
		if loss <= p.allowance() || loss <= terms.maxLoss && terms.reserve*loss*size <= p.budget.spare {
			p.budget.spare -= loss * size
			return plan{method: method, expected: p.shares[method] * size}
		}
	}
	return usualPlan(page)
}

// try compresses a page in each way that could be chosen, and gives the smallest frame.
func (p *packing) try(z *compressor, page zstdframe.Page) []byte {
	p.gap = min(max(firstTrialGap, 2*p.gap), maxTrialGap)
	p.untilTrial = p.gap
	size := float64(len(page.Body))
	z.frame = z.encoder.Append(z.frame[:0], page, zstdframe.Thorough)
	p.shares[zstdframe.Thorough] = float64(len(z.frame)) / size
	p.budget.spare += (1 + sizeAllowance) * float64(len(z.frame))
	for method := range zstdframe.Thorough {
		if method == zstdframe.Quick && p.loss(zstdframe.Huffman) <= p.allowance() {
			p.shares[method] = p.shares[zstdframe.Huffman]
			break
		}
		z.spare = z.encoder.Append(z.spare[:0], page, method)
		if p.shares[method] = float64(len(z.spare)) / size; len(z.spare) < len(z.frame) {
			z.frame, z.spare = z.spare, z.frame
		}
	}
	p.budget.spare -= float64(len(z.frame))
	return z.frame
}
