// Package ingest reads a topic into its table, exactly once.
//
// A shard fetches, decodes and commits some of a topic's partitions. It keeps
// nothing that matters outside the table's head: after any fault it drops what
// it has not committed, and starts again from the head's offsets.
package ingest

import (
	"context"
	"log/slog"
	"time"

	"tarn/domain"
	"tarn/internal/ingest/deadletter"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
)

// Observer hears how a shard fares. Calls repeat while nothing changes, and can come from two goroutines.
type Observer interface {
	Troubles
	// Reading says that the shard has reached all its partitions, and where they end.
	Reading(ctx context.Context, ends map[int32]int64)
	// Saw passes on each head that the shard starts from or commits.
	Saw(h head.Head)
	// Warn must make the warning durable: the shard does not commit past its cause until it has.
	Warn(ctx context.Context, warning domain.TableWarned) error
}

// Config is what a shard runs with. A change to the table needs a new shard.
type Config struct {
	Table *domain.Table
	// Index picks the partitions whose number leaves this remainder when divided by the table's shards.
	Index    int
	Lake     *lake.Table
	Cluster  Cluster
	Budget   *Budget
	Observer Observer
	Logger   *slog.Logger
	// CommitInterval is the longest that a record waits for its commit to begin.
	CommitInterval time.Duration
	// Patience is how long a passing fault lasts before it is reported.
	Patience time.Duration
	// ScratchDir takes key indexes that outgrow memory. Empty means the system's folder for temporary files.
	ScratchDir string
}

// Shard holds what outlives one attempt at reading.
type Shard struct {
	Config
	retrier *Retrier
	share   share
	letters *deadletter.Sender
	// lettered is, per partition, the offset before which all dead letters have been sent.
	lettered map[int32]int64
	// inexact holds the integer columns that cannot become doubles.
	inexact map[int]bool
	keys    keys
	losses  losses
}

// Run ingests until stop is closed, and then commits what it has read. It returns
// early when the table is suspended or deleted, and at once when ctx ends.
func Run(ctx context.Context, stop <-chan struct{}, config Config) {
	s := &Shard{
		Config:   config,
		retrier:  &Retrier{Troubles: config.Observer, Patience: config.Patience, Logger: config.Logger},
		share:    share{budget: config.Budget},
		letters:  deadletter.NewSender(config.Cluster.Cluster, config.Table.Spec.DeadLetterTopic),
		lettered: map[int32]int64{},
		inexact:  map[int]bool{},
	}
	defer s.letters.Close()
	defer s.dropKeys()
	s.retrier.Run(ctx, stop, func() error { return s.attempt(ctx, stop) })
}

func (s *Shard) owns(partition int32) bool { return int(partition)%s.Table.Spec.Shards == s.Index }
