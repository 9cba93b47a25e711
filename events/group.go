package events

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// minBatch is about where a batch, which has syncs of its own, starts to pay. maxBatch is the server's default limit.
	minBatch = 16
	maxBatch = 1000
	// maxBatchedBytes keeps a batch small, and its headers from taking a message over the server's limit.
	maxBatchedBytes = 16 << 10
	batchIDHeader   = "Nats-Batch-Id"
)

// batchRefusals are the server's codes, besides a wrong sequence, for a batch of which it has stored nothing.
// Others, such as a full account, can come after a part was stored.
var batchRefusals = []jetstream.ErrorCode{
	10054,        // a message is over the stream's limit
	10158, 10201, // a message id is in use
	10174, 10177, // the stream takes no batches, or none with these headers
	10176,        // a part is missing
	10199, 10210, // the batch is too long, or one too many
}

func storedNothing(err error) bool {
	apiErr, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains(batchRefusals, apiErr.ErrorCode) || IsWrongSequence(err) || errors.Is(err, nats.ErrMaxPayload)
}

// grouper sends the appends that arrive while others are under way together, and many of them as one atomic
// batch. A stream with one replica syncs each lone message, but a batch as a whole. Raft groups syncs by itself.
type grouper struct {
	js jetstream.JetStream

	mu      sync.Mutex
	queue   []*queued
	sending bool
}

type queued struct {
	ctx      context.Context
	msg      *nats.Msg
	sequence uint64
	err      error
	done     chan struct{}
}

func publish(ctx context.Context, js jetstream.JetStream, msg *nats.Msg) (uint64, error) {
	ack, err := js.PublishMsg(ctx, msg)
	if err != nil {
		return 0, err
	}
	return ack.Sequence, nil
}

func (g *grouper) publish(ctx context.Context, msg *nats.Msg) (uint64, error) {
	call := &queued{ctx: ctx, msg: msg, done: make(chan struct{})}
	g.mu.Lock()
	g.queue = append(g.queue, call)
	if !g.sending {
		g.sending = true
		go g.drain()
	}
	g.mu.Unlock()
	select {
	case <-call.done:
		return call.sequence, call.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// drain ends as soon as nobody is waiting.
func (g *grouper) drain() {
	for calls := g.take(); len(calls) > 0; calls = g.take() {
		g.send(calls)
	}
}

// take leaves a resource's second append for the next group. The server checks each
// message of a batch against the log as it was before the batch, so it would store both.
func (g *grouper) take() (calls []*queued) {
	g.mu.Lock()
	defer g.mu.Unlock()
	var later []*queued
	taken := map[string]bool{}
	for _, call := range g.queue {
		switch resource := call.msg.Header.Get(jetstream.ExpectedLastSubjSeqSubjHeader); {
		case call.ctx.Err() != nil:
		case taken[resource] || len(calls) == maxBatch:
			later = append(later, call)
		default:
			taken[resource], calls = true, append(calls, call)
		}
	}
	g.queue, g.sending = later, len(calls) > 0
	return calls
}

func (g *grouper) send(calls []*queued) {
	if len(calls) >= minBatch {
		last, err := g.commit(calls)
		// A refusal does not say whose fault it is. After any other error, a message sent again could conflict with itself.
		if !storedNothing(err) {
			for i, call := range calls {
				call.sequence, call.err = last-uint64(len(calls)-1-i), err
				close(call.done)
			}
			return
		}
	}
	var sends sync.WaitGroup
	for _, call := range calls {
		sends.Go(func() {
			call.sequence, call.err = publish(call.ctx, g.js, call.msg)
			close(call.done)
		})
	}
	sends.Wait()
}

// commit stores the messages side by side, and returns the sequence of the last.
func (g *grouper) commit(calls []*queued) (uint64, error) {
	id := rand.Text()
	part := func(i int) *nats.Msg {
		msg := *calls[i].msg
		msg.Header = maps.Clone(msg.Header)
		msg.Header.Set(batchIDHeader, id)
		msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		return &msg
	}
	for i := range len(calls) - 1 {
		if err := g.js.Conn().PublishMsg(part(i)); err != nil {
			return 0, err
		}
	}
	last := part(len(calls) - 1)
	last.Header.Set("Nats-Batch-Commit", "1")
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	// The client's own acknowledgement lacks the count.
	reply, err := g.js.Conn().RequestMsgWithContext(ctx, last)
	if err != nil {
		return 0, err
	}
	var ack struct {
		Error    *jetstream.APIError `json:"error"`
		Sequence uint64              `json:"seq"`
		Count    int                 `json:"count"`
	}
	switch err := json.Unmarshal(reply.Data, &ack); {
	case err == nil && ack.Error != nil:
		return 0, ack.Error
	case err != nil || ack.Count != len(calls):
		return 0, fmt.Errorf("NATS answered a batch of %d messages with %q", len(calls), reply.Data)
	}
	return ack.Sequence, nil
}
