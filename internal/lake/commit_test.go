package lake_test

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/laketest"
)

var series = laketest.Series

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func appendTable(t *testing.T) *laketest.Fixture {
	return laketest.New(t, false, head.Settings{Partitioned: true})
}

// intercepted opens another handle, whose swaps the test can tamper with.
func intercepted(f *laketest.Fixture) (*laketest.Fixture, *laketest.Interceptor) {
	js := &laketest.Interceptor{JetStream: f.JS}
	return f.ReopenOn(laketest.HeadsOn(f.TB, js), f.Folder), js
}

func expectRefusal(f *laketest.Fixture, commit lake.Commit, want error) {
	f.TB.Helper()
	if _, err := f.Commit(f.TB.Context(), commit); !errors.Is(err, want) {
		f.TB.Fatalf("the commit gave %v, want %v", err, want)
	}
}

func compactAll(f *laketest.Fixture) lake.Rewrite {
	s := f.Latest()
	return must(f.PrepareRewrite(f.TB.Context(), s, s.Files(), time.Time{}))
}

func TestAFrozenWriterIsRefusedAfterAnotherCommitsItsRange(t *testing.T) {
	a := appendTable(t)
	frozen := a.Prepare(series(0, 0, 5)...)
	a.Reopen().Append(series(0, 0, 8)...)

	expectRefusal(a, frozen, lake.ErrStale)
	a.Expect(series(0, 0, 8))
	if got := a.Latest().Head.Offsets[0]; got != 8 {
		t.Errorf("the offset is %d, want 8", got)
	}
}

func TestAWriterFrozenJustBeforeItsSwapIsRefused(t *testing.T) {
	b := appendTable(t)
	a, js := intercepted(b)
	js.Intercept(func(send func() error) error {
		b.Append(series(0, 0, 5)...)
		return send()
	})
	expectRefusal(a, a.Prepare(series(0, 0, 5)...), lake.ErrStale)
	b.Expect(series(0, 0, 5))
}

func TestACommitOfOffsetsAloneIsFencedToo(t *testing.T) {
	f := appendTable(t)
	f.Apply(lake.Commit{TopicID: laketest.TopicID, To: map[int32]int64{0: 100}})
	expectRefusal(f, lake.Commit{TopicID: laketest.TopicID, To: map[int32]int64{0: 6}}, lake.ErrStale)
}

