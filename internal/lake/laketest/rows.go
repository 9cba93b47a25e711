package laketest

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"tarn/internal/column"
	"tarn/internal/lake"
)

// Row is a row of Schema, whatever numeric type its value has by now. A zero Time is null.
type Row struct {
	Partition int32
	Offset    int64
	Time      time.Time
	Key       string
	Value     int64
}

// Batch holds rows in Schema, or in one that has evolved from it.
func Batch(schema column.Schema, rows ...Row) *column.Batch {
	batch := column.NewBatch(schema)
	for _, row := range rows {
		slot := batch.Root.BeginStruct()
		member := func(name string) *column.Vector {
			v := batch.Column(name)
			v.Seek(slot)
			return v
		}
		member("key").AppendBytes([]byte(row.Key))
		if value := member("value"); value.Field.Kind == column.Double {
			value.AppendFloat(float64(row.Value))
		} else {
			value.AppendInt(row.Value)
		}
		member("$$partition").AppendInt(int64(row.Partition))
		member("$$offset").AppendInt(row.Offset)
		if !row.Time.IsZero() {
			member("$$timestamp").AppendInt(row.Time.UnixMicro())
		}
	}
	return batch
}

// RowsOf is the inverse of Batch.
func RowsOf(batch *column.Batch) []Row {
	rows := make([]Row, batch.Rows())
	for i := range rows {
		rows[i] = RowOf(batch.Row(i))
	}
	return rows
}

// RowOf takes a row from its values by column name.
func RowOf(values map[string]any) Row {
	var row Row
	partition, _ := values["$$partition"].(int64)
	row.Partition = int32(partition)
	row.Offset, _ = values["$$offset"].(int64)
	row.Time, _ = values["$$timestamp"].(time.Time)
	row.Key, _ = values["key"].(string)
	row.Value, _ = values["value"].(int64)
	if double, converted := values["value"].(float64); converted {
		row.Value = int64(double)
	}
	return row
}

// Sort orders rows by partition and offset.
func Sort(rows []Row) {
	slices.SortStableFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
}

// Prepare writes rows to files, and returns the commit that moves their partitions from where they stand to just past them.
func (f *Fixture) Prepare(rows ...Row) lake.Commit {
	f.TB.Helper()
	ctx := f.TB.Context()
	h, err := f.Head(ctx)
	check(f.TB, err)
	commit := lake.Commit{Epoch: h.Epoch, TopicID: h.TopicID, From: map[int32]int64{}, To: map[int32]int64{}}
	for _, row := range rows {
		commit.From[row.Partition], commit.To[row.Partition] = h.Offsets[row.Partition], row.Offset+1
	}
	writer := f.NewWriter(h, lake.WriterOptions{})
	check(f.TB, writer.Write(ctx, Batch(h.Schema, rows...)))
	commit.Files, err = writer.Finish(ctx)
	check(f.TB, err)
	return commit
}

// Apply commits.
func (f *Fixture) Apply(commit lake.Commit) {
	f.TB.Helper()
	_, err := f.Commit(f.TB.Context(), commit)
	check(f.TB, err)
}

// Append commits rows.
func (f *Fixture) Append(rows ...Row) {
	f.TB.Helper()
	f.Apply(f.Prepare(rows...))
}

// Delete commits the removal of rows, as one tombstone in their partition would.
func (f *Fixture) Delete(partition int32, offsets ...int64) {
	f.TB.Helper()
	commit := f.Prepare()
	commit.From[partition] = f.Latest().Head.Offsets[partition]
	commit.To[partition] = commit.From[partition] + 1
	commit.Deletes = map[int32][]int64{partition: offsets}
	f.Apply(commit)
}

// Rows returns the live rows, sorted.
func (f *Fixture) Rows() []Row {
	f.TB.Helper()
	return f.RowsAt(f.Latest())
}

// RowsAt returns the live rows of a state, sorted.
func (f *Fixture) RowsAt(s *lake.State) []Row {
	f.TB.Helper()
	var rows []Row
	check(f.TB, f.Scan(f.TB.Context(), s, lake.ScanOptions{}, func(batch *column.Batch) error {
		rows = append(rows, RowsOf(batch)...)
		return nil
	}))
	if int64(len(rows)) != s.Head.Rows {
		f.TB.Errorf("the head counts %d rows, and a scan finds %d", s.Head.Rows, len(rows))
	}
	Sort(rows)
	return rows
}

// Series returns a partition's rows with the offsets [from, to), each with its offset as its value.
func Series(partition int32, from, to int64) []Row {
	rows := make([]Row, 0, to-from)
	for offset := from; offset < to; offset++ {
		at := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC).Add(time.Duration(offset) * time.Millisecond)
		rows = append(rows, Row{Partition: partition, Offset: offset, Time: at, Key: "k", Value: offset})
	}
	return rows
}

// Expect fails the test unless the table holds exactly the rows of these groups, in this handle and in a new one.
func (f *Fixture) Expect(groups ...[]Row) {
	f.TB.Helper()
	want := slices.Concat(groups...)
	Sort(want)
	for _, handle := range []*Fixture{f, f.Reopen()} {
		ExpectRows(f.TB, handle.Rows(), want)
	}
}

// ExpectRows fails the test at the first difference.
func ExpectRows(tb testing.TB, got, want []Row) {
	tb.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			tb.Fatalf("row %d is %+v, want %+v (%d rows, want %d)", i, got[i], want[i], len(got), len(want))
		}
	}
	if len(got) != len(want) {
		tb.Fatalf("%d rows, want %d", len(got), len(want))
	}
}
