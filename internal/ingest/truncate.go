package ingest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"tarn/internal/column"
	"tarn/internal/decode"
	"tarn/internal/fetch"
	"tarn/internal/lake/head"
	"tarn/internal/record"
)

// A source table's TRUNCATE is one record in one partition, but it applies to all of them, and
// they may have been read to anywhere before or after it. The time at which the connector made
// each event orders them. A truncate is noted in the head; each partition's shard then deletes
// the rows that came before it, notes that too, and drops such records as are still to come.
const (
	truncateNote  = "truncate.%d"  // the last truncate in a partition
	truncatedNote = "truncated.%d" // the last of another partition that was applied to this one
	// clockSlack covers a difference between the record timestamps of two partitions.
	clockSlack   = 30 * time.Second
	truncatePoll = 2 * time.Second
)

// truncation is when a truncate happened.
type truncation struct {
	at        int64 // nanoseconds on the connector's clock
	timestamp int64 // of its record
}

type truncates struct {
	byPartition map[int32]truncation
	latest      int64
	polledAt    time.Time
}

func eventTime(r *record.Record, change decode.Change) int64 {
	if change.At != 0 {
		return change.At
	}
	return r.Timestamp * int64(time.Millisecond)
}

func (t *truncates) note(partition int32, event truncation) {
	if event.at <= t.byPartition[partition].at {
		return
	}
	if t.byPartition == nil {
		t.byPartition = map[int32]truncation{}
	}
	t.byPartition[partition], t.latest = event, max(t.latest, event.at)
}

// outside returns the last truncate in any other partition. Within one, offsets give the order.
func (t *truncates) outside(partition int32) (last truncation) {
	for other, event := range t.byPartition {
		if other != partition && event.at > last.at {
			last = event
		}
	}
	return last
}

// precedes reports whether a truncate that is already known wipes out this record.
func (t *truncates) precedes(r *record.Record, change decode.Change) bool {
	if t.latest == 0 {
		return false
	}
	at := eventTime(r, change)
	return at < t.latest && at < t.outside(r.Partition).at
}

func (a *attempt) truncate(ctx context.Context, r *record.Record, change decode.Change) error {
	// A commit's truncate spares its own files, so the rows before it go first.
	a.reach(r.Partition, r.Offset)
	if err := a.flush(ctx); err != nil {
		return err
	}
	a.truncates.note(r.Partition, truncation{at: eventTime(r, change), timestamp: r.Timestamp})
	last := a.truncates.byPartition[r.Partition]
	a.draft.commit.Notes[fmt.Sprintf(truncateNote, r.Partition)] = fmt.Sprint(last.at, last.timestamp)
	a.draft.commit.Truncate = append(a.draft.commit.Truncate, r.Partition)
	a.advance(r.Partition, r.Offset+1)
	return a.applyTruncates(ctx)
}

// pollTruncates learns of the truncates that other shards have read.
func (a *attempt) pollTruncates(ctx context.Context) error {
	if a.Table.Spec.Shards == 1 || !a.mirrors() || time.Since(a.truncates.polledAt) < truncatePoll {
		return nil
	}
	a.truncates.polledAt = time.Now()
	h, err := a.Lake.Head(ctx)
	if err != nil {
		return fmt.Errorf("read the table's head: %w", err)
	}
	return a.followTruncates(ctx, h)
}

// beginPartition notes that a partition read for the first time has no rows from before a known truncate.
func (a *attempt) beginPartition(partition int32) {
	if _, begun := a.next[partition]; !begun && a.truncates.latest != 0 {
		a.draft.commit.Notes[fmt.Sprintf(truncatedNote, partition)] = strconv.FormatInt(a.truncates.outside(partition).at, 10)
	}
}

func (a *attempt) mirrors() bool { return a.head.Upsert && a.Table.Layout.Envelope != "" }

