package delta_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"tarn/internal/column"
	"tarn/internal/column/columntest"
	"tarn/internal/delta"
	"tarn/internal/delta/deltatest"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/laketest"
	"tarn/internal/lake/upkeep"
	"tarn/internal/storage"
)

type fixture struct {
	*laketest.Fixture
	follower *delta.Follower
	keeper   *upkeep.Keeper
	next     int64
}

func setup(tb testing.TB, upsert bool, settings head.Settings) *fixture {
	settings.RewriteNarrow = true
	f := &fixture{Fixture: laketest.NewIn(tb, laketest.NewMemoryFolder(), upsert, settings)}
	f.follower = delta.NewFollower(f.Table, delta.Config{})
	f.keeper = upkeep.New(f.Table, upkeep.Config{Keep: delta.Keep(f.Folder)})
	return f
}

func (f *fixture) must(_ any, err error) {
	f.TB.Helper()
	if err != nil {
		f.TB.Fatal(err)
	}
}

func (f *fixture) add(rows int64) {
	f.TB.Helper()
	f.next = f.Latest().Head.Offsets[0] + rows
	f.Append(laketest.Series(0, f.next-rows, f.next)...)
}

func (f *fixture) sync() delta.Report {
	f.TB.Helper()
	report, err := f.follower.Sync(f.TB.Context())
	f.must(report, err)
	return report
}

func (f *fixture) addAndSync(commits int) {
	f.TB.Helper()
	for range commits {
		f.add(1)
		f.sync()
	}
}

// followerOn is another process's follower, whose writes fail where fails says so.
func (f *fixture) followerOn(fails func(name string) bool) *delta.Follower {
	return delta.NewFollower(f.ReopenOn(f.Heads, laketest.FaultyFolder{Store: f.Folder, Fails: fails}).Table, delta.Config{})
}

func (f *fixture) restart() { f.follower = f.followerOn(func(string) bool { return false }) }

func (f *fixture) read() *deltatest.Table { return deltatest.Open(f.TB, f.Folder) }

func (f *fixture) evolve(change func(*column.Schema)) {
	f.must(f.ChangeSchema(f.TB.Context(), func(schema column.Schema) (column.Schema, error) {
		change(&schema)
		return schema, nil
	}))
}

func inOrder(rows []columntest.Row) []columntest.Row {
	slices.SortFunc(rows, func(a, b columntest.Row) int { return cmp.Compare(a["$$offset"].(int64), b["$$offset"].(int64)) })
	return rows
}

// expectSameRows compares what Delta and Iceberg hold.
func (f *fixture) expectSameRows() {
	f.TB.Helper()
	var want []columntest.Row
	f.must(nil, f.Scan(f.TB.Context(), f.Latest(), lake.ScanOptions{}, func(batch *column.Batch) error {
		want = append(want, columntest.Rows(batch)...)
		return nil
	}))
	columntest.WantRows(f.TB, inOrder(f.read().Rows()), inOrder(want))
}

func (f *fixture) expectProtocol(want string) {
	f.TB.Helper()
	if got := fmt.Sprint(f.read().Protocol); got != want {
		f.TB.Fatalf("the protocol is %s, want %s", got, want)
	}
}

func TestEachChangeOfFilesIsOneVersion(t *testing.T) {
	t.Parallel()
	f := setup(t, false, head.Settings{})
	for want := range int64(3) {
		if got := f.sync().Version; got != want {
			t.Fatalf("got version %d, want %d", got, want)
		}
		f.expectSameRows()
		f.must(f.Fence(t.Context(), f.Clock.Now().Add(time.Duration(want-10)*time.Hour)))
		if got := f.sync().Version; got != want {
			t.Fatalf("a head with the same files gave version %d", got)
		}
		f.add(5)
		f.add(5)
	}
}

func TestTheProtocolRisesOnlyWhenNeeded(t *testing.T) {
	t.Parallel()
	f := setup(t, true, head.Settings{})
	f.add(10)
	f.evolve(func(s *column.Schema) { s.Fields[1].Kind = column.Long })
	f.sync()
	f.expectProtocol("{1 1 [] []}")

	f.Delete(0, 3, 4)
	f.sync()
	f.expectProtocol("{3 7 [deletionVectors] [deletionVectors]}")
	f.expectSameRows()

	f.evolve(func(s *column.Schema) {
		element := column.Field{ID: s.NextID(), Name: "element", Kind: column.Timestamp}
		s.Fields = append(s.Fields, column.Field{ID: s.NextID(), Name: "times", Kind: column.List, Fields: []column.Field{element}})
	})
	f.Delete(0, 5)
	f.addAndSync(10)
	f.expectProtocol("{3 7 [deletionVectors timestampNtz] [deletionVectors timestampNtz]}")
	f.expectSameRows()
}

