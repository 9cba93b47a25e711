package gateway

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const lookUpTimeout = 5 * time.Second

// cluster is the gateway's way to one Kafka cluster.
type cluster struct {
	pool
	// shared is for requests that brokers answer at once.
	shared *kgo.Client

	mu sync.Mutex
	// leaders holds each partition's leader's address, by topic. It has no age limit:
	// a broker that no longer leads says so, and the topic is then forgotten.
	leaders map[string]map[int32]string
}

func newCluster(options []kgo.Opt) (*cluster, error) {
	options = append(slices.Clip(options), kgo.MaxVersions(upstreamVersions()), kgo.DisableClientMetrics())
	shared, err := kgo.NewClient(options...)
	if err != nil {
		return nil, fmt.Errorf("make a client: %w", err)
	}
	return &cluster{pool: pool{options: options, idle: map[string][]idleClient{}}, shared: shared, leaders: map[string]map[int32]string{}}, nil
}

func (c *cluster) close() {
	c.shared.Close()
	c.closeIdle(func(string, time.Duration) bool { return true })
}

// describe asks Kafka about some topics, or about all if names is nil, and notes their leaders.
func (c *cluster) describe(ctx context.Context, names []string) (map[string]kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, c.shared)
	if err != nil {
		return nil, fmt.Errorf("get metadata: %w", err)
	}
	addrs := map[int32]string{}
	for _, broker := range response.Brokers {
		addrs[broker.NodeID] = brokerAddr(broker.Host, broker.Port)
	}
	topics := make(map[string]kmsg.MetadataResponseTopic, len(response.Topics))
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range response.Topics {
		if t.Topic == nil {
			continue
		}
		topics[*t.Topic] = t
		if t.ErrorCode != 0 {
			delete(c.leaders, *t.Topic)
		} else if names != nil {
			leaders := make(map[int32]string, len(t.Partitions))
			for _, p := range t.Partitions {
				leaders[p.Partition] = addrs[p.Leader]
			}
			c.leaders[*t.Topic] = leaders
		}
	}
	return topics, nil
}

func brokerAddr(host string, port int32) string {
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

// leader returns the address of a partition's leader as last known, or else the
// error to give if a fresh look does not find it either.
func (c *cluster) leader(topic string, partition int32) (string, int16) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch addr, exists := c.leaders[topic][partition]; {
	case !exists:
		return "", kerr.UnknownTopicOrPartition.Code
	case addr == "":
		return "", kerr.NotLeaderForPartition.Code
	default:
		return addr, 0
	}
}

func (c *cluster) forget(topic string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.leaders, topic)
}
