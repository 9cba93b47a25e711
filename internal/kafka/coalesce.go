package kafka

import (
	"context"
	"sync"
	"time"
)

const (
	batchTimeout = 30 * time.Second
	// A burst has ended after a silence of pausePerCall for each call in it, or of longestPause.
	pausePerCall  = time.Millisecond
	longestPause  = 25 * time.Millisecond
	longestGather = 500 * time.Millisecond
)

// coalescer sends the calls that arrive while one request is under way as the
// next request, so that a burst of topics costs the broker a few, not one each.
type coalescer[In, Out any] struct {
	// send answers every input, in order.
	send func(context.Context, []In) ([]Out, error)
	// weigh and maxWeight bound a request. A heavier input goes alone.
	weigh     func(In) int
	maxWeight int
	// gathers holds a request back while a burst is still arriving.
	gathers bool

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
	for {
		if c.gathers {
			c.gather()
		}
		calls := c.take()
		if len(calls) == 0 {
			return
		}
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

// gather waits for a burst to end. A broker sets up one request's topics before
// it shows the next one's, so a burst sent in parts is listed seconds later.
func (c *coalescer[In, Out]) gather() {
	for seen, started := 0, time.Now(); time.Since(started) < longestGather; {
		c.mu.Lock()
		waiting := len(c.waiting)
		c.mu.Unlock()
		if waiting == seen {
			return
		}
		seen = waiting
		time.Sleep(min(time.Duration(waiting)*pausePerCall, longestPause))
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
