// Package topics is the workers' side of topics: their jobs, and noticing what is on each cluster.
package topics

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"tarn/domain"
	"tarn/internal/jobs"
	"tarn/internal/kafka"
)

// Register adds the handlers of topic and tag commands.
func Register(runner *jobs.Runner, clusters *kafka.Clusters) {
	handle(runner, clusters, create, func(r domain.BrokerRefusal) domain.Event { return domain.TopicRefused{BrokerRefusal: r} })
	jobs.LookFirst(runner, func(ctx context.Context, c domain.CreateTopic, worker string) domain.Claim {
		if cluster, err := clusters.Get(c.Cluster); err == nil && !cluster.ObserveOnly {
			if _, err := cluster.DescribeTopic(ctx, c.Name); errors.Is(err, kafka.ErrNoTopic) {
				return domain.TopicFoundAbsent{Worker: worker}
			}
		}
		return nil
	})
	handle(runner, clusters, update, func(r domain.BrokerRefusal) domain.Event { return domain.TopicUpdateRefused{BrokerRefusal: r} })
	handle(runner, clusters, remove, func(r domain.BrokerRefusal) domain.Event { return domain.TopicDeleteRefused{BrokerRefusal: r} })
	jobs.Confirm(runner, func(c domain.SaveTag) domain.Event { return domain.TagSaved{Tag: c.Tag} })
	jobs.Confirm(runner, func(c domain.DeleteTag) domain.Event { return domain.TagDeleted{ID: c.ID} })
}

// job is one attempt at a command on its cluster.
type job struct {
	*jobs.Attempt
	cluster *kafka.Cluster
}

func handle[C domain.Command](runner *jobs.Runner, clusters *kafka.Clusters,
	work func(context.Context, job, C) (domain.Event, error), refused func(domain.BrokerRefusal) domain.Event,
) {
	jobs.Handle(runner, func(ctx context.Context, attempt *jobs.Attempt, command C) (domain.Event, error) {
		cluster, err := clusters.Get(command.Target().Cluster)
		if err != nil {
			return nil, fmt.Errorf("this worker's configuration: %w", err)
		}
		event, err := work(ctx, job{attempt, cluster}, command)
		if refusal, final := errors.AsType[*kafka.Refusal](err); final {
			return refused(refusal.BrokerRefusal), jobs.Permanent(err)
		}
		return event, err
	})
}

// mayChange comes before each call that changes Kafka. It returns the topic as the log now has it, or nil.
func (j job) mayChange(ctx context.Context) (*domain.Topic, error) {
	if j.cluster.ObserveOnly {
		return nil, kafka.Refuse(kerr.PolicyViolation, "cluster %s is observe-only", j.cluster.ID)
	}
	state, err := j.Recheck(ctx)
	if err != nil {
		return nil, err
	}
	return domain.Get[domain.Topic](state, j.Job.Target), nil
}

// overtaken reports whether another worker took the job during a call, and returns the topic as it now should be.
// It outlasts ctx, which has ended if this worker was paused.
func (j job) overtaken(ctx context.Context) (*domain.Topic, bool) {
	state, err := j.Recheck(context.WithoutCancel(ctx))
	if !errors.Is(err, jobs.ErrClaimLost) {
		return nil, false
	}
	return domain.Get[domain.Topic](state, j.Job.Target), true
}

// create tells a topic that an earlier attempt made from one that was already
// there, by recording the topic's absence before it asks for it.
func create(ctx context.Context, j job, command domain.CreateTopic) (domain.Event, error) {
	if j.Finding != nil {
		return createAbsent(ctx, j, command)
	}
	found, _, describeErr := j.cluster.InspectTopic(ctx, command.Name)
	if describeErr != nil && !errors.Is(describeErr, kafka.ErrNoTopic) {
		return nil, describeErr
	}
	topic, err := j.mayChange(ctx)
	if err != nil {
		return nil, err
	}
	triedBefore := topic != nil && topic.FoundAbsent
	if describeErr == nil && triedBefore {
		return domain.TopicCreated{BrokerTopic: found}, nil
	}
	// A broker still shows a topic for a moment after its delete, so the controller has the last word.
	if describeErr == nil {
		if _, err := j.cluster.ValidateTopic(ctx, command.Name, command.Spec); err != nil {
			return nil, err
		}
	}
	if !triedBefore {
		if err := j.Record(ctx, domain.TopicFoundAbsent{}); err != nil {
			return nil, err
		}
	}
	return createAbsent(ctx, j, command)
}

