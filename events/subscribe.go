package events

import (
	"context"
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
	return read(ctx, js, after, subjects)
}

// Replay yields every command and event after this sequence, as Subscribe does.
func (l *Log) Replay(ctx context.Context, after uint64) iter.Seq2[*Message, error] {
	return read(ctx, l.js, after, nil)
}

func read(ctx context.Context, js jetstream.JetStream, after uint64, subjects []string) iter.Seq2[*Message, error] {
	config := jetstream.OrderedConsumerConfig{
		FilterSubjects: subjects, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
	}
	return func(yield func(*Message, error) bool) {
		err := follow(ctx, js, StreamName, config, func(msg jetstream.Msg, meta *jetstream.MsgMetadata) bool {
			// A start beyond the end of the stream is moved back to its end.
			if meta.Sequence.Stream <= after {
				return true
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
