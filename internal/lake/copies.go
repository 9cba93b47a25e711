package lake

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
	"tarn/internal/storage"
)

// Folder holds what Tarn itself keeps beside a table's files.
const Folder = "_tarn/"

const (
	copiesFolder = Folder + "heads/"
	// copyCheckInterval is how long a handle that has been idle trusts NATS not to have been restored meanwhile.
	copyCheckInterval = time.Minute
)

// CopyName names the copy of a version of the head.
func CopyName(version int64) string { return fmt.Sprintf("%s%020d.json", copiesFolder, version) }

// CopyVersion is the inverse of CopyName.
func CopyVersion(name string) (int64, bool) {
	version, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(name, copiesFolder), ".json"), 10, 64)
	return version, err == nil && name == CopyName(version)
}

// HeadAt reads the copy of a version of the head, or gives storage.ErrNotFound.
func (t *Table) HeadAt(ctx context.Context, version int64) (head.Head, error) {
	data, err := t.store.Get(ctx, CopyName(version))
	if err != nil {
		return head.Head{}, fmt.Errorf("read copy %d of the head: %w", version, err)
	}
	h, err := head.Decode(data)
	if err == nil && h.Table != t.id {
		err = fmt.Errorf("%w: %s already holds table %s", storage.ErrMisconfigured, t.store.URL(""), h.Table)
	}
	return h, err
}

// copyHead ensures that h has its copy. If another head has that number, then NATS lost that
// one and h grew from an older; the copies win, since they are what the world has seen.
func (t *Table) copyHead(ctx context.Context, h head.Head) error {
	if err := t.copying.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("copy the head: %w", err)
	}
	defer t.copying.Release(1)

	t.mu.Lock()
	done := t.copied.Same(h)
	t.mu.Unlock()
	if done {
		return nil
	}
	data, err := h.Encode()
	if err != nil {
		return err
	}
	err = t.store.PutIfAbsent(ctx, CopyName(h.Version), data)
	if errors.Is(err, storage.ErrExists) {
		err = t.checkCopy(ctx, h)
	}
	if err != nil {
		return fmt.Errorf("copy the head: %w", err)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.copied = h
	return nil
}

func (t *Table) checkCopy(ctx context.Context, h head.Head) error {
	stored, err := t.HeadAt(ctx, h.Version)
	if err != nil || stored.Same(h) {
		return err
	}
	if _, err := t.adopt(ctx); err != nil {
		return err
	}
	return fmt.Errorf("%w: its folder holds commits that NATS had lost", ErrStale)
}

// adopt returns the head, after replacing it with the newest copy if that is ahead.
func (t *Table) adopt(ctx context.Context) (head.Head, error) {
	// Copies are read first: a head read afterwards can be behind them only through a loss.
	newest, err := t.newestCopy(ctx)
	if err != nil {
		return head.Head{}, err
	}
	for {
		h, err := t.heads.Get(ctx, t.id)
		if err != nil && (!errors.Is(err, head.ErrNotFound) || newest.Version == 0) {
			return head.Head{}, err
		}
		if !h.Closed && newest.Version >= h.Version && !newest.Same(h) {
			if h, err = t.heads.Swap(ctx, h, adopted(newest)); errors.Is(err, head.ErrConflict) {
				continue
			}
			if err != nil {
				return head.Head{}, fmt.Errorf("adopt copy %d of the head: %w", newest.Version, err)
			}
		}
		if h.Closed {
			return head.Head{}, ErrClosed
		}
		if newest.Version == 0 {
			if err := t.checkFolder(ctx, h); err != nil {
				return head.Head{}, err
			}
		}
		t.mu.Lock()
		t.seen, t.copied, t.checkedAt = h.Version, newest, t.now()
		t.mu.Unlock()
		return h, nil
	}
}

// adopted follows a copy with a head that takes settings of any revision. Revisions
// are positions in the log, which has probably lost its end along with the head.
func adopted(newest head.Head) head.Head {
	h := newest.Next(newChangeName())
	h.Settings.Revision = 0
	return h
}

// checkFolder tells a table whose first copy is yet to be made from one whose files are gone.
func (t *Table) checkFolder(ctx context.Context, h head.Head) error {
	_, err := iceberg.ReadMetadata(ctx, t.store, h.Metadata)
	if errors.Is(err, storage.ErrNotFound) {
		return fmt.Errorf("%w: the table's files are not in %s: they were erased, or this worker sees other storage",
			storage.ErrMisconfigured, t.store.URL(""))
	}
	return err
}

// adoptIfIdle guards a handle that slept through a restore of NATS. Its next copy would normally
// clash with the lost one, but not if that has been swept, along with the files that it named.
func (t *Table) adoptIfIdle(ctx context.Context) error {
	t.mu.Lock()
	idle := t.now().Sub(t.checkedAt) > copyCheckInterval
	t.mu.Unlock()
	if !idle {
		return nil
	}
	_, err := t.adopt(ctx)
	return err
}

// newestCopy returns the zero Head if there is none.
func (t *Table) newestCopy(ctx context.Context) (head.Head, error) {
	var newest int64
	for object, err := range t.store.List(ctx, copiesFolder) {
		if err != nil {
			return head.Head{}, fmt.Errorf("list the copies of the head: %w", err)
		}
		if version, isCopy := CopyVersion(object.Name); isCopy {
			newest = max(newest, version)
		}
	}
	if newest == 0 {
		return head.Head{}, nil
	}
	return t.HeadAt(ctx, newest)
}
