package streamkap

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"tarn/domain"
	"tarn/internal/api"
)

const (
	maxMetricsTopics = 1000
	metricsTimeout   = 5 * time.Second
)

type metricsRequest struct {
	Entities []struct {
		TopicIDs []string `json:"topic_ids"`
	} `json:"entities"`
}

// metricsReply has null for what is not known just now.
type metricsReply struct {
	ID    string `json:"id"`
	Kafka struct {
		PartitionCount    int32  `json:"partition_count"`
		ReplicationFactor int16  `json:"replication_factor"`
		RetentionMs       *int64 `json:"retention_ms"`
	} `json:"kafka"`
	LastMessageTimestamp *int64     `json:"lastMessageTimestamp"`
	SnapshotStatus       []struct{} `json:"snapshotStatus"`
	// RecordErrorTotal counts the bad records that the topic's table has left out.
	RecordErrorTotal *int64 `json:"recordErrorTotal"`
}

func (s *server) topicMetrics(r *api.Request) error {
	cluster, err := s.cluster(r)
	if err != nil {
		return err
	}
	var body metricsRequest
	if err := r.Decode(&body); err != nil {
		return err
	}
	replies := map[string]*metricsReply{}
	var topics []string
	for _, entity := range body.Entities {
		for _, name := range entity.TopicIDs {
			topic := domain.Get[domain.Topic](r.State, domain.TopicRef(cluster.ID, name))
			if topic != nil && r.Key.AllowsTopic(cluster.ID, name) && replies[name] == nil {
				replies[name], topics = s.knownMetrics(r.State, topic), append(topics, name)
			}
		}
	}
	if len(topics) > maxMetricsTopics {
		return domain.InvalidField("entities", "ask for at most %d topics at once", maxMetricsTopics)
	}
	if len(topics) > 0 {
		addBrokerMetrics(r.Context(), cluster.Admin, topics, replies)
	}
	return r.JSON(http.StatusOK, replies)
}

func (s *server) knownMetrics(state domain.State, topic *domain.Topic) *metricsReply {
	reply := &metricsReply{ID: topic.Name, SnapshotStatus: []struct{}{}}
	reply.Kafka.PartitionCount, reply.Kafka.ReplicationFactor = topic.Settings().Partitions, topic.Settings().ReplicationFactor
	var progress domain.TableProgress
	if table := domain.Get[domain.Table](state, domain.TableRef(topic.Cluster, topic.Name)); table != nil && s.latest.Get(domain.TableProgressKey(table.ID), &progress) {
		reply.RecordErrorTotal = &progress.SkippedRecords
	}
	return reply
}

// addBrokerMetrics fills in what the broker answers, and leaves the rest null.
func addBrokerMetrics(ctx context.Context, admin *kadm.Client, topics []string, replies map[string]*metricsReply) {
	ctx, cancel := context.WithTimeout(ctx, metricsTimeout)
	defer cancel()
	resources, _ := admin.DescribeTopicConfigs(ctx, topics...)
	for _, resource := range resources {
		if i := slices.IndexFunc(resource.Configs, func(c kadm.Config) bool { return c.Key == "retention.ms" }); i >= 0 {
			if retention, err := strconv.ParseInt(resource.Configs[i].MaybeValue(), 10, 64); err == nil {
				replies[resource.Name].Kafka.RetentionMs = &retention
			}
		}
	}
	newest, _ := admin.ListMaxTimestampOffsets(ctx, topics...)
	newest.Each(func(offset kadm.ListedOffset) {
		reply := replies[offset.Topic]
		if offset.Err == nil && offset.Timestamp >= 0 && (reply.LastMessageTimestamp == nil || offset.Timestamp > *reply.LastMessageTimestamp) {
			reply.LastMessageTimestamp = &offset.Timestamp
		}
	})
}
