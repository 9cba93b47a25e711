package head

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Watch passes on the newest head of a table, or of all tables for "", and then later ones, until
// ctx ends. It may lag and may skip versions, so use it to wake or to display, and decide on Get.
func (s *Store) Watch(ctx context.Context, table string, seen func(Head)) error {
	subject := subjectPrefix + "*"
	if table != "" {
		var err error
		if subject, err = subjectOf(table); err != nil {
			return err
		}
	}
	consumer, err := s.js.OrderedConsumer(ctx, StreamName, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{subject},
		DeliverPolicy:  jetstream.DeliverLastPerSubjectPolicy,
	})
	if err != nil {
		return fmt.Errorf("watch heads: %w", err)
	}
	messages, err := consumer.Messages()
	if err != nil {
		return fmt.Errorf("watch heads: %w", err)
	}
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		message, err := messages.Next()
		if err != nil {
			return errors.Join(ctx.Err(), fmt.Errorf("watch heads: %w", err))
		}
		// One unreadable head must not hide the others; Get reports it to whoever uses that table.
		if h, err := Decode(message.Data()); err == nil {
			seen(h)
		}
	}
}
