package head_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/internal/lake/head"
	"tarn/internal/lake/laketest"
)

func next(current head.Head, change string) head.Head {
	h := current.Next(change)
	h.Table = "t"
	return h
}

func advance(t *testing.T, heads *head.Store, change string) head.Head {
	t.Helper()
	current, err := heads.Get(t.Context(), "t")
	if err != nil && !errors.Is(err, head.ErrNotFound) {
		t.Fatal(err)
	}
	h, err := heads.Swap(t.Context(), current, next(current, change))
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestOneOfRacingSwapsWins(t *testing.T) {
	heads := laketest.Heads(t)
	current := advance(t, heads, "create")
	var winners atomic.Int32
	var group sync.WaitGroup
	for _, change := range strings.Fields("a b c d e f g h") {
		group.Go(func() {
			switch _, err := heads.Swap(t.Context(), current, next(current, change)); {
			case err == nil:
				winners.Add(1)
			case !errors.Is(err, head.ErrConflict):
				t.Error(err)
			}
		})
	}
	group.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d winners", winners.Load())
	}
}

func TestALostAnswerIsUnknownOnlyOnceTheHeadHasForgotten(t *testing.T) {
	for later, want := range map[int]error{0: nil, 31: nil, 32: head.ErrUnknown} {
		js := &laketest.Interceptor{JetStream: laketest.JetStream(t)}
		heads := laketest.HeadsOn(t, js)
		current := advance(t, heads, "create")
		js.LoseAnswer(func() {
			for range later {
				advance(t, heads, "other")
			}
		})
		if _, err := heads.Swap(t.Context(), current, next(current, "mine")); !errors.Is(err, want) {
			t.Errorf("after %d later changes: got %v, want %v", later, err, want)
		}
	}
}

func TestALostRequestThatAnotherOvertookIsAConflict(t *testing.T) {
	js := &laketest.Interceptor{JetStream: laketest.JetStream(t)}
	heads := laketest.HeadsOn(t, js)
	current := advance(t, heads, "create")
	js.Intercept(func(func() error) error {
		advance(t, heads, "other")
		advance(t, heads, "another")
		return nats.ErrTimeout
	})
	if _, err := heads.Swap(t.Context(), current, next(current, "mine")); !errors.Is(err, head.ErrConflict) {
		t.Errorf("got %v", err)
	}
}

func TestReadsGoToTheLeader(t *testing.T) {
	js := laketest.JetStream(t)
	laketest.HeadsOn(t, js)
	stream, err := js.Stream(t.Context(), head.StreamName)
	if err != nil {
		t.Fatal(err)
	}
	config := stream.CachedInfo().Config
	if config.AllowDirect {
		t.Fatal("the stream allows direct gets")
	}
	config.AllowDirect = true
	if _, err := js.UpdateStream(t.Context(), config); err != nil {
		t.Fatal(err)
	}
	if _, err := head.Open(t.Context(), js, head.Config{}); err == nil {
		t.Error("opened a stream whose reads can be stale")
	}
}

func TestANewerFormatIsRefusedByName(t *testing.T) {
	js := laketest.JetStream(t)
	heads := laketest.HeadsOn(t, js)
	if _, err := js.Publish(t.Context(), "tarn.head.t", []byte(`{"offsets":"other","format":2}`), jetstream.WithExpectStream(head.StreamName)); err != nil {
		t.Fatal(err)
	}
	if _, err := heads.Get(t.Context(), "t"); !errors.Is(err, head.ErrNewerFormat) || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func TestATableIDCannotReachOtherSubjects(t *testing.T) {
	heads := laketest.Heads(t)
	advance(t, heads, "create")
	for _, id := range []string{"*", ">", "a.b", "", "a b"} {
		if _, err := heads.Get(t.Context(), id); err == nil || errors.Is(err, head.ErrNotFound) {
			t.Errorf("%q gave %v", id, err)
		}
	}
}

func TestAHeadTooLargeForNATSIsRefusedAtOnce(t *testing.T) {
	huge := next(head.Head{}, "create")
	huge.TopicID = strings.Repeat("x", 9<<20)
	if _, err := laketest.Heads(t).Swap(t.Context(), head.Head{}, huge); !errors.Is(err, head.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func TestWatchStartsAtTheNewestHeadAndFollows(t *testing.T) {
	heads := laketest.Heads(t)
	advance(t, heads, "create")
	advance(t, heads, "commit")
	ctx, cancel := context.WithCancel(t.Context())
	var versions []int64
	err := heads.Watch(ctx, "", func(h head.Head) {
		if versions = append(versions, h.Version); len(versions) == 1 {
			advance(t, heads, "later")
		} else {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) || len(versions) != 2 || versions[0] != 2 || versions[1] != 3 {
		t.Errorf("saw %v, then %v", versions, err)
	}
}

func TestRewritingDominatesOnlyWhileItIsLargeAndRecent(t *testing.T) {
	h := head.Head{Settings: head.Settings{CopyOnWrite: true}}
	for _, phase := range []struct {
		ingested, rewritten int64
		want                bool
	}{{1 << 10, 1 << 20, false}, {1 << 20, 100 << 20, true}, {50 << 20, 100 << 20, false}} {
		for range 20 {
			h.Work.AddCommit(phase.ingested, phase.rewritten)
		}
		if h.RewritingDominates() != phase.want {
			t.Errorf("wrong for %+v", phase)
		}
	}
}
