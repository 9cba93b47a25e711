package views

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kerr"

	"tarn/domain"
	"tarn/internal/jobs"
	"tarn/internal/kafka"
	"tarn/projections"
)

// maxReplicas is enough for any cluster's policy; a placeholder holds nothing to lose.
const maxReplicas = 3

// Keeper keeps one empty topic per view, with as many partitions as the source.
// A coordinator takes offsets, and assigns partitions, only of topics that it knows.
// A placeholder's name is never used twice, so a late worker cannot harm a newer one.
type Keeper struct {
	Projection *projections.Projection
	Clusters   *kafka.Clusters
	Logger     *slog.Logger
}

// Register adds the handlers of views, virtual clusters and service accounts.
func (k *Keeper) Register(runner *jobs.Runner) {
	jobs.Handle(runner, k.put)
	jobs.Handle(runner, func(ctx context.Context, _ *jobs.Attempt, c domain.DeleteView) (domain.Event, error) {
		if err := k.delete(ctx, c.Placeholders); err != nil {
			return nil, permanentIfRefused(err)
		}
		return domain.ViewDeleted{}, nil
	})
	jobs.Confirm(runner, func(c domain.PutVirtualCluster) domain.Event { return domain.VirtualClusterSaved{Spec: c.Spec} })
	jobs.Confirm(runner, func(domain.DeleteVirtualCluster) domain.Event { return domain.VirtualClusterDeleted{} })
	jobs.Confirm(runner, func(c domain.PutServiceAccount) domain.Event {
		return domain.ServiceAccountSaved{ServiceAccountSpec: c.ServiceAccountSpec}
	})
	jobs.Confirm(runner, func(domain.DeleteServiceAccount) domain.Event { return domain.ServiceAccountDeleted{} })
}

func permanentIfRefused(err error) error {
	if _, refused := errors.AsType[*kafka.Refusal](err); refused {
		return jobs.Permanent(err)
	}
	return err
}

func (k *Keeper) put(ctx context.Context, attempt *jobs.Attempt, c domain.PutView) (domain.Event, error) {
	state, err := attempt.Recheck(ctx)
	if err != nil {
		return nil, err
	}
	view := domain.Get[domain.View](state, c.Target())
	if view == nil {
		return nil, nil
	}
	cluster, err := k.Clusters.Get(view.Cluster)
	if err != nil {
		return nil, jobs.Permanent(err)
	}
	source, err := cluster.DescribeTopic(ctx, view.Source)
	if err != nil {
		return nil, permanentIfRefused(fmt.Errorf("describe the source %s: %w", view.Source, err))
	}
	if view.SourceID != "" {
		source.KafkaID = view.SourceID // if that has changed, the upkeep must still see it
	}
	ready, err := k.ensure(ctx, view, source)
	return ready, permanentIfRefused(err)
}

func (k *Keeper) main() *kafka.Cluster { return k.Clusters.All[0] }

// ensure makes or grows a view's placeholder, and deletes its retired ones.
func (k *Keeper) ensure(ctx context.Context, view *domain.View, source domain.BrokerTopic) (domain.Event, error) {
	name := view.Placeholder()
	placeholder, err := k.main().DescribeTopic(ctx, name)
	switch {
	case errors.Is(err, kafka.ErrNoTopic):
		placeholder, err = k.create(ctx, view, source.Partitions)
	case err == nil && placeholder.Partitions < source.Partitions:
		err = k.grow(ctx, name, source.Partitions)
	}
	if err != nil {
		return nil, fmt.Errorf("keep the placeholder topic %s, without which groups cannot commit: %w", name, err)
	}
	if err := k.delete(ctx, view.Retired); err != nil {
		return nil, err
	}
	return domain.ViewReady{ViewSpec: view.ViewSpec, Incarnation: view.Incarnation, SourceID: source.KafkaID, PlaceholderID: placeholder.KafkaID}, nil
}

var errOvertaken = errors.New("another worker or a newer command came first")

func (k *Keeper) create(ctx context.Context, view *domain.View, partitions int32) (domain.BrokerTopic, error) {
	replicas, err := k.main().ReplicationFactor(ctx)
	if err != nil {
		return domain.BrokerTopic{}, err
	}
	made, err := k.main().CreateTopic(ctx, view.Placeholder(), domain.TopicSpec{Partitions: partitions, ReplicationFactor: min(replicas, maxReplicas)})
	if refusal, ok := errors.AsType[*kafka.Refusal](err); ok && refusal.Code == kerr.TopicAlreadyExists.Message {
		return made, errOvertaken
	} else if err != nil {
		return made, err
	}
	// Kafka cannot fence a create, so undo one that came after its view's clean-up.
	state, err := k.Projection.Sync(ctx)
	if err != nil {
		return made, err
	}
	if current := domain.Get[domain.View](state, view.Ref()); current == nil || current.Incarnation != view.Incarnation {
		return made, errors.Join(errOvertaken, k.delete(ctx, []string{view.Placeholder()}))
	}
	return made, nil
}

func (k *Keeper) grow(ctx context.Context, name string, partitions int32) error {
	responses, err := k.main().Admin.UpdatePartitions(ctx, int(partitions), name)
	if err != nil || errors.Is(responses[name].Err, kerr.InvalidPartitions) { // it has that many already
		return err
	}
	return kafka.Classify(responses[name].Err, responses[name].ErrMessage)
}

func (k *Keeper) delete(ctx context.Context, placeholders []string) error {
	if len(placeholders) == 0 {
		return nil
	}
	responses, err := k.main().Admin.DeleteTopics(ctx, placeholders...)
	for name, response := range responses {
		if response.Err != nil && !errors.Is(response.Err, kerr.UnknownTopicOrPartition) {
			return fmt.Errorf("delete the placeholder topic %s: %w", name, kafka.Classify(response.Err, response.ErrMessage))
		}
	}
	return err
}
