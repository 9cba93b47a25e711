package gateway_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"tarn/internal/gateway"
	"tarn/internal/record"
	"tarn/internal/viewsql"
)

func TestEveryCodecIsFilteredAtTheSourcesOffsets(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.putView("team", "some", `SELECT * FROM orders WHERE n % 7 = 0`)
	all := orders(0, 1000)
	for i, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		f.send(f.producer(kgo.ProducerBatchCompression(codec)), all[i*200:][:200]...)
	}
	f.expect(f.client("team", kgo.ConsumeTopics("some")), everyNth(all, 7)...)
	f.expect(f.client("team", kgo.ConsumeTopics("some"), kgo.MaxVersions(kversion.V1_0_0())), everyNth(all, 7)...)
	f.expect(f.client("team", kgo.ConsumeTopics("some"), kgo.FetchMaxBytes(1), kgo.FetchMaxPartitionBytes(1)), everyNth(all, 7)...)
	f.expect(f.client("team", kgo.ConsumeTopics("some"), kgo.FetchMinBytes(1<<20)), everyNth(all, 7)...)

	fromTime := kgo.NewOffset().AfterMilli(all[700].Timestamp.UnixMilli())
	f.expect(f.client("team", kgo.ConsumeTopics("some"), kgo.ConsumeStartOffset(fromTime)), everyNth(all[700:], 7)...)
}

func TestChosenColumnsLeaveNothingElseOnTheWire(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.putView("team", "slim", `SELECT n FROM orders WHERE n = 3`)
	f.send(f.direct, orders(0, 12)...)
	w := f.login("team")
	got, next := w.fetch("slim", 0)
	if want := `0/00000001 1700000000003 "" "{\"n\":3}" []`; !slices.Equal(describe(got.Records), []string{want}) || next != 4 {
		t.Errorf("got %q, next offset %d", describe(got.Records), next)
	}
	if bytes.Contains(w.last, []byte("hidden")) || bytes.Contains(w.last, []byte("orders")) {
		t.Errorf("the response shows its source: %q", w.last)
	}
}

func TestSeveralViewsOfOneSourceAndAPhysicalTopicInOneFetch(t *testing.T) {
	t.Parallel()
	f := setup(t)
	must(f.admin.CreateTopic(t.Context(), 3, 1, nil, "public"))
	f.putView("key", "even", `SELECT * FROM public WHERE n % 2 = 0`)
	f.putView("key", "fifth", `SELECT * FROM public WHERE n % 5 = 0`)
	consumer, producer := f.client("key", kgo.ConsumeTopics("public", "even", "fifth")), f.producer(kgo.DefaultProduceTopic("public"))
	for round := range 5 {
		live := orders(round*10, round*10+10)
		f.send(producer, live...)
		f.expect(consumer, slices.Concat(live, everyNth(live, 2), everyNth(live, 5))...)
	}
}

func TestTransactions(t *testing.T) {
	t.Parallel()
	f := setup(t)
	must(f.admin.CreateTopic(t.Context(), 3, 1, nil, "public"))
	f.putView("key", "strict", `SELECT * FROM public WHERE n >= 0`, func(v *gateway.View) { v.FailFetch = true })
	f.putView("key", "lenient", `SELECT * FROM public WHERE n >= 0`)
	producer := f.producer(kgo.TransactionalID("t"), kgo.DefaultProduceTopic("public"))
	all := orders(0, 30)
	for i, outcome := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		if err := producer.BeginTransaction(); err != nil {
			t.Fatal(err)
		}
		if f.send(producer, all[i*10:][:10]...); outcome == kgo.TryAbort {
			f.send(producer, value(0, "not JSON, and never committed"))
		}
		if err := producer.EndTransaction(t.Context(), outcome); err != nil {
			t.Fatal(err)
		}
	}
	committed := slices.Concat(all[:10], all[20:])
	for _, topic := range []string{"strict", "public"} {
		f.expect(f.client("key", kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())), committed...)
		f.expect(f.client("key", kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxPartitionBytes(1)), committed...)
	}
	f.expect(f.client("key", kgo.ConsumeTopics("lenient")), all...)
}

func TestALongFilteredRunTakesFewFetchesAndReachesTheEnd(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.putView("team", "none", `SELECT * FROM orders WHERE n < 0`)
	const batches = 300
	for range batches {
		f.send(f.direct, value(0, `{"n": 1, "pad": "`+strings.Repeat("x", 100)+`"}`))
	}
	w, offset := f.login("team"), int64(0)
	for fetches := 0; offset < batches; fetches++ {
		var got kgo.FetchPartition
		if got, offset = w.fetch("none", offset); got.Err != nil || len(got.Records) > 0 || fetches > 10 || len(w.last) > 200 {
			t.Fatalf("fetch %d: %d bytes, %+v", fetches, len(w.last), got)
		}
	}
	if got, next := w.fetch("none", offset); next != batches || got.HighWatermark != batches {
		t.Errorf("at the end: next %d, %+v", next, got)
	}
}

