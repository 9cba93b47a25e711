// Package backup copies what Tarn keeps in NATS to a file and back: the log, the tables' heads and the sealed secrets.
package backup

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"tarn/events"
	"tarn/internal/lake/head"
	"tarn/internal/secrets"
)

const (
	requestTimeout   = 30 * time.Second
	consumerLifetime = 5 * time.Second
)

// latestValueStreams are those of which only each subject's last message matters.
var latestValueStreams = []string{head.StreamName, secrets.StreamName}

// Summary describes a backup.
type Summary struct {
	TakenAt time.Time
	// Messages counts by stream.
	Messages map[string]uint64
}

func (s Summary) String() string {
	return fmt.Sprintf("%d log messages, %d table heads and %d sealed secrets as of %s", s.Messages[events.StreamName],
		s.Messages[head.StreamName], s.Messages[secrets.StreamName], s.TakenAt.Format(time.RFC3339))
}

// Write backs up a Tarn that may be running. The backup is the system at one position of the log.
func Write(ctx context.Context, js jetstream.JetStream, out io.Writer) (Summary, error) {
	summary := Summary{TakenAt: time.Now().UTC(), Messages: map[string]uint64{}}
	logEnd, latest, err := cut(ctx, js)
	if err != nil {
		return summary, err
	}
	compressed := gzip.NewWriter(out)
	lines := json.NewEncoder(compressed)
	write := func(m message) error {
		summary.Messages[m.Stream]++
		return lines.Encode(m)
	}
	err = lines.Encode(preamble{Format: formatName, Version: formatVersion, TakenAt: summary.TakenAt})
	for _, subject := range slices.Sorted(maps.Keys(latest)) {
		if err == nil {
			err = write(latest[subject])
		}
	}
	if err == nil {
		err = readLog(ctx, js, logEnd, write)
	}
	return summary, errors.Join(err, compressed.Close())
}

// cut picks the end of the log, and the heads and secrets that go with it.
//
// Heads are read before that end, so that none is closed by a delete that the log lacks; one that is
// behind, or missing, is made up from its copies in storage. Secrets are read on both sides of
// it, so that one that the log names is there even if it was sealed, or erased, a moment away.
func cut(ctx context.Context, js jetstream.JetStream) (logEnd uint64, latest map[string]message, err error) {
	latest = map[string]message{}
	for _, name := range latestValueStreams {
		if err := readLatest(ctx, js, name, latest); err != nil {
			return 0, nil, err
		}
	}
	log, err := openStream(ctx, js, events.StreamName)
	if err != nil {
		return 0, nil, err
	}
	return log.CachedInfo().State.LastSeq, latest, readLatest(ctx, js, secrets.StreamName, latest)
}

// checkSucceeds refuses to replace a backup of which the log lacks a part, as it does after NATS has lost its data.
func checkSucceeds(ctx context.Context, js jetstream.JetStream, path string) error {
	last := lastLogMessage(path)
	if last.Sequence == 0 {
		return nil
	}
	log, err := openStream(ctx, js, events.StreamName)
	if err != nil {
		return err
	}
	stored, err := log.GetMsg(ctx, last.Sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && !bytes.Equal(stored.Data, last.Data) {
		return fmt.Errorf("%s holds log messages that this NATS lacks: restore it, move it, or back up to another name", path)
	}
	return err
}

// lastLogMessage is the zero message for a file that is missing or is no backup.
func lastLogMessage(path string) (last message) {
	file, err := os.Open(path)
	if err != nil {
		return last
	}
	defer file.Close()
	for m, err := range readArchive(file, new(time.Time)) {
		if err == nil && m.Stream == events.StreamName {
			last = m
		}
	}
	return last
}

func openStream(ctx context.Context, js jetstream.JetStream, name string) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", name, err)
	}
	if info := stream.CachedInfo(); info.Config.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
		return nil, fmt.Errorf("stream %s has no leader just now", name)
	}
	return stream, nil
}

// readLatest adds each subject's last message. It asks by subject, since a busy stream never stops at an end.
func readLatest(ctx context.Context, js jetstream.JetStream, name string, bySubject map[string]message) error {
	stream, err := openStream(ctx, js, name)
	if err != nil {
		return err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(">"))
	if err != nil {
		return fmt.Errorf("list stream %s: %w", name, err)
	}
	for subject := range info.State.Subjects {
		switch stored, err := stream.GetLastMsgForSubject(ctx, subject); {
		case err == nil:
			bySubject[subject] = newMessage(name, stored.Sequence, subject, stored.Header, stored.Data)
		case !errors.Is(err, jetstream.ErrMsgNotFound):
			return fmt.Errorf("read %s: %w", subject, err)
		}
	}
	return nil
}

func readLog(ctx context.Context, js jetstream.JetStream, end uint64, each func(message) error) error {
	consumer, err := js.OrderedConsumer(ctx, events.StreamName, jetstream.OrderedConsumerConfig{InactiveThreshold: consumerLifetime})
	if err != nil {
		return fmt.Errorf("read the log: %w", err)
	}
	messages, err := consumer.Messages()
	if err != nil {
		return fmt.Errorf("read the log: %w", err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for sequence := uint64(1); sequence <= end; sequence++ {
		stored, err := messages.Next(jetstream.NextMaxWait(requestTimeout))
		if err != nil {
			return fmt.Errorf("read message %d of the log: %w", sequence, err)
		}
		if meta, err := stored.Metadata(); err != nil || meta.Sequence.Stream != sequence {
			return errors.Join(fmt.Errorf("the log lacks message %d", sequence), err)
		}
		if err := each(newMessage(events.StreamName, sequence, stored.Subject(), stored.Headers(), stored.Data())); err != nil {
			return err
		}
	}
	return nil
}
