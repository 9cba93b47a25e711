package catalogs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"
)

const (
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 15 * time.Second
	// recheckPeriod is how soon a change that someone else makes in a catalog is noticed, if no commit comes first.
	recheckPeriod = time.Minute
	maxGap        = 10 * time.Second
)

// errNotYet asks for another pass soon, and is no failure.
var errNotYet = errors.New("not yet")

// loop repeats a pass: at the start, when woken, now and then, and with backoff after an error.
type loop struct {
	// gap is the least time between passes, which gathers many commits into one sync.
	gap    time.Duration
	logger *slog.Logger
	// woken waits for the gap or the backoff to end; hurried does not.
	woken, hurried chan struct{}
}

func newLoop(commitInterval time.Duration, logger *slog.Logger) *loop {
	return &loop{
		gap: min(max(commitInterval, firstBackoff), maxGap), logger: logger,
		woken: make(chan struct{}, 1), hurried: make(chan struct{}, 1),
	}
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

func (l *loop) wake()  { signal(l.woken) }
func (l *loop) hurry() { signal(l.hurried) }

// run tells failed of an error only once it has lasted, so that a hiccup never reaches the log.
func (l *loop) run(ctx context.Context, pass func(context.Context) error, failed func(context.Context, error)) {
	var tries, failures int
	var failingSince time.Time
	for {
		if failures == 0 {
			failingSince = time.Now()
		}
		err := guard(ctx, pass)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			tries, failures = 0, 0
			if !l.wait(ctx, l.gap, nil) {
				l.wait(ctx, recheckPeriod-rand.N(recheckPeriod/4), l.woken)
			}
			continue
		}
		if tries++; errors.Is(err, errNotYet) {
			failures = 0
		} else {
			if failures++; failures == 1 {
				l.logger.Warn("catalog sync failed and will be retried", "error", err)
			}
			lasting := time.Since(failingSince) >= max(l.gap, time.Second) || errors.Is(err, ErrRefused)
			if failures > 1 && lasting || errors.Is(err, context.DeadlineExceeded) {
				failed(ctx, err)
			}
		}
		backoff := min(firstBackoff<<min(tries-1, 10), maxBackoff)
		l.wait(ctx, backoff-rand.N(backoff/4), nil)
	}
}

// wait reports whether it was cut short.
func (l *loop) wait(ctx context.Context, limit time.Duration, woken <-chan struct{}) bool {
	select {
	case <-time.After(limit):
		return false
	case <-woken:
	case <-l.hurried:
	case <-ctx.Done():
	}
	return true
}

// guard keeps a catalog's odd answer from stopping the worker.
func guard(ctx context.Context, pass func(context.Context) error) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("internal error: %v", recovered)
		}
	}()
	return pass(ctx)
}
