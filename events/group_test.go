package events

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"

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

// appendTogether queues a first append of each message before any is sent, and sets the Sequence of those that are stored.
func appendTogether(t *testing.T, log *Log, messages []*Message) (conflicts int) {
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
		} else if err != nil {
			t.Fatal(err)
		}
	}
	return conflicts
}

func TestABurstIsBatchedAndEachAppendStaysFenced(t *testing.T) {
	js := must(jetstream.New(natsserver.ForTest(t).Conn(t)))
	log, stream := must(OpenLog(t.Context(), js, 1)), must(js.Stream(t.Context(), StreamName))
	ids := 0
	tags := func(from, to int, change domain.Change) (messages []*Message) {
		for i := from; i < to; i++ {
			ids++
			messages = append(messages, &Message{ID: fmt.Sprint(ids), Resource: domain.Ref{Kind: domain.KindTag, Name: fmt.Sprint(i)}, Change: change})
		}
		return messages
	}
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
		conflicts, batched := appendTogether(t, log, c.messages), 0
		for _, m := range c.messages {
			if m.Sequence == 0 {
				continue
			}
			found := must(stream.GetMsg(t.Context(), m.Sequence))
			if id := must(Decode(m.Sequence, found.Data)).ID; id != m.ID {
				t.Fatalf("%s: message %s was given the sequence of %s", c.name, m.ID, id)
			}
			if stored++; found.Header.Get("Nats-Batch-Id") != "" {
				batched++
			}
		}
		if last := must(log.LastSequence(t.Context())); conflicts != c.conflicts || batched != c.batched || last != stored {
			t.Errorf("%s: %d conflicts, %d batched, and %d stored of which %d were acknowledged", c.name, conflicts, batched, last, stored)
		}
	}
}
