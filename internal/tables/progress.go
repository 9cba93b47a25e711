package tables

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"tarn/domain"
	"tarn/internal/ingest"
)

// ConsumerGroup is the Kafka group that shows a table's offsets. Tarn never reads them back.
func ConsumerGroup(tableID string) string { return "tarn-" + tableID }

func (k *keeper) progress() (progress domain.TableProgress, known bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	h := &k.head
	progress = domain.TableProgress{
		Rows: h.Rows, Files: h.Files, Bytes: h.Bytes, SnapshotID: h.SnapshotID,
		Lag: lag(k.ends, h.Offsets), BehindSince: k.backlog.since(h.Offsets),
		SkippedRecords: h.Counters[ingest.SkippedRecords], LostOffsets: h.Counters[ingest.LostOffsets],
		LastCommitAt: h.CommittedAt, ConsumerGroup: ConsumerGroup(k.table.ID),
	}
	return progress, h.Version > 0 && k.ends != nil
}

func (k *keeper) publishProgress(ctx context.Context) error {
	progress, known := k.progress()
	if !known || k.published != nil && *k.published == progress {
		return nil
	}
	// A worker that wakes from a freeze must not move progress back.
	if _, err := k.refreshHead(ctx); err != nil {
		return err
	}
	progress, _ = k.progress()
	if err := k.supervisor.config.Feed.Publish(ctx, domain.TableProgressKey(k.table.ID), progress); err != nil {
		return err
	}
	k.published = &progress
	return nil
}

func (k *keeper) mirrorOffsets(ctx context.Context) error {
	h, _ := k.seen()
	if len(h.Offsets) == 0 || maps.Equal(h.Offsets, k.mirrored) && time.Since(k.mirroredAt) < mirrorPeriod/2 {
		return nil
	}
	h, err := k.refreshHead(ctx)
	if err != nil {
		return err
	}
	var offsets kadm.Offsets
	for partition, offset := range h.Offsets {
		offsets.AddOffset(k.table.Topic, partition, offset, -1)
	}
	if err := k.cluster.Admin.CommitAllOffsets(ctx, ConsumerGroup(k.table.ID), offsets); err != nil {
		return fmt.Errorf("commit to group %s: %w", ConsumerGroup(k.table.ID), err)
	}
	k.mirrored, k.mirroredAt = h.Offsets, time.Now()
	return nil
}

// forget removes what shows a deleted table's progress, so that no alert fires on its growing lag.
func (s *Supervisor) forget(ctx context.Context, table domain.TableIdentity) {
	ctx, cancel := context.WithTimeout(ctx, lastWordTime)
	defer cancel()
	if err := s.config.Feed.Remove(ctx, domain.TableProgressKey(table.ID)); err != nil {
		s.config.Logger.Warn("a deleted table's progress stays in the feed", "table", table.ID, "error", err)
	}
	cluster, err := s.cluster(table.Cluster)
	if err == nil {
		_, err = cluster.Admin.DeleteGroups(ctx, ConsumerGroup(table.ID))
	}
	if err != nil {
		s.config.Logger.Warn("a deleted table's group stays until Kafka expires it", "table", table.ID, "error", err)
	}
}
