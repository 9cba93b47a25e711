package domain

import (
	"slices"
	"time"
)

func init() { register(JobStarted{}, JobRetried{}, JobEnded{}) }

// JobState is how far a job has got.
type JobState string

// The states of a job. The last three are final.
const (
	JobQueued     JobState = "queued"
	JobRunning    JobState = "running"
	JobRetrying   JobState = "retrying"
	JobSucceeded  JobState = "succeeded"
	JobFailed     JobState = "failed"
	JobSuperseded JobState = "superseded"
)

// Final reports whether a job in this state has ended.
func (s JobState) Final() bool { return s == JobSucceeded || s == JobFailed || s == JobSuperseded }

// JobProgress is what an event says about its job. It travels in the event's
// envelope, so one append both reports a result and ends the job.
type JobProgress struct {
	State   JobState // empty when the event leaves the job as it is
	Attempt int
	Error   string
}

// FailedAttempt is one try that met a passing fault.
type FailedAttempt struct {
	Attempt int       `json:"attempt"`
	At      time.Time `json:"at"`
	Error   string    `json:"error"`
}

// Job is an accepted command. Values are immutable.
type Job struct {
	ID        string
	Sequence  uint64
	Type      string
	Target    Ref
	Scope     Scope
	Actor     string
	CreatedAt time.Time
	UpdatedAt time.Time
	// Fingerprint identifies the request, when it came with an idempotency key.
	Fingerprint string

	State    JobState
	Worker   string // who holds the claim, until the job ends
	Claim    uint64 // the log sequence of that claim
	Attempts int
	Failures []FailedAttempt
	Error    string

	// Command is dropped when the job ends, and Outcome is the event that ended it.
	Command Command
	Outcome Event
	// Contest is why a Contested command lost to an earlier one, if it did.
	Contest error
}

// Advance returns the job after one of its events.
func (j *Job) Advance(event Event, progress JobProgress, stamp Stamp) *Job {
	if j.State.Final() || progress.State == "" {
		return j
	}
	next := *j
	next.State, next.Error, next.UpdatedAt = progress.State, progress.Error, stamp.Time
	next.Attempts = max(j.Attempts, progress.Attempt)
	if claim, ok := event.(Claim); ok && progress.State == JobRunning {
		next.Worker, next.Claim = claim.Claimant(), stamp.Sequence
	}
	switch {
	case progress.State == JobRetrying:
		next.Failures = append(slices.Clip(j.Failures), FailedAttempt{progress.Attempt, stamp.Time, progress.Error})
	case progress.State.Final():
		next.Worker, next.Command, next.Contest, next.Outcome = "", nil, nil, event
	}
	return &next
}

// unchanged is embedded by events that leave their resource as it is.
type unchanged struct{}

// Apply implements Change.
func (unchanged) Apply(current Resource, _ Stamp) Resource { return current }

// Claim is an event that gives its job to a worker when it sets the job running. It displaces any earlier claim.
type Claim interface {
	Event
	Claimant() string
}

// JobStarted is a claim that says nothing else.
type JobStarted struct {
	unchanged
	Worker string `json:"worker"`
}

// Type implements Change.
func (JobStarted) Type() string { return "tarn.job.started.v1" }

// Claimant implements Claim.
func (e JobStarted) Claimant() string { return e.Worker }

// JobRetried reports a passing fault. Only a job's first few are recorded.
type JobRetried struct{ unchanged }

// Type implements Change.
func (JobRetried) Type() string { return "tarn.job.retried.v1" }

// JobEnded ends a job that has nothing to report about its resource.
type JobEnded struct{ unchanged }

// Type implements Change.
func (JobEnded) Type() string { return "tarn.job.ended.v1" }
