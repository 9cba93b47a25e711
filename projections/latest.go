package projections

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"tarn/events"
)

// Latest mirrors the feed in memory. It may be a moment behind.
type Latest struct {
	js     jetstream.JetStream
	logger *slog.Logger

	mu     sync.RWMutex
	values map[string]json.RawMessage
}

// NewLatest returns an empty mirror. Run fills it.
func NewLatest(js jetstream.JetStream, logger *slog.Logger) *Latest {
	return &Latest{js: js, logger: logger, values: map[string]json.RawMessage{}}
}

// Run follows the feed until ctx ends.
func (l *Latest) Run(ctx context.Context) error {
	return outlast(ctx, l.logger, func() error {
		for update, err := range events.SubscribeFeed(ctx, l.js) {
			if err != nil {
				return err
			}
			l.set(update)
		}
		return nil
	})
}

func (l *Latest) set(update events.Update) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(update.Value) == 0 {
		delete(l.values, update.Key)
	} else {
		l.values[update.Key] = update.Value
	}
}

// Get decodes a key's value into value, and reports whether there was one.
func (l *Latest) Get(key string, value any) bool {
	l.mu.RLock()
	data := l.values[key]
	l.mu.RUnlock()
	return data != nil && json.Unmarshal(data, value) == nil
}
