package kafkabroker

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// ForTest starts a broker in memory that stops when the test ends. Options that
// turn on TLS or SASL need Start, which also takes the client's side of them.
func ForTest(tb testing.TB, opts ...kfake.Opt) *Broker {
	tb.Helper()
	b, err := Start(Config{Options: opts})
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(b.Close)
	return b
}

// Client opens a client that closes when the test ends.
func (b *Broker) Client(tb testing.TB, opts ...kgo.Opt) *kgo.Client {
	tb.Helper()
	client, err := b.newClient(opts...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(client.Close)
	return client
}
