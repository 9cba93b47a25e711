package gateway

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// coordinator is the broker of the group that a connection last used.
type coordinator struct{ group, addr string }

func (s *session) findCoordinator(_ context.Context, request *kmsg.FindCoordinatorRequest) (kmsg.Response, error) {
	response := &kmsg.FindCoordinatorResponse{NodeID: -1, Port: -1}
	if request.CoordinatorType != 0 {
		response.ErrorCode, response.ErrorMessage = kerr.TransactionalIDAuthorizationFailed.Code, new(refusalMessage)
	} else if _, response.ErrorCode = s.resolveGroup(request.CoordinatorKey); response.ErrorCode == 0 {
		response.NodeID, response.Host, response.Port = nodeID, s.host, s.port
	}
	return response, nil
}

// coordinate sends a request to a group's real coordinator, and follows it once
// if it has moved. It returns either a response or an error code.
func coordinate[Response kmsg.Response](ctx context.Context, s *session, group string, request kmsg.Request, codeOf func(Response) int16) (Response, int16) {
	var none Response
	for range 2 {
		if s.coordinator.group != group {
			addr, code := s.server.lookUpCoordinator(ctx, group)
			if code != 0 {
				return none, code
			}
			s.coordinator = coordinator{group, addr}
		}
		response, err := s.server.main.send(ctx, s.coordinator.addr, request)
		if err != nil {
			s.coordinator = coordinator{}
			s.server.warnUpstream(ctx, err)
			break
		}
		if code := codeOf(response.(Response)); code != kerr.NotCoordinator.Code && code != kerr.CoordinatorNotAvailable.Code {
			return response.(Response), 0
		}
		s.coordinator = coordinator{}
	}
	return none, kerr.CoordinatorNotAvailable.Code
}

func (s *Server) lookUpCoordinator(ctx context.Context, group string) (string, int16) {
	limited, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	response, err := (&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{group}}).RequestWith(limited, s.main.shared)
	if err != nil || len(response.Coordinators) != 1 {
		s.warnUpstream(ctx, fmt.Errorf("find a coordinator: %w", cmp.Or(err, error(kerr.CoordinatorNotAvailable))))
		return "", kerr.CoordinatorNotAvailable.Code
	}
	found := response.Coordinators[0]
	return brokerAddr(found.Host, found.Port), found.ErrorCode
}
