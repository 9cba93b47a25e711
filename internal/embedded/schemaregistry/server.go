// Package schemaregistry runs a small schema registry inside this process. It
// speaks Confluent's REST API and refuses schemas that do not parse. It does not
// check compatibility between versions, and says so when asked.
package schemaregistry

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"time"
)

// Config says where the registry listens and stores its schemas.
type Config struct {
	// Addr is host:port. Port 0 picks a free one. Default 127.0.0.1:0.
	Addr string
	// DataDir holds the schemas. Empty keeps them in memory.
	DataDir string
}

// Server is a running registry.
type Server struct {
	store   *store
	http    *http.Server
	addr    string
	stopped chan struct{}
}

// Start returns once the registry takes connections.
func Start(cfg Config) (*Server, error) {
	st, err := openStore(cfg.DataDir)
	if err != nil {
		return nil, fmt.Errorf("start schema registry: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", cmp.Or(cfg.Addr, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("start schema registry: %w", err)
	}
	s := &Server{
		store:   st,
		http:    &http.Server{Handler: routes(st), ReadHeaderTimeout: time.Minute},
		addr:    listener.Addr().String(),
		stopped: make(chan struct{}),
	}
	go func() {
		defer close(s.stopped)
		_ = s.http.Serve(listener) // ends only when the listener closes
	}()
	return s, nil
}

// URL is what clients connect to.
func (s *Server) URL() string { return "http://" + s.addr }

// Addr is the host:port that the registry listens on.
func (s *Server) Addr() string { return s.addr }

// Handler serves the same registry, so that tests can put TLS, sign-in or faults in front.
func (s *Server) Handler() http.Handler { return s.http.Handler }

// Close stops the registry. It may be called more than once.
func (s *Server) Close() {
	_ = s.http.Close() // every write was saved before it was answered
	<-s.stopped
}
