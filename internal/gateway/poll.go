package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/internal/fetch"
)

// poll is one step of a cursor, taken in the background on a copy of its state.
type poll struct {
	cursor *cursor // not to be touched in the background
	reading
	progress
}

func (p *poll) about() (topic, int32) { return p.topic, p.partition }

func (p *poll) fail(code int16) { p.code, p.retryAt = code, time.Now().Add(retryPause) }

// read makes one fetch of one broker, and filters what it returns.
func (s *session) read(ctx context.Context, r *round[*poll], budget int) {
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.IsolationLevel = consumerReplicaID, r.questions[0].isolation
	request.MinBytes, request.MaxBytes = 1, int32(budget)
	if !slices.ContainsFunc(r.questions, func(p *poll) bool { return !p.heard }) {
		request.MaxWaitMillis = int32(maxFetchWait.Milliseconds())
	}
	for source, run := range r.byTopic {
		asked := kmsg.FetchRequestTopic{Topic: source}
		for _, p := range run {
			partition := kmsg.NewFetchRequestTopicPartition()
			partition.Partition, partition.FetchOffset = p.partition, p.next
			partition.CurrentLeaderEpoch, partition.PartitionMaxBytes = p.leaderEpoch, int32(p.maxBytes)
			asked.Partitions = append(asked.Partitions, partition)
			p.code = kerr.NotLeaderForPartition.Code // unless the broker answers for it
		}
		request.Topics = append(request.Topics, asked)
	}
	if response, err := r.cluster.send(ctx, r.addr, request); err != nil {
		s.server.warnUpstream(ctx, err)
	} else {
		for _, t := range response.(*kmsg.FetchResponse).Topics {
			for i := range t.Partitions {
				if p := r.bySource[sourcePartition{t.Topic, t.Partitions[i].Partition}]; p != nil {
					p.receive(&t.Partitions[i])
				}
			}
		}
	}
	for _, p := range r.questions {
		if p.code != 0 {
			r.cluster.forget(p.topic.source)
			p.fail(p.code)
		}
	}
	s.filterAll(ctx, r.questions)
}

func (p *poll) receive(partition *kmsg.FetchResponseTopicPartition) {
	if p.code = partition.ErrorCode; p.code != 0 {
		return
	}
	p.heard, p.highWatermark, p.lastStable, p.logStart = true, partition.HighWatermark, partition.LastStableOffset, partition.LogStartOffset
	switch answer := fetch.NewAnswer(partition, p.next); {
	case answer == nil:
	case p.topic.view != nil:
		p.rest = answer
	default:
		p.next, p.epoch = answer.End()
		p.out, p.end, p.aborted = slices.Clip(answer.Batches()), p.next, partition.AbortedTransactions
	}
}
