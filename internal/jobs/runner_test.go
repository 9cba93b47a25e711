package jobs_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/embedded/natsserver"
	"tarn/internal/jobs"
	"tarn/projections"
)

// process is one connection to the log, with its own projection.
type process struct {
	t          *testing.T
	conn       *nats.Conn
	js         jetstream.JetStream
	projection *projections.Projection
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return stop
}

func connect(t *testing.T, server *natsserver.Server) *process {
	p := &process{t: t, conn: server.Conn(t)}
	p.js = must(jetstream.New(p.conn))
	p.projection = projections.New(must(events.OpenLog(t.Context(), p.js, 1)), slog.New(slog.DiscardHandler))
	background(t, p.projection.Run)
	return p
}

type work = func(context.Context, *jobs.Attempt, domain.CreateAPIKey) (domain.Event, error)

func (p *process) work(handle work) (stop func()) {
	config := jobs.Config{FirstBackoff: time.Millisecond, MaxBackoff: 2 * time.Millisecond}
	runner := jobs.NewRunner(projections.NewID(), p.js, p.projection, slog.New(slog.DiscardHandler), config)
	jobs.Handle(runner, handle)
	jobs.Handle(runner, func(context.Context, *jobs.Attempt, domain.CreateTopic) (domain.Event, error) {
		return nil, errors.New("the broker is away")
	})
	jobs.Confirm(runner, func(domain.DeleteTopic) domain.Event { return domain.TopicDeleted{} })
	return background(p.t, runner.Run)
}

func (p *process) submit(command domain.Command) *domain.Job {
	job, _, err := p.projection.Submit(p.t.Context(), must(p.projection.Sync(p.t.Context())), projections.Submission{JobID: projections.NewID(), Actor: "test"},
		func(*projections.State) (domain.Command, error) { return command, nil })
	return must(job, err)
}

// step is a command that any resource takes any number of.
func step(resource string, number int) domain.CreateAPIKey {
	return domain.CreateAPIKey{APIKeySpec: domain.APIKeySpec{ID: resource, Name: fmt.Sprint(number), Access: domain.Access{Role: domain.Reader}}}
}

func (p *process) await(job *domain.Job, want domain.JobState) *domain.Job {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	defer cancel()
	if job = p.projection.AwaitJob(ctx, job).JobAt(job.Sequence); job.State != want {
		p.t.Fatalf("the job is %s (%s), want %s", job.State, job.Error, want)
	}
	return job
}

func TestOneResourcesJobsRunInOrderAndOneAtATime(t *testing.T) {
	t.Parallel()
	server := natsserver.ForTest(t)
	var mu sync.Mutex
	trace := map[string]string{}
	note := func(resource, mark string) {
		mu.Lock()
		defer mu.Unlock()
		trace[resource] += mark
	}
	for range 3 {
		connect(t, server).work(func(ctx context.Context, attempt *jobs.Attempt, c domain.CreateAPIKey) (domain.Event, error) {
			note(c.ID, "("+c.Name)
			defer note(c.ID, ")")
			_, err := attempt.Recheck(ctx)
			return nil, err
		})
	}
	api := connect(t, server)
	var submitted []*domain.Job
	resources, want := []string{"a", "a.b", "*", "> ü"}, ""
	for number := range 15 {
		want += fmt.Sprintf("(%d)", number)
		for _, resource := range resources {
			submitted = append(submitted, api.submit(step(resource, number)))
		}
	}
	for _, job := range submitted {
		api.await(job, domain.JobSucceeded)
	}
	mu.Lock()
	defer mu.Unlock()
	for _, resource := range resources {
		if trace[resource] != want {
			t.Errorf("%s ran as %s", resource, trace[resource])
		}
	}
}

