package events

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Errors of an append.
var (
	// ErrConflict means that the resource has a later message than the one expected.
	ErrConflict = errors.New("the resource changed meanwhile")
	// ErrTooLarge means that the message is over the NATS server's limit, 1 MiB by default.
	ErrTooLarge = errors.New("the change is too large for the log")
	// ErrUnavailable means that the log did not answer. An append may still have been stored.
	ErrUnavailable = errors.New("the log is unavailable")
)

// ErrOldServer means that NATS would ignore the condition that each append carries.
var ErrOldServer = errors.New("NATS 2.11 or later is needed")

const requestTimeout = 5 * time.Second

// Log appends to the stream.
type Log struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	// bursts is nil unless the stream has one replica, and takes atomic batches.
	bursts *grouper
}

// OpenLog makes the stream if it is missing.
func OpenLog(ctx context.Context, js jetstream.JetStream, replicas int) (*Log, error) {
	if err := checkVersion(js.Conn().ConnectedServerVersion()); err != nil {
		return nil, err
	}
	err := EnsureStream(ctx, js, jetstream.StreamConfig{
		Name:               StreamName,
		Description:        "Tarn's commands and events. Never trim it.",
		Subjects:           []string{AllCommands, AllEvents},
		Replicas:           replicas,
		DenyDelete:         true,
		DenyPurge:          true,
		AllowAtomicPublish: replicas == 1,
	})
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, StreamName)
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", StreamName, err)
	}
	log := &Log{js: js, stream: stream}
	if config := stream.CachedInfo().Config; config.Replicas == 1 && config.AllowAtomicPublish {
		log.bursts = &grouper{js: js}
	}
	return log, nil
}

// checkVersion refuses a server that checks an append against its own subject alone, and not the resource's other one.
func checkVersion(version string) error {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err == nil && major == 2 && minor < 11 {
		return fmt.Errorf("%w, and this server is %s", ErrOldServer, version)
	}
	return nil
}

// EnsureStream makes a stream if it is missing, and leaves one that exists as its operator has it.
func EnsureStream(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) error {
	_, err := js.CreateStream(ctx, config)
	if err != nil && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return fmt.Errorf("create stream %s: %w", config.Name, err)
	}
	return nil
}

// JetStream returns the connection that the log is on.
func (l *Log) JetStream() jetstream.JetStream { return l.js }

// Append stores a message, provided that expected is the sequence of its
// resource's last command or event, or 0 if it has none. Sending a stored
// message again gives either its sequence or ErrConflict.
func (l *Log) Append(ctx context.Context, m *Message, expected uint64) (uint64, error) {
	// JSON would change such a name, and part the message from its subject.
	if m.Resource.Name == "" || !utf8.ValidString(m.Resource.Name) {
		return 0, fmt.Errorf("resource name %q is empty or not UTF-8", m.Resource.Name)
	}
	data, err := Encode(m)
	if err != nil {
		return 0, err
	}
	msg := &nats.Msg{Subject: EventSubject(m.Resource), Data: data, Header: nats.Header{
		jetstream.ExpectedLastSubjSeqHeader:     {strconv.FormatUint(expected, 10)},
		jetstream.ExpectedLastSubjSeqSubjHeader: {subject("*", m.Resource)},
	}}
	if m.IsCommand() {
		msg.Subject = subject("cmd", m.Resource)
		// One idempotency key can give commands for two resources the same id.
		msg.Header.Set(jetstream.MsgIDHeader, m.ID)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var sequence uint64
	if l.bursts != nil && len(data) <= maxBatchedBytes {
		sequence, err = l.bursts.publish(ctx, msg)
	} else {
		sequence, err = publish(ctx, l.js, msg)
	}
	switch {
	case err == nil:
		return sequence, nil
	case IsWrongSequence(err):
		return 0, ErrConflict
	case errors.Is(err, nats.ErrMaxPayload):
		return 0, ErrTooLarge
	default:
		return 0, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
}

// IsWrongSequence reports whether JetStream refused a write's expectation.
// A replicated stream has a second code, for a write that is still in flight.
func IsWrongSequence(err error) bool {
	apiErr, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (apiErr.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence ||
		apiErr.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}

// LastSequence asks the stream's leader for the end of the log.
func (l *Log) LastSequence(ctx context.Context) (uint64, error) {
	if !l.js.Conn().IsConnected() {
		return 0, fmt.Errorf("%w: not connected to NATS", ErrUnavailable)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := l.js.Stream(ctx, StreamName)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	info := stream.CachedInfo()
	// With no leader a follower answers, and it may be behind.
	if info.Cluster != nil && info.Cluster.Leader == "" && info.Config.Replicas > 1 {
		return 0, fmt.Errorf("%w: its stream has no leader", ErrUnavailable)
	}
	return info.State.LastSeq, nil
}

// History yields the stored messages after this sequence that match one subject, and then ends.
func (l *Log) History(ctx context.Context, after uint64, subject string) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		stream, err := l.js.Stream(ctx, StreamName)
		for err == nil {
			var stored *jetstream.RawStreamMsg
			if stored, err = stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subject)); err == nil {
				message, err := Decode(stored.Sequence, stored.Data)
				if after = stored.Sequence; !yield(message, err) || err != nil {
					return
				}
			}
		}
		if !errors.Is(err, jetstream.ErrMsgNotFound) {
			yield(nil, fmt.Errorf("%w: %w", ErrUnavailable, err))
		}
	}
}
