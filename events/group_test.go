package events

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/domain"
	"tarn/internal/embedded/natsserver"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func tags(from, to int, change domain.Change) (messages []*Message) {
	for i := from; i < to; i++ {
		messages = append(messages, &Message{ID: rand.Text(), Resource: domain.Ref{Kind: domain.KindTag, Name: fmt.Sprint(i)}, Change: change})
	}
	return messages
}

// appendTogether queues a first append of each message before any is sent, and sets the Sequence of those that are stored.
func appendTogether(t *testing.T, log *Log, messages []*Message) (conflicts, unknown int) {
	group, errs := &grouper{js: log.js, sending: true}, make([]error, len(messages))
	log.bursts = group
	var appends sync.WaitGroup
	for i, m := range messages {
		appends.Go(func() { m.Sequence, errs[i] = log.Append(t.Context(), m, 0) })
	}
	for queued := 0; queued < len(messages); runtime.Gosched() {
		group.mu.Lock()
		queued = len(group.queue)
		group.mu.Unlock()
	}
	group.drain()
	appends.Wait()
	for _, err := range errs {
		if errors.Is(err, ErrConflict) {
			conflicts++
		} else if errors.Is(err, ErrUnavailable) {
			unknown++
		} else if err != nil {
			t.Fatal(err)
		}
	}
	return conflicts, unknown
}

func TestABurstIsBatchedAndEachAppendStaysFenced(t *testing.T) {
	js := must(jetstream.New(natsserver.ForTest(t).Conn(t)))
	log, stream := must(OpenLog(t.Context(), js, 1)), must(js.Stream(t.Context(), StreamName))
	var stored uint64
	for _, c := range []struct {
		name               string
		messages           []*Message
		conflicts, batched int
	}{
		{"a command and an event race for each resource", append(tags(0, 50, domain.DeleteTag{}), tags(0, 50, domain.TagDeleted{})...), 50, 50},
		{"one of many is stale", tags(49, 100, domain.DeleteTag{}), 1, 0},
		{"more than a batch holds", tags(100, 101+maxBatch, domain.DeleteTag{}), 0, maxBatch},
	} {
		conflicts, unknown := appendTogether(t, log, c.messages)
		batched := 0
		for _, m := range c.messages {
			if m.Sequence == 0 {
				continue
			}
			found := must(stream.GetMsg(t.Context(), m.Sequence))
			if id := must(Decode(m.Sequence, found.Data)).ID; id != m.ID {
				t.Fatalf("%s: message %s was given the sequence of %s", c.name, m.ID, id)
			}
			if stored++; found.Header.Get(batchIDHeader) != "" {
				batched++
			}
		}
		if last := must(log.LastSequence(t.Context())); unknown > 0 || conflicts != c.conflicts || batched != c.batched || last != stored {
			t.Errorf("%s: %d unknown, %d conflicts, %d batched, and %d stored of which %d were acknowledged", c.name, unknown, conflicts, batched, last, stored)
		}
	}
}

func TestARefusedBatchGoesOneByOne(t *testing.T) {
	for name, c := range map[string]struct {
		limits server.JSLimitOpts
		before func(*Log, []*Message)
		stored uint64
	}{
		"one id twice": {before: func(_ *Log, m []*Message) { m[1].ID = m[0].ID }, stored: minBatch - 1},
		"an id that is stored": {before: func(log *Log, m []*Message) {
			must(log.Append(t.Context(), &Message{ID: m[0].ID, Resource: domain.Ref{Kind: domain.KindTag, Name: "other"}, Change: m[0].Change}, 0))
		}, stored: minBatch},
		"batches turned off": {before: func(log *Log, _ []*Message) {
			config := log.stream.CachedInfo().Config
			config.AllowAtomicPublish = false
			must(log.js.UpdateStream(t.Context(), config))
		}, stored: minBatch},
		"too many under way": {limits: server.JSLimitOpts{MaxBatchInflightPerStream: 1}, before: func(log *Log, _ []*Message) {
			must(log.js.Conn().RequestMsgWithContext(t.Context(),
				&nats.Msg{Subject: "tarn.evt.tag.x", Header: nats.Header{batchIDHeader: {"open"}, "Nats-Batch-Sequence": {"1"}}}))
		}, stored: minBatch},
		"a lower limit on length": {limits: server.JSLimitOpts{MaxBatchSize: 4}, before: func(*Log, []*Message) {}, stored: minBatch},
	} {
		log := connect(t, startServer(t, &server.Options{JetStreamLimits: c.limits}).ClientURL())
		messages := tags(0, minBatch, domain.DeleteTag{})
		c.before(log, messages)
		if conflicts, unknown := appendTogether(t, log, messages); conflicts+unknown > 0 || must(log.LastSequence(t.Context())) != c.stored {
			t.Errorf("%s: %d conflicts, %d unknown, %d stored", name, conflicts, unknown, must(log.LastSequence(t.Context())))
		}
		for _, m := range messages {
			if id := must(Decode(m.Sequence, must(log.stream.GetMsg(t.Context(), m.Sequence)).Data)).ID; id != m.ID {
				t.Errorf("%s: message %s was given the sequence of %s", name, m.ID, id)
			}
		}
	}
}

