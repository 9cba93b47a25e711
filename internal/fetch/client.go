// Package fetch reads committed Kafka records with raw fetch requests, and makes
// no object per record.
//
// All readers of a cluster share one request at a time per broker. A broker
// answers a connection's requests in order, so a long poll for quiet partitions
// would stall the busy ones. Fetches therefore never wait: a partition with a
// backlog is fetched again at once, and those that have caught up are polled
// together on a common tick.
package fetch

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// responseBytes bounds one response, except that a broker always sends one whole batch.
	responseBytes = 4 << 20
	// readerPrefetch is how much a reader may hold before it stops fetching ahead.
	readerPrefetch = 2 << 20
	// clientPrefetch is how much all readers may hold before only waiting ones are served.
	clientPrefetch = 32 << 20

	activePoll = 100 * time.Millisecond
	quietPoll  = 500 * time.Millisecond
	quietAfter = 5 * time.Second
	retryPause = 250 * time.Millisecond
)

// Config tunes a Client.
type Config struct {
	// MetadataInterval is how soon added partitions are noticed. The default is 5 s.
	MetadataInterval time.Duration
	// Doubt is how long a topic must seem missing or replaced before that is believed,
	// because a broker's metadata can lag. The default is 2 s.
	Doubt time.Duration
}

// Client fetches from one cluster for any number of readers.
type Client struct {
	kafka   *kgo.Client
	config  Config
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	refresh chan struct{}

	// mu guards what follows, and all mutable state of brokers, cursors and readers.
	mu       sync.Mutex
	readers  map[*Reader]struct{}
	brokers  map[int32]*broker
	buffered int
	turn     uint64
}

// NewClient starts a client. The Kafka client may be shared, but not with a consumer.
func NewClient(kafka *kgo.Client, config Config) *Client {
	if config.MetadataInterval == 0 {
		config.MetadataInterval = 5 * time.Second
	}
	if config.Doubt == 0 {
		config.Doubt = 2 * time.Second
	}
	c := &Client{
		kafka:   kafka,
		config:  config,
		refresh: make(chan struct{}, 1),
		readers: map[*Reader]struct{}{},
		brokers: map[int32]*broker{},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	c.running.Go(c.followMetadata)
	return c
}

// Close stops fetching. It leaves the Kafka client open.
func (c *Client) Close() {
	c.cancel()
	c.running.Wait()
}

func (c *Client) broker(id int32) *broker {
	b := c.brokers[id]
	if b == nil {
		b = &broker{client: c, id: id, cursors: map[*cursor]struct{}{}, wake: make(chan struct{}, 1)}
		c.brokers[id] = b
		c.running.Go(b.run)
	}
	return b
}

// holdBack slows fetching while readers hold too much, as when hundreds have a backlog
// at once. It never stops it, or readers that hang would starve the rest.
func (c *Client) holdBack() {
	c.mu.Lock()
	excess := c.buffered / clientPrefetch
	c.mu.Unlock()
	if excess > 1 {
		select {
		case <-time.After(min(time.Duration(excess*excess)*activePoll/4, time.Second)):
		case <-c.ctx.Done():
		}
	}
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

// nextTick rounds up to a multiple of period, so that all waiting partitions share a request.
func nextTick(now time.Time, period time.Duration) time.Time {
	return now.Add(period - time.Duration(now.UnixNano())%period)
}
