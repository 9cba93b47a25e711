// Package tables is the worker's side of tables: it does their jobs, and keeps
// running the shards that fall to this worker.
package tables

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/fetch"
	"tarn/internal/ingest"
	"tarn/internal/ingest/keyindex"
	"tarn/internal/kafka"
	"tarn/internal/lake/head"
	"tarn/internal/storage"
	"tarn/internal/tables/assign"
	"tarn/projections"
)

const (
	// reconcileGap gathers a burst of changes into one pass over the tables.
	reconcileGap = 20 * time.Millisecond
	// upkeepSlots bounds the memory and processors that compaction takes from ingestion.
	upkeepSlots = 2
)

// Config is what a Supervisor needs. Zero durations and sizes mean their defaults.
type Config struct {
	JetStream  jetstream.JetStream
	Replicas   int
	Projection *projections.Projection
	Feed       *events.Feed
	Heads      *head.Store
	Clusters   []*kafka.Cluster
	Fetch      fetch.Config
	// Warehouse is Managed storage, which all workers must share.
	Warehouse storage.Store
	// Storage opens a table's folder.
	Storage func(ctx context.Context, where domain.TableStorage) (storage.Store, error)
	Logger  *slog.Logger

	// CommitInterval is for tables that set none. The default is 10 s.
	CommitInterval time.Duration
	// Memory is the bytes that all of this worker's tables share. The default is 1 GiB.
	Memory int64
	// ScratchDir takes key indexes that outgrow memory. The default is the system's folder for temporary files.
	ScratchDir string
	// SweepGrace is how long a file stays after its last use. The default is 1 h.
	SweepGrace time.Duration
	// StopGrace is how long a stopping shard may take to commit. The default is 10 s.
	StopGrace time.Duration
	// Patience is how long a passing fault lasts before it shows in the status. The default is the commit interval, within 1 to 10 s.
	Patience time.Duration
	// StallTime is how long storage may leave a shard without an answer before that shows in the status. The default is 30 s.
	StallTime time.Duration
	// Heartbeat is the time between this worker's heartbeats; five missed mean that it is dead. The default is 1 s.
	Heartbeat time.Duration
}

// Supervisor runs this worker's share of the tables.
type Supervisor struct {
	config   Config
	id       string
	budget   *ingest.Budget
	member   *assign.Member
	clusters map[string]ingest.Cluster
	upkeeps  chan struct{}
	// admitted closes once this worker has shown that it shares the warehouse.
	admitted chan struct{}
	stopped  chan struct{}
	running  sync.WaitGroup

	mu sync.Mutex
	// runners holds each table's runners, oldest first. All but the last are stopping.
	runners map[string][]*runner
}

// New returns a supervisor that has not started.
func New(config Config) (*Supervisor, error) {
	config.CommitInterval = cmp.Or(config.CommitInterval, 10*time.Second)
	config.Memory = cmp.Or(config.Memory, 1<<30)
	config.SweepGrace = cmp.Or(config.SweepGrace, time.Hour)
	config.StopGrace = cmp.Or(config.StopGrace, 10*time.Second)
	config.StallTime = cmp.Or(config.StallTime, 30*time.Second)
	config.Patience = cmp.Or(config.Patience, min(max(config.CommitInterval, time.Second), 10*time.Second))
	id := projections.NewID()
	s := &Supervisor{
		config: config,
		id:     id,
		budget: ingest.NewBudget(config.Memory),
		member: assign.New(config.JetStream, assign.Config{
			ID: id, Replicas: config.Replicas, Heartbeat: config.Heartbeat, Logger: config.Logger,
		}),
		upkeeps:  make(chan struct{}, upkeepSlots),
		admitted: make(chan struct{}),
		stopped:  make(chan struct{}),
		runners:  map[string][]*runner{},
		clusters: map[string]ingest.Cluster{},
	}
	for _, shared := range config.Clusters {
		cluster, err := ingest.NewCluster(shared, config.Fetch)
		if err != nil {
			s.disconnect()
			return nil, err
		}
		s.clusters[shared.ID] = cluster
	}
	return s, nil
}

