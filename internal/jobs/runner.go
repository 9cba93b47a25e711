package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"tarn/domain"
	"tarn/events"
	"tarn/projections"
)

const (
	consumerName = "workers"
	// ackWait is how soon a dead worker's commands go to another.
	ackWait = 5 * time.Second
	// probeTimeout is how long a worker may be silent before its claim is taken.
	probeTimeout  = 3 * time.Second
	recheckPeriod = time.Second
	maxRunning    = 1024 // attempts at once, in one worker
	maxOpenJobs   = 100_000
)

// Config tunes a Runner. Zero values take the defaults.
type Config struct {
	FirstBackoff   time.Duration // default 500 ms; doubles with each attempt
	MaxBackoff     time.Duration // default 30 s
	AttemptTimeout time.Duration // default 1 min
	ShutdownGrace  time.Duration // default 10 s; how long a running attempt may take to finish
}

// Runner is one worker's share of the jobs.
type Runner struct {
	id         string
	config     Config
	js         jetstream.JetStream
	projection *projections.Projection
	logger     *slog.Logger
	handlers   map[string]handler
	slots      *semaphore.Weighted
	driving    sync.Map // of the ids of the jobs that this worker is on
	retries    atomic.Uint64
}

// NewRunner returns a runner with no handlers. id must be new for each process.
func NewRunner(id string, js jetstream.JetStream, projection *projections.Projection, logger *slog.Logger, config Config) *Runner {
	config.FirstBackoff = cmp.Or(config.FirstBackoff, 500*time.Millisecond)
	config.MaxBackoff = cmp.Or(config.MaxBackoff, 30*time.Second)
	config.AttemptTimeout = cmp.Or(config.AttemptTimeout, time.Minute)
	config.ShutdownGrace = cmp.Or(config.ShutdownGrace, 10*time.Second)
	return &Runner{
		id: id, config: config, js: js, projection: projection, logger: logger,
		handlers: map[string]handler{}, slots: semaphore.NewWeighted(maxRunning),
	}
}

// Retries counts the attempts that have met a passing fault in this worker.
func (r *Runner) Retries() uint64 { return r.retries.Load() }

// Run takes commands until ctx ends, then lets running attempts finish and hands the rest back.
func (r *Runner) Run(ctx context.Context) error {
	probes, err := r.js.Conn().Subscribe(probeSubject(r.id), r.answerProbe)
	if err != nil {
		return fmt.Errorf("answer probes: %w", err)
	}
	defer func() { _ = probes.Unsubscribe() }()
	var deliveries sync.WaitGroup
	defer deliveries.Wait()
	for {
		err := r.consume(ctx, &deliveries)
		if ctx.Err() != nil {
			return nil
		}
		r.logger.Warn("waiting for commands", "error", err)
		pause(ctx, nil)
	}
}

func (r *Runner) consume(ctx context.Context, deliveries *sync.WaitGroup) error {
	consumer, err := r.js.CreateOrUpdateConsumer(ctx, events.StreamName, jetstream.ConsumerConfig{
		Durable: consumerName, FilterSubject: events.AllCommands, AckWait: ackWait, MaxAckPending: maxOpenJobs,
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullHeartbeat(2 * time.Second))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		deliveries.Go(func() { r.serve(ctx, msg) })
	}
}

// serve holds a delivery until its job has ended. A lost acknowledgement only causes another delivery.
func (r *Runner) serve(ctx context.Context, msg jetstream.Msg) {
	meta, err := msg.Metadata()
	if err != nil {
		r.logger.Error("unreadable delivery", "error", err)
		return
	}
	ended := make(chan error, 1)
	go func() { ended <- r.finish(ctx, meta.Sequence.Stream) }()
	for keepAlive := time.Tick(ackWait / 3); ; {
		select {
		case <-keepAlive:
			_ = msg.InProgress()
		case err := <-ended:
			if err == nil {
				_ = msg.Ack()
			} else {
				_ = msg.Nak()
			}
			return
		}
	}
}

// finish returns once the job at this sequence has ended. Deliveries come in no
// order, so it works on the resource's oldest open job, whichever that is.
func (r *Runner) finish(ctx context.Context, sequence uint64) error {
	state, err := r.projection.Reach(ctx, sequence)
	if err != nil {
		return err
	}
	job := state.JobAt(sequence)
	if job == nil { // a power cut took the delivered command before it was synced
		return nil
	}
	target := job.Target
	for ctx.Err() == nil {
		state, changed := r.projection.WatchResource(target)
		if state.JobAt(sequence).State.Final() {
			return nil
		}
		for oldest := range state.OpenJobs(target) {
			r.takeTurn(ctx, oldest)
			break
		}
		pause(ctx, changed)
	}
	return ctx.Err()
}

func pause(ctx context.Context, until <-chan struct{}) {
	select {
	case <-until:
	case <-time.After(recheckPeriod):
	case <-ctx.Done():
	}
}

// takeTurn drives a job unless somebody is on it.
func (r *Runner) takeTurn(ctx context.Context, job *domain.Job) {
	if _, busy := r.driving.LoadOrStore(job.ID, nil); busy {
		return
	}
	defer r.driving.Delete(job.ID)
	if job.Worker != "" && job.Worker != r.id && r.stillWorking(ctx, job) {
		return
	}
	err := r.drive(ctx, job)
	if err != nil && !errors.Is(err, ErrClaimLost) && ctx.Err() == nil {
		r.logger.Warn("job interrupted", "job", job.ID, "error", err)
	}
}

func probeSubject(worker string) string { return "tarn.probe." + worker }

// stillWorking asks the holder of a claim, so that no two clocks need agree. A
// wrong "no" is safe: the new claim fences the old one's appends.
func (r *Runner) stillWorking(ctx context.Context, job *domain.Job) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	reply, err := r.js.Conn().RequestWithContext(ctx, probeSubject(job.Worker), []byte(job.ID))
	return err == nil && len(reply.Data) > 0
}

func (r *Runner) answerProbe(probe *nats.Msg) {
	var answer []byte
	if _, working := r.driving.Load(string(probe.Data)); working {
		answer = probe.Data
	}
	_ = probe.Respond(answer)
}
