package lake

import (
	"context"

	"tarn/internal/lake/head"
)

// Configure stores new settings, unless the head has those of a later revision. Files that
// exist keep their partitioning, and upkeep brings them in line with the rest.
func (t *Table) Configure(ctx context.Context, settings head.Settings) (head.Head, error) {
	return t.change(ctx, newChangeName(), func(d *draft) error {
		if settings == d.head.Settings || settings.Revision < d.head.Settings.Revision {
			return errUnchanged
		}
		d.head.Settings = settings
		return nil
	})
}
