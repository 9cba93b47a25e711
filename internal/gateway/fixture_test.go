package gateway_test

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"tarn/domain"
	"tarn/internal/gateway"
	"tarn/internal/viewsql"
)

const patience = time.Minute

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// directory has three clients, each with the password "secret": "team" and "rival"
// are in virtual clusters of those names, and "key" reads what starts with "pub".
type directory struct {
	mu      sync.Mutex
	views   map[string]map[string]*gateway.View
	revoked map[string]bool
}

type principal struct {
	*directory
	name string
}

func (d *directory) Authenticate(_ context.Context, username, password string) gateway.Principal {
	if p := (principal{d, username}); password == "secret" && p.Active() {
		return p
	}
	return nil
}

func (p principal) Active() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.revoked[p.name]
}

func (p principal) Views() []*gateway.View {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.views[p.name]))
}

func (p principal) Topic(name string) (gateway.Visibility, *gateway.View) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch view := p.views[p.name][name]; {
	case view != nil:
		return gateway.Virtual, view
	case !p.SeesPhysical():
		return gateway.Unknown, nil
	case strings.HasPrefix(name, "pub"), strings.HasPrefix(name, "_"):
		return gateway.Physical, nil
	default:
		return gateway.Forbidden, nil
	}
}

func (p principal) SeesPhysical() bool { return p.name == "key" }

func (p principal) GroupPrefix() string {
	if p.SeesPhysical() {
		return ""
	}
	return domain.ReservedTopicPrefix + p.name + "."
}

func (p principal) AllowsGroup(name string) bool { return !p.SeesPhysical() || name != "private" }

type fixture struct {
	testing.TB
	kafka     *kfake.Cluster
	direct    *kgo.Client
	admin     *kadm.Client
	directory *directory
	config    gateway.Config
	metrics   *prometheus.Registry
	addr      string
	stop      func()
}

func newCluster(t testing.TB, brokers int) *kfake.Cluster {
	cluster := must(kfake.NewCluster(kfake.NumBrokers(brokers), kfake.GroupMinSessionTimeout(time.Millisecond),
		kfake.BrokerConfigs(map[string]string{"group.consumer.heartbeat.interval.ms": "100"})))
	t.Cleanup(cluster.Close)
	return cluster
}

// setup starts three brokers, with a topic "orders" of one partition on each, and a gateway.
func setup(t testing.TB, adjust ...func(*gateway.Config)) *fixture {
	f := &fixture{TB: t, kafka: newCluster(t, 3), addr: "127.0.0.1:0"}
	f.directory = &directory{views: map[string]map[string]*gateway.View{"team": {}, "rival": {}, "key": {}}, revoked: map[string]bool{}}
	f.direct = f.producer()
	f.admin = kadm.NewClient(f.direct)
	must(f.admin.CreateTopic(t.Context(), 3, 1, nil, "orders"))
	for p := range int32(3) {
		if err := f.kafka.MoveTopicPartition("orders", p, p); err != nil {
			t.Fatal(err)
		}
	}
	f.config = gateway.Config{Directory: f.directory, Main: "main", Clusters: map[string][]kgo.Opt{"main": {kgo.SeedBrokers(f.kafka.ListenAddrs()...)}}}
	for _, change := range adjust {
		change(&f.config)
	}
	f.start()
	return f
}

func (f *fixture) start() {
	f.metrics = prometheus.NewRegistry()
	f.config.Metrics = f.metrics
	server, listener := must(gateway.New(f.config)), must(net.Listen("tcp", f.addr))
	f.addr = listener.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- server.Serve(ctx, listener) }()
	metrics := f.metrics
	f.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil || count(metrics, "tarn_gateway_refused_connections_total", "panic") > 0 {
			f.Errorf("the gateway failed or panicked: %v", err)
		}
		server.Close()
	})
	f.Cleanup(f.stop)
}

