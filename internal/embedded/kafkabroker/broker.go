// Package kafkabroker runs a Kafka broker inside this process. It is franz-go's
// kfake, taught to refuse what Apache Kafka refuses and to suit librdkafka.
package kafkabroker

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const selfRequestTimeout = time.Minute

// Config says where the broker listens and stores its topics.
type Config struct {
	// Addr is host:port. Port 0 picks a free one. Default 127.0.0.1:0.
	Addr string
	// DataDir holds topics, groups and transactions. Empty keeps them in memory.
	DataDir string
	// Options are applied last, for tests that want more brokers, TLS or SASL.
	Options []kfake.Opt
	// ClientOptions are what a client needs to connect under Options.
	ClientOptions []kgo.Opt
}

// Broker is a running broker.
type Broker struct {
	// Cluster lets tests inject faults.
	Cluster *kfake.Cluster

	addrs         []string
	clientOptions []kgo.Opt
	self          *kgo.Client
}

// Start returns once the broker takes connections.
func Start(cfg Config) (*Broker, error) {
	cluster, err := kfake.NewCluster(clusterOptions(cfg)...)
	if err != nil {
		return nil, fmt.Errorf("start Kafka: %w", err)
	}
	b := &Broker{Cluster: cluster, addrs: cluster.ListenAddrs(), clientOptions: cfg.ClientOptions}
	if b.self, err = b.newClient(); err != nil {
		cluster.Close()
		return nil, fmt.Errorf("start Kafka: %w", err)
	}
	b.checkTopicRequests()

	ctx, cancel := context.WithTimeout(context.Background(), selfRequestTimeout)
	defer cancel()
	if err := b.advertiseOldVersions(ctx); err != nil {
		b.Close()
		return nil, fmt.Errorf("start Kafka: %w", err)
	}
	return b, nil
}

func clusterOptions(cfg Config) []kfake.Opt {
	addr := cmp.Or(cfg.Addr, "127.0.0.1:0")
	opts := []kfake.Opt{
		kfake.NumBrokers(1),
		kfake.DefaultNumPartitions(1),
		kfake.ClusterID("tarn-embedded-cluster0"),
		kfake.ListenFn(func(network, _ string) (net.Listener, error) {
			return new(net.ListenConfig).Listen(context.Background(), network, addr)
		}),
	}
	if cfg.DataDir != "" {
		// Without sync a power cut could leave a table ahead of its topic.
		opts = append(opts, kfake.DataDir(cfg.DataDir), kfake.SyncWrites())
	}
	return append(opts, cfg.Options...)
}

func (b *Broker) newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat([]kgo.Opt{kgo.SeedBrokers(b.addrs...)}, b.clientOptions, opts)...)
}

// Addr is the host:port of the first broker.
func (b *Broker) Addr() string { return b.addrs[0] }

// Addrs lists every broker.
func (b *Broker) Addrs() []string { return slices.Clone(b.addrs) }

// Close stops the broker and saves its state. It may be called more than once.
func (b *Broker) Close() {
	b.self.Close()
	b.Cluster.Close()
}
