package delta

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"tarn/internal/lake"
	"tarn/internal/storage"
)

var endOfTime = time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)

// eachReference visits the files that the log refers to now, or has since a time.
func (s *snapshot) eachReference(since time.Time, visit func(path string, vector *deletionVector)) {
	for _, file := range s.files {
		visit(file.Path, file.DeletionVector)
	}
	for _, tombstone := range s.tombstones {
		if tombstone.DeletionTimestamp >= since.UnixMilli() {
			visit(tombstone.Path, tombstone.DeletionVector)
		}
	}
}

// Keep gives the sweeper's upkeep.Config.Keep. It reads the log afresh each time, so it needs no Follower.
func Keep(store storage.Store) func(ctx context.Context, since time.Time) (map[string]bool, error) {
	return func(ctx context.Context, since time.Time) (map[string]bool, error) {
		s, err := load(ctx, store)
		if err != nil {
			return nil, err
		}
		if s.restarted {
			return nil, errDamaged
		}
		names := map[string]bool{}
		s.eachReference(since, func(path string, _ *deletionVector) {
			if name, err := url.PathUnescape(path); err == nil {
				names[name] = true
			}
		})
		return names, nil
	}
}

// clean deletes the versions and deletion vectors that nothing has needed since a time.
// It reports whether a later pass would find nothing more, unless there are new versions.
func (s *snapshot) clean(ctx context.Context, store storage.Store, since time.Time) (finished bool, err error) {
	l, err := listLog(ctx, store)
	if err != nil || l.newest > s.version {
		// A snapshot that is behind does not know which vectors are needed, and whoever is ahead will clean.
		return false, err
	}
	oldest, err := oldestNeeded(ctx, store, l.checkpoints, since)
	if err != nil {
		return false, err
	}
	finished = oldest >= s.checkpointed
	var dead []string
	consider := func(object storage.Object) {
		if object.Modified.Before(since) {
			dead = append(dead, object.Name)
		} else {
			finished = false
		}
	}
	for _, object := range l.objects {
		if version, _, ok := parseLogName(object.Name); ok && version < oldest {
			dead = append(dead, object.Name)
		} else if strings.HasSuffix(object.Name, ".tmp") {
			consider(object)
		}
	}
	live, recent := s.vectorsSince(endOfTime), s.vectorsSince(since)
	for object, err := range store.List(ctx, vectorFolder) {
		if err != nil {
			return false, err
		}
		if reference := vectorReference(object.Name); !recent[reference] {
			consider(object)
		} else if !live[reference] {
			finished = false
		}
	}
	return finished, lake.DeleteFiles(ctx, store, dead)
}

func (s *snapshot) vectorsSince(since time.Time) map[string]bool {
	references := map[string]bool{}
	s.eachReference(since, func(_ string, vector *deletionVector) {
		if vector != nil {
			references[vector.PathOrInlineDv] = true
		}
	})
	return references
}

// oldestNeeded gives the newest checkpoint from before a time, from which all later versions replay, or -1.
func oldestNeeded(ctx context.Context, store storage.Store, checkpoints []int64, since time.Time) (int64, error) {
	var failure error
	older, _ := slices.BinarySearchFunc(checkpoints, since, func(version int64, since time.Time) int {
		actions, err := readCommit(ctx, store, version)
		switch {
		case errors.Is(err, storage.ErrNotFound):
			// An earlier clean-up got this far.
			return -1
		case err != nil && !errors.Is(err, errDamaged):
			failure = err
		case len(actions) > 0 && actions[0].CommitInfo != nil && actions[0].CommitInfo.Timestamp < since.UnixMilli():
			return -1
		}
		return 1
	})
	if older == 0 || failure != nil {
		return -1, failure
	}
	return checkpoints[older-1], nil
}

// Remove erases the log of a table that no longer has Delta, so that readers find no table instead of old rows.
func Remove(ctx context.Context, store storage.Store) error {
	// The vectors go last, so that what an interrupted call leaves of the log is still whole.
	for _, folder := range []string{logFolder, vectorFolder} {
		var names []string
		for object, err := range store.List(ctx, folder) {
			if err != nil {
				return fmt.Errorf("remove the Delta log: %w", err)
			}
			names = append(names, object.Name)
		}
		if err := lake.DeleteFiles(ctx, store, names); err != nil {
			return fmt.Errorf("remove the Delta log: %w", err)
		}
	}
	return nil
}
