package service

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tarn/internal/api"
	"tarn/internal/config"
)

const (
	shutdownGrace  = 10 * time.Second
	readyTimeout   = 2 * time.Second
	maxHeaderBytes = 64 << 10
)

// serveHTTP serves until ctx ends, and then lets the requests in hand finish.
func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: maxHeaderBytes}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve HTTP: %w", err)
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if server.Shutdown(ctx) != nil {
		return server.Close()
	}
	return nil
}

func healthz(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") }

func (c *Core) readyz(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	if _, err := c.Projection.Sync(ctx); err != nil {
		http.Error(w, "not ready: the log in NATS is out of reach, or still being read", http.StatusServiceUnavailable)
		return
	}
	healthz(w, r)
}

func (c *Core) metrics() http.Handler { return promhttp.HandlerFor(c.Metrics, promhttp.HandlerOpts{}) }

func (c *Core) probeRoutes() []api.Route {
	route := func(path string, need api.Need, summary string, handler http.HandlerFunc) api.Route {
		return api.Route{Method: http.MethodGet, Path: path, Need: need, Summary: summary, Handle: func(r *api.Request) error {
			// Metrics name topics.
			if need != api.Public && r.Key.Limited() {
				return api.Errorf(http.StatusForbidden, "metrics need a key with no limits")
			}
			handler(r.Gin.Writer, r.Gin.Request)
			return nil
		}}
	}
	return []api.Route{
		route("/healthz", api.Public, "Whether the process is alive", healthz),
		route("/readyz", api.Public, "Whether the process can serve", c.readyz),
		route("/metrics", api.Read, "Prometheus metrics", c.metrics().ServeHTTP),
	}
}

// ServeProbes returns the task that serves /healthz, /readyz and /metrics for a service with no API.
func (c *Core) ServeProbes(settings config.Probes) Task {
	return func(ctx context.Context) error {
		if settings.HTTPAddr == "" {
			return nil
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.HTTPAddr)
		if err != nil {
			return fmt.Errorf("--http-addr: %w", err)
		}
		mux := http.NewServeMux()
		mux.HandleFunc("GET /healthz", healthz)
		mux.HandleFunc("GET /readyz", c.readyz)
		mux.Handle("GET /metrics", c.metrics())
		return serveHTTP(ctx, listener, mux)
	}
}
