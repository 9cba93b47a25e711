// Package jobs runs accepted commands: one resource's in order and one at a
// time, with retries, on any number of workers.
package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tarn/domain"
)

const lookTimeout = time.Second

type handler struct {
	run func(context.Context, *Attempt, domain.Command) (domain.Event, error)
	// instant marks a handler with no effects, which needs no claim.
	instant bool
	// look is nil unless LookFirst has set it.
	look func(ctx context.Context, command domain.Command, worker string) domain.Claim
}

// Handle sets the work for commands of type C.
//
// work must be idempotent, and safe when it wakes late after another worker has
// taken over. It returns the event that ends the job, or nil. An error is retried
// with backoff, unless it is Permanent: then the job fails, with the event if there is one.
func Handle[C domain.Command](r *Runner, work func(context.Context, *Attempt, C) (domain.Event, error)) {
	var zero C
	r.handlers[zero.Type()] = handler{run: func(ctx context.Context, attempt *Attempt, command domain.Command) (domain.Event, error) {
		typed, _ := command.(C)
		return work(ctx, attempt, typed)
	}}
}

// LookFirst spares commands of type C an append. Call it after Handle.
//
// look runs, for a second at most, before a job's first claim, so it must change nothing. It returns
// an event that both records what it found and claims the job for worker, or nil for a plain claim.
func LookFirst[C domain.Command](r *Runner, look func(ctx context.Context, command C, worker string) domain.Claim) {
	var zero C
	work := r.handlers[zero.Type()]
	work.look = func(ctx context.Context, command domain.Command, worker string) domain.Claim {
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		typed, _ := command.(C)
		return look(ctx, typed, worker)
	}
	r.handlers[zero.Type()] = work
}

// Confirm sets the event that ends commands of type C, which have no work beyond the log.
func Confirm[C domain.Command](r *Runner, outcome func(C) domain.Event) {
	var zero C
	r.handlers[zero.Type()] = handler{instant: true, run: func(_ context.Context, _ *Attempt, command domain.Command) (domain.Event, error) {
		typed, _ := command.(C)
		return outcome(typed), nil
	}}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks an error that trying again will not mend.
func Permanent(err error) error { return permanentError{err} }

func isPermanent(err error) bool {
	_, permanent := errors.AsType[permanentError](err)
	return permanent
}

// call keeps one handler's panic from stopping every other job.
func (h handler) call(ctx context.Context, attempt *Attempt) (event domain.Event, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			event, err = nil, fmt.Errorf("internal error: %v", recovered)
		}
	}()
	return h.run(ctx, attempt, attempt.Job.Command)
}
