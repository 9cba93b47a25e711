package tables_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/column"
	"tarn/internal/config"
	"tarn/internal/embedded/kafkabroker"
	"tarn/internal/embedded/natsserver"
	"tarn/internal/fetch"
	"tarn/internal/jobs"
	"tarn/internal/kafka"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/registry"
	"tarn/internal/storage"
	"tarn/internal/tables"
	"tarn/projections"
)

const clusterID = "lkc-test"

// fixture is real servers, and a view of them that belongs to no worker.
type fixture struct {
	testing.TB
	ctx       context.Context
	logger    *slog.Logger
	nats      *natsserver.Server
	broker    *kafkabroker.Broker
	kafka     *kgo.Client
	registry  *registry.Client // for workers started from now on
	warehouse string
	*node
	latest *projections.Latest
}

// node is what each process has of NATS.
type node struct {
	conn       *nats.Conn
	js         jetstream.JetStream
	log        *events.Log
	projection *projections.Projection
	heads      *head.Store
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func setup(tb testing.TB, options ...kfake.Opt) *fixture {
	tb.Helper()
	f := &fixture{
		TB: tb, ctx: tb.Context(), logger: slog.New(slog.DiscardHandler), warehouse: tb.TempDir(),
		nats: natsserver.ForTest(tb), broker: kafkabroker.ForTest(tb, options...),
	}
	if os.Getenv("TARN_TEST_LOG") != "" {
		f.logger = slog.New(slog.NewTextHandler(tb.Output(), nil))
	}
	f.kafka = f.producer()
	f.node = f.connect()
	f.latest = projections.NewLatest(f.js, f.logger)
	f.background(f.latest.Run)
	return f
}

func (f *fixture) producer(options ...kgo.Opt) *kgo.Client {
	return f.broker.Client(f, append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(10*time.Millisecond))...)
}

func (f *fixture) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = run(ctx) })
	stop = func() { cancel(); running.Wait() }
	f.Cleanup(stop)
	return stop
}

func (f *fixture) connect() *node {
	n := &node{conn: f.nats.Conn(f)}
	n.js = must(jetstream.New(n.conn))
	n.log = must(events.OpenLog(f.ctx, n.js, 1))
	n.heads = must(head.Open(f.ctx, n.js, head.Config{Replicas: 1}))
	n.projection = projections.New(n.log, f.logger)
	must(events.OpenFeed(f.ctx, n.js, 1))
	f.background(n.projection.Run)
	return n
}

// worker is one worker process, whose writes to storage can be made to fail or hang.
type worker struct {
	*node
	*tables.Supervisor
	stop    func()
	ended   chan error
	onWrite atomic.Pointer[func(url string) error]
}

func (w *worker) intercept(hook func(url string) error) { w.onWrite.Store(&hook) }
func (w *worker) mend()                                 { w.onWrite.Store(nil) }

// kill leaves the worker no way to commit or to say goodbye.
func (w *worker) kill() {
	w.conn.Close()
	go w.stop()
}

type hookedStore struct {
	storage.Store
	worker *worker
}

func (s hookedStore) before(name string) error {
	if hook := s.worker.onWrite.Load(); hook != nil {
		return (*hook)(s.URL(name))
	}
	return nil
}

func (s hookedStore) Create(ctx context.Context, name string) (storage.Upload, error) {
	if err := s.before(name); err != nil {
		return nil, err
	}
	return s.Store.Create(ctx, name)
}

func (s hookedStore) Put(ctx context.Context, name string, data []byte) error {
	if err := s.before(name); err != nil {
		return err
	}
	return s.Store.Put(ctx, name, data)
}

func (s hookedStore) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	if err := s.before(name); err != nil {
		return err
	}
	return s.Store.PutIfAbsent(ctx, name, data)
}