// count sums the series of a counter that have this label value.
func count(registry *prometheus.Registry, name, label string) (sum float64) {
	for _, family := range must(registry.Gather()) {
		for _, metric := range family.GetMetric() {
			for _, pair := range metric.GetLabel() {
				if family.GetName() == name && pair.GetValue() == label {
					sum += metric.GetCounter().GetValue()
				}
			}
		}
	}
	return sum
}

func (f *fixture) producer(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(f.kafka.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DefaultProduceTopic("orders"),
		kgo.MetadataMinAge(10 * time.Millisecond), kgo.ProducerLinger(0),
	}, options...)...))
	f.Cleanup(client.Close)
	return client
}

// putView makes or replaces a view, with its placeholder.
func (f *fixture) putView(vcluster, name, statement string, adjust ...func(*gateway.View)) {
	view := &gateway.View{
		VCluster: vcluster, Name: name, Cluster: "main", Statement: must(viewsql.Compile(statement)),
		Placeholder: domain.PlaceholderTopic(vcluster, name),
	}
	_, _ = f.admin.CreateTopic(f.Context(), 3, 1, nil, view.Placeholder)
	view.PlaceholderID = f.kafka.TopicInfo(view.Placeholder).TopicID
	for _, change := range adjust {
		change(view)
	}
	f.directory.mu.Lock()
	defer f.directory.mu.Unlock()
	f.directory.views[vcluster][name] = view
}

func (f *fixture) client(user string, options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(f.addr), kgo.SASL(plain.Auth{User: user, Pass: "secret"}.AsMechanism()), kgo.MetadataMinAge(10 * time.Millisecond),
		kgo.HeartbeatInterval(100 * time.Millisecond),
	}, options...)...))
	f.Cleanup(client.Close)
	return client
}

func (f *fixture) send(client *kgo.Client, records ...*kgo.Record) {
	f.Helper()
	if err := client.ProduceSync(f.Context(), records...).FirstErr(); err != nil {
		f.Fatal(err)
	}
}

// orders makes records numbered from..to-1, spread over the partitions.
func orders(from, to int) []*kgo.Record {
	var records []*kgo.Record
	for n := from; n < to; n++ {
		records = append(records, &kgo.Record{
			Partition: int32(n % 3), Key: fmt.Append(nil, "k", n), Timestamp: time.UnixMilli(1_700_000_000_000 + int64(n)),
			Value:   fmt.Appendf(nil, `{"n": %d, "card": "hidden-hidden-hidden"}`, n),
			Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}},
		})
	}
	return records
}

func value(partition int32, text string) *kgo.Record {
	return &kgo.Record{Partition: partition, Value: []byte(text)}
}

func describe(records []*kgo.Record) []string {
	lines := make([]string, len(records))
	for i, r := range records {
		lines[i] = fmt.Sprintf("%d/%08d %d %q %q %s", r.Partition, r.Offset, r.Timestamp.UnixMilli(), r.Key, r.Value, r.Headers)
	}
	slices.Sort(lines)
	return lines
}

func everyNth(records []*kgo.Record, n int) (kept []*kgo.Record) {
	for i := 0; i < len(records); i += n {
		kept = append(kept, records[i])
	}
	return kept
}

func (f *fixture) poll(client *kgo.Client, atLeast int) (records []*kgo.Record) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.Context(), patience)
	defer cancel()
	for len(records) < atLeast {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			f.Fatalf("after %d of %d records: %v", len(records), atLeast, err)
		}
		records = append(records, fetches.Records()...)
	}
	return records
}

func (f *fixture) expect(client *kgo.Client, want ...*kgo.Record) {
	f.Helper()
	if got := f.poll(client, len(want)); !slices.Equal(describe(got), describe(want)) {
		f.Fatalf("got %d records, want %d:\n%.2000s\nwant\n%.2000s", len(got), len(want), strings.Join(describe(got), "\n"), strings.Join(describe(want), "\n"))
	}
}

func (f *fixture) until(what string, holds func() bool) {
	f.Helper()
	deadline := time.After(patience)
	for tick := time.Tick(5 * time.Millisecond); !holds(); <-tick {
		select {
		case <-deadline:
			f.Fatalf("gave up waiting until %s", what)
		default:
		}
	}
}
