package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const maxIdleTime = time.Minute

// pool holds clients that each carry one request at a time to one broker. A broker
// answers a connection in order, so a long poll or a join needs one to itself.
// Idle clients are bounded by age, not number: one record can end thousands of
// polls at once, and each is back a moment later.
type pool struct {
	options []kgo.Opt
	idleMu  sync.Mutex
	idle    map[string][]idleClient // by broker address
}

type idleClient struct {
	*kgo.Client
	since time.Time
}

// send makes one request of one broker, with no retry.
func (p *pool) send(ctx context.Context, addr string, request kmsg.Request) (kmsg.Response, error) {
	client, err := p.lease(addr)
	if err != nil {
		return nil, err
	}
	response, err := client.SeedBrokers()[0].Request(ctx, request)
	if err != nil {
		client.Close()
		if ctx.Err() == nil { // if the broker has restarted, its other connections are dead too
			p.closeIdle(func(other string, _ time.Duration) bool { return other == addr })
		}
		return nil, err
	}
	p.idleMu.Lock()
	defer p.idleMu.Unlock()
	p.idle[addr] = append(p.idle[addr], idleClient{client, time.Now()})
	return response, nil
}

func (p *pool) lease(addr string) (*kgo.Client, error) {
	p.idleMu.Lock()
	if idle := p.idle[addr]; len(idle) > 0 {
		defer p.idleMu.Unlock()
		p.idle[addr] = idle[:len(idle)-1]
		return idle[len(idle)-1].Client, nil
	}
	p.idleMu.Unlock()
	return kgo.NewClient(append(slices.Clip(p.options), kgo.SeedBrokers(addr))...)
}

func (p *pool) closeIdle(chosen func(addr string, idleFor time.Duration) bool) {
	var closing []idleClient
	p.idleMu.Lock()
	for addr, clients := range p.idle {
		p.idle[addr] = slices.DeleteFunc(clients, func(client idleClient) bool {
			goes := chosen(addr, time.Since(client.since))
			if goes {
				closing = append(closing, client)
			}
			return goes
		})
	}
	p.idleMu.Unlock()
	for _, client := range closing {
		client.Close()
	}
}
