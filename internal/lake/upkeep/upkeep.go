// Package upkeep looks after a table beside its ingestion: it merges small
// files, applies both kinds of retention, and deletes what nothing needs.
package upkeep

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"tarn/internal/lake"
)

const (
	// DefaultGrace is the default of Config.Grace.
	DefaultGrace = time.Hour
	// sweepsPerGrace is how often a table that changes is swept; idleGraces is how rarely one that does not.
	sweepsPerGrace = 4
	idleGraces     = 6
	// Rewrites share a commit up to these limits, which bound the work that a crash throws away.
	bytesPerCommit    = 64 << 20
	rewritesPerCommit = 256
	// commitsPerPass lets sweeping, and other tables, have their turn during a long backlog.
	commitsPerPass = 8
)

// Config configures a Keeper.
type Config struct {
	// Grace is how long a file outlives the last reference to it. A writer also has
	// this long to commit a file, so it must be well above the commit interval.
	Grace time.Duration
	// Keep names the files that the Delta log refers to, or has at any time since the one given. It may be nil.
	Keep func(ctx context.Context, since time.Time) (map[string]bool, error)
}

// Report says what one pass did.
type Report struct {
	// Rewrites counts the groups of files that were merged or rewritten.
	Rewrites         int
	ExpiredSnapshots bool
	DeletedFiles     int
}

// Keeper looks after one table. It is not safe for concurrent use, but several may work on a table at once.
type Keeper struct {
	table  *lake.Table
	config Config

	sweptAt time.Time
	// cleanVersion is the version of the head at which a sweep found nothing to wait for, or 0.
	cleanVersion int64
}

// New returns a Keeper whose first sweep is due at a random time, so that a worker's tables take turns.
func New(table *lake.Table, config Config) *Keeper {
	config.Grace = cmp.Or(config.Grace, DefaultGrace)
	return &Keeper{table: table, config: config, sweptAt: table.Now().Add(-rand.N(config.Grace/sweepsPerGrace + 1))}
}

// RunOnce does what is due; of a long backlog, a part. Call it again whenever the head has moved, by its own
// doing too, and every minute or so. With nothing to do it costs one read of the head.
func (k *Keeper) RunOnce(ctx context.Context) (Report, error) {
	var report Report
	s, err := k.table.State(ctx)
	if err != nil {
		return report, err
	}
	// One step's fault must not starve the others.
	var expireErr, rewriteErr, sweepErr error
	report.ExpiredSnapshots, expireErr = k.table.ExpireSnapshots(ctx, s)
	report.Rewrites, rewriteErr = k.rewrite(ctx, s)
	if k.sweepIsDue(s.Head.Version) {
		report.DeletedFiles, sweepErr = k.Sweep(ctx)
	}
	return report, errors.Join(expireErr, rewriteErr, sweepErr)
}

func (k *Keeper) sweepIsDue(version int64) bool {
	interval := k.config.Grace / sweepsPerGrace
	if version == k.cleanVersion {
		interval = k.config.Grace * idleGraces
	}
	return k.table.Now().Sub(k.sweptAt) >= interval
}

func (k *Keeper) rewrite(ctx context.Context, s *lake.State) (int, error) {
	jobs := plan(s, k.table.Now())
	var (
		applied int
		ready   []lake.Rewrite
		bytes   int64
		commits int
	)
	for i, job := range jobs {
		rewrite, err := k.table.PrepareRewrite(ctx, s, job.files, job.before)
		if err != nil {
			return applied, err
		}
		ready, bytes = append(ready, rewrite), bytes+liveSize(job.files...)
		if bytes < bytesPerCommit && len(ready) < rewritesPerCommit && i < len(jobs)-1 {
			continue
		}
		count, err := k.table.CommitRewrites(ctx, ready...)
		applied, commits = applied+count, commits+1
		if err != nil || commits == commitsPerPass {
			return applied, err
		}
		ready, bytes = nil, 0
	}
	return applied, nil
}
