package ingest

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"tarn/domain"
	"tarn/internal/fetch"
)

const (
	// lossReportGap bounds the events of a table that stays behind its topic's retention. The counter misses nothing.
	lossReportGap = 10 * time.Minute
	// retentionMaxAge is how long a topic's delete.retention.ms is taken on trust.
	retentionMaxAge = time.Minute
)

// losses watches for records that Kafka removed before the shard got to them.
type losses struct {
	reportedAt map[string]time.Time
	caughtUpAt map[int32]time.Time
	// trustedSince stands in for caughtUpAt until a partition has caught up.
	trustedSince time.Time
	// tombstoneLife is 0 for a topic that is not compacted.
	tombstoneLife time.Duration
	describedAt   time.Time
}

func (l *losses) caughtUp(partition int32, at time.Time) {
	if l.caughtUpAt == nil {
		l.caughtUpAt = map[int32]time.Time{}
	}
	l.caughtUpAt[partition] = at
}

func (a *attempt) noteLosses(ctx context.Context, chunk fetch.Chunk) error {
	if chunk.Lost {
		lost := domain.OffsetRange{Partition: chunk.Partition, From: chunk.From, To: chunk.To}
		err := a.warn(ctx, chunk.Partition, domain.TableWarned{Code: domain.WarningRecordsLost, Lost: &lost, Message: fmt.Sprintf(
			"Kafka removed offsets %d to %d of partition %d before the table read them, so it lacks their records. "+
				"Raise the topic's retention, or keep the table from falling behind.", lost.From, lost.To-1, lost.Partition)})
		if err != nil {
			return err
		}
		a.draft.commit.Counters[LostOffsets] += lost.To - lost.From
	}
	if !a.head.Upsert || !a.behindTombstones(ctx, chunk) {
		return nil
	}
	return a.warn(ctx, chunk.Partition, domain.TableWarned{Code: domain.WarningMissedTombstones, Message: fmt.Sprintf(
		"The table fell behind partition %d by more than the topic's delete.retention.ms (%d), at offset %d. "+
			"Kafka may have dropped tombstones, which leaves deleted rows in the table. To be sure, delete the table and create it again.",
		chunk.Partition, a.losses.tombstoneLife.Milliseconds(), chunk.From)})
}

// behindTombstones holds when the partition was last caught up longer ago than a tombstone
// lives, and what was written since is that old too, or gone. A quiet topic fails the second test.
func (a *attempt) behindTombstones(ctx context.Context, chunk fetch.Chunk) bool {
	l, now := &a.losses, time.Now()
	if l.trustedSince.IsZero() {
		if l.trustedSince = a.head.CommittedAt; a.head.Rows == 0 {
			l.trustedSince = now
		}
	}
	if now.Sub(l.describedAt) > retentionMaxAge {
		l.describedAt = now
		a.describeTombstones(ctx)
	}
	since, known := l.caughtUpAt[chunk.Partition]
	if !known {
		since = l.trustedSince
	}
	if l.tombstoneLife == 0 || now.Sub(since) <= l.tombstoneLife || len(chunk.Records) == 0 {
		return false
	}
	first := &chunk.Records[0]
	return first.Offset > chunk.From || now.Sub(time.UnixMilli(first.Timestamp)) > l.tombstoneLife
}

func (a *attempt) describeTombstones(ctx context.Context) {
	policy, policyErr := a.Cluster.TopicConfig(ctx, a.Table.Topic, "cleanup.policy")
	retention, retentionErr := a.Cluster.TopicConfig(ctx, a.Table.Topic, "delete.retention.ms")
	if err := cmp.Or(policyErr, retentionErr); err != nil {
		a.Logger.Warn("cannot watch for missed tombstones", "error", err)
		return
	}
	a.losses.tombstoneLife = 0
	if ms, err := strconv.ParseInt(retention, 10, 64); err == nil && strings.Contains(policy, "compact") {
		a.losses.tombstoneLife = milliseconds(max(ms, 1))
	}
}

func (a *attempt) warn(ctx context.Context, partition int32, warning domain.TableWarned) error {
	warning.TableID, warning.Subject = a.Table.ID, fmt.Sprintf("partition %d", partition)
	l, key := &a.losses, warning.Code+warning.Subject
	if time.Since(l.reportedAt[key]) < lossReportGap {
		return nil
	}
	if err := a.Observer.Warn(ctx, warning); err != nil {
		return fmt.Errorf("report %s: %w", warning.Code, err)
	}
	if l.reportedAt == nil {
		l.reportedAt = map[string]time.Time{}
	}
	l.reportedAt[key] = time.Now()
	return nil
}