func (f *fixture) worker(adjust ...func(*tables.Config)) *worker {
	w := &worker{node: f.connect(), ended: make(chan error, 1)}
	clusters := must(kafka.Connect(config.File{Clusters: []config.Cluster{{ID: clusterID, Brokers: f.broker.Addrs()}}}))
	f.Cleanup(clusters.Close)
	clusters.All[0].Schemas = f.registry
	settings := tables.Config{
		JetStream: w.js, Replicas: 1, Projection: w.projection, Feed: must(events.OpenFeed(f.ctx, w.js, 1)), Heads: w.heads,
		Clusters: clusters.All, Fetch: fetch.Config{MetadataInterval: 300 * time.Millisecond, Doubt: 200 * time.Millisecond},
		Storage: func(ctx context.Context, where domain.TableStorage) (storage.Store, error) {
			store, err := storage.OpenFolder(ctx, where.Path, storage.Access{})
			return hookedStore{store, w}, err
		},
		Warehouse: must(storage.OpenFolder(f.ctx, "file://"+f.warehouse, storage.Access{})),
		Logger:    f.logger, CommitInterval: 50 * time.Millisecond, Patience: 200 * time.Millisecond,
		Heartbeat: 200 * time.Millisecond, ScratchDir: f.TempDir(),
	}
	for _, change := range adjust {
		change(&settings)
	}
	w.Supervisor = must(tables.New(settings))
	runner := jobs.NewRunner(projections.NewID(), w.js, w.projection, f.logger, jobs.Config{FirstBackoff: 20 * time.Millisecond})
	w.HandleJobs(runner)
	stopJobs, stopTables := f.background(runner.Run), f.background(func(ctx context.Context) error {
		w.ended <- w.Run(ctx)
		return nil
	})
	w.stop = func() { stopTables(); stopJobs() }
	return w
}

// eventually waits until got returns want.
func (f *fixture) eventually(what string, want any, got func() any) {
	f.Helper()
	for deadline := time.After(time.Minute); ; {
		last := got()
		if reflect.DeepEqual(last, want) {
			return
		}
		select {
		case <-deadline:
			f.Fatalf("%s: got %.2000v, want %.2000v", what, fmt.Sprint(last), fmt.Sprint(want))
		case <-time.After(25 * time.Millisecond):
		}
	}
}

func (f *fixture) submit(command domain.Command) *domain.Job {
	f.Helper()
	job, _, err := f.projection.Submit(f.ctx, must(f.projection.Sync(f.ctx)), projections.Submission{JobID: projections.NewID()},
		func(*projections.State) (domain.Command, error) { return command, nil })
	f.check(err)
	ctx, cancel := context.WithTimeout(f.ctx, time.Minute)
	defer cancel()
	return f.projection.AwaitJob(ctx, job).JobAt(job.Sequence)
}

func (f *fixture) succeed(command domain.Command) {
	f.Helper()
	if job := f.submit(command); job.State != domain.JobSucceeded {
		f.Fatalf("%s is %s: %s", command.Type(), job.State, job.Error)
	}
}

// table is a topic and its table.
type table struct {
	*fixture
	domain.CreateTable
}

// topic makes a topic, and a description of its table for the test to adjust and create.
func (f *fixture) topic(name string, partitions int32, configs ...string) *table {
	f.Helper()
	settings := map[string]string{}
	for _, config := range configs {
		key, value, _ := strings.Cut(config, "=")
		settings[key] = value
	}
	if partitions > 0 {
		f.check(f.broker.Cluster.CreateTopic(name, partitions, settings))
	}
	id := projections.NewID()
	t := &table{f, domain.CreateTable{
		TableIdentity: domain.TableIdentity{ID: id, Cluster: clusterID, Topic: name},
		Spec:          domain.DefaultTableSpec(),
		Layout: domain.TableLayout{
			Storage:   domain.TableStorage{Kind: domain.ManagedStorage, Path: "file://" + f.warehouse + "/" + id},
			WriteMode: domain.Append, MetadataNaming: domain.DefaultNaming, Partitioning: true,
			Start: domain.StartPosition{Kind: domain.StartEarliest},
		},
	}}
	if settings["cleanup.policy"] == "compact" {
		t.Layout.WriteMode = domain.Upsert
	}
	return t
}

func (t *table) create() *table {
	t.Helper()
	t.succeed(t.CreateTable)
	return t
}

func (t *table) update(suspended *bool, skip bool) {
	t.Helper()
	t.succeed(domain.UpdateTable{TableIdentity: t.TableIdentity, Spec: t.Spec, Suspended: suspended, SkipBadRecord: skip})
}

