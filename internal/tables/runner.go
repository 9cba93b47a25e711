package tables

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tarn/domain"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/storage"
)

var (
	errDeleted      = errors.New("the table was deleted")
	errProvisioning = errors.New("the table's topic is still being created")
)

// runner runs some shards of one table as it stood at one generation. The runner
// of shard 0 also keeps the table: see keeper.
type runner struct {
	supervisor *Supervisor
	table      *domain.Table
	shards     []int
	logger     *slog.Logger

	stop   chan struct{}
	halted bool // guarded by the supervisor's lock
	abort  context.CancelCauseFunc
	done   chan struct{}
	keeper atomic.Pointer[keeper]
}

func newRunner(s *Supervisor, table *domain.Table, shards []int, abort context.CancelCauseFunc) *runner {
	return &runner{
		supervisor: s, table: table, shards: shards, abort: abort,
		logger: s.config.Logger.With("cluster", table.Cluster, "topic", table.Topic),
		stop:   make(chan struct{}), done: make(chan struct{}),
	}
}

func (r *runner) serves(table *domain.Table, shards []int) bool {
	return !r.halted && r.table.Generation == table.Generation && r.table.Suspended == table.Suspended && slices.Equal(r.shards, shards)
}

// halt asks the shards to commit and stop.
func (r *runner) halt() {
	if !r.halted {
		r.halted = true
		close(r.stop)
		time.AfterFunc(r.supervisor.config.StopGrace, func() { r.abort(nil) })
	}
}

func (r *runner) commitInterval() time.Duration {
	if ms := r.table.Spec.CommitIntervalMs; ms > 0 {
		return time.Duration(ms) * time.Millisecond
	}
	return r.supervisor.config.CommitInterval
}

// run returns only when halted or aborted, so that a table that has given up is not started again and again.
func (r *runner) run(ctx context.Context) {
	if opened, cluster, ok := r.open(ctx); ok {
		r.work(ctx, opened, cluster)
	}
	r.awaitStop(ctx)
	if errors.Is(context.Cause(ctx), errDeleted) && r.shards[0] == 0 {
		// The job that deletes the table does this too, but may have come before this worker's last word.
		r.supervisor.forget(context.WithoutCancel(ctx), r.table.Identity())
	}
}

// reportingStalls returns a context in which storage that hangs is an outage of a shard, like storage that fails.
func (r *runner) reportingStalls(ctx context.Context, shard int) context.Context {
	return storage.OnStall(ctx, r.supervisor.config.StallTime, func(cause error) {
		r.logger.Warn("table held up by storage", "shard", shard, "error", cause)
		r.status(shard).Outage(ctx, cause)
	})
}

func (r *runner) awaitStop(ctx context.Context) {
	select {
	case <-r.stop:
	case <-ctx.Done():
	}
}

func (r *runner) open(ctx context.Context) (opened *lake.Table, cluster ingest.Cluster, ok bool) {
	select {
	case <-r.stop:
		return nil, cluster, false
	default:
	}
	retrier := ingest.Retrier{Troubles: r.status(r.shards[0]), Patience: r.supervisor.config.Patience, Logger: r.logger}
	ok = retrier.Run(ctx, r.stop, func() (err error) {
		for {
			state, changed := r.supervisor.config.Projection.WatchResource(domain.TopicRef(r.table.Cluster, r.table.Topic))
			if opened, cluster, err = r.supervisor.open(r.reportingStalls(ctx, r.shards[0]), state, r.table); !errors.Is(err, errProvisioning) {
				return err
			}
			select {
			case <-changed:
			case <-r.stop:
				return err
			case <-ctx.Done():
				return err
			}
		}
	})
	return opened, cluster, ok
}

func (s *Supervisor) open(ctx context.Context, state domain.State, table *domain.Table) (*lake.Table, ingest.Cluster, error) {
	cluster, err := s.cluster(table.Cluster)
	if err != nil {
		return nil, cluster, err
	}
	if topic := domain.Get[domain.Topic](state, domain.TopicRef(table.Cluster, table.Topic)); topic != nil && topic.Provisioning {
		return nil, cluster, errProvisioning
	}
	select {
	case <-s.admitted:
	case <-s.stopped:
		return nil, cluster, errors.New("this worker is stopping")
	case <-ctx.Done():
		return nil, cluster, errors.New("this worker is waiting for the warehouse")
	}
	store, err := s.config.Storage(ctx, table.Layout.Storage)
	if err != nil {
		return nil, cluster, fmt.Errorf("open the table's storage: %w", err)
	}
	opened, err := ingest.Open(ctx, s.config.Heads, storage.Watched(store), cluster, table)
	return opened, cluster, err
}

func (r *runner) work(ctx context.Context, opened *lake.Table, cluster ingest.Cluster) {
	config := &r.supervisor.config
	var k *keeper
	if r.shards[0] == 0 {
		k = newKeeper(r, opened, cluster)
		r.keeper.Store(k)
		defer k.start(ctx)()
	}
	var shards sync.WaitGroup
	for _, index := range r.shards {
		if r.table.Suspended {
			break
		}
		shards.Go(func() {
			ingest.Run(r.reportingStalls(ctx, index), r.stop, ingest.Config{
				Table: r.table, Index: index, Lake: opened, Cluster: cluster, Budget: r.supervisor.budget,
				Observer: &observer{status: r.status(index), keeper: k}, Logger: r.logger.With("shard", index),
				CommitInterval: r.commitInterval(), Patience: config.Patience, ScratchDir: config.ScratchDir,
			})
		})
	}
	shards.Wait()
	r.awaitStop(ctx)
}
