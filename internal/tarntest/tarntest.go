// Package tarntest runs all of Tarn inside a test, on real in-process servers.
package tarntest

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"tarn/internal/dev"
	"tarn/internal/embedded/kafkabroker"
	"tarn/internal/embedded/natsserver"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/service"
)

// The names of the default cluster, and the admin key.
const (
	Cluster  = "lkc-local"
	Scope    = "?environment=env-local&spec.kafka_cluster=lkc-local"
	AdminKey = "admin:test-secret"
)

// Options change how Tarn starts.
type Options struct {
	// Flags are more flags of `tarn dev`.
	Flags []string
	// Config is the text of a configuration file. Its first cluster gets Kafka's brokers.
	Config string
	// Kafka is nil for a new broker.
	Kafka *kafkabroker.Broker
	// NoWorker leaves jobs queued until StartWorker.
	NoWorker bool
}

// Tarn is a running system. Its own Client holds the admin key.
type Tarn struct {
	*Client
	Instance *dev.Instance
	NATS     *natsserver.Server
	Kafka    *kafkabroker.Broker
	Registry *schemaregistry.Server
	Flags    dev.Command
	// Stop ends the API, the gateway and the first worker, and leaves the servers.
	Stop func()

	tb       testing.TB
	noWorker bool
}

// Start starts Tarn, which stops when the test ends. Tables commit every 100 ms.
func Start(tb testing.TB, options Options) *Tarn {
	tb.Helper()
	t := &Tarn{tb: tb, NATS: natsserver.ForTest(tb), Kafka: options.Kafka, Registry: schemaregistry.ForTest(tb), noWorker: options.NoWorker}
	if t.Kafka == nil {
		t.Kafka = kafkabroker.ForTest(tb)
	}
	dir := tb.TempDir()
	arguments := []string{
		"--data-dir", dir, "--warehouse", filepath.Join(dir, "warehouse"), "--http-addr", "127.0.0.1:0", "--gateway-addr", "127.0.0.1:0",
		"--nats-url", t.NATS.URL(), "--kafka-brokers", t.Kafka.Addr(), "--registry-url", t.Registry.URL(),
		"--admin-key", AdminKey, "--secret-key", "a-secret-key-of-thirty-two-letters", "--commit-interval", "100ms", "--discovery-interval", "200ms",
	}
	if options.Config != "" {
		path := filepath.Join(dir, "tarn.yaml")
		must(tb, os.WriteFile(path, []byte(options.Config), 0o600))
		arguments = append(arguments, "--config", path)
	}
	parser, err := kong.New(&t.Flags, dev.Defaults)
	must(tb, err)
	_, err = parser.Parse(append(arguments, options.Flags...))
	must(tb, err)
	t.start()
	return t
}

func (t *Tarn) logger() *slog.Logger {
	return slog.New(slog.NewTextHandler(t.tb.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
}

func (t *Tarn) start() {
	instance, err := dev.Start(t.tb.Context(), t.Flags, t.logger())
	must(t.tb, err)
	tasks := []service.Task{instance.ServeAPI, instance.ServeGateway}
	if !t.noWorker {
		tasks = append(tasks, instance.Work)
	}
	t.Instance, t.Client = instance, &Client{tb: t.tb, URL: instance.APIURL, Key: AdminKey}
	t.Stop = t.run(instance.Core, instance.Close, tasks...)
	t.As("").Get("/tarn/v1/me").Want(http.StatusUnauthorized) // held until the API is ready
}

// Restart stops Tarn and starts it again on the same servers. Its addresses change.
func (t *Tarn) Restart() {
	t.Stop()
	t.start()
}

func (t *Tarn) run(core *service.Core, release func(), tasks ...service.Task) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- core.Run(ctx, tasks...) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.tb.Errorf("Tarn stopped with: %v", err)
		}
		release()
	})
	t.tb.Cleanup(stop)
	return stop
}

// StartWorker starts one more worker, with its own connections and projection.
func (t *Tarn) StartWorker() (stop func()) {
	core, err := service.Open(t.tb.Context(), t.Flags.Shared, t.logger())
	must(t.tb, err)
	work, err := core.NewWorker(t.tb.Context(), t.Flags.Worker)
	must(t.tb, err)
	return t.run(core, core.Close, work)
}

// StartAPI starts one more copy of the API, and returns an admin's client of it.
func (t *Tarn) StartAPI() *Client {
	core, err := service.Open(t.tb.Context(), t.Flags.Shared, t.logger())
	must(t.tb, err)
	api, err := core.NewAPI(t.tb.Context(), t.Flags.API)
	must(t.tb, err)
	addr, serve, err := api.Listen(t.tb.Context())
	must(t.tb, err)
	t.run(core, core.Close, serve)
	return &Client{tb: t.tb, URL: "http://" + addr.String(), Key: AdminKey}
}

// Eventually waits until check returns nil, and fails the test with its last error after a minute.
func Eventually(tb testing.TB, check func() error) {
	tb.Helper()
	deadline := time.After(time.Minute)
	for tick := time.Tick(25 * time.Millisecond); ; {
		err := check()
		if err == nil {
			return
		}
		select {
		case <-tick:
		case <-deadline:
			tb.Fatalf("still, after a minute: %v", err)
		}
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
