package projections

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/oklog/ulid/v2"

	"tarn/domain"
	"tarn/events"
)

// NewID returns a ULID for a message or resource.
func NewID() string { return ulid.MustNew(ulid.Now(), rand.Reader).String() }

// Append stores the message that decide makes of a state, provided that its
// resource is still as decide saw it; otherwise it asks decide again with a
// newer state. decide returns nil when there is nothing to store. Append
// returns a state that holds the message, or the one that decide declined.
//
// The first state that decide sees is from, which may be stale.
func (p *Projection) Append(ctx context.Context, from *State, decide func(*State) (*events.Message, error)) (*State, error) {
	for state := from; ; {
		message, err := decide(state)
		if message == nil || err != nil {
			return state, err
		}
		if message.ID == "" {
			message.ID = NewID()
		}
		message.Time = time.Now()
		sequence, err := p.log.Append(ctx, message, state.LastSequence(message.Resource))
		if err == nil {
			return p.Reach(ctx, sequence)
		}
		if !errors.Is(err, events.ErrConflict) {
			return state, err
		}
		if state, err = p.Sync(ctx); err != nil {
			return nil, err
		}
	}
}

// Report appends an event that belongs to no job, such as a change of status.
// decide is given a linearizable state, and returns nil when the event is not
// due, or no longer.
func (p *Projection) Report(ctx context.Context, actor string, ref domain.Ref, decide func(*State) domain.Event) error {
	state, err := p.Sync(ctx)
	if err != nil {
		return err
	}
	_, err = p.Append(ctx, state, func(state *State) (*events.Message, error) {
		event := decide(state)
		if event == nil {
			return nil, nil
		}
		return &events.Message{Resource: ref, Actor: actor, Change: event}, nil
	})
	return err
}

// Submission is who sends a command, and under which job id.
type Submission struct {
	JobID string
	Actor string
	// Fingerprint identifies the request when JobID comes from an idempotency key.
	Fingerprint string
}

// Submit admits and appends the command that build makes of a state, and returns
// its job and a state that holds it. If the job already exists it returns that.
// When build returns no command there is no job.
func (p *Projection) Submit(ctx context.Context, from *State, submission Submission, build func(*State) (domain.Command, error)) (*domain.Job, *State, error) {
	state, err := p.Append(ctx, from, func(state *State) (*events.Message, error) {
		if state.Job(submission.JobID) != nil {
			return nil, nil
		}
		command, err := build(state)
		if command == nil || err != nil {
			return nil, err
		}
		if err := command.Admit(state); err != nil {
			return nil, err
		}
		return &events.Message{
			ID: submission.JobID, Resource: command.Target(), Actor: submission.Actor,
			Fingerprint: submission.Fingerprint, Change: command,
		}, nil
	})
	if err != nil {
		return nil, nil, err
	}
	job := state.Job(submission.JobID)
	if job != nil && job.Fingerprint != submission.Fingerprint {
		return nil, nil, domain.Refuse(domain.Invalid, "this Idempotency-Key was used for a different request")
	}
	return job, state, nil
}
