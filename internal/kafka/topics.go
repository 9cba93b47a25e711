package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/domain"
)

// ErrNoTopic means that the broker knows no topic of that name.
var ErrNoTopic = errors.New("topic not found")

// Refusal is a broker's final "no", in its own words.
type Refusal struct {
	// Code is Kafka's name for the error, such as INVALID_CONFIG.
	Code    string
	Message string
}

func (r *Refusal) Error() string { return r.Code + ": " + r.Message }

// Classify turns a broker's error into a *Refusal, unless trying again may help.
func Classify(err error, message string) error {
	code, fromBroker := errors.AsType[*kerr.Error](err)
	if !fromBroker || code.Retriable {
		return err
	}
	if message == "" {
		message = code.Description
	}
	return &Refusal{Code: code.Message, Message: message}
}

// TopicInfo is a topic as a broker has it.
type TopicInfo struct {
	// ID is Kafka's topic id, written as Kafka's own tools write it.
	ID                string
	Partitions        int32
	ReplicationFactor int16
}

// FormatTopicID writes a topic id as Kafka's own tools do.
func FormatTopicID(id [16]byte) string { return base64.RawURLEncoding.EncodeToString(id[:]) }

func (c *Cluster) metadata(ctx context.Context, topics ...string) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, c.Client)
	if err != nil {
		return nil, fmt.Errorf("reach cluster %s: %w", c.ID, err)
	}
	return response, nil
}

// DescribeTopic asks a broker, which may be a moment behind the controller. It gives ErrNoTopic for none.
func (c *Cluster) DescribeTopic(ctx context.Context, name string) (TopicInfo, error) {
	response, err := c.metadata(ctx, name)
	if err != nil {
		return TopicInfo{}, err
	}
	if len(response.Topics) != 1 || response.Topics[0].ErrorCode == kerr.UnknownTopicOrPartition.Code {
		return TopicInfo{}, ErrNoTopic
	}
	topic := response.Topics[0]
	if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
		return TopicInfo{}, Classify(err, "")
	}
	info := TopicInfo{ID: FormatTopicID(topic.TopicID), Partitions: int32(len(topic.Partitions))}
	if len(topic.Partitions) > 0 {
		info.ReplicationFactor = int16(len(topic.Partitions[0].Replicas))
	}
	return info, nil
}

// TopicExists asks the controller, by validating a create, and so sees a topic made a moment ago.
func (c *Cluster) TopicExists(ctx context.Context, name string) (bool, error) {
	responses, err := c.Admin.ValidateCreateTopics(ctx, 1, 1, nil, name)
	if err != nil {
		return false, fmt.Errorf("reach cluster %s: %w", c.ID, err)
	}
	return errors.Is(responses[name].Err, kerr.TopicAlreadyExists), nil
}

// TopicConfig returns one setting of a topic, with the broker's default filled in.
func (c *Cluster) TopicConfig(ctx context.Context, topic, key string) (string, error) {
	resources, err := c.Admin.DescribeTopicConfigs(ctx, topic)
	if err != nil {
		return "", Classify(fmt.Errorf("reach cluster %s: %w", c.ID, err), "")
	}
	for _, resource := range resources {
		if errors.Is(resource.Err, kerr.UnknownTopicOrPartition) {
			return "", ErrNoTopic
		}
		if resource.Err != nil {
			return "", Classify(resource.Err, resource.ErrMessage)
		}
		for _, config := range resource.Configs {
			if config.Key == key {
				return config.MaybeValue(), nil
			}
		}
	}
	return "", nil
}

// ReplicationFactor is the cluster's default: its own setting, or else its number of brokers.
func (c *Cluster) ReplicationFactor(ctx context.Context) (int16, error) {
	if c.DefaultReplicationFactor > 0 {
		return c.DefaultReplicationFactor, nil
	}
	response, err := c.metadata(ctx)
	if err != nil {
		return 0, err
	}
	return int16(len(response.Brokers)), nil
}

// CreateTopic makes a topic. The broker's "no" is a *Refusal.
func (c *Cluster) CreateTopic(ctx context.Context, name string, spec domain.TopicSpec) (TopicInfo, error) {
	info := TopicInfo{Partitions: spec.Partitions, ReplicationFactor: spec.ReplicationFactor}
	if info.ReplicationFactor == 0 {
		var err error
		if info.ReplicationFactor, err = c.ReplicationFactor(ctx); err != nil {
			return info, err
		}
	}
	configs := make(map[string]*string, len(spec.Configs))
	for key, value := range spec.Configs {
		configs[key] = kadm.StringPtr(value)
	}
	response, err := c.Admin.CreateTopic(ctx, info.Partitions, info.ReplicationFactor, configs, name)
	info.ID = FormatTopicID(response.ID)
	return info, Classify(err, response.ErrMessage)
}
