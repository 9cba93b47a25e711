package backup

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	formatName    = "tarn-backup"
	formatVersion = 1
)

// A backup is gzipped JSON lines: a preamble, then messages. gzip's checksum shows that it is whole.
type preamble struct {
	Format  string    `json:"format"`
	Version int       `json:"version"`
	TakenAt time.Time `json:"taken_at"`
}

type message struct {
	Stream   string      `json:"stream"`
	Sequence uint64      `json:"sequence"`
	Subject  string      `json:"subject"`
	Header   nats.Header `json:"header,omitempty"`
	Data     []byte      `json:"data"`
}

// newMessage drops NATS's own headers, which were conditions of the first append.
func newMessage(stream string, sequence uint64, subject string, header nats.Header, data []byte) message {
	m := message{Stream: stream, Sequence: sequence, Subject: subject, Header: nats.Header{}, Data: data}
	for name, values := range header {
		if !strings.HasPrefix(name, "Nats-") {
			m.Header[name] = values
		}
	}
	return m
}

// readArchive yields a backup's messages from its start. An error is the last item.
func readArchive(file io.ReadSeeker, takenAt *time.Time) iter.Seq2[message, error] {
	return func(yield func(message, error) bool) {
		lines, err := openArchive(file, takenAt)
		if err != nil {
			yield(message{}, err)
			return
		}
		for {
			var m message
			switch err := lines.Decode(&m); {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(m, fmt.Errorf("the backup is cut short or damaged: %w", err))
				return
			case !yield(m, nil):
				return
			}
		}
	}
}

func openArchive(file io.ReadSeeker, takenAt *time.Time) (*json.Decoder, error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, fmt.Errorf("read the backup: %w", err)
	}
	text, err := gzip.NewReader(file)
	if err != nil {
		return nil, fmt.Errorf("this is not a backup of Tarn: %w", err)
	}
	lines := json.NewDecoder(text)
	var first preamble
	if err := lines.Decode(&first); err != nil || first.Format != formatName {
		return nil, errors.Join(errors.New("this is not a backup of Tarn"), err)
	}
	if first.Version > formatVersion {
		return nil, fmt.Errorf("the backup has format version %d, and this Tarn reads up to %d; upgrade it", first.Version, formatVersion)
	}
	*takenAt = first.TakenAt
	return lines, nil
}
