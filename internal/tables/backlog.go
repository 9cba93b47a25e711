package tables

import "time"

const (
	sightingGap  = time.Second
	maxSightings = 64
)

// sighting says that a topic's records up to these ends were first seen no earlier than this.
type sighting struct {
	at   time.Time
	ends map[int32]int64
}

// backlog tells how long the oldest record that is not yet committed has been waiting. It goes by the
// worker's clock, because a record's own timestamp may be anything.
type backlog []sighting

func (b *backlog) see(ends map[int32]int64, now time.Time) {
	sightings := *b
	if last := len(sightings) - 1; last >= 0 && now.Sub(sightings[last].at) < sightingGap {
		sightings[last].ends = ends
		return
	}
	if len(sightings) == maxSightings {
		for i := range maxSightings / 2 {
			sightings[i] = sighting{at: sightings[2*i].at, ends: sightings[2*i+1].ends}
		}
		sightings = sightings[:maxSightings/2]
	}
	*b = append(sightings, sighting{at: now, ends: ends})
}

// since forgets what has been committed, and is zero if that is everything.
func (b *backlog) since(offsets map[int32]int64) time.Time {
	for ; len(*b) > 0; *b = (*b)[1:] {
		if oldest := (*b)[0]; lag(oldest.ends, offsets) > 0 {
			return oldest.at
		}
	}
	*b = nil
	return time.Time{}
}

func lag(ends, offsets map[int32]int64) (total int64) {
	for partition, end := range ends {
		total += max(end-offsets[partition], 0)
	}
	return total
}
