package bucket

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/storage"
)

const (
	// partSize is the least that S3 takes.
	partSize = 5 << 20
	// partsInFlight lets a row group go out while the next is encoded.
	partsInFlight = 3
	abortTimeout  = 10 * time.Second
)

var errEnded = errors.New("the upload has ended")

// upload sends a small file in one request, and a large one in parts as they fill.
type upload struct {
	ctx   context.Context
	store *Store
	name  string

	buffer []byte
	ended  bool

	parts      Parts
	sent       int
	sending    *errgroup.Group
	sendingCtx context.Context
	cancel     context.CancelFunc
}

// Create implements storage.Store.
func (s *Store) Create(ctx context.Context, name string) (storage.Upload, error) {
	if err := storage.CheckName(name); err != nil {
		return nil, err
	}
	return &upload{ctx: ctx, store: s, name: name}, nil
}

func (u *upload) Write(data []byte) (int, error) {
	if u.ended {
		return 0, errEnded
	}
	for written := 0; written < len(data); {
		if len(u.buffer) == partSize {
			if err := u.sendPart(); err != nil {
				u.Abort()
				return written, err
			}
			u.buffer = make([]byte, 0, partSize)
		}
		size := min(len(data)-written, partSize-len(u.buffer))
		u.buffer = append(u.buffer, data[written:written+size]...)
		written += size
	}
	return len(data), nil
}

func (u *upload) sendPart() error {
	if u.parts == nil {
		if err := u.begin(); err != nil {
			return err
		}
	}
	if u.sendingCtx.Err() != nil {
		return context.Cause(u.sendingCtx)
	}
	u.sent++
	number, data := u.sent, u.buffer
	u.sending.Go(func() error {
		return u.store.request(u.sendingCtx, "write", u.name, len(data), func(ctx context.Context, _ string) error {
			return u.parts.Put(ctx, number, data)
		})
	})
	return nil
}

func (u *upload) begin() error {
	return u.store.request(u.ctx, "write", u.name, 0, func(ctx context.Context, key string) error {
		parts, err := u.store.service.Begin(ctx, key)
		if err != nil {
			return err
		}
		u.parts = parts
		u.sendingCtx, u.cancel = context.WithCancel(u.ctx)
		u.sending, u.sendingCtx = errgroup.WithContext(u.sendingCtx)
		u.sending.SetLimit(partsInFlight)
		return nil
	})
}

func (u *upload) Commit() error {
	defer u.Abort()
	switch {
	case u.ended:
		return errEnded
	case u.parts == nil:
		return u.store.Put(u.ctx, u.name, u.buffer)
	}
	if err := u.sendPart(); err != nil {
		return err
	}
	if err := u.sending.Wait(); err != nil {
		return err
	}
	err := u.store.request(u.ctx, "write", u.name, 0, func(ctx context.Context, _ string) error { return u.parts.Commit(ctx, u.sent) })
	if err == nil {
		u.cancel()
		u.parts = nil
	}
	return err
}

func (u *upload) Abort() {
	u.ended, u.buffer = true, nil
	if u.parts == nil {
		return
	}
	u.cancel()
	_ = u.sending.Wait()
	// Shutting down is the usual reason to abort. Parts that stay all the same are swept.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
	defer cancel()
	_ = u.parts.Abort(ctx)
	u.parts = nil
}
