package operations_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/embedded/natsserver"
	"tarn/internal/tarntest"
	"tarn/projections"
)

// syncing starts Tarn on a NATS that syncs every write, as in production.
func syncing(b *testing.B, options tarntest.Options) *tarntest.Tarn {
	server := must(natsserver.Start(natsserver.Config{DataDir: b.TempDir()}))
	b.Cleanup(server.Close)
	options.Flags = append(options.Flags, "--nats-url", server.URL(), "--rate-limit", "0", "--discovery-interval", "15s")
	return tarntest.Start(b, options)
}

// spread makes count calls from this many goroutines, and returns how long they took.
func spread(clients, count int, call func(i int)) time.Duration {
	var next atomic.Int64
	var group sync.WaitGroup
	started := time.Now()
	for range clients {
		group.Go(func() {
			for i := int(next.Add(1)); i <= count; i = int(next.Add(1)) {
				call(i)
			}
		})
	}
	group.Wait()
	return time.Since(started)
}

var keptAlive = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1000}}

func post(b *testing.B, url, body, prefer string, want int) {
	request := must(http.NewRequest(http.MethodPost, url, strings.NewReader(body)))
	request.Header = http.Header{"Authorization": {"Bearer " + tarntest.AdminKey}, "Prefer": {prefer}}
	response := must(keptAlive.Do(request))
	if reply := must(io.ReadAll(response.Body)); response.StatusCode != want {
		b.Errorf("%d: %s", response.StatusCode, reply)
	}
}

func topicCommand(name string) *events.Message {
	command := domain.CreateTopic{TopicIdentity: domain.TopicIdentity{Cluster: tarntest.Cluster, Name: name}, Spec: domain.TopicSpec{Partitions: 1}}
	return &events.Message{ID: projections.NewID(), Time: time.Now(), Resource: command.Target(), Actor: "admin", Change: command}
}

func subjectOf(family string, m *events.Message) string {
	return strings.Replace(events.EventSubject(m.Resource), "evt", family, 1)
}

// fenced gives a bare append the headers that Tarn's have.
func fenced(m *events.Message, expected uint64) []jetstream.PublishOpt {
	options := []jetstream.PublishOpt{jetstream.WithExpectLastSequenceForSubject(expected, subjectOf("*", m))}
	if m.IsCommand() {
		options = append(options, jetstream.WithMsgID(m.ID))
	}
	return options
}

// The bare appends are the same commands, with the same expectation, on a log that nothing follows.
func BenchmarkAccept(b *testing.B) {
	const clients, commands = 64, 10_000
	tarn := syncing(b, tarntest.Options{NoWorker: true})
	defer keptAlive.CloseIdleConnections()
	server := must(natsserver.Start(natsserver.Config{DataDir: b.TempDir()}))
	defer server.Close()
	js := must(jetstream.New(server.Conn(b)))
	must(events.OpenLog(b.Context(), js, 1))
	var bare, accepted time.Duration
	for round := 0; b.Loop(); round++ {
		bare += spread(clients, commands, func(i int) {
			command := topicCommand(fmt.Sprint(round, "-", i))
			must(js.Publish(b.Context(), subjectOf("cmd", command), must(events.Encode(command)), fenced(command, 0)...))
		})
		accepted += spread(clients, commands, func(i int) {
			post(b, tarn.URL+"/topics", fmt.Sprintf(`{"topic_name": "%d-%d"}`, round, i), "respond-async", http.StatusAccepted)
		})
	}
	b.ReportMetric(float64(b.N*commands)/bare.Seconds(), "appends/s")
	b.ReportMetric(float64(b.N*commands)/accepted.Seconds(), "accepted/s")
	b.ReportMetric(bare.Seconds()/accepted.Seconds(), "accepted/appends")
}

// Each side has three times: to its last reply, until a broker lists every topic, and until every partition answers.
// TARN_BENCH_BROKERS names a real cluster, which is left with the topics.
func BenchmarkThousandTopics(b *testing.B) {
	const count = 1000
	brokers := os.Getenv("TARN_BENCH_BROKERS")
	if brokers == "" {
		b.Skip("set TARN_BENCH_BROKERS")
	}
	tarn := syncing(b, tarntest.Options{Config: `clusters: [{}, {id: real, brokers: ["` + strings.ReplaceAll(brokers, ",", `", "`) + `"]}]`})
	defer keptAlive.CloseIdleConnections()
	connect := func() *kgo.Client {
		client := must(kgo.NewClient(kgo.SeedBrokers(strings.Split(brokers, ",")...), kgo.MetadataMinAge(10*time.Millisecond)))
		b.Cleanup(client.Close)
		return client
	}
	admin, watcher := kadm.NewClient(connect()), connect()
	measure := func(create func(names []string)) map[string]time.Duration {
		names, prefix := make([]string, count), projections.NewID()
		for i := range names {
			names[i] = fmt.Sprint(prefix, "-", i)
		}
		started, answered := time.Now(), make(chan time.Duration, 1)
		go func() {
			create(names)
			answered <- time.Since(started)
		}()
		// Asking for one topic until it is there keeps the watching from slowing the broker.
		for _, wanted := range [][]string{names[count-1:], names} {
			tarntest.Eventually(b, func() error { return listed(b.Context(), watcher, wanted) })
		}
		times := map[string]time.Duration{"listed": time.Since(started), "answered": <-answered}
		tarntest.Eventually(b, func() error {
			ends, err := admin.ListEndOffsets(b.Context(), names...)
			if err != nil || len(ends) < count {
				return fmt.Errorf("%d topics: %w", len(ends), err)
			}
			return ends.Error()
		})
		times["usable"] = time.Since(started)
		return times
	}
	direct := func(names []string) { must(0, must(admin.CreateTopics(b.Context(), 1, 1, nil, names...)).Error()) }
	throughTarn := func(names []string) {
		spread(count, count, func(i int) {
			post(b, tarn.URL+"/topics?cluster=real", `{"replication_factor": 1, "topic_name": "`+names[i-1]+`"}`, "", http.StatusCreated)
		})
	}
	measure(direct) // warms the broker
	kadmSums, tarnSums := map[string]float64{}, map[string]float64{}
	for b.Loop() {
		kadmTimes, tarnTimes := measure(direct), measure(throughTarn)
		b.Log("kadm", kadmTimes, "Tarn", tarnTimes)
		for stage := range kadmTimes {
			kadmSums[stage] += kadmTimes[stage].Seconds()
			tarnSums[stage] += tarnTimes[stage].Seconds()
		}
	}
	for stage := range kadmSums {
		b.ReportMetric(kadmSums[stage]/float64(b.N), "s-kadm-"+stage)
		b.ReportMetric(tarnSums[stage]/float64(b.N), "s-tarn-"+stage)
		b.ReportMetric(tarnSums[stage]/kadmSums[stage], "tarn/kadm-"+stage)
	}
}

// listed returns nil once a broker's metadata has every one of these topics.
func listed(ctx context.Context, client *kgo.Client, names []string) error {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return fmt.Errorf("%s: %w", *topic.Topic, err)
		}
	}
	return nil
}
