package lake_test

import (
	"slices"
	"testing"
	"time"

	"tarn/internal/column"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/laketest"
)

func underEachStrategy(t *testing.T, test func(*testing.T, *laketest.Fixture)) {
	for name, copyOnWrite := range map[string]bool{"merge on read": false, "copy on write": true} {
		t.Run(name, func(t *testing.T) {
			f := laketest.New(t, true, head.Settings{Partitioned: true, CopyOnWrite: copyOnWrite})
			test(t, f)
			for _, file := range f.Latest().Files() {
				if copyOnWrite && len(file.Deletes) > 0 {
					t.Errorf("%s has delete files", file.Name)
				}
			}
		})
	}
}

func TestAKeyPutTwiceAndDeletedInOneCommitLeavesNoRow(t *testing.T) {
	underEachStrategy(t, func(t *testing.T, f *laketest.Fixture) {
		commit := f.Prepare(series(0, 0, 2)...)
		commit.To[0], commit.Deletes = 3, map[int32][]int64{0: {1, 0}}
		f.Apply(commit)
		f.Expect()
		if files := f.Latest().Head.Files; files != 0 {
			t.Errorf("%d files", files)
		}
	})
}

func TestAKeyPutTwiceAndDeletedInThreeCommitsLeavesNoRow(t *testing.T) {
	underEachStrategy(t, func(_ *testing.T, f *laketest.Fixture) {
		f.Append(series(0, 0, 1)...)
		update := f.Prepare(series(0, 1, 2)...)
		update.Deletes = map[int32][]int64{0: {0}}
		f.Apply(update)
		f.Expect(series(0, 1, 2))
		f.Delete(0, 1)
		f.Expect()
	})
}

func TestDeletesFindTheirRowsAmongGapsAndPartitions(t *testing.T) {
	underEachStrategy(t, func(_ *testing.T, f *laketest.Fixture) {
		commit := f.Prepare(slices.Concat(series(0, 0, 3), series(1, 0, 3), series(0, 10, 13))...)
		commit.Deletes = map[int32][]int64{0: {1}}
		f.Apply(commit)
		f.Reopen().Delete(0, 11, 11, 1, 5, 99)
		f.Expect(series(0, 0, 1), series(0, 2, 3), series(0, 10, 11), series(0, 12, 13), series(1, 0, 3))
	})
}

func TestTruncateSparesTheCommitsOwnRowsAndOtherPartitions(t *testing.T) {
	underEachStrategy(t, func(_ *testing.T, f *laketest.Fixture) {
		f.Append(slices.Concat(series(0, 0, 3), series(1, 0, 3))...)
		f.Delete(0, 1)
		commit := f.Prepare(series(0, 5, 7)...)
		commit.Truncate = []int32{0}
		f.Apply(commit)
		f.Expect(series(0, 5, 7), series(1, 0, 3))

		f.Apply(lake.Commit{TopicID: laketest.TopicID, Truncate: []int32{1}})
		f.Expect(series(0, 5, 7))
	})
}

func TestARowDeletedDuringACompactionStaysGone(t *testing.T) {
	underEachStrategy(t, func(t *testing.T, f *laketest.Fixture) {
		f.Append(series(0, 0, 3)...)
		f.Append(series(0, 3, 4)...)
		f.Append(series(0, 4, 7)...)
		f.Delete(0, 0)
		compactor := f.Reopen()
		planned := compactAll(compactor)
		f.Delete(0, 3, 5)
		f.Append(series(0, 20, 22)...)

		if must(compactor.CommitRewrites(t.Context(), planned)) != 1 {
			t.Fatal("the compaction gave up")
		}
		f.Expect(series(0, 1, 3), series(0, 4, 5), series(0, 6, 7), series(0, 20, 22))
		if files := f.Latest().Head.Files; files != 2 {
			t.Errorf("%d files, want 2", files)
		}
	})
}

func TestADeleteFindsItsRowAfterLosingToACompaction(t *testing.T) {
	underEachStrategy(t, func(t *testing.T, other *laketest.Fixture) {
		other.Append(series(0, 0, 3)...)
		other.Append(series(0, 3, 6)...)
		f, js := intercepted(other)
		js.Intercept(func(send func() error) error {
			must(other.CommitRewrites(t.Context(), compactAll(other)))
			return send()
		})
		f.Delete(0, 4)
		f.Expect(series(0, 0, 4), series(0, 5, 6))
	})
}

