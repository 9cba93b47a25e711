package schemaregistry

import "testing"

// ForTest starts a registry in memory that stops when the test ends.
func ForTest(tb testing.TB) *Server {
	tb.Helper()
	s, err := Start(Config{})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

// Register adds a schema to a subject, or fails the test.
func (s *Server) Register(tb testing.TB, subject string, schema Schema) Version {
	tb.Helper()
	version, err := update(s.store, func(c *catalog) (Version, error) { return c.register(subject, schema) })
	if err != nil {
		tb.Fatal(err)
	}
	return version
}
