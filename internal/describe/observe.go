package describe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/domain"
	"tarn/internal/kafka"
)

// describeBatch is how many topics' settings one request asks for.
const describeBatch = 500

// observeTopics asks a broker about these topics, or about all for nil. A topic that the
// cluster does not have is left out; one that it would not describe just now is nil.
func observeTopics(ctx context.Context, cluster *kafka.Cluster, names []string) (map[string]*domain.TopicObservation, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, cluster.Client)
	if err != nil {
		return nil, fmt.Errorf("list topics: %w", err)
	}
	seen := make(map[string]*domain.TopicObservation, len(response.Topics))
	for _, topic := range response.Topics {
		switch {
		case topic.Topic == nil || topic.IsInternal || strings.HasPrefix(*topic.Topic, domain.ReservedTopicPrefix):
		case topic.ErrorCode == kerr.UnknownTopicOrPartition.Code:
		case len(topic.Partitions) == 0:
			seen[*topic.Topic] = nil
		default:
			// Partitions come in any order, and one that is being moved has extra replicas.
			fewest := slices.MinFunc(topic.Partitions, func(a, b kmsg.MetadataResponseTopicPartition) int { return len(a.Replicas) - len(b.Replicas) })
			facts := domain.TopicFacts{Partitions: int64(len(topic.Partitions)), ReplicationFactor: new(int64(len(fewest.Replicas)))}
			seen[*topic.Topic] = &domain.TopicObservation{Facts: facts}
		}
	}
	for batch := range slices.Chunk(slices.Sorted(maps.Keys(seen)), describeBatch) {
		if err := observeConfigs(ctx, cluster, batch, seen); err != nil {
			return nil, err
		}
	}
	return seen, nil
}

func observeConfigs(ctx context.Context, cluster *kafka.Cluster, names []string, seen map[string]*domain.TopicObservation) error {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, name := range names {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name})
	}
	response, err := request.RequestWith(ctx, cluster.Client)
	if err != nil {
		return fmt.Errorf("describe topics: %w", err)
	}
	for _, resource := range response.Resources {
		switch topic, err := seen[resource.ResourceName], kerr.ErrorForCode(resource.ErrorCode); {
		case topic == nil || errors.Is(err, kerr.TopicAuthorizationFailed):
			// Without the right to read its settings, a topic still has its partitions.
		case err != nil:
			seen[resource.ResourceName] = nil
		default:
			for _, config := range resource.Configs {
				noteConfig(topic, config)
			}
		}
	}
	return nil
}

func noteConfig(topic *domain.TopicObservation, config kmsg.DescribeConfigsResponseResourceConfig) {
	if config.Value == nil || config.IsSensitive {
		return
	}
	value := *config.Value
	if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
		if topic.Configs == nil {
			topic.Configs = map[string]string{}
		}
		topic.Configs[config.Name] = value
	}
	switch facts := &topic.Facts; config.Name {
	case "max.message.bytes":
		facts.MaximumMessageSize = number[int64](value)
	case "min.insync.replicas":
		facts.MinimumInSyncReplicas = number[int64](value)
	case "retention.ms":
		facts.RetentionTime = number[float64](value)
	case "retention.bytes":
		facts.RetentionSize = number[float64](value)
	case "cleanup.policy":
		for _, policy := range []string{"compact", "delete"} {
			if strings.Contains(value, policy) {
				facts.CleanupPolicies = append(facts.CleanupPolicies, policy)
			}
		}
	}
}

func number[T int64 | float64](text string) *T {
	value, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return nil
	}
	return new(T(value))
}
