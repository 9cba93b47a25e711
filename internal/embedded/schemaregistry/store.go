package schemaregistry

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"sync/atomic"
)

const fileFormat = 1

// store holds the catalog. A change works on a copy, which replaces the
// original once it is on disk, so a failed change leaves no trace.
type store struct {
	path    string // empty when in memory
	writing sync.Mutex
	current atomic.Pointer[catalog]
}

func openStore(dir string) (*store, error) {
	s := new(store)
	c := &catalog{Format: fileFormat, Levels: make(map[string]string)}
	s.current.Store(c)
	if dir == "" {
		return s, nil
	}
	s.path = filepath.Join(dir, "schemas.json")
	data, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, os.MkdirAll(dir, 0o750)
	}
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(data, c)
	if c.Format > fileFormat {
		return nil, fmt.Errorf("%s has format %d, and this Tarn reads up to %d: upgrade it", s.path, c.Format, fileFormat)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", s.path, err)
	}
	return s, nil
}

func update[T any](s *store, change func(*catalog) (T, error)) (T, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	before := s.current.Load()
	after := before.clone()
	result, err := change(after)
	if err != nil {
		return result, err
	}
	if s.path != "" && !reflect.DeepEqual(before, after) {
		if err := s.save(after); err != nil {
			return result, fmt.Errorf("save schemas: %w", err)
		}
	}
	s.current.Store(after)
	return result, nil
}

func (s *store) save(c *catalog) error {
	file, err := os.Create(s.path + ".new")
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(c), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), s.path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(s.path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
