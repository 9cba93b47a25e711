package registry

import "time"

// SetClock replaces the clock by which the cache forgets.
func (c *Client) SetClock(now func() time.Time) { c.cache.now = now }
