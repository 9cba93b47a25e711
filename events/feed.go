package events

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The feed's stream, and the prefix that makes a key its subject.
const (
	FeedStreamName = "TARN_FEED"
	FeedPrefix     = "tarn.feed."
)

// Feed holds the latest value of figures that change too often for the log,
// such as a table's last commit. Nothing is decided on them.
type Feed struct {
	js jetstream.JetStream
}

// Update is the latest value of one key of the feed.
type Update struct {
	Key string
	// Value is JSON, or empty when the key has been removed.
	Value json.RawMessage
}

// OpenFeed makes the stream if it is missing.
func OpenFeed(ctx context.Context, js jetstream.JetStream, replicas int) (*Feed, error) {
	err := EnsureStream(ctx, js, jetstream.StreamConfig{
		Name:              FeedStreamName,
		Description:       "The latest progress of Tarn's tables and catalogs.",
		Subjects:          []string{FeedPrefix + ">"},
		Replicas:          replicas,
		MaxMsgsPerSubject: 1,
	})
	return &Feed{js: js}, err
}

// Publish replaces a key's value. Keys are made by Tarn from ids, never from users' text.
func (f *Feed) Publish(ctx context.Context, key string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode %s: %w", key, err)
	}
	return f.publish(ctx, key, data)
}

// Remove tells followers that a key has no value any more.
func (f *Feed) Remove(ctx context.Context, key string) error { return f.publish(ctx, key, nil) }

func (f *Feed) publish(ctx context.Context, key string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	msg := &nats.Msg{Subject: FeedPrefix + key, Data: data, Header: nats.Header{"Tarn-Format-Version": {"1"}}}
	if _, err := f.js.PublishMsg(ctx, msg); err != nil {
		return fmt.Errorf("publish %s: %w", key, err)
	}
	return nil
}

// SubscribeFeed yields every key's latest value and then each new one, until ctx
// ends or it yields an error. A slow reader misses values that have been replaced.
func SubscribeFeed(ctx context.Context, js jetstream.JetStream) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		err := follow(ctx, js, FeedStreamName, jetstream.OrderedConsumerConfig{}, func(msg jetstream.Msg, _ *jetstream.MsgMetadata) bool {
			return yield(Update{Key: strings.TrimPrefix(msg.Subject(), FeedPrefix), Value: msg.Data()}, nil)
		})
		if err != nil {
			yield(Update{}, err)
		}
	}
}
