package operations_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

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

// The bare appends are the same commands, with the same expectation, on a log that nothing follows.
func BenchmarkAccept(b *testing.B) {
	const clients, commands = 64, 10_000
	tarn := syncing(b, tarntest.Options{NoWorker: true})
	defer keptAlive.CloseIdleConnections()
	server := must(natsserver.Start(natsserver.Config{DataDir: b.TempDir()}))
	defer server.Close()
	log := must(events.OpenLog(b.Context(), must(jetstream.New(server.Conn(b))), 1))
	var bare, accepted time.Duration
	for round := 0; b.Loop(); round++ {
		bare += spread(clients, commands, func(i int) { must(log.Append(b.Context(), topicCommand(fmt.Sprint(round, "-", i)), 0)) })
		accepted += spread(clients, commands, func(i int) {
			post(b, tarn.URL+"/topics", fmt.Sprintf(`{"topic_name": "%d-%d"}`, round, i), "respond-async", http.StatusAccepted)
		})
	}
	b.ReportMetric(float64(b.N*commands)/bare.Seconds(), "appends/s")
	b.ReportMetric(float64(b.N*commands)/accepted.Seconds(), "accepted/s")
	b.ReportMetric(bare.Seconds()/accepted.Seconds(), "accepted/appends")
}

// Each topic leaves the four messages of a real create. The time is that of a new projection's first linearizable read.
func BenchmarkReplay(b *testing.B) {
	js := must(jetstream.New(natsserver.ForTest(b).Conn(b), jetstream.WithPublishAsyncMaxPending(20_000)))
	log, stored := must(events.OpenLog(b.Context(), js, 1)), 0
	for _, size := range []int{100_000, 1_000_000} {
		for ; stored < size; stored += 4 {
			command := topicCommand(fmt.Sprint("topic-", stored))
			must(js.PublishAsync(strings.Replace(events.EventSubject(command.Resource), "evt", "cmd", 1), must(events.Encode(command))))
			created := domain.TopicCreated{BrokerTopic: domain.BrokerTopic{KafkaID: command.ID, TopicSpec: domain.TopicSpec{Partitions: 1, ReplicationFactor: 3}}}
			for i, change := range []domain.Event{domain.JobStarted{Worker: command.ID}, domain.TopicFoundAbsent{}, created} {
				event := *command
				event.ID, event.Job, event.Change = projections.NewID(), command.ID, change
				event.Progress.State = []domain.JobState{domain.JobRunning, "", domain.JobSucceeded}[i]
				must(js.PublishAsync(events.EventSubject(event.Resource), must(events.Encode(&event))))
			}
			if stored%10_000 == 0 {
				<-js.PublishAsyncComplete()
			}
		}
		<-js.PublishAsyncComplete()
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				ctx, stop := context.WithCancel(b.Context())
				projection, done := projections.New(log, slog.Default()), make(chan error)
				go func() { done <- projection.Run(ctx) }()
				state, err := projection.Sync(ctx)
				for err != nil {
					state, err = projection.Sync(ctx)
				}
				stop()
				if err := <-done; err != nil || state.Sequence() != uint64(size) {
					b.Fatalf("read %d messages: %v", state.Sequence(), err)
				}
			}
		})
	}
}

// A topic counts as on Kafka once its partition answers. TARN_BENCH_BROKERS names a real cluster, which is left with the topics.
func BenchmarkThousandTopics(b *testing.B) {
	const count = 1000
	brokers := os.Getenv("TARN_BENCH_BROKERS")
	if brokers == "" {
		b.Skip("set TARN_BENCH_BROKERS")
	}
	tarn := syncing(b, tarntest.Options{Config: `clusters: [{}, {id: real, brokers: ["` + strings.ReplaceAll(brokers, ",", `", "`) + `"]}]`})
	defer keptAlive.CloseIdleConnections()
	admin := kadm.NewClient(must(kgo.NewClient(kgo.SeedBrokers(strings.Split(brokers, ",")...), kgo.MetadataMinAge(10*time.Millisecond))))
	defer admin.Close()
	measure := func(create func(names []string)) (answered, usable time.Duration) {
		names, prefix := make([]string, count), projections.NewID()
		for i := range names {
			names[i] = fmt.Sprint(prefix, "-", i)
		}
		started := time.Now()
		create(names)
		answered = time.Since(started)
		tarntest.Eventually(b, func() error {
			ends, err := admin.ListEndOffsets(b.Context(), names...)
			if err != nil || len(ends) < count {
				return fmt.Errorf("%d topics: %w", len(ends), err)
			}
			return ends.Error()
		})
		return answered, time.Since(started)
	}
	direct := func(names []string) { must(0, must(admin.CreateTopics(b.Context(), 1, 1, nil, names...)).Error()) }
	measure(direct) // warms the broker
	var sums [4]time.Duration
	for b.Loop() {
		answered, usable := measure(direct)
		sums[0], sums[1] = sums[0]+answered, sums[1]+usable
		answered, usable = measure(func(names []string) {
			spread(count, count, func(i int) {
				post(b, tarn.URL+"/topics?cluster=real", `{"replication_factor": 1, "topic_name": "`+names[i-1]+`"}`, "", http.StatusCreated)
			})
		})
		sums[2], sums[3] = sums[2]+answered, sums[3]+usable
	}
	for i, unit := range []string{"s-kadm-answered", "s-kadm-usable", "s-tarn-answered", "s-tarn-usable"} {
		b.ReportMetric(sums[i].Seconds()/float64(b.N), unit)
	}
	b.ReportMetric(sums[3].Seconds()/sums[1].Seconds(), "tarn/kadm")
}
