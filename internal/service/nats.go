package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/events"
	"tarn/internal/lake/head"
	"tarn/internal/secrets"
)

const (
	safeReplicas = 3
	maxReplicas  = 5
	// errNotClustered is JetStream's code for replicas asked of a lone server.
	errNotClustered jetstream.ErrorCode = 10074
)

func (c *Core) connect(ctx context.Context) error {
	if c.Flags.NATSReplicas < 1 || c.Flags.NATSReplicas > maxReplicas {
		return fmt.Errorf("--nats-replicas must be from 1 to %d", maxReplicas)
	}
	options, err := c.Flags.NATSOptions()
	if err != nil {
		return err
	}
	// With no reconnect buffer, a write during an outage fails now instead of landing later.
	// Frequent pings move the connection off a server that hangs.
	conn, err := nats.Connect(c.Flags.NATSURL, append(options, nats.Name("tarn "+c.ID), nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.ReconnectBufSize(-1),
		nats.PingInterval(2*time.Second), nats.MaxPingsOutstanding(3))...)
	if err != nil {
		return fmt.Errorf("--nats-url: %w", err)
	}
	if c.JetStream, err = jetstream.New(conn); err != nil {
		conn.Close()
		return err
	}
	for {
		err := c.openStreams(ctx)
		refusal, _ := errors.AsType[*jetstream.APIError](err)
		switch {
		case err == nil || errors.Is(err, events.ErrOldServer):
			return err
		case conn.IsClosed():
			return fmt.Errorf("NATS refuses the credentials in --nats-url or --nats-creds: %w", conn.LastError())
		case refusal != nil && refusal.ErrorCode == errNotClustered:
			return fmt.Errorf("--nats-replicas is %d, and NATS is not a cluster", c.Flags.NATSReplicas)
		}
		c.Logger.Warn("waiting for NATS", "error", errors.Join(err, conn.LastError()))
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Second):
		}
	}
}

// WarnOfRisks logs each way in which NATS, as it is set up, can lose a write that it has acknowledged.
func (c *Core) WarnOfRisks(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for _, risk := range c.Risks(ctx) {
		c.Logger.Warn("NATS can lose acknowledged writes", "because", risk)
	}
}

// Risks describes those ways.
func (c *Core) Risks(ctx context.Context) (risks []string) {
	for _, name := range []string{events.StreamName, head.StreamName, secrets.StreamName} {
		stream, err := c.JetStream.Stream(ctx, name)
		if err != nil {
			continue
		}
		config := stream.CachedInfo().Config
		if config.Replicas < safeReplicas {
			risks = append(risks, fmt.Sprintf("stream %s has %d of the %d replicas that outlast a lost disk", name, config.Replicas, safeReplicas))
		}
		if config.Storage == jetstream.MemoryStorage || config.PersistMode == jetstream.AsyncPersistMode {
			risks = append(risks, "stream "+name+" acknowledges what is only in memory")
		}
		if config.MaxAge > 0 || config.Discard == jetstream.DiscardOld && (config.MaxMsgs > 0 || config.MaxBytes > 0) {
			risks = append(risks, "stream "+name+" has a limit that drops old messages")
		}
	}
	if len(c.Flags.NATSMonitorURLs) == 0 {
		risks = append(risks, "its servers sync every 2 minutes unless they have sync_interval: always, and without --nats-monitor-urls that cannot be checked")
	}
	for _, monitor := range c.Flags.NATSMonitorURLs {
		if always, err := syncsAlways(ctx, monitor); err != nil {
			risks = append(risks, fmt.Sprintf("sync_interval could not be checked: %v", err))
		} else if !always {
			risks = append(risks, "the server at "+monitor+" lacks sync_interval: always")
		}
	}
	return risks
}

func syncsAlways(ctx context.Context, monitor string) (bool, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(monitor, "/")+"/jsz", nil)
	if err != nil {
		return false, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false, err
	}
	defer func() { _ = response.Body.Close() }()
	var status struct {
		Config struct {
			SyncAlways bool `json:"sync_always"`
		} `json:"config"`
	}
	err = json.NewDecoder(response.Body).Decode(&status)
	return status.Config.SyncAlways, err
}
