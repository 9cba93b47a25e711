package lake_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/laketest"
	"tarn/internal/storage"
)

// rollBack makes an earlier head the newest again, as restoring NATS from a backup does.
func rollBack(f *laketest.Fixture, to head.Head) {
	ctx := f.TB.Context()
	must(f.Heads.Swap(ctx, must(f.Heads.Get(ctx, laketest.TableID)), to))
}

func TestATableSurvivesTheLossOfAllNATSData(t *testing.T) {
	f := appendTable(t)
	f.Append(series(0, 0, 3)...)
	restarted := f.ReopenOn(laketest.Heads(t), f.Folder)
	restarted.Append(series(0, 3, 5)...)
	restarted.Expect(series(0, 0, 5))
}

func TestARunningWriterSurvivesTheLossOfTheStream(t *testing.T) {
	f := appendTable(t)
	f.Append(series(0, 0, 3)...)
	commit := f.Prepare(series(0, 3, 5)...)
	if err := f.JS.DeleteStream(t.Context(), head.StreamName); err != nil {
		t.Fatal(err)
	}
	f.Apply(commit)
	f.Expect(series(0, 0, 5))
}

func TestAStartingShardAdoptsACopyThatIsAhead(t *testing.T) {
	f := appendTable(t)
	f.Append(series(0, 0, 3)...)
	backup := f.Latest().Head
	f.Append(series(0, 3, 5)...)
	rollBack(f, backup)
	if got := f.Reopen().Latest().Head.Offsets[0]; got != 5 {
		t.Errorf("resumes at %d, want 5", got)
	}
}

func TestACommitOnARestoredHeadYieldsToTheCopies(t *testing.T) {
	for name, sweep := range map[string]bool{"when its copy clashes": false, "when that copy has been swept": true} {
		t.Run(name, func(t *testing.T) {
			f := appendTable(t)
			backup, sleeper := f.Latest().Head, f.Reopen()
			late := sleeper.Prepare(series(0, 0, 2)...)
			f.Append(series(0, 0, 3)...)
			f.Append(series(0, 3, 5)...)
			if sweep {
				f.Clock.Advance(time.Hour)
				if err := f.Folder.Delete(t.Context(), lake.CopyName(backup.Version+1)); err != nil {
					t.Fatal(err)
				}
			}
			rollBack(f, backup)
			expectRefusal(sleeper, late, lake.ErrStale)
			sleeper.Expect(series(0, 0, 5))
		})
	}
}

func TestACrashBeforeTheCopyRepeatsNothingAndIsMadeUp(t *testing.T) {
	f := appendTable(t)
	crashing := f.ReopenOn(f.Heads, laketest.FaultyFolder{Store: f.Folder, Fails: func(name string) bool {
		return strings.HasPrefix(name, lake.Folder)
	}})
	crashing.Append(series(0, 0, 3)...)
	if _, err := crashing.State(t.Context()); !errors.Is(err, laketest.ErrInjected) {
		t.Errorf("a follower was given a head that has no copy: %v", err)
	}

	h := f.Reopen().Latest().Head
	if h.Offsets[0] != 3 || !slices.Contains(f.Names(lake.Folder), lake.CopyName(h.Version)) {
		t.Errorf("offsets %v, copies %v", h.Offsets, f.Names(lake.Folder))
	}
	f.Expect(series(0, 0, 3))
}

func TestAnotherTablesFolderIsRefused(t *testing.T) {
	f := appendTable(t)
	_, err := lake.Create(t.Context(), f.Heads, f.Folder, "table-2", laketest.Definition(false, head.Settings{}))
	if !storage.NeedsOperator(err) {
		t.Errorf("got %v", err)
	}
}

func TestAnAdoptedHeadTakesTheSettingsOfARestoredLog(t *testing.T) {
	f := appendTable(t)
	backup := f.Latest().Head
	must(f.Configure(t.Context(), head.Settings{Revision: 90}))
	rollBack(f, backup)
	restored := head.Settings{Revision: 7, Compaction: true}
	if got := must(f.Reopen().Configure(t.Context(), restored)).Settings; got != restored {
		t.Errorf("got %+v", got)
	}
}

func TestAnEmptiedFolderNeedsAnOperator(t *testing.T) {
	f := appendTable(t)
	if _, err := lake.Open(t.Context(), f.Heads, laketest.NewMemoryFolder(), laketest.TableID); !storage.NeedsOperator(err) {
		t.Errorf("got %v", err)
	}
}
