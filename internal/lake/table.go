// Package lake keeps a table's rows: Parquet files, their Iceberg metadata, and the
// head that makes them count. Any number of writers may change one table at once.
// Each prepares files that nothing points to yet and then swaps the head; a loser
// checks its change against the new head and tries again, or is refused.
package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/semaphore"

	"tarn/internal/column"
	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
	"tarn/internal/storage"
)

// Errors that callers branch on.
var (
	// ErrClosed means that the table has been deleted.
	ErrClosed = errors.New("the table is closed")
	// ErrStale means that a change was prepared for a table that has since moved on. It can never succeed.
	ErrStale = errors.New("the table has moved on")
)

// File is a data file with its statistics and its delete files.
type File = iceberg.File

// Table is a handle on one table. It is safe for concurrent use, and caches what it has read.
type Table struct {
	id    string
	heads *head.Store
	store storage.Store
	now   func() time.Time

	// changing spares the users of one handle from racing each other. Correctness rests on the swap alone.
	changing *semaphore.Weighted
	copying  *semaphore.Weighted
	bitmaps  bitmapCache

	mu      sync.Mutex
	seen    int64 // the highest version of the head that this handle has met
	version *iceberg.Version
	copied  head.Head // the last head known to have its copy
	// checkedAt is when this handle last knew that no copy was ahead of the head.
	checkedAt time.Time
}

// Option adjusts a handle.
type Option func(*Table)

// WithClock replaces the clock by which a handle names files and dates snapshots.
func WithClock(now func() time.Time) Option { return func(t *Table) { t.now = now } }

// Attach returns a handle without reading anything. It suits readers that use Current and must change nothing.
func Attach(heads *head.Store, store storage.Store, id string, options ...Option) *Table {
	t := &Table{
		id: id, heads: heads, store: store, now: time.Now,
		changing: semaphore.NewWeighted(1), copying: semaphore.NewWeighted(1),
	}
	for _, apply := range options {
		apply(t)
	}
	return t
}

// Open returns a handle on a table that exists, or head.ErrNotFound. If NATS has lost
// the table's last heads, Open brings back the newest copy from the table's folder.
func Open(ctx context.Context, heads *head.Store, store storage.Store, id string, options ...Option) (*Table, error) {
	t := Attach(heads, store, id, options...)
	if _, err := t.adopt(ctx); err != nil {
		return nil, err
	}
	return t, nil
}

// Definition is a table's first state.
type Definition struct {
	Schema   column.Schema
	Columns  head.Columns
	Upsert   bool
	Settings head.Settings
	TopicID  string
	// Offsets is where reading starts.
	Offsets map[int32]int64
}

// Create makes an empty table, or opens it if it has been made.
func Create(
	ctx context.Context, heads *head.Store, store storage.Store, id string, definition Definition, options ...Option,
) (*Table, error) {
	if err := checkColumns(definition); err != nil {
		return nil, err
	}
	t := Attach(heads, store, id, options...)
	_, err := t.adopt(ctx)
	if errors.Is(err, head.ErrNotFound) {
		err = t.create(ctx, definition)
	}
	if errors.Is(err, head.ErrConflict) {
		_, err = t.adopt(ctx)
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Table) create(ctx context.Context, definition Definition) error {
	tableUUID := uuid.NewString()
	d := t.newDraft(&State{version: iceberg.New(tableUUID)}, newChangeName())
	d.head.Table, d.head.UUID, d.head.CreatedAt = t.id, tableUUID, d.time
	d.head.Schema, d.head.Columns, d.head.Upsert = definition.Schema, definition.Columns, definition.Upsert
	d.head.Settings, d.head.TopicID, d.head.Offsets = definition.Settings, definition.TopicID, maps.Clone(definition.Offsets)
	_, err := t.swap(ctx, d)
	return err
}

// Store returns the table's folder.
func (t *Table) Store() storage.Store { return t.store }

// Now reads the handle's clock.
func (t *Table) Now() time.Time { return t.now() }

// Head reads the table's newest head.
func (t *Table) Head(ctx context.Context) (head.Head, error) {
	t.mu.Lock()
	seen := t.seen
	t.mu.Unlock()

	h, err := t.heads.Get(ctx, t.id)
	switch {
	case errors.Is(err, head.ErrNotFound) || err == nil && h.Version < seen:
		return t.adopt(ctx)
	case err != nil:
		return head.Head{}, err
	case h.Closed:
		return head.Head{}, ErrClosed
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.seen = max(t.seen, h.Version)
	return h, nil
}

// State is a table at one version of its head. It is immutable.
type State struct {
	Head    head.Head
	version *iceberg.Version
}

// Files returns the live data files, oldest first. Do not change them.
func (s *State) Files() []File { return s.version.Files() }

// Narrow reports whether a file holds a column in the type that it had before a widening.
func (s *State) Narrow(f File) bool {
	for field, schemaID := range s.Head.WidenedAt {
		if f.SchemaID() < schemaID && f.Stats(field) != nil {
			return true
		}
	}
	return false
}

// State returns the newest state, once its head's copy is in the table's folder. Whatever is
// derived from it, such as a Delta version, therefore stays true even if NATS loses its data.
func (t *Table) State(ctx context.Context) (*State, error) {
	s, err := t.load(ctx)
	if err != nil {
		return nil, err
	}
	if err := t.copyHead(ctx, s.Head); err != nil {
		return nil, err
	}
	return s, nil
}

// Current returns the newest state, and writes nothing anywhere.
func (t *Table) Current(ctx context.Context) (*State, error) {
	h, err := t.heads.Get(ctx, t.id)
	if err != nil {
		return nil, err
	}
	if h.Closed {
		return nil, ErrClosed
	}
	return t.stateOf(ctx, h)
}

func (t *Table) load(ctx context.Context) (*State, error) {
	h, err := t.Head(ctx)
	if err != nil {
		return nil, err
	}
	return t.stateOf(ctx, h)
}

func (t *Table) stateOf(ctx context.Context, h head.Head) (*State, error) {
	t.mu.Lock()
	version := t.version
	t.mu.Unlock()

	if version == nil || version.URL != h.Metadata {
		var err error
		if version, err = iceberg.Load(ctx, t.store, h.Metadata, version); err != nil {
			return nil, fmt.Errorf("load version %d of the table: %w", h.Version, err)
		}
	}
	s := &State{Head: h, version: version}
	t.remember(s)
	return s, nil
}

func (t *Table) remember(s *State) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.Head.Version >= t.seen || t.version == nil {
		t.seen, t.version = max(t.seen, s.Head.Version), s.version
	}
}
