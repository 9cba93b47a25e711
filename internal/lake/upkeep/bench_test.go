package upkeep_test

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"tarn/internal/column"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
	"tarn/internal/lake/laketest"
	"tarn/internal/lake/upkeep"
)

func cpuTime(b *testing.B, work func()) time.Duration {
	read := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	before := read()
	work()
	return read() - before
}

// BenchmarkSmallCommits makes 5,000 commits of ten rows, ten seconds apart by the table's clock, with upkeep after
// each. It compares the CPU time of the last hundred commits with that of the hundred around the hundredth.
func BenchmarkSmallCommits(b *testing.B) {
	const commits, rows, window = 5000, 10, 100
	for name, upsert := range map[string]bool{"append": false, "upsert": true} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				f := laketest.New(b, upsert, head.Settings{Partitioned: true, Compaction: true})
				keeper := upkeep.New(f.Table, upkeep.Config{})
				random := rand.New(rand.NewPCG(1, 1))
				var early, late, upkeepTime time.Duration
				var mostFiles int64
				for i := range int64(commits) {
					spent := cpuTime(b, func() {
						commit := f.Prepare(series(0, i*rows, (i+1)*rows)...)
						if upsert {
							commit.Deletes = map[int32][]int64{0: {random.Int64N(i*rows + 1), random.Int64N(i*rows + 1)}}
						}
						f.Apply(commit)
					})
					if i >= window/2 && i < window/2+window {
						early += spent
					} else if i >= commits-window {
						late += spent
					}
					mostFiles = max(mostFiles, f.Latest().Head.Files)
					upkeepTime += cpuTime(b, func() { must(keeper.RunOnce(b.Context())) })
					f.Clock.Advance(10 * time.Second)
				}
				h := f.Latest().Head
				b.ReportMetric(float64(h.Files), "files")
				b.ReportMetric(float64(mostFiles), "most-files")
				b.ReportMetric(float64(len(must(iceberg.ReadMetadata(b.Context(), f.Folder, h.Metadata))))/1e3, "metadata-KB")
				b.ReportMetric(late.Seconds()*1e3/window, "cpu-ms/commit")
				b.ReportMetric(late.Seconds()/early.Seconds(), "last/hundredth")
				b.ReportMetric(upkeepTime.Seconds()*1e3/commits, "upkeep-cpu-ms/commit")
			}
		})
	}
}

// updater puts rows of about 200 bytes to a table, and replaces those of the same key if it is an upsert table.
type updater struct {
	*laketest.Fixture
	keeper  *upkeep.Keeper
	random  *rand.Rand
	offsets []int64 // by key; -1 before its first row
}

const (
	updatePartitions = 4
	textColumns      = 4
	textBytes        = 40
	rowsPerBatch     = 5000
)

func newUpdater(b *testing.B, keys int, upsert, copyOnWrite bool) *updater {
	f := laketest.New(b, upsert, head.Settings{Partitioned: true, Compaction: true, CopyOnWrite: copyOnWrite})
	must(f.ChangeSchema(b.Context(), func(s column.Schema) (column.Schema, error) {
		for i := range textColumns {
			s.Fields = append(s.Fields, column.Field{ID: s.NextID(), Name: fmt.Sprint("text", i), Kind: column.String})
		}
		return s, nil
	}))
	u := &updater{Fixture: f, keeper: upkeep.New(f.Table, upkeep.Config{}), random: rand.New(rand.NewPCG(1, 1)), offsets: make([]int64, keys)}
	for key := range u.offsets {
		u.offsets[key] = -1
	}
	return u
}

