package service

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tarn/internal/api"
	"tarn/internal/config"
)

const readyTimeout = 2 * time.Second

func healthz(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") }

// readyz reports NATS, each cluster and a worker's warehouse. An API takes writes with NATS alone, so only the other services need more.
func (c *Core) readyz(needsMore bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		faults := make([]error, len(c.Clusters.All))
		var pings sync.WaitGroup
		for i, cluster := range c.Clusters.All {
			pings.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, readyTimeout/2)
				defer cancel()
				faults[i] = cluster.Client.Ping(ctx)
			})
		}
		_, logFault := c.Projection.Sync(ctx)
		pings.Wait()
		runsTables := needsMore && c.hasWarehouse != nil
		lacksWarehouse := runsTables && !c.hasWarehouse()
		if logFault != nil || needsMore && !slices.Contains(faults, nil) || lacksWarehouse {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		// Causes stay in the process's log, since this route needs no key.
		verdict := map[bool]string{true: "ok", false: "waiting"}
		_, _ = fmt.Fprintln(w, "NATS:", verdict[logFault == nil])
		for i, cluster := range c.Clusters.All {
			_, _ = fmt.Fprintf(w, "Kafka %s: %s\n", cluster.ID, verdict[faults[i] == nil])
		}
		if runsTables {
			_, _ = fmt.Fprintln(w, "Warehouse:", verdict[!lacksWarehouse])
		}
	}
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
		route("/readyz", api.Public, "Whether the process can serve", c.readyz(false)),
		route("/metrics", api.Read, "Prometheus metrics", c.metrics().ServeHTTP),
	}
}

// ServeProbes returns the task that serves /healthz, /readyz and /metrics for a service with no API.
func (c *Core) ServeProbes(settings config.Probes) Task {
	return func(ctx context.Context) error {
		if settings.HTTPAddr == "" {
			return nil
		}
		if err := c.listen(ctx, settings.HTTP()); err != nil {
			return err
		}
		mux := http.NewServeMux()
		mux.HandleFunc("GET /healthz", healthz)
		mux.HandleFunc("GET /readyz", c.readyz(true))
		mux.Handle("GET /metrics", c.metrics())
		return c.front.serve(ctx, mux)
	}
}
