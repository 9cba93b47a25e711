// Package service wires Tarn's packages into its three services. Each feature
// has one file here, which adds its routes and its work.
package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/errgroup"

	"tarn/events"
	"tarn/internal/config"
	"tarn/internal/kafka"
	"tarn/internal/lake/head"
	"tarn/internal/outbound"
	"tarn/internal/providers"
	"tarn/internal/secrets"
	"tarn/internal/storage/backends"
	"tarn/projections"
)

// Task runs until its context ends, and then returns nil. Its error stops the process.
type Task func(context.Context) error

// Core is what every service has: NATS, the projections and the clusters.
type Core struct {
	// ID is new for each process.
	ID         string
	Flags      config.Shared
	Logger     *slog.Logger
	Metrics    *prometheus.Registry
	SecretKey  secrets.Key
	Clusters   *kafka.Clusters
	JetStream  jetstream.JetStream
	Log        *events.Log
	Feed       *events.Feed
	Vault      *secrets.Vault
	Heads      *head.Store
	Projection *projections.Projection
	Latest     *projections.Latest
	Providers  *providers.Resolver

	front     *front
	restoring bool
	// hasWarehouse is nil in a process that runs no tables.
	hasWarehouse func() bool
}

// Open checks the flags, and waits for NATS and for any restore into it.
func Open(ctx context.Context, flags config.Shared, logger *slog.Logger) (*Core, error) {
	return open(ctx, flags, logger, false)
}

func open(ctx context.Context, flags config.Shared, logger *slog.Logger, restoring bool) (*Core, error) {
	c := &Core{ID: projections.NewID(), Flags: flags, Logger: logger, Metrics: prometheus.NewRegistry(), restoring: restoring}
	file, err := flags.Load()
	if err != nil {
		return nil, err
	}
	if c.SecretKey, err = secrets.NewKey(flags.SecretKey, flags.OtherSecretKeys...); err != nil {
		return nil, err
	}
	hosts, err := outbound.ParseHosts(flags.AllowedHosts)
	if err != nil {
		return nil, fmt.Errorf("--allowed-hosts: %w", err)
	}
	if flags.NATSURL == "" {
		return nil, errors.New("--nats-url is required")
	}
	if c.Clusters, err = kafka.Connect(file); err != nil {
		return nil, err
	}
	if err := c.connect(ctx); err != nil {
		c.Close()
		return nil, err
	}
	c.Projection, c.Latest = projections.New(c.Log, logger), projections.NewLatest(c.JetStream, logger)
	c.Providers = providers.NewResolver(c.Projection, c.Vault, hosts, backends.Open)
	c.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), logMetrics{c})
	return c, nil
}

func (c *Core) openStreams(ctx context.Context) (err error) {
	if !c.JetStream.Conn().IsConnected() {
		return errors.New("not connected")
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	if c.Log, err = events.OpenLog(ctx, c.JetStream, c.Flags.NATSReplicas); err != nil {
		return err
	}
	if c.Feed, err = events.OpenFeed(ctx, c.JetStream, c.Flags.NATSReplicas); err != nil {
		return err
	}
	if c.Heads, err = head.Open(ctx, c.JetStream, head.Config{Replicas: c.Flags.NATSReplicas}); err != nil {
		return err
	}
	if c.Vault, err = secrets.OpenVault(ctx, c.JetStream, c.SecretKey, c.Flags.NATSReplicas); err != nil || c.restoring {
		return err
	}
	return CheckRestored(ctx, c.JetStream)
}

// Close ends the connections.
func (c *Core) Close() {
	if c.front != nil {
		c.front.close()
	}
	if c.JetStream != nil {
		_ = c.JetStream.Conn().FlushTimeout(time.Second)
		c.JetStream.Conn().Close()
	}
	c.Clusters.Close()
}

// Run runs the tasks until ctx ends or one fails. The projections outlive them, so that they can finish their work.
func (c *Core) Run(ctx context.Context, tasks ...Task) error {
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return c.Projection.Run(following) })
	group.Go(func() error { return c.Latest.Run(following) })
	group.Go(func() error {
		defer stopFollowing()
		return together(tasks...)(ctx)
	})
	return group.Wait()
}

// CatchUp waits until the projection holds the whole log. It fails only when ctx ends.
func (c *Core) CatchUp(ctx context.Context) (*projections.State, error) {
	for {
		state, err := c.Projection.Sync(ctx)
		if err == nil {
			return state, nil
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(time.Second):
			c.Logger.Warn("waiting for the log", "error", err)
		}
	}
}

func together(tasks ...Task) Task {
	return func(ctx context.Context) error {
		group, running := errgroup.WithContext(ctx)
		for _, task := range tasks {
			group.Go(func() error { return task(running) })
		}
		if err := group.Wait(); ctx.Err() == nil || !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
}
