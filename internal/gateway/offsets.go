package gateway

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// consumerReplicaID marks a request as a consumer's. A replica's would see uncommitted records.
const consumerReplicaID = -1

// isolation keeps a client's isolation level to the two that exist.
func isolation(level int8) int8 { return min(max(level, 0), 1) }

type offsetLookUp = lookUp[kmsg.ListOffsetsRequestTopicPartition, kmsg.ListOffsetsResponseTopicPartition]

// listOffsets answers with the source's offsets. A consumer that seeks to one
// then gets the view's first record from there on.
func (s *session) listOffsets(ctx context.Context, request *kmsg.ListOffsetsRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrListOffsetsResponse()
	var lookUps []*offsetLookUp
	seen := repeats{}
	for _, asked := range request.Topics {
		t, code := s.resolve(asked.Topic)
		answers := make([]kmsg.ListOffsetsResponseTopicPartition, len(asked.Partitions))
		for i, p := range asked.Partitions {
			answer := &answers[i]
			answer.Default()
			answer.Partition, answer.ErrorCode = p.Partition, cmp.Or(code, seen.check(asked.Topic, p.Partition))
			if answer.ErrorCode == 0 {
				p.UnknownTags = kmsg.Tags{}
				lookUps = append(lookUps, &offsetLookUp{t, p.Partition, p, answer, &answer.ErrorCode})
			}
		}
		response.Topics = append(response.Topics, kmsg.ListOffsetsResponseTopic{Topic: asked.Topic, Partitions: answers})
	}
	askLeaders(ctx, s.server, lookUps, func(r *round[*offsetLookUp]) error {
		upstream := &kmsg.ListOffsetsRequest{ReplicaID: consumerReplicaID, IsolationLevel: isolation(request.IsolationLevel)}
		for source, run := range r.byTopic {
			upstream.Topics = append(upstream.Topics, kmsg.ListOffsetsRequestTopic{Topic: source, Partitions: askedOf(run)})
		}
		answered, err := r.cluster.send(ctx, r.addr, upstream)
		if err != nil {
			return err
		}
		for _, t := range answered.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range t.Partitions {
				if l := r.bySource[sourcePartition{t.Topic, p.Partition}]; l != nil {
					*l.answer, l.answer.UnknownTags = p, kmsg.Tags{}
				}
			}
		}
		return nil
	})
	return response, nil
}

type epochLookUp = lookUp[kmsg.OffsetForLeaderEpochRequestTopicPartition, kmsg.OffsetForLeaderEpochResponseTopicPartition]

func (s *session) offsetForLeaderEpoch(ctx context.Context, request *kmsg.OffsetForLeaderEpochRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrOffsetForLeaderEpochResponse()
	var lookUps []*epochLookUp
	seen := repeats{}
	for _, asked := range request.Topics {
		t, code := s.resolve(asked.Topic)
		answers := make([]kmsg.OffsetForLeaderEpochResponseTopicPartition, len(asked.Partitions))
		for i, p := range asked.Partitions {
			answer := &answers[i]
			answer.Default()
			answer.Partition, answer.ErrorCode = p.Partition, cmp.Or(code, seen.check(asked.Topic, p.Partition))
			if answer.ErrorCode == 0 {
				p.UnknownTags = kmsg.Tags{}
				lookUps = append(lookUps, &epochLookUp{t, p.Partition, p, answer, &answer.ErrorCode})
			}
		}
		response.Topics = append(response.Topics, kmsg.OffsetForLeaderEpochResponseTopic{Topic: asked.Topic, Partitions: answers})
	}
	askLeaders(ctx, s.server, lookUps, func(r *round[*epochLookUp]) error {
		upstream := &kmsg.OffsetForLeaderEpochRequest{ReplicaID: consumerReplicaID}
		for source, run := range r.byTopic {
			upstream.Topics = append(upstream.Topics, kmsg.OffsetForLeaderEpochRequestTopic{Topic: source, Partitions: askedOf(run)})
		}
		answered, err := r.cluster.send(ctx, r.addr, upstream)
		if err != nil {
			return err
		}
		for _, t := range answered.(*kmsg.OffsetForLeaderEpochResponse).Topics {
			for _, p := range t.Partitions {
				if l := r.bySource[sourcePartition{t.Topic, p.Partition}]; l != nil {
					*l.answer, l.answer.UnknownTags = p, kmsg.Tags{}
				}
			}
		}
		return nil
	})
	return response, nil
}

func askedOf[Asked, Answer any](lookUps []*lookUp[Asked, Answer]) []Asked {
	asked := make([]Asked, len(lookUps))
	for i, l := range lookUps {
		asked[i] = l.asked
	}
	return asked
}
