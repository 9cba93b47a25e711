package events

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/domain"
	"tarn/internal/embedded/natsserver"
)

const dirVariable, addrVariable = "TEST_NATS_DIR", "TEST_NATS_ADDR"

// TestMain is also a syncing NATS server that a test can kill. It ends with its standard input.
func TestMain(m *testing.M) {
	if dir := os.Getenv(dirVariable); dir != "" {
		must(natsserver.Start(natsserver.Config{DataDir: dir, Addr: os.Getenv(addrVariable)}))
		must(io.Copy(io.Discard, os.Stdin))
		return
	}
	m.Run()
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for tick := time.Tick(5 * time.Millisecond); ; <-tick {
		if err := try(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

func freePort() int {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

func startServer(t *testing.T, options *server.Options) *server.Server {
	options.Host, options.Port, options.JetStream, options.StoreDir, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true, t.TempDir(), true
	node := must(server.NewServer(options))
	node.Start()
	t.Cleanup(func() { node.Shutdown(); node.WaitForShutdown() })
	if !node.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	return node
}

// connect opens a log with one replica, on a connection like a service's.
func connect(t *testing.T, url string) (log *Log) {
	conn := must(nats.Connect(url, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0), nats.ReconnectBufSize(-1)))
	t.Cleanup(conn.Close)
	eventually(t, func() (err error) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		log, err = OpenLog(ctx, must(jetstream.New(conn)), 1)
		return err
	})
	return log
}

// underLoad runs faults while two connections make resources in bursts, and race for some, then holds the log to
// what each append was told. await returns once some hundreds more have been acknowledged.
func underLoad(t *testing.T, url string, faults func(await func())) {
	var (
		acknowledged atomic.Int64
		outcomes     sync.Map // of *Message, to its append's error
		writers      sync.WaitGroup
	)
	running, stop := context.WithCancel(t.Context())
	defer writers.Wait()
	defer stop()
	logs := []*Log{connect(t, url), connect(t, url)}
	for side, log := range logs {
		var made atomic.Int64
		for range 4 * minBatch {
			writers.Go(func() {
				for running.Err() == nil {
					n := made.Add(1)
					m := &Message{ID: rand.Text(), Resource: domain.Ref{Kind: domain.KindTag, Name: fmt.Sprint(side, "-", n)}, Change: domain.DeleteTag{}}
					if n%200 == 0 {
						m.Resource.Name, m.Change = fmt.Sprint(n), []domain.Change{domain.DeleteTag{}, domain.TagDeleted{}}[side]
					}
					var err error
					if m.Sequence, err = log.Append(t.Context(), m, 0); err == nil {
						acknowledged.Add(1)
					} else if errors.Is(err, ErrUnavailable) {
						<-time.After(20 * time.Millisecond)
					}
					outcomes.Store(m, err)
				}
			})
		}
	}
	faults(func() {
		goal := acknowledged.Load() + 1000
		eventually(t, func() error {
			if missing := goal - acknowledged.Load(); missing > 0 {
				return fmt.Errorf("%d appends are still to be acknowledged", missing)
			}
			return nil
		})
	})
	stop()
	writers.Wait()

	var end uint64
	eventually(t, func() (err error) { end, err = logs[0].LastSequence(t.Context()); return err })
	stored, batched := map[domain.Ref]*Message{}, 0
	must(0, follow(t.Context(), logs[0].js, StreamName, jetstream.OrderedConsumerConfig{}, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) bool {
		m := must(Decode(meta.Sequence.Stream, msg.Data()))
		if stored[m.Resource] != nil {
			t.Errorf("two appends won %s", m.Resource.Name)
		}
		if stored[m.Resource] = m; msg.Headers().Get(batchIDHeader) != "" {
			batched++
		}
		return m.Sequence < end
	}))
	for key, value := range outcomes.Range {
		m := key.(*Message)
		err, _ := value.(error)
		winner := stored[m.Resource]
		won := winner != nil && winner.ID == m.ID
		if err == nil && (!won || winner.Sequence != m.Sequence) || errors.Is(err, ErrConflict) && won {
			t.Fatalf("the append of %s gave %d and %v, and the log has %+v", m.ID, m.Sequence, err, winner)
		}
	}
	if batched == 0 {
		t.Errorf("none of %d messages went in a batch", end)
	}
}

func TestAppendsHoldWhenNATSIsKilledDuringBatches(t *testing.T) {
	t.Parallel() // each kill leaves a request to time out
	dir, addr := t.TempDir(), "127.0.0.1:"+strconv.Itoa(freePort())
	start := func() (kill func()) {
		process := exec.Command(must(os.Executable()))
		process.Env = append(os.Environ(), dirVariable+"="+dir, addrVariable+"="+addr)
		must(process.StdinPipe())
		must(0, process.Start())
		kill = sync.OnceFunc(func() { _, _ = process.Process.Kill(), process.Wait() })
		t.Cleanup(kill)
		return kill
	}
	kill := start()
	underLoad(t, "nats://"+addr, func(await func()) {
		for range 3 {
			await()
			kill()
			kill = start()
		}
		await()
	})
}

// A process that opened the log with one replica goes on sending batches.
func TestAppendsHoldWhenReplicasAreRaised(t *testing.T) {
	ports := []int{freePort(), freePort(), freePort()}
	routes := fmt.Sprintf("nats://127.0.0.1:%d,nats://127.0.0.1:%d,nats://127.0.0.1:%d", ports[0], ports[1], ports[2])
	var url string
	for i, port := range ports {
		url = startServer(t, &server.Options{
			ServerName: fmt.Sprint("nats-", i), Routes: server.RoutesFromStr(routes),
			Cluster: server.ClusterOpts{Name: "tarn", Host: "127.0.0.1", Port: port},
		}).ClientURL()
	}
	operator := connect(t, url)
	underLoad(t, url, func(await func()) {
		await()
		config := operator.stream.CachedInfo().Config
		config.Replicas = 3
		eventually(t, func() error { _, err := operator.js.UpdateStream(t.Context(), config); return err })
		await()
		await()
	})
}
