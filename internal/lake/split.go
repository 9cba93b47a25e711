package lake

import (
	"errors"
	"iter"
	"time"

	"tarn/internal/column"
	"tarn/internal/lake/head"
)

const microsPerDay = int64(24 * time.Hour / time.Microsecond)

// fileKey is what all the rows of a data file share: a day, a Kafka partition, or nothing.
type fileKey struct {
	value int32
	null  bool
}

// run is rows [from, to) of a batch, all with one key.
type run struct {
	key      fileKey
	from, to int
}

// runsOf splits a batch where its key changes. An upsert table's files
// are split by Kafka partition even when Iceberg is not told so.
func runsOf(h *head.Head, batch *column.Batch) (iter.Seq[run], error) {
	rows := batch.Rows()
	switch {
	case h.Upsert:
		partitions, offsets := batch.Root.Child(h.Columns.Partition), batch.Root.Child(h.Columns.Offset)
		if partitions == nil || offsets == nil || partitions.Present() != rows || offsets.Present() != rows {
			return nil, errors.New("each row of an upsert table needs its partition and offset")
		}
		return runsBy(partitions, rows, 1), nil
	case h.Settings.Partitioned:
		timestamps := batch.Root.Child(h.Columns.Timestamp)
		if timestamps == nil {
			return nil, errors.New("the rows of a partitioned table need the timestamp column")
		}
		return runsBy(timestamps, rows, microsPerDay), nil
	default:
		return func(yield func(run) bool) { yield(run{to: rows}) }, nil
	}
}

// runsBy keys each row by its value divided by width, rounded down.
func runsBy(v *column.Vector, rows int, width int64) iter.Seq[run] {
	return func(yield func(run) bool) {
		var current run
		for row, index := 0, 0; row < rows; row++ {
			key := fileKey{null: v.IsNull(row)}
			if !key.null {
				key.value = int32(floorDivide(v.Numbers[index], width))
				index++
			}
			if key != current.key {
				if row > 0 && !yield(current) {
					return
				}
				current = run{key: key, from: row}
			}
			current.to = row + 1
		}
		yield(current)
	}
}

func floorDivide(n, divisor int64) int64 {
	quotient := n / divisor
	if n%divisor < 0 {
		quotient--
	}
	return quotient
}
