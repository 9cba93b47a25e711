package tables

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"tarn/domain"
	"tarn/internal/fetch"
	"tarn/internal/ingest"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
)

const (
	progressGap = 100 * time.Millisecond
	// mirrorPeriod renews the offsets of a quiet table long before Kafka expires them.
	mirrorPeriod = time.Hour
	shardedPoll  = 500 * time.Millisecond
	lastWordTime = 2 * time.Second
)

// keeper does what a table needs once, however many shards it has, and also while
// it is suspended. Each chore has its own goroutine, so none holds up another or ingestion.
type keeper struct {
	*runner
	status  status
	lake    *lake.Table
	cluster ingest.Cluster

	chores                       []*chore
	onHead, onEnds, onPartitions []*chore

	mu   sync.Mutex
	head head.Head
	// ends is nil until the end of every partition is known.
	ends    map[int32]int64
	backlog backlog

	published  *domain.TableProgress
	mirrored   map[int32]int64
	mirroredAt time.Time
}

func newKeeper(r *runner, opened *lake.Table, cluster ingest.Cluster) *keeper {
	k := &keeper{runner: r, status: r.status(0), lake: opened, cluster: cluster}
	interval := r.supervisor.config.CommitInterval
	progress := k.add(chore{name: "publishing progress", do: k.publishProgress, gap: progressGap, period: time.Hour})
	mirror := k.add(chore{name: "mirroring offsets", do: k.mirrorOffsets, gap: progressGap, period: mirrorPeriod})
	watch := k.add(chore{name: "watching the topic", do: k.watchTopic, period: min(max(10*interval, time.Second), time.Minute)})
	k.onHead = append([]*chore{progress, mirror}, k.addFormatChores()...)
	// A busy topic's end moves all the time, so lag alone is published only twice in a commit interval.
	pacer := k.add(chore{
		name: "pacing lag", do: func(context.Context) error { progress.wake(); return nil },
		gap: min(r.commitInterval(), interval) / 2, period: time.Hour,
	})
	k.onEnds, k.onPartitions = []*chore{pacer}, []*chore{progress, watch}
	// A lone shard tells the keeper all this as it goes.
	if r.table.Suspended {
		k.add(chore{name: "measuring lag", do: k.poll, period: min(max(interval, shardedPoll), time.Minute)})
	} else if r.table.Spec.Shards > 1 {
		k.add(chore{name: "measuring lag", do: k.poll, period: min(r.commitInterval(), shardedPoll)})
	}
	return k
}

func (k *keeper) add(c chore) *chore {
	c.woken = make(chan struct{}, 1)
	k.chores = append(k.chores, &c)
	return &c
}

func (k *keeper) start(ctx context.Context) (stop func()) {
	k.clearOutages(ctx)
	choreCtx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, c := range k.chores {
		running.Go(func() { c.run(choreCtx, k.supervisor.config.Patience, k.logger) })
	}
	return func() {
		cancel()
		running.Wait()
		lastCtx, cancel := context.WithTimeout(ctx, lastWordTime)
		defer cancel()
		if err := errors.Join(k.publishProgress(lastCtx), k.mirrorOffsets(lastCtx)); err != nil && ctx.Err() == nil && !errors.Is(err, lake.ErrClosed) {
			k.logger.Warn("the last progress was not published", "error", err)
		}
	}
}

// clearOutages ends the warnings of shards that no longer run.
func (k *keeper) clearOutages(ctx context.Context) {
	running := map[string]bool{}
	for index := range k.table.Spec.Shards {
		running[outageSubject(index)] = !k.table.Suspended
	}
	for _, warning := range k.latest().Status.Warnings {
		if warning.Code == domain.WarningOutage && !running[warning.Subject] {
			k.status.clear(ctx, warning.Code, warning.Subject)
		}
	}
}

// latest returns the table with its status as it is now.
func (k *keeper) latest() *domain.Table {
	if table := domain.Get[domain.Table](k.supervisor.config.Projection.Current(), k.table.Ref()); table != nil && table.ID == k.table.ID {
		return table
	}
	return k.table
}

func wakeAll(chores []*chore) {
	for _, c := range chores {
		c.wake()
	}
}

func (k *keeper) sawHead(h head.Head) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if h.Version > k.head.Version {
		k.head = h
		wakeAll(k.onHead)
	}
}

func (k *keeper) sawEnds(ends map[int32]int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case k.ends == nil || len(ends) != len(k.ends):
		wakeAll(k.onPartitions)
	case maps.Equal(ends, k.ends):
		return
	default:
		wakeAll(k.onEnds)
	}
	k.ends = ends
	k.backlog.see(ends, time.Now().UTC())
}

func (k *keeper) seen() (head.Head, map[int32]int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.head, k.ends
}

func (k *keeper) refreshHead(ctx context.Context) (head.Head, error) {
	h, err := k.lake.Head(ctx)
	if err != nil {
		return h, fmt.Errorf("read the table's head: %w", err)
	}
	k.sawHead(h)
	return h, nil
}

func (k *keeper) poll(ctx context.Context) error {
	h, err := k.refreshHead(ctx)
	if err != nil {
		return err
	}
	topic, err := k.cluster.Fetch.Describe(ctx, k.table.Topic)
	ends := map[int32]int64{}
	if err == nil {
		ends, err = k.cluster.Fetch.Offsets(ctx, topic, fetch.Latest)
	}
	if err != nil && !errors.Is(err, fetch.ErrTopicMissing) {
		return fmt.Errorf("find the topic's end: %w", err)
	}
	if h.TopicID != "" && ingest.TopicID(topic) != h.TopicID {
		// All of a topic that was made again is still to be read.
		for partition := range ends {
			ends[partition] += h.Offsets[partition]
		}
	}
	k.sawEnds(ends)
	return nil
}
