package storage

import (
	"context"
	"fmt"
	"iter"
	"time"
)

type stallKey struct{}

type stallWatch struct {
	after  time.Duration
	report func(error)
}

// OnStall returns a context in which a Watched store reports, from another goroutine, each call
// that has gone unanswered for a time. The call goes on waiting.
func OnStall(ctx context.Context, after time.Duration, report func(cause error)) context.Context {
	return context.WithValue(ctx, stallKey{}, stallWatch{after, report})
}

// Watched returns a store that heeds OnStall. A bucket's requests take minutes to time out, and a mount's never do.
func Watched(store Store) Store { return watchedStore{store} }

type watchedStore struct{ Store }

// watch times one call about a file, until the function that it returns is called.
func (s watchedStore) watch(ctx context.Context, name string) (answered func() bool) {
	w, watching := ctx.Value(stallKey{}).(stallWatch)
	if !watching {
		return func() bool { return false }
	}
	return time.AfterFunc(w.after, func() { w.report(fmt.Errorf("storage has not answered for %s about %s", w.after, s.URL(name))) }).Stop
}

func (s watchedStore) Put(ctx context.Context, name string, data []byte) error {
	defer s.watch(ctx, name)()
	return s.Store.Put(ctx, name, data)
}

func (s watchedStore) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	defer s.watch(ctx, name)()
	return s.Store.PutIfAbsent(ctx, name, data)
}

func (s watchedStore) Get(ctx context.Context, name string) ([]byte, error) {
	defer s.watch(ctx, name)()
	return s.Store.Get(ctx, name)
}

func (s watchedStore) Delete(ctx context.Context, name string) error {
	defer s.watch(ctx, name)()
	return s.Store.Delete(ctx, name)
}

func (s watchedStore) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		answered := s.watch(ctx, prefix)
		defer func() { answered() }()
		for object, err := range s.Store.List(ctx, prefix) {
			if answered(); !yield(object, err) {
				return
			}
			answered = s.watch(ctx, prefix)
		}
	}
}

func (s watchedStore) Create(ctx context.Context, name string) (Upload, error) {
	defer s.watch(ctx, name)()
	upload, err := s.Store.Create(ctx, name)
	if err != nil {
		return nil, err
	}
	return watchedUpload{upload, func() func() bool { return s.watch(ctx, name) }}, nil
}

func (s watchedStore) Open(ctx context.Context, name string) (File, error) {
	defer s.watch(ctx, name)()
	file, err := s.Store.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	return watchedFile{file, func() func() bool { return s.watch(ctx, name) }}, nil
}

type watchedUpload struct {
	Upload
	watch func() (answered func() bool)
}

func (u watchedUpload) Write(data []byte) (int, error) {
	defer u.watch()()
	return u.Upload.Write(data)
}

func (u watchedUpload) Commit() error {
	defer u.watch()()
	return u.Upload.Commit()
}

type watchedFile struct {
	File
	watch func() (answered func() bool)
}

func (f watchedFile) ReadAt(buffer []byte, offset int64) (int, error) {
	defer f.watch()()
	return f.File.ReadAt(buffer, offset)
}