func (s *Supervisor) disconnect() {
	for _, cluster := range s.clusters {
		cluster.Close()
	}
}

func (s *Supervisor) cluster(id string) (ingest.Cluster, error) {
	cluster, known := s.clusters[id]
	if !known {
		return cluster, fmt.Errorf("cluster %s is not in this worker's configuration", id)
	}
	return cluster, nil
}

// Run keeps tables running until ctx ends. Then it commits what they have read and hands
// them to other workers, for which NATS, Kafka and the projection must still be there.
func (s *Supervisor) Run(ctx context.Context) error {
	defer close(s.stopped)
	defer s.disconnect()
	if err := keyindex.RemoveAbandoned(s.config.ScratchDir); err != nil {
		s.config.Logger.Warn("key indexes of earlier runs were not removed", "error", err)
	}
	defer s.leaveWarehouse(ctx)
	if err := s.enterWarehouse(ctx); err != nil || !s.catchUp(ctx) {
		return err
	}
	close(s.admitted)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.recheckWarehouse(ctx) })
	s.supervise(ctx)
	return group.Wait()
}

func (s *Supervisor) supervise(ctx context.Context) {
	work, leave := context.WithCancel(context.WithoutCancel(ctx))
	var membership sync.WaitGroup
	membership.Go(func() { s.member.Run(work) })
	defer membership.Wait()
	defer leave()
	for ctx.Err() == nil {
		state, changed := s.config.Projection.WatchKind(domain.KindTable)
		s.reconcile(work, state)
		sleep(ctx, reconcileGap)
		select {
		case <-changed:
		case <-s.member.Changed():
		case <-ctx.Done():
		}
	}
	s.mu.Lock()
	for _, runners := range s.runners {
		runners[len(runners)-1].halt()
	}
	s.mu.Unlock()
	s.running.Wait()
}

// catchUp keeps a worker that is still reading the log from running tables as they once were.
func (s *Supervisor) catchUp(ctx context.Context) bool {
	for ctx.Err() == nil {
		if _, err := s.config.Projection.Sync(ctx); err == nil {
			return true
		}
		sleep(ctx, time.Second)
	}
	return false
}

func (s *Supervisor) reconcile(ctx context.Context, state *projections.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	wanted := map[string]int{}
	for table := range projections.List[domain.Table](state, domain.KindTable, "") {
		wanted[table.ID] = table.Spec.Shards
		shards := slices.DeleteFunc(s.member.Shards(table.ID), func(index int) bool { return index >= table.Spec.Shards })
		var last *runner
		if runners := s.runners[table.ID]; len(runners) > 0 {
			if last = runners[len(runners)-1]; last.serves(table, shards) {
				continue
			}
			last.halt()
		}
		if len(shards) > 0 {
			s.start(ctx, table, shards, last)
		}
	}
	for id, runners := range s.runners {
		if wanted[id] == 0 {
			for _, r := range runners {
				r.abort(errDeleted)
			}
		}
	}
	s.member.Want(wanted)
}

func (s *Supervisor) start(ctx context.Context, table *domain.Table, shards []int, after *runner) {
	ctx, abort := context.WithCancelCause(ctx)
	r := newRunner(s, table, shards, abort)
	s.runners[table.ID] = append(s.runners[table.ID], r)
	s.running.Go(func() {
		if after != nil {
			<-after.done
		}
		r.run(ctx)
		abort(nil)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.runners[table.ID] = slices.Delete(s.runners[table.ID], 0, 1); len(s.runners[table.ID]) == 0 {
			delete(s.runners, table.ID)
		}
		close(r.done)
	})
}

// awaitOlder waits until nothing on this worker runs a table as it was before this place in the log.
func (s *Supervisor) awaitOlder(ctx context.Context, tableID string, sequence uint64) error {
	s.mu.Lock()
	runners := slices.Clone(s.runners[tableID])
	s.mu.Unlock()
	for _, r := range runners {
		if r.table.Generation < sequence {
			select {
			case <-r.done:
			case <-ctx.Done():
			}
		}
	}
	return ctx.Err()
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
