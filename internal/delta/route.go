package delta

import (
	"context"
	"errors"

	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/storage"
)

// maxRoute is how many heads are read to tell compactions from commits. A log that is further behind jumps.
const maxRoute = 256

// sameRows reports whether files were at most rearranged between two heads. A zero from is unknown.
func sameRows(from, to *head.Head) bool {
	return from.Version > 0 && from.CommittedAt.Equal(to.CommittedAt) && from.Rows == to.Rows &&
		from.Epoch == to.Epoch && from.ReplacedAt == to.ReplacedAt
}

// route gives the heads between two at which the log stops on its way. Compactions get versions apart
// from new rows, because a streaming reader fails on a version that has both, or else skips its rows.
func route(ctx context.Context, table *lake.Table, from, to head.Head) ([]head.Head, error) {
	mixed := from.Version > 0 && from.Work.CompactedFiles != to.Work.CompactedFiles && !sameRows(&from, &to)
	if !mixed || to.Version-from.Version > maxRoute {
		return nil, nil
	}
	var stops []head.Head
	var moved, rearranging bool
	previous := from
	for version := from.Version + 1; version <= to.Version; version++ {
		next, err := table.HeadAt(ctx, version)
		if errors.Is(err, storage.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if same := sameRows(&previous, &next); !same || next.SnapshotID != previous.SnapshotID {
			if moved && same != rearranging {
				stops = append(stops, previous)
			}
			moved, rearranging = true, same
		}
		previous = next
	}
	return stops, nil
}
