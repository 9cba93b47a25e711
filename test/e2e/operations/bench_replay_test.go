package operations_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/embedded/kafkabroker"
	"tarn/internal/tarntest"
	"tarn/projections"
)

// The time is from starting an API process until its /readyz says 200. Each log has a NATS process of its own.
// One has a million messages, or TARN_BENCH_MESSAGES, and the other a tenth of that.
func BenchmarkReplay(b *testing.B) {
	bin, kafka := b.TempDir(), kafkabroker.ForTest(b)
	if output, err := exec.CommandContext(b.Context(), "go", "build", "-o", bin, "tarn/cmd/api", "tarn/test/chaos/natsnode").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	var resident float64 // of the last API
	timer := func(size int) func() time.Duration {
		natsURL := startNATSProcess(b, filepath.Join(bin, "natsnode"))
		lastJob := fillLog(b, natsURL, size)
		return func() time.Duration {
			addr, started := freeAddr(), time.Now()
			defer launch(b, filepath.Join(bin, "api"), "--http-addr", addr, "--nats-url", natsURL, "--kafka-brokers", kafka.Addr(),
				"--warehouse", b.TempDir(), "--admin-key", tarntest.AdminKey, "--secret-key", strings.Repeat("k", 32))()
			// A coarse poll would add the same to both sizes, and flatter their ratio.
			for tick := time.Tick(time.Millisecond); status("http://"+addr+"/readyz") != http.StatusOK; <-tick {
				if time.Since(started) > 5*time.Minute {
					b.Fatal("the API is not ready after five minutes")
				}
			}
			elapsed := time.Since(started)
			if got := status("http://" + tarntest.AdminKey + "@" + addr + "/tarn/v1/jobs/" + lastJob); got != http.StatusOK {
				b.Fatalf("the log's last job answers %d", got)
			}
			resident = residentBytes("http://" + tarntest.AdminKey + "@" + addr + "/metrics")
			return elapsed
		}
	}
	size := must(strconv.Atoi(cmp.Or(os.Getenv("TARN_BENCH_MESSAGES"), "1000000")))
	timeSmall, timeLarge := timer(size/10), timer(size)
	var small, large time.Duration
	for b.Loop() {
		small, large = small+timeSmall(), large+timeLarge()
	}
	b.ReportMetric(small.Seconds()/float64(b.N), "s-tenth")
	b.ReportMetric(large.Seconds()/float64(b.N), "s-whole")
	b.ReportMetric(large.Seconds()/small.Seconds(), "whole/tenth")
	b.ReportMetric(resident/1e6, "MB-whole")
}

func residentBytes(url string) (bytes float64) {
	response := must(http.Get(url))
	defer response.Body.Close()
	_, value, _ := strings.Cut(string(must(io.ReadAll(response.Body))), "\nprocess_resident_memory_bytes ")
	must(fmt.Sscan(value, &bytes))
	return bytes
}

// status is 0 when nothing answers.
func status(url string) int {
	response, err := http.Get(url)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

func launch(b *testing.B, program string, arguments ...string) (stop func()) {
	command := exec.Command(program, arguments...)
	must(0, command.Start())
	stop = sync.OnceFunc(func() { _, _ = command.Process.Kill(), command.Wait() })
	b.Cleanup(stop)
	return stop
}

func startNATSProcess(b *testing.B, program string) (url string) {
	dir, addr := b.TempDir(), freeAddr()
	config := filepath.Join(dir, "nats.conf")
	must(0, os.WriteFile(config, fmt.Appendf(nil, "listen: %q\njetstream {store_dir: %q}\n", addr, dir), 0o600))
	launch(b, program, config)
	return "nats://" + addr
}

// fillLog stores at least size messages: for each topic, the three of a real create with their headers.
func fillLog(b *testing.B, natsURL string, size int) (lastJob string) {
	var conn *nats.Conn
	tarntest.Eventually(b, func() (err error) {
		conn, err = nats.Connect(natsURL)
		return err
	})
	defer conn.Close()
	js := must(jetstream.New(conn, jetstream.WithPublishAsyncMaxPending(20_000)))
	log, worker := must(events.OpenLog(b.Context(), js, 1)), projections.NewID()
	var stored uint64
	publish := func(family string, m *events.Message, expected uint64) {
		must(js.PublishAsync(subjectOf(family, m), must(events.Encode(m)), fenced(m, expected)...))
		if stored++; stored%10_000 == 0 {
			<-js.PublishAsyncComplete()
		}
	}
	for stored < uint64(size) {
		command := topicCommand(fmt.Sprint("topic-", stored))
		event := func(state domain.JobState, change domain.Event) *events.Message {
			return &events.Message{
				ID: projections.NewID(), Time: time.Now(), Resource: command.Resource, Actor: command.Actor,
				Job: command.ID, Progress: domain.JobProgress{State: state, Attempt: 1}, Change: change,
			}
		}
		made := domain.BrokerTopic{KafkaID: command.ID, TopicSpec: domain.TopicSpec{Partitions: 1, ReplicationFactor: 3}}
		publish("cmd", command, 0)
		publish("evt", event(domain.JobRunning, domain.TopicFoundAbsent{Worker: worker}), stored)
		publish("evt", event(domain.JobSucceeded, domain.TopicCreated{BrokerTopic: made}), stored)
		lastJob = command.ID
	}
	<-js.PublishAsyncComplete()
	if last := must(log.LastSequence(b.Context())); last != stored {
		b.Fatalf("the log has %d of %d messages", last, stored)
	}
	return lastJob
}