func TestTurnedOnLaterItWaitsForDeletesToBeFolded(t *testing.T) {
	t.Parallel()
	f := setup(t, true, head.Settings{})
	f.add(10)
	f.Delete(0, 3)
	f.must(f.Configure(t.Context(), head.Settings{Revision: 1, CopyOnWrite: true, RewriteNarrow: true}))
	if report := f.sync(); !report.Waiting || report.Version != -1 {
		t.Fatalf("got %+v, want to wait", report)
	}
	f.must(f.keeper.RunOnce(t.Context()))
	f.sync()
	f.expectProtocol("{1 1 [] []}")
	f.expectSameRows()
}

func TestACrashAtAnyWriteIsMadeUp(t *testing.T) {
	t.Parallel()
	for _, suffix := range []string{".bin", "10.json", ".checkpoint.parquet", "_last_checkpoint"} {
		f := setup(t, true, head.Settings{})
		f.addAndSync(10)
		f.add(10)
		f.Delete(0, 12)
		crashing := f.followerOn(func(name string) bool { return !strings.HasPrefix(name, "_tarn") && strings.HasSuffix(name, suffix) })
		if _, err := crashing.Sync(t.Context()); !errors.Is(err, laketest.ErrInjected) {
			t.Fatalf("%s: got %v", suffix, err)
		}
		f.read().Rows()
		f.restart()
		if report := f.sync(); report.Version != 10 || len(f.Names("_delta_log/_last_checkpoint")) != 1 {
			t.Fatalf("%s: got %+v and %v", suffix, report, f.Names("_delta_log/"))
		}
		f.expectSameRows()
	}
}

func TestADamagedLogIsRepaired(t *testing.T) {
	t.Parallel()
	const checkpoint, commit = "_delta_log/00000000000000000010.checkpoint.parquet", "_delta_log/00000000000000000011.json"
	for name, damage := range map[string]func(store storage.Store) error{
		"torn checkpoint": func(store storage.Store) error { return store.Put(t.Context(), checkpoint, []byte("PAR1")) },
		"lost checkpoint": func(store storage.Store) error { return store.Delete(t.Context(), checkpoint) },
		"torn commit":     func(store storage.Store) error { return store.Put(t.Context(), commit, []byte(`{"add":`)) },
		"lost commit":     func(store storage.Store) error { return store.Delete(t.Context(), commit) },
	} {
		t.Run(name, func(t *testing.T) {
			f := setup(t, false, head.Settings{})
			f.addAndSync(14)
			f.must(nil, damage(f.Folder))
			if _, err := f.followerOn(func(name string) bool { return strings.HasSuffix(name, ".parquet") }).Sync(t.Context()); err == nil {
				t.Fatal("the repair wrote no checkpoint")
			}
			f.restart()
			f.sync()
			f.expectSameRows()
		})
	}
}

func TestAFollowerThatSleptThroughACleanUpWritesAtTheEnd(t *testing.T) {
	t.Parallel()
	f := setup(t, false, head.Settings{})
	f.addAndSync(1)
	sleeper := f.follower
	f.restart()
	f.addAndSync(25)
	f.Clock.Advance(61 * time.Minute)
	f.sync()
	if names := f.Names("_delta_log/"); slices.Min(names) != "_delta_log/00000000000000000020.checkpoint.parquet" || len(names) != 8 {
		t.Fatalf("after the clean-up the log holds %v", names)
	}
	f.follower = sleeper
	f.add(1)
	if got := f.sync().Version; got != 26 {
		t.Fatalf("the sleeper wrote version %d", got)
	}
	f.expectSameRows()
}

func TestAFollowerThatMissedRowsComingAndGoingStillRemovesThem(t *testing.T) {
	t.Parallel()
	f := setup(t, true, head.Settings{CopyOnWrite: true})
	f.sync()
	first := f.follower
	f.restart()
	f.addAndSync(1)
	f.Delete(0, 0)
	f.follower = first
	f.sync()
	f.expectSameRows()
}

