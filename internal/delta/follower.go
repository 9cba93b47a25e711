// Package delta keeps a Delta Lake log over a table's Parquet files. It follows the
// table's head from outside and never holds it up. Each version is the difference to a
// newer head, written put-if-absent, so any number of followers may race, crash or fall behind.
package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/upkeep"
	"tarn/internal/storage"
)

const (
	// passesPerGrace is how often the log is cleaned, and how soon a follower stops trusting what it remembers of it.
	passesPerGrace = 4
	// maxRaces is how many versions a pass loses to other writers before it gives up.
	maxRaces = 10
)

// Config configures a Follower.
type Config struct {
	// Grace is how long a version stays readable once it is not the newest. It must be the sweeper's. Default an hour.
	Grace time.Duration
}

// Report says where a pass left the log.
type Report struct {
	// Version is the newest, or -1 if there is none.
	Version int64
	// Waiting says that a copy-on-write table still has deleted rows from before it was one. The log waits
	// for upkeep to fold them away, since one deletion vector would shut some readers out for good.
	Waiting bool
}

// Follower writes one table's log. It is not safe for concurrent use, but several may follow one table.
type Follower struct {
	table *lake.Table
	store storage.Store
	grace time.Duration

	// log is nil until it is loaded, and after any doubt. It was known to be the newest at verifiedAt.
	log        *snapshot
	verifiedAt time.Time
	// followed is a head that the log equals, or zero if none is known.
	followed       head.Head
	pointerIsStale bool

	cleanedAt time.Time
	// cleanVersion is the version at which cleaning left nothing to wait for, or -1.
	cleanVersion int64
}

// NewFollower returns a follower that has read nothing yet.
func NewFollower(table *lake.Table, config Config) *Follower {
	return &Follower{table: table, store: table.Store(), grace: cmp.Or(config.Grace, upkeep.DefaultGrace), cleanVersion: -1}
}

// Sync brings the log up to the table's newest head, and then checkpoints and cleans it if either
// is due. With nothing to do it costs one read of the head. After an error, just call it again.
func (f *Follower) Sync(ctx context.Context) (Report, error) {
	waiting, err := f.follow(ctx)
	for races := 0; errors.Is(err, storage.ErrExists) && races < maxRaces; races++ {
		f.log = nil
		waiting, err = f.follow(ctx)
	}
	if err == nil && !waiting {
		err = f.maintain(ctx)
	}
	if err != nil {
		f.log = nil
		return Report{}, fmt.Errorf("write the Delta log: %w", err)
	}
	return Report{Version: f.log.version, Waiting: waiting}, nil
}

func (f *Follower) follow(ctx context.Context) (waiting bool, err error) {
	latest, err := f.table.State(ctx)
	if err != nil || f.log != nil && f.followed.Same(latest.Head) {
		return false, err
	}
	if !f.trustsLog() {
		if err := f.reload(ctx, &latest.Head); err != nil {
			return false, err
		}
		// A head read after the log cannot be behind it.
		if latest, err = f.table.State(ctx); err != nil {
			return false, err
		}
	}
	if f.mustWait(latest.Head.Settings, latest) {
		return true, nil
	}
	stops, err := route(ctx, f.table, f.followed, latest.Head)
	if err != nil {
		return false, err
	}
	for _, stop := range stops {
		// The sweeper may have taken the files of an old head.
		if f.table.Now().Sub(stop.UpdatedAt) > f.grace/2 {
			continue
		}
		state, err := f.table.StateAt(ctx, stop)
		if err == nil && !f.mustWait(latest.Head.Settings, state) {
			err = f.advance(ctx, state)
		}
		if err != nil {
			return false, err
		}
	}
	return false, f.advance(ctx, latest)
}

// trustsLog reports whether put-if-absent would still notice other writers. Once their
// versions are old enough to have been cleaned away, it would succeed in the gap.
func (f *Follower) trustsLog() bool {
	return f.log != nil && f.table.Now().Sub(f.verifiedAt) < f.grace/passesPerGrace
}

func (f *Follower) reload(ctx context.Context, h *head.Head) (err error) {
	f.verifiedAt, f.followed = f.table.Now(), head.Head{}
	if f.log, err = load(ctx, f.store); err != nil {
		return err
	}
	if err := f.log.protocol.check(); err != nil {
		return err
	}
	sound, err := f.log.pointerIsSound(ctx, f.store)
	f.pointerIsStale = !sound
	if reached := f.log.transactions[appID(h)]; err == nil && reached > 0 && !f.log.foreign {
		// Without this head the next version merely counts as a change of rows.
		if f.followed, err = f.table.HeadAt(ctx, reached); errors.Is(err, storage.ErrNotFound) {
			return nil
		}
	}
	return err
}

func (f *Follower) mustWait(settings head.Settings, state *lake.State) bool {
	hasDeletes := func(file lake.File) bool { return len(file.Deletes) > 0 }
	return settings.CopyOnWrite && !f.log.protocol.has(featureDeletionVectors) && slices.ContainsFunc(state.Files(), hasDeletes)
}

// advance writes the version that takes the log to a state, if they differ.
func (f *Follower) advance(ctx context.Context, to *lake.State) error {
	if reached := f.log.transactions[appID(&to.Head)]; reached > to.Head.Version {
		return fmt.Errorf("the log has reached version %d of the table, which is only at %d", reached, to.Head.Version)
	}
	c, err := f.log.difference(ctx, f.table, to)
	if err != nil {
		return err
	}
	if c.isEmpty() {
		err = f.confirm(ctx)
	} else {
		err = f.commit(ctx, c, &to.Head)
	}
	f.followed = to.Head
	return err
}

// confirm gives storage.ErrExists if the log has moved on, as a commit would.
func (f *Follower) confirm(ctx context.Context) error {
	_, err := f.store.Get(ctx, logName(f.log.version+1, commitSuffix))
	if errors.Is(err, storage.ErrNotFound) {
		return nil
	}
	return cmp.Or(err, storage.ErrExists)
}

func (f *Follower) commit(ctx context.Context, c *change, h *head.Head) error {
	now := f.table.Now()
	actions := c.actions(f.log, h, sameRows(&f.followed, h), now)
	data, err := encodeCommit(actions)
	if err == nil && c.vectors.data != nil {
		err = f.store.Put(ctx, c.vectors.name(), c.vectors.data)
	}
	if err == nil {
		err = f.store.PutIfAbsent(ctx, logName(f.log.version+1, commitSuffix), data)
	}
	if err != nil {
		return fmt.Errorf("version %d: %w", f.log.version+1, err)
	}
	f.log.applyCommit(actions)
	if f.trustsLog() {
		f.verifiedAt = now
	}
	return nil
}

func (f *Follower) maintain(ctx context.Context) error {
	now := f.table.Now()
	if f.pointerIsStale || f.log.checkpointIsDue() {
		if err := f.log.writeCheckpoint(ctx, f.store, now.Add(-f.grace)); err != nil {
			return fmt.Errorf("checkpoint %d: %w", f.log.version, err)
		}
		f.pointerIsStale = false
	}
	if f.cleanVersion == f.log.version || now.Sub(f.cleanedAt) < f.grace/passesPerGrace {
		return nil
	}
	finished, err := f.log.clean(ctx, f.store, now.Add(-f.grace))
	if err != nil {
		return fmt.Errorf("clean up: %w", err)
	}
	if f.cleanedAt = now; finished {
		f.cleanVersion = f.log.version
	}
	return nil
}
