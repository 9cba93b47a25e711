package bucket_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tarn/internal/storage"
	"tarn/internal/storage/bucket"
	"tarn/internal/storage/storagetest"
)

// memory is a Service that lists two objects a page.
type memory struct {
	sync.Mutex
	objects     map[string][]byte
	unfinished  int
	failingPart int
}

func (m *memory) Put(_ context.Context, key string, data []byte, ifAbsent bool) error {
	m.Lock()
	defer m.Unlock()
	if _, exists := m.objects[key]; exists && ifAbsent {
		return storage.ErrExists
	}
	m.objects[key] = slices.Clone(data)
	return nil
}

func (m *memory) get(key string) ([]byte, error) {
	m.Lock()
	defer m.Unlock()
	if data, exists := m.objects[key]; exists {
		return data, nil
	}
	return nil, storage.ErrNotFound
}

func (m *memory) Read(_ context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	data, err := m.get(key)
	if length != bucket.Whole {
		data = data[offset : offset+length]
	}
	return io.NopCloser(bytes.NewReader(data)), err
}

func (m *memory) Size(_ context.Context, key string) (int64, error) {
	data, err := m.get(key)
	return int64(len(data)), err
}

func (m *memory) List(_ context.Context, prefix, token string) (page []storage.Object, next string, err error) {
	m.Lock()
	defer m.Unlock()
	for _, key := range slices.Sorted(maps.Keys(m.objects)) {
		if strings.HasPrefix(key, prefix) && key >= token {
			if len(page) == 2 {
				return page, key, nil
			}
			page = append(page, storage.Object{Name: key, Size: int64(len(m.objects[key])), Modified: time.Now()})
		}
	}
	return page, "", nil
}

func (m *memory) Delete(_ context.Context, key string) error {
	_, err := m.get(key)
	m.Lock()
	defer m.Unlock()
	delete(m.objects, key)
	return err
}

type memoryParts struct {
	*memory
	key   string
	parts [16][]byte
}

func (m *memory) Begin(_ context.Context, key string) (bucket.Parts, error) {
	m.unfinished++
	return &memoryParts{memory: m, key: key}, nil
}

func (p *memoryParts) Put(_ context.Context, number int, data []byte) error {
	if number == p.failingPart {
		return storage.ErrDenied
	}
	p.parts[number-1] = data
	return nil
}

func (p *memoryParts) Commit(ctx context.Context, parts int) error {
	p.unfinished--
	return p.memory.Put(ctx, p.key, slices.Concat(p.parts[:parts]...), false)
}

func (p *memoryParts) Abort(context.Context) error {
	p.unfinished--
	return nil
}

func open(t *testing.T, service *memory) storage.Store {
	t.Helper()
	// A neighbour's file and a folder's marker are no files of the store.
	service.objects = map[string][]byte{"my tables/orders2/a": nil, "my tables/orders/data/": nil}
	store, err := bucket.New(service, "s3://lake", "/my tables/orders/")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if service.unfinished != 0 {
			t.Errorf("%d uploads were neither committed nor aborted", service.unfinished)
		}
	})
	return store
}

func TestBucketConforms(t *testing.T) {
	t.Parallel()
	storagetest.Run(t, func(t *testing.T) storage.Store { return open(t, &memory{}) })
}

func TestAFailedPartFailsTheUploadWithItsCause(t *testing.T) {
	t.Parallel()
	for _, part := range []int{1, 3} {
		store := open(t, &memory{failingPart: part})
		upload, err := store.Create(t.Context(), "a")
		if err != nil {
			t.Fatal(err)
		}
		_, writeErr := upload.Write(make([]byte, 11<<20))
		if err := upload.Commit(); err == nil || !errors.Is(errors.Join(writeErr, err), storage.ErrDenied) {
			t.Errorf("part %d: got %v and %v", part, writeErr, err)
		}
		if _, err := store.Get(t.Context(), "a"); !errors.Is(err, storage.ErrNotFound) {
			t.Errorf("part %d: reading gave %v", part, err)
		}
	}
}
