package api

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/oklog/ulid/v2"

	"tarn/domain"
	"tarn/projections"
)

// JobHeader names the job of an accepted write.
const JobHeader = "Tarn-Job"

// SyncWait is how long a call that is synchronous in its contract waits for its job.
const SyncWait = 10 * time.Second

// identity is where a request's ids come from. With an idempotency key, a retry gets the same ones.
type identity struct {
	once        sync.Once
	seed        []byte
	fingerprint string
}

func (r *Request) identify() {
	r.once.Do(func() {
		key := r.Gin.GetHeader("Idempotency-Key")
		if key == "" {
			r.seed = []byte(rand.Text())
			return
		}
		request := r.Gin.Request
		r.seed = fmt.Appendf(nil, "%q%q", r.Key.ID, key)
		// Keyed, because the body may hold a secret and the fingerprint goes into the log.
		sum := r.server.config.SecretKey.Derive("fingerprint", []byte(request.Method), []byte(request.URL.RequestURI()), r.Body)
		r.fingerprint = hex.EncodeToString(sum[:16])
	})
}

// MintBytes returns 16 bytes for a new id. They are the same for the same label, in this request and in its retries.
func (r *Request) MintBytes(label string) [16]byte {
	r.identify()
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q", r.seed, label))
	return [16]byte(sum[:16])
}

var idAlphabet = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz")

// Mint is MintBytes as 16 lower-case letters and digits.
func (r *Request) Mint(label string) string {
	id := r.MintBytes(label)
	return idAlphabet.EncodeToString(id[:10])
}

// MintSecret is Mint for a value that nobody else can work out.
func (r *Request) MintSecret(label string) string {
	r.identify()
	return idAlphabet.EncodeToString(r.server.config.SecretKey.Derive("secret", r.seed, []byte(label))[:30])
}

// Build makes a command from a state, or nil when there is nothing to do. It is
// called again when the resource changes meanwhile, and not at all for a retry
// that was already accepted. So all checks of state belong in it.
type Build func(*projections.State) (domain.Command, error)

// Submit admits and appends a command that is within the key's limits, moves State
// past it and names its job in the reply. The job is nil when build made no command.
func (r *Request) Submit(build Build) (*domain.Job, error) {
	job, state, err := r.SubmitPart("", build)
	if err != nil {
		return nil, err
	}
	if r.State = state; job != nil {
		r.Gin.Header(JobHeader, job.ID)
	}
	return job, nil
}

// SubmitCommand is Submit for a command that does not depend on the state.
func (r *Request) SubmitCommand(command domain.Command) (*domain.Job, error) {
	return r.Submit(func(*projections.State) (domain.Command, error) { return command, nil })
}

// SubmitPart is Submit for one of several commands, each with its own label.
// It changes nothing in the Request, so calls may be concurrent.
func (r *Request) SubmitPart(label string, build Build) (*domain.Job, *projections.State, error) {
	r.identify()
	submission := projections.Submission{JobID: projections.NewID(), Actor: r.Key.ID, Fingerprint: r.fingerprint}
	if r.fingerprint != "" {
		submission.JobID = ulid.ULID(r.MintBytes("job/" + label)).String()
	}
	return r.server.config.Projection.Submit(r.Context(), r.State, submission, func(state *projections.State) (domain.Command, error) {
		command, err := build(state)
		if command == nil || err != nil {
			return nil, err
		}
		return command, r.Key.Check(command.Scope())
	})
}

// Await waits for a job to end, for at most this long, and returns it as it then stands.
func (r *Request) Await(job *domain.Job, limit time.Duration) *domain.Job {
	ctx, release := r.WaitContext()
	defer release()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	r.State = r.server.config.Projection.AwaitJob(ctx, job)
	return r.State.JobAt(job.Sequence)
}

// PrefersAsync reports whether the client sent Prefer: respond-async.
func (r *Request) PrefersAsync() bool {
	for _, header := range r.Gin.Request.Header.Values("Prefer") {
		for preference := range strings.SplitSeq(header, ",") {
			if name, _, _ := strings.Cut(preference, ";"); strings.EqualFold(strings.TrimSpace(name), "respond-async") {
				return true
			}
		}
	}
	return false
}

// JobReply is a job as clients see it.
type JobReply struct {
	ID             string                 `json:"id"`
	Type           string                 `json:"type"`
	State          domain.JobState        `json:"state"`
	Resource       domain.Ref             `json:"resource"`
	Actor          string                 `json:"actor"`
	Attempts       int                    `json:"attempts"`
	Error          string                 `json:"error,omitempty"`
	FailedAttempts []domain.FailedAttempt `json:"failed_attempts,omitempty"`
	CreatedAt      time.Time              `json:"created_at"`
	UpdatedAt      time.Time              `json:"updated_at"`
}

// RenderJob returns a job as clients see it.
func RenderJob(job *domain.Job) JobReply {
	return JobReply{
		ID: job.ID, Type: job.Type, State: job.State, Resource: job.Target, Actor: job.Actor, Attempts: job.Attempts,
		Error: job.Error, FailedAttempts: job.Failures, CreatedAt: job.CreatedAt, UpdatedAt: job.UpdatedAt,
	}
}

// Accepted answers 202 with a job.
func (r *Request) Accepted(job *domain.Job) error {
	r.Gin.Header("Location", r.URL("/tarn/v1/jobs/"+job.ID))
	return r.JSON(http.StatusAccepted, RenderJob(job))
}
