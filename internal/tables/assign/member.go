// Package assign shares tables' shards out among live workers, through a JetStream bucket.
//
// Each worker writes a heartbeat. The oldest live one writes the plan, and all
// follow it. Two workers may briefly run one shard: that wastes work and nothing
// else, because commits are fenced by the table's head.
package assign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	workerPrefix  = "worker."
	planKey       = "plan"
	formatVersion = 1

	// These are in heartbeats.
	deadAfter   = 5
	settleFor   = 2
	refreshPlan = 20
	forgetAfter = 60
)

// Config describes one worker.
type Config struct {
	// ID is a ULID made at start, so that ids sort by age.
	ID string
	// Bucket holds the heartbeats and the plan. Workers rebuild it if it is lost. The default is TARN_WORKERS.
	Bucket   string
	Replicas int
	// Heartbeat is the time between heartbeats. The default is 1 s.
	Heartbeat time.Duration
	Logger    *slog.Logger
}

type storedPlan struct {
	FormatVersion int  `json:"format_version"`
	Tables        Plan `json:"tables"`
}

// Member is one worker's part in the sharing.
type Member struct {
	js      jetstream.JetStream
	config  Config
	replan  chan struct{}
	changed chan struct{}

	mu     sync.Mutex
	wanted map[string]int // nil until told
	plan   Plan
	live   []string
	// handedAt is when each shard was taken from a live worker, which needs a moment to commit.
	handedAt map[shard]time.Time
}

type shard struct {
	table string
	index int
}

// New returns a member that has not yet joined.
func New(js jetstream.JetStream, config Config) *Member {
	config.Bucket, config.Heartbeat = cmp.Or(config.Bucket, "TARN_WORKERS"), cmp.Or(config.Heartbeat, time.Second)
	return &Member{
		js: js, config: config, replan: make(chan struct{}, 1), changed: make(chan struct{}, 1),
		handedAt: map[shard]time.Time{},
	}
}

// Want says which tables exist, and how many shards each has.
func (m *Member) Want(shards map[string]int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wanted = shards
	signal(m.replan)
}

// Changed signals that Shards may give a new answer.
func (m *Member) Changed() <-chan struct{} { return m.changed }

// Shards lists the shards of a table that this worker should run now.
func (m *Member) Shards(table string) []int {
	m.mu.Lock()
	defer m.mu.Unlock()
	var indexes []int
	for index, owner := range m.plan[table] {
		if _, waiting := m.handedAt[shard{table, index}]; owner == m.config.ID && !waiting {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// Workers counts the live workers, this one included.
func (m *Member) Workers() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.live)
}

// Heartbeats gives, for each worker heard of lately, a number that grows with each of its heartbeats. It needs no Run.
func (m *Member) Heartbeats(ctx context.Context) (map[string]uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, deadAfter*time.Second)
	defer cancel()
	bucket, err := m.js.KeyValue(ctx, m.config.Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("open the workers' bucket: %w", err)
	}
	watcher, err := bucket.Watch(ctx, workerPrefix+"*", jetstream.IgnoreDeletes())
	if err != nil {
		return nil, fmt.Errorf("list the workers: %w", err)
	}
	beats := map[string]uint64{}
	for entry := range watcher.Updates() {
		if entry == nil {
			return beats, nil
		}
		beats[strings.TrimPrefix(entry.Key(), workerPrefix)] = entry.Revision()
	}
	return nil, errors.New("list the workers: NATS did not answer")
}

// ProofTime is long enough for any live worker to have sent a heartbeat.
func (m *Member) ProofTime() time.Duration { return (deadAfter - settleFor) * m.config.Heartbeat }

// Run takes part until ctx ends, and then leaves, so that others take over at once.
func (m *Member) Run(ctx context.Context) {
	for rejoining := false; ctx.Err() == nil; rejoining = true {
		if err := m.join(ctx, rejoining); ctx.Err() == nil {
			m.config.Logger.Warn("lost touch with the other workers", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(m.config.Heartbeat):
		}
	}
}

func (m *Member) join(ctx context.Context, rejoining bool) error {
	bucket, err := m.js.KeyValue(ctx, m.config.Bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = m.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: m.config.Bucket, Description: "Tarn's live workers, and which runs each shard.",
			TTL: forgetAfter * max(m.config.Heartbeat, time.Second), Replicas: m.config.Replicas,
		})
	}
	if err != nil {
		return fmt.Errorf("open the workers' bucket: %w", err)
	}
	s := &session{Member: m, bucket: bucket, beats: map[string]time.Time{}, rejoining: rejoining}
	defer func() {
		if ctx.Err() != nil {
			s.leave(context.WithoutCancel(ctx))
		}
	}()
	return s.run(ctx)
}

func (m *Member) endHandovers() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for handed, at := range m.handedAt {
		if time.Since(at) >= m.config.Heartbeat/2 {
			delete(m.handedAt, handed)
			signal(m.changed)
		}
	}
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
