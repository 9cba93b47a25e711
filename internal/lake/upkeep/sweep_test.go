package upkeep_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/laketest"
	"tarn/internal/lake/upkeep"
	"tarn/internal/storage"
)

// sweepFor sweeps now and then every quarter of an hour, each time as a newly started worker.
func sweepFor(f *laketest.Fixture, config upkeep.Config, span time.Duration) {
	for end := f.Clock.Now().Add(span); ; f.Clock.Advance(15 * time.Minute) {
		must(upkeep.New(f.Reopen().Table, config).Sweep(f.TB.Context()))
		if !f.Clock.Now().Before(end) {
			return
		}
	}
}

func exists(f *laketest.Fixture, name string) bool { return slices.Contains(f.Names(""), name) }

// withReplacedFile returns a table whose last commit dropped a day-old file, and the state before that.
func withReplacedFile(t *testing.T) (f *laketest.Fixture, before *lake.State, name string) {
	f, _ = newTable(t, true, head.Settings{Retention: time.Minute, CopyOnWrite: true})
	f.Append(series(0, 0, 3)...)
	f.Clock.Advance(day)
	before = f.Latest()
	f.Delete(0, 0)
	return f, before, before.Files()[0].Name
}

func TestAFileOutlivesItsLastReferenceByTheGracePeriod(t *testing.T) {
	f, before, name := withReplacedFile(t)
	sweepFor(f, upkeep.Config{}, 45*time.Minute)
	laketest.ExpectRows(t, f.RowsAt(before), series(0, 0, 3))
	sweepFor(f, upkeep.Config{}, 15*time.Minute)
	if exists(f, name) {
		t.Error("the file is still there after an hour")
	}
	f.Expect(series(0, 1, 3))
}

func TestAFileOfAKeptSnapshotStays(t *testing.T) {
	f, _ := newTable(t, true, head.Settings{CopyOnWrite: true})
	f.Append(series(0, 0, 3)...)
	before := f.Latest()
	f.Delete(0, 0)
	sweepFor(f, upkeep.Config{}, 4*time.Hour)
	laketest.ExpectRows(t, f.RowsAt(before), series(0, 0, 3))
}

func TestAHeldVersionStaysWholeUntilAGracePeriodAfterItsRelease(t *testing.T) {
	f, before, name := withReplacedFile(t)
	hold := func(versions ...int64) {
		if err := f.Hold(t.Context(), "glue/../1", versions...); err != nil {
			t.Fatal(err)
		}
	}
	hold(before.Head.Version)
	sweepFor(f, upkeep.Config{}, 4*time.Hour)
	hold()
	sweepFor(f, upkeep.Config{}, 45*time.Minute)
	for _, needed := range []string{name, must(storage.Name(f.Folder, before.Head.Metadata)), lake.CopyName(before.Head.Version)} {
		if !exists(f, needed) {
			t.Errorf("%s is gone", needed)
		}
	}
	sweepFor(f, upkeep.Config{}, 15*time.Minute)
	if exists(f, name) {
		t.Error("the file is still there")
	}
}

func TestWhatDeltaRefersToStays(t *testing.T) {
	f, _, name := withReplacedFile(t)
	var keepErr error
	keep := map[string]bool{name: true}
	config := upkeep.Config{Keep: func(_ context.Context, since time.Time) (map[string]bool, error) {
		if want := f.Clock.Now().Add(-time.Hour); !since.Equal(want) {
			t.Errorf("asked since %s, want %s", since, want)
		}
		return keep, keepErr
	}}
	sweepFor(f, config, 4*time.Hour)

	keep, keepErr = nil, laketest.ErrInjected
	if _, err := upkeep.New(f.Table, config).Sweep(t.Context()); !errors.Is(err, keepErr) || !exists(f, name) {
		t.Fatalf("the file is gone, or the sweep gave %v", err)
	}
	keepErr = nil
	if sweepFor(f, config, 0); exists(f, name) {
		t.Error("the file is still there")
	}
}

func TestAPausedWritersFilesGoAndItsCommitIsRefused(t *testing.T) {
	f, _ := newTable(t, false, head.Settings{})
	slow, paused := f.Prepare(series(0, 0, 3)...), f.Prepare(series(1, 0, 3)...)
	sweepFor(f, upkeep.Config{}, 45*time.Minute)
	f.Apply(slow)
	sweepFor(f, upkeep.Config{}, 30*time.Minute)
	if _, err := f.Commit(t.Context(), paused); !errors.Is(err, lake.ErrStale) {
		t.Errorf("got %v", err)
	}
	sweepFor(f, upkeep.Config{}, time.Hour)
	if exists(f, paused.Files[0].Name) {
		t.Error("the file is still there")
	}
	f.Expect(series(0, 0, 3))
}

func TestACommitThatWouldRewriteItsOwnSweptFileIsStale(t *testing.T) {
	f, _ := newTable(t, true, head.Settings{CopyOnWrite: true})
	paused := f.Prepare(series(0, 0, 3)...)
	paused.Deletes = map[int32][]int64{0: {1}}
	sweepFor(f, upkeep.Config{}, 3*time.Hour)
	if _, err := f.Commit(t.Context(), paused); !errors.Is(err, lake.ErrStale) {
		t.Errorf("got %v", err)
	}
}

func TestACommitThatBeatsTheFenceKeepsItsFiles(t *testing.T) {
	f, _ := newTable(t, false, head.Settings{})
	slow := f.Prepare(series(0, 0, 3)...)
	f.Clock.Advance(2 * time.Hour)
	js := &laketest.Interceptor{JetStream: f.JS}
	sweeper := f.ReopenOn(laketest.HeadsOn(t, js), f.Folder)
	js.Intercept(func(send func() error) error {
		f.Apply(slow)
		return send()
	})
	must(upkeep.New(sweeper.Table, upkeep.Config{}).Sweep(t.Context()))
	sweepFor(f, upkeep.Config{}, 2*time.Hour)
	f.Expect(series(0, 0, 3))
}

func TestOnlyTarnsOwnFilesAreSwept(t *testing.T) {
	f, _ := newTable(t, false, head.Settings{})
	foreign := []string{"_delta_log/00000000000000000000.json", "data/theirs.parquet", "notes.tmp"}
	const abandoned = "data/.123.tmp"
	for _, name := range append(foreign, abandoned) {
		if err := f.Folder.Put(t.Context(), name, nil); err != nil {
			t.Fatal(err)
		}
	}
	sweepFor(f, upkeep.Config{}, 3*time.Hour)
	for _, name := range append(foreign, abandoned) {
		if exists(f, name) == (name == abandoned) {
			t.Errorf("wrong for %s", name)
		}
	}
}

func TestNothingIsSweptWhenReferencesCannotBeRead(t *testing.T) {
	f, _, name := withReplacedFile(t)
	sweepFor(f, upkeep.Config{}, 0)
	f.Clock.Advance(2 * time.Hour)
	if err := lake.DeleteFiles(t.Context(), f.Folder, f.Names("_iceberg/metadata/snap-")); err != nil {
		t.Fatal(err)
	}
	if _, err := upkeep.New(f.Table, upkeep.Config{}).Sweep(t.Context()); err == nil || !exists(f, name) {
		t.Errorf("the file is gone, or the sweep gave %v", err)
	}
}