func TestCommitsThatCouldRepeatOrRewindAreRefused(t *testing.T) {
	f := appendTable(t)
	f.Append(series(0, 0, 5)...)
	standing := f.Prepare(series(0, 5, 6)...)
	standing.To = standing.From
	rewinding := lake.Commit{TopicID: laketest.TopicID, From: map[int32]int64{0: 5}, To: map[int32]int64{0: 2}}
	for cause, commit := range map[string]lake.Commit{"must move an offset": standing, "back from 5 to 2": rewinding} {
		if _, err := f.Commit(t.Context(), commit); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestAWriterFindsItsOwnCommitAfterALostAnswer(t *testing.T) {
	for name, othersCommits := range map[string]int64{"at once": 0, "after another shard's commits": 3} {
		t.Run(name, func(t *testing.T) {
			other := appendTable(t)
			f, js := intercepted(other)
			js.LoseAnswer(func() {
				for offset := range othersCommits {
					other.Append(series(1, offset, offset+1)...)
				}
			})
			commit := f.Prepare(series(0, 0, 5)...)
			commit.Counters = map[string]int64{"skipped": 2}
			f.Apply(commit)

			f.Expect(series(0, 0, 5), series(1, 0, othersCommits))
			if got := f.Latest().Head.Counters["skipped"]; got != 2 {
				t.Errorf("counted %d skipped, want 2", got)
			}
		})
	}
}

func TestASwapThatArrivesAfterItsRepeatDoesNothing(t *testing.T) {
	f, js := intercepted(appendTable(t))
	var late func() error
	js.Intercept(func(send func() error) error {
		late = send
		return nats.ErrTimeout
	})
	f.Append(series(0, 0, 5)...)
	f.Append(series(0, 5, 6)...)
	if late() == nil {
		t.Error("the late swap was accepted")
	}
	f.Expect(series(0, 0, 6))
}

func TestACommitWhoseOutcomeIsUnknownCanBeRepeated(t *testing.T) {
	f, js := intercepted(appendTable(t))
	commit := f.Prepare(series(0, 0, 5)...)
	ctx, cancel := context.WithCancel(t.Context())
	js.LoseAnswer(cancel)
	if _, err := f.Commit(ctx, commit); !errors.Is(err, head.ErrUnknown) {
		t.Fatalf("got %v, want an unknown outcome", err)
	}
	f.Apply(commit)
	f.Expect(series(0, 0, 5))
}

func TestShardsThatCommitFromOneParentAllSurvive(t *testing.T) {
	const shards, commits = 4, 10
	f := appendTable(t)
	var group sync.WaitGroup
	var want []laketest.Row
	for partition := range int32(shards) {
		want = append(want, series(partition, 0, commits)...)
		shard := f.Reopen()
		group.Go(func() {
			for offset := range int64(commits) {
				if _, err := shard.Commit(t.Context(), shard.Prepare(series(partition, offset, offset+1)...)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	f.Expect(want)
}

func TestACommitAndACompactionFromOneParentBothSurvive(t *testing.T) {
	other := appendTable(t)
	other.Append(series(0, 0, 2)...)
	other.Append(series(0, 2, 4)...)
	f, js := intercepted(other)
	js.Intercept(func(send func() error) error {
		must(other.CommitRewrites(t.Context(), compactAll(other)))
		return send()
	})
	f.Append(series(0, 4, 6)...)
	f.Expect(series(0, 0, 6))
	if files := f.Latest().Head.Files; files != 2 {
		t.Errorf("%d files, want 2", files)
	}
}

func TestOnlyOneOfTwoCompactionsOfTheSameFilesCounts(t *testing.T) {
	a := appendTable(t)
	a.Append(series(0, 0, 2)...)
	a.Append(series(0, 2, 4)...)
	b := a.Reopen()
	first, second := compactAll(a), compactAll(b)
	if won, lost := must(a.CommitRewrites(t.Context(), first)), must(b.CommitRewrites(t.Context(), second)); won != 1 || lost != 0 {
		t.Errorf("applied %d and %d, want 1 and 0", won, lost)
	}
	a.Expect(series(0, 0, 4))
}

func TestOffsetsOutliveCompactionAndExpiry(t *testing.T) {
	f := appendTable(t)
	f.Append(series(0, 0, 3)...)
	f.Append(series(1, 0, 4)...)
	must(f.CommitRewrites(t.Context(), compactAll(f)))
	f.Clock.Advance(8 * 24 * time.Hour)
	if !must(f.ExpireSnapshots(t.Context(), f.Latest())) {
		t.Fatal("nothing expired")
	}

	restarted := f.Reopen()
	restarted.Expect(series(0, 0, 3), series(1, 0, 4))
	if got := restarted.Latest().Head.Offsets; !maps.Equal(got, map[int32]int64{0: 3, 1: 4}) {
		t.Errorf("offsets are %v", got)
	}
	metadata := readMetadata(restarted)
	if len(metadata.Snapshots) != 1 || metadata.Properties["tarn.offsets"] != `{"0":3,"1":4}` {
		t.Errorf("%d snapshots, and properties %v", len(metadata.Snapshots), metadata.Properties)
	}
}

func TestAResetRefusesTheCommitsOfTheEpochBefore(t *testing.T) {
	f := appendTable(t)
	ofOldTopic := f.Prepare(series(1, 0, 2)...)
	f.Append(series(0, 0, 3)...)
	must(f.Reset(t.Context(), 0, "topic-2", nil))
	expectRefusal(f, ofOldTopic, lake.ErrStale)

	f.Append(series(0, 0, 1)...)
	if h := must(f.Reset(t.Context(), 0, "topic-2", nil)); h.Epoch != 1 || h.Offsets[0] != 1 {
		t.Errorf("a repeated reset gave epoch %d and offsets %v", h.Epoch, h.Offsets)
	}
	f.Expect(series(0, 0, 3), series(0, 0, 1))
}

func TestAClosedTableStaysClosed(t *testing.T) {
	f := appendTable(t)
	late := f.Prepare(series(0, 0, 3)...)
	if err := errors.Join(f.Heads.Close(t.Context(), laketest.TableID), f.Heads.Close(t.Context(), "never-made")); err != nil {
		t.Fatal(err)
	}
	expectRefusal(f, late, lake.ErrClosed)
	_, err := lake.Create(t.Context(), f.Heads, f.Folder, laketest.TableID, laketest.Definition(false, head.Settings{}))
	if !errors.Is(err, lake.ErrClosed) {
		t.Errorf("making it again gave %v", err)
	}
	if h := must(f.Heads.Get(t.Context(), "never-made")); !h.Closed {
		t.Error("a table closed before it was made is not closed")
	}
}

func TestCreatingATableAgainKeepsIt(t *testing.T) {
	f := appendTable(t)
	f.Append(series(0, 0, 3)...)
	must(lake.Create(t.Context(), f.Heads, f.Folder, laketest.TableID, laketest.Definition(false, head.Settings{})))
	f.Expect(series(0, 0, 3))
}

func TestOlderSettingsAreIgnored(t *testing.T) {
	f := appendTable(t)
	newer := head.Settings{Revision: 7, Compaction: true}
	version := must(f.Configure(t.Context(), newer)).Version
	for _, settings := range []head.Settings{newer, {Revision: 6, CopyOnWrite: true}} {
		if h := must(f.Configure(t.Context(), settings)); h.Settings != newer || h.Version != version {
			t.Errorf("version %d has %+v", h.Version, h.Settings)
		}
	}
}

func TestPurgeErasesTheFolder(t *testing.T) {
	f := appendTable(t)
	f.Append(series(0, 0, 3)...)
	late := f.Prepare(series(0, 3, 4)...)
	if err := lake.Purge(t.Context(), f.Heads, f.Folder, laketest.TableID); err != nil {
		t.Fatal(err)
	}
	expectRefusal(f, late, lake.ErrClosed)
	if names := f.Names(""); len(names) > 0 {
		t.Errorf("left %v", names)
	}
}
