// Package gateway serves topic views to Kafka consumers.
//
// To its clients a gateway is a cluster of one broker, which leads every
// partition and coordinates every group. So it needs one port, and any copy can
// serve any connection. Only the requests listed in apis.go are served. None is
// relayed: each is built anew from the fields that are known to be safe, with
// the names that the connection's Principal resolves.
package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/time/rate"
)

// Defaults of Config.
const (
	DefaultMaxConnections  = 4096
	DefaultMaxRequestBytes = 2 << 20
)

// Config describes a gateway.
type Config struct {
	Directory Directory
	// Clusters holds the client options of each Kafka cluster, by id.
	Clusters map[string][]kgo.Opt
	// Main is the cluster that keeps groups, and whose topics are served as they are.
	Main string
	// AdvertisedAddr is the host:port at which clients reach the gateway. The
	// default is the address that each connection arrived at.
	AdvertisedAddr  string
	TLS             *tls.Config // nil serves plain text
	MaxConnections  int
	MaxRequestBytes int
	Logger          *slog.Logger          // nil is silent
	Metrics         prometheus.Registerer // may be nil
}

// Server is a gateway.
type Server struct {
	config         Config
	advertisedHost string
	advertisedPort int32
	clusters       map[string]*cluster
	main           *cluster
	metrics        *metrics
	warnings       *rate.Limiter
	// classicOnly is set once the main cluster is known to lack the consumer group protocol.
	classicOnly atomic.Bool
}

// New prepares a gateway, and connects to nothing yet. Close releases it.
func New(config Config) (*Server, error) {
	config.MaxConnections = cmp.Or(config.MaxConnections, DefaultMaxConnections)
	config.MaxRequestBytes = cmp.Or(config.MaxRequestBytes, DefaultMaxRequestBytes)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.MaxConnections < 0 || config.MaxRequestBytes < 0 {
		return nil, errors.New("the gateway's limits must be positive")
	}
	s := &Server{config: config, clusters: map[string]*cluster{}, metrics: newMetrics(config.Metrics), warnings: rate.NewLimiter(1, 20)}
	if config.AdvertisedAddr != "" {
		host, portText, err := net.SplitHostPort(config.AdvertisedAddr)
		port, portErr := strconv.ParseUint(portText, 10, 16)
		if err != nil || portErr != nil || host == "" {
			return nil, fmt.Errorf("the gateway's advertised address %q is not host:port", config.AdvertisedAddr)
		}
		s.advertisedHost, s.advertisedPort = host, int32(port)
	}
	for id, options := range config.Clusters {
		c, err := newCluster(options)
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("cluster %s: %w", id, err)
		}
		s.clusters[id] = c
	}
	if s.main = s.clusters[config.Main]; s.main == nil {
		s.Close()
		return nil, fmt.Errorf("the main cluster %q is not configured", config.Main)
	}
	return s, nil
}

// Close ends the connections to Kafka. Call it after Serve has returned.
func (s *Server) Close() {
	for _, c := range s.clusters {
		c.close()
	}
}

// Serve serves clients until ctx ends. It closes the listener and every connection.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { listener.Close() })
	running.Go(func() {
		for ; ctx.Err() == nil; pause(ctx, maxIdleTime) {
			s.checkGroupProtocol(ctx)
			for _, c := range s.clusters {
				c.closeIdle(func(_ string, idleFor time.Duration) bool { return idleFor > maxIdleTime })
			}
		}
	})

	slots := make(chan struct{}, s.config.MaxConnections)
	for {
		conn, err := listener.Accept()
		switch {
		case ctx.Err() != nil && err != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return fmt.Errorf("accept: %w", err)
		case err != nil: // such as running out of file descriptors
			s.warn("cannot accept a connection", "error", err)
			pause(ctx, retryPause)
			continue
		}
		select {
		case slots <- struct{}{}:
			running.Go(func() {
				defer func() { <-slots }()
				s.serveConn(ctx, conn)
			})
		default:
			s.metrics.refused.WithLabelValues("connection_limit").Inc()
			s.warn("refused a connection over the limit", "limit", s.config.MaxConnections)
			conn.Close()
		}
	}
}

// checkGroupProtocol learns whether to offer the consumer group protocol (KIP-848).
func (s *Server) checkGroupProtocol(ctx context.Context) {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "tarn", "1"
	if response, err := request.RequestWith(ctx, s.main.shared); err == nil && response.ErrorCode == 0 {
		s.classicOnly.Store(!slices.ContainsFunc(response.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
			return api.ApiKey == kmsg.ConsumerGroupHeartbeat.Int16() && api.MaxVersion >= 1
		}))
	}
}

// address is what a client that came in on conn is told to connect to.
func (s *Server) address(conn net.Conn) (string, int32) {
	if s.advertisedHost != "" {
		return s.advertisedHost, s.advertisedPort
	}
	local, _ := netip.ParseAddrPort(conn.LocalAddr().String())
	return local.Addr().Unmap().String(), int32(local.Port())
}

// warn logs at a bounded rate, since clients decide how often it is called.
func (s *Server) warn(message string, args ...any) {
	if s.warnings.Allow() {
		s.config.Logger.Warn(message, args...)
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
