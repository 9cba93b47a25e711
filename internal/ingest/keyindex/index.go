// Package keyindex maps the keys of an upsert table to the offsets of their rows.
//
// It is a cache that the table can rebuild, so nothing in it is durable. Keys are
// held as 104-bit hashes under seeds that no producer knows: among ten billion
// keys, the chance that any two collide is under one in 10^11.
package keyindex

import (
	"errors"
	"fmt"
	"hash/maphash"
	"math/bits"
	"slices"
	"unsafe"
)

// None is the offset of a key that has no row.
const None int64 = -1

const (
	segmentCount = 256
	entryBytes   = int(unsafe.Sizeof(entry{}))
	firstSlots   = 8
	// freeSlots is what a segment may have whatever the allowance says, so that spills come in batches.
	freeSlots = 128
	// lookahead is how many keys have their slots fetched from memory together.
	lookahead = 32
	// spread is 2^64 divided by the golden ratio.
	spread = 0x9e3779b97f4a7c15
)

// Allowance is memory that indexes share.
type Allowance interface {
	TryAcquire(bytes int64) bool
	Release(bytes int64)
}

// hash is the part of a key's hash that does not pick its segment.
type hash [3]uint32

// entry is made of 32-bit words so that it needs no padding. It is free when both stored words are zero.
type entry struct {
	hash   hash
	stored [2]uint32
}

const storedBias = 2

func (e *entry) free() bool    { return e.stored == [2]uint32{} }
func (e *entry) offset() int64 { return (int64(e.stored[0])<<32 | int64(e.stored[1])) - storedBias }

func (e *entry) set(offset int64) {
	e.stored = [2]uint32{uint32((offset + storedBias) >> 32), uint32(offset + storedBias)}
}

// segment is an open-addressed table. Segments grow and spill one at a time, so neither needs much memory or time.
type segment struct {
	entries []entry
	used    int
	spilled bool
}

func (s *segment) home(h hash) int {
	slot, _ := bits.Mul32(h[0], uint32(len(s.entries)))
	return int(slot)
}

func (s *segment) find(h hash) *entry {
	for i := s.home(h); ; i++ {
		if i == len(s.entries) {
			i = 0
		}
		if e := &s.entries[i]; e.free() || e.hash == h {
			return e
		}
	}
}

// full leaves an eighth of the slots free, which keeps probes short and find finite.
func (s *segment) full() bool { return s.used*8 >= len(s.entries)*7 }

// Index is for one goroutine. After an error it must be closed.
type Index struct {
	seeds     [2]maphash.Seed
	segments  [segmentCount]segment
	allowance Allowance
	acquired  int64
	disk      disk
	// touched keeps the compiler from dropping the reads that only warm the cache.
	touched uint32
}

// New returns an empty index. What the allowance cannot hold goes to a new folder in scratchDir.
func New(allowance Allowance, scratchDir string) *Index {
	return &Index{
		seeds:     [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		allowance: allowance,
		disk:      disk{parent: scratchDir},
	}
}

// Swap sets a key's offset, or None, and returns the one before.
func (x *Index) Swap(partition int32, key []byte, offset int64) (int64, error) {
	number, h := x.locate(partition, key)
	return x.swap(number, h, offset)
}

// Row names a key and its offset.
type Row struct {
	Partition int32
	Key       []byte
	Offset    int64
}

// SwapAll is Swap for each row in turn, and leaves in each the offset before.
// A large index misses the cache for every key, and this waits for many misses at once.
func (x *Index) SwapAll(rows []Row) (err error) {
	var numbers [lookahead]byte
	var hashes [lookahead]hash
	for group := range slices.Chunk(rows, lookahead) {
		for i := range group {
			numbers[i], hashes[i] = x.locate(group[i].Partition, group[i].Key)
		}
		for i := range group {
			if s := &x.segments[numbers[i]]; len(s.entries) > 0 {
				// A probe often goes on into the next cache line.
				home := s.home(hashes[i])
				x.touched += s.entries[home].hash[0] + s.entries[min(home+3, len(s.entries)-1)].stored[1]
			}
		}
		for i := range group {
			if group[i].Offset, err = x.swap(numbers[i], hashes[i], group[i].Offset); err != nil {
				return err
			}
		}
	}
	return nil
}

func (x *Index) swap(number byte, h hash, offset int64) (int64, error) {
	s := &x.segments[number]
	if s.full() {
		if err := x.makeRoom(number); err != nil {
			return None, err
		}
	}
	e := s.find(h)
	previous, err := x.read(number, h, e)
	if err != nil || previous == offset {
		return previous, err
	}
	if e.free() {
		e.hash = h
		s.used++
	}
	e.set(offset)
	return previous, nil
}

// Get returns a key's offset, or None.
func (x *Index) Get(partition int32, key []byte) (int64, error) {
	number, h := x.locate(partition, key)
	if len(x.segments[number].entries) == 0 {
		return None, nil
	}
	return x.read(number, h, x.segments[number].find(h))
}

func (x *Index) read(number byte, h hash, e *entry) (int64, error) {
	switch {
	case !e.free():
		return e.offset(), nil
	case x.segments[number].spilled:
		return x.disk.get(number, h)
	default:
		return None, nil
	}
}

func (x *Index) locate(partition int32, key []byte) (byte, hash) {
	salt := uint64(partition) * spread
	first, second := maphash.Bytes(x.seeds[0], key)^salt, maphash.Bytes(x.seeds[1], key)^salt
	return byte(second), hash{uint32(first >> 32), uint32(first), uint32(second >> 32)}
}

// makeRoom grows a segment if there is memory, and otherwise empties it onto disk.
func (x *Index) makeRoom(number byte) error {
	s := &x.segments[number]
	// A removed key needs its entry only to hide one on disk.
	needed := func(e *entry) bool { return !e.free() && (s.spilled || e.offset() != None) }
	live := 0
	for i := range s.entries {
		if needed(&s.entries[i]) {
			live++
		}
	}
	slots := max(firstSlots, len(s.entries), live*12/7)
	if extra := int64((max(slots, freeSlots) - max(len(s.entries), freeSlots)) * entryBytes); extra > 0 {
		if !x.allowance.TryAcquire(extra) {
			err := x.disk.put(number, s.entries)
			clear(s.entries)
			s.used, s.spilled = 0, true
			return err
		}
		x.acquired += extra
	}
	grown, err := allocate(slots)
	if err != nil {
		return fmt.Errorf("grow the key index: %w", err)
	}
	old := s.entries
	s.entries, s.used = grown, live
	for i := range old {
		if needed(&old[i]) {
			*s.find(old[i].hash) = old[i]
		}
	}
	return release(old)
}

// Spilled reports whether part of the index is on disk.
func (x *Index) Spilled() bool { return x.disk.db != nil }

// Close gives back the index's memory and disk.
func (x *Index) Close() error {
	err := x.disk.close()
	for i := range x.segments {
		err = errors.Join(err, release(x.segments[i].entries))
	}
	x.allowance.Release(x.acquired)
	x.segments, x.acquired = [segmentCount]segment{}, 0
	return err
}
