package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"tarn/internal/record"
	"tarn/internal/viewsql"
)

const (
	// badRecordPause spaces out attempts at a record that failed, or whose registry is down.
	badRecordPause = time.Second
	// parallelBytes is the size from which a partition is worth a goroutine of its own.
	parallelBytes = 64 << 10
)

func (s *session) filterAll(ctx context.Context, polls []*poll) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, p := range polls {
		switch {
		case p.rest == nil:
		case len(polls) > 1 && len(p.rest.Batches()) >= parallelBytes:
			running.Go(func() {
				defer s.contain()
				s.filter(ctx, p)
			})
		default:
			s.filter(ctx, p)
		}
	}
}

// filter applies the view to what Kafka sent, until that ends, fails or fills the client's limit.
func (s *session) filter(ctx context.Context, p *poll) {
	view, answer := p.topic.view, p.rest
	f := filtering{server: s.server, view: view, evaluator: view.evaluator(), poll: p}
	p.rest, p.restBytes = nil, 0
	for chunk, err := range answer.Chunks() {
		if err != nil {
			s.server.warn("a view's source is corrupt", "vcluster", view.VCluster, "view", view.Name, "error", err)
			p.code, p.retryAt = kerr.CorruptMessage.Code, time.Now().Add(badRecordPause)
		}
		if err != nil || !f.apply(ctx, chunk.Records) {
			break
		}
		p.next, p.epoch = chunk.To, -1
		if answer.Done() {
			_, p.epoch = answer.End()
		} else if len(f.writer.out) >= p.maxBytes {
			p.rest, p.restBytes = answer, len(answer.Batches())
			break
		}
	}
	p.out = f.writer.finish()
	view.evaluators.Put(f.evaluator)
	for outcome, count := range f.counts {
		if count > 0 {
			s.server.metrics.records.WithLabelValues(view.VCluster, view.Name, outcomeNames[outcome]).Add(float64(count))
		}
	}
}

const (
	kept = iota
	filteredOut
	dropped
	failed
)

var outcomeNames = [...]string{kept: "kept", filteredOut: "filtered", dropped: "dropped", failed: "failed"}

type filtering struct {
	server    *Server
	view      *View
	evaluator *viewsql.Evaluator
	poll      *poll
	writer    batchWriter
	counts    [len(outcomeNames)]int
}

// apply reports false if it stopped at a record, which is then the next to read.
func (f *filtering) apply(ctx context.Context, records []record.Record) bool {
	p := f.poll
	for i := range records {
		r := &records[i]
		if len(f.writer.out) >= maxResponseBytes { // columns can be far larger than their source
			p.next, p.epoch = r.Offset, r.LeaderEpoch
			return false
		}
		switch keep, err := f.evaluator.Apply(ctx, r); {
		case keep:
			f.counts[kept]++
			f.writer.add(r)
			p.end = r.Offset + 1
		case err == nil:
			f.counts[filteredOut]++
		case viewsql.IsRecordError(err) && !f.view.FailFetch:
			if f.counts[dropped]++; f.counts[dropped] == 1 {
				f.warn("a view dropped a record", r, err)
			}
		default:
			p.next, p.epoch, p.retryAt = r.Offset, r.LeaderEpoch, time.Now().Add(badRecordPause)
			if viewsql.IsRecordError(err) {
				// Of the errors that fit, this is the one that no client quietly retries.
				p.code = kerr.InvalidRecord.Code
				f.counts[failed]++
			}
			f.warn("a view is stopped at a record", r, err)
			return false
		}
	}
	return true
}

func (f *filtering) warn(message string, r *record.Record, cause error) {
	f.server.warn(message, "vcluster", f.view.VCluster, "view", f.view.Name, "partition", r.Partition, "offset", r.Offset, "cause", cause)
}
