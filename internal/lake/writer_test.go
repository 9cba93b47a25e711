package lake_test

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
	"tarn/internal/lake/laketest"
)

func rowsByPartition(f *laketest.Fixture) map[iceberg.Partition]int64 {
	rows := map[iceberg.Partition]int64{}
	for _, file := range f.Reopen().Latest().Files() {
		rows[file.Partition] += file.Rows
	}
	return rows
}

func TestAppendTablesAreSplitByDay(t *testing.T) {
	const day = 24 * int64(time.Hour/time.Microsecond)
	f := appendTable(t)
	rows := series(0, 0, 8)
	for i, micros := range []int64{0, day - 1, day, -1, 1, math.MinInt64, math.MaxInt64} {
		rows[i].Time = time.UnixMicro(micros).UTC()
	}
	rows[7].Time = time.Time{}
	f.Append(rows...)

	f.Expect(rows)
	want := map[iceberg.Partition]int64{
		{Partitioned: true, Value: 0}: 3, {Partitioned: true, Value: 1}: 1, {Partitioned: true, Value: -1}: 1,
		{Partitioned: true, Value: -106751992}: 1, {Partitioned: true, Value: 106751991}: 1, {Partitioned: true, Null: true}: 1,
	}
	if got := rowsByPartition(f); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPartitioningCanBeTurnedOffAndOn(t *testing.T) {
	f := laketest.New(t, true, head.Settings{Partitioned: true})
	f.Append(slices.Concat(series(0, 0, 2), series(3, 0, 3))...)
	must(f.Configure(t.Context(), head.Settings{Revision: 1}))
	f.Append(slices.Concat(series(0, 2, 4), series(3, 3, 5))...)
	f.Delete(3, 0, 4)

	f.Expect(series(0, 0, 4), series(3, 1, 4))
	want := map[iceberg.Partition]int64{{Partitioned: true}: 2, {Partitioned: true, Value: 3}: 3, {}: 4}
	if got := rowsByPartition(f); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestABacklogOverThousandsOfDaysStaysWithinItsMemory(t *testing.T) {
	const days, memory = 5000, 256 << 10
	f := appendTable(t)
	rows := series(0, 0, days)
	for i := range rows {
		rows[i].Time, rows[i].Key = rows[i].Time.AddDate(0, 0, -i), strings.Repeat("k", 100)
	}
	h := f.Latest().Head
	folder := laketest.NewMemoryFolder()
	writer := lake.Attach(f.Heads, folder, laketest.TableID).NewWriter(h, lake.WriterOptions{Memory: memory})
	for chunk := range slices.Chunk(rows, 250) {
		if err := writer.Write(t.Context(), laketest.Batch(h.Schema, chunk...)); err != nil {
			t.Fatal(err)
		}
		if writer.Buffered() > memory {
			t.Fatalf("holds %d bytes", writer.Buffered())
		}
	}
	files := must(writer.Finish(t.Context()))
	if folder.MostUploads() > 2 {
		t.Errorf("%d files were open at once", folder.MostUploads())
	}
	f.Apply(lake.Commit{TopicID: h.TopicID, To: map[int32]int64{0: days}, Files: files})
	if h := f.Latest().Head; h.Files != days || h.Rows != days {
		t.Errorf("%d files with %d rows", h.Files, h.Rows)
	}
}

func TestInterleavedPartitionsKeepTheirOrder(t *testing.T) {
	const partitions, rounds = 5, 12
	f := laketest.New(t, true, head.Settings{Partitioned: true})
	h := f.Latest().Head
	writer := f.NewWriter(h, lake.WriterOptions{Memory: 64 << 10})
	commit := lake.Commit{TopicID: h.TopicID, To: map[int32]int64{}}
	var all []laketest.Row
	for round := range rounds {
		var rows []laketest.Row
		for partition := range int32(partitions) {
			from := commit.To[partition]
			commit.To[partition] += []int64{1, 200, 3}[(round+int(partition))%3]
			rows = append(rows, series(partition, from, commit.To[partition])...)
		}
		// An upload must outlive the call that began it.
		ctx, cancel := context.WithCancel(t.Context())
		if err := writer.Write(ctx, laketest.Batch(h.Schema, rows...)); err != nil {
			t.Fatal(err)
		}
		cancel()
		all = append(all, rows...)
	}
	commit.Files = must(writer.Finish(t.Context()))
	commit.Deletes = map[int32][]int64{2: {400}}
	f.Apply(commit)
	f.Expect(slices.DeleteFunc(all, func(r laketest.Row) bool { return r.Partition == 2 && r.Offset == 400 }))
}

func TestAnUpsertTableRefusesOffsetsOutOfOrder(t *testing.T) {
	f := laketest.New(t, true, head.Settings{})
	h := f.Latest().Head
	writer := f.NewWriter(h, lake.WriterOptions{})
	err := writer.Write(t.Context(), laketest.Batch(h.Schema, slices.Concat(series(0, 5, 6), series(0, 2, 3))...))
	if err == nil || !strings.Contains(err.Error(), "offset 2 of partition 0 comes after offset 5") {
		t.Errorf("got %v", err)
	}
	writer.Abort()
	if names := f.Names(iceberg.DataFolder); len(names) > 0 {
		t.Errorf("left %v", names)
	}
}
