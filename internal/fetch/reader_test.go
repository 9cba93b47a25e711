package fetch_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"tarn/internal/fetch"
)

func TestReadsWhatTheLibraryReads(t *testing.T) {
	t.Parallel()
	for name, versions := range map[string]*kversion.Versions{"topic ids": kversion.Stable(), "topic names": kversion.V2_7_0()} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const partitions = 5
			f := setup(t, partitions, kfake.MaxVersions(versions))
			live := f.open(fetch.Options{})
			random := rand.New(rand.NewPCG(1, 2))
			var producers []*kgo.Client
			for i, codec := range []kgo.CompressionCodec{
				kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
			} {
				producers = append(producers, f.connect(kgo.ProducerBatchCompression(codec), kgo.TransactionalID(fmt.Sprint("t", i))))
			}
			open := map[*kgo.Client]bool{}
			for range 60 {
				producer := producers[random.IntN(len(producers))]
				if !open[producer] {
					f.must(producer.BeginTransaction())
				}
				f.produce(producer, randomRecords(random, partitions)...)
				f.produce(f.kafka, randomRecords(random, partitions)[0])
				if open[producer] = random.IntN(2) == 0; !open[producer] {
					f.must(producer.EndTransaction(f.ctx, random.IntN(2) == 0))
				}
			}
			for _, producer := range producers {
				f.must(producer.EndTransaction(f.ctx, kgo.TryCommit))
			}
			live.matchesLibrary()

			// Start inside batches and transactions, with fetches of about one batch.
			offsets := map[int32]int64{}
			for partition, records := range live.records {
				offsets[partition] = records[len(records)/2].Offset
			}
			late := f.open(fetch.Options{Offsets: offsets, BytesPerSecond: 400 << 10})
			late.toEnd()
			for partition, records := range live.records {
				if !reflect.DeepEqual(late.records[partition], records[len(records)/2:]) {
					t.Errorf("partition %d differs when read from the middle", partition)
				}
			}
		})
	}
}

func TestPositionPassesMarkersAndStopsAtOpenTransactions(t *testing.T) {
	t.Parallel()
	f := setup(t, 1)
	producer := f.connect(kgo.TransactionalID("t"))
	for _, end := range []kgo.TransactionEndTry{kgo.TryCommit, kgo.TryAbort, kgo.TryCommit} {
		f.must(producer.BeginTransaction())
		f.produce(producer, numbered(0, 2, 1)...)
		f.must(producer.EndTransaction(f.ctx, end))
	}
	f.must(producer.BeginTransaction())
	f.produce(producer, numbered(0, 2, 1)...)
	r := f.open(fetch.Options{})
	r.reach(0, 9)
	ends, complete := r.reader.Ends()
	if r.positions[0] != 9 || ends[0] != 9 || !complete || len(r.records[0]) != 4 || r.records[0][2].Offset != 6 {
		t.Fatalf("at %v of %v with %v", r.positions, ends, r.records)
	}
}

func TestCompactedGapsAreNotLoss(t *testing.T) {
	t.Parallel()
	f := setup(t, 1)
	f.must(f.cluster.DeleteTopic(topic))
	f.must(f.cluster.CreateTopic(topic, 1, map[string]string{"cleanup.policy": "compact", "message.timestamp.type": "LogAppendTime"}))
	for round := range 6 {
		records := numbered(0, 20, 4)
		for i, r := range records {
			r.Key = fmt.Append(nil, i*(round%3+1))
		}
		f.produce(f.kafka, records...)
	}
	f.cluster.Compact()
	start := f.cluster.PartitionInfo(topic, 0).LogStartOffset
	r := f.open(fetch.Options{Offsets: map[int32]int64{0: start}})
	r.matchesLibrary()
	if count := len(r.records[0]); count >= 120-int(start) || len(r.lost) > 0 {
		t.Fatalf("%d records from offset %d, lost %v", count, start, r.lost)
	}
}

func TestFollowsLeadersAndAddedPartitions(t *testing.T) {
	t.Parallel()
	f := setup(t, 2)
	r := f.open(fetch.Options{Owns: func(partition int32) bool { return partition%2 == 0 }})
	for round := range int64(4) {
		f.produce(f.kafka, append(numbered(0, 10, 8), numbered(1, 10, 8)...)...)
		r.reach(0, 10*(round+1))
		f.must(f.cluster.MoveTopicPartition(topic, 0, (f.cluster.LeaderFor(topic, 0)+1)%3))
	}
	_, err := kadm.NewClient(f.kafka).UpdatePartitions(f.ctx, 3, topic)
	f.must(err)
	f.produce(f.connect(), numbered(2, 5, 8)...)
	r.reach(2, 5)
	if len(r.records[0]) != 40 || len(r.records[1]) != 0 || len(r.records[2]) != 5 || r.reader.Partitions() != 3 {
		t.Fatalf("stands at %v", r.positions)
	}
}

func TestNoticesThatANewLeaderLacksWhatWasRead(t *testing.T) {
	t.Parallel()
	f := setup(t, 1)
	f.produce(f.kafka, numbered(0, 10, 8)...)
	r := f.open(fetch.Options{})
	r.reach(0, 10)
	f.cluster.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		return &kmsg.OffsetForLeaderEpochResponse{Version: request.GetVersion(), Topics: []kmsg.OffsetForLeaderEpochResponseTopic{
			{Topic: topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 7}}},
		}}, nil, true
	})
	f.must(f.cluster.MoveTopicPartition(topic, 0, (f.cluster.LeaderFor(topic, 0)+1)%3))
	if err := r.failure(); !reflect.DeepEqual(err, &fetch.TruncatedError{Position: 10, End: 7}) {
		t.Fatal(err)
	}
}

