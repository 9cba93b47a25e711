package events

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	readAheadMessages = 5000
	readAheadBytes    = 8 << 20
	// A silent consumer is replaced after two heartbeats.
	heartbeat        = 2 * time.Second
	consumerLifetime = 30 * time.Second
)

// Subscribe yields the log's messages after this sequence, in order, with no gap
// or repeat, until ctx ends or it yields an error. It reconnects by itself, and
// a slow reader holds up nobody else.
//
// With no subjects it yields every event. See EventSubject, KindSubject and AllCommands.
func Subscribe(ctx context.Context, js jetstream.JetStream, after uint64, subjects ...string) iter.Seq2[*Message, error] {
	if len(subjects) == 0 {
		subjects = []string{AllEvents}
	}
	return read(ctx, js, after, subjects, func(jetstream.Msg, *jetstream.MsgMetadata) error { return nil })
}

// Replay yields every command and event after this sequence, as Subscribe does, but none that NATS has yet to sync.
func (l *Log) Replay(ctx context.Context, after uint64) iter.Seq2[*Message, error] {
	var synced string
	return read(ctx, l.js, after, nil, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) error {
		// The server delivers a batch while it writes it, and stores nothing after it until it is synced.
		if meta.NumPending >= maxBatch {
			return nil
		}
		if batch := msg.Headers().Get(batchIDHeader); batch != "" && batch != synced {
			if err := l.awaitSync(ctx, meta.Sequence.Stream, msg.Data()); err != nil {
				return fmt.Errorf("%w: confirm message %d: %w", ErrUnavailable, meta.Sequence.Stream, err)
			}
			synced = batch
		}
		return nil
	})
}

// awaitSync asks for a delivered message again, which the server answers only between batches.
// A projection that had folded what a power cut then took would pass over the next messages with those sequences.
func (l *Log) awaitSync(ctx context.Context, sequence uint64, delivered []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stored, err := l.stream.GetMsg(ctx, sequence)
	if err == nil && !bytes.Equal(stored.Data, delivered) {
		return errors.New("another has taken its place")
	}
	return err
}

// read yields each message once confirm has passed it.
func read(ctx context.Context, js jetstream.JetStream, after uint64, subjects []string,
	confirm func(jetstream.Msg, *jetstream.MsgMetadata) error,
) iter.Seq2[*Message, error] {
	config := jetstream.OrderedConsumerConfig{
		FilterSubjects: subjects, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
	}
	return func(yield func(*Message, error) bool) {
		err := follow(ctx, js, StreamName, config, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) bool {
			// A start beyond the end of the stream is moved back to its end.
			if meta.Sequence.Stream <= after {
				return true
			}
			if err := confirm(msg, meta); err != nil {
				if ctx.Err() == nil {
					yield(nil, err)
				}
				return false
			}
			message, err := Decode(meta.Sequence.Stream, msg.Data())
			return yield(message, err) && err == nil
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

// follow passes a stream's messages to each until it returns false or ctx ends.
func follow(ctx context.Context, js jetstream.JetStream, stream string, config jetstream.OrderedConsumerConfig,
	each func(jetstream.Msg, *jetstream.MsgMetadata) bool,
) (err error) {
	defer func() {
		if ctx.Err() != nil {
			err = nil
		} else if err != nil {
			err = fmt.Errorf("%w: follow %s: %w", ErrUnavailable, stream, err)
		}
	}()
	config.InactiveThreshold = consumerLifetime
	consumer, err := js.OrderedConsumer(ctx, stream, config)
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessagesWithBytesLimit(readAheadMessages, readAheadBytes), jetstream.PullHeartbeat(heartbeat))
	if err != nil {
		return err
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		msg, err := messages.Next()
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil || !each(msg, meta) {
			return err
		}
	}
}