func (a *attempt) followTruncates(ctx context.Context, h head.Head) error {
	known := maps.Clone(a.truncates.byPartition)
	for partition := range h.Offsets {
		var event truncation
		if _, err := fmt.Sscan(h.Notes[fmt.Sprintf(truncateNote, partition)], &event.at, &event.timestamp); err == nil {
			a.truncates.note(partition, event)
		}
	}
	if maps.Equal(known, a.truncates.byPartition) {
		return nil
	}
	if err := a.flush(ctx); err != nil {
		return err
	}
	return a.applyTruncates(ctx)
}

// applyTruncates needs a draft without rows, and commits it.
func (a *attempt) applyTruncates(ctx context.Context) error {
	for partition, next := range a.next {
		event, note := a.truncates.outside(partition), fmt.Sprintf(truncatedNote, partition)
		if applied, _ := strconv.ParseInt(a.head.Notes[note], 10, 64); applied >= event.at {
			continue
		}
		boundary, err := a.firstAfter(ctx, partition, event)
		if err == nil && boundary < next {
			err = a.deleteBefore(ctx, partition, boundary)
		} else {
			a.draft.commit.Truncate = append(a.draft.commit.Truncate, partition)
		}
		if err != nil {
			return fmt.Errorf("apply a truncate to partition %d: %w", partition, err)
		}
		a.draft.commit.Notes[note] = strconv.FormatInt(event.at, 10)
		a.advance(partition, next)
	}
	return a.flush(ctx)
}

func (a *attempt) deleteBefore(ctx context.Context, partition int32, boundary int64) error {
	id := a.head.Columns.Offset
	return a.scan(ctx, []int32{partition}, []int{id}, func(batch *column.Batch) error {
		for _, offset := range batch.Root.Child(id).Numbers {
			if offset < boundary {
				a.delete(partition, offset)
			}
		}
		if a.draft.bytes < maxDraftBytes {
			return nil
		}
		a.advance(partition, a.next[partition])
		return a.flush(ctx)
	})
}

// firstAfter finds, among the records already read, the first that follows a truncate.
// Rows do not keep their event's time, so it reads them again from Kafka.
func (a *attempt) firstAfter(ctx context.Context, partition int32, event truncation) (int64, error) {
	topic, err := a.Cluster.Fetch.Describe(ctx, a.Table.Topic)
	if err != nil {
		return 0, err
	}
	starts, err := a.Cluster.Fetch.Offsets(ctx, topic, max(event.timestamp-clockSlack.Milliseconds(), 0))
	position, next := starts[partition], a.next[partition]
	if err != nil || position >= next {
		return next, err
	}
	reader := a.Cluster.Fetch.Open(fetch.Options{
		Topic: topic.Name, TopicID: a.topic, Offsets: starts, Owns: func(p int32) bool { return p == partition },
	})
	defer reader.Close()
	scratch := column.NewBatch(a.draft.out.head.Schema)
	for position < next {
		chunk, err := reader.Next(ctx, a.Patience)
		if err != nil {
			return 0, err
		}
		for i := range chunk.Records {
			r := &chunk.Records[i]
			if after, err := a.follows(ctx, scratch, r, event); after || err != nil || r.Offset >= next {
				return r.Offset, err
			}
		}
		position = chunk.To
	}
	return next, nil
}

// follows is false for a record that made no row.
func (a *attempt) follows(ctx context.Context, scratch *column.Batch, r *record.Record, event truncation) (bool, error) {
	if r.Value == nil || r.Offset >= a.next[r.Partition] {
		return false, nil
	}
	scratch.Truncate(0)
	err := a.decoder.Append(ctx, scratch, r)
	_, bad := errors.AsType[*decode.BadRecordError](err)
	_, incompatible := errors.AsType[*decode.IncompatibleError](err)
	if bad || incompatible || errors.Is(err, decode.ErrNeedsColumns) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("decode offset %d: %w", r.Offset, err)
	}
	return eventTime(r, a.decoder.Change()) >= event.at, nil
}
