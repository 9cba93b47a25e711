// Package topics is the workers' side of topics.
package topics

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"tarn/domain"
	"tarn/internal/jobs"
	"tarn/internal/kafka"
)

// Register adds the handlers of topic commands.
func Register(runner *jobs.Runner, clusters *kafka.Clusters) {
	jobs.Handle(runner, func(ctx context.Context, attempt *jobs.Attempt, command domain.CreateTopic) (domain.Event, error) {
		cluster, err := clusters.Get(command.Cluster)
		if err != nil {
			return nil, err
		}
		info, err := create(ctx, attempt, cluster, command)
		if refusal, final := errors.AsType[*kafka.Refusal](err); final {
			return domain.TopicRefused{Code: refusal.Code, Message: refusal.Message}, jobs.Permanent(err)
		}
		command.Spec.ReplicationFactor = info.ReplicationFactor
		return domain.TopicCreated{KafkaID: info.ID, Spec: command.Spec}, err
	})
}

// create tells a topic that an earlier attempt made from one that was already
// there, by recording the topic's absence before it asks for it.
func create(ctx context.Context, attempt *jobs.Attempt, cluster *kafka.Cluster, command domain.CreateTopic) (kafka.TopicInfo, error) {
	info, describeErr := cluster.DescribeTopic(ctx, command.Name)
	if describeErr != nil && !errors.Is(describeErr, kafka.ErrNoTopic) {
		return info, describeErr
	}
	state, err := attempt.Recheck(ctx)
	if err != nil {
		return info, err
	}
	topic := domain.Get[domain.Topic](state, command.Target())
	triedBefore := topic != nil && topic.FoundAbsent
	switch exists := describeErr == nil; {
	case exists && triedBefore:
		return info, nil
	case exists:
		return info, &kafka.Refusal{Code: kerr.TopicAlreadyExists.Message, Message: "topic \"" + command.Name + "\" already exists"}
	case !triedBefore:
		if err := attempt.Record(ctx, domain.TopicFoundAbsent{}); err != nil {
			return info, err
		}
	}
	info, err = cluster.CreateTopic(ctx, command.Name, command.Spec)
	if refusal, final := errors.AsType[*kafka.Refusal](err); final && refusal.Code == kerr.TopicAlreadyExists.Message {
		// The client resends a request whose answer was lost. The next attempt finds the topic.
		return info, errors.New("the topic appeared while it was being made")
	}
	return info, err
}
