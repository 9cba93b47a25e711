package views

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/domain"
	"tarn/internal/kafka"
	"tarn/projections"
)

const (
	upkeepInterval = 2 * time.Second
	upkeepTimeout  = 30 * time.Second
	failurePause   = 15 * time.Second
)

// Run follows the views' sources until ctx ends. Every worker may run it.
func (k *Keeper) Run(ctx context.Context) error {
	for pause := upkeepInterval; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		pause = upkeepInterval
		if err := k.Upkeep(ctx); err != nil && ctx.Err() == nil {
			k.Logger.Warn("cannot keep views' placeholder topics in step", "error", err)
			pause = failurePause
		}
	}
}

// Upkeep makes one pass: it grows placeholders with their sources, makes those
// that are missing, and starts a view afresh if its source was deleted and made again.
func (k *Keeper) Upkeep(ctx context.Context) error {
	state := k.Projection.Current()
	byCluster, placeholderNames := map[string][]*domain.View{}, map[string]bool{}
	for view := range projections.List[domain.View](state, domain.KindView, "") {
		if len(slices.Collect(state.OpenJobs(view.Ref()))) == 0 {
			byCluster[view.Cluster], placeholderNames[view.Placeholder()] = append(byCluster[view.Cluster], view), true
		}
	}
	placeholders, err := describeAll(ctx, k.main(), placeholderNames)
	if err != nil {
		return err
	}
	var failures []error
	for _, cluster := range k.Clusters.All {
		sourceNames := map[string]bool{}
		for _, view := range byCluster[cluster.ID] {
			sourceNames[view.Source] = true
		}
		sources, err := describeAll(ctx, cluster, sourceNames)
		failures = append(failures, err)
		for _, view := range byCluster[cluster.ID] {
			if source, exists := sources[view.Source]; exists {
				if err := k.follow(ctx, view, source, placeholders[view.Placeholder()]); !errors.Is(err, errOvertaken) {
					failures = append(failures, err)
				}
			}
		}
	}
	return errors.Join(failures...)
}

func (k *Keeper) follow(ctx context.Context, view *domain.View, source, placeholder domain.BrokerTopic) (err error) {
	ctx, cancel := context.WithTimeout(ctx, upkeepTimeout)
	defer cancel()
	var event domain.Event
	switch {
	case view.SourceID != "" && view.SourceID != source.KafkaID:
		event = domain.ViewSourceReplaced{Incarnation: projections.NewID()}
	case view.PlaceholderID == "" || view.PlaceholderID != placeholder.KafkaID || len(view.Retired) > 0:
		if event, err = k.ensure(ctx, view, source); err != nil {
			return err
		}
	case placeholder.Partitions < source.Partitions:
		return k.grow(ctx, view.Placeholder(), source.Partitions)
	default:
		return nil
	}
	return k.Projection.Report(ctx, "tarn", view.Ref(), func(state *projections.State) domain.Event {
		if domain.Get[domain.View](state, view.Ref()) != view {
			return nil // the next pass sees what has changed
		}
		return event
	})
}

// describeAll describes, in one request, those of some topics that exist.
func describeAll(ctx context.Context, cluster *kafka.Cluster, names map[string]bool) (map[string]domain.BrokerTopic, error) {
	if len(names) == 0 {
		return nil, nil
	}
	request := kmsg.NewPtrMetadataRequest()
	for name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	ctx, cancel := context.WithTimeout(ctx, upkeepTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, cluster.Client)
	if err != nil {
		return nil, fmt.Errorf("reach cluster %s: %w", cluster.ID, err)
	}
	topics := map[string]domain.BrokerTopic{}
	for _, t := range response.Topics {
		if t.ErrorCode == 0 && t.Topic != nil {
			topics[*t.Topic] = domain.BrokerTopic{KafkaID: kafka.FormatTopicID(t.TopicID), TopicSpec: domain.TopicSpec{Partitions: int32(len(t.Partitions))}}
		}
	}
	return topics, nil
}
