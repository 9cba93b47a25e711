package registry

import (
	"math"
	"sync"
	"time"
)

const (
	// forever suits ids and GUIDs, whose schemas never change.
	forever time.Duration = math.MaxInt64
	// briefly suits answers that may change, yet could be asked for once per record.
	briefly = time.Second

	maxCached = 10_000
)

// cache remembers schemas, and as nil their absence. When full it starts again.
type cache struct {
	now     func() time.Time
	mu      sync.Mutex
	entries map[string]entry
}

type entry struct {
	schema *Schema
	stored time.Time
	keep   time.Duration
}

func newCache(now func() time.Time) *cache {
	return &cache{now: now, entries: map[string]entry{}}
}

func (c *cache) get(key string) (schema *Schema, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, ok := c.entries[key]
	return found.schema, ok && c.now().Sub(found.stored) < found.keep
}

func (c *cache) put(key string, schema *Schema, keep time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.entries) >= maxCached {
		clear(c.entries)
	}
	c.entries[key] = entry{schema: schema, stored: c.now(), keep: keep}
}