func TestABatchThatFillsTheAccountIsNoConflict(t *testing.T) {
	node := startServer(t, &server.Options{})
	log := connect(t, node.ClientURL())
	appendTogether(t, log, tags(100, 100+minBatch, domain.TagDeleted{}))
	allButTheLast := 2*int64(must(log.stream.Info(t.Context())).State.Bytes) - 100
	must(0, node.GlobalAccount().UpdateJetStreamLimits(map[string]server.JetStreamAccountLimits{"": {MaxStore: allButTheLast}}))

	conflicts, unknown := appendTogether(t, log, tags(200, 200+minBatch, domain.TagDeleted{}))
	if stored := must(log.LastSequence(t.Context())) - minBatch; stored != minBatch-1 || unknown != minBatch {
		t.Errorf("%d stored, %d conflicts and %d unknown", stored, conflicts, unknown)
	}
}

// A server that knows no batches stores or refuses each message by itself, and answers for the last alone.
func TestAnAnswerForOneMessageAcknowledgesNoBatch(t *testing.T) {
	conn := natsserver.ForTest(t).Conn(t)
	must(conn.Subscribe(AllEvents, func(msg *nats.Msg) { _ = msg.Respond([]byte(`{"stream":"TARN_LOG","seq":99}`)) }))
	if _, unknown := appendTogether(t, &Log{js: must(jetstream.New(conn))}, tags(0, minBatch, domain.TagDeleted{})); unknown != minBatch {
		t.Errorf("%d of %d are unknown", unknown, minBatch)
	}
}

// afterPowerCut stands in for a stream that has lost what it had delivered.
type afterPowerCut struct {
	jetstream.Stream
	stored *jetstream.RawStreamMsg
	err    error
}

func (s afterPowerCut) GetMsg(context.Context, uint64, ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	return s.stored, s.err
}

func TestReplayHoldsBackABatchThatIsNotConfirmed(t *testing.T) {
	log := connect(t, natsserver.ForTest(t).URL())
	appendTogether(t, log, tags(0, 1, domain.TagDeleted{}))
	appendTogether(t, log, tags(1, 1+minBatch, domain.TagDeleted{}))
	for name, c := range map[string]struct {
		stream jetstream.Stream
		last   uint64
		err    error
	}{
		"kept":     {log.stream, 1 + minBatch, nil},
		"lost":     {afterPowerCut{err: jetstream.ErrMsgNotFound}, 1, ErrUnavailable},
		"replaced": {afterPowerCut{stored: &jetstream.RawStreamMsg{Data: []byte("{}")}}, 1, ErrUnavailable},
	} {
		log.stream = c.stream
		var last uint64
		var failure error
		for message, err := range log.Replay(t.Context(), 0) {
			if failure = err; err == nil {
				if last = message.Sequence; last == 1+minBatch {
					break
				}
			}
		}
		if last != c.last || !errors.Is(failure, c.err) {
			t.Errorf("%s: read to %d, then %v", name, last, failure)
		}
	}
}

func TestAServerThatCannotFenceIsRefused(t *testing.T) {
	for version, old := range map[string]bool{"2.9.10": true, "2.10.29": true, "2.11.0": false, "2.15.3-RC.1": false, "3.0.0": false} {
		if err := checkVersion(version); errors.Is(err, ErrOldServer) != old {
			t.Errorf("%s: %v", version, err)
		}
	}
}
