package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *session) joinGroup(ctx context.Context, request *kmsg.JoinGroupRequest) (kmsg.Response, error) {
	refusal := func(code int16) (kmsg.Response, error) {
		return &kmsg.JoinGroupResponse{ErrorCode: code, Generation: -1, MemberID: request.MemberID, Protocol: new("")}, nil
	}
	group, code := s.resolveGroup(request.Group)
	if code != 0 {
		return refusal(code)
	}
	upstream := &kmsg.JoinGroupRequest{
		Group: group, MemberID: request.MemberID, InstanceID: request.InstanceID, ProtocolType: consumerProtocol, Reason: request.Reason,
		SessionTimeoutMillis: request.SessionTimeoutMillis, RebalanceTimeoutMillis: request.RebalanceTimeoutMillis,
	}
	if request.Version == 0 {
		upstream.RebalanceTimeoutMillis = request.SessionTimeoutMillis
	}
	for _, protocol := range request.Protocols {
		subscription := renameSubscription(protocol.Metadata, s.nameInGroups)
		if subscription == nil || request.ProtocolType != consumerProtocol {
			return refusal(kerr.InconsistentGroupProtocol.Code)
		}
		upstream.Protocols = append(upstream.Protocols, kmsg.JoinGroupRequestProtocol{Name: protocol.Name, Metadata: subscription})
	}
	codeOf := func(r *kmsg.JoinGroupResponse) int16 { return r.ErrorCode }
	response, code := coordinate(ctx, s, group, upstream, codeOf)
	if code == 0 && response.ErrorCode == kerr.MemberIDRequired.Code && request.Version < 4 {
		upstream.MemberID = response.MemberID // the client is too old to take this step itself
		response, code = coordinate(ctx, s, group, upstream, codeOf)
	}
	if code != 0 {
		return refusal(code)
	}
	for i, member := range response.Members {
		subscription := renameSubscription(member.ProtocolMetadata, nameForClients)
		if member.MemberID != response.MemberID {
			subscription = s.withoutForbidden(subscription)
		}
		response.Members[i].ProtocolMetadata = subscription
	}
	if request.Version < 7 {
		response.Protocol = cmp.Or(response.Protocol, new(""))
	}
	return response, nil
}

func (s *session) syncGroup(ctx context.Context, request *kmsg.SyncGroupRequest) (kmsg.Response, error) {
	group, code := s.resolveGroup(request.Group)
	if code != 0 {
		return &kmsg.SyncGroupResponse{ErrorCode: code}, nil
	}
	upstream := &kmsg.SyncGroupRequest{Group: group, Generation: request.Generation, MemberID: request.MemberID, InstanceID: request.InstanceID}
	for _, member := range request.GroupAssignment {
		upstream.GroupAssignment = append(upstream.GroupAssignment,
			kmsg.SyncGroupRequestGroupAssignment{MemberID: member.MemberID, MemberAssignment: renameAssignment(member.MemberAssignment, s.nameInGroups)})
	}
	response, code := coordinate(ctx, s, group, upstream, func(r *kmsg.SyncGroupResponse) int16 { return r.ErrorCode })
	if code != 0 {
		return &kmsg.SyncGroupResponse{ErrorCode: code}, nil
	}
	response.MemberAssignment = renameAssignment(response.MemberAssignment, nameForClients)
	return response, nil
}

func (s *session) heartbeat(ctx context.Context, request *kmsg.HeartbeatRequest) (kmsg.Response, error) {
	group, code := s.resolveGroup(request.Group)
	if code == 0 {
		upstream := &kmsg.HeartbeatRequest{Group: group, Generation: request.Generation, MemberID: request.MemberID, InstanceID: request.InstanceID}
		var response *kmsg.HeartbeatResponse
		if response, code = coordinate(ctx, s, group, upstream, func(r *kmsg.HeartbeatResponse) int16 { return r.ErrorCode }); code == 0 {
			return response, nil
		}
	}
	return &kmsg.HeartbeatResponse{ErrorCode: code}, nil
}

func (s *session) leaveGroup(ctx context.Context, request *kmsg.LeaveGroupRequest) (kmsg.Response, error) {
	group, code := s.resolveGroup(request.Group)
	if code != 0 {
		return &kmsg.LeaveGroupResponse{ErrorCode: code}, nil
	}
	upstream := &kmsg.LeaveGroupRequest{Group: group}
	if request.Version < 3 {
		request.Members = []kmsg.LeaveGroupRequestMember{{MemberID: request.MemberID}}
	}
	for _, member := range request.Members {
		upstream.MemberID = member.MemberID // for a broker that takes one member only
		upstream.Members = append(upstream.Members, kmsg.LeaveGroupRequestMember{MemberID: member.MemberID, InstanceID: member.InstanceID, Reason: member.Reason})
	}
	response, code := coordinate(ctx, s, group, upstream, func(r *kmsg.LeaveGroupResponse) int16 { return r.ErrorCode })
	if code != 0 {
		return &kmsg.LeaveGroupResponse{ErrorCode: code}, nil
	}
	if request.Version < 3 && len(response.Members) == 1 {
		response.ErrorCode = cmp.Or(response.ErrorCode, response.Members[0].ErrorCode)
	}
	return response, nil
}

// consumerGroupHeartbeat serves the protocol in which the broker assigns (KIP-848).
// Assignments name topics by id, and a view's id is its placeholder's, so they need no change.
func (s *session) consumerGroupHeartbeat(ctx context.Context, request *kmsg.ConsumerGroupHeartbeatRequest) (kmsg.Response, error) {
	group, code := s.resolveGroup(request.Group)
	switch {
	case code != 0:
		return &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: code}, nil
	case request.SubscribedTopicRegex != nil && *request.SubscribedTopicRegex != "":
		return &kmsg.ConsumerGroupHeartbeatResponse{
			ErrorCode:    kerr.InvalidRegularExpression.Code,
			ErrorMessage: new("A Tarn gateway does not match patterns on the broker: name the topics, or use group.protocol=classic."),
		}, nil
	}
	upstream := &kmsg.ConsumerGroupHeartbeatRequest{
		Group: group, MemberID: request.MemberID, MemberEpoch: request.MemberEpoch, InstanceID: request.InstanceID, RackID: request.RackID,
		RebalanceTimeoutMillis: request.RebalanceTimeoutMillis, ServerAssignor: request.ServerAssignor,
		SubscribedTopicNames: request.SubscribedTopicNames, SubscribedTopicRegex: request.SubscribedTopicRegex, Topics: request.Topics,
	}
	if request.Version == 0 && request.MemberID == "" {
		upstream.MemberID = rand.Text() // from version 1 on, the sender picks it
	}
	for i, name := range upstream.SubscribedTopicNames {
		upstream.SubscribedTopicNames[i] = s.nameInGroups(name)
	}
	for i := range upstream.Topics {
		upstream.Topics[i].UnknownTags = kmsg.Tags{}
	}
	response, code := coordinate(ctx, s, group, upstream, func(r *kmsg.ConsumerGroupHeartbeatResponse) int16 { return r.ErrorCode })
	if code != 0 {
		return &kmsg.ConsumerGroupHeartbeatResponse{ErrorCode: code}, nil
	}
	if response.ErrorMessage != nil {
		response.ErrorMessage = new(strings.ReplaceAll(*response.ErrorMessage, group, request.Group))
	}
	return response, nil
}
