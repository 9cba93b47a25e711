package describe_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/domain"
	"tarn/internal/describe"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/kafka"
	"tarn/internal/registry"
	"tarn/internal/tarntest"
)

// manual is a Tarn with no worker, whose sync passes the test makes itself.
type manual struct {
	*tarntest.Tarn
	t            *testing.T
	admin        *kadm.Client
	syncer       *describe.Syncer
	cluster      *kafka.Cluster
	registryURL  string
	registryDown atomic.Bool
}

func startManual(t *testing.T) *manual {
	t.Parallel()
	m := &manual{Tarn: tarntest.Start(t, tarntest.Options{NoWorker: true}), t: t}
	m.admin, m.cluster = kadm.NewClient(m.Kafka.Client(t)), m.newCluster()
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if m.registryDown.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		m.Registry.Handler().ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	m.registryURL, m.syncer = front.URL, m.newSyncer()
	return m
}

// newCluster returns the default cluster with a client of its own, and no registry.
func (m *manual) newCluster() *kafka.Cluster {
	return &kafka.Cluster{Cluster: m.Instance.Core.Clusters.All[0].Cluster, Client: m.Kafka.Client(m.t)}
}

func (m *manual) newSyncer() *describe.Syncer {
	core := m.Instance.Core
	return describe.NewSyncer(describe.ClusterServices(must(core.Flags.Load()))[0], m.cluster, core.Projection, slog.New(slog.DiscardHandler))
}

// try makes a pass with a new client of the registry, which has nothing cached.
func (m *manual) try() error {
	m.cluster.Schemas = must(registry.New(registry.Options{URL: m.registryURL}))
	return m.syncer.Pass(m.t.Context(), nil)
}

func (m *manual) pass() {
	m.t.Helper()
	if err := m.try(); err != nil {
		m.t.Fatal(err)
	}
}

func (m *manual) create(topic string, configs map[string]*string) {
	must(m.admin.CreateTopic(m.t.Context(), 2, 1, configs, topic))
}

func (m *manual) register(topic, text string) {
	m.Registry.Register(m.t, topic+"-value", schemaregistry.Schema{Text: text})
}

func (m *manual) logEnd() uint64 { return must(m.Instance.Core.Log.LastSequence(m.t.Context())) }

func TestSyncKeepsEntriesCurrentAndIsSilentOtherwise(t *testing.T) {
	m := startManual(t)
	m.create("orders.v1", map[string]*string{"retention.ms": new("1000"), "cleanup.policy": new("compact,delete")})
	m.create(domain.ReservedTopicPrefix+"own", nil)
	m.register("orders.v1", orderV1)
	m.pass()
	path := named(`main."orders.v1"`)
	m.Get(topics).Has("paging.total", 1)
	m.Get(path).Want(200).Has("version", "0.1").Has("updatedBy", describe.SyncActor).Has("partitions", 2).Has("replicationFactor", 1).
		Has("retentionTime", 1000).Has("retentionSize", -1).Has("cleanupPolicies", "[compact delete]").
		Has("topicConfig", "map[cleanup.policy:compact,delete retention.ms:1000]").
		Has("messageSchema.schemaType", "Avro").Has("messageSchema.schemaFields.0.children.1.name", "note")

	end := m.logEnd()
	m.pass()
	m.Restart()
	m.syncer = m.newSyncer()
	m.pass()
	same(t, m.logEnd(), end)

	must(m.admin.UpdatePartitions(t.Context(), 5, "orders.v1"))
	must(m.admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Op: kadm.DeleteConfig, Name: "cleanup.policy"}}, "orders.v1"))
	m.register("orders.v1", orderV2)
	m.pass()
	m.Get(path).Has("version", "0.2").Has("partitions", 5).Has("cleanupPolicies", "[delete]").Has("topicConfig", "map[retention.ms:1000]").
		Has("messageSchema.schemaFields.0.children.2.name", "total")
}

