package lake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
)

const (
	defaultRetention = 7 * 24 * time.Hour
	// A change that keeps losing gives up with a passing fault, so that its caller can report it.
	changeAttempts = 200
	longestPause   = 200 * time.Millisecond
)

// errUnchanged is an edit's way to say that the table is already as it should be.
var errUnchanged = errors.New("nothing to change")

// draft is one attempt at the head that follows base.
type draft struct {
	base *State
	head head.Head
	time time.Time
	// added and removed hold data and delete files alike.
	added, removed []File
	sameRows       bool
	// headOnly is set by a change that Iceberg has no place for.
	headOnly bool
}

func newChangeName() string { return strconv.FormatUint(rand.Uint64(), 36) }

func (t *Table) newDraft(base *State, name string) *draft {
	d := &draft{base: base, head: base.Head.Next(name), time: t.now().UTC()}
	d.head.UpdatedAt = d.time
	return d
}

// remove takes a file out of the table, with its delete files.
func (d *draft) remove(f *File) {
	d.removed = append(append(d.removed, *f), f.Deletes...)
}

// difference leaves out the files that came and went within the draft.
func (d *draft) difference() (added, removed []File) {
	if len(d.removed) == 0 {
		return d.added, nil
	}
	uncommitted := map[string]bool{}
	for i := range d.removed {
		if d.removed[i].Sequence == 0 {
			uncommitted[d.removed[i].Name] = true
		}
	}
	transient := func(f File) bool { return uncommitted[f.Name] }
	return slices.DeleteFunc(slices.Clone(d.added), transient), slices.DeleteFunc(slices.Clone(d.removed), transient)
}

// change applies edit to the newest head until a swap wins, or finds that the named change already has.
func (t *Table) change(ctx context.Context, name string, edit func(*draft) error) (head.Head, error) {
	if err := t.changing.Acquire(ctx, 1); err != nil {
		return head.Head{}, fmt.Errorf("change the table: %w", err)
	}
	defer t.changing.Release(1)

	if err := t.adoptIfIdle(ctx); err != nil {
		return head.Head{}, err
	}
	for attempt := 1; ; attempt++ {
		h, err := t.attempt(ctx, name, edit)
		if !errors.Is(err, head.ErrConflict) || attempt == changeAttempts {
			return h, err
		}
		select {
		case <-time.After(rand.N(min(time.Duration(attempt*attempt)*time.Millisecond, longestPause))):
		case <-ctx.Done():
			return head.Head{}, fmt.Errorf("change the table: %w", ctx.Err())
		}
	}
}

func (t *Table) attempt(ctx context.Context, name string, edit func(*draft) error) (head.Head, error) {
	base, err := t.load(ctx)
	if err != nil {
		return head.Head{}, err
	}
	if base.Head.Includes(name) {
		return base.Head, nil
	}
	d := t.newDraft(base, name)
	switch err := edit(d); {
	case errors.Is(err, errUnchanged):
		return base.Head, nil
	case err != nil:
		return head.Head{}, err
	default:
		return t.swap(ctx, d)
	}
}

// swap writes a draft's metadata and makes it the head.
func (t *Table) swap(ctx context.Context, d *draft) (head.Head, error) {
	next := &State{version: d.base.version}
	var err error
	if !d.headOnly {
		if next.version, err = t.writeMetadata(ctx, d); err != nil {
			return head.Head{}, err
		}
	}
	if next.Head, err = t.heads.Swap(ctx, d.base.Head, d.head); err != nil {
		return head.Head{}, err
	}
	t.remember(next)
	t.bitmaps.keepLive(next)

	// The change has happened whether or not this works: whoever needs the copy makes it up.
	switch err := t.copyHead(ctx, next.Head); {
	case errors.Is(err, ErrStale):
		return head.Head{}, err
	case err == nil:
		t.mu.Lock()
		defer t.mu.Unlock()
		t.checkedAt = d.time
	}
	return next.Head, nil
}

func (t *Table) writeMetadata(ctx context.Context, d *draft) (*iceberg.Version, error) {
	h := &d.head
	added, removed := d.difference()
	if d.time.Before(h.Cutoff) {
		return nil, fmt.Errorf("this worker's clock reads %s, which is before the sweeper's cutoff of %s",
			d.time.Format(time.RFC3339), h.Cutoff.Format(time.RFC3339))
	}
	if err := checkCutoff(h, added); err != nil {
		return nil, err
	}
	offsets := []byte("{}")
	if len(h.Offsets) > 0 {
		var err error
		if offsets, err = json.Marshal(h.Offsets); err != nil {
			return nil, fmt.Errorf("encode offsets: %w", err)
		}
	}
	shape := iceberg.Shape{
		Schema: h.Schema, SchemaID: h.SchemaID, Partitioned: h.Settings.Partitioned, PartitionSource: h.Columns.Timestamp,
	}
	if h.Upsert {
		shape.PartitionSource = h.Columns.Partition
	}
	version, err := d.base.version.Commit(ctx, t.store, iceberg.Change{
		Number: h.Version, Shape: shape, Add: added, Remove: removed, SameRows: d.sameRows,
		Properties: map[string]string{"tarn.table-id": h.Table, "tarn.topic-id": h.TopicID, "tarn.offsets": string(offsets)},
		Retention:  retention(h.Settings), Time: d.time,
	})
	if err != nil {
		return nil, err
	}
	totals := version.Totals()
	h.Location, h.Metadata = t.store.URL(""), version.URL
	h.SnapshotID, h.Rows, h.Files, h.Bytes = totals.SnapshotID, totals.Rows, totals.Files, totals.Bytes
	return version, nil
}

// checkCutoff refuses files that the sweeper may have taken for those of a crashed writer.
// It also comes before any reading of them, which would give a missing file: a fault that looks passing.
func checkCutoff(h *head.Head, added []File) error {
	for i := range added {
		if created, _ := iceberg.CreatedAt(added[i].Name); created.Before(h.Cutoff) {
			return fmt.Errorf("%w: %s is older than the sweeper's cutoff", ErrStale, added[i].Name)
		}
	}
	return nil
}

func retention(settings head.Settings) time.Duration {
	if settings.Retention == 0 {
		return defaultRetention
	}
	return settings.Retention
}
