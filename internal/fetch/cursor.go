package fetch

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const unknownEpoch int32 = -1

// cursor is one reader's place in one partition.
type cursor struct {
	reader    *Reader
	partition int32
	// position is the next offset to fetch. It is ahead of the caller by what is prefetched.
	position int64
	// end is the last stable offset, or negative until a broker has told it.
	end int64
	// lastEpoch is the leader epoch of the last batch fetched.
	lastEpoch int32

	broker      *broker
	leaderEpoch int32
	// moves counts changes of leader. An answer to a request made before one is dropped.
	moves int

	checkEpoch bool // a new leader may lack what was fetched
	checkRange bool // the broker said that position is out of range
	due        time.Time
	servedTurn uint64
	servedAt   time.Time
	fault      fault
}

// fault is a passing error and when the trouble began.
type fault struct {
	err   error
	since time.Time
}

func (f *fault) note(err error) {
	if f.err == nil {
		f.since = time.Now()
	}
	f.err = err
}

// follow moves the cursor to a partition's leader.
func (c *cursor) follow(leader, epoch int32) {
	switch {
	case leader < 0:
		c.leave()
		c.retry(kerr.LeaderNotAvailable)
	case epoch >= 0 && epoch < c.leaderEpoch:
		// This broker's metadata is older than what is known.
		c.reader.markStale()
	case c.broker == nil || c.broker.id != leader || epoch != c.leaderEpoch:
		c.leave()
		c.checkEpoch = c.lastEpoch != unknownEpoch && epoch > c.lastEpoch
		c.broker, c.leaderEpoch, c.due = c.reader.client.broker(leader), epoch, time.Time{}
		c.broker.cursors[c] = struct{}{}
		signal(c.broker.wake)
	}
}

func (c *cursor) leave() {
	if c.broker != nil {
		delete(c.broker.cursors, c)
		c.broker = nil
		c.moves++
	}
}

// retry tries again after a pause and a look at metadata, unless the error is final.
func (c *cursor) retry(err error) {
	if errors.Is(err, ErrDenied) {
		c.reader.fail(ErrDenied)
		return
	}
	c.fault.note(fmt.Errorf("fetch partition %d: %w", c.partition, err))
	c.due = nextTick(time.Now(), retryPause)
	c.reader.markStale()
}

// rest makes a cursor that has nothing to fetch wait for a later poll.
func (c *cursor) rest(now time.Time) {
	if now.Sub(c.servedAt) < quietAfter {
		c.due = nextTick(now, activePoll)
	} else {
		c.due = nextTick(now, quietPoll)
	}
}
