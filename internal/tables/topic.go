package tables

import (
	"context"
	"slices"
	"strings"

	"tarn/domain"
	"tarn/internal/ingest"
	"tarn/internal/lake/head"
)

// sourceOf describes a table's topic. The clean-up policy matters to upserts only, and
// stays empty if Tarn may not describe the topic's settings.
func sourceOf(ctx context.Context, cluster ingest.Cluster, table *domain.Table, h head.Head) domain.TableSource {
	source := domain.TableSource{TopicID: h.TopicID, Partitions: len(h.Offsets)}
	if h.Upsert {
		if policy, err := cluster.TopicConfig(ctx, table.Topic, "cleanup.policy"); err == nil {
			policies := strings.FieldsFunc(policy, func(r rune) bool { return r == ',' || r == ' ' })
			slices.Sort(policies)
			source.CleanupPolicy = strings.Join(policies, ",")
		}
	}
	return source
}

// watchTopic reports changes, made outside Tarn, that an upsert table cannot follow.
func (k *keeper) watchTopic(ctx context.Context) error {
	h, ends := k.seen()
	if h.Version == 0 {
		return nil
	}
	was, is := k.latest().Status.Source, sourceOf(ctx, k.cluster, k.table, h)
	if was == nil || was.TopicID != is.TopicID {
		return k.attach(ctx, is)
	}
	if !h.Upsert {
		return nil
	}
	partitions := max(is.Partitions, len(ends))
	k.status.warnIf(ctx, partitions > was.Partitions, domain.WarningPartitions,
		"The topic grew from %d to %d partitions. A row's identity is its key and partition, so a key that now goes to another "+
			"partition has two rows, and a tombstone removes only one. Write a tombstone for each such key to its old partition, "+
			"or move the records to a new topic.", was.Partitions, partitions)
	if was.CleanupPolicy != "" && is.CleanupPolicy != "" {
		k.status.warnIf(ctx, is.CleanupPolicy != was.CleanupPolicy, domain.WarningCleanupPolicy,
			"The topic's cleanup.policy changed from %q to %q. The table goes on upserting. Change the policy back, "+
				"or delete the table and create it again to take the write mode from the new policy.", was.CleanupPolicy, is.CleanupPolicy)
	}
	return nil
}

// attach is for a table that was rewound to a new topic, or that its job could not create.
func (k *keeper) attach(ctx context.Context, source domain.TableSource) error {
	for job := range k.supervisor.config.Projection.Current().OpenJobs(k.table.Ref()) {
		if _, creating := job.Command.(domain.CreateTable); creating {
			return nil
		}
	}
	return k.status.report(ctx, func(table *domain.Table) domain.Event {
		if known := table.Status.Source; !k.status.current(table) || known != nil && known.TopicID == source.TopicID {
			return nil
		}
		return domain.TableAttached{TableID: table.ID, Source: source}
	})
}
