package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Rewrite is new files, written but not committed, that are to stand in for others.
type Rewrite struct {
	base            *State
	inputs, outputs []File
	dropsRows       bool
}

// PrepareRewrite merges the live rows of some files of s, oldest first, leaving out those whose records are older
// than before, unless that is zero. An upsert table's files must be neighbours in one Kafka partition.
// It holds up no commit.
func (t *Table) PrepareRewrite(ctx context.Context, s *State, files []File, before time.Time) (Rewrite, error) {
	orderBy := s.Head.Columns.Timestamp
	if s.Head.Upsert {
		orderBy = s.Head.Columns.Offset
	}
	files = slices.SortedStableFunc(slices.Values(files), func(a, b File) int {
		firstOfA, _, _ := a.Range(orderBy)
		firstOfB, _, _ := b.Range(orderBy)
		return cmp.Compare(firstOfA, firstOfB)
	})
	r := Rewrite{base: s, inputs: files, dropsRows: !before.IsZero()}
	if s.Head.Upsert && !r.mergesNeighbours() {
		return Rewrite{}, errors.New("an upsert table's files can be merged only with their neighbours")
	}
	var err error
	r.outputs, err = t.copyRows(ctx, &s.Head, files, rowFilter{before: before})
	return r, err
}

func (r *Rewrite) span() Span {
	span := SpanOf(&r.base.Head, &r.inputs[0])
	span.Last = SpanOf(&r.base.Head, &r.inputs[len(r.inputs)-1]).Last
	return span
}

func (r *Rewrite) mergesNeighbours() bool {
	span := r.span()
	return span.holds(&r.base.Head, r.inputs) && len(overlapping(r.base, span)) == len(r.inputs)
}

func overlapping(s *State, span Span) []File {
	var found []File
	for _, f := range s.Files() {
		if SpanOf(&s.Head, &f).overlaps(span) {
			found = append(found, f)
		}
	}
	return found
}

// CommitRewrites swaps in, by one commit, those rewrites that still can be, and counts them. They must share no file.
// Rows deleted since a rewrite was prepared are deleted from it too, so it neither revives them nor starves.
func (t *Table) CommitRewrites(ctx context.Context, rewrites ...Rewrite) (int, error) {
	var applied int
	remover := t.newRowRemover()
	_, err := t.change(ctx, newChangeName(), func(d *draft) error {
		applied, d.sameRows = 0, true
		live := make(map[string]bool, len(d.base.Files()))
		for _, f := range d.base.Files() {
			live[f.Name] = true
		}
		for i := range rewrites {
			r := &rewrites[i]
			replaced, possible := r.replaces(d.base, live)
			if !possible {
				continue
			}
			if err := t.substitute(ctx, d, remover, replaced, r.outputs); err != nil {
				return err
			}
			applied++
			d.sameRows = d.sameRows && !r.dropsRows
			d.head.Work.CompactedFiles += int64(len(r.inputs))
			d.head.Work.CompactedBytes += totalSize(r.outputs)
		}
		if applied == 0 {
			return errUnchanged
		}
		return nil
	})
	if err != nil {
		return 0, fmt.Errorf("commit rewritten files: %w", err)
	}
	return applied, nil
}

// replaces finds the files of s that hold what is left of the rewritten rows, and nothing else.
func (r *Rewrite) replaces(s *State, live map[string]bool) ([]File, bool) {
	if s.Head.ReplacedAt != r.base.Head.ReplacedAt || s.Head.SchemaID < r.base.Head.SchemaID {
		return nil, false
	}
	if !s.Head.Upsert {
		return r.inputs, !slices.ContainsFunc(r.inputs, func(f File) bool { return !live[f.Name] })
	}
	// Copy-on-write may have replaced the inputs, but within an epoch no row enters a span that has been committed.
	span := r.span()
	files := overlapping(s, span)
	return files, s.Head.Epoch == r.base.Head.Epoch && len(files) > 0 && span.holds(&s.Head, files)
}

// substitute swaps outputs in for live files, less the rows that those no longer have.
func (t *Table) substitute(ctx context.Context, d *draft, remover *rowRemover, replaced, outputs []File) error {
	if err := checkCutoff(&d.head, outputs); err != nil {
		return err
	}
	for i := range replaced {
		d.remove(&replaced[i])
	}
	d.added = append(d.added, outputs...)
	if !d.head.Upsert || len(outputs) == 0 {
		return nil
	}
	written, err := t.liveOffsets(ctx, &d.head, outputs)
	if err != nil {
		return err
	}
	stillLive, err := t.liveOffsets(ctx, &d.head, replaced)
	if err != nil {
		return err
	}
	written.AndNot(stillLive)
	gone := make([]int64, 0, written.GetCardinality())
	for _, offset := range written.ToArray() {
		gone = append(gone, int64(offset))
	}
	_, err = remover.byOffset(ctx, d, outputs, map[int32][]int64{SpanOf(&d.head, &outputs[0]).Partition: gone})
	return err
}
