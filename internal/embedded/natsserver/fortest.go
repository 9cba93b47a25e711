package natsserver

import (
	"testing"

	"github.com/nats-io/nats.go"
)

// ForTest starts a server that skips fsync and stops when the test ends.
func ForTest(tb testing.TB) *Server {
	tb.Helper()
	s, err := Start(Config{DataDir: tb.TempDir(), NoSync: true})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

// Conn opens a connection that closes when the test ends.
func (s *Server) Conn(tb testing.TB) *nats.Conn {
	tb.Helper()
	conn, err := nats.Connect(s.URL(), nats.Timeout(startTimeout))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(conn.Close)
	return conn
}
