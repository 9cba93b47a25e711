package fetch

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Faults that end a reader. Any other is retried, and shown by Reader.Outage.
var (
	ErrTopicMissing  = errors.New("the topic does not exist")
	ErrTopicReplaced = errors.New("the topic was deleted and made again")
	ErrDenied        = errors.New("the broker denies access to the topic")
)

// TruncatedError says that a partition's log was cut back to before the reader's
// position, as after an unclean leader election. Offsets from End on will be used again.
type TruncatedError struct {
	Partition     int32
	Position, End int64
}

func (e *TruncatedError) Error() string {
	return fmt.Sprintf("partition %d was truncated to offset %d after it had been read up to offset %d",
		e.Partition, e.End, e.Position)
}

// CorruptError says that a record batch cannot be read. It covers offsets [From, To).
type CorruptError struct {
	Partition int32
	From, To  int64
	Cause     error
}

func (e *CorruptError) Error() string {
	return fmt.Sprintf("the record batch at partition %d, offsets %d to %d, is unreadable: %v",
		e.Partition, e.From, e.To-1, e.Cause)
}

func (e *CorruptError) Unwrap() error { return e.Cause }

func errorForCode(code int16) error {
	err := kerr.ErrorForCode(code)
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return ErrDenied
	}
	return err
}
