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
	firstTrialGap = 64
	maxTrialGap   = 256
	// maxDrift is how much worse than in its trial a page may compress before there is a new trial.
	maxDrift = 1.2

	// sizeAllowance is how much larger a file may get than if every page were searched thoroughly.
	sizeAllowance = 0.04
	// bytePrice is the time that a byte of that allowance must save, in the units of costs.
	bytePrice = 15
)

// costs models each method's time, in nanoseconds of one machine, by the bytes that go in and come out.
var costs = [zstdframe.Methods]struct{ in, out float64 }{
	zstdframe.Stored:     {in: 0.1},
	zstdframe.Huffman:    {in: 1},
	zstdframe.WordStarts: {in: 0.7, out: 4},
	zstdframe.WordEnds:   {in: 0.7, out: 4},
	zstdframe.Thorough:   {in: 0.5, out: 20},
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
	if page.Size() < tinyPage {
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

// packing chooses how one kind of a column's pages are compressed: the best bargain of time and size that
// the file can afford. Now and then it tries them on a page, and in between it goes by those sizes.
type packing struct {
	budget *sizeBudget
	// shares are the sizes in the last trial, as shares of the page.
	shares          [zstdframe.Methods]float64
	untilTrial, gap int
}

// forget calls for a trial, since the pages have come to look different.
func (p *packing) forget() { *p = packing{budget: p.budget} }

// pageBytes is the size at which to cut a page. Text that is mostly repeats gets more room to find them in.
func (p *packing) pageBytes() int {
	if p.shares[zstdframe.Huffman] > 3*p.shares[zstdframe.Thorough] {
		return repetitivePageBytes
	}
	return pageBytes
}

func (p *packing) trialIsDue(page zstdframe.Page) bool {
	return p.untilTrial == 0 && page.Size() >= smallPage
}

// loss is what a method adds to a page, as a share of it. What one saves is kept, not spent on other columns.
func (p *packing) loss(method zstdframe.Method) float64 {
	return max(0, p.shares[method]-p.shares[zstdframe.Thorough])
}

func (p *packing) allowance() float64 { return sizeAllowance * p.shares[zstdframe.Thorough] }

// plan decides on a page for which no trial is due, and charges the budget.
func (p *packing) plan(page zstdframe.Page) plan {
	if page.Size() < smallPage {
		return usualPlan(page)
	}
	p.untilTrial--
	size := float64(page.Size())
	p.budget.spare += p.allowance() * size
	best := zstdframe.Thorough
	for method := range zstdframe.Thorough {
		affordable := p.loss(method) <= p.allowance() || p.loss(method)*size <= p.budget.spare
		if affordable && p.score(method) < p.score(best) {
			best = method
		}
	}
	if best == zstdframe.Thorough {
		return usualPlan(page)
	}
	p.budget.spare -= p.loss(best) * size
	return plan{method: best, expected: p.shares[best] * size}
}

// score weighs a method's time and size for each byte of a page. Lower is better.
func (p *packing) score(method zstdframe.Method) float64 {
	return costs[method].in + (costs[method].out+bytePrice)*p.shares[method]
}

// try compresses a page in each way that could be chosen, and gives the smallest frame.
func (p *packing) try(z *compressor, page zstdframe.Page) []byte {
	p.gap = min(max(firstTrialGap, 2*p.gap), maxTrialGap)
	p.untilTrial = p.gap
	size := float64(page.Size())
	z.frame = z.encoder.Append(z.frame[:0], page, zstdframe.Thorough)
	p.shares[zstdframe.Thorough] = float64(len(z.frame)) / size
	p.budget.spare += p.allowance() * size
	for method := range zstdframe.Thorough {
		if method == zstdframe.WordEnds && page.LittleEndian || method > zstdframe.Huffman && p.loss(zstdframe.Huffman) <= p.allowance() {
			p.shares[method] = 1
			continue
		}
		z.spare = z.encoder.Append(z.spare[:0], page, method)
		if p.shares[method] = float64(len(z.spare)) / size; len(z.spare) < len(z.frame) {
			z.frame, z.spare = z.spare, z.frame
		}
	}
	return z.frame
}
