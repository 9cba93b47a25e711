package gateway

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *session) offsetCommit(ctx context.Context, request *kmsg.OffsetCommitRequest) (kmsg.Response, error) {
	group, groupCode := s.resolveGroup(request.Group)
	response, upstream := kmsg.NewPtrOffsetCommitResponse(), kmsg.NewPtrOffsetCommitRequest()
	upstream.Group, upstream.Generation, upstream.MemberID, upstream.InstanceID = group, request.Generation, request.MemberID, request.InstanceID
	type pending struct {
		stored sourcePartition
		isView bool
		code   *int16
	}
	var sent []pending
	for _, asked := range request.Topics {
		t, code := s.resolve(asked.Topic)
		code = cmp.Or(groupCode, code)
		answers := make([]kmsg.OffsetCommitResponseTopicPartition, len(asked.Partitions))
		commit := kmsg.OffsetCommitRequestTopic{Topic: t.nameInGroups()}
		for i, p := range asked.Partitions {
			answers[i].Partition, answers[i].ErrorCode = p.Partition, code
			if code == 0 {
				commit.Partitions = append(commit.Partitions,
					kmsg.OffsetCommitRequestTopicPartition{Partition: p.Partition, Offset: p.Offset, LeaderEpoch: p.LeaderEpoch, Metadata: p.Metadata})
				sent = append(sent, pending{sourcePartition{commit.Topic, p.Partition}, t.view != nil, &answers[i].ErrorCode})
			}
		}
		if len(commit.Partitions) > 0 {
			upstream.Topics = append(upstream.Topics, commit)
		}
		response.Topics = append(response.Topics, kmsg.OffsetCommitResponseTopic{Topic: asked.Topic, Partitions: answers})
	}
	if len(sent) == 0 {
		return response, nil
	}
	codes := map[sourcePartition]int16{}
	_, failure := coordinate(ctx, s, group, upstream, func(r *kmsg.OffsetCommitResponse) (moved int16) {
		for _, t := range r.Topics {
			for _, p := range t.Partitions {
				codes[sourcePartition{t.Topic, p.Partition}] = p.ErrorCode
				if p.ErrorCode == kerr.NotCoordinator.Code {
					moved = p.ErrorCode
				}
			}
		}
		return moved
	})
	for _, p := range sent {
		code, answered := codes[p.stored]
		switch {
		case failure != 0 || !answered:
			code = cmp.Or(failure, kerr.UnknownServerError.Code)
		case code == kerr.GroupIDNotFound.Code && request.Version < 9:
			code = kerr.IllegalGeneration.Code // as a broker tells such a client
		case p.isView && code == kerr.UnknownTopicOrPartition.Code:
			code = kerr.CoordinatorLoadInProgress.Code // a worker has yet to make or grow the placeholder; clients retry this
		}
		*p.code = code
	}
	return response, nil
}

// offsetFetch works in the form of version 8 and later, which takes several groups.
func (s *session) offsetFetch(ctx context.Context, request *kmsg.OffsetFetchRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrOffsetFetchResponse()
	if request.Version >= 8 {
		for _, asked := range request.Groups {
			response.Groups = append(response.Groups, s.committed(ctx, asked, request.RequireStable))
		}
		return response, nil
	}
	asked := kmsg.NewOffsetFetchRequestGroup()
	asked.Group = request.Group
	if request.Topics != nil { // nil asks for all
		asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, t := range request.Topics {
		asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	answer := s.committed(ctx, asked, request.RequireStable)
	response.ErrorCode = answer.ErrorCode
	for _, t := range answer.Topics {
		topic := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		response.Topics = append(response.Topics, topic)
	}
	return response, nil
}

func (s *session) committed(ctx context.Context, asked kmsg.OffsetFetchRequestGroup, requireStable bool) kmsg.OffsetFetchResponseGroup {
	stored := s.storedOffsets(ctx, asked, requireStable)
	answer := kmsg.OffsetFetchResponseGroup{Group: asked.Group, ErrorCode: stored.ErrorCode}
	offsets := map[sourcePartition]kmsg.OffsetFetchResponseGroupTopicPartition{}
	for _, t := range stored.Topics {
		if name := nameForClients(t.Topic); asked.Topics == nil && s.nameInGroups(name) == t.Topic {
			answer.Topics = append(answer.Topics, kmsg.OffsetFetchResponseGroupTopic{Topic: name, Partitions: t.Partitions})
		}
		for _, p := range t.Partitions {
			offsets[sourcePartition{t.Topic, p.Partition}] = p
		}
	}
	for _, wanted := range asked.Topics {
		t, code := s.resolve(wanted.Topic)
		topic := kmsg.OffsetFetchResponseGroupTopic{Topic: wanted.Topic}
		for _, partition := range wanted.Partitions {
			p, found := offsets[sourcePartition{t.nameInGroups(), partition}]
			// As on a broker, a topic that does not exist has no offset, and that is no error.
			if !found || p.ErrorCode == kerr.UnknownTopicOrPartition.Code {
				p = kmsg.OffsetFetchResponseGroupTopicPartition{Partition: partition, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: stored.ErrorCode}
			}
			if code == kerr.TopicAuthorizationFailed.Code {
				p.ErrorCode = code
			}
			topic.Partitions = append(topic.Partitions, p)
		}
		answer.Topics = append(answer.Topics, topic)
	}
	return answer
}

// storedOffsets asks the coordinator, in whichever form it takes, and answers in its names.
func (s *session) storedOffsets(ctx context.Context, asked kmsg.OffsetFetchRequestGroup, requireStable bool) kmsg.OffsetFetchResponseGroup {
	group, code := s.resolveGroup(asked.Group)
	if code != 0 {
		return kmsg.OffsetFetchResponseGroup{ErrorCode: code}
	}
	wanted := kmsg.OffsetFetchRequestGroup{Group: group, MemberID: asked.MemberID, MemberEpoch: asked.MemberEpoch}
	upstream := &kmsg.OffsetFetchRequest{Group: group, RequireStable: requireStable}
	for _, named := range asked.Topics {
		if t, code := s.resolve(named.Topic); code == 0 {
			wanted.Topics = append(wanted.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: t.nameInGroups(), Partitions: named.Partitions})
			upstream.Topics = append(upstream.Topics, kmsg.OffsetFetchRequestTopic{Topic: t.nameInGroups(), Partitions: named.Partitions})
		}
	}
	upstream.Groups = []kmsg.OffsetFetchRequestGroup{wanted}
	response, code := coordinate(ctx, s, group, upstream, func(r *kmsg.OffsetFetchResponse) int16 { return onlyGroup(r).ErrorCode })
	if code != 0 {
		return kmsg.OffsetFetchResponseGroup{ErrorCode: code}
	}
	return onlyGroup(response)
}

func onlyGroup(response *kmsg.OffsetFetchResponse) kmsg.OffsetFetchResponseGroup {
	if len(response.Groups) > 0 {
		return response.Groups[0]
	}
	group := kmsg.OffsetFetchResponseGroup{ErrorCode: response.ErrorCode}
	for _, t := range response.Topics {
		topic := kmsg.OffsetFetchResponseGroupTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			topic.Partitions = append(topic.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition(p))
		}
		group.Topics = append(group.Topics, topic)
	}
	return group
}
