package tableflow

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
)

const brokerTimeout = 5 * time.Second

// cleanupPolicy also finds out whether the topic exists. One that is still being provisioned does.
func cleanupPolicy(ctx context.Context, state domain.State, cluster *kafka.Cluster, topic string) (string, error) {
	const setting = domain.CleanupPolicy
	known := domain.Get[domain.Topic](state, domain.TopicRef(cluster.ID, topic))
	if known != nil && known.Provisioning {
		return known.Spec.Configs[setting], nil
	}
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	policy, err := cluster.TopicConfig(ctx, topic, setting)
	missing := errors.Is(err, kafka.ErrNoTopic)
	if missing && known != nil {
		// A broker hears of a new topic a moment after the controller.
		exists, _ := cluster.TopicExists(ctx, topic)
		missing = !exists
	}
	refusal, refused := errors.AsType[*kafka.Refusal](err)
	switch {
	case err == nil:
		return policy, nil
	case missing:
		return "", domain.Refuse(domain.NotFound, "topic not found")
	case refused:
		return "", domain.InvalidField("display_name", "Kafka will not describe the topic to Tarn: %v", refusal)
	case known != nil:
		return known.Settings().Configs[setting], nil
	default:
		return "", api.Errorf(http.StatusServiceUnavailable, "cannot look the topic up: %v", err)
	}
}

// checkDeadLetterTopic keeps letters, and their schema, off a topic whose subject says that it holds something else.
func checkDeadLetterTopic(ctx context.Context, cluster *kafka.Cluster, target string) error {
	if target == "" || cluster.Schemas == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	if schema, err := cluster.Schemas.Latest(ctx, target+"-value"); err == nil && !strings.Contains(schema.Text, "error_timestamp") {
		return domain.InvalidField("config/error_handling/target", "topic %q has a schema of its own; give dead letters another topic", target)
	}
	return nil
}

// refresh replaces the rows and lag that a worker last reported with those of the head and the broker now.
func (t *Tables) refresh(ctx context.Context, cluster *kafka.Cluster, table *domain.Table, progress *domain.TableProgress) error {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	starts, startsErr := cluster.Admin.ListStartOffsets(ctx, table.Topic)
	ends, endsErr := cluster.Admin.ListCommittedOffsets(ctx, table.Topic)
	current, err := t.Heads.Get(ctx, table.ID)
	if err := cmp.Or(startsErr, endsErr, starts.Error(), ends.Error(), err); err != nil {
		return err
	}
	progress.Rows, progress.Lag, progress.LastCommitAt = current.Rows, 0, current.CommittedAt
	ends.Each(func(end kadm.ListedOffset) {
		start, _ := starts.Lookup(table.Topic, end.Partition)
		progress.Lag += max(0, end.Offset-max(start.Offset, current.Offsets[end.Partition]))
	})
	return nil
}