func TestAnOutageAppendsBoundedEventsAndHoldsUpNoOtherResource(t *testing.T) {
	t.Parallel()
	p := connect(t, natsserver.ForTest(t))
	longEnough, mended := make(chan struct{}), atomic.Bool{}
	p.work(func(_ context.Context, attempt *jobs.Attempt, c domain.CreateAPIKey) (domain.Event, error) {
		switch {
		case c.ID == "refused":
			return nil, jobs.Permanent(errors.New("never"))
		case c.ID != "stuck" || mended.Load():
			return nil, nil
		case attempt.Number == 1:
			panic("a bug")
		case attempt.Number == 50:
			close(longEnough)
		}
		return nil, errors.New("not now")
	})
	stuck := p.submit(step("stuck", 0))
	<-longEnough
	if state := p.projection.Current(); state.Sequence() > 10 || state.JobAt(stuck.Sequence).State != domain.JobRetrying {
		t.Fatalf("after 50 attempts the log has %d messages and the job is %+v", state.Sequence(), state.JobAt(stuck.Sequence))
	}
	p.await(p.submit(step("other", 0)), domain.JobSucceeded)
	if refused := p.await(p.submit(step("refused", 0)), domain.JobFailed); refused.Error != "never" || refused.Attempts != 1 {
		t.Errorf("the refused job is %+v", refused)
	}
	mended.Store(true)
	if stuck = p.await(stuck, domain.JobSucceeded); stuck.Attempts <= 50 || stuck.Error != "" {
		t.Errorf("the mended job is %+v", stuck)
	}
}

func TestADeleteSupersedesARetryingJob(t *testing.T) {
	t.Parallel()
	p := connect(t, natsserver.ForTest(t))
	p.work(nil)
	topic := domain.TopicIdentity{Cluster: "c", Name: "t"}
	create, remove := p.submit(domain.CreateTopic{TopicIdentity: topic}), p.submit(domain.DeleteTopic{TopicIdentity: topic})
	p.await(create, domain.JobSuperseded)
	p.await(remove, domain.JobSucceeded)
	if left := p.projection.Current().Resource(topic.Target()); left != nil {
		t.Fatalf("left: %+v", left)
	}
}

func TestTheLaterOfTwoContestedJobsFailsAndIsUndone(t *testing.T) {
	t.Parallel()
	p := connect(t, natsserver.ForTest(t))
	before := p.projection.Current()
	var saved []*domain.Job
	for _, id := range []string{"first", "second"} {
		job, _, err := p.projection.Submit(t.Context(), before, projections.Submission{JobID: projections.NewID()}, func(*projections.State) (domain.Command, error) {
			return domain.SaveTag{Tag: domain.Tag{ID: id, Name: "same", Types: []string{"topics"}}}, nil
		})
		saved = append(saved, must(job, err))
	}
	runner := jobs.NewRunner("worker", p.js, p.projection, slog.New(slog.DiscardHandler), jobs.Config{})
	jobs.Confirm(runner, func(c domain.SaveTag) domain.Event { return domain.TagSaved{Tag: c.Tag} })
	background(t, runner.Run)
	p.await(saved[0], domain.JobSucceeded)
	p.await(saved[1], domain.JobFailed)
	if state := p.projection.Current(); domain.FindTag(state, "first") == nil || domain.FindTag(state, "second") != nil {
		t.Fatal("the wrong tag is left")
	}
}

func TestADeadWorkersJobIsTakenOver(t *testing.T) {
	t.Parallel()
	server := natsserver.ForTest(t)
	doomed, survivor := connect(t, server), connect(t, server)
	started := make(chan struct{})
	doomed.work(func(context.Context, *jobs.Attempt, domain.CreateAPIKey) (domain.Event, error) {
		close(started)
		<-t.Context().Done()
		return nil, nil
	})
	job := survivor.submit(step("a", 0))
	<-started
	doomed.conn.Close()
	survivor.work(func(context.Context, *jobs.Attempt, domain.CreateAPIKey) (domain.Event, error) { return nil, nil })
	if job = survivor.await(job, domain.JobSucceeded); job.Attempts != 2 {
		t.Errorf("it took %d attempts", job.Attempts)
	}
}

