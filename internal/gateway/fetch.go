package gateway

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxFetchWait cuts long polls short, so that a changed view takes effect soon.
	maxFetchWait = 500 * time.Millisecond
	// retryPause holds back a response that has progress or errors but no records,
	// so that a client cannot spin on them.
	retryPause = 100 * time.Millisecond
	// firstAnswerWait is how long an otherwise empty response waits to learn a new partition's end.
	firstAnswerWait = 2 * time.Second

	maxResponseBytes  = 16 << 20
	maxPartitionBytes = 4 << 20
	maxCursors        = 20_000
	maxPolls          = 256
	cursorIdleTime    = 5 * time.Second
)

// fetcher is a connection's reading state. One client fetch may span many
// brokers, and is answered when the first has records. The other polls go on, and
// later fetches take their results, so a quiet broker never delays a busy one.
type fetcher struct {
	cursors  map[sourcePartition]*cursor // by the client's topic name
	results  chan []*poll
	inFlight int
	served   uint64 // counts deliveries, to take turns
	sweepAt  time.Time
}

// want is one partition of a client's fetch.
type want struct {
	name   string
	cursor *cursor
	answer *kmsg.FetchResponseTopicPartition
}

func (s *session) fetch(ctx context.Context, request *kmsg.FetchRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrFetchResponse()
	if request.SessionEpoch > 0 { // the gateway never grants a fetch session, so every fetch is full
		response.ErrorCode = kerr.FetchSessionIDNotFound.Code
		return response, nil
	}
	wants, refused := s.readWants(request, response)
	if len(s.fetcher.cursors) > maxCursors {
		return nil, fmt.Errorf("a connection may read at most %d partitions", maxCursors)
	}
	budget := min(max(int(request.MaxBytes), 1), maxResponseBytes)
	slices.SortStableFunc(wants, func(a, b want) int { return cmp.Compare(a.cursor.servedAt, b.cursor.servedAt) })
	if err := s.await(ctx, request, wants, budget, refused); err != nil {
		return nil, err
	}

	room := budget
	for _, w := range wants {
		if t, code := s.resolve(w.name); t != w.cursor.topic {
			w.answer.ErrorCode = code // the view changed meanwhile, so what was read no longer counts
		} else if size := len(w.cursor.out); size == 0 || size <= room || room == budget {
			room -= size
			if w.cursor.deliver(w.answer); size > 0 {
				s.fetcher.served++
				w.cursor.servedAt = s.fetcher.served
			}
		}
	}
	s.launch(ctx, wants, budget) // read ahead while the client works
	return response, nil
}

// readWants lays out the response, and finds a cursor for each partition that the client may read.
func (s *session) readWants(request *kmsg.FetchRequest, response *kmsg.FetchResponse) (wants []want, refused bool) {
	f, now, seen := &s.fetcher, time.Now(), repeats{}
	if f.cursors == nil {
		f.cursors, f.results = map[sourcePartition]*cursor{}, make(chan []*poll)
	}
	for _, asked := range request.Topics {
		t, code := s.resolve(asked.Topic)
		answers := make([]kmsg.FetchResponseTopicPartition, len(asked.Partitions))
		for i, p := range asked.Partitions {
			answer := &answers[i]
			answer.Default()
			answer.Partition, answer.HighWatermark, answer.RecordBatches = p.Partition, -1, []byte{}
			if answer.ErrorCode = cmp.Or(code, seen.check(asked.Topic, p.Partition)); answer.ErrorCode != 0 {
				refused = true
				continue
			}
			key, level := sourcePartition{asked.Topic, p.Partition}, isolation(request.IsolationLevel)
			c := f.cursors[key]
			if c == nil || c.topic != t || c.isolation != level || c.start != p.FetchOffset {
				c = newCursor(t, p.Partition, level, p.FetchOffset)
				f.cursors[key] = c
			}
			c.usedAt, c.leaderEpoch, c.maxBytes = now, p.CurrentLeaderEpoch, min(max(int(p.PartitionMaxBytes), 1), maxPartitionBytes)
			wants = append(wants, want{asked.Topic, c, answer})
		}
		response.Topics = append(response.Topics, kmsg.FetchResponseTopic{Topic: asked.Topic, Partitions: answers})
	}
	if now.After(f.sweepAt) {
		f.sweepAt = now.Add(cursorIdleTime)
		maps.DeleteFunc(f.cursors, func(_ sourcePartition, c *cursor) bool { return now.Sub(c.usedAt) > cursorIdleTime })
	}
	return wants, refused
}

// await polls Kafka until there is enough to send, or it is time to answer anyway.
func (s *session) await(ctx context.Context, request *kmsg.FetchRequest, wants []want, budget int, refused bool) error {
	began, longest := time.Now(), min(time.Duration(request.MaxWaitMillis)*time.Millisecond, maxFetchWait)
	timer := time.NewTimer(longest)
	defer timer.Stop()
	for {
		s.collectFinished()
		size, full, news, unheard := 0, false, refused, false
		for _, w := range wants {
			c := w.cursor
			size += len(c.out)
			full, news, unheard = full || c.full(), news || c.hasNews(), unheard || !c.heard
		}
		wait := longest
		switch {
		case full || size >= min(max(int(request.MinBytes), 1), budget):
			return nil
		case size == 0 && news:
			wait = min(wait, retryPause)
		case size == 0 && unheard:
			wait = firstAnswerWait
		}
		s.launch(ctx, wants, budget)
		left := wait - time.Since(began)
		if left <= 0 {
			return nil
		}
		timer.Reset(min(left, retryPause)) // a cursor's pause after an error may end meanwhile
		select {
		case polls := <-s.fetcher.results:
			s.collect(polls)
		case <-timer.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *session) collectFinished() {
	for {
		select {
		case polls := <-s.fetcher.results:
			s.collect(polls)
		default:
			return
		}
	}
}

func (s *session) collect(polls []*poll) {
	s.fetcher.inFlight--
	for _, p := range polls {
		p.cursor.absorb(p)
	}
}

// launch starts polls for the cursors that have room and are not waiting for one.
func (s *session) launch(ctx context.Context, wants []want, budget int) {
	var unread, unfiltered []*poll
	now, held := time.Now(), 0
	for _, w := range wants {
		held += len(w.cursor.out) + w.cursor.restBytes
	}
	for _, w := range wants {
		switch c := w.cursor; {
		case !c.ready(now):
		case c.rest != nil:
			unfiltered = append(unfiltered, c.newPoll())
		case held < 2*budget:
			unread = append(unread, c.newPoll())
		}
	}
	rounds, unrouted := route(unread)
	s.start(ctx, unfiltered, func() { s.filterAll(ctx, unfiltered) })
	s.start(ctx, unrouted, func() { findLeaders(ctx, s.server, unrouted, (*poll).fail) })
	for _, r := range rounds {
		s.start(ctx, r.questions, func() { s.read(ctx, r, budget) })
	}
}

// start runs work in the background. The polls are its own until they come back as a result.
func (s *session) start(ctx context.Context, polls []*poll, work func()) {
	if len(polls) == 0 || s.fetcher.inFlight >= maxPolls {
		return
	}
	s.fetcher.inFlight++
	for _, p := range polls {
		p.cursor.polling, p.cursor.code = true, 0
	}
	results := s.fetcher.results
	s.background.Go(func() {
		defer s.contain()
		work()
		select {
		case results <- polls:
		case <-ctx.Done():
		}
	})
}
