package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/guard"
	"tarn/internal/lake/head"
	"tarn/internal/storage"
)

const (
	holdsFolder       = Folder + "holds/"
	holdFormat        = 1
	concurrentDeletes = 16
)

// ExpireSnapshots drops the snapshots that are past the table's retention, and reports whether there
// were any. Every commit does so too; this is for a table that gets none.
func (t *Table) ExpireSnapshots(ctx context.Context, s *State) (bool, error) {
	if !s.version.HasExpired(t.now(), retention(s.Head.Settings)) {
		return false, nil
	}
	_, err := t.change(ctx, newChangeName(), func(*draft) error { return nil })
	return err == nil, err
}

// Fence refuses, from now on, every commit that adds a file made before cutoff. So such a
// file, if the returned head does not refer to it, will never be referred to again.
func (t *Table) Fence(ctx context.Context, cutoff time.Time) (head.Head, error) {
	h, err := t.change(ctx, newChangeName(), func(d *draft) error {
		if !cutoff.After(d.head.Cutoff) {
			return errUnchanged
		}
		d.head.Cutoff, d.headOnly = cutoff.UTC(), true
		return nil
	})
	if err != nil {
		return head.Head{}, err
	}
	return h, t.copyHead(ctx, h)
}

type hold struct {
	Format   int     `json:"format"`
	Versions []int64 `json:"versions"`
}

// Hold keeps the sweeper from the files of some versions of the head, on behalf of a follower such as a synced
// catalog, in place of those it held before. Hold the old version and the new before moving from one to the other.
func (t *Table) Hold(ctx context.Context, follower string, versions ...int64) error {
	name := holdsFolder + url.QueryEscape(follower) + ".json"
	data, err := json.Marshal(hold{Format: holdFormat, Versions: versions})
	if err != nil {
		return fmt.Errorf("encode hold: %w", err)
	}
	if len(versions) == 0 {
		err = t.store.Delete(ctx, name)
	} else {
		err = t.store.Put(ctx, name, data)
	}
	if err != nil {
		return fmt.Errorf("hold versions for %s: %w", follower, err)
	}
	return nil
}

// Held returns the versions that any follower holds.
func (t *Table) Held(ctx context.Context) ([]int64, error) {
	var versions []int64
	for object, err := range t.store.List(ctx, holdsFolder) {
		if err != nil {
			return nil, fmt.Errorf("list holds: %w", err)
		}
		if !strings.HasSuffix(object.Name, ".json") {
			continue
		}
		held, err := t.readHold(ctx, object.Name)
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return nil, fmt.Errorf("read %s: %w", object.Name, err)
		}
		versions = append(versions, held...)
	}
	slices.Sort(versions)
	return slices.Compact(versions), nil
}

func (t *Table) readHold(ctx context.Context, name string) ([]int64, error) {
	data, err := t.store.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	var h hold
	if err := json.Unmarshal(data, &h); err != nil {
		return nil, fmt.Errorf("decode: %w", err)
	}
	if h.Format > holdFormat {
		return nil, head.ErrNewerFormat
	}
	return h.Versions, nil
}

// Purge closes a table and erases everything in its folder.
func Purge(ctx context.Context, heads *head.Store, store storage.Store, id string) error {
	if err := heads.Close(ctx, id); err != nil {
		return err
	}
	var copies, others []string
	for object, err := range store.List(ctx, "") {
		if err != nil {
			return fmt.Errorf("list the table's files: %w", err)
		}
		if strings.HasPrefix(object.Name, copiesFolder) {
			copies = append(copies, object.Name)
		} else {
			others = append(others, object.Name)
		}
	}
	// The copies go first, so that an interrupted purge leaves none that points at missing files.
	if err := DeleteFiles(ctx, store, copies); err != nil {
		return err
	}
	return DeleteFiles(ctx, store, others)
}

// DeleteFiles deletes files, several at a time. Only the sweeper and Purge may.
func DeleteFiles(ctx context.Context, store storage.Store, names []string) error {
	deletes, deleteCtx := errgroup.WithContext(ctx)
	deletes.SetLimit(concurrentDeletes)
	for _, name := range names {
		deletes.Go(guard.Func(func() error { return store.Delete(deleteCtx, name) }))
	}
	if err := deletes.Wait(); err != nil {
		return fmt.Errorf("delete files: %w", err)
	}
	return nil
}
