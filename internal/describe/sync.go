package describe

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/kafka"
	"tarn/projections"
)

const (
	// gatherTime lets a burst of changed topics share one pass.
	gatherTime = 200 * time.Millisecond
	// doubtPause is the time between the two looks that a missing topic gets.
	doubtPause  = time.Second
	passTimeout = 10 * time.Minute
)

// Syncer keeps the entries of one cluster current. Any number may run at once, in different workers.
type Syncer struct {
	service    ClusterService
	cluster    *kafka.Cluster
	projection *projections.Projection
	logger     *slog.Logger

	refreshed bool
	// missed holds the topics that the last pass looked for in vain.
	missed map[string]bool

	mu      sync.Mutex
	touched map[string]bool
	wake    chan struct{}
}

// NewSyncer returns the syncer of a cluster.
func NewSyncer(service ClusterService, cluster *kafka.Cluster, projection *projections.Projection, logger *slog.Logger) *Syncer {
	return &Syncer{
		service: service, cluster: cluster, projection: projection, logger: logger.With("cluster", cluster.ID),
		touched: map[string]bool{}, wake: make(chan struct{}, 1),
	}
}

// Run makes full passes with this pause between them, and a quick one over each topic that is touched, until ctx ends.
func (s *Syncer) Run(ctx context.Context, interval time.Duration) error {
	var failing bool
	var recheck <-chan time.Time
	for full := time.After(0); ; {
		var names []string
		select {
		case <-ctx.Done():
			return nil
		case <-full:
			full = nil
		case <-recheck:
			names = s.takeTouched()
		case <-s.wake:
			sleep(ctx, gatherTime)
			names = s.takeTouched()
		}
		if full != nil && len(names) == 0 {
			continue
		}
		passCtx, cancel := context.WithTimeout(ctx, passTimeout)
		err := s.Pass(passCtx, names)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			s.logger.Warn("the catalog may be behind this cluster", "error", err)
		}
		if full == nil {
			failing, full = err != nil, time.After(interval)
		}
		if recheck = nil; len(s.missed) > 0 && err == nil {
			recheck = time.After(doubtPause)
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}

func (s *Syncer) touch(topic string) {
	s.mu.Lock()
	s.touched[topic] = true
	s.mu.Unlock()
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// takeTouched returns the topics that are due a look.
func (s *Syncer) takeTouched() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(s.touched, s.missed)
	names := slices.Collect(maps.Keys(s.touched))
	clear(s.touched)
	return names
}

func (s *Syncer) doubts() []string { return slices.Collect(maps.Keys(s.missed)) }

// FollowTopics touches each topic that Tarn has just made, changed or deleted, until ctx ends.
// syncers are by cluster id.
func FollowTopics(ctx context.Context, log *events.Log, after uint64, syncers map[string]*Syncer) error {
	for ; ctx.Err() == nil; sleep(ctx, time.Second) {
		// The projection reports the log's faults, and a full pass makes up for what is missed here.
		for message, err := range events.Subscribe(ctx, log.JetStream(), after, events.KindSubject(domain.KindTopic)) {
			if err != nil {
				break
			}
			after = message.Sequence
			if syncer := syncers[message.Resource.Cluster]; syncer != nil && (message.Job == "" || message.Progress.State.Final()) {
				syncer.touch(message.Resource.Name)
			}
		}
	}
	return nil
}
