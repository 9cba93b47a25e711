package tables

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/domain"
	"tarn/internal/ingest"
	"tarn/internal/lake/head"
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
	if err := k.commitOffsets(ctx, h); err != nil {
		return fmt.Errorf("commit to group %s: %w", ConsumerGroup(k.table.ID), err)
	}
	k.mirrored, k.mirroredAt = h.Offsets, time.Now()
	return nil
}

// commitOffsets names the topic by the head's id. The admin client would look it up in a cache, which misses a new topic.
func (k *keeper) commitOffsets(ctx context.Context, h head.Head) error {
	id, err := k.cluster.TopicIDOf(ctx, k.table.Topic, h)
	if err != nil {
		return err
	}
	topic := kmsg.OffsetCommitRequestTopic{Topic: k.table.Topic, TopicID: id}
	for partition, offset := range h.Offsets {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: partition, Offset: offset, LeaderEpoch: -1})
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.Topics = ConsumerGroup(k.table.ID), []kmsg.OffsetCommitRequestTopic{topic}
	response, err := request.RequestWith(ctx, k.cluster.Client)
	if err != nil {
		return err
	}
	for _, answer := range response.Topics {
		for _, partition := range answer.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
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
