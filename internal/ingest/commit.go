package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tarn/internal/ingest/deadletter"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/storage"
)

// Counters that shards keep in a table's head.
const (
	SkippedRecords = "skipped_records"
	LostOffsets    = "lost_offsets"
)

const (
	commitTries = 4
	commitPause = 250 * time.Millisecond
	offsetBytes = 8
)

// draft is all that has been read since the last commit began.
type draft struct {
	commit  lake.Commit
	out     *output
	letters []deadletter.Letter
	// gaps lists, by field id, the values in the batch that Debezium left out.
	gaps map[int][]gap
	// since is when it first held anything, or zero.
	since time.Time
	// bytes is the memory of its letters and deletes, and held that of all of it.
	bytes, held int
	// result is set by a commit that succeeds.
	result head.Head
}

func (a *attempt) newDraft(schemaFrom head.Head) *draft {
	return &draft{
		commit: lake.Commit{
			Epoch: a.head.Epoch, TopicID: a.head.TopicID, From: map[int32]int64{}, To: map[int32]int64{},
			Deletes: map[int32][]int64{}, Counters: map[string]int64{}, Notes: map[string]string{},
		},
		gaps: map[int][]gap{},
		out:  &output{table: a.Lake, head: schemaFrom, memory: a.Budget.writerBytes()},
	}
}

// advance records that everything before offset is in the draft. With an offset
// that does not move, it still makes the commit depend on the partition.
func (a *attempt) advance(partition int32, offset int64) {
	d := a.draft
	if _, touched := d.commit.From[partition]; !touched {
		d.commit.From[partition] = a.next[partition]
	}
	d.commit.To[partition], a.next[partition] = offset, offset
	if d.since.IsZero() {
		d.since = time.Now()
	}
}

// reach is advance for a place in the middle of a chunk, which may be its start.
func (a *attempt) reach(partition int32, offset int64) {
	if offset > a.next[partition] {
		a.advance(partition, offset)
	}
}

// startCommit finishes and commits the draft in the background, after the commit before it.
func (a *attempt) startCommit(ctx context.Context) error {
	if err := a.awaitCommit(); err != nil || a.draft.since.IsZero() {
		return err
	}
	if err := a.fillGaps(ctx); err != nil {
		return err
	}
	d := a.draft
	a.draft, a.inFlight = a.newDraft(d.out.head), d
	a.committing.start(func() error {
		defer d.out.abort()
		return a.commit(ctx, d)
	})
	return nil
}

func (a *attempt) awaitCommit() error {
	if err := a.committing.wait(); err != nil || a.inFlight == nil {
		return err
	}
	a.head, a.inFlight = a.inFlight.result, nil
	a.share.hold(a.draft.held)
	return nil
}

// flush commits all that has been read, and waits.
func (a *attempt) flush(ctx context.Context) error {
	if err := a.startCommit(ctx); err != nil {
		return err
	}
	return a.awaitCommit()
}

// commit runs in the background, where it alone uses a.letters and a.lettered.
func (a *attempt) commit(ctx context.Context, d *draft) (err error) {
	if err := d.out.finish(ctx); err != nil {
		return err
	}
	if err := a.sendLetters(ctx, d.letters); err != nil {
		return err
	}
	d.commit.Files = d.out.files
	for try := 1; ; try++ {
		// Trying the same commit again finds an earlier success whose answer was lost.
		if d.result, err = a.Lake.Commit(ctx, d.commit); err == nil {
			a.Observer.Saw(d.result)
			return nil
		}
		final := errors.Is(err, lake.ErrStale) || errors.Is(err, lake.ErrClosed) || storage.NeedsOperator(err)
		if final || try == commitTries || !pause(ctx, nil, commitPause*time.Duration(try)) {
			return fmt.Errorf("commit: %w", err)
		}
	}
}

// sendLetters leaves out those sent before a commit that failed, or an outage would repeat them without end.
func (s *Shard) sendLetters(ctx context.Context, letters []deadletter.Letter) error {
	var unsent []deadletter.Letter
	for _, letter := range letters {
		if letter.Source.Offset >= s.lettered[letter.Source.Partition] {
			unsent = append(unsent, letter)
		}
	}
	if err := s.letters.Send(ctx, unsent); err != nil {
		return err
	}
	for _, letter := range unsent {
		s.lettered[letter.Source.Partition] = letter.Source.Offset + 1
	}
	return nil
}
