package kafka

import (
	"context"
	"sync"
	"time"
)

const batchTimeout = 30 * time.Second

// coalescer sends the calls that arrive while one request is under way as the
// next request, so that a burst of topics costs the broker a few, not one each.
type coalescer[In, Out any] struct {
	// send answers every input, in order.
	send func(context.Context, []In) ([]Out, error)
	// weigh and maxWeight bound a request. A heavier input goes alone.
	weigh     func(In) int
	maxWeight int

	mu      sync.Mutex
	waiting []*call[In, Out]
	sending bool
}

type call[In, Out any] struct {
	ctx  context.Context
	in   In
	out  Out
	err  error
	done chan struct{}
}

func (c *coalescer[In, Out]) do(ctx context.Context, in In) (out Out, err error) {
	pending := &call[In, Out]{ctx: ctx, in: in, done: make(chan struct{})}
	c.mu.Lock()
	c.waiting = append(c.waiting, pending)
	if !c.sending {
		c.sending = true
		go c.drain(context.WithoutCancel(ctx))
	}
	c.mu.Unlock()
	select {
	case <-pending.done:
		return pending.out, pending.err
	case <-ctx.Done():
		return out, ctx.Err()
	}
}

// drain ends as soon as nobody is waiting.
func (c *coalescer[In, Out]) drain(ctx context.Context) {
	for calls := c.take(); len(calls) > 0; calls = c.take() {
		inputs := make([]In, len(calls))
		for i, call := range calls {
			inputs[i] = call.in
		}
		ctx, cancel := context.WithTimeout(ctx, batchTimeout)
		outputs, err := c.send(ctx, inputs)
		cancel()
		for i, call := range calls {
			if call.err = err; err == nil {
				call.out = outputs[i]
			}
			close(call.done)
		}
	}
}

func (c *coalescer[In, Out]) take() (calls []*call[In, Out]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for weight := 0; len(c.waiting) > 0; c.waiting = c.waiting[1:] {
		next := c.waiting[0]
		if next.ctx.Err() != nil {
			continue
		}
		if weight += c.weigh(next.in); weight > c.maxWeight && len(calls) > 0 {
			break
		}
		calls = append(calls, next)
	}
	c.sending = len(calls) > 0
	return calls
}
