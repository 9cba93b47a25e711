package ingest

import (
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

const maxWriterBytes = 64 << 20

// Budget is the memory that all of a worker's shards share. Half is for key indexes
// and an eighth for uncommitted rows. The rest is left to fetches, upkeep and the garbage collector.
type Budget struct {
	indexes  *semaphore.Weighted
	rowLimit int64
	rowBytes atomic.Int64
	holders  atomic.Int64
}

// NewBudget returns a budget of this many bytes.
func NewBudget(bytes int64) *Budget {
	return &Budget{indexes: semaphore.NewWeighted(bytes / 2), rowLimit: bytes / 8}
}

// RowBytes is the memory that uncommitted rows hold now.
func (b *Budget) RowBytes() int64 { return b.rowBytes.Load() }

// writerBytes lets a lone shard write one commit while it finishes the last, within the limit.
func (b *Budget) writerBytes() int { return int(min(maxWriterBytes, b.rowLimit/2)) }

// share is one shard's part of the memory for rows.
type share struct {
	budget *Budget
	held   int64
}

func (s *share) hold(bytes int) {
	switch {
	case s.held == 0 && bytes > 0:
		s.budget.holders.Add(1)
	case s.held > 0 && bytes == 0:
		s.budget.holders.Add(-1)
	}
	s.budget.rowBytes.Add(int64(bytes) - s.held)
	s.held = int64(bytes)
}

// excessive reports that memory is short and this shard has more than an equal part.
// Such a shard commits early, so that no shard ever waits for another.
func (s *share) excessive() bool {
	b := s.budget
	return b.rowBytes.Load() > b.rowLimit && s.held*b.holders.Load() > b.rowLimit
}
