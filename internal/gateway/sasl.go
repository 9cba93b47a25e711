package gateway

import (
	"context"
	"errors"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type loginStep int

const (
	awaitingHandshake loginStep = iota
	awaitingToken
	awaitingBareToken // after a version 0 handshake, the token comes with no request around it
	loggedIn
)

const mechanism = "PLAIN"

var errCredentials = errors.New("authentication failed: use an API key and its secret, or a service account's name and its token")

func (s *session) saslHandshake(_ context.Context, request *kmsg.SASLHandshakeRequest) (kmsg.Response, error) {
	response := &kmsg.SASLHandshakeResponse{SupportedMechanisms: []string{mechanism}}
	switch {
	case s.login != awaitingHandshake:
		response.ErrorCode, s.closing = kerr.IllegalSaslState.Code, kerr.IllegalSaslState
	case request.Mechanism != mechanism:
		response.ErrorCode, s.closing = kerr.UnsupportedSaslMechanism.Code, kerr.UnsupportedSaslMechanism
	case request.Version == 0:
		s.login = awaitingBareToken
	default:
		s.login = awaitingToken
	}
	return response, nil
}

func (s *session) saslAuthenticate(ctx context.Context, request *kmsg.SASLAuthenticateRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrSASLAuthenticateResponse()
	if s.login != awaitingToken {
		response.ErrorCode, s.closing = kerr.IllegalSaslState.Code, kerr.IllegalSaslState
	} else if s.closing = s.authenticate(ctx, request.SASLAuthBytes); s.closing != nil {
		response.ErrorCode, response.ErrorMessage = kerr.SaslAuthenticationFailed.Code, new(s.closing.Error())
	}
	return response, nil
}

// authenticate checks a token of RFC 4616: an identity to act as, a user name and a password.
func (s *session) authenticate(ctx context.Context, token []byte) error {
	if parts := strings.Split(string(token), "\x00"); len(parts) == 3 && (parts[0] == "" || parts[0] == parts[1]) {
		if principal := s.server.config.Directory.Authenticate(ctx, parts[1], parts[2]); principal != nil {
			s.login, s.principal = loggedIn, principal
			s.trusted.Store(true)
			s.background.Go(func() { s.watchRevocation(ctx, principal) })
			return nil
		}
	}
	s.server.metrics.refused.WithLabelValues("authentication").Inc()
	return errCredentials
}
