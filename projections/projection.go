package projections

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/domain"
	"tarn/events"
)

const (
	retryPause = time.Second
	// catchUpTimeout bounds the wait for a message that the log is known to hold.
	catchUpTimeout = 15 * time.Second
	// foldAhead is how many decoded messages may wait, and the most that are folded while readers do.
	foldAhead = 256
)

// Projection keeps a State up to date with the log.
type Projection struct {
	log    *events.Log
	logger *slog.Logger
	end    sharedLookup

	mu       sync.Mutex
	working  *State
	snapshot *State // of working; nil when stale
	// Each channel is closed by the next message that concerns it.
	reached        map[uint64]chan struct{}
	kindChange     map[domain.Kind]chan struct{}
	resourceChange map[domain.Ref]chan struct{}
}

// New returns an empty projection. Run fills it.
func New(log *events.Log, logger *slog.Logger) *Projection {
	return &Projection{
		log: log, logger: logger, end: sharedLookup{lookUp: log.LastSequence}, working: newState(),
		reached: map[uint64]chan struct{}{}, kindChange: map[domain.Kind]chan struct{}{}, resourceChange: map[domain.Ref]chan struct{}{},
	}
}

// Run follows the log until ctx ends. It fails only on a message that it cannot read.
func (p *Projection) Run(ctx context.Context) error {
	return outlast(ctx, p.logger, func() error { return p.follow(ctx) })
}

// follow decodes in one goroutine and folds in another.
func (p *Projection) follow(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	decoded := make(chan *events.Message, foldAhead)
	group.Go(func() error {
		defer close(decoded)
		for message, err := range p.log.Replay(ctx, p.Current().Sequence()) {
			if err != nil {
				return err
			}
			select {
			case decoded <- message:
			case <-ctx.Done():
				return nil
			}
		}
		return nil
	})
	group.Go(func() error {
		var batch []*events.Message
		for message := range decoded {
			batch = append(batch[:0], message)
			for range len(decoded) {
				batch = append(batch, <-decoded)
			}
			if err := p.apply(batch...); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// outlast calls follow again for as long as it fails because NATS is away.
func outlast(ctx context.Context, logger *slog.Logger, follow func() error) error {
	for {
		err := follow()
		if !errors.Is(err, events.ErrUnavailable) {
			return err
		}
		logger.Warn("waiting for NATS", "error", err)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(retryPause):
		}
	}
}

// apply folds messages under one lock, so that all the readers whom they wake share one snapshot.
func (p *Projection) apply(messages ...*events.Message) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, message := range messages {
		before := p.working.sequence
		if err := p.working.fold(message); err != nil {
			return err
		}
		p.snapshot = nil
		// A stream's sequences can skip.
		for sequence := before + 1; sequence <= message.Sequence; sequence++ {
			wake(p.reached, sequence)
		}
		wake(p.kindChange, message.Resource.Kind)
		wake(p.resourceChange, message.Resource)
	}
	return nil
}

func wake[K comparable](channels map[K]chan struct{}, key K) {
	if channel, waiting := channels[key]; waiting {
		close(channel)
		delete(channels, key)
	}
}

func listen[K comparable](channels map[K]chan struct{}, key K) <-chan struct{} {
	if channels[key] == nil {
		channels[key] = make(chan struct{})
	}
	return channels[key]
}

func (p *Projection) currentLocked() *State {
	if p.snapshot == nil {
		p.snapshot = p.working.clone()
	}
	return p.snapshot
}

// Current returns the state as far as it has been folded, which may be behind the log.
func (p *Projection) Current() *State {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.currentLocked()
}

// WatchKind returns the current state, and a channel that the next message of this kind of resource closes.
func (p *Projection) WatchKind(kind domain.Kind) (*State, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.currentLocked(), listen(p.kindChange, kind)
}

// WatchResource is WatchKind for the messages of one resource.
func (p *Projection) WatchResource(ref domain.Ref) (*State, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.currentLocked(), listen(p.resourceChange, ref)
}

// Sync returns a state that holds every message stored before the call: a linearizable read.
func (p *Projection) Sync(ctx context.Context) (*State, error) {
	sequence, err := p.end.get(ctx)
	if err != nil {
		return nil, err
	}
	return p.Reach(ctx, sequence)
}

// Reach returns a state that holds the stored message with this sequence.
func (p *Projection) Reach(ctx context.Context, sequence uint64) (*State, error) {
	p.mu.Lock()
	if p.working.sequence >= sequence {
		defer p.mu.Unlock()
		return p.currentLocked(), nil
	}
	reached := listen(p.reached, sequence)
	p.mu.Unlock()
	select {
	case <-reached:
		return p.Current(), nil
	case <-time.After(catchUpTimeout):
		return nil, fmt.Errorf("%w: read to message %d of %d", events.ErrUnavailable, p.Current().Sequence(), sequence)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// AwaitJob returns the state once the job has ended, or as it stands when ctx does.
func (p *Projection) AwaitJob(ctx context.Context, job *domain.Job) *State {
	for {
		state, changed := p.WatchResource(job.Target)
		if latest := state.JobAt(job.Sequence); latest != nil && latest.State.Final() {
			return state
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return p.Current()
		}
	}
}
