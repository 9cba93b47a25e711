package ingestion_test

import (
	"bufio"
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/internal/embedded/kafkabroker"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/tarntest"
)

var (
	keyCount   = flag.Int("keys", 10_000_000, "distinct keys in the benchmarks of throughput")
	tableCount = flag.Int("tables", 1000, "tables in the benchmark of quiet tables")
)

const orderSchema = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},{"name":"customer","type":"long"},
{"name":"quantity","type":"int"},{"name":"cents","type":"long"},{"name":"placed","type":{"type":"long","logicalType":"timestamp-millis"}},
{"name":"status","type":"string"},{"name":"country","type":"string"},{"name":"reference","type":"string"},
{"name":"email","type":"string"},{"name":"note","type":"string"}]}`

// bench runs each worker in a process of its own, so that its processor time and memory are its alone.
type bench struct {
	*testing.B
	tarn   *tarntest.Tarn
	binary string
}

func newBench(b *testing.B) *bench {
	binary := filepath.Join(b.TempDir(), "worker")
	if output, err := exec.CommandContext(b.Context(), "go", "build", "-o", binary, "tarn/cmd/worker").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	broker := kafkabroker.ForTest(b, kfake.DataDir(b.TempDir()))
	return &bench{B: b, binary: binary, tarn: tarntest.Start(b, tarntest.Options{Kafka: broker, NoWorker: true})}
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

type worker struct {
	*bench
	addr string
	stop func()
}

func (b *bench) startWorker() *worker {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	b.must(err)
	b.must(listener.Close())
	flags := b.tarn.Flags
	command := exec.Command(b.binary, "--http-addr", listener.Addr().String(), "--nats-url", b.tarn.NATS.URL(),
		"--kafka-brokers", b.tarn.Kafka.Addr(), "--registry-url", b.tarn.Registry.URL(), "--warehouse", flags.Warehouse,
		"--secret-key", flags.SecretKey, "--scratch-dir", b.TempDir(), "--log-level", "warn")
	command.Stderr = os.Stderr
	b.must(command.Start())
	w := &worker{bench: b, addr: listener.Addr().String(), stop: func() {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
	}}
	b.Cleanup(w.stop)
	tarntest.Eventually(b, func() error { _, err := w.metrics(); return err })
	return w
}

func (w *worker) metrics() (map[string]float64, error) {
	response, err := http.Get("http://" + w.addr + "/metrics")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	metrics := map[string]float64{}
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		name, value, _ := strings.Cut(lines.Text(), " ")
		name, _, _ = strings.Cut(name, "{")
		number, _ := strconv.ParseFloat(value, 64)
		metrics[name] += number
	}
	return metrics, nil
}

type usage struct{ seconds, cpuSeconds, peakMiB float64 }

// watch samples the worker until done.
func (w *worker) watch(every time.Duration, done func(metrics map[string]float64) bool) (used usage) {
	first, err := w.metrics()
	w.must(err)
	for start := time.Now(); ; time.Sleep(every) {
		metrics, err := w.metrics()
		w.must(err)
		used.peakMiB = max(used.peakMiB, metrics["process_resident_memory_bytes"]/(1<<20))
		used.seconds, used.cpuSeconds = time.Since(start).Seconds(), metrics["process_cpu_seconds_total"]-first["process_cpu_seconds_total"]
		if done(metrics) {
			return used
		}
	}
}

// load fills a topic with Avro orders of about 200 bytes. With updates, every other record goes to a random earlier key.
func (b *bench) load(topic string, partitions int32, keys int, updates bool) (records int) {
	b.must(b.tarn.Kafka.Cluster.CreateTopic(topic, partitions, nil))
	id := b.tarn.Registry.Register(b, topic+"-value", schemaregistry.Schema{Type: schemaregistry.Avro, Text: orderSchema}).ID
	client := b.tarn.Kafka.Client(b, kgo.ProducerBatchCompression(kgo.Lz4Compression()), kgo.DefaultProduceTopic(topic))
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("please leave the parcel at side door after five ring twice gift wrap fragile call before delivery thanks")
	text := func(value []byte, text []byte) []byte {
		return append(binary.AppendVarint(value, int64(len(text))), text...)
	}
	var scratch []byte
	send := func(key int) {
		value := binary.BigEndian.AppendUint32(make([]byte, 1, 256), uint32(id))
		for _, n := range []int64{int64(key), random.Int64N(1e6), random.Int64N(9), random.Int64N(1e5), 1.7e12 + int64(records)} {
			value = binary.AppendVarint(value, n)
		}
		value = text(text(value, []byte(words[random.IntN(4)])), []byte(words[random.IntN(len(words))]))
		value = text(value, fmt.Appendf(scratch[:0], "%016x%016x", random.Uint64(), random.Uint64()))
		value = text(value, fmt.Appendf(scratch[:0], "customer%d@example.com", random.IntN(1e6)))
		for scratch = scratch[:0]; len(scratch) < 105; {
			scratch = append(append(scratch, words[random.IntN(len(words))]...), ' ')
		}
		client.Produce(context.Background(), &kgo.Record{Key: strconv.AppendInt(nil, int64(key), 10), Value: text(value, scratch)}, nil)
		records++
	}
	for key := range keys {
		if send(key); updates {
			send(random.IntN(key + 1))
		}
	}
	b.must(client.Flush(b.Context()))
	return records
}

// ingest reads a whole topic into a new table.
func (b *bench) ingest(topic string, rows int, config object) usage {
	w := b.startWorker()
	defer w.stop()
	b.tarn.CreateTable(topic, object{"config": config}).Want(http.StatusAccepted)
	used := w.watch(100*time.Millisecond, func(metrics map[string]float64) bool {
		return metrics["tarn_table_rows"] > 0 && metrics["tarn_table_lag_offsets"] == 0
	})
	b.tarn.Await(tarntest.TablePath(topic), "status.progress.rows", rows)
	b.tarn.AwaitJob(b.tarn.Do(http.MethodDelete, tarntest.TablePath(topic)+"&purge=true", nil)).Has("state", "succeeded")
	return used
}

func (b *bench) report(name string, records int, used usage) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(records)/used.cpuSeconds, name+"-records/cpu-s")
	b.ReportMetric(used.peakMiB, name+"-MiB")
}

func benchmarkUpserts(b *bench, strategy string, keys int) {
	records := b.load("orders", 4, keys, true)
	appends := b.ingest("orders", records, object{"commit_interval_ms": 2000})
	upserts := b.ingest("orders", keys, object{"commit_interval_ms": 2000, "write_mode": "UPSERT", "upsert_strategy": strategy})
	b.report("append", records, appends)
	b.report("upsert", records, upserts)
	b.ReportMetric(appends.cpuSeconds/upserts.cpuSeconds, "of-append-by-cpu")
	b.ReportMetric(appends.seconds/upserts.seconds, "of-append-by-clock")
}

func BenchmarkMergeOnReadUpserts(b *testing.B) {
	benchmarkUpserts(newBench(b), "MERGE_ON_READ", *keyCount)
}
func BenchmarkCopyOnWriteUpserts(b *testing.B) {
	benchmarkUpserts(newBench(b), "COPY_ON_WRITE", *keyCount)
}

// BenchmarkOnePartition shows how many cores one partition keeps busy, and that a larger backlog takes no more memory.
func BenchmarkOnePartition(tb *testing.B) {
	b := newBench(tb)
	for topic, records := range map[string]int{"tenth": *keyCount / 10, "whole": *keyCount} {
		used := b.ingest(topic, b.load(topic, 1, records, false), object{"commit_interval_ms": 500})
		b.report(topic, records, used)
		b.ReportMetric(used.cpuSeconds/used.seconds, topic+"-cores")
	}
}

// BenchmarkQuietTables measures a worker whose tables each have a row and get no more.
func BenchmarkQuietTables(tb *testing.B) {
	b := newBench(tb)
	w, client := b.startWorker(), b.tarn.Kafka.Client(b)
	for i := range *tableCount {
		topic := fmt.Sprint("quiet-", i)
		b.must(b.tarn.Kafka.Cluster.CreateTopic(topic, 3, nil))
		client.Produce(b.Context(), &kgo.Record{Topic: topic, Value: []byte(`{"n":1,"name":"x"}`)}, nil)
		b.tarn.CreateTable(topic, nil).Want(http.StatusAccepted)
	}
	starting := w.watch(time.Second, func(metrics map[string]float64) bool { return metrics["tarn_table_rows"] == float64(*tableCount) })
	// A minute covers one round of every periodic chore.
	start := time.Now()
	quiet := w.watch(20*time.Second, func(map[string]float64) bool { return time.Since(start) > time.Minute })
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(starting.peakMiB, "starting-MiB")
	b.ReportMetric(quiet.peakMiB, "quiet-MiB")
	b.ReportMetric(quiet.cpuSeconds/quiet.seconds, "quiet-cores")
}

// BenchmarkBusyTables measures a worker that starts with a backlog in each of many tables.
func BenchmarkBusyTables(tb *testing.B) {
	b := newBench(tb)
	tables, records := *tableCount/5, 0
	for i := range tables {
		records += b.load(fmt.Sprint("busy-", i), 2, *keyCount/2/tables, false)
		b.tarn.CreateTable(fmt.Sprint("busy-", i), nil).Want(http.StatusAccepted)
	}
	b.report("all", records, b.startWorker().watch(time.Second, func(metrics map[string]float64) bool {
		return metrics["tarn_table_rows"] == float64(records)
	}))
}
