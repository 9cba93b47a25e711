// Package events is Tarn's log: commands and events, as CloudEvents, in one
// JetStream stream. Programs that follow Tarn import it and call Subscribe.
package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
	"unique"

	fastjson "github.com/goccy/go-json"

	"tarn/domain"
)

// FormatVersion is the version of the envelope that this build writes and reads.
const FormatVersion = 1

// Message is one entry of the log.
type Message struct {
	// Sequence is its position in the log, which is set once it is stored.
	Sequence uint64
	ID       string // a ULID; a command's is also its job's
	Type     string
	Time     time.Time
	Resource domain.Ref
	Actor    string
	// Job is the job that an event belongs to, if any, and Progress what it says of that job.
	Job      string
	Progress domain.JobProgress
	// Fingerprint identifies the request behind a command that has an idempotency key.
	Fingerprint string
	// Change is the decoded command or event. It is nil for a Type that this build does not know.
	Change domain.Change
	// JSON is the CloudEvent as stored.
	JSON []byte
}

// IsCommand tells a command from an event.
func (m *Message) IsCommand() bool {
	_, isCommand := m.Change.(domain.Command)
	return isCommand
}

// Stamp returns what the domain may know of the message.
func (m *Message) Stamp() domain.Stamp {
	stamp := domain.Stamp{Sequence: m.Sequence, Resource: m.Resource, Time: m.Time, Actor: m.Actor, Job: m.Job}
	if m.IsCommand() {
		stamp.Job = m.ID
	}
	return stamp
}

// envelope is CloudEvents 1.0 in JSON.
type envelope struct {
	SpecVersion string `json:"specversion"`
	Source      string `json:"source"`
	ContentType string `json:"datacontenttype"`
	content[domain.Change]
}

// content is the part that varies, and all that is decoded: the decoder matches up to 16 names faster than more.
// The fields from FormatVersion to Fingerprint are extensions.
type content[Data any] struct {
	ID            string          `json:"id"`
	Type          string          `json:"type"`
	Subject       string          `json:"subject"`
	Time          time.Time       `json:"time"`
	FormatVersion int             `json:"formatversion"`
	Kind          domain.Kind     `json:"kind"`
	Cluster       string          `json:"cluster,omitempty"`
	Actor         string          `json:"actor"`
	Job           string          `json:"job,omitempty"`
	JobState      domain.JobState `json:"jobstate,omitempty"`
	JobAttempt    int             `json:"jobattempt,omitempty"`
	JobError      string          `json:"joberror,omitempty"`
	Fingerprint   string          `json:"fingerprint,omitempty"`
	Data          Data            `json:"data"`
}

// Encode returns a message as it is stored.
func Encode(m *Message) ([]byte, error) {
	stored, err := json.Marshal(envelope{SpecVersion: "1.0", Source: "tarn", ContentType: "application/json", content: content[domain.Change]{
		ID: m.ID, Type: m.Change.Type(), Subject: m.Resource.Name, Time: m.Time.UTC(), FormatVersion: FormatVersion,
		Kind: m.Resource.Kind, Cluster: m.Resource.Cluster, Actor: m.Actor,
		Job: m.Job, JobState: m.Progress.State, JobAttempt: m.Progress.Attempt, JobError: m.Progress.Error,
		Fingerprint: m.Fingerprint, Data: m.Change,
	}})
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", m.Change.Type(), err)
	}
	return stored, nil
}

// Decode reads the stored message at this sequence. It refuses a newer envelope.
func Decode(sequence uint64, stored []byte) (*Message, error) {
	var e content[json.RawMessage]
	// Every process reads the whole log at start, and the standard decoder would take most of that time.
	err := fastjson.Unmarshal(stored, &e)
	if e.FormatVersion > FormatVersion {
		return nil, fmt.Errorf("log message %d has format version %d, and this Tarn reads up to %d; upgrade it", sequence, e.FormatVersion, FormatVersion)
	}
	if err != nil {
		return nil, fmt.Errorf("log message %d: %w", sequence, err)
	}
	change, err := domain.Decode(e.Type, e.Data)
	if _, unknown := errors.AsType[*domain.UnknownTypeError](err); err != nil && !unknown {
		return nil, fmt.Errorf("log message %d: %w", sequence, err)
	}
	// That decoder's strings point into its copy of the message, which a projection would then keep for good.
	return &Message{
		Sequence: sequence, ID: strings.Clone(e.ID), Type: shared(e.Type), Time: e.Time, Actor: shared(e.Actor),
		Resource: domain.Ref{Kind: shared(e.Kind), Cluster: shared(e.Cluster), Name: strings.Clone(e.Subject)},
		Job:      strings.Clone(e.Job), Progress: domain.JobProgress{State: shared(e.JobState), Attempt: e.JobAttempt, Error: strings.Clone(e.JobError)},
		Fingerprint: strings.Clone(e.Fingerprint), Change: change, JSON: stored,
	}, nil
}

// shared copies a text that many messages repeat, once for them all.
func shared[T ~string](text T) T { return T(unique.Make(string(text)).Value()) }
