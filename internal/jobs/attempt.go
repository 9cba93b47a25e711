package jobs

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"tarn/domain"
	"tarn/events"
	"tarn/projections"
)

// ErrClaimLost means that another worker has taken the job over, or that it has ended.
var ErrClaimLost = errors.New("the job is no longer this worker's")

// recordedRetries bounds what a long outage adds to the log. Later tries go on unrecorded.
const recordedRetries = 5

// Attempt is one try at a job.
type Attempt struct {
	// Job is the job as this worker claimed it.
	Job    *domain.Job
	Number int
	Logger *slog.Logger
	// Finding is the event from LookFirst, on the attempt that directly follows its append. That append is as good as a Recheck.
	Finding domain.Claim

	runner  *Runner
	claimed bool
}

// Recheck returns a linearizable state, or ErrClaimLost. Call it before each
// change to a system that cannot fence a stale worker.
func (a *Attempt) Recheck(ctx context.Context) (*projections.State, error) {
	state, err := a.runner.projection.Sync(ctx)
	if err != nil {
		return nil, err
	}
	return state, a.checkClaim(state)
}

func (a *Attempt) checkClaim(state *projections.State) error {
	if job := state.JobAt(a.Job.Sequence); job.State.Final() || job.Claim != a.Job.Claim {
		return ErrClaimLost
	}
	return nil
}

// Record appends an event about the job's resource, and leaves the job running.
func (a *Attempt) Record(ctx context.Context, event domain.Event) error {
	_, err := a.append(ctx, event, domain.JobProgress{})
	return err
}

func (a *Attempt) append(ctx context.Context, event domain.Event, progress domain.JobProgress) (*projections.State, error) {
	projection := a.runner.projection
	return projection.Append(ctx, projection.Current(), func(state *projections.State) (*events.Message, error) {
		message := &events.Message{Resource: a.Job.Target, Actor: a.Job.Actor, Job: a.Job.ID, Progress: progress, Change: event}
		return message, a.checkClaim(state)
	})
}

func (a *Attempt) end(ctx context.Context, state domain.JobState, event domain.Event, cause error) error {
	if event == nil {
		event = domain.JobEnded{}
	}
	progress := domain.JobProgress{State: state, Attempt: a.Number}
	if cause != nil {
		progress.Error = summary(cause)
	}
	if _, err := a.append(ctx, event, progress); err != nil {
		return err
	}
	a.Logger.Debug("job ended", "state", state, "error", progress.Error)
	return nil
}

const maxErrorLength = 4000

func summary(err error) string {
	text := []rune(err.Error())
	return string(text[:min(len(text), maxErrorLength)])
}

// drive takes a job to its end. It gives up when the claim is lost, when the log
// is away, or when the worker stops, which it notices only between attempts.
func (r *Runner) drive(ctx context.Context, job *domain.Job) error {
	a := &Attempt{Job: job, Number: job.Attempts + 1, Logger: r.logger.With("job", job.ID, "type", job.Type), runner: r}
	if contested, ok := job.Command.(domain.Contested); ok && job.Contest != nil {
		return a.end(ctx, domain.JobFailed, contested.Rejected(job.Contest.Error()), job.Contest)
	}
	work, known := r.handlers[job.Type]
	if !known {
		return errors.New("this worker has no handler for " + job.Type)
	}
	for ; ; a.Number++ {
		retry, err := a.try(ctx, work)
		if !retry || err != nil {
			return err
		}
		newer, err := a.backOff(ctx)
		if err != nil {
			return err
		}
		if newer != nil {
			return a.end(ctx, domain.JobSuperseded, nil, errors.New("superseded by job "+newer.ID))
		}
	}
}

// claim takes the job, unless this worker has done so or the work needs no claim.
func (a *Attempt) claim(ctx context.Context, work handler) error {
	if a.Finding = nil; a.claimed || work.instant {
		return nil
	}
	worker := a.runner.id
	if work.look != nil && a.Job.Claim == 0 {
		a.Finding = work.look(ctx, a.Job.Command, worker)
	}
	event := cmp.Or[domain.Claim](a.Finding, domain.JobStarted{Worker: worker})
	state, err := a.append(ctx, event, domain.JobProgress{State: domain.JobRunning, Attempt: a.Number})
	if err != nil {
		return err
	}
	if a.Job = state.JobAt(a.Job.Sequence); a.Job.Worker != worker || a.Job.State.Final() {
		return ErrClaimLost
	}
	a.claimed = true
	return nil
}

func (a *Attempt) try(stop context.Context, work handler) (retry bool, err error) {
	r := a.runner
	if err := r.slots.Acquire(stop, 1); err != nil {
		return false, err
	}
	defer r.slots.Release(1)
	// Only now, so that no wait for a slot comes between a finding and the work that rests on it.
	if err := a.claim(stop, work); err != nil {
		return false, err
	}
	ctx, cancel := withGrace(stop, r.config.ShutdownGrace)
	defer cancel()
	workCtx, cancelWork := context.WithTimeout(ctx, r.config.AttemptTimeout)
	defer cancelWork()

	event, cause := work.call(workCtx, a)
	switch {
	case cause == nil:
		return false, a.end(ctx, domain.JobSucceeded, event, nil)
	case isPermanent(cause):
		return false, a.end(ctx, domain.JobFailed, event, cause)
	case errors.Is(cause, ErrClaimLost) || ctx.Err() != nil:
		return false, cause
	}
	a.Logger.Warn("job will be retried", "attempt", a.Number, "error", cause)
	r.retries.Add(1)
	if job := r.projection.Current().JobAt(a.Job.Sequence); len(job.Failures) < recordedRetries || job.State != domain.JobRetrying {
		_, err = a.append(ctx, domain.JobRetried{}, domain.JobProgress{State: domain.JobRetrying, Attempt: a.Number, Error: summary(cause)})
	}
	return true, err
}

// withGrace returns a context that ends some time after stop does.
func withGrace(stop context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	release := context.AfterFunc(stop, func() { time.AfterFunc(grace, cancel) })
	return ctx, func() { release(); cancel() }
}

// backOff waits before the next attempt, or returns the newer job that makes it pointless.
func (a *Attempt) backOff(ctx context.Context) (*domain.Job, error) {
	config := a.runner.config
	delay := min(config.MaxBackoff, config.FirstBackoff<<min(a.Number-1, 20))
	due := time.After(delay/2 + rand.N(delay/2+1))
	for {
		state, changed := a.runner.projection.WatchResource(a.Job.Target)
		if err := a.checkClaim(state); err != nil {
			return nil, err
		}
		for newer := range state.OpenJobs(a.Job.Target) {
			command, ok := newer.Command.(domain.Superseding)
			if ok && newer.Sequence > a.Job.Sequence && newer.Contest == nil && command.Supersedes(a.Job.Command) {
				return newer, nil
			}
		}
		select {
		case <-changed:
		case <-due:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
