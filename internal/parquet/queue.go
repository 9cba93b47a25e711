package parquet

import (
	"cmp"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tarn/internal/guard"
	"tarn/internal/parquet/zstdframe"
)

const (
	// maxQueuedBytes is how many bytes of pages wait before they are compressed.
	maxQueuedBytes = 2 << 20
	// bytesPerHelper is the least work that is worth waking another core for.
	bytesPerHelper = 256 << 10
	maxHelpers     = 3
)

// queuedPage is a page on its way through compression.
type queuedPage struct {
	zstdframe.Page
	chunk                 *chunk
	kind, count, encoding int
	packing               *packing
	plan                  plan
	// lent says that Values is the chunk's buffer, which saves a copy. The page's own waits in own.
	lent bool
	own  []byte

	framed     []byte // nil until compressed
	headerSize int
	drifted    bool
}

// Pages are reused for their buffers.
var queuedPages = sync.Pool{New: func() any { return &queuedPage{} }}

func newQueuedPage(c *chunk, kind, count int, packing *packing) *queuedPage {
	p, _ := queuedPages.Get().(*queuedPage)
	p.chunk, p.kind, p.count, p.encoding, p.packing = c, kind, count, encodingPlain, packing
	return p
}

// pageQueue gathers pages so that several cores can compress them, which is most of the
// work of writing. All choices are made beforehand, so a file is the same on any number of cores.
type pageQueue struct {
	pages []*queuedPage
	bytes int
}

func (q *pageQueue) add(p *queuedPage) {
	q.pages = append(q.pages, p)
	q.bytes += p.Size()
}

// drain compresses the pages and hands them to their chunks, in order.
func (q *pageQueue) drain() error {
	if len(q.pages) == 0 {
		return nil
	}
	var taken atomic.Int64
	work := guard.Func(func() error {
		z := getCompressor()
		for i := taken.Add(1); i <= int64(len(q.pages)); i = taken.Add(1) {
			if p := q.pages[i-1]; p.framed == nil {
				var compressed []byte
				compressed, p.drifted = z.compress(p.Page, p.plan)
				p.frame(compressed)
			}
		}
		compressors.Put(z)
		return nil
	})
	var helpers errgroup.Group
	for range min(q.bytes/bytesPerHelper, len(q.pages)-1, runtime.GOMAXPROCS(0)-1, maxHelpers) {
		helpers.Go(work)
	}
	if err := cmp.Or(work(), helpers.Wait()); err != nil {
		return err
	}
	for _, p := range q.pages {
		p.chunk.keep(p)
		if cap(p.Head)+cap(p.Values) <= maxQueuedBytes {
			*p = queuedPage{Page: zstdframe.Page{Head: p.Head[:0], Values: p.Values[:0]}}
			queuedPages.Put(p)
		}
	}
	clear(q.pages)
	q.pages, q.bytes = q.pages[:0], 0
	return nil
}
