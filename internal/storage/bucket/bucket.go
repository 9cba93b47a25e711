// Package bucket makes a storage.Store of any object storage service.
package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"

	"tarn/internal/storage"
)

// The SDKs wait for ever on a server that has gone silent, so each request gets a deadline by its size.
const (
	baseTimeout    = 2 * time.Minute
	slowestPerByte = 10 * time.Microsecond
	// unknownSize is what a file that is read whole is allowed for.
	unknownSize = 32 << 20
)

// Whole, as a length, reads all of an object.
const Whole = -1

// Service is one bucket or container. Its errors wrap those of package storage where they apply.
type Service interface {
	Put(ctx context.Context, key string, data []byte, ifAbsent bool) error
	// Begin starts an object that arrives in parts.
	Begin(ctx context.Context, key string) (Parts, error)
	Read(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)
	Size(ctx context.Context, key string) (int64, error)
	// List gives one page of objects, named by key, and the token of the next page or "". The first page's is "".
	List(ctx context.Context, prefix, token string) (page []storage.Object, next string, err error)
	Delete(ctx context.Context, key string) error
}

// Parts is an object being uploaded.
type Parts interface {
	// Put stores a part. They are numbered from 1, and may be put concurrently.
	Put(ctx context.Context, number int, data []byte) error
	Commit(ctx context.Context, parts int) error
	Abort(ctx context.Context) error
}

// Store is a storage.Store under one prefix of a Service.
type Store struct {
	service Service
	url     string
	prefix  string
}

// New returns the store under a prefix of the bucket whose URL is given.
func New(service Service, bucketURL, prefix string) (*Store, error) {
	if prefix = strings.Trim(prefix, "/"); prefix == "" {
		return &Store{service: service, url: bucketURL}, nil
	}
	if storage.CheckName(prefix) != nil || strings.ContainsAny(prefix, "#?%") {
		return nil, fmt.Errorf("%w: table readers cannot open a path such as %q", storage.ErrMisconfigured, prefix)
	}
	return &Store{service: service, url: bucketURL + "/" + prefix, prefix: prefix + "/"}, nil
}

// URL implements storage.Store.
func (s *Store) URL(name string) string { return strings.TrimSuffix(s.url+"/"+name, "/") }

// request makes one request about a file, and names the file in any error.
func (s *Store) request(ctx context.Context, verb, name string, size int, send func(ctx context.Context, key string) error) error {
	if err := storage.CheckName(name); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, baseTimeout+time.Duration(size)*slowestPerByte)
	defer cancel()
	if err := send(ctx, s.prefix+name); err != nil {
		return fmt.Errorf("%s %s: %w", verb, s.URL(name), err)
	}
	return nil
}

// Put implements storage.Store.
func (s *Store) Put(ctx context.Context, name string, data []byte) error {
	return s.request(ctx, "write", name, len(data), func(ctx context.Context, key string) error {
		return s.service.Put(ctx, key, data, false)
	})
}

// PutIfAbsent implements storage.Store.
func (s *Store) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return s.request(ctx, "write", name, len(data), func(ctx context.Context, key string) error {
		return s.service.Put(ctx, key, data, true)
	})
}

// Get implements storage.Store.
func (s *Store) Get(ctx context.Context, name string) ([]byte, error) {
	var data bytes.Buffer
	err := s.request(ctx, "read", name, unknownSize, func(ctx context.Context, key string) error {
		body, err := s.service.Read(ctx, key, 0, Whole)
		if err != nil {
			return err
		}
		defer body.Close()
		_, err = data.ReadFrom(body)
		return err
	})
	if err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// Open implements storage.Store.
func (s *Store) Open(ctx context.Context, name string) (storage.File, error) {
	f := &file{ctx: ctx, store: s, name: name}
	err := s.request(ctx, "open", name, 0, func(ctx context.Context, key string) (err error) {
		f.size, err = s.service.Size(ctx, key)
		return err
	})
	if err != nil {
		return nil, err
	}
	return f, nil
}

// List implements storage.Store.
func (s *Store) List(ctx context.Context, prefix string) iter.Seq2[storage.Object, error] {
	return func(yield func(storage.Object, error) bool) {
		for token, more := "", true; more; {
			pageCtx, cancel := context.WithTimeout(ctx, baseTimeout)
			page, next, err := s.service.List(pageCtx, s.prefix+prefix, token)
			cancel()
			if err != nil {
				yield(storage.Object{}, fmt.Errorf("list %s: %w", s.URL(prefix), err))
				return
			}
			for _, object := range page {
				// Other programs mark folders with keys that end in a slash.
				if object.Name = strings.TrimPrefix(object.Name, s.prefix); storage.CheckName(object.Name) == nil && !yield(object, nil) {
					return
				}
			}
			token, more = next, next != ""
		}
	}
}

// Delete implements storage.Store.
func (s *Store) Delete(ctx context.Context, name string) error {
	if err := s.request(ctx, "delete", name, 0, s.service.Delete); !errors.Is(err, storage.ErrNotFound) {
		return err
	}
	return nil
}

type file struct {
	ctx   context.Context
	store *Store
	name  string
	size  int64
}

func (f *file) Size() int64 { return f.size }

func (*file) Close() error { return nil }

func (f *file) ReadAt(buffer []byte, offset int64) (int, error) {
	length := int(max(0, min(int64(len(buffer)), f.size-offset)))
	if length > 0 {
		err := f.store.request(f.ctx, "read", f.name, length, func(ctx context.Context, key string) error {
			body, err := f.store.service.Read(ctx, key, offset, int64(length))
			if err != nil {
				return err
			}
			defer body.Close()
			_, err = io.ReadFull(body, buffer[:length])
			return err
		})
		if err != nil {
			return 0, err
		}
	}
	if length < len(buffer) {
		return length, io.EOF
	}
	return length, nil
}