// prepare returns the batches of one commit, so that making them is not measured.
func (u *updater) prepare(h head.Head, keys []int) ([]*column.Batch, lake.Commit) {
	commit := lake.Commit{TopicID: h.TopicID, From: h.Offsets, To: map[int32]int64{}, Deletes: map[int32][]int64{}}
	byPartition := map[int32][]laketest.Row{}
	for _, key := range keys {
		partition := int32(key % updatePartitions)
		row := series(partition, 0, 1)[0]
		row.Offset, row.Key = h.Offsets[partition]+int64(len(byPartition[partition])), fmt.Sprint("key-", key)
		if h.Upsert && u.offsets[key] >= 0 {
			commit.Deletes[partition] = append(commit.Deletes[partition], u.offsets[key])
		}
		byPartition[partition], u.offsets[key], commit.To[partition] = append(byPartition[partition], row), row.Offset, row.Offset+1
	}
	var batches []*column.Batch
	for _, rows := range byPartition {
		for from := 0; from < len(rows); from += rowsPerBatch {
			batch := laketest.Batch(h.Schema, rows[from:min(from+rowsPerBatch, len(rows))]...)
			for _, text := range batch.Root.Children[len(h.Schema.Fields)-textColumns:] {
				for range batch.Rows() {
					for range textBytes {
						text.Bytes = append(text.Bytes, 'a'+byte(u.random.Uint32()%8))
					}
					text.EndBytes()
				}
			}
			batches = append(batches, batch)
		}
	}
	return batches, commit
}

// put commits a row for each key, runs upkeep, and returns the CPU time of both.
func (u *updater) put(b *testing.B, keys []int) time.Duration {
	h := u.Latest().Head
	batches, commit := u.prepare(h, keys)
	return cpuTime(b, func() {
		writer := u.NewWriter(h, lake.WriterOptions{})
		for _, batch := range batches {
			if err := writer.Write(b.Context(), batch); err != nil {
				b.Fatal(err)
			}
		}
		commit.Files = must(writer.Finish(b.Context()))
		u.Apply(commit)
		must(u.keeper.RunOnce(b.Context()))
	})
}

func (u *updater) scan(b *testing.B) time.Duration {
	const scans = 5
	return cpuTime(b, func() {
		for range scans {
			if err := u.Scan(b.Context(), u.Latest(), lake.ScanOptions{}, func(*column.Batch) error { return nil }); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func writtenBytes(h head.Head) int64 {
	return h.Work.IngestedBytes + h.Work.RewrittenBytes + h.Work.CompactedBytes
}

// BenchmarkUpsertStrategies loads 100,000 keys and then makes 40 commits of 10,000 random updates. It gives
// each strategy's CPU time and bytes written, upkeep included, as multiples of appending the same rows;
// and the CPU time of a scan at the end and after a quiet minute, as multiples of one straight after the load.
func BenchmarkUpsertStrategies(b *testing.B) {
	const keys, commits, updates = 100_000, 40, 10_000
	for b.Loop() {
		var appendTime time.Duration
		var appendBytes int64
		for _, strategy := range []string{"append", "mor", "cow"} {
			u := newUpdater(b, keys, strategy != "append", strategy == "cow")
			u.put(b, u.random.Perm(keys))
			cleanScan, loaded := u.scan(b), writtenBytes(u.Latest().Head)
			var spent time.Duration
			for range commits {
				spent += u.put(b, u.random.Perm(keys)[:updates])
			}
			written := writtenBytes(u.Latest().Head) - loaded
			if strategy == "append" {
				appendTime, appendBytes = spent, written
				b.ReportMetric(commits*updates/spent.Seconds(), "append-rows/cpu-s")
				continue
			}
			b.ReportMetric(spent.Seconds()/appendTime.Seconds(), strategy+"-cpu/append")
			b.ReportMetric(float64(written)/float64(appendBytes), strategy+"-bytes/append")
			b.ReportMetric(u.scan(b).Seconds()/cleanScan.Seconds(), strategy+"-scan/clean")
			u.Clock.Advance(time.Minute)
			must(u.keeper.RunOnce(b.Context()))
			b.ReportMetric(u.scan(b).Seconds()/cleanScan.Seconds(), strategy+"-quiet-scan/clean")
		}
	}
}
