package topics

import (
	"context"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/domain"
	"tarn/internal/kafka"
	"tarn/projections"
)

const (
	passTimeout       = 5 * time.Minute
	concurrentReports = 32
)

// Discovery keeps the log's view of one cluster's topics current. Every worker
// runs one; appends are fenced, so each change is reported once.
type Discovery struct {
	Cluster    *kafka.Cluster
	Projection *projections.Projection
	Logger     *slog.Logger

	suspected map[string]observation
}

type observation struct {
	sequence uint64
	actual   *domain.BrokerTopic
}

// Run makes a pass every interval until ctx ends.
func (d *Discovery) Run(ctx context.Context, interval time.Duration) error {
	for {
		if err := d.RunOnce(ctx); err != nil && ctx.Err() == nil {
			d.Logger.Warn("cannot list topics", "cluster", d.Cluster.ID, "error", err)
		}
		wait := interval
		if len(d.suspected) > 0 {
			wait = min(interval, 2*time.Second)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(wait):
		}
	}
}

// RunOnce reports new topics at once. It reports a change to a known one only when
// two passes in a row see it, because a broker shows Tarn's own changes a moment late.
func (d *Discovery) RunOnce(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	before, err := d.Projection.Sync(ctx)
	if err != nil {
		return err
	}
	actual, err := d.Cluster.ListTopics(ctx)
	if err != nil {
		return err
	}
	previous := d.suspected
	d.suspected = map[string]observation{}
	var reports errgroup.Group
	reports.SetLimit(concurrentReports)
	observe := func(name string, topic *domain.BrokerTopic) {
		ref := domain.TopicRef(d.Cluster.ID, name)
		now := observation{before.LastSequence(ref), topic}
		event := domain.ObserveTopic(domain.Get[domain.Topic](before, ref), topic)
		if event == nil || before.Busy(ref) {
			return
		}
		if last := previous[name]; now.sequence != 0 && (last.sequence != now.sequence || !last.actual.Equal(topic)) {
			d.suspected[name] = now
			return
		}
		reports.Go(func() error { return d.report(ctx, ref, now.sequence, event) })
	}
	for name, topic := range actual {
		if topic != nil {
			observe(name, topic)
		}
	}
	for known := range projections.List[domain.Topic](before, domain.KindTopic, d.Cluster.ID) {
		if _, listed := actual[known.Name]; !listed {
			observe(known.Name, nil)
		}
	}
	return reports.Wait()
}

func (d *Discovery) report(ctx context.Context, ref domain.Ref, sequence uint64, event domain.Event) error {
	return d.Projection.Report(ctx, "tarn", ref, func(state *projections.State) domain.Event {
		if state.LastSequence(ref) != sequence {
			return nil
		}
		return event
	})
}