func TestSyncKeepsWhatPeopleWrote(t *testing.T) {
	m := startManual(t)
	const own = `{"type":"record","name":"Own","fields":[]}`
	m.Do("PUT", topics, object{"name": "planned", "service": "main"}).Want(201)
	m.Do("PUT", topics, object{"name": "own", "service": "main", "description": "Ours.", "messageSchema": avro(own)}).Want(201)
	for _, topic := range []string{"own", "orders", "hidden"} {
		m.create(topic, nil)
		m.register(topic, orderV1)
	}
	m.pass()
	m.Get(named("main.own")).Has("partitions", 2).Has("description", "Ours.").Has("messageSchema.schemaText", own)
	const note = "/messageSchema/schemaFields/0/children/1"
	m.Do("PATCH", named("main.orders"), list{
		op("add", note+"/description", "Free text."), op("add", note+"/tags/0", object{"tagFQN": "PII.Sensitive"}),
		op("add", "/tags/0", object{"tagFQN": "Tier.Tier1"}), op("add", "/retentionTime", 7), op("add", "/partitions", 3),
	}).Want(200)
	same(t, len(must(m.admin.ListTopics(t.Context(), "orders"))["orders"].Partitions), 2)
	m.Do("DELETE", named("main.hidden"), nil).Want(200)

	must(m.admin.UpdatePartitions(t.Context(), 4, "orders", "hidden"))
	m.register("orders", orderV2)
	m.register("own", orderV2)
	m.pass()
	m.pass()
	m.Get(named("main.orders")+"?fields=tags").Has("partitions", 4).Has("retentionTime", 7).Has("tags.#", 1).
		Has("messageSchema.schemaFields.0.children.0.description", "The order's number.").
		Has("messageSchema.schemaFields.0.children.1.description", "Free text.").Has("messageSchema.schemaFields.0.children.1.tags.#", 1)
	m.Get(named("main.own")).Has("messageSchema.schemaText", own)
	m.Get(named("main.planned")).Want(200).Has("version", "0.1")
	m.Get(named("main.hidden")).Want(404)
}

func TestTheEntryOfAVanishedTopicIsSoftDeletedAndComesBack(t *testing.T) {
	m := startManual(t)
	m.create("orders", nil)
	m.pass()
	id := m.Do("PATCH", named("main.orders"), list{op("add", "/description", "Ours.")}).Text("id")
	must(m.admin.DeleteTopic(t.Context(), "orders"))
	m.pass()
	m.Get(named("main.orders")).Want(200)
	m.pass()
	m.Get(named("main.orders")+"?include=all").Has("deleted", true)
	m.create("orders", nil)
	m.pass()
	m.Get(named("main.orders")).Want(200).Has("id", id).Has("description", "Ours.")
}

func TestARegistryOutageLosesNoSchemaAndHoldsUpNoEntry(t *testing.T) {
	m := startManual(t)
	m.create("old", nil)
	m.register("old", orderV1)
	m.register("new", orderV1)
	m.pass()
	m.registryDown.Store(true)
	m.create("new", nil)
	if err := m.try(); err == nil || !strings.Contains(err.Error(), "502") {
		t.Errorf("the pass gave %v", err)
	}
	m.Get(named("main.old")).Has("version", "0.1").Has("messageSchema.schemaText", orderV1)
	m.Get(named("main.new")).Want(200).Has("messageSchema", nil)
	m.registryDown.Store(false)
	m.pass()
	m.Get(named("main.new")).Has("messageSchema.schemaText", orderV1)
}

func TestSeveralSyncersWriteEachEntryOnce(t *testing.T) {
	m := startManual(t)
	for i := range 20 {
		m.create(fmt.Sprint("t", i), nil)
	}
	before := m.logEnd()
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() { same(t, m.newSyncer().Pass(t.Context(), nil), nil) })
	}
	workers.Wait()
	same(t, m.logEnd()-before, 21) // the service too
}

