package gateway

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *session) listGroups(ctx context.Context, request *kmsg.ListGroupsRequest) (kmsg.Response, error) {
	limited, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	all, err := (&kmsg.ListGroupsRequest{StatesFilter: request.StatesFilter}).RequestWith(limited, s.server.main.shared)
	if err != nil {
		s.server.warnUpstream(ctx, err)
		return &kmsg.ListGroupsResponse{ErrorCode: kerr.CoordinatorNotAvailable.Code}, nil
	}
	response := &kmsg.ListGroupsResponse{ErrorCode: all.ErrorCode}
	for _, g := range all.Groups {
		name := strings.TrimPrefix(g.Group, s.principal.GroupPrefix())
		if stored, code := s.resolveGroup(name); code == 0 && stored == g.Group {
			response.Groups = append(response.Groups, kmsg.ListGroupsResponseGroup{Group: name, ProtocolType: g.ProtocolType, GroupState: g.GroupState})
		}
	}
	return response, nil
}

func (s *session) describeGroups(ctx context.Context, request *kmsg.DescribeGroupsRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrDescribeGroupsResponse()
	for _, name := range request.Groups {
		response.Groups = append(response.Groups, s.describeGroup(ctx, name))
	}
	return response, nil
}

func (s *session) describeGroup(ctx context.Context, name string) kmsg.DescribeGroupsResponseGroup {
	shown := kmsg.NewDescribeGroupsResponseGroup()
	shown.Group = name
	var group string
	if group, shown.ErrorCode = s.resolveGroup(name); shown.ErrorCode != 0 {
		return shown
	}
	var described kmsg.DescribeGroupsResponseGroup
	_, shown.ErrorCode = coordinate(ctx, s, group, &kmsg.DescribeGroupsRequest{Groups: []string{group}}, func(r *kmsg.DescribeGroupsResponse) int16 {
		if len(r.Groups) != 1 {
			return kerr.CoordinatorNotAvailable.Code
		}
		described = r.Groups[0]
		return described.ErrorCode
	})
	if shown.ErrorCode != 0 {
		return shown
	}
	shown.ErrorCode, shown.State, shown.ProtocolType, shown.Protocol = described.ErrorCode, described.State, described.ProtocolType, described.Protocol
	for _, m := range described.Members {
		member := kmsg.DescribeGroupsResponseGroupMember{MemberID: m.MemberID, InstanceID: m.InstanceID, ClientID: m.ClientID}
		// A member that reads Kafka directly may have topics that this client must not learn of.
		hidden := described.ProtocolType != consumerProtocol
		rename := func(stored string) string {
			name := nameForClients(stored)
			_, code := s.resolve(name)
			hidden = hidden || code != 0
			return name
		}
		subscription, assignment := renameSubscription(m.ProtocolMetadata, rename), renameAssignment(m.MemberAssignment, rename)
		if !hidden {
			member.ProtocolMetadata, member.MemberAssignment = subscription, assignment
		}
		shown.Members = append(shown.Members, member)
	}
	return shown
}
