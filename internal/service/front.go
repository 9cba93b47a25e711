package service

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"time"

	"tarn/internal/config"
)

const (
	shutdownGrace  = 10 * time.Second
	startupWait    = 30 * time.Second
	maxHeaderBytes = 64 << 10
)

// front is a process's HTTP server. It answers probes from the start, and holds other requests until it has a handler.
type front struct {
	addr    net.Addr
	server  *http.Server
	failed  chan error
	ready   chan struct{}
	handler http.Handler
}

func openFront(ctx context.Context, settings config.HTTP) (*front, error) {
	secure, err := settings.ServerTLS()
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.Addr)
	if err != nil {
		return nil, fmt.Errorf("--http-addr: %w", err)
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	f := &front{addr: listener.Addr(), failed: make(chan error, 1), ready: make(chan struct{})}
	f.server = &http.Server{Handler: f, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxHeaderBytes}
	go func() { f.failed <- f.server.Serve(listener) }()
	return f, nil
}

func (c *Core) listen(ctx context.Context, settings config.HTTP) (err error) {
	if c.front == nil {
		c.front, err = openFront(ctx, settings)
	}
	return err
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	select {
	case <-f.ready:
		f.handler.ServeHTTP(w, r)
		return
	default:
	}
	wait := startupWait
	switch r.URL.Path {
	case "/healthz":
		healthz(w, r)
		return
	case "/readyz":
		wait = readyTimeout / 2
	}
	select {
	case <-f.ready:
		f.handler.ServeHTTP(w, r)
	case <-time.After(wait):
		w.Header().Set("Retry-After", "1")
		http.Error(w, "NATS: waiting for it, or still reading the log", http.StatusServiceUnavailable)
	case <-r.Context().Done():
	}
}

// serve serves until ctx ends, and then lets the requests in hand finish.
func (f *front) serve(ctx context.Context, handler http.Handler) error {
	f.handler = handler
	close(f.ready)
	select {
	case err := <-f.failed:
		return fmt.Errorf("serve HTTP: %w", err)
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	_ = f.server.Shutdown(ctx)
	return nil
}

func (f *front) close() { _ = f.server.Close() }
