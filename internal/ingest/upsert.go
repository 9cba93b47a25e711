package ingest

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"tarn/internal/column"
	"tarn/internal/decode"
	"tarn/internal/decode/cell"
	"tarn/internal/ingest/keyindex"
	"tarn/internal/lake"
	"tarn/internal/record"
)

var errNoKey = undecodedError{&decode.BadRecordError{Cause: "it has no key, and an upsert table identifies rows by key"}}

// keys is an upsert shard's key index. It is kept from one attempt to the next when it still matches the table.
type keys struct {
	index *keyindex.Index
	// epoch and offsets say which table the index matches. offsets is nil during an attempt, and after an untidy one.
	epoch   int64
	offsets map[int32]int64
}

func (s *Shard) dropKeys() {
	if s.keys.index != nil {
		if err := s.keys.index.Close(); err != nil {
			s.Logger.Warn("key index was not removed", "error", err)
		}
	}
	s.keys = keys{}
}

func (a *attempt) resumeKeys() {
	if a.keys.offsets == nil || a.keys.epoch != a.head.Epoch || !maps.Equal(a.keys.offsets, a.next) {
		a.dropKeys()
	}
	a.keys.offsets = nil
}

// keepKeys is for an attempt that ends between two records, with all that it has read committed.
func (a *attempt) keepKeys() { a.keys.epoch, a.keys.offsets = a.head.Epoch, a.next }

// loadKeys builds the index from the table. It waits for a first record, so a quiet table costs nothing.
func (a *attempt) loadKeys(ctx context.Context) error {
	if !a.head.Upsert || a.keys.index != nil {
		return nil
	}
	a.keys.index = keyindex.New(a.Budget.indexes, a.ScratchDir)
	ids := decode.Metadata(a.head.Schema)
	var rows []keyindex.Row
	err := a.scan(ctx, slices.Collect(maps.Keys(a.next)), []int{ids.Partition, ids.Offset, ids.RawKey}, func(batch *column.Batch) error {
		partitions, offsets, keys := batch.Root.Child(ids.Partition), batch.Root.Child(ids.Offset), batch.Root.Child(ids.RawKey)
		rows = rows[:0]
		for row := range batch.Rows() {
			rows = append(rows, keyindex.Row{Partition: int32(partitions.Numbers[row]), Key: keys.BytesAt(row), Offset: offsets.Numbers[row]})
		}
		return a.keys.index.SwapAll(rows)
	})
	if err != nil {
		a.dropKeys()
		return fmt.Errorf("rebuild the key index: %w", err)
	}
	return nil
}

// scan reads some columns of the committed rows of some partitions.
func (a *attempt) scan(ctx context.Context, partitions []int32, fields []int, visit func(*column.Batch) error) error {
	if len(partitions) == 0 {
		return nil
	}
	state, err := a.Lake.State(ctx)
	if err != nil {
		return err
	}
	return a.Lake.Scan(ctx, state, lake.ScanOptions{Fields: fields, Partitions: partitions}, func(batch *column.Batch) error {
		if closed(a.stop) {
			return errStopped
		}
		return visit(batch)
	})
}

func (a *attempt) upsert(ctx context.Context, r *record.Record) error {
	if r.Value == nil && r.Key != nil {
		return a.replace(r, keyindex.None, nil)
	}
	if r.Value == nil {
		return errNoKey
	}
	batch := a.draft.out.rows()
	if err := a.decoder.Append(ctx, batch, r); err != nil {
		return undecodedError{err}
	}
	change := a.decoder.Change()
	if a.truncates.precedes(r, change) {
		change.Op = decode.Ignore
	}
	if change.Op == decode.Put && r.Key != nil {
		return a.replace(r, r.Offset, change.Unavailable)
	}
	batch.Truncate(batch.Rows() - 1)
	switch {
	case change.Op == decode.Ignore:
		return nil
	case change.Op == decode.Truncate:
		return a.truncate(ctx, r, change)
	case r.Key == nil:
		return errNoKey
	default:
		return a.replace(r, keyindex.None, nil)
	}
}

// replace makes offset the key's row, and deletes the row before, from which the unavailable columns will be filled.
func (a *attempt) replace(r *record.Record, offset int64, unavailable []int) error {
	previous, err := a.keys.index.Swap(r.Partition, r.Key, offset)
	if err != nil {
		return err
	}
	if previous == keyindex.None {
		return nil
	}
	a.delete(r.Partition, previous)
	for _, id := range unavailable {
		a.draft.gaps[id] = append(a.draft.gaps[id], gap{row: a.draft.out.batch.Rows() - 1, earlier: rowID{r.Partition, previous}})
	}
	return nil
}

// replaceAll is replace for a run of records, each of which has added its row.
func (a *attempt) replaceAll(records []record.Record) error {
	rows := make([]keyindex.Row, 0, cell.MaxRun)
	for i := range records {
		rows = append(rows, keyindex.Row{Partition: records[i].Partition, Key: records[i].Key, Offset: records[i].Offset})
	}
	if err := a.keys.index.SwapAll(rows); err != nil {
		return err
	}
	for _, previous := range rows {
		if previous.Offset != keyindex.None {
			a.delete(previous.Partition, previous.Offset)
		}
	}
	return nil
}

func (a *attempt) delete(partition int32, offset int64) {
	a.draft.commit.Deletes[partition] = append(a.draft.commit.Deletes[partition], offset)
	a.draft.bytes += offsetBytes
}
