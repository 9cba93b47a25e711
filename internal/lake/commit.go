package lake

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	"tarn/internal/lake/head"
)

// Commit is what a shard made of a range of records.
type Commit struct {
	// Epoch and TopicID are those of the head that reading started from.
	Epoch   int64
	TopicID string
	// From is where the shard's partitions must still stand, and To where they move. Absent means 0.
	From, To map[int32]int64
	Files    []File
	// Deletes names rows of an upsert table by Kafka partition and offset, in any order.
	// They may be in Files. A row that is already gone is no error.
	Deletes map[int32][]int64
	// Truncate lists the partitions of an upsert table that lose all rows but those in Files.
	Truncate []int32
	// Counters are added to the head's. Notes are set there, or removed by an empty value.
	Counters map[string]int64
	Notes    map[string]string
}

// Commit adds rows and moves offsets in one step. After ErrStale, start again from the head.
// After any error but that and ErrClosed, call it again with the same value: if the
// earlier call took effect, this one finds that and changes nothing.
func (t *Table) Commit(ctx context.Context, c Commit) (head.Head, error) {
	if err := c.validate(); err != nil {
		return head.Head{}, err
	}
	deletes := make(map[int32][]int64, len(c.Deletes))
	for partition, offsets := range c.Deletes {
		deletes[partition] = slices.Clone(offsets)
		slices.Sort(deletes[partition])
	}
	remover := t.newRowRemover()
	return t.change(ctx, c.name(), func(d *draft) error {
		if err := c.check(&d.base.Head); err != nil {
			return err
		}
		d.added = slices.Clone(c.Files)
		var rewritten int64
		if len(deletes)+len(c.Truncate) > 0 {
			var err error
			if rewritten, err = remover.byOffset(ctx, d, append(truncate(d, c.Truncate), c.Files...), deletes); err != nil {
				return err
			}
		}
		d.head.Work.AddCommit(totalSize(c.Files), rewritten)
		c.record(&d.head)
		return nil
	})
}

func (c *Commit) advances() bool {
	for partition, to := range c.To {
		if to > c.From[partition] {
			return true
		}
	}
	return false
}

func (c *Commit) validate() error {
	for partition, to := range c.To {
		if to < c.From[partition] {
			return fmt.Errorf("a commit cannot move partition %d back from %d to %d", partition, c.From[partition], to)
		}
	}
	if len(c.Files) > 0 && !c.advances() {
		return errors.New("a commit that adds rows must move an offset, or it could be repeated")
	}
	return nil
}

// name is the same for every try of a commit that moves offsets. One that moves none
// may rightly recur, and repeating it changes no row.
func (c *Commit) name() string {
	if !c.advances() {
		return newChangeName()
	}
	const nameBytes = 12
	text := fmt.Append(nil, c.Epoch, c.From, c.To)
	for i := range c.Files {
		text = append(text, c.Files[i].Name...)
	}
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(sum[:nameBytes])
}

// check is the fence that makes ingestion exactly-once.
func (c *Commit) check(h *head.Head) error {
	if c.Epoch != h.Epoch || c.TopicID != h.TopicID {
		return fmt.Errorf("%w: its topic has been reset", ErrStale)
	}
	for _, offsets := range []map[int32]int64{c.From, c.To} {
		for partition := range offsets {
			if h.Offsets[partition] != c.From[partition] {
				return fmt.Errorf("%w: partition %d stands at offset %d, not %d",
					ErrStale, partition, h.Offsets[partition], c.From[partition])
			}
		}
	}
	for i := range c.Files {
		if id := c.Files[i].SchemaID(); id < h.ReplacedAt || id > h.SchemaID {
			return fmt.Errorf("%w: %s has columns that the table does not", ErrStale, c.Files[i].Name)
		}
	}
	if !h.Upsert && len(c.Deletes)+len(c.Truncate) > 0 {
		return errors.New("only an upsert table's rows can be deleted")
	}
	return checkCutoff(h, c.Files)
}

func (c *Commit) record(h *head.Head) {
	h.CommittedAt = h.UpdatedAt
	h.Offsets = merged(h.Offsets, c.To)
	h.Counters = merged(h.Counters, nil)
	for name, count := range c.Counters {
		h.Counters[name] += count
	}
	h.Notes = merged(h.Notes, c.Notes)
	maps.DeleteFunc(h.Notes, func(_, note string) bool { return note == "" })
}

// truncate removes the files of some Kafka partitions, and returns the others.
func truncate(d *draft, partitions []int32) (kept []File) {
	for _, f := range d.base.Files() {
		if slices.Contains(partitions, SpanOf(&d.head, &f).Partition) {
			d.remove(&f)
		} else {
			kept = append(kept, f)
		}
	}
	return kept
}

// merged returns a new map with the entries of both, those of over winning.
func merged[K comparable, V any](under, over map[K]V) map[K]V {
	all := make(map[K]V, len(under))
	maps.Copy(all, under)
	maps.Copy(all, over)
	return all
}

func totalSize(files []File) int64 {
	var size int64
	for i := range files {
		size += files[i].Size
	}
	return size
}
