package gateway

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/internal/fetch"
)

// reading says what is read, and how.
type reading struct {
	topic       topic
	partition   int32
	isolation   int8
	leaderEpoch int32 // as the client knows it
	maxBytes    int
}

// progress is how far a partition has been read.
type progress struct {
	// next is the first offset not yet looked at, and epoch the leader epoch before it.
	next  int64
	epoch int32
	// out holds batches for the client, the last of which ends before end.
	out     []byte
	end     int64
	aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction // of a physical topic
	// rest is what Kafka sent beyond next, when filtering stopped for lack of room.
	rest      *fetch.Answer
	restBytes int

	heard                               bool // Kafka has given the three marks
	highWatermark, lastStable, logStart int64

	// code is the error at next, and retryAt when to try again.
	code    int16
	retryAt time.Time
}

// cursor follows one client through one partition. Always start <= end <= next.
type cursor struct {
	reading
	progress
	start    int64 // the offset that the client will fetch next
	polling  bool
	reported bool // the client has been given code
	usedAt   time.Time
	servedAt uint64
}

func newCursor(t topic, partition int32, isolation int8, offset int64) *cursor {
	return &cursor{
		reading:  reading{topic: t, partition: partition, isolation: isolation},
		progress: progress{next: offset, end: offset, epoch: -1, highWatermark: -1, lastStable: -1, logStart: -1},
		start:    offset,
	}
}

func (c *cursor) full() bool { return len(c.out) >= c.maxBytes }

// skipped reports whether the client must be moved past offsets that hold nothing for it.
func (c *cursor) skipped() bool { return c.next > c.end && c.rest == nil }

func (c *cursor) hasNews() bool { return c.code != 0 || c.skipped() }

func (c *cursor) ready(now time.Time) bool {
	return !c.polling && !c.full() && !now.Before(c.retryAt) && (c.code == 0 || c.reported)
}

func (c *cursor) newPoll() *poll {
	p := &poll{cursor: c, reading: c.reading, progress: c.progress}
	p.out, p.aborted, p.code = nil, nil, 0
	return p
}

// absorb takes in a finished poll.
func (c *cursor) absorb(p *poll) {
	out, aborted, end := c.out, c.aborted, c.end
	c.progress, c.polling, c.reported = p.progress, false, false
	if len(p.out) == 0 {
		c.out, c.aborted, c.end = out, aborted, end
		return
	}
	if len(out) > 0 {
		c.out, c.aborted = append(out, p.out...), aborted
		for _, transaction := range p.aborted { // one that spans both polls is listed by both
			if !slices.ContainsFunc(aborted, func(known kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
				return known.ProducerID == transaction.ProducerID && known.FirstOffset == transaction.FirstOffset
			}) {
				c.aborted = append(c.aborted, transaction)
			}
		}
	}
}

// deliver hands over what has been read. An error waits until the client stands at its offset.
func (c *cursor) deliver(answer *kmsg.FetchResponseTopicPartition) {
	if c.skipped() {
		marker := batchWriter{out: c.out}
		marker.addMarker(c.next-1, c.epoch)
		c.out, c.end = marker.finish(), c.next
	}
	answer.HighWatermark, answer.LastStableOffset, answer.LogStartOffset = c.highWatermark, c.lastStable, c.logStart
	if len(c.out) == 0 {
		answer.ErrorCode, c.reported = c.code, true
		return
	}
	answer.RecordBatches, answer.AbortedTransactions = c.out, c.aborted
	c.start, c.out, c.aborted = c.end, nil, nil
}
