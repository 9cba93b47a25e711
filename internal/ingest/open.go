package ingest

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tarn/domain"
	"tarn/internal/decode"
	"tarn/internal/fetch"
	"tarn/internal/kafka"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/storage"
)

// Open returns a table that is ready for its shards. It creates the table if need
// be, puts the spec in force, and rewinds it if a user resumed it after its topic
// was replaced or cut back. Any number of workers may call it at once.
func Open(ctx context.Context, heads *head.Store, store storage.Store, cluster Cluster, table *domain.Table) (*lake.Table, error) {
	opened, err := lake.Open(ctx, heads, store, table.ID)
	if errors.Is(err, head.ErrNotFound) {
		opened, err = create(ctx, heads, store, cluster, table)
	}
	if err != nil {
		return nil, fmt.Errorf("open the table: %w", err)
	}
	h, err := opened.Configure(ctx, settings(table))
	if err != nil {
		return nil, fmt.Errorf("apply the table's settings: %w", err)
	}
	if resumed := table.Resumed; resumed != nil && resumed.Rewind != nil && resumed.Rewind.Epoch == h.Epoch {
		if err := rewind(ctx, opened, cluster, table, resumed.Rewind); err != nil {
			return nil, fmt.Errorf("rewind the table: %w", err)
		}
	}
	return opened, nil
}

func settings(table *domain.Table) head.Settings {
	return head.Settings{
		Revision:       int64(table.Generation),
		Partitioned:    table.Layout.Partitioning,
		Compaction:     table.Spec.Compaction,
		CopyOnWrite:    table.Spec.Strategy() == domain.CopyOnWrite,
		RewriteNarrow:  table.Spec.Has(domain.Delta),
		DeltaEncodings: table.Spec.ParquetEncodings == domain.EncodingsV2,
		Retention:      milliseconds(table.Spec.RetentionMs),
		DataRetention:  milliseconds(table.Spec.DataRetentionMs),
	}
}

// milliseconds saturates, since people write "for ever" as the largest number.
func milliseconds(ms int64) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	return time.Duration(min(ms, century.Milliseconds())) * time.Millisecond
}

func create(ctx context.Context, heads *head.Store, store storage.Store, cluster Cluster, table *domain.Table) (*lake.Table, error) {
	topic, err := cluster.Fetch.Describe(ctx, table.Topic)
	if err != nil {
		return nil, err
	}
	offsets, err := startOffsets(ctx, cluster.Fetch, topic, table.Layout.Start)
	if err != nil {
		return nil, err
	}
	schema := decode.InitialSchema(table.Layout.MetadataNaming == domain.PortableNaming)
	ids := decode.Metadata(schema)
	return lake.Create(ctx, heads, store, table.ID, lake.Definition{
		Schema:   schema,
		Columns:  head.Columns{Partition: ids.Partition, Offset: ids.Offset, Timestamp: ids.Timestamp},
		Upsert:   table.Layout.WriteMode == domain.Upsert,
		Settings: settings(table),
		TopicID:  TopicID(topic),
		Offsets:  offsets,
	})
}

func startOffsets(ctx context.Context, client *fetch.Client, topic fetch.Topic, start domain.StartPosition) (map[int32]int64, error) {
	switch start.Kind {
	case domain.StartLatest:
		return client.Offsets(ctx, topic, fetch.Latest)
	case domain.StartTimestamp:
		return client.Offsets(ctx, topic, max(start.Timestamp.UnixMilli(), 0))
	case domain.StartOffsets:
		if err := checkStart(ctx, client, topic, start.Offsets); err != nil {
			return nil, err
		}
	case domain.StartEarliest:
	}
	offsets, err := client.Offsets(ctx, topic, fetch.Earliest)
	if err != nil {
		return nil, err
	}
	maps.Copy(offsets, start.Offsets)
	return offsets, nil
}

func checkStart(ctx context.Context, client *fetch.Client, topic fetch.Topic, offsets map[int32]int64) error {
	ends, err := client.Offsets(ctx, topic, fetch.Latest)
	if err != nil {
		return err
	}
	const advice = "Delete the table and create it with another config.start_from."
	for _, partition := range slices.Sorted(maps.Keys(offsets)) {
		if end, exists := ends[partition]; !exists {
			return suspension(domain.FailureStartPosition, "Topic %q has no partition %d to start in. %s", topic.Name, partition, advice)
		} else if offsets[partition] > end {
			return suspension(domain.FailureStartPosition, "Partition %d ends at offset %d, so the table cannot start at %d. %s",
				partition, end, offsets[partition], advice)
		}
	}
	return nil
}

func rewind(ctx context.Context, opened *lake.Table, cluster Cluster, table *domain.Table, to *domain.TableRewind) error {
	topic, err := cluster.Fetch.Describe(ctx, table.Topic)
	// A topic replaced yet again is not the one that the user accepted. The shards will report it.
	if err != nil || to.TopicID != "" && TopicID(topic) != to.TopicID {
		return err
	}
	offsets, err := cluster.Fetch.Offsets(ctx, topic, fetch.Earliest)
	if err != nil {
		return err
	}
	if cut := to.Truncated; cut != nil {
		// An upsert table reads the partition again, to get back the rows that the dropped records replaced.
		offset := cut.Offset
		if table.Layout.WriteMode == domain.Upsert {
			offset = min(offset, offsets[cut.Partition])
		}
		offsets = map[int32]int64{cut.Partition: offset}
	}
	_, err = opened.Reset(ctx, to.Epoch, to.TopicID, offsets)
	return err
}

// TopicID is a topic's id as Kafka's tools print it, or empty on a broker that has none.
func TopicID(topic fetch.Topic) string {
	if topic.ID == [16]byte{} {
		return ""
	}
	return kafka.FormatTopicID(topic.ID)
}

// TopicIDOf returns the id of the topic that a head's offsets belong to.
func (c Cluster) TopicIDOf(ctx context.Context, name string, h head.Head) (id [16]byte, err error) {
	if h.TopicID == "" {
		// The brokers may have gained ids since, and then fetch by nothing else.
		topic, err := c.Fetch.Describe(ctx, name)
		return topic.ID, err
	}
	decoded, err := base64.RawURLEncoding.DecodeString(h.TopicID)
	if err != nil {
		return id, fmt.Errorf("read the topic id in the table's head: %w", err)
	}
	copy(id[:], decoded)
	return id, nil
}
