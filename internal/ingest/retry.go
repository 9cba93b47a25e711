package ingest

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"tarn/domain"
	"tarn/internal/guard"
	"tarn/internal/lake"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 8 * time.Second
	// failureDoubt keeps a broker that has not yet heard of a new topic or grant from failing a table.
	failureDoubt = 2 * time.Second
)

// Troubles hears of faults and their end.
type Troubles interface {
	// Failed reports a fault that needs a person. After an error it is reported again.
	Failed(ctx context.Context, failure domain.TableFailure) error
	// Outage reports a passing fault that has lasted.
	Outage(ctx context.Context, cause error)
	// Healthy reports that work is getting done.
	Healthy(ctx context.Context)
}

// Retrier repeats work that fails, and reports the faults that last.
type Retrier struct {
	Troubles Troubles
	Patience time.Duration
	Logger   *slog.Logger

	since   time.Time
	backoff time.Duration
}

// Run calls work until it succeeds, and reports whether it did. It gives up when
// stop is closed, ctx ends, or the table is suspended or deleted.
func (r *Retrier) Run(ctx context.Context, stop <-chan struct{}, work func() error) bool {
	for {
		err := guard.Call(work)
		if err == nil {
			return true
		}
		if ctx.Err() != nil || errors.Is(err, errStopped) || errors.Is(err, lake.ErrClosed) || r.report(ctx, err) {
			return false
		}
		r.backoff = min(max(2*r.backoff, firstBackoff), maxBackoff)
		if !pause(ctx, stop, r.backoff/2+rand.N(r.backoff/2)) {
			return false
		}
	}
}

func (r *Retrier) report(ctx context.Context, err error) (suspended bool) {
	if errors.Is(err, lake.ErrStale) || errors.Is(err, errReadAgain) {
		r.Logger.Info("reading again from the last commit", "cause", err)
		return false
	}
	if r.since.IsZero() {
		r.since = time.Now()
	}
	if panicked, ok := errors.AsType[*guard.PanicError](err); ok {
		r.Logger.Error("table panicked", "panic", panicked.Value, "stack", panicked.Stack)
	} else {
		r.Logger.Warn("table stopped by a fault", "error", err)
	}
	failure, lasted := FailureOf(err), time.Since(r.since)
	switch {
	case failure == nil && lasted >= r.Patience:
		r.Troubles.Outage(ctx, err)
	case failure != nil && (failure.Suspends || lasted >= min(failureDoubt, r.Patience)):
		return r.Troubles.Failed(ctx, *failure) == nil && failure.Suspends
	}
	return false
}

func (r *Retrier) healthy(ctx context.Context) {
	r.since, r.backoff = time.Time{}, 0
	r.Troubles.Healthy(ctx)
}

// pause reports whether the whole time passed.
func pause(ctx context.Context, stop <-chan struct{}, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-stop:
	case <-ctx.Done():
	}
	return false
}
