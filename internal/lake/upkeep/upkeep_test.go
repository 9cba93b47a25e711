package upkeep_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tarn/internal/column"
	"tarn/internal/lake/head"
	"tarn/internal/lake/laketest"
	"tarn/internal/lake/upkeep"
)

const day = 24 * time.Hour

var series = laketest.Series

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newTable(t *testing.T, upsert bool, settings head.Settings) (*laketest.Fixture, func() upkeep.Report) {
	f := laketest.NewIn(t, laketest.NewMemoryFolder(), upsert, settings)
	keeper := upkeep.New(f.Table, upkeep.Config{})
	return f, func() upkeep.Report { return must(keeper.RunOnce(t.Context())) }
}

func deletedRows(f *laketest.Fixture) (rows int64) {
	for _, file := range f.Latest().Files() {
		rows += file.DeletedRows()
	}
	return rows
}

func TestOneRowCommitsLeaveFewFilesAndAreRewrittenAFewTimes(t *testing.T) {
	const commits = 500
	f, runOnce := newTable(t, false, head.Settings{Partitioned: true, Compaction: true})
	var most, rewrittenRows int64
	for offset := range int64(commits) {
		f.Append(series(0, offset, offset+1)...)
		if runOnce().Rewrites > 0 {
			files := f.Latest().Files()
			rewrittenRows += files[len(files)-1].Rows
		}
		most = max(most, f.Latest().Head.Files)
	}
	f.Expect(series(0, 0, commits))
	if most > 24 || rewrittenRows > 2*commits {
		t.Errorf("up to %d files, and %d rows rewritten", most, rewrittenRows)
	}
}

func TestWithCompactionOffFilesAreLeftAlone(t *testing.T) {
	f, runOnce := newTable(t, true, head.Settings{})
	for offset := int64(0); offset < 40; offset += 4 {
		f.Append(series(0, offset, offset+4)...)
	}
	f.Delete(0, 0, 1, 2)
	f.Clock.Advance(day)
	if report := runOnce(); report.Rewrites != 0 {
		t.Errorf("got %+v", report)
	}
}

func TestAPartitionThatGoesQuietIsMergedOnce(t *testing.T) {
	f, runOnce := newTable(t, false, head.Settings{Partitioned: true, Compaction: true})
	for offset := range int64(3) {
		f.Append(series(0, 10*offset, 10*offset+10)...)
	}
	if runOnce().Rewrites != 0 {
		t.Error("three new files were merged")
	}
	f.Clock.Advance(2 * time.Hour)
	runOnce()
	f.Append(series(0, 30, 31)...)
	f.Clock.Advance(2 * time.Hour)
	if runOnce().Rewrites != 0 || f.Latest().Head.Files != 2 {
		t.Errorf("one late row caused a rewrite, or left other than 2 files: %d", f.Latest().Head.Files)
	}
	f.Expect(series(0, 0, 31))
}

func TestSteadyUpdatesLeaveLittleForAScanToSkip(t *testing.T) {
	const keys, commits, updates = 2000, 60, 60
	f, runOnce := newTable(t, true, head.Settings{Partitioned: true, Compaction: true})
	rows := series(0, 0, keys)
	f.Append(rows...)
	random := rand.New(rand.NewPCG(1, 1))
	for next := int64(keys); next < keys+commits*updates; next += updates {
		fresh := series(0, next, next+updates)
		commit := f.Prepare(fresh...)
		commit.Deletes = map[int32][]int64{}
		for _, row := range fresh {
			key := random.IntN(keys)
			commit.Deletes[0], rows[key] = append(commit.Deletes[0], rows[key].Offset), row
		}
		f.Apply(commit)
		runOnce()
		if files, deleted := f.Latest().Head.Files, deletedRows(f); files > 20 || deleted > keys/2 {
			t.Fatalf("%d files with %d deleted rows", files, deleted)
		}
	}
	f.Clock.Advance(time.Minute)
	runOnce()
	if deleted := deletedRows(f); deleted > keys/19 {
		t.Errorf("%d deleted rows are left once updates have stopped", deleted)
	}
	f.Expect(rows)
}

func TestSwitchingToCopyOnWriteFoldsAllDeletes(t *testing.T) {
	f, runOnce := newTable(t, true, head.Settings{})
	f.Append(series(0, 0, 100)...)
	f.Delete(0, 99)
	must(f.Configure(t.Context(), head.Settings{Revision: 1, CopyOnWrite: true}))
	runOnce()
	if deletedRows(f) != 0 {
		t.Error("a delete file is left")
	}
	f.Expect(series(0, 0, 99))
}

func TestNarrowFilesAreRewrittenOnlyWhenAskedFor(t *testing.T) {
	f, runOnce := newTable(t, false, head.Settings{})
	f.Append(series(0, 0, 3)...)
	must(f.ChangeSchema(t.Context(), func(s column.Schema) (column.Schema, error) {
		s.Fields[1].Kind = column.Long
		return s, nil
	}))
	f.Append(series(0, 3, 6)...)
	if runOnce().Rewrites != 0 {
		t.Error("rewrote a file with Delta off")
	}
	must(f.Configure(t.Context(), head.Settings{Revision: 1, RewriteNarrow: true}))
	if report, s := runOnce(), f.Latest(); report.Rewrites != 1 || slices.ContainsFunc(s.Files(), s.Narrow) {
		t.Errorf("got %+v and %v", report, s.Files())
	}
	f.Expect(series(0, 0, 6))
}

func TestDataRetentionRemovesRowsByTheirRecordsTime(t *testing.T) {
	for name, upsert := range map[string]bool{"append": false, "upsert": true} {
		t.Run(name, func(t *testing.T) {
			f, runOnce := newTable(t, upsert, head.Settings{Partitioned: true, DataRetention: 30 * day})
			rows := series(0, 0, 4)
			for i, age := range []time.Duration{40 * day, 29 * day, 0} {
				rows[i].Time = f.Clock.Now().Add(-age).UTC().Truncate(time.Microsecond)
			}
			rows[3].Time = time.Time{}
			f.Append(rows...)

			runOnce()
			f.Expect(rows[1:])
			if runOnce().Rewrites != 0 {
				t.Error("a second pass found work")
			}
			f.Clock.Advance(2*day + time.Second)
			runOnce()
			f.Expect(rows[2:])
			f.Clock.Advance(100 * day)
			runOnce()
			f.Expect(rows[3:])
		})
	}
}

func TestAQuietTableSettles(t *testing.T) {
	f, runOnce := newTable(t, false, head.Settings{Compaction: true, Retention: day})
	f.Append(series(0, 0, 1)...)
	f.Append(series(0, 1, 2)...)
	pass := func() {
		for range 12 {
			f.Clock.Advance(8 * time.Hour)
			runOnce()
		}
	}
	pass()
	version := f.Latest().Head.Version
	pass()
	if later := f.Latest().Head.Version; later != version {
		t.Errorf("the head moved from %d to %d", version, later)
	}
	if data, copies := f.Names("data/"), f.Names("_tarn/heads/"); len(data) != 1 || len(copies) != 1 {
		t.Errorf("left %v and %v", data, copies)
	}
	f.Expect(series(0, 0, 2))
}
