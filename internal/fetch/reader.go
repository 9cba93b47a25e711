package fetch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tarn/internal/record"
)

var errClosed = errors.New("the reader is closed")

// Options says what a Reader reads.
type Options struct {
	Topic string
	// TopicID is the incarnation of the topic to read, from Client.Describe.
	TopicID [16]byte
	// Offsets is where to start. A partition that it lacks starts at 0.
	Offsets map[int32]int64
	// LeaderEpochs holds, where known, that of the last chunk before each start. With
	// them a truncation is noticed even if the log has since grown past the start again.
	LeaderEpochs map[int32]int32
	// Owns picks partitions, present and future. Nil means all.
	Owns func(partition int32) bool
	// BytesPerSecond caps the average rate of fetched bytes. 0 means no cap.
	BytesPerSecond int64
}

// Chunk covers offsets [From, To) of one partition, and follows that partition's last
// chunk with no gap. Offsets with no record were markers, aborted, compacted or lost.
type Chunk struct {
	Partition int32
	From, To  int64
	// LeaderEpoch is that of the chunk's last batch, or negative.
	LeaderEpoch int32
	// Records, and all that they point to, are valid until the next call of Poll.
	Records []record.Record
	// Lost says that Kafka removed these offsets before they were read.
	Lost bool
}

// Reader reads some partitions of one topic. Its methods are for one goroutine.
type Reader struct {
	client  *Client
	options Options
	ready   chan struct{}

	// These belong to the caller's goroutine.
	current *delivery
	parser  *parser

	cursors       map[int32]*cursor
	partitions    int
	queue         []*delivery
	buffered      int // bytes in queue
	inHand        int // bytes of current, which count for the client only
	waiting       bool
	notBefore     time.Time
	stale         bool
	doubtedAt     time.Time
	metadataFault fault
	err           error
}

// Open starts reading in the background.
func (c *Client) Open(options Options) *Reader {
	r := &Reader{client: c, options: options, ready: make(chan struct{}, 1), cursors: map[int32]*cursor{}}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readers[r] = struct{}{}
	r.markStale()
	return r
}

// Ready signals that Poll, Ends or Partitions may have something new.
func (r *Reader) Ready() <-chan struct{} { return r.ready }

// Poll returns the next chunk, if one has arrived. An error is final, and comes
// after all that was fetched before it.
func (r *Reader) Poll() (chunk Chunk, ok bool, err error) {
	if r.current == nil || r.current.done() {
		if r.current, err = r.dequeue(); r.current == nil {
			r.releaseParser()
			return Chunk{}, false, err
		}
	}
	if r.parser == nil {
		r.parser = newParser()
	}
	if chunk, err = r.parser.next(r.current); err != nil {
		r.stop(err)
		return Chunk{}, false, err
	}
	return chunk, true, nil
}

// Next waits for the next chunk. It gives up on a fault that has lasted for patience.
func (r *Reader) Next(ctx context.Context, patience time.Duration) (Chunk, error) {
	for {
		chunk, ok, err := r.Poll()
		if ok || err != nil {
			return chunk, err
		}
		if err := r.Outage(patience); err != nil {
			return Chunk{}, err
		}
		select {
		case <-r.ready:
		case <-time.After(quietPoll):
		case <-ctx.Done():
			return Chunk{}, fmt.Errorf("wait for records: %w", ctx.Err())
		}
	}
}

func (r *Reader) dequeue() (*delivery, error) {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	wasHeld := !r.hasRoom()
	r.client.buffered -= r.inHand
	r.inHand = 0
	var next *delivery
	if r.waiting = len(r.queue) == 0; !r.waiting {
		next, r.queue[0] = r.queue[0], nil
		r.queue = r.queue[1:]
		r.inHand = len(next.batches)
		r.buffered -= r.inHand
	}
	if wasHeld && r.hasRoom() {
		for _, b := range r.client.brokers {
			signal(b.wake)
		}
	}
	if next == nil {
		return nil, r.err
	}
	return next, nil
}

// hasRoom always lets a waiting reader fetch, so that readers that stall cannot starve it.
func (r *Reader) hasRoom() bool {
	return r.waiting || r.buffered < readerPrefetch && r.client.buffered < clientPrefetch
}

func (r *Reader) deliver(d *delivery) {
	r.queue = append(r.queue, d)
	r.buffered += len(d.batches)
	r.client.buffered += len(d.batches)
	r.waiting = false
	signal(r.ready)
}

// charge delays the next fetch until these bytes fit the cap. Idle time earns one second's worth at most.
func (r *Reader) charge(bytes int, now time.Time) {
	if rate := r.options.BytesPerSecond; rate > 0 {
		if earliest := now.Add(-time.Second); r.notBefore.Before(earliest) {
			r.notBefore = earliest
		}
		r.notBefore = r.notBefore.Add(time.Duration(int64(bytes) * int64(time.Second) / rate))
	}
}

func (r *Reader) partitionBytes() int32 {
	if rate := r.options.BytesPerSecond; rate > 0 {
		return int32(min(max(rate/int64(4*len(r.cursors)), 1<<10), responseBytes))
	}
	return responseBytes
}

func (r *Reader) cursor(partition int32) *cursor {
	c := r.cursors[partition]
	if c == nil {
		c = &cursor{
			reader: r, partition: partition, position: r.options.Offsets[partition], end: -1,
			lastEpoch: unknownEpoch, leaderEpoch: unknownEpoch, servedAt: time.Now(),
		}
		if epoch, known := r.options.LeaderEpochs[partition]; known {
			c.lastEpoch = epoch
		}
		r.cursors[partition] = c
	}
	return c
}

// Ends returns each partition's last stable offset as last seen. Complete says that all are known.
func (r *Reader) Ends() (ends map[int32]int64, complete bool) {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	ends = make(map[int32]int64, len(r.cursors))
	for partition, c := range r.cursors {
		if c.end >= 0 {
			ends[partition] = c.end
		}
	}
	return ends, r.partitions > 0 && len(ends) == len(r.cursors)
}

// Partitions counts all the topic's partitions, owned or not. It is 0 until they are known.
func (r *Reader) Partitions() int {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	return r.partitions
}

// Outage returns a fault that has been retried for at least this long, or nil.
func (r *Reader) Outage(atLeast time.Duration) error {
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	oldest := r.metadataFault
	for _, c := range r.cursors {
		if c.fault.err != nil && (oldest.err == nil || c.fault.since.Before(oldest.since)) {
			oldest = c.fault
		}
	}
	if time.Since(oldest.since) < atLeast {
		return nil
	}
	return oldest.err
}

// Close stops the reader and frees what it holds.
func (r *Reader) Close() { r.stop(errClosed) }

func (r *Reader) stop(err error) {
	r.current = nil
	r.releaseParser()
	r.client.mu.Lock()
	defer r.client.mu.Unlock()
	r.fail(err)
	r.client.buffered -= r.buffered + r.inHand
	r.queue, r.buffered, r.inHand = nil, 0, 0
}

func (r *Reader) releaseParser() {
	if r.parser != nil {
		r.parser.release()
		r.parser = nil
	}
}

func (r *Reader) fail(err error) {
	r.err = err
	for _, c := range r.cursors {
		c.leave()
	}
	delete(r.client.readers, r)
	signal(r.ready)
}
