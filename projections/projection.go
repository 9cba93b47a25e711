package projections

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"tarn/domain"
	"tarn/events"
)

const (
	retryPause = time.Second
	// catchUpTimeout bounds the wait for a message that the log is known to hold.
	catchUpTimeout = 15 * time.Second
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
	anyChange      chan struct{}
	kindChange     map[domain.Kind]chan struct{}
	resourceChange map[domain.Ref]chan struct{}
}

// New returns an empty projection. Run fills it.
func New(log *events.Log, logger *slog.Logger) *Projection {
	return &Projection{
		log: log, logger: logger, end: sharedLookup{lookUp: log.LastSequence}, working: newState(),
		kindChange: map[domain.Kind]chan struct{}{}, resourceChange: map[domain.Ref]chan struct{}{},
	}
}

// Run follows the log until ctx ends. It fails only on a message that it cannot read.
func (p *Projection) Run(ctx context.Context) error {
	return outlast(ctx, p.logger, func() error {
		for message, err := range p.log.Replay(ctx, p.Current().Sequence()) {
			if err == nil {
				err = p.apply(message)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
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

func (p *Projection) apply(message *events.Message) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.working.fold(message); err != nil {
		return err
	}
	p.snapshot = nil
	if p.anyChange != nil {
		close(p.anyChange)
		p.anyChange = nil
	}
	wake(p.kindChange, message.Resource.Kind)
	wake(p.resourceChange, message.Resource)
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

// Watch returns the current state, and a channel that closes when there is a later one.
func (p *Projection) Watch() (*State, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.anyChange == nil {
		p.anyChange = make(chan struct{})
	}
	return p.currentLocked(), p.anyChange
}

// WatchKind is Watch for the messages of one kind of resource.
func (p *Projection) WatchKind(kind domain.Kind) (*State, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.currentLocked(), listen(p.kindChange, kind)
}

// WatchResource is Watch for the messages of one resource.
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
	if state := p.Current(); state.Sequence() >= sequence {
		return state, nil
	}
	timeout := time.After(catchUpTimeout)
	for {
		state, changed := p.Watch()
		if state.Sequence() >= sequence {
			return state, nil
		}
		select {
		case <-changed:
		case <-timeout:
			return nil, fmt.Errorf("%w: read to message %d of %d", events.ErrUnavailable, state.Sequence(), sequence)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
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