func TestCompactionsAndNewRowsNeverShareAVersion(t *testing.T) {
	t.Parallel()
	f := setup(t, false, head.Settings{Compaction: true})
	f.sync()
	for range 3 {
		for range 12 {
			f.add(1)
		}
		f.must(f.keeper.RunOnce(t.Context()))
		f.add(1)
		f.restart()
		f.sync()
	}
	// A streaming reader takes the adds that change data, and fails on such a remove.
	table := f.read()
	var streamed, rearranged int64
	for version := range table.Version + 1 {
		for _, action := range table.Commit(version) {
			switch {
			case action.Add != nil && action.Add.DataChange:
				streamed++
			case action.Remove != nil && action.Remove.DataChange:
				t.Fatalf("version %d removes data", version)
			case action.Remove != nil:
				rearranged++
			}
		}
	}
	if streamed != f.next || rearranged == 0 {
		t.Fatalf("%d of %d one-row files were streamed, and %d compacted", streamed, f.next, rearranged)
	}
}

func TestTheSweeperSparesWhatAStalledLogRefersTo(t *testing.T) {
	t.Parallel()
	f := setup(t, false, head.Settings{Compaction: true, Retention: time.Minute})
	f.addAndSync(15)
	stalled := f.read()
	pass := func() {
		for range 4 {
			f.must(f.keeper.RunOnce(t.Context()))
			f.Clock.Advance(40 * time.Minute)
			f.must(f.keeper.Sweep(t.Context()))
		}
	}
	pass()
	f.sync()
	f.Clock.Advance(59 * time.Minute)
	f.must(f.keeper.Sweep(t.Context()))
	if rows := stalled.Rows(); len(rows) != 15 {
		t.Fatalf("the old version has %d rows", len(rows))
	}
	pass()
	if left := f.Names("data/"); len(left) != len(f.Latest().Files()) {
		t.Fatalf("after Delta let go, these remain: %v", left)
	}
}

func TestOldDeletionVectorsAreDeleted(t *testing.T) {
	t.Parallel()
	f := setup(t, true, head.Settings{})
	f.add(100)
	for offset := range int64(3) {
		f.Delete(0, offset)
		f.sync()
	}
	for _, want := range []int{3, 1} {
		f.Clock.Advance(40 * time.Minute)
		f.sync()
		if got := f.Names("vectors/"); len(got) != want {
			t.Fatalf("got %v, want %d files", got, want)
		}
	}
	f.expectSameRows()
}

func TestTurningItOffAndOnStartsANewLog(t *testing.T) {
	t.Parallel()
	f := setup(t, true, head.Settings{})
	f.add(10)
	f.Delete(0, 1)
	f.addAndSync(12)
	before := f.read()
	f.must(nil, delta.Remove(t.Context(), f.Folder))
	if left := slices.Concat(f.Names("_delta_log/"), f.Names("vectors/")); len(left) > 0 {
		t.Fatalf("these remain: %v", left)
	}
	f.restart()
	if f.sync().Version != 0 || f.read().ID == before.ID {
		t.Fatal("the new log passes for the old one")
	}
	f.expectSameRows()
}

func TestAnotherProgramsVersions(t *testing.T) {
	t.Parallel()
	f := setup(t, false, head.Settings{})
	f.addAndSync(1)
	write := func(version int, lines string) {
		f.must(nil, f.Folder.Put(t.Context(), fmt.Sprintf("_delta_log/%020d.json", version), []byte(lines)))
	}
	write(1, `{"commitInfo":{"operation":"DELETE"}}`+"\n"+`{"remove":{"path":"`+f.Latest().Files()[0].Name+`","dataChange":true}}`)
	f.addAndSync(1)
	f.expectSameRows()

	write(3, `{"protocol":{"minReaderVersion":2,"minWriterVersion":5}}`)
	f.add(1)
	if _, err := f.follower.Sync(t.Context()); err == nil || !strings.Contains(err.Error(), "another program") {
		t.Fatalf("got %v", err)
	}
}

func TestNamesThatDifferOnlyInCaseAreRefused(t *testing.T) {
	t.Parallel()
	f := setup(t, false, head.Settings{})
	f.evolve(func(s *column.Schema) {
		s.Fields = append(s.Fields, column.Field{ID: s.NextID(), Name: "Key", Kind: column.Int})
	})
	if _, err := f.follower.Sync(t.Context()); err == nil || !strings.Contains(err.Error(), `"Key" from "key"`) {
		t.Fatalf("got %v", err)
	}
}
