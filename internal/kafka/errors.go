package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"tarn/domain"
)

// ErrNoTopic means that the broker knows no topic of that name.
var ErrNoTopic = errors.New("topic not found")

// Refusal is a broker's final "no", as an error.
type Refusal struct{ domain.BrokerRefusal }

func (r *Refusal) Error() string { return r.Code + ": " + r.Message }

// Refuse returns the *Refusal that a broker would give.
func Refuse(code *kerr.Error, format string, args ...any) error {
	return &Refusal{domain.BrokerRefusal{Code: code.Message, Message: fmt.Sprintf(format, args...)}}
}

// Refused reports whether err is a *Refusal with this code.
func Refused(err error, code *kerr.Error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Code == code.Message
}

// Classify turns a broker's error into a *Refusal, unless trying again may help.
func Classify(err error, message string) error {
	code, fromBroker := errors.AsType[*kerr.Error](err)
	if !fromBroker || code.Retriable {
		return err
	}
	if message == "" {
		message = code.Description
	}
	return Refuse(code, "%s", message)
}

func answer(code int16, message *string) error {
	if code == kerr.UnknownTopicOrPartition.Code || code == kerr.UnknownTopicID.Code {
		return ErrNoTopic
	}
	if message == nil {
		return Classify(kerr.ErrorForCode(code), "")
	}
	return Classify(kerr.ErrorForCode(code), *message)
}

func (c *Cluster) unreachable(err error) error { return fmt.Errorf("reach cluster %s: %w", c.ID, err) }