func TestASlowSyncerDoesNotUndoALaterLook(t *testing.T) {
	m := startManual(t)
	m.create("orders", nil)
	m.pass()
	must(m.admin.UpdatePartitions(t.Context(), 3, "orders"))
	var first atomic.Bool
	paused, resume, ended := make(chan struct{}), make(chan struct{}), make(chan error)
	m.Kafka.Cluster.ControlKey(kmsg.DescribeConfigs.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if first.CompareAndSwap(false, true) {
			close(paused)
			m.Kafka.Cluster.SleepControl(func() { <-resume })
		}
		return nil, nil, false
	})
	slow := describe.NewSyncer(describe.ClusterServices(must(m.Instance.Core.Flags.Load()))[0], m.newCluster(), m.Instance.Core.Projection, slog.Default())
	go func() { ended <- slow.Pass(t.Context(), nil) }()
	<-paused
	must(m.admin.UpdatePartitions(t.Context(), 4, "orders"))
	m.pass()
	close(resume)
	same(t, <-ended, nil)
	m.Get(named("main.orders")).Has("partitions", 4).Has("version", "0.2")
}

func TestATopicThatTarnMakesGetsItsEntryWithoutAFullPass(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true, Flags: []string{"--discovery-interval", "24h"}})
	must(kadm.NewClient(tarn.Kafka.Client(t)).CreateTopic(t.Context(), 1, 1, nil, "first"))
	tarn.StartWorker()
	tarn.Await(named("main.first"), "name", "first")
	tarn.CreateTopic("orders", object{"num_partitions": 3})
	tarn.Await(named("main.orders"), "partitions", 3)
	tarn.Do("DELETE", "/topics/orders", nil)
	tarn.Await(named("main.orders")+"?include=all", "deleted", true)
}

func TestAClustersServiceKeepsItsFirstName(t *testing.T) {
	m := startManual(t)
	m.create("orders", nil)
	m.pass()
	core := m.Instance.Core
	renamed := describe.ClusterServices(must(core.Flags.Load()))[0]
	renamed.Cluster.Name = "production"
	same(t, describe.NewSyncer(renamed, m.cluster, core.Projection, slog.Default()).Pass(t.Context(), nil), nil)
	namesake := renamed
	namesake.Cluster.ID, namesake.Cluster.Name = "lkc-other", "main"
	must(namesake.Ensure(t.Context(), core.Projection, core.Projection.Current()))
	same(t, column(m.Get(services), "data", "name"), "lkc-other main")
	same(t, column(m.Get(topics), "data", "fullyQualifiedName"), "main.orders")
}

func TestPin(t *testing.T) {
	m := startManual(t)
	pin := func(topic, version string) string {
		core := m.Instance.Core
		pinned, err := describe.Pin(t.Context(), core.Log, must(core.Projection.Sync(t.Context())), tarntest.Cluster, topic, version)
		if refusal, refused := errors.AsType[*domain.Error](err); refused {
			return refusal.Message
		}
		return fmt.Sprint(*must(pinned, err))
	}
	m.create("copied", nil)
	m.register("copied", orderV1)
	m.pass()
	for _, schema := range []any{nil, object{"schemaText": "id,note", "schemaType": "Other"}, avro(orderV1), avro(orderV2)} {
		m.Do("PUT", topics, object{"name": "orders", "service": "main", "messageSchema": schema})
	}
	for _, c := range [][3]string{
		{"orders", "0.3", "{0.3 AVRO " + orderV1}, {"orders", "latest", "{0.4 AVRO " + orderV2}, {"orders", "written", "{0.4 AVRO"},
		{"orders", "0.1", "has no messageSchema.schemaText"}, {"orders", "0.2", "has schemaType Other"}, {"orders", "7", "its latest is 0.4"},
		{"orders", "newest", "is not a version"}, {"absent", "latest", "has no catalog entry"},
		{"copied", "latest", "{0.1 AVRO"}, {"copied", "written", "a copy of the registry's"},
	} {
		if got := pin(c[0], c[1]); !strings.Contains(got, c[2]) {
			t.Errorf("%s at %s: got %q, want %q in it", c[0], c[1], got, c[2])
		}
	}
}
