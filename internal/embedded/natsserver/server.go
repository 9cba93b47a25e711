// Package natsserver runs a single NATS server with JetStream inside this process.
package natsserver

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const startTimeout = time.Minute

// Config says where the server listens and stores its streams.
type Config struct {
	// Addr is host:port. Port 0 picks a free one. Default 127.0.0.1:0.
	Addr string
	// DataDir holds the streams. Required.
	DataDir string
	// NoSync acknowledges writes before they reach the disk. It is for tests.
	NoSync bool
	// Logger gets the server's warnings and errors. Nil drops them.
	Logger *slog.Logger
}

// Server is a running NATS server.
type Server struct {
	nats *server.Server
}

// Start returns once the server takes connections.
func Start(cfg Config) (*Server, error) {
	opts, err := options(cfg)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	nats, err := server.NewServer(opts)
	if err != nil {
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	log := newLogger(cfg.Logger)
	nats.SetLogger(log, false, false)
	nats.Start()

	s := &Server{nats: nats}
	if err := s.awaitReady(log.fatal); err != nil {
		s.Close()
		return nil, fmt.Errorf("start NATS: %w", err)
	}
	return s, nil
}

func options(cfg Config) (*server.Options, error) {
	if cfg.DataDir == "" {
		return nil, errors.New("no data folder given")
	}
	host, portText, err := net.SplitHostPort(cmp.Or(cfg.Addr, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return nil, fmt.Errorf("address %s: the port must be a number from 0 to 65535", cfg.Addr)
	}
	return &server.Options{
		ServerName: "tarn",
		Host:       host,
		Port:       cmp.Or(int(port), server.RANDOM_PORT), // NATS reads 0 as 4222
		JetStream:  true,
		StoreDir:   cfg.DataDir,
		SyncAlways: !cfg.NoSync,
		NoSigs:     true,
	}, nil
}

func (s *Server) awaitReady(fatal <-chan error) error {
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); {
		select {
		case err := <-fatal:
			return err
		default:
		}
		if s.nats.ReadyForConnections(50 * time.Millisecond) {
			return nil
		}
	}
	return fmt.Errorf("not ready after %s", startTimeout)
}

// URL is what clients connect to.
func (s *Server) URL() string { return s.nats.ClientURL() }

// Addr is the host:port that the server listens on.
func (s *Server) Addr() string { return s.nats.Addr().String() }

// Close stops the server and waits for it. It may be called more than once.
func (s *Server) Close() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}