// createAbsent makes a topic whose absence is in the log.
func createAbsent(ctx context.Context, j job, command domain.CreateTopic) (domain.Event, error) {
	made, err := j.cluster.CreateTopic(ctx, command.Name, command.Spec)
	if kafka.Refused(err, kerr.TopicAlreadyExists) {
		// The client resends a request whose answer was lost. The next attempt finds the topic.
		return nil, errors.New("the topic appeared while it was being made")
	}
	if err != nil {
		return nil, err
	}
	if topic, late := j.overtaken(ctx); late && topic == nil {
		return nil, errors.Join(jobs.ErrClaimLost, j.cluster.DeleteTopic(context.WithoutCancel(ctx), made.KafkaID))
	}
	return domain.TopicCreated{BrokerTopic: made}, nil
}

func update(ctx context.Context, j job, command domain.UpdateTopic) (domain.Event, error) {
	updated := domain.TopicUpdated{KafkaID: command.Seen.KafkaID, Change: command.Change, Tags: command.Tags}
	if command.Change.Partitions == 0 && len(command.Change.Configs) == 0 {
		return updated, nil
	}
	actual, _, err := j.cluster.InspectTopic(ctx, command.Name)
	if errors.Is(err, kafka.ErrNoTopic) || err == nil && actual.KafkaID != command.Seen.KafkaID {
		return nil, gone(ctx, j, command, err)
	}
	if err != nil {
		return nil, err
	}
	if j.cluster.ObserveOnly && !command.Change.Alters(actual.TopicSpec) {
		return updated, nil
	}
	// Checked whole first, so that a refusal leaves nothing half done.
	if err := j.cluster.ChangeTopic(ctx, command.Name, actual.Partitions, command.Change, true); err != nil {
		return nil, err
	}
	if _, err := j.mayChange(ctx); err != nil {
		return nil, err
	}
	err = j.cluster.ChangeTopic(ctx, command.Name, actual.Partitions, command.Change, false)
	if topic, late := j.overtaken(ctx); late && topic != nil {
		return nil, errors.Join(jobs.ErrClaimLost, restore(context.WithoutCancel(ctx), j.cluster, topic, command.Change))
	}
	if kafka.Refused(err, kerr.InvalidPartitions) {
		return nil, errors.New("the partitions changed while they were being added")
	}
	return updated, err
}

// gone fails an update whose topic has been deleted, and retries one whose broker has yet to hear of it.
func gone(ctx context.Context, j job, command domain.UpdateTopic, describeErr error) error {
	if describeErr != nil {
		if exists, err := j.cluster.TopicExists(ctx, command.Name); exists || err != nil {
			return errors.Join(describeErr, err)
		}
	}
	return kafka.Refuse(kerr.UnknownTopicOrPartition, "topic %q not found: it was deleted after the change was asked for", command.Name)
}

// restore puts back the newest values of the settings that a late worker has just overwritten.
func restore(ctx context.Context, cluster *kafka.Cluster, topic *domain.Topic, stale domain.TopicChange) error {
	newest := domain.TopicChange{Configs: map[string]*string{}}
	for key := range stale.Configs {
		newest.Configs[key] = nil
		if value, set := topic.Settings().Configs[key]; set {
			newest.Configs[key] = &value
		}
	}
	return cluster.ChangeTopic(ctx, topic.Name, 0, newest, false)
}

func remove(ctx context.Context, j job, command domain.DeleteTopic) (domain.Event, error) {
	topic, err := j.mayChange(ctx)
	if err != nil {
		return nil, err
	}
	var id string
	switch {
	case command.Seen != nil:
		id = command.Seen.KafkaID
	case topic == nil || !topic.Deleting:
	case topic.Provisioning && topic.FoundAbsent:
		// This delete superseded a create that may have reached the broker.
		made, err := j.cluster.DescribeTopic(ctx, command.Name)
		if err == nil {
			id = made.KafkaID
		} else if !errors.Is(err, kafka.ErrNoTopic) {
			return nil, err
		}
	default:
		id = topic.KafkaID
	}
	if id == "" {
		return domain.TopicDeleted{}, nil
	}
	return domain.TopicDeleted{KafkaID: id}, j.cluster.DeleteTopic(ctx, id)
}
