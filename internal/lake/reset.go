package lake

import (
	"context"
	"maps"

	"github.com/RoaringBitmap/roaring/v2"

	"tarn/internal/lake/head"
)

// Reset ends an epoch, and so refuses every commit that was prepared in it. It does nothing if that
// epoch has ended. For a new topic id the offsets replace the head's; for the same one, whose log has
// been cut back, they move only the partitions that they name.
//
// An append table keeps its rows. An upsert table, where an offset names one row, loses those whose
// offsets will come again: all of them for a new topic.
func (t *Table) Reset(ctx context.Context, epoch int64, topicID string, offsets map[int32]int64) (head.Head, error) {
	return t.change(ctx, newChangeName(), func(d *draft) error {
		h := &d.head
		if h.Epoch != epoch {
			return errUnchanged
		}
		sameTopic := h.TopicID == topicID
		if sameTopic {
			h.Offsets = merged(h.Offsets, offsets)
		} else {
			h.Offsets = maps.Clone(offsets)
		}
		h.Epoch, h.TopicID = epoch+1, topicID
		if !h.Upsert {
			return nil
		}
		for _, f := range d.base.Files() {
			span := SpanOf(h, &f)
			switch next := h.Offsets[span.Partition]; {
			case !sameTopic || span.First >= next:
				d.remove(&f)
			case span.Last >= next:
				if err := t.cutBack(ctx, d, &f, next); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// cutBack rewrites a file without the rows from an offset on. Position deletes would
// not do, since the file's span would overlap those of the files to come.
func (t *Table) cutBack(ctx context.Context, d *draft, f *File, offset int64) error {
	offsets, err := t.offsetsOf(ctx, &d.head, f)
	if err != nil {
		return err
	}
	cut := roaring.New()
	cut.AddRange(offsets.Rank(uint64(offset-1)), uint64(f.Rows))
	outputs, err := t.copyRows(ctx, &d.head, []File{*f}, rowFilter{without: cut})
	if err != nil {
		return err
	}
	d.remove(f)
	d.added = append(d.added, outputs...)
	return nil
}
