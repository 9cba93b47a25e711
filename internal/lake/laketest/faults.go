package laketest

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/internal/storage"
)

// ErrInjected is the fault of a FaultyFolder.
var ErrInjected = errors.New("injected fault")

// Interceptor is JetStream with a hook around each publish.
type Interceptor struct {
	jetstream.JetStream
	// Next, if set, takes the next publish only. It may call send, and its error replaces the answer.
	Next atomic.Pointer[func(send func() error) error]
}

// Intercept sets Next.
func (i *Interceptor) Intercept(hook func(send func() error) error) { i.Next.Store(&hook) }

// LoseAnswer lets the next publish through, runs meanwhile, and then reports a timeout.
func (i *Interceptor) LoseAnswer(meanwhile func()) {
	i.Intercept(func(send func() error) error {
		err := send()
		meanwhile()
		return errors.Join(err, nats.ErrTimeout)
	})
}

// Publish implements jetstream.JetStream.
func (i *Interceptor) Publish(ctx context.Context, subject string, data []byte, options ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	var ack *jetstream.PubAck
	send := func() (err error) {
		ack, err = i.JetStream.Publish(context.WithoutCancel(ctx), subject, data, options...)
		return err
	}
	var err error
	if hook := i.Next.Swap(nil); hook != nil {
		err = (*hook)(send)
	} else {
		err = send()
	}
	return ack, err
}

// FaultyFolder refuses the writes and deletes that Fails picks. If it picks all from some point on, that is a crash.
type FaultyFolder struct {
	storage.Store
	Fails func(name string) bool
}

// Create implements storage.Store.
func (f FaultyFolder) Create(ctx context.Context, name string) (storage.Upload, error) {
	if f.Fails(name) {
		return nil, ErrInjected
	}
	return f.Store.Create(ctx, name)
}

// Put implements storage.Store.
func (f FaultyFolder) Put(ctx context.Context, name string, data []byte) error {
	if f.Fails(name) {
		return ErrInjected
	}
	return f.Store.Put(ctx, name, data)
}

// PutIfAbsent implements storage.Store.
func (f FaultyFolder) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	if f.Fails(name) {
		return ErrInjected
	}
	return f.Store.PutIfAbsent(ctx, name, data)
}

// Delete implements storage.Store.
func (f FaultyFolder) Delete(ctx context.Context, name string) error {
	if f.Fails(name) {
		return ErrInjected
	}
	return f.Store.Delete(ctx, name)
}
