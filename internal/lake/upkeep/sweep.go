package upkeep

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
	"tarn/internal/storage"
)

const (
	ledgerName   = lake.Folder + "unreferenced.json"
	ledgerFormat = 1
)

// ledger records since when each dead file has been known to be dead, in milliseconds since
// the epoch. Losing it, or a race between two sweepers, only puts deletions off.
type ledger struct {
	Format    int              `json:"format"`
	DeadSince map[string]int64 `json:"dead_since"`
}

// Sweep notes the files that are dead, deletes those that have been for the grace period, and counts these.
// A file is dead when neither the head nor a held version refers to it, and the head's cutoff keeps it from ever being added.
func (k *Keeper) Sweep(ctx context.Context) (int, error) {
	now := k.table.Now()
	k.sweptAt, k.cleanVersion = now, 0
	found, err := k.survey(ctx, now.Add(-k.config.Grace))
	if err != nil {
		return 0, fmt.Errorf("sweep: %w", err)
	}
	before, err := k.readLedger(ctx)
	if err != nil {
		return 0, fmt.Errorf("sweep: %w", err)
	}
	deadSince := make(map[string]int64, len(found.dead))
	for _, name := range found.dead {
		since, known := before[name]
		if !known {
			since = now.UnixMilli()
		}
		deadSince[name] = since
	}
	deleted, deleteErr := k.deleteRipe(ctx, deadSince, now.Add(-k.config.Grace))
	if !maps.Equal(before, deadSince) {
		err = k.writeLedger(ctx, deadSince)
	}
	if err := errors.Join(deleteErr, err); err != nil {
		return deleted, fmt.Errorf("sweep: %w", err)
	}
	if len(deadSince) == 0 && !found.undecided {
		k.cleanVersion = found.version
	}
	return deleted, nil
}

// deleteRipe deletes the files that have been dead to both formats since a time, and takes them out of deadSince.
func (k *Keeper) deleteRipe(ctx context.Context, deadSince map[string]int64, since time.Time) (int, error) {
	var ripe []string
	for name, dead := range deadSince {
		if dead <= since.UnixMilli() {
			ripe = append(ripe, name)
		}
	}
	if len(ripe) > 0 && k.config.Keep != nil {
		keep, err := k.config.Keep(ctx, since)
		if err != nil {
			return 0, fmt.Errorf("find the files that Delta needs: %w", err)
		}
		ripe = slices.DeleteFunc(ripe, func(name string) bool { return keep[name] })
	}
	if err := lake.DeleteFiles(ctx, k.table.Store(), ripe); err != nil {
		return 0, err
	}
	for _, name := range ripe {
		delete(deadSince, name)
	}
	return len(ripe), nil
}

// findings is what a survey makes of a table's folder at one version of the head.
type findings struct {
	version int64
	dead    []string
	// undecided says that some unreferenced files are young enough to be committed yet.
	undecided bool
}

func (k *Keeper) survey(ctx context.Context, cutoff time.Time) (findings, error) {
	objects, err := k.list(ctx)
	if err != nil {
		return findings{}, err
	}
	s, err := k.table.State(ctx)
	if err != nil {
		return findings{}, err
	}
	h, needed := s.Head, iceberg.NewReferences(k.table.Store())
	if err := needed.Add(ctx, h.Metadata); err != nil {
		return findings{}, err
	}
	// The fence is a change like any other, so a table that has no use for it is left in peace.
	if slices.ContainsFunc(objects, func(object storage.Object) bool {
		created, ours := iceberg.CreatedAt(object.Name)
		return ours && !needed.Has(object.Name) && !created.Before(h.Cutoff) && created.Before(cutoff)
	}) {
		if h, err = k.table.Fence(ctx, cutoff); err != nil {
			return findings{}, err
		}
		if err := needed.Add(ctx, h.Metadata); err != nil {
			return findings{}, err
		}
	}
	held, err := k.addHeld(ctx, needed)
	if err != nil {
		return findings{}, err
	}
	objects = slices.DeleteFunc(objects, func(object storage.Object) bool { return needed.Has(object.Name) })
	return judge(objects, &h, held, cutoff), nil
}

// judge sorts out the files that no version needs. Those that Tarn did not write are left alone.
func judge(unreferenced []storage.Object, h *head.Head, held []int64, cutoff time.Time) findings {
	found := findings{version: h.Version}
	for _, object := range unreferenced {
		var dead bool
		if strings.HasSuffix(object.Name, ".tmp") {
			dead = object.Modified.Before(cutoff)
		} else if created, ours := iceberg.CreatedAt(object.Name); ours {
			dead = created.Before(h.Cutoff)
		} else if version, isCopy := lake.CopyVersion(object.Name); isCopy && version < h.Version && !slices.Contains(held, version) {
			dead = true
		} else {
			continue
		}
		if dead {
			found.dead = append(found.dead, object.Name)
		} else {
			found.undecided = true
		}
	}
	return found
}

func (k *Keeper) list(ctx context.Context) ([]storage.Object, error) {
	var objects []storage.Object
	for _, folder := range []string{iceberg.DataFolder, iceberg.Folder, lake.Folder} {
		for object, err := range k.table.Store().List(ctx, folder) {
			if err != nil {
				return nil, fmt.Errorf("list %s: %w", folder, err)
			}
			objects = append(objects, object)
		}
	}
	return objects, nil
}

// addHeld adds the files of the versions that followers hold, and returns those versions.
func (k *Keeper) addHeld(ctx context.Context, needed *iceberg.References) ([]int64, error) {
	held, err := k.table.Held(ctx)
	if err != nil {
		return nil, err
	}
	for _, version := range held {
		h, err := k.table.HeadAt(ctx, version)
		if err == nil {
			err = needed.Add(ctx, h.Metadata)
		}
		// A version that was held only after it had been swept is past saving.
		if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return nil, err
		}
	}
	return held, nil
}

func (k *Keeper) readLedger(ctx context.Context) (map[string]int64, error) {
	var stored ledger
	data, err := k.table.Store().Get(ctx, ledgerName)
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if stored.Format > ledgerFormat {
		err = head.ErrNewerFormat
	}
	if err != nil && !errors.Is(err, storage.ErrNotFound) {
		return nil, fmt.Errorf("read %s: %w", ledgerName, err)
	}
	return stored.DeadSince, nil
}

func (k *Keeper) writeLedger(ctx context.Context, deadSince map[string]int64) error {
	data, err := json.Marshal(ledger{Format: ledgerFormat, DeadSince: deadSince})
	if err == nil {
		err = k.table.Store().Put(ctx, ledgerName, data)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", ledgerName, err)
	}
	return nil
}
