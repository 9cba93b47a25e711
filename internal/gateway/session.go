package gateway

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	loginTimeout       = 10 * time.Second
	maxLoginBytes      = 16 << 10
	idleTimeout        = 10 * time.Minute // as a broker's connections.max.idle.ms
	writeTimeout       = time.Minute
	revocationInterval = 250 * time.Millisecond
	// hangUpGrace lets a last request through, such as leaving a group, after its sender has gone.
	hangUpGrace = time.Second
)

var errRevoked = errors.New("the credentials were revoked or have expired")

// session is one client connection. Requests are handled one at a time, as a
// broker does, so only the goroutine that handles them touches its fields.
type session struct {
	server    *Server
	conn      net.Conn
	host      string
	port      int32
	login     loginStep
	principal Principal // nil until the client has authenticated
	trusted   atomic.Bool
	// closing, once set, ends the connection after the response in hand.
	closing     error
	coordinator coordinator
	fetcher     fetcher
	cut         context.CancelFunc
	background  sync.WaitGroup
}

func (s *Server) serveConn(ctx context.Context, conn net.Conn) {
	s.metrics.connections.Inc()
	defer s.metrics.connections.Dec()
	ctx, cut := context.WithCancel(ctx)
	session := &session{server: s, conn: conn, cut: cut}
	session.host, session.port = s.address(conn)
	if s.config.TLS != nil {
		session.conn = tls.Server(conn, s.config.TLS)
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	defer session.background.Wait()
	defer cut()
	defer session.contain()

	_ = conn.SetDeadline(time.Now().Add(loginTimeout))
	frames := make(chan []byte)
	session.background.Go(func() { session.readFrames(ctx, frames) })
	for frame := range frames {
		if err := session.serve(ctx, frame); err != nil {
			if ctx.Err() == nil {
				s.warn("closed a connection", "client", conn.RemoteAddr().String(), "reason", err)
			}
			return
		}
	}
}

// contain keeps a panic to the connection that caused it.
func (s *session) contain() {
	if cause := recover(); cause != nil {
		s.server.metrics.refused.WithLabelValues("panic").Inc()
		s.server.config.Logger.Error("panic while serving a connection", "cause", cause, "stack", string(debug.Stack()))
		s.cut()
	}
}

// readFrames reads ahead of the handler, so that a client's leaving ends its long poll or join.
func (s *session) readFrames(ctx context.Context, frames chan<- []byte) {
	defer s.cut()
	defer pause(ctx, hangUpGrace)
	defer close(frames)
	reader := bufio.NewReader(s.conn)
	for {
		var header [4]byte
		if _, err := io.ReadFull(reader, header[:]); err != nil {
			return
		}
		size, limit := int64(binary.BigEndian.Uint32(header[:])), s.server.config.MaxRequestBytes
		if !s.trusted.Load() {
			limit = maxLoginBytes
		}
		if size > int64(limit) {
			s.server.metrics.refused.WithLabelValues("request_size").Inc()
			s.server.warn("closed a connection whose request is too large, or is not plain Kafka protocol",
				"client", s.conn.RemoteAddr().String(), "bytes", size, "limit", limit)
			return
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(reader, frame); err != nil {
			return
		}
		select {
		case frames <- frame:
		case <-ctx.Done():
			return
		}
	}
}

var responseBuffers = sync.Pool{New: func() any { return new([]byte) }}

// serve answers one request. An error ends the connection.
func (s *session) serve(ctx context.Context, frame []byte) error {
	if s.principal != nil {
		_ = s.conn.SetReadDeadline(time.Time{}) // a join may wait longer than idleTimeout
	}
	correlation, response, err := s.handle(ctx, frame)
	if err != nil {
		return err
	}
	if s.principal != nil {
		if !s.principal.Active() {
			return errRevoked
		}
		_ = s.conn.SetReadDeadline(time.Now().Add(idleTimeout))
		_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	}
	buffer := responseBuffers.Get().(*[]byte)
	defer responseBuffers.Put(buffer)
	*buffer = appendResponse((*buffer)[:0], correlation, response)
	if _, err := s.conn.Write(*buffer); err != nil {
		s.cut()
		return fmt.Errorf("write: %w", err)
	}
	return s.closing
}

// appendResponse frames a response. A nil one is the empty frame that ends an old SASL exchange.
func appendResponse(dst []byte, correlation int32, response kmsg.Response) []byte {
	dst = kbin.AppendInt32(dst, 0)
	if response != nil {
		dst = kbin.AppendInt32(dst, correlation)
		if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
			dst = append(dst, 0) // no tagged fields
		}
		dst = response.AppendTo(dst)
	}
	binary.BigEndian.PutUint32(dst, uint32(len(dst)-4))
	return dst
}

func (s *session) handle(ctx context.Context, frame []byte) (correlation int32, _ kmsg.Response, _ error) {
	if s.login == awaitingBareToken {
		return 0, nil, s.authenticate(ctx, frame)
	}
	reader := kbin.Reader{Src: frame}
	key, version := kmsg.Key(reader.Int16()), reader.Int16()
	correlation = reader.Int32()
	api, served := apis[key]
	supported := version >= api.minVersion && version <= api.maxVersion
	switch {
	case key == kmsg.ApiVersions && !supported:
		return correlation, s.unsupportedAPIVersions(), nil
	case !served || !supported:
		return 0, nil, fmt.Errorf("version %d of request %d (%s) is not served", version, key, key.Name())
	case s.principal == nil && !api.anonymous:
		return 0, nil, fmt.Errorf("%s came before authentication; clients must use SASL/PLAIN", key.Name())
	case s.principal != nil && !s.principal.Active():
		return 0, nil, errRevoked
	}
	request := key.Request()
	request.SetVersion(version)
	reader.NullableString() // the client's id
	if request.IsFlexible() {
		kmsg.SkipTags(&reader)
	}
	if !reader.Ok() || request.ReadFrom(reader.Src) != nil {
		return 0, nil, fmt.Errorf("a malformed %s request", key.Name())
	}
	s.server.metrics.requests.WithLabelValues(key.Name()).Inc()
	response, err := api.handle(s, ctx, request)
	if err != nil {
		return 0, nil, fmt.Errorf("%s: %w", key.Name(), err)
	}
	response.SetVersion(version)
	return correlation, response, nil
}

// watchRevocation cuts a connection that is idle or waiting when its credentials end.
func (s *session) watchRevocation(ctx context.Context, principal Principal) {
	for ; ctx.Err() == nil; pause(ctx, revocationInterval) {
		if !principal.Active() {
			s.server.metrics.refused.WithLabelValues("revoked").Inc()
			s.cut()
		}
	}
}
