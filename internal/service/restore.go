package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"

	"github.com/nats-io/nats.go/jetstream"

	"tarn/events"
	"tarn/internal/config"
)

// restoreMark is in the log's metadata from the start of a restore to its end. Half a log
// shows ended jobs as open and old settings as current, so no service may act on it.
const restoreMark = "tarn.restoring"

// OpenForRestore is Open without the wait for a restore to finish.
func OpenForRestore(ctx context.Context, flags config.Shared, logger *slog.Logger) (*Core, error) {
	return open(ctx, flags, logger, true)
}

// CheckRestored fails while a restore is running, or after one that was interrupted.
func CheckRestored(ctx context.Context, js jetstream.JetStream) error {
	log, err := js.Stream(ctx, events.StreamName)
	if err != nil {
		return fmt.Errorf("open stream %s: %w", events.StreamName, err)
	}
	if log.CachedInfo().Config.Metadata[restoreMark] != "" {
		return errors.New("a restore has not finished: if it has stopped, run tarn restore again")
	}
	return nil
}

// MarkRestoring sets or clears what CheckRestored looks for.
func MarkRestoring(ctx context.Context, js jetstream.JetStream, restoring bool) error {
	log, err := js.Stream(ctx, events.StreamName)
	if err != nil {
		return fmt.Errorf("open stream %s: %w", events.StreamName, err)
	}
	settings, metadata := log.CachedInfo().Config, map[string]string{restoreMark: "true"}
	if maps.Copy(metadata, settings.Metadata); !restoring {
		delete(metadata, restoreMark)
	}
	settings.Metadata = metadata
	if _, err := js.UpdateStream(ctx, settings); err != nil {
		return fmt.Errorf("mark the restore in stream %s: %w", events.StreamName, err)
	}
	return nil
}