func TestAWorkerThatWakesLateIsFenced(t *testing.T) {
	t.Parallel()
	p := connect(t, natsserver.ForTest(t))
	paused, resume, verdicts := make(chan struct{}), make(chan struct{}), make(chan error, 2)
	p.work(func(ctx context.Context, attempt *jobs.Attempt, _ domain.CreateAPIKey) (domain.Event, error) {
		if attempt.Number > 1 {
			return nil, nil
		}
		close(paused)
		<-resume
		_, err := attempt.Recheck(ctx)
		verdicts <- err
		verdicts <- attempt.Record(ctx, domain.APIKeyRevoked{})
		return nil, jobs.Permanent(errors.New("a stale result"))
	})
	job := p.submit(step("a", 0))
	<-paused
	must(p.projection.Append(t.Context(), p.projection.Current(), func(*projections.State) (*events.Message, error) {
		progress := domain.JobProgress{State: domain.JobRunning, Attempt: 2}
		return &events.Message{Resource: job.Target, Job: job.ID, Progress: progress, Change: domain.JobStarted{Worker: "gone"}}, nil
	}))
	close(resume)
	for range 2 {
		if err := <-verdicts; !errors.Is(err, jobs.ErrClaimLost) {
			t.Errorf("the late worker got %v", err)
		}
	}
	p.await(job, domain.JobSucceeded)
}

func TestAFindingIsTheClaimOnlyForTheFirstAttemptOfTheFirstWorker(t *testing.T) {
	t.Parallel()
	p := connect(t, natsserver.ForTest(t))
	runner := jobs.NewRunner("worker", p.js, p.projection, slog.New(slog.DiscardHandler), jobs.Config{FirstBackoff: time.Millisecond})
	attempts := make(chan string, 8)
	jobs.Handle(runner, func(_ context.Context, attempt *jobs.Attempt, c domain.CreateTopic) (domain.Event, error) {
		attempts <- fmt.Sprint(c.Name, " ", attempt.Job.Worker, " ", attempt.Finding)
		if attempt.Number == 1 {
			return nil, errors.New("not now")
		}
		return nil, nil
	})
	jobs.LookFirst(runner, func(ctx context.Context, c domain.CreateTopic, worker string) domain.Claim {
		if c.Name == "overtaken" { // another worker claims the job during the look, and dies
			must(p.projection.Append(ctx, p.projection.Current(), func(state *projections.State) (*events.Message, error) {
				job, progress := slices.Collect(state.OpenJobs(c.Target()))[0], domain.JobProgress{State: domain.JobRunning, Attempt: 1}
				return &events.Message{Resource: job.Target, Job: job.ID, Progress: progress, Change: domain.JobStarted{Worker: "gone"}}, nil
			}))
		}
		return domain.TopicFoundAbsent{Worker: worker}
	})
	background(t, runner.Run)
	for name, want := range map[string][]string{
		"plain":     {"plain worker {worker}", "plain worker <nil>"},
		"overtaken": {"overtaken worker <nil>"},
	} {
		job := p.await(p.submit(domain.CreateTopic{TopicIdentity: domain.TopicIdentity{Cluster: "c", Name: name}}), domain.JobSucceeded)
		var got []string
		for len(attempts) > 0 {
			got = append(got, <-attempts)
		}
		if absent := domain.Get[domain.Topic](p.projection.Current(), job.Target).FoundAbsent; !slices.Equal(got, want) || absent != (name == "plain") {
			t.Errorf("the attempts were %q, and absence is recorded: %t", got, absent)
		}
	}
}

func TestAStoppingWorkerFinishesItsAttempt(t *testing.T) {
	t.Parallel()
	p := connect(t, natsserver.ForTest(t))
	started, stopping := make(chan struct{}), make(chan struct{})
	runner := jobs.NewRunner("worker", p.js, p.projection, slog.New(slog.DiscardHandler), jobs.Config{ShutdownGrace: time.Minute})
	jobs.Handle(runner, func(ctx context.Context, _ *jobs.Attempt, _ domain.CreateAPIKey) (domain.Event, error) {
		close(started)
		<-stopping
		return nil, ctx.Err()
	})
	stop := background(t, func(ctx context.Context) error {
		context.AfterFunc(ctx, func() { close(stopping) })
		return runner.Run(ctx)
	})
	job := p.submit(step("a", 0))
	<-started
	stop()
	if state := p.projection.Current().JobAt(job.Sequence).State; state != domain.JobSucceeded {
		t.Fatalf("the job is %s", state)
	}
}
