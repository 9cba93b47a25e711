package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/domain"
)

// A KRaft controller refuses a whole request that makes over 10,000 metadata records.
const recordsPerRequest = 5000

type newTopic struct {
	name string
	spec domain.TopicSpec
}

func (t newTopic) records() int { return 1 + int(t.spec.Partitions) + len(t.spec.Configs) }

// ReplicationFactor is the cluster's default: its own setting, or else its number of brokers.
func (c *Cluster) ReplicationFactor(ctx context.Context) (int16, error) {
	if c.DefaultReplicationFactor > 0 {
		return c.DefaultReplicationFactor, nil
	}
	response, err := c.metadata(ctx, []string{})
	if err != nil {
		return 0, err
	}
	return int16(len(response.Brokers)), nil
}

// CreateTopic makes a topic. The broker's "no" is a *Refusal.
func (c *Cluster) CreateTopic(ctx context.Context, name string, spec domain.TopicSpec) (domain.BrokerTopic, error) {
	result, err := c.creator.do(ctx, newTopic{name, spec})
	if err != nil {
		return domain.BrokerTopic{}, err
	}
	return result.topic, result.err
}

// ValidateTopic answers as CreateTopic would, and makes nothing.
func (c *Cluster) ValidateTopic(ctx context.Context, name string, spec domain.TopicSpec) (domain.BrokerTopic, error) {
	results, err := c.createTopics(ctx, []newTopic{{name, spec}}, true)
	if err != nil {
		return domain.BrokerTopic{}, err
	}
	return results[0].topic, results[0].err
}

func (c *Cluster) createTopics(ctx context.Context, topics []newTopic, validateOnly bool) (_ []topicResult, err error) {
	var replicas int16
	if slices.ContainsFunc(topics, func(t newTopic) bool { return t.spec.ReplicationFactor == 0 }) {
		if replicas, err = c.ReplicationFactor(ctx); err != nil {
			return nil, err
		}
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.ValidateOnly = validateOnly
	names, specs := make([]string, len(topics)), map[string]domain.TopicSpec{}
	for i, topic := range topics {
		names[i] = topic.name
		// Kafka refuses a name that one request holds twice.
		if _, twice := specs[topic.name]; twice {
			continue
		}
		if topic.spec.ReplicationFactor == 0 {
			topic.spec.ReplicationFactor = replicas
		}
		item := kmsg.CreateTopicsRequestTopic{Topic: topic.name, NumPartitions: topic.spec.Partitions, ReplicationFactor: topic.spec.ReplicationFactor}
		for key, value := range topic.spec.Configs {
			item.Configs = append(item.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: key, Value: &value})
		}
		specs[topic.name], request.Topics = topic.spec, append(request.Topics, item)
	}
	response, err := request.RequestWith(ctx, c.Client)
	if err != nil {
		return nil, c.unreachable(err)
	}
	results := map[string]topicResult{}
	for _, created := range response.Topics {
		spec := specs[created.Topic]
		// Some brokers set more on a topic than was asked for. That is no drift.
		configs := map[string]string{}
		for _, config := range created.Configs {
			if config.Source == int8(kmsg.ConfigSourceDynamicTopicConfig) && config.Value != nil {
				configs[config.Name] = *config.Value
			}
		}
		maps.Copy(configs, spec.Configs)
		spec.Configs = configs
		results[created.Topic] = topicResult{
			domain.BrokerTopic{KafkaID: FormatTopicID(created.TopicID), TopicSpec: spec}, answer(created.ErrorCode, created.ErrorMessage),
		}
	}
	return inOrder(names, results), nil
}

// ChangeTopic makes a change to a topic that now has this many partitions, or only has the broker check it.
func (c *Cluster) ChangeTopic(ctx context.Context, name string, partitions int32, change domain.TopicChange, validateOnly bool) error {
	if err := c.alterConfigs(ctx, name, change.Configs, validateOnly); err != nil || change.Partitions <= partitions {
		return err
	}
	request := kmsg.NewPtrCreatePartitionsRequest()
	request.ValidateOnly, request.Topics = validateOnly, []kmsg.CreatePartitionsRequestTopic{{Topic: name, Count: change.Partitions}}
	response, err := request.RequestWith(ctx, c.Client)
	if err != nil {
		return c.unreachable(err)
	}
	for _, topic := range response.Topics {
		err = errors.Join(err, answer(topic.ErrorCode, topic.ErrorMessage))
	}
	return err
}

func (c *Cluster) alterConfigs(ctx context.Context, topic string, configs map[string]*string, validateOnly bool) error {
	if len(configs) == 0 {
		return nil
	}
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: topic}
	for key, value := range configs {
		config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Op: kmsg.IncrementalAlterConfigOpSet, Value: value}
		if value == nil {
			config.Op = kmsg.IncrementalAlterConfigOpDelete
		}
		resource.Configs = append(resource.Configs, config)
	}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.ValidateOnly, request.Resources = validateOnly, []kmsg.IncrementalAlterConfigsRequestResource{resource}
	response, err := request.RequestWith(ctx, c.Client)
	if err != nil {
		return c.unreachable(err)
	}
	for _, result := range response.Resources {
		err = errors.Join(err, answer(result.ErrorCode, result.ErrorMessage))
	}
	return err
}

// DeleteTopic deletes by id, so that a late call cannot hit a later topic of the same name. None is no error.
func (c *Cluster) DeleteTopic(ctx context.Context, kafkaID string) error {
	id, err := base64.RawURLEncoding.DecodeString(kafkaID)
	if err != nil || len(id) != 16 || [16]byte(id) == [16]byte{} {
		return Refuse(kerr.UnsupportedVersion, "the topic has no id; Tarn deletes topics only on Kafka 2.8 or later")
	}
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.Topics = []kmsg.DeleteTopicsRequestTopic{{TopicID: [16]byte(id)}}
	response, err := request.RequestWith(ctx, c.Client)
	if err != nil {
		return c.unreachable(err)
	}
	for _, topic := range response.Topics {
		if err := answer(topic.ErrorCode, topic.ErrorMessage); !errors.Is(err, ErrNoTopic) {
			return err
		}
	}
	return nil
}
