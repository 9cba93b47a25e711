package gateway

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
)

// sourcePartition is a partition as Kafka names it.
type sourcePartition struct {
	topic     string
	partition int32
}

// question is something to ask of a partition's leader.
type question interface {
	about() (topic, int32)
}

// round is one request to one broker. A source partition appears in it at most
// once: a client may read it through several views, each at its own offset.
type round[Q question] struct {
	cluster   *cluster
	addr      string
	questions []Q
	bySource  map[sourcePartition]Q
}

// route shares questions out, in order, among the leaders last known, and returns those that have none.
func route[Q question](questions []Q) (rounds []*round[Q], unrouted []Q) {
	type broker struct {
		cluster *cluster
		addr    string
	}
	byBroker := map[broker][]*round[Q]{}
	for _, q := range questions {
		t, partition := q.about()
		addr, code := t.cluster.leader(t.source, partition)
		if code != 0 {
			unrouted = append(unrouted, q)
			continue
		}
		leader, source := broker{t.cluster, addr}, sourcePartition{t.source, partition}
		var chosen *round[Q]
		for _, r := range byBroker[leader] {
			if _, taken := r.bySource[source]; !taken {
				chosen = r
				break
			}
		}
		if chosen == nil {
			chosen = &round[Q]{cluster: t.cluster, addr: addr, bySource: map[sourcePartition]Q{}}
			byBroker[leader], rounds = append(byBroker[leader], chosen), append(rounds, chosen)
		}
		chosen.questions, chosen.bySource[source] = append(chosen.questions, q), q
	}
	return rounds, unrouted
}

// byTopic splits the questions into runs that share a source topic, as requests list them.
func (r *round[Q]) byTopic(yield func(source string, run []Q) bool) {
	var sources []string
	runs := map[string][]Q{}
	for _, q := range r.questions {
		t, _ := q.about()
		if runs[t.source] == nil {
			sources = append(sources, t.source)
		}
		runs[t.source] = append(runs[t.source], q)
	}
	for _, source := range sources {
		if !yield(source, runs[source]) {
			return
		}
	}
}

// findLeaders looks up the leaders of unrouted questions, and calls fail for those that still have none.
func findLeaders[Q question](ctx context.Context, s *Server, unrouted []Q, fail func(Q, int16)) {
	topics := make([]topic, len(unrouted))
	for i, q := range unrouted {
		topics[i], _ = q.about()
	}
	sources := s.describeSources(ctx, topics)
	for _, q := range unrouted {
		t, partition := q.about()
		if sources[t.cluster] == nil {
			fail(q, kerr.NotLeaderForPartition.Code)
		} else if _, code := t.cluster.leader(t.source, partition); code != 0 {
			fail(q, code)
		}
	}
}

// lookUp is a question that a broker answers at once, with where its outcome goes.
type lookUp[Asked, Answer any] struct {
	topic     topic
	partition int32
	asked     Asked
	answer    *Answer
	code      *int16 // the answer's error code
}

func (l *lookUp[Asked, Answer]) about() (topic, int32) { return l.topic, l.partition }

// maxParallelRounds bounds the connections that one client's request takes.
const maxParallelRounds = 16

// askLeaders runs ask for each round. What it leaves unanswered is a leader's fault, which clients retry.
func askLeaders[Asked, Answer any](ctx context.Context, s *Server, lookUps []*lookUp[Asked, Answer], ask func(*round[*lookUp[Asked, Answer]]) error) {
	for _, l := range lookUps {
		*l.code = kerr.NotLeaderForPartition.Code
	}
	rounds, unrouted := route(lookUps)
	if len(unrouted) > 0 {
		findLeaders(ctx, s, unrouted, func(l *lookUp[Asked, Answer], code int16) { *l.code = code })
		rounds, _ = route(lookUps)
	}
	var asking sync.WaitGroup
	slots := make(chan struct{}, maxParallelRounds)
	for _, r := range rounds {
		slots <- struct{}{}
		asking.Go(func() {
			defer func() { <-slots }()
			if err := ask(r); err != nil {
				s.warnUpstream(ctx, err)
			}
			for _, l := range r.questions {
				if *l.code != 0 {
					r.cluster.forget(l.topic.source)
				}
			}
		})
	}
	asking.Wait()
}

// repeats notices a request that names a partition twice. Each repeat would need a request of its own.
type repeats map[sourcePartition]bool

func (r repeats) check(name string, partition int32) int16 {
	key := sourcePartition{name, partition}
	if r[key] {
		return kerr.InvalidRequest.Code
	}
	r[key] = true
	return 0
}
