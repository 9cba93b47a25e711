package tables

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"tarn/domain"
	"tarn/internal/delta"
	"tarn/internal/lake/upkeep"
)

const (
	// upkeepGap lets small commits gather between two rounds.
	upkeepGap = 250 * time.Millisecond
	// upkeepTurn is the longest that a round keeps other tables waiting, even if its storage hangs.
	upkeepTurn = 30 * time.Second
)

// addFormatChores adds the chores that follow the table's commits in storage.
func (k *keeper) addFormatChores() []*chore {
	grace := max(k.supervisor.config.SweepGrace, 3*k.commitInterval())
	maintainer := upkeep.New(k.lake, upkeep.Config{Grace: grace, Keep: delta.Keep(k.lake.Store())})
	period := min(time.Minute, grace/2)
	chores := []*chore{k.add(chore{
		name: "upkeep", gap: upkeepGap, period: period,
		do: func(ctx context.Context) error { return k.maintain(ctx, maintainer) },
		outcome: func(ctx context.Context, err error) {
			k.status.warnIf(ctx, err != nil, domain.WarningUpkeepFailing,
				"Compaction and clean-up are held up: %v. Ingestion goes on, and they keep trying.", err)
		},
	})}
	if !k.table.Spec.Has(domain.Delta) {
		k.add(chore{name: "removing the Delta log", do: k.removeDelta, period: 24 * time.Hour})
		return chores
	}
	follower := delta.NewFollower(k.lake, delta.Config{Grace: grace})
	return append(chores, k.add(chore{
		name: "writing the Delta log", period: period, outcome: k.reportDelta,
		do: func(ctx context.Context) error {
			_, err := follower.Sync(ctx)
			return err
		},
	}))
}

// removeDelta gives Delta readers no table, rather than one that falls ever further behind.
func (k *keeper) removeDelta(ctx context.Context) error {
	k.reportDelta(ctx, nil)
	state, err := k.supervisor.config.Projection.Sync(ctx)
	if err != nil {
		return err
	}
	if table := domain.Get[domain.Table](state, k.table.Ref()); table == nil || !k.status.current(table) {
		return nil
	}
	return delta.Remove(ctx, k.lake.Store())
}

func (k *keeper) reportDelta(ctx context.Context, err error) {
	k.status.mention(ctx, func(table *domain.Table) domain.Event {
		failing := slices.ContainsFunc(table.Status.FailingFormats, func(f domain.FormatFailure) bool { return f.Format == domain.Delta })
		switch {
		case !k.status.current(table) || failing == (err != nil):
			return nil
		case failing:
			return domain.TableFormatRecovered{TableID: table.ID, Format: domain.Delta}
		default:
			return domain.TableFormatFailed{TableID: table.ID, Failure: domain.FormatFailure{
				Format:  domain.Delta,
				Message: fmt.Sprintf("The Delta log is behind: %v. Ingestion goes on, and the log catches up once the cause is mended.", err),
			}}
		}
	})
}

func (k *keeper) maintain(ctx context.Context, maintainer *upkeep.Keeper) error {
	select {
	case k.supervisor.upkeeps <- struct{}{}:
		release := sync.OnceFunc(func() { <-k.supervisor.upkeeps })
		defer time.AfterFunc(upkeepTurn, release).Stop()
		defer release()
	case <-ctx.Done():
		return nil
	}
	if _, err := maintainer.RunOnce(ctx); err != nil {
		return fmt.Errorf("upkeep: %w", err)
	}
	h, err := k.refreshHead(ctx)
	if err != nil {
		return err
	}
	k.status.warnIf(ctx, h.Settings.CopyOnWrite && h.RewritingDominates(), domain.WarningRewriting,
		"Most of this table's work is rewriting files to replace rows. Raise config.commit_interval_ms, "+
			"or set config.upsert_strategy to MERGE_ON_READ if your readers take delete files and deletion vectors.")
	return nil
}
