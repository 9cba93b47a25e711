package lake

import (
	"context"

	"tarn/internal/lake/head"
)

// StateAt returns the state of a head that HeadAt gave. Its files outlive it by the sweeper's grace period.
func (t *Table) StateAt(ctx context.Context, h head.Head) (*State, error) { return t.stateOf(ctx, h) }
