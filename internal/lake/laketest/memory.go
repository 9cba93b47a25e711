package laketest

import (
	"bytes"
	"context"
	"iter"
	"strings"
	"sync"
	"time"

	"tarn/internal/storage"
)

// MemoryFolder is a storage.Store for tests that write thousands of files, and would mostly wait for fsync.
type MemoryFolder struct {
	mu                   sync.Mutex
	files                map[string]memoryFile
	uploads, mostUploads int
}

type memoryFile struct {
	data     []byte
	modified time.Time
}

// NewMemoryFolder returns an empty folder.
func NewMemoryFolder() *MemoryFolder { return &MemoryFolder{files: map[string]memoryFile{}} }

// MostUploads is the most files that have been open for writing at once.
func (m *MemoryFolder) MostUploads() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.mostUploads
}

// URL implements storage.Store.
func (m *MemoryFolder) URL(name string) string {
	return strings.TrimSuffix("memory://table/"+name, "/")
}

// Put implements storage.Store.
func (m *MemoryFolder) Put(_ context.Context, name string, data []byte) error {
	if err := storage.CheckName(name); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.files[name] = memoryFile{data: bytes.Clone(data), modified: time.Now()}
	return nil
}

// PutIfAbsent implements storage.Store.
func (m *MemoryFolder) PutIfAbsent(_ context.Context, name string, data []byte) error {
	if err := storage.CheckName(name); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, exists := m.files[name]; exists {
		return storage.ErrExists
	}
	m.files[name] = memoryFile{data: bytes.Clone(data), modified: time.Now()}
	return nil
}

// Get implements storage.Store.
func (m *MemoryFolder) Get(_ context.Context, name string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	file, exists := m.files[name]
	if !exists {
		return nil, storage.ErrNotFound
	}
	return bytes.Clone(file.data), nil
}

type memoryReader struct{ *bytes.Reader }

func (memoryReader) Close() error { return nil }

// Open implements storage.Store.
func (m *MemoryFolder) Open(ctx context.Context, name string) (storage.File, error) {
	data, err := m.Get(ctx, name)
	return memoryReader{bytes.NewReader(data)}, err
}

// List implements storage.Store.
func (m *MemoryFolder) List(_ context.Context, prefix string) iter.Seq2[storage.Object, error] {
	m.mu.Lock()
	defer m.mu.Unlock()
	var objects []storage.Object
	for name, file := range m.files {
		if strings.HasPrefix(name, prefix) {
			objects = append(objects, storage.Object{Name: name, Size: int64(len(file.data)), Modified: file.modified})
		}
	}
	return func(yield func(storage.Object, error) bool) {
		for _, object := range objects {
			if !yield(object, nil) {
				return
			}
		}
	}
}

// Delete implements storage.Store.
func (m *MemoryFolder) Delete(_ context.Context, name string) error {
	if err := storage.CheckName(name); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.files, name)
	return nil
}

type memoryUpload struct {
	bytes.Buffer
	commit func([]byte) error
	end    func()
}

func (u *memoryUpload) Commit() error {
	defer u.end()
	return u.commit(u.Bytes())
}

func (u *memoryUpload) Abort() { u.end() }

// Create implements storage.Store.
func (m *MemoryFolder) Create(ctx context.Context, name string) (storage.Upload, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.uploads++
	m.mostUploads = max(m.mostUploads, m.uploads)
	return &memoryUpload{
		commit: func(data []byte) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return m.Put(ctx, name, data)
		},
		end: sync.OnceFunc(func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.uploads--
		}),
	}, nil
}
