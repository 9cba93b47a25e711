package keyindex

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	folderPrefix     = "tarn-keys-"
	cacheBytes       = 48 << 20
	memtableBytes    = 16 << 20
	filterBitsPerKey = 10
	diskKeyBytes     = 13
)

// disk is the store behind spilled segments. It is opened by the first spill.
type disk struct {
	parent string
	folder string
	db     *pebble.DB
}

func diskKey(segment byte, h hash) []byte {
	key := append(make([]byte, 0, diskKeyBytes), segment)
	for _, word := range h {
		key = binary.BigEndian.AppendUint32(key, word)
	}
	return key
}

func (d *disk) open() (err error) {
	if d.folder, err = os.MkdirTemp(d.parent, folderPrefix); err != nil {
		return err
	}
	options := &pebble.Options{DisableWAL: true, CacheSize: cacheBytes, MemTableSize: memtableBytes, Logger: quiet{}}
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(filterBitsPerKey)
	options.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	d.db, err = pebble.Open(d.folder, options)
	return err
}

func (d *disk) put(segment byte, entries []entry) error {
	if d.db == nil {
		if err := d.open(); err != nil {
			return fmt.Errorf("spill the key index: %w", err)
		}
	}
	batch := d.db.NewBatch()
	var err error
	var value []byte
	for i := 0; i < len(entries) && err == nil; i++ {
		switch e := &entries[i]; {
		case e.free():
		case e.offset() == None:
			err = batch.Delete(diskKey(segment, e.hash), nil)
		default:
			value = binary.AppendVarint(value[:0], e.offset())
			err = batch.Set(diskKey(segment, e.hash), value, nil)
		}
	}
	if err == nil {
		err = batch.Commit(pebble.NoSync)
	}
	if err = errors.Join(err, batch.Close()); err != nil {
		return fmt.Errorf("spill the key index: %w", err)
	}
	return nil
}

func (d *disk) get(segment byte, h hash) (int64, error) {
	value, closer, err := d.db.Get(diskKey(segment, h))
	if errors.Is(err, pebble.ErrNotFound) {
		return None, nil
	} else if err != nil {
		return None, fmt.Errorf("read the key index: %w", err)
	}
	offset, _ := binary.Varint(value)
	return offset, closer.Close()
}

func (d *disk) close() error {
	var err error
	if d.db != nil {
		err = d.db.Close()
	}
	if d.folder != "" {
		err = errors.Join(err, os.RemoveAll(d.folder))
	}
	d.db, d.folder = nil, ""
	return err
}

// RemoveAbandoned deletes what killed processes spilled into scratchDir. A live index holds its folder's lock.
func RemoveAbandoned(scratchDir string) error {
	if scratchDir == "" {
		scratchDir = os.TempDir()
	}
	entries, err := os.ReadDir(scratchDir)
	for _, entry := range entries {
		if ours, _ := filepath.Match(folderPrefix+"*", entry.Name()); !ours || !entry.IsDir() {
			continue
		}
		folder := filepath.Join(scratchDir, entry.Name())
		if _, absent := os.Stat(filepath.Join(folder, "LOCK")); absent != nil {
			continue
		}
		if lock, held := pebble.LockDirectory(folder, vfs.Default); held == nil {
			err = errors.Join(err, os.RemoveAll(folder), lock.Close())
		}
	}
	return err
}

// quiet drops the store's notes, and keeps it from ending the process.
type quiet struct{}

func (quiet) Infof(string, ...any)  {}
func (quiet) Errorf(string, ...any) {}

func (quiet) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