func TestACompactionFromBeforeAResetIsDropped(t *testing.T) {
	underEachStrategy(t, func(t *testing.T, f *laketest.Fixture) {
		f.Append(series(0, 0, 3)...)
		planned := compactAll(f)
		must(f.Reset(t.Context(), 0, "topic-2", nil))
		f.Expect()

		again := series(0, 0, 3)
		again[1].Key = "of the new topic"
		f.Append(again...)
		must(f.CommitRewrites(t.Context(), planned))
		f.Expect(again)
	})
}

func TestALogThatIsCutBackLosesTheRowsWhoseOffsetsWillRecur(t *testing.T) {
	underEachStrategy(t, func(t *testing.T, f *laketest.Fixture) {
		f.Append(slices.Concat(series(0, 0, 6), series(1, 0, 6))...)
		f.Append(series(0, 6, 8)...)
		f.Delete(0, 1)
		must(f.Reset(t.Context(), 0, laketest.TopicID, map[int32]int64{0: 4}))
		f.Append(series(0, 4, 6)...)
		f.Delete(0, 4)
		f.Expect(series(0, 0, 1), series(0, 2, 4), series(0, 5, 6), series(1, 0, 6))
	})
}

func TestADataFileKeepsFewDeleteFiles(t *testing.T) {
	const rows, commits, step = 60000, 30, 1500
	f := laketest.New(t, true, head.Settings{})
	f.Append(series(0, 0, rows)...)
	most := 0
	for commit := range int64(commits) {
		offsets := make([]int64, step)
		for i := range offsets {
			offsets[i] = int64(i)*commits + commit
		}
		f.Delete(0, offsets...)
		most = max(most, len(f.Latest().Files()[0].Deletes))
	}
	if most < 2 || most > 3 {
		t.Errorf("up to %d delete files, want 2 or 3", most)
	}
	laketest.ExpectRows(t, f.Reopen().Rows(), series(0, commits*step, rows))
}

func TestOnlyNeighboursCanBeMerged(t *testing.T) {
	f := laketest.New(t, true, head.Settings{})
	for offset := range int64(3) {
		f.Append(series(0, offset, offset+1)...)
	}
	f.Append(series(1, 1, 2)...)
	s := f.Latest()
	for _, files := range [][]lake.File{{s.Files()[0], s.Files()[2]}, {s.Files()[0], s.Files()[3]}} {
		if _, err := f.PrepareRewrite(t.Context(), s, files, time.Time{}); err == nil {
			t.Errorf("merged %s and %s", files[0].Name, files[1].Name)
		}
	}
}

func TestEarlierRowsCanBeReadByOffset(t *testing.T) {
	underEachStrategy(t, func(t *testing.T, f *laketest.Fixture) {
		f.Append(slices.Concat(series(0, 0, 500), series(1, 0, 5), series(0, 600, 900))...)
		f.Delete(0, 2)
		pending := f.Prepare(series(0, 1000, 1005)...).Files

		batch := column.NewBatch(f.Latest().Head.Schema)
		found := must(f.ReadRows(t.Context(), 0, []int64{1002, 2, 3, 550, 899, 4}, pending, batch))
		if !slices.Equal(found, []int64{3, 4, 899, 1002}) {
			t.Errorf("found %v", found)
		}
		laketest.ExpectRows(t, laketest.RowsOf(batch), slices.Concat(series(0, 3, 5), series(0, 899, 900), series(0, 1002, 1003)))
	})
}

func TestAScanCanPickColumnsAndPartitions(t *testing.T) {
	f := laketest.New(t, true, head.Settings{})
	f.Append(slices.Concat(series(0, 0, 2), series(1, 5, 7))...)
	var got []laketest.Row
	options := lake.ScanOptions{Fields: []int{laketest.OffsetField}, Partitions: []int32{1}}
	err := f.Scan(t.Context(), f.Latest(), options, func(batch *column.Batch) error {
		got = append(got, laketest.RowsOf(batch)...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	laketest.ExpectRows(t, got, []laketest.Row{{Offset: 5}, {Offset: 6}})
}
