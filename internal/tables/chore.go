package tables

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"tarn/internal/guard"
	"tarn/internal/lake"
)

const (
	firstChoreBackoff = 250 * time.Millisecond
	maxChoreBackoff   = 15 * time.Second
)

// chore is work beside ingestion that is done at the start, when woken, and now and then.
type chore struct {
	name string
	do   func(context.Context) error
	// gap is the least time between two rounds, and period the most.
	gap, period time.Duration
	// outcome, if set, hears of each success, and of each fault once faults have lasted for the patience.
	outcome func(context.Context, error)
	woken   chan struct{}
}

func (c *chore) wake() {
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

func (c *chore) run(ctx context.Context, patience time.Duration, logger *slog.Logger) {
	var failingSince time.Time
	var backoff time.Duration
	var logged bool
	for {
		err := guard.Call(func() error { return c.do(ctx) })
		if ctx.Err() != nil || errors.Is(err, lake.ErrClosed) {
			return
		}
		if err != nil && backoff == 0 {
			failingSince, logged = time.Now(), false
		}
		// A fault that the next try mends is not worth a line, and one that lasts needs only one.
		if _, panicked := errors.AsType[*guard.PanicError](err); err != nil && !logged && (panicked || backoff > 0) {
			logged = true
			c.log(logger, err)
		}
		if c.outcome != nil && (err == nil || time.Since(failingSince) >= patience) {
			c.outcome(ctx, err)
		}
		if err != nil {
			backoff = min(max(2*backoff, firstChoreBackoff), maxChoreBackoff)
			sleep(ctx, backoff)
			continue
		}
		backoff = 0
		sleep(ctx, c.gap)
		select {
		case <-c.woken:
		case <-time.After(c.period - rand.N(c.period/4)):
		case <-ctx.Done():
			return
		}
	}
}

func (c *chore) log(logger *slog.Logger, err error) {
	if panicked, ok := errors.AsType[*guard.PanicError](err); ok {
		logger = logger.With("stack", panicked.Stack)
	}
	logger.Warn(c.name+" failed and will be retried", "error", err)
}