func TestColumnsFarLargerThanTheirSourceAreSentInParts(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.putView("team", "wide", `SELECT n, '`+strings.Repeat("x", 30_000)+`' AS pad FROM orders WHERE record.partition = 0`)
	f.send(f.producer(kgo.ProducerLinger(patience/1000)), orders(0, 2100)...)
	for i, r := range f.poll(f.client("team", kgo.ConsumeTopics("wide"), kgo.BrokerMaxReadBytes(20<<20), kgo.FetchMaxBytes(20<<20)), 700) {
		if r.Offset != int64(i) || !bytes.HasPrefix(r.Value, fmt.Appendf(nil, `{"n":%d,`, i*3)) {
			t.Fatalf("record %d: offset %d, %.20s", i, r.Offset, r.Value)
		}
	}
}

func TestOnError(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.putView("team", "drop", `SELECT * FROM orders WHERE n > 0`)
	f.putView("team", "fail", `SELECT * FROM orders WHERE n > 0`, func(v *gateway.View) { v.FailFetch = true })
	records := []*kgo.Record{value(0, `{"n": 1}`), value(0, `{"n": 0}`), value(0, `{"n": `), value(0, `{"n": 2}`)}
	f.send(f.direct, records...)
	f.expect(f.client("team", kgo.ConsumeTopics("drop")), records[0], records[3])

	consumer := f.client("team", kgo.ConsumeTopics("fail"))
	f.expect(consumer, records[0])
	for range 3 {
		if fetches := consumer.PollFetches(t.Context()); !errors.Is(fetches.Err(), kerr.InvalidRecord) || fetches.NumRecords() > 0 {
			t.Fatalf("got %d records, error %v", fetches.NumRecords(), fetches.Err())
		}
	}
	if got, _ := f.login("team").fetch("fail", 3); len(got.Records) != 1 {
		t.Errorf("after seeking past the bad record: %+v", got)
	}
}

func TestARegistryOutageSkipsNothing(t *testing.T) {
	t.Parallel()
	f := setup(t)
	var calls atomic.Int32
	f.putView("team", "decoded", `SELECT * FROM orders WHERE n > 0`, func(v *gateway.View) {
		v.NewDecoder = func() viewsql.Decoder {
			return func(_ context.Context, dst []byte, _ *record.Record, _ bool) ([]byte, bool, error) {
				if calls.Add(1) == 2 {
					return nil, false, errors.New("the registry is down")
				}
				return append(dst, `{"n": 1}`...), true, nil
			}
		}
	})
	records := []*kgo.Record{value(0, "a"), value(0, "b"), value(0, "c")}
	f.send(f.direct, records...)
	f.expect(f.client("team", kgo.ConsumeTopics("decoded")), records...)
}

func TestAChangedViewAppliesToAnOpenConnection(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.putView("team", "v", `SELECT * FROM orders`)
	f.send(f.direct, value(0, `{"n": 1}`))
	w := f.login("team")
	_, next := w.fetch("v", 0)
	f.send(f.direct, value(0, `{"n": 2, "card": "hidden"}`))
	f.until("the gateway has read ahead", func() bool { return count(f.metrics, "tarn_gateway_records_total", "kept") == 2 })
	f.putView("team", "v", `SELECT n FROM orders`)
	if got, _ := w.fetch("v", next); len(got.Records) != 1 || string(got.Records[0].Value) != `{"n":2}` {
		t.Errorf("got %q", describe(got.Records))
	}
}

func TestLeaderChangesAndNewPartitions(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.putView("team", "all", `SELECT * FROM orders WHERE n >= 0`)
	w, next := f.login("team"), int64(0)
	for move := range int32(4) {
		sent := value(0, `{"n": 1}`)
		f.send(f.direct, sent)
		f.until("the record arrives", func() bool {
			var got kgo.FetchPartition
			if got, next = w.fetch("all", next); got.Err != nil && !kerr.IsRetriable(got.Err) {
				t.Fatal(got.Err)
			}
			return slices.Equal(describe(got.Records), describe([]*kgo.Record{sent}))
		})
		if err := f.kafka.MoveTopicPartition("orders", 0, (move+1)%3); err != nil {
			t.Fatal(err)
		}
	}
	must(f.admin.UpdatePartitions(t.Context(), 4, "orders"))
	added := value(3, `{"n": 1}`)
	f.send(f.producer(), added)
	f.expect(f.client("team", kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{"all": {3: kgo.NewOffset().AtStart()}})), added)
}

func TestAViewOfAnotherCluster(t *testing.T) {
	t.Parallel()
	seeds := kgo.SeedBrokers(newCluster(t, 1).ListenAddrs()...)
	f := setup(t, func(c *gateway.Config) { c.Clusters["far"] = []kgo.Opt{seeds} })
	far := f.producer(seeds)
	must(kadm.NewClient(far).CreateTopic(t.Context(), 3, 1, nil, "orders"))
	f.putView("team", "near", `SELECT * FROM orders`)
	f.putView("team", "far", `SELECT * FROM orders WHERE n % 2 = 0`, func(v *gateway.View) { v.Cluster = "far" })
	here, there := orders(0, 10), orders(10, 20)
	f.send(f.direct, here...)
	f.send(far, there...)
	consumer := f.client("team", kgo.ConsumeTopics("near", "far"), kgo.ConsumerGroup("g"))
	f.expect(consumer, append(here, everyNth(there, 2)...)...)
	if err := consumer.CommitUncommittedOffsets(t.Context()); err != nil {
		t.Fatal(err)
	}
}
