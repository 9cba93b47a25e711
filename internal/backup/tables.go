package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"tarn/domain"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/service"
	"tarn/projections"
)

const concurrentOpens = 16

// tableOutcome is what a restore made of one table.
type tableOutcome struct {
	*domain.Table
	// kept names the settings that stay as the table last had them.
	kept []string
	// unopened is why the table's storage could not be read, or nil.
	unopened error
}

// recoverTables moves each table's head up to its newest copy, and keeps the backup's settings from destroying
// what the table has kept since. A worker adopts copies too, but a paused table would stay unreadable until then.
func recoverTables(ctx context.Context, core *service.Core, state *projections.State) ([]tableOutcome, error) {
	tables := slices.Collect(projections.List[domain.Table](state, domain.KindTable, ""))
	outcomes := make([]tableOutcome, len(tables))
	var work errgroup.Group
	work.SetLimit(concurrentOpens)
	for i, table := range tables {
		work.Go(func() (err error) {
			outcomes[i], err = recoverTable(ctx, core, table)
			return err
		})
	}
	return outcomes, work.Wait()
}

func recoverTable(ctx context.Context, core *service.Core, table *domain.Table) (tableOutcome, error) {
	h, err := adoptHead(ctx, core, table)
	if errors.Is(err, head.ErrNotFound) {
		return tableOutcome{Table: table}, nil
	} else if err != nil {
		return tableOutcome{Table: table, unopened: err}, ctx.Err()
	}
	spec, kept := sparing(table.Spec, h)
	if len(kept) == 0 {
		return tableOutcome{Table: table}, nil
	}
	_, _, err = core.Projection.Submit(ctx, core.Projection.Current(), projections.Submission{JobID: projections.NewID(), Actor: actor},
		func(*projections.State) (domain.Command, error) {
			return domain.UpdateTable{TableIdentity: table.Identity(), Spec: spec}, nil
		})
	if err != nil {
		return tableOutcome{Table: table}, fmt.Errorf("keep the settings of table %s/%s: %w", table.Cluster, table.Topic, err)
	}
	return tableOutcome{Table: table, kept: kept}, nil
}

func adoptHead(ctx context.Context, core *service.Core, table *domain.Table) (head.Head, error) {
	store, err := core.OpenStorage(ctx, table.Layout.Storage)
	if err != nil {
		return head.Head{}, err
	}
	opened, err := lake.Open(ctx, core.Heads, store, table.ID)
	if err != nil {
		return head.Head{}, err
	}
	return opened.Head(ctx)
}

// sparing returns a spec that removes no row, snapshot or Delta log that the head's settings keep, and names what it changed.
func sparing(spec domain.TableSpec, h head.Head) (_ domain.TableSpec, kept []string) {
	if ms := h.Settings.DataRetention.Milliseconds(); spec.DataRetentionMs > 0 && (ms == 0 || ms > spec.DataRetentionMs) {
		spec.DataRetentionMs, kept = ms, append(kept, fmt.Sprint("data_retention_ms ", ms))
	}
	if ms := h.Settings.Retention.Milliseconds(); ms > spec.RetentionMs {
		spec.RetentionMs, kept = ms, append(kept, fmt.Sprint("retention_ms ", ms))
	}
	// Only Delta needs narrow files rewritten, so that setting tells whether it was on.
	if h.Settings.RewriteNarrow && !spec.Has(domain.Delta) {
		spec.Formats, kept = append(slices.Clip(spec.Formats), domain.Delta), append(kept, "the format DELTA")
		if h.Upsert { // Delta's readers depend on the strategy
			if spec.UpsertStrategy = domain.MergeOnRead; h.Settings.CopyOnWrite {
				spec.UpsertStrategy = domain.CopyOnWrite
			}
		}
	}
	return spec, kept
}
