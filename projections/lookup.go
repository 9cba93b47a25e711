package projections

import (
	"context"
	"sync"
)

// sharedLookup lets concurrent readers share one question to the log's leader.
// A reader never joins a look-up that is under way, since its answer may
// predate a write that the reader has already seen acknowledged.
type sharedLookup struct {
	lookUp func(context.Context) (uint64, error)

	mu      sync.Mutex
	running bool
	next    *lookupResult
}

type lookupResult struct {
	done     chan struct{}
	sequence uint64
	err      error
}

func (l *sharedLookup) get(ctx context.Context) (uint64, error) {
	l.mu.Lock()
	if l.next == nil {
		l.next = &lookupResult{done: make(chan struct{})}
	}
	result := l.next
	if !l.running {
		l.running = true
		go l.serve(context.WithoutCancel(ctx))
	}
	l.mu.Unlock()
	select {
	case <-result.done:
		return result.sequence, result.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// serve ends as soon as nobody is waiting; each look-up has its own timeout.
func (l *sharedLookup) serve(ctx context.Context) {
	for {
		l.mu.Lock()
		result := l.next
		l.next, l.running = nil, result != nil
		l.mu.Unlock()
		if result == nil {
			return
		}
		result.sequence, result.err = l.lookUp(ctx)
		close(result.done)
	}
}