func (t *table) pause()  { t.Helper(); t.update(new(true), false) }
func (t *table) resume() { t.Helper(); t.update(new(false), false) }

func (t *table) sendWith(client *kgo.Client, records ...*kgo.Record) {
	t.Helper()
	for _, r := range records {
		r.Topic = t.Topic
	}
	t.check(client.ProduceSync(t.ctx, records...).FirstErr())
}

func (t *table) send(partition int32, values ...string) {
	t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Partition: partition, Value: []byte(value)}
	}
	t.sendWith(t.kafka, records...)
}

func numbers(from, to int) (values []string) {
	for n := from; n < to; n++ {
		values = append(values, fmt.Sprintf(`{"n":%d}`, n))
	}
	return values
}

func (t *table) state() *domain.Table {
	return domain.Get[domain.Table](t.projection.Current(), t.Target())
}

func (t *table) progress() (progress domain.TableProgress) {
	if !t.latest.Get(domain.TableProgressKey(t.ID), &progress) {
		progress.Lag = -1
	}
	return progress
}

func (t *table) open() *lake.Table {
	return lake.Attach(t.heads, must(storage.OpenFolder(t.ctx, t.Layout.Storage.Path, storage.Access{})), t.ID)
}

func (t *table) head() head.Head { return must(t.heads.Get(t.ctx, t.ID)) }

// settle waits until the table has committed all that its topic holds.
func (t *table) settle() {
	t.Helper()
	t.eventually("offsets behind", "", func() any {
		offsets := t.head().Offsets
		for _, p := range t.broker.Cluster.PartitionInfos(t.Topic) {
			if offsets[p.Partition] != p.LastStableOffset {
				return fmt.Sprintf("%v, with %+v %+v", offsets, t.state().Status, t.state().Status.Failure)
			}
		}
		return ""
	})
}

func (t *table) rows() (rows []map[string]any) {
	t.Helper()
	opened := t.open()
	t.check(opened.Scan(t.ctx, must(opened.Current(t.ctx)), lake.ScanOptions{}, func(batch *column.Batch) error {
		for row := range batch.Rows() {
			rows = append(rows, batch.Row(row))
		}
		return nil
	}))
	return rows
}

// counts says how often each value of a column occurs.
func (t *table) counts(name string) map[string]int {
	counts := map[string]int{}
	for _, row := range t.rows() {
		counts[fmt.Sprint(row[name])]++
	}
	return counts
}

// holds checks that column n has each of these values once, and no other.
func (t *table) holds(values ...any) {
	t.Helper()
	want := map[string]int{}
	for _, value := range values {
		want[fmt.Sprint(value)]++
	}
	if got := t.counts("n"); !reflect.DeepEqual(got, want) {
		t.Fatalf("the table holds %.1000s, want %.1000s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func span(from, to int) (values []any) {
	for n := from; n < to; n++ {
		values = append(values, n)
	}
	return values
}

func (t *table) awaitPhase(phase domain.TablePhase) {
	t.Helper()
	t.eventually("phase", phase, func() any { return t.state().Status.Phase })
}

// awaitFailure also checks that the message holds each of these parts.
func (t *table) awaitFailure(code string, parts ...string) domain.TableFailure {
	t.Helper()
	var failure domain.TableFailure
	t.eventually("failure", code, func() any {
		if known := t.state().Status.Failure; known != nil {
			failure = *known
		}
		return failure.Code
	})
	for _, part := range parts {
		if !strings.Contains(failure.Message, part) {
			t.Errorf("the message lacks %q: %s", part, failure.Message)
		}
	}
	return failure
}

func (t *table) awaitWarnings(codes ...string) {
	t.Helper()
	t.eventually("warnings", codes, func() any {
		var got []string
		for _, warning := range t.state().Status.Warnings {
			got = append(got, warning.Code)
		}
		return got
	})
}

// logged returns the events of one type that are in the log now.
func logged[E domain.Event](f *fixture) (found []E) {
	last := must(f.log.LastSequence(f.ctx))
	for message, err := range f.log.Replay(f.ctx, 0) {
		f.check(err)
		if event, ok := message.Change.(E); ok {
			found = append(found, event)
		}
		if message.Sequence >= last {
			break
		}
	}
	return found
}