func TestOffsetsOutOfRange(t *testing.T) {
	t.Parallel()
	f := setup(t, 1)
	f.produce(f.kafka, numbered(0, 10, 8)...)
	f.produce(f.kafka, numbered(0, 10, 8)...)
	f.must(f.cluster.DeleteRecords(topic, 0, 13))
	r := f.open(fetch.Options{Offsets: map[int32]int64{0: 4}})
	r.reach(0, 20)
	if !reflect.DeepEqual(r.lost, []fetch.Chunk{{From: 4, To: 13}}) || len(r.records[0]) != 7 {
		t.Errorf("lost %v and read %d", r.lost, len(r.records[0]))
	}
	err := f.open(fetch.Options{Offsets: map[int32]int64{0: 25}}).failure()
	if !reflect.DeepEqual(err, &fetch.TruncatedError{Position: 25, End: 20}) {
		t.Error(err)
	}
}

func TestFaultsThatEndAReader(t *testing.T) {
	t.Parallel()
	for want, cause := range map[error]func(*fixture){
		fetch.ErrTopicMissing: func(f *fixture) { f.must(f.cluster.DeleteTopic(topic)) },
		fetch.ErrTopicReplaced: func(f *fixture) {
			hold := f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Metadata}, Topic: topic, Err: kerr.LeaderNotAvailable, Count: -1})
			f.must(f.cluster.DeleteTopic(topic))
			f.must(f.cluster.CreateTopic(topic, 1, nil))
			hold.Remove()
			f.produce(f.connect(), numbered(0, 30, 8)...)
		},
		fetch.ErrDenied: func(f *fixture) {
			f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed})
		},
	} {
		t.Run(want.Error(), func(t *testing.T) {
			t.Parallel()
			f := setup(t, 1)
			f.produce(f.kafka, numbered(0, 10, 8)...)
			r := f.open(fetch.Options{})
			r.reach(0, 10)
			cause(f)
			if err := r.failure(); !errors.Is(err, want) || len(r.records[0]) != 10 {
				t.Fatalf("%v after %d records", err, len(r.records[0]))
			}
		})
	}
}

func TestOutageIsShownAndRetried(t *testing.T) {
	t.Parallel()
	f := setup(t, 1)
	f.produce(f.kafka, numbered(0, 10, 8)...)
	fault := f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.KafkaStorageError, Count: -1})
	r := f.open(fetch.Options{})
	f.must(r.until(func() bool { return errors.Is(r.reader.Outage(100*time.Millisecond), kerr.KafkaStorageError) }))
	fault.Remove()
	r.reach(0, 10)
	f.must(r.reader.Outage(0))
}

func TestStalledReaderHoldsLittleAndStarvesNobody(t *testing.T) {
	t.Parallel()
	f := setup(t, 1)
	const count, size = 2400, 10_000
	f.produce(f.connect(kgo.ProducerBatchCompression(kgo.NoCompression())), numbered(0, count, size)...)
	stalled := f.open(fetch.Options{})
	stalled.reach(0, 1)
	f.open(fetch.Options{}).reach(0, count)
	f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Err: kerr.TopicAuthorizationFailed, Count: -1})
	if err := stalled.failure(); !errors.Is(err, fetch.ErrDenied) || stalled.positions[0]*size > 12<<20 {
		t.Fatalf("%v after %d prefetched bytes", err, stalled.positions[0]*size)
	}
}

func TestCapBoundsTheFetchRate(t *testing.T) {
	t.Parallel()
	f := setup(t, 1)
	const rate, count, size = 100_000, 250, 1000
	producer := f.connect(kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(5*size))
	f.produce(producer, numbered(0, count, size)...)
	start := time.Now()
	f.open(fetch.Options{BytesPerSecond: rate}).reach(0, count)
	// One second's worth is free, and the last fetch is not waited for.
	if allowed := (time.Since(start).Seconds() + 1.25) * rate; count*size > allowed {
		t.Fatalf("fetched %d bytes when %.0f were allowed", count*size, allowed)
	}
}

func TestQuietTopicsShareRequests(t *testing.T) {
	t.Parallel()
	f := setup(t, 1, kfake.NumBrokers(1))
	const topics = 50
	var widest atomic.Int64
	f.cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1, When: func(request kmsg.Request) bool {
		widest.Store(max(widest.Load(), int64(len(request.(*kmsg.FetchRequest).Topics))))
		return false
	}})
	var last *reading
	for i := range topics {
		f.must(f.cluster.CreateTopic(fmt.Sprint("quiet", i), 2, nil))
		last = f.open(fetch.Options{Topic: fmt.Sprint("quiet", i)})
	}
	f.must(last.until(func() bool { return widest.Load() == topics }))
}

func TestFindsOffsetsByTime(t *testing.T) {
	t.Parallel()
	f := setup(t, 2)
	for i := range int64(4) {
		f.produce(f.kafka, &kgo.Record{Partition: int32(i / 3), Timestamp: time.UnixMilli(1000 * (i%3 + 1))})
	}
	described, err := f.client.Describe(f.ctx, topic)
	f.must(err)
	for timestamp, want := range map[int64]map[int32]int64{fetch.Earliest: {0: 0, 1: 0}, fetch.Latest: {0: 3, 1: 1}, 1500: {0: 1, 1: 1}} {
		if got, err := f.client.Offsets(f.ctx, described, timestamp); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("at %d: %v, %v", timestamp, got, err)
		}
	}
}
