package ingest

import (
	"context"
	"fmt"
	"maps"
	"time"

	"tarn/internal/decode"
	"tarn/internal/fetch"
	"tarn/internal/lake/head"
)

const (
	// busyCheck and idleCheck are the longest that a shard goes without looking up from its work.
	busyCheck = 500 * time.Millisecond
	idleCheck = 5 * time.Second
	// maxDraftBytes bounds the deletes and dead letters of one commit.
	maxDraftBytes = 32 << 20
)

// attempt reads from a head's offsets until the first fault.
type attempt struct {
	*Shard
	stop    <-chan struct{}
	head    head.Head // as of the last commit or schema change
	topic   [16]byte
	reader  *fetch.Reader
	decoder *decode.Decoder
	// next is each owned partition's first offset that is in neither a draft nor the table.
	next         map[int32]int64
	leaderEpochs map[int32]int32

	draft      *draft
	inFlight   *draft
	committing task

	sample    *sample // nil once the table has columns
	truncates truncates
	checkedAt time.Time
	reading   bool
}

func (s *Shard) attempt(ctx context.Context, stop <-chan struct{}) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &attempt{Shard: s, stop: stop, next: map[int32]int64{}}
	if a.head, err = s.Lake.Head(ctx); err != nil {
		return fmt.Errorf("read the table's head: %w", err)
	}
	s.Observer.Saw(a.head)
	if a.topic, err = s.Cluster.TopicIDOf(ctx, s.Table.Topic, a.head); err != nil {
		return err
	}
	for partition, offset := range a.head.Offsets {
		if s.owns(partition) {
			a.next[partition] = offset
		}
	}
	a.draft, a.decoder, a.sample = a.newDraft(a.head), a.newDecoder(), newSample(a.head)
	a.resumeKeys()
	a.loadLeaderEpochs()
	a.reader = s.Cluster.Fetch.Open(fetch.Options{
		Topic: s.Table.Topic, TopicID: a.topic, Offsets: a.head.Offsets, Owns: s.owns, BytesPerSecond: a.fetchRate(),
		LeaderEpochs: maps.Clone(a.leaderEpochs),
	})
	defer func() {
		a.reader.Close()
		cancel()
		a.draft.out.abort()
		_ = a.committing.wait() // The next attempt reads its outcome from the head.
		s.share.hold(0)
	}()
	return a.run(ctx)
}

func (a *attempt) fetchRate() int64 {
	if rate := a.Table.Spec.MaxFetchBytesPerSecond; rate > 0 {
		return max(rate/int64(min(a.Table.Spec.Shards, max(len(a.head.Offsets), 1))), 1)
	}
	return 0
}

func (a *attempt) run(ctx context.Context) error {
	if err := a.followTruncates(ctx, a.head); err != nil {
		return err
	}
	timer := time.NewTimer(idleCheck)
	defer timer.Stop()
	for !closed(a.stop) {
		chunk, ok, err := a.reader.Poll()
		switch {
		case err != nil:
			return a.readerFailed(ctx, err)
		case ok:
			err = a.take(ctx, chunk)
		default:
			a.wait(ctx, timer)
		}
		if err == nil {
			err = a.tend(ctx, !ok)
		}
		if err != nil {
			return err
		}
	}
	if err := a.endSample(ctx); err != nil {
		return err
	}
	return a.flush(ctx)
}

func (a *attempt) wait(ctx context.Context, timer *time.Timer) {
	longest := min(idleCheck, a.Patience)
	if since := a.pendingSince(); !since.IsZero() {
		longest = busyCheck
		if a.inFlight == nil {
			longest = min(longest, time.Until(since.Add(a.CommitInterval)))
		}
	}
	timer.Reset(longest)
	select {
	case <-a.reader.Ready():
	case <-a.committing.done:
	case <-timer.C:
	case <-a.stop:
	case <-ctx.Done():
	}
}

// pendingSince is when the oldest record not yet in a commit was read, or zero.
func (a *attempt) pendingSince() time.Time {
	if a.sample != nil {
		return a.sample.since
	}
	return a.draft.since
}

// tend does what is due between two chunks.
func (a *attempt) tend(ctx context.Context, idle bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	committed := closed(a.committing.done)
	if committed {
		if err := a.awaitCommit(); err != nil {
			return err
		}
	}
	since := a.pendingSince()
	due := !since.IsZero() && time.Since(since) >= a.CommitInterval && a.inFlight == nil
	if due || a.draft.bytes > maxDraftBytes || a.share.excessive() && !since.IsZero() {
		if err := a.endSample(ctx); err != nil {
			return err
		}
		if err := a.startCommit(ctx); err != nil {
			return err
		}
	}
	if idle || committed || !a.reading || time.Since(a.checkedAt) >= busyCheck {
		return a.check(ctx, committed)
	}
	return nil
}

// check reports how the shard fares.
func (a *attempt) check(ctx context.Context, committed bool) error {
	a.checkedAt = time.Now()
	ends, complete := a.reader.Ends()
	if a.reading = complete; complete {
		a.Observer.Reading(ctx, ends)
	}
	caughtUp := complete
	for partition, end := range ends {
		if a.next[partition] >= end {
			a.losses.caughtUp(partition, a.checkedAt)
		} else {
			caughtUp = false
		}
	}
	settled := caughtUp && a.inFlight == nil && a.draft.since.IsZero()
	if outage := a.reader.Outage(a.Patience); outage != nil {
		a.Observer.Outage(ctx, outage)
	} else if (committed || settled) && a.reader.Outage(0) == nil {
		a.retrier.healthy(ctx)
	}
	return a.pollTruncates(ctx)
}
