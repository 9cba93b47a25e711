package iceberg

import (
	"slices"
	"time"
)

// recentSnapshots is how many of the last snapshots are kept whether or not they are tagged.
const recentSnapshots = 100

const (
	day  = 24 * time.Hour
	week = 7 * day
	year = 365 * day
)

// tagSpacing thins tags with age, so that metadata stays small under any retention.
func tagSpacing(age time.Duration) time.Duration {
	switch {
	case age <= week:
		return time.Hour
	case age <= year:
		return day
	default:
		return 30 * day
	}
}

// expire keeps the current snapshot and, of those within retention, the recent and the tagged.
// The tag "at-2026-01-02T15" is the table as it stood at that full hour, UTC.
func (m *metadata) expire(now time.Time, retention time.Duration) {
	if m.current() == nil {
		return
	}
	all := m.Snapshots
	m.Snapshots = make([]snapshot, 0, len(all))
	m.Refs = map[string]ref{mainBranch: {SnapshotID: m.CurrentSnapshotID, Type: "branch"}}
	for i := range len(all) - 1 {
		made, replaced := time.UnixMilli(all[i].TimestampMS), time.UnixMilli(all[i+1].TimestampMS)
		age := now.Sub(made)
		if age > retention {
			continue
		}
		// A snapshot is dropped only in favour of a later one of the same period,
		// so comparing with the next survivor finds the last of each period.
		spacing := tagSpacing(age)
		lastOfPeriod := !made.Truncate(spacing).Equal(replaced.Truncate(spacing))
		if lastOfPeriod {
			name := made.Truncate(time.Hour).Add(time.Hour).UTC().Format("at-2006-01-02T15")
			m.Refs[name] = ref{SnapshotID: all[i].ID, Type: "tag"}
		}
		if lastOfPeriod || m.LastSequenceNumber-all[i].Sequence < recentSnapshots {
			m.Snapshots = append(m.Snapshots, all[i])
		}
	}
	m.Snapshots = append(m.Snapshots, all[len(all)-1])
	m.SnapshotLog = unbrokenHistory(m.Snapshots)
}

// unbrokenHistory stops at the first gap, as the specification asks: across one, a query for a
// point in time would silently get an older table than the one that stood then.
func unbrokenHistory(snapshots []snapshot) []snapshotLogEntry {
	var log []snapshotLogEntry
	for i, s := range slices.Backward(snapshots) {
		log = append(log, snapshotLogEntry{SnapshotID: s.ID, TimestampMS: s.TimestampMS})
		if i > 0 && snapshots[i-1].ID != s.ParentID {
			break
		}
	}
	slices.Reverse(log)
	return log
}

// HasExpired reports whether a commit at this time would drop a snapshot for its age.
func (v *Version) HasExpired(now time.Time, retention time.Duration) bool {
	snapshots := v.metadata.Snapshots
	return len(snapshots) > 1 && now.Sub(time.UnixMilli(snapshots[0].TimestampMS)) > retention
}
