package head

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// StreamName is the JetStream stream that holds every table's head.
const StreamName = "TARN_HEADS"

const (
	subjectPrefix  = "tarn.head."
	historyPerHead = 8
	requestTimeout = 5 * time.Second
	swapAttempts   = 5
	swapPause      = 20 * time.Millisecond
	closingChange  = "close"
)

// Errors that callers branch on.
var (
	ErrNotFound = errors.New("the table has no head")
	// ErrConflict means that the head had moved, so the swap did not happen and never will.
	ErrConflict = errors.New("the table's head has moved")
	// ErrUnknown means that the swap may have happened, or may yet.
	ErrUnknown = errors.New("the outcome of the commit is unknown")
	// ErrTooLarge means that the schema does not fit in a NATS message.
	ErrTooLarge = errors.New("the table has too many columns for NATS's max_payload")
)

var tableIDPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,128}$`)

// Config shapes the stream when Open has to make it.
type Config struct {
	// Replicas defaults to 1.
	Replicas int
}

// Store reads and swaps heads. It is safe for concurrent use.
type Store struct {
	js     jetstream.JetStream
	config Config
	stream jetstream.Stream
}

// Open makes the stream of heads if it is missing.
func Open(ctx context.Context, js jetstream.JetStream, config Config) (*Store, error) {
	stream, err := ensureStream(ctx, js, config)
	if err != nil {
		return nil, err
	}
	if stream.CachedInfo().Config.AllowDirect {
		return nil, fmt.Errorf("stream %s allows direct gets, which can be stale: turn allow_direct off", StreamName)
	}
	return &Store{js: js, config: config, stream: stream}, nil
}

func ensureStream(ctx context.Context, js jetstream.JetStream, config Config) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, StreamName)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = js.CreateStream(ctx, jetstream.StreamConfig{
			Name:              StreamName,
			Description:       "The head of each Tarn table",
			Subjects:          []string{subjectPrefix + "*"},
			Storage:           jetstream.FileStorage,
			Replicas:          max(config.Replicas, 1),
			MaxMsgsPerSubject: historyPerHead,
			DenyDelete:        true,
			DenyPurge:         true,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", StreamName, err)
	}
	return stream, nil
}

func subjectOf(table string) (string, error) {
	if !tableIDPattern.MatchString(table) {
		return "", fmt.Errorf("%q is not a table id", table)
	}
	return subjectPrefix + table, nil
}

// Get reads a table's head from the stream's leader.
func (s *Store) Get(ctx context.Context, table string) (Head, error) {
	subject, err := subjectOf(table)
	if err != nil {
		return Head{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	message, err := s.stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return Head{}, ErrNotFound
	}
	if err != nil {
		return Head{}, fmt.Errorf("read head: %w", err)
	}
	h, err := Decode(message.Data)
	h.sequence = message.Sequence
	return h, err
}

// Swap stores next if the table's head is still current, which is the zero Head for a table with none.
func (s *Store) Swap(ctx context.Context, current, next Head) (Head, error) {
	subject, err := subjectOf(next.Table)
	if err != nil {
		return Head{}, err
	}
	data, err := next.Encode()
	if err != nil {
		return Head{}, err
	}
	for attempt := 1; ; attempt++ {
		var publishErr error
		if next.sequence, publishErr = s.publish(ctx, subject, data, current.sequence); publishErr == nil {
			return next, nil
		}
		if errors.Is(publishErr, nats.ErrMaxPayload) {
			return Head{}, fmt.Errorf("%w: its head takes %d bytes", ErrTooLarge, len(data))
		}
		// A refusal proves no more than a lost answer does: it may be the refusal of a repeat,
		// and a replicated stream also refuses a sole writer now and then. The head decides.
		found, err := s.Get(ctx, next.Table)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return Head{}, fmt.Errorf("%w: %w", ErrUnknown, err)
		}
		if found.sequence != current.sequence {
			return outcome(found, next)
		}
		if attempt == swapAttempts {
			return Head{}, fmt.Errorf("%w: %w", ErrUnknown, publishErr)
		}
		select {
		case <-time.After(swapPause << attempt):
		case <-ctx.Done():
			return Head{}, fmt.Errorf("%w: %w", ErrUnknown, ctx.Err())
		}
	}
}

// outcome tells from a head that has moved on whether it moved through next.
func outcome(found, next Head) (Head, error) {
	since := int(found.Version - next.Version)
	switch {
	case found.Same(next):
		return found, nil
	case since > 0 && since >= len(found.Changes):
		return Head{}, fmt.Errorf("%w: %d changes have followed it", ErrUnknown, since)
	case since > 0 && found.Changes[len(found.Changes)-1-since] == next.Changes[len(next.Changes)-1]:
		return next, nil
	default:
		return Head{}, ErrConflict
	}
}

func (s *Store) publish(ctx context.Context, subject string, data []byte, expected uint64) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ack, err := s.js.Publish(ctx, subject, data, jetstream.WithExpectLastSequencePerSubject(expected))
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		// NATS may have come back without its data.
		_, ensureErr := ensureStream(ctx, s.js, s.config)
		err = errors.Join(err, ensureErr)
	}
	if err != nil {
		return 0, fmt.Errorf("swap head: %w", err)
	}
	return ack.Sequence, nil
}

// Close ends a table for good: no later change to it succeeds, and it cannot be made, if it has not been.
func (s *Store) Close(ctx context.Context, table string) error {
	for {
		current, err := s.Get(ctx, table)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if current.Closed {
			return nil
		}
		next := current.Next(closingChange)
		next.Table, next.Closed = table, true
		if _, err := s.Swap(ctx, current, next); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}
