// Package demo gives `tarn dev --demo` something to show: a topic of generated
// orders, kept as a table. It uses Tarn as any client would, through its API.
package demo

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

// Topic is the name of the demo's topic and table.
const Topic = "demo_orders"

const (
	environment = "env-local"
	cluster     = "lkc-local"

	// firstOrders go out at once, so that the first query finds some.
	firstOrders     = 100
	ordersPerSecond = 5
)

// Config says where Tarn and its servers are.
type Config struct {
	APIURL string
	// Key is KEY:SECRET of an API key that may write.
	Key         string
	Brokers     []string
	RegistryURL string
	// KafkaOptions carry the brokers' TLS and SASL settings, if any.
	KafkaOptions []kgo.Opt
	// Logger may be nil.
	Logger *slog.Logger
}

// Run makes the topic and its table unless they exist, then produces orders. It
// returns nil when ctx ends, and an error if it cannot go on.
func Run(ctx context.Context, cfg Config) error {
	err := provision(ctx, cfg)
	if err == nil {
		err = feed(ctx, cfg)
	}
	if ctx.Err() != nil {
		return nil
	}
	return fmt.Errorf("demo: %w", err)
}

// feed produces until it fails or ctx ends.
func feed(ctx context.Context, cfg Config) error {
	encode, err := registerSchema(ctx, cfg.RegistryURL)
	if err != nil {
		return fmt.Errorf("register the schema of orders: %w", err)
	}
	producer, err := kgo.NewClient(slices.Concat(cfg.KafkaOptions, []kgo.Opt{kgo.SeedBrokers(cfg.Brokers...)})...)
	if err != nil {
		return fmt.Errorf("connect to Kafka: %w", err)
	}
	defer producer.Close()
	// A produce that is in flight outlasts ctx, but not its client.
	defer context.AfterFunc(ctx, producer.Close)()
	if cfg.Logger != nil {
		cfg.Logger.Info("producing demo orders", "topic", Topic, "per_second", ordersPerSecond)
	}

	random := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for count := firstOrders; ; count = ordersPerSecond {
		records := make([]*kgo.Record, count)
		for i := range records {
			order := newOrder(random, time.Now())
			value, err := encode(order)
			if err != nil {
				return fmt.Errorf("encode an order: %w", err)
			}
			records[i] = &kgo.Record{Topic: Topic, Key: []byte(order.ID), Value: value}
		}
		if err := producer.ProduceSync(ctx, records...).FirstErr(); err != nil {
			return fmt.Errorf("produce to %s: %w", Topic, err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
	}
}

// registerSchema returns a function that encodes orders in Confluent's wire format.
func registerSchema(ctx context.Context, registryURL string) (func(order) ([]byte, error), error) {
	schema, err := avro.Parse(orderSchema)
	if err != nil {
		return nil, err
	}
	registry, err := sr.NewClient(sr.URLs(registryURL))
	if err != nil {
		return nil, err
	}
	registered, err := registry.CreateSchema(ctx, Topic+"-value", sr.Schema{Schema: orderSchema})
	if err != nil {
		return nil, err
	}
	prefix, err := new(sr.ConfluentHeader).AppendEncode(nil, registered.ID, nil)
	return func(o order) ([]byte, error) { return schema.AppendEncode(slices.Clone(prefix), o) }, err
}
