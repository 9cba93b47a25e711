package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/events"
	"tarn/internal/service"
)

// publishWindow is how many messages may await their acknowledgement.
const publishWindow = 256

// Load puts a backup into Tarn's streams, which must exist, and be empty or hold what
// an interrupted restore of the same backup left. It writes nothing unless the whole file is sound.
// It leaves the log marked as being restored.
func Load(ctx context.Context, js jetstream.JetStream, file io.ReadSeeker) (Summary, error) {
	log, err := openStream(ctx, js, events.StreamName)
	if err != nil {
		return Summary{}, err
	}
	if err := checkUnused(ctx, log); err != nil {
		return Summary{}, err
	}
	present := log.CachedInfo().State.LastSeq
	summary, err := inspect(ctx, file, log, present)
	if err != nil {
		return summary, err
	}
	if err := service.MarkRestoring(ctx, js, true); err != nil {
		return summary, err
	}
	var pending []jetstream.PubAckFuture
	for m, err := range readArchive(file, &summary.TakenAt) {
		if err != nil {
			return summary, err
		}
		// Positions in the log are part of its content, so each message must land at its own. A head or
		// secret replaces any that is there, which belongs to another point in the log.
		var conditions []jetstream.PublishOpt
		if m.Stream == events.StreamName {
			if m.Sequence <= present {
				continue
			}
			conditions = append(conditions, jetstream.WithExpectLastSequence(m.Sequence-1))
		}
		ack, err := js.PublishMsgAsync(&nats.Msg{Subject: m.Subject, Header: m.Header, Data: m.Data}, conditions...)
		if err != nil {
			return summary, fmt.Errorf("restore %s: %w", m.Subject, err)
		}
		if pending = append(pending, ack); len(pending) == publishWindow {
			if err := await(ctx, pending); err != nil {
				return summary, err
			}
			pending = pending[:0]
		}
	}
	return summary, await(ctx, pending)
}

func await(ctx context.Context, acks []jetstream.PubAckFuture) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for _, ack := range acks {
		select {
		case <-ack.Ok():
		case err := <-ack.Err():
			return fmt.Errorf("restore %s: %w", ack.Msg().Subject, err)
		case <-ctx.Done():
			return fmt.Errorf("restore %s: %w", ack.Msg().Subject, ctx.Err())
		}
	}
	return nil
}

// checkUnused refuses to restore under a running service, which would act on old commands as they arrive.
func checkUnused(ctx context.Context, log jetstream.Stream) error {
	consumers := log.ListConsumers(ctx)
	var reading bool
	for consumer := range consumers.Info() {
		reading = reading || consumer.NumWaiting > 0
	}
	if err := consumers.Err(); err != nil {
		return fmt.Errorf("list the log's readers: %w", err)
	}
	if reading {
		return errors.New("something is reading the log: stop every Tarn service and subscriber first")
	}
	return nil
}

// inspect reads the whole backup, and checks that the messages present in the log are its own, or were added after them by a restore.
func inspect(ctx context.Context, file io.ReadSeeker, log jetstream.Stream, present uint64) (Summary, error) {
	summary := Summary{Messages: map[string]uint64{}}
	var lastShared message
	for m, err := range readArchive(file, &summary.TakenAt) {
		if err != nil {
			return summary, err
		}
		summary.Messages[m.Stream]++
		if m.Stream == events.StreamName && m.Sequence <= present {
			lastShared = m
		}
		if m.Stream != events.StreamName && !slices.Contains(latestValueStreams, m.Stream) {
			return summary, fmt.Errorf("the backup holds stream %s, which this Tarn does not know; upgrade it", m.Stream)
		}
	}
	// Each message has an id of its own, so one that matches vouches for all before it.
	for sequence := max(lastShared.Sequence, 1); sequence <= present; sequence++ {
		stored, err := log.GetMsg(ctx, sequence)
		if err != nil {
			return summary, fmt.Errorf("read message %d of the log: %w", sequence, err)
		}
		ours := bytes.Equal(stored.Data, lastShared.Data)
		if sequence > lastShared.Sequence {
			decoded, err := events.Decode(sequence, stored.Data)
			ours = err == nil && decoded.Actor == actor
		}
		if !ours {
			return summary, errors.New("this NATS already holds a log of Tarn's: restore into an empty one")
		}
	}
	return summary, nil
}
