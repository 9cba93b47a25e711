package parquet

import (
	"cmp"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"tarn/internal/guard"
	"tarn/internal/parquet/zstdframe"
)

const (
	// maxQueuedBytes is how many bytes of pages may wait to be compressed.
	maxQueuedBytes = 2 << 20
	// bytesPerHelper is the work that is worth waking one more core for.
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

// pageQueue has other cores compress pages, which is most of the work of writing, while the next are
// encoded. All choices are made beforehand and take effect at fixed points, so a file is the same on any number of cores.
type pageQueue struct {
	pages []*queuedPage
	bytes int
	sent  []*pageSet
}

// pageSet is pages being compressed. Its helpers touch nothing else, so a writer that is dropped need not wait for them.
type pageSet struct {
	pages   []*queuedPage
	bytes   int
	taken   atomic.Int64
	helpers errgroup.Group
}

func (q *pageQueue) add(p *queuedPage) {
	q.pages = append(q.pages, p)
	q.bytes += p.Size()
}

// heldBytes is the size of the pages that their chunks do not have yet.
func (q *pageQueue) heldBytes() int {
	held := q.bytes
	for _, set := range q.sent {
		held += set.bytes
	}
	return held
}

// send starts on the queued pages, and then waits until no more than this many bytes are under way.
func (q *pageQueue) send(limit int) error {
	if len(q.pages) > 0 {
		set := &pageSet{pages: q.pages, bytes: q.bytes}
		q.pages, q.bytes, q.sent = nil, 0, append(q.sent, set)
		for range min(1+set.bytes/bytesPerHelper, len(set.pages), runtime.GOMAXPROCS(0)-1, maxHelpers) {
			set.helpers.Go(guard.Func(set.compress))
		}
	}
	for len(q.sent) > 0 && (limit == 0 || q.heldBytes() > limit) {
		if err := q.sent[0].collect(); err != nil {
			return err
		}
		q.sent = slices.Delete(q.sent, 0, 1)
	}
	return nil
}

// collect helps to compress the pages, and hands them to their chunks, in order.
func (s *pageSet) collect() error {
	if err := cmp.Or(guard.Call(s.compress), s.helpers.Wait()); err != nil {
		return err
	}
	for _, p := range s.pages {
		p.chunk.keep(p)
		if cap(p.Head)+cap(p.Values) <= maxQueuedBytes {
			*p = queuedPage{Page: zstdframe.Page{Head: p.Head[:0], Values: p.Values[:0]}}
			queuedPages.Put(p)
		}
	}
	return nil
}

func (s *pageSet) compress() error {
	z := getCompressor()
	for i := s.taken.Add(1); i <= int64(len(s.pages)); i = s.taken.Add(1) {
		if p := s.pages[i-1]; p.framed == nil {
			var compressed []byte
			compressed, p.drifted = z.compress(p.Page, p.plan)
			p.frame(compressed)
		}
	}
	compressors.Put(z)
	return nil
}
