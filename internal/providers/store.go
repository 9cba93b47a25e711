package providers

import (
	"cmp"
	"context"
	"iter"
	"sync/atomic"

	"tarn/domain"
	"tarn/internal/storage"
)

// followingStore opens its bucket again when the provider integration changes, so
// that keys can be rotated under a running table.
type followingStore struct {
	resolver *Resolver
	where    domain.TableStorage
	opened   atomic.Pointer[openedStore]
}

type openedStore struct {
	storage.Store
	generation uint64
}

func (s *followingStore) current(ctx context.Context) (storage.Store, error) {
	provider, err := s.resolver.Find(s.where.ProviderIntegration)
	if err != nil {
		return nil, err
	}
	if last := s.opened.Load(); last != nil && last.generation == provider.Generation {
		return last.Store, nil
	}
	access, err := s.resolver.Access(ctx, provider.ProviderIntegrationSpec)
	if err != nil {
		return nil, err
	}
	access.Region = cmp.Or(access.Region, s.where.Region)
	next := &openedStore{generation: provider.Generation}
	if next.Store, err = s.resolver.open(ctx, s.where.Path, access); err != nil {
		return nil, err
	}
	s.opened.Store(next)
	return next.Store, nil
}

func (s *followingStore) URL(name string) string { return s.opened.Load().URL(name) }

func (s *followingStore) Create(ctx context.Context, name string) (storage.Upload, error) {
	store, err := s.current(ctx)
	if err != nil {
		return nil, err
	}
	return store.Create(ctx, name)
}

func (s *followingStore) Put(ctx context.Context, name string, data []byte) error {
	store, err := s.current(ctx)
	if err != nil {
		return err
	}
	return store.Put(ctx, name, data)
}

func (s *followingStore) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	store, err := s.current(ctx)
	if err != nil {
		return err
	}
	return store.PutIfAbsent(ctx, name, data)
}

func (s *followingStore) Get(ctx context.Context, name string) ([]byte, error) {
	store, err := s.current(ctx)
	if err != nil {
		return nil, err
	}
	return store.Get(ctx, name)
}

func (s *followingStore) Open(ctx context.Context, name string) (storage.File, error) {
	store, err := s.current(ctx)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, name)
}

func (s *followingStore) List(ctx context.Context, prefix string) iter.Seq2[storage.Object, error] {
	store, err := s.current(ctx)
	if err != nil {
		return func(yield func(storage.Object, error) bool) { yield(storage.Object{}, err) }
	}
	return store.List(ctx, prefix)
}

func (s *followingStore) Delete(ctx context.Context, name string) error {
	store, err := s.current(ctx)
	if err != nil {
		return err
	}
	return store.Delete(ctx, name)
}
