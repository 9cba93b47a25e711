package iceberg

import (
	"encoding/binary"
	"strconv"
	"strings"

	"tarn/internal/column"
)

// The ids that Iceberg reserves for the columns of a position delete file.
const (
	DeletePathField     = 2147483546
	DeletePositionField = 2147483545
)

// DeletesSchema returns the columns of a position delete file.
func DeletesSchema() column.Schema {
	return column.Schema{Fields: []column.Field{
		{ID: DeletePathField, Name: "file_path", Kind: column.String, Required: true},
		{ID: DeletePositionField, Name: "pos", Kind: column.Long, Required: true},
	}}
}

// File is a Parquet file of a table: rows, or the positions of the deleted rows of one other file.
// Its slices are shared, so never change them.
type File struct {
	// Name is relative to the table's folder.
	Name            string
	Rows            int64
	Size            int64
	Partition       Partition
	Columns         []ColumnStats
	RowGroupOffsets []int64
	// Target names the data file that a delete file applies to.
	Target string
	// Deletes lists a live data file's delete files, oldest first. No two hold the same position.
	Deletes []File
	// Sequence and SnapshotID say which commit added the file, and are 0 until one has.
	Sequence   int64
	SnapshotID int64
}

// Partition is where a file lies in the hidden partitioning. The zero value is "unpartitioned".
type Partition struct {
	Partitioned bool
	// Value is a day since the epoch, or a Kafka partition. Null marks records with no timestamp.
	Value int32
	Null  bool
}

// ColumnStats describes one leaf column of a file.
type ColumnStats struct {
	FieldID                   int
	Size, Values, Nulls, NaNs int64
	// Lower and Upper are in Iceberg's single-value serialization of the type that the
	// file was written with, or nil.
	Lower, Upper []byte
}

// DeletedRows counts the rows that the file's delete files remove.
func (f *File) DeletedRows() int64 {
	var rows int64
	for i := range f.Deletes {
		rows += f.Deletes[i].Rows
	}
	return rows
}

// LiveRows counts the rows that are not deleted.
func (f *File) LiveRows() int64 { return f.Rows - f.DeletedRows() }

// SchemaID gives the schema that a data file was written with.
func (f *File) SchemaID() int {
	digits, _, _ := strings.Cut(strings.TrimPrefix(f.Name, DataFolder+"s"), "-")
	id, _ := strconv.Atoi(digits)
	return id
}

// Stats returns a column's statistics, or nil if the file lacks the column.
func (f *File) Stats(fieldID int) *ColumnStats {
	for i := range f.Columns {
		if f.Columns[i].FieldID == fieldID {
			return &f.Columns[i]
		}
	}
	return nil
}

// Range gives the least and greatest value of an integer or timestamp column, if it has any.
func (f *File) Range(fieldID int) (least, greatest int64, known bool) {
	stats := f.Stats(fieldID)
	if stats == nil || stats.Lower == nil || stats.Upper == nil {
		return 0, 0, false
	}
	return integerBound(stats.Lower), integerBound(stats.Upper), true
}

func integerBound(bound []byte) int64 {
	const intSize = 4
	if len(bound) == intSize {
		return int64(int32(binary.LittleEndian.Uint32(bound)))
	}
	return int64(binary.LittleEndian.Uint64(bound))
}
