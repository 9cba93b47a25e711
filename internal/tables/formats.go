package tables

import (
	"context"
	"fmt"
	"time"

	"tarn/domain"
	"tarn/internal/lake/upkeep"
)

// upkeepGap leaves the head alone for a moment between two rounds, so that small commits are compacted together.
const upkeepGap = 250 * time.Millisecond

// addFormatChores adds the chores that follow the table's commits in storage.
func (k *keeper) addFormatChores() []*chore {
	grace := max(k.supervisor.config.SweepGrace, 3*k.commitInterval())
	config := upkeep.Config{Grace: grace}
	maintainer := upkeep.New(k.lake, config)
	return []*chore{k.add(chore{
		name: "upkeep", gap: upkeepGap, period: min(time.Minute, grace/2),
		do: func(ctx context.Context) error { return k.maintain(ctx, maintainer) },
		outcome: func(ctx context.Context, err error) {
			k.status.warnIf(ctx, err != nil, domain.WarningUpkeepFailing,
				"Compaction and clean-up are held up: %v. Ingestion goes on, and they keep trying.", err)
		},
	})}
}

func (k *keeper) maintain(ctx context.Context, maintainer *upkeep.Keeper) error {
	select {
	case k.supervisor.upkeeps <- struct{}{}:
		defer func() { <-k.supervisor.upkeeps }()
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
