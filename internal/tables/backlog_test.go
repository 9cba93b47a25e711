package tables

import (
	"testing"
	"time"
)

func TestBacklogNeverUnderstatesAWaitAndStaysSmall(t *testing.T) {
	t.Parallel()
	var b backlog
	for second := range int64(1000) {
		b.see(map[int32]int64{0: second + 1}, time.Unix(second, 0))
	}
	if len(b) > maxSightings {
		t.Errorf("%d sightings", len(b))
	}
	for _, committed := range []int64{0, 500, 900, 999} {
		if since := b.since(map[int32]int64{0: committed}).Unix(); since > committed || committed == 999 && since != 999 {
			t.Errorf("offset %d has waited since %d", committed, since)
		}
	}
	if since := b.since(map[int32]int64{0: 1000}); !since.IsZero() {
		t.Errorf("still behind since %v", since)
	}
}
