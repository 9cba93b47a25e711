package fetch_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/internal/fetch"
	"tarn/internal/record"
)

const topic = "orders.v1"

type fixture struct {
	testing.TB
	ctx     context.Context
	cluster *kfake.Cluster
	kafka   *kgo.Client
	client  *fetch.Client
}

func setup(tb testing.TB, partitions int32, options ...kfake.Opt) *fixture {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), time.Minute)
	tb.Cleanup(cancel)
	f := &fixture{TB: tb, ctx: ctx}
	var err error
	f.cluster, err = kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(3), kfake.SeedTopics(partitions, topic)}, options...)...)
	f.must(err)
	tb.Cleanup(f.cluster.Close)
	f.kafka = f.connect()
	f.client = fetch.NewClient(f.connect(), fetch.Config{MetadataInterval: 200 * time.Millisecond, Doubt: 200 * time.Millisecond})
	tb.Cleanup(f.client.Close)
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(f.cluster.ListenAddrs()...),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DefaultProduceTopic(topic),
		kgo.MetadataMinAge(10*time.Millisecond))...)
	f.must(err)
	f.Cleanup(client.Close)
	return client
}

func (f *fixture) produce(client *kgo.Client, records ...*kgo.Record) {
	f.Helper()
	f.must(client.ProduceSync(f.ctx, records...).FirstErr())
}

func numbered(partition int32, count, size int) []*kgo.Record {
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = &kgo.Record{Partition: partition, Value: fmt.Appendf(nil, "%0*d", size, i)}
	}
	return records
}

func randomRecords(random *rand.Rand, partitions int32) []*kgo.Record {
	blob := func(limit int) []byte {
		if random.IntN(5) == 0 {
			return nil
		}
		return bytes.Repeat([]byte{byte(random.IntN(256)), 'x'}, random.IntN(limit))
	}
	records := make([]*kgo.Record, 1+random.IntN(80))
	for i := range records {
		records[i] = &kgo.Record{
			Partition: random.Int32N(partitions), Key: blob(4), Value: blob(1 << random.IntN(13)),
			Timestamp: time.UnixMilli(1e12 + random.Int64N(1e11)),
		}
		for range random.IntN(3) {
			records[i].Headers = append(records[i].Headers, kgo.RecordHeader{Key: "h" + string(blob(2)), Value: blob(3)})
		}
	}
	return records
}

// reading drains a reader, and checks that its chunks leave no gap.
type reading struct {
	*fixture
	reader    *fetch.Reader
	positions map[int32]int64
	records   map[int32][]record.Record
	lost      []fetch.Chunk
}

func (f *fixture) open(options fetch.Options) *reading {
	if options.Topic == "" {
		options.Topic = topic
	}
	described, err := f.client.Describe(f.ctx, options.Topic)
	f.must(err)
	options.TopicID = described.ID
	r := &reading{fixture: f, reader: f.client.Open(options), positions: map[int32]int64{}, records: map[int32][]record.Record{}}
	for partition, offset := range options.Offsets {
		r.positions[partition] = offset
	}
	f.Cleanup(r.reader.Close)
	return r
}

func (r *reading) until(done func() bool) error {
	r.Helper()
	for !done() {
		chunk, ok, err := r.reader.Poll()
		if err != nil {
			return err
		}
		if ok {
			r.keep(chunk)
			continue
		}
		select {
		case <-r.reader.Ready():
		case <-time.After(20 * time.Millisecond):
		case <-r.ctx.Done():
			r.Fatalf("stuck at %v; outage: %v", r.positions, r.reader.Outage(0))
		}
	}
	return nil
}

func (r *reading) keep(chunk fetch.Chunk) {
	if chunk.From != r.positions[chunk.Partition] || chunk.To <= chunk.From {
		r.Fatalf("chunk [%d, %d) follows offset %d", chunk.From, chunk.To, r.positions[chunk.Partition])
	}
	r.positions[chunk.Partition] = chunk.To
	if chunk.Lost {
		r.lost = append(r.lost, fetch.Chunk{Partition: chunk.Partition, From: chunk.From, To: chunk.To})
	}
	for _, kept := range chunk.Records {
		var headers []record.Header
		for _, h := range kept.Headers {
			headers = append(headers, record.Header{Key: bytes.Clone(h.Key), Value: bytes.Clone(h.Value)})
		}
		kept.Key, kept.Value, kept.Headers = bytes.Clone(kept.Key), bytes.Clone(kept.Value), headers
		r.records[chunk.Partition] = append(r.records[chunk.Partition], kept)
	}
}

func (r *reading) reach(partition int32, offset int64) {
	r.Helper()
	r.must(r.until(func() bool { return r.positions[partition] >= offset }))
}

func (r *reading) failure() error { return r.until(func() bool { return false }) }

func (r *reading) toEnd() {
	r.Helper()
	for _, p := range r.cluster.PartitionInfos(topic) {
		r.reach(p.Partition, p.LastStableOffset)
	}
}

// matchesLibrary compares all that was read with what the library's consumer reads.
func (r *reading) matchesLibrary() {
	r.Helper()
	partitions := len(r.cluster.PartitionInfos(topic))
	for partition := range int32(partitions) {
		r.produce(r.kafka, &kgo.Record{Partition: partition, Key: []byte("last")})
	}
	r.toEnd()
	consumer := r.connect(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(50*time.Millisecond))
	want := map[int32][]record.Record{}
	for partitions > 0 {
		fetches := consumer.PollFetches(r.ctx)
		r.must(fetches.Err())
		for _, got := range fetches.Records() {
			converted := record.Record{
				Offset: got.Offset, Timestamp: got.Timestamp.UnixMilli(), Partition: got.Partition, LeaderEpoch: got.LeaderEpoch,
				LogAppendTime: got.Attrs.TimestampType() == 1, Key: got.Key, Value: got.Value,
			}
			for _, h := range got.Headers {
				converted.Headers = append(converted.Headers, record.Header{Key: []byte(h.Key), Value: h.Value})
			}
			want[got.Partition] = append(want[got.Partition], converted)
			if string(got.Key) == "last" {
				partitions--
			}
		}
	}
	for partition, records := range want {
		if !reflect.DeepEqual(r.records[partition], records) {
			r.Errorf("partition %d: read %d records that differ from the library's %d", partition, len(r.records[partition]), len(records))
		}
	}
}
