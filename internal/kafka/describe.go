package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/domain"
)

const topicsPerRequest = 500

// Setting is one of a topic's settings, whether set on it or inherited.
type Setting = kmsg.DescribeConfigsResponseResourceConfig

// FormatTopicID writes a topic id as Kafka's own tools do.
func FormatTopicID(id [16]byte) string { return base64.RawURLEncoding.EncodeToString(id[:]) }

type topicResult struct {
	topic domain.BrokerTopic
	err   error
}

// metadata bypasses the client's cache. Nil topics means all.
func (c *Cluster) metadata(ctx context.Context, topics []string) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	if topics != nil {
		request.Topics = []kmsg.MetadataRequestTopic{}
	}
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(topics))) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, c.Client)
	if err != nil {
		return nil, c.unreachable(err)
	}
	return response, nil
}

func fromMetadata(topic kmsg.MetadataResponseTopic) topicResult {
	result := topicResult{err: answer(topic.ErrorCode, nil)}
	result.topic.KafkaID, result.topic.Partitions = FormatTopicID(topic.TopicID), int32(len(topic.Partitions))
	for _, partition := range topic.Partitions {
		// A partition that is being moved lists its old and new replicas.
		if replicas := int16(len(partition.Replicas)); result.topic.ReplicationFactor == 0 || replicas < result.topic.ReplicationFactor {
			result.topic.ReplicationFactor = replicas
		}
	}
	if topic.IsInternal {
		result.err = ErrNoTopic
	}
	return result
}

func (c *Cluster) describeTopics(ctx context.Context, names []string) ([]topicResult, error) {
	response, err := c.metadata(ctx, names)
	if err != nil {
		return nil, err
	}
	found := map[string]topicResult{}
	for _, topic := range response.Topics {
		found[*topic.Topic] = fromMetadata(topic)
	}
	return inOrder(names, found), nil
}

func inOrder(names []string, found map[string]topicResult) []topicResult {
	results := make([]topicResult, len(names))
	for i, name := range names {
		var answered bool
		if results[i], answered = found[name]; !answered {
			results[i].err = errors.New("the broker's answer left the topic out")
		}
	}
	return results
}

// DescribeTopic asks a broker, which may be a moment behind the controller, and leaves Configs empty.
// It gives ErrNoTopic for none, and for Kafka's internal topics.
func (c *Cluster) DescribeTopic(ctx context.Context, name string) (domain.BrokerTopic, error) {
	result, err := c.describer.do(ctx, name)
	if err != nil {
		return domain.BrokerTopic{}, err
	}
	return result.topic, result.err
}

// InspectTopic is DescribeTopic with Configs filled in. It also returns every setting in force.
func (c *Cluster) InspectTopic(ctx context.Context, name string) (domain.BrokerTopic, []Setting, error) {
	topic, err := c.DescribeTopic(ctx, name)
	if err != nil {
		return topic, nil, err
	}
	settings, err := c.settings(ctx, name)
	topic.Configs = ownSettings(settings)
	return topic, settings, err
}

// TopicConfig returns one setting of a topic, with the broker's default filled in.
func (c *Cluster) TopicConfig(ctx context.Context, topic, key string) (string, error) {
	settings, err := c.settings(ctx, topic)
	return Values(settings)[key], err
}

// Values returns the settings that have a value, by name.
func Values(settings []Setting) map[string]string {
	values := map[string]string{}
	for _, setting := range settings {
		if setting.Value != nil {
			values[setting.Name] = *setting.Value
		}
	}
	return values
}

func ownSettings(settings []Setting) map[string]string {
	return Values(slices.DeleteFunc(slices.Clone(settings), func(s Setting) bool { return s.Source != kmsg.ConfigSourceDynamicTopicConfig }))
}

func (c *Cluster) settings(ctx context.Context, topic string) ([]Setting, error) {
	resources, err := c.describeConfigs(ctx, []string{topic})
	if err != nil || len(resources) == 0 {
		return nil, err
	}
	return resources[0].Configs, answer(resources[0].ErrorCode, resources[0].ErrorMessage)
}

func (c *Cluster) describeConfigs(ctx context.Context, topics []string) ([]kmsg.DescribeConfigsResponseResource, error) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for _, topic := range topics {
		request.Resources = append(request.Resources, kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic})
	}
	response, err := request.RequestWith(ctx, c.Client)
	if err != nil {
		return nil, c.unreachable(err)
	}
	return response.Resources, nil
}

// ListTopics returns every topic but Kafka's and Tarn's own. One that exists and could not be read just now is nil.
func (c *Cluster) ListTopics(ctx context.Context) (map[string]*domain.BrokerTopic, error) {
	response, err := c.metadata(ctx, nil)
	if err != nil {
		return nil, err
	}
	topics := map[string]*domain.BrokerTopic{}
	readable := map[string]*domain.BrokerTopic{}
	for _, listed := range response.Topics {
		if name, result := *listed.Topic, fromMetadata(listed); !listed.IsInternal && !strings.HasPrefix(name, domain.ReservedTopicPrefix) {
			if topics[name] = nil; result.err == nil {
				readable[name] = &result.topic
			}
		}
	}
	for names := range slices.Chunk(slices.Collect(maps.Keys(readable)), topicsPerRequest) {
		resources, err := c.describeConfigs(ctx, names)
		if err != nil {
			return nil, err
		}
		for _, resource := range resources {
			// A topic whose settings Tarn may not read is still listed.
			topic := readable[resource.ResourceName]
			if topic != nil && (resource.ErrorCode == 0 || resource.ErrorCode == kerr.TopicAuthorizationFailed.Code) {
				topic.Configs, topics[resource.ResourceName] = ownSettings(resource.Configs), topic
			}
		}
	}
	return topics, nil
}

// TopicExists asks the controller, by validating a create, and so sees a topic made a moment ago.
func (c *Cluster) TopicExists(ctx context.Context, name string) (bool, error) {
	_, err := c.ValidateTopic(ctx, name, domain.TopicSpec{Partitions: 1, ReplicationFactor: 1})
	if _, refused := errors.AsType[*Refusal](err); refused {
		return Refused(err, kerr.TopicAlreadyExists), nil
	}
	return false, err
}
