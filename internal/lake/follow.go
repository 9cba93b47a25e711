package lake

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"tarn/internal/lake/head"
	"tarn/internal/storage"
)

// CopiedHead is State for a follower that needs no list of files.
func (t *Table) CopiedHead(ctx context.Context) (head.Head, error) {
	h, err := t.Head(ctx)
	if err != nil {
		return head.Head{}, err
	}
	return h, t.copyHead(ctx, h)
}

// HeldBy returns the versions that one follower holds, lowest first.
func (t *Table) HeldBy(ctx context.Context, follower string) ([]int64, error) {
	versions, err := t.readHold(ctx, holdsFolder+url.QueryEscape(follower)+".json")
	if err != nil && !errors.Is(err, storage.ErrNotFound) {
		return nil, fmt.Errorf("read the hold of %s: %w", follower, err)
	}
	slices.Sort(versions)
	return versions, nil
}
