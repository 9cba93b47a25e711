package delta

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"time"

	"tarn/internal/column"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
)

const (
	// indexedColumns is how many columns get statistics, besides those that give a row's place in Kafka.
	indexedColumns = 100
	// defaultIndexedColumns is how many of them readers look for unless the table says otherwise.
	defaultIndexedColumns = 32
)

type fileStats struct {
	NumRecords  int64  `json:"numRecords"`
	MinValues   object `json:"minValues"`
	MaxValues   object `json:"maxValues"`
	NullCount   object `json:"nullCount"`
	TightBounds *bool  `json:"tightBounds,omitempty"`
}

// statsString gives a file's statistics in the shape of the head's schema.
func statsString(h *head.Head, file *lake.File) (string, error) {
	c := statsCollector{columns: h.Columns, byID: make(map[int]*iceberg.ColumnStats, len(file.Columns))}
	for i := range file.Columns {
		c.byID[file.Columns[i].FieldID] = &file.Columns[i]
	}
	stats := c.collect(h.Schema.Fields)
	if stats.NumRecords = file.Rows; len(file.Deletes) > 0 {
		stats.TightBounds = new(false)
	}
	text, err := json.Marshal(stats)
	return string(text), err
}

type statsCollector struct {
	columns head.Columns
	byID    map[int]*iceberg.ColumnStats
	seen    int
}

func (c *statsCollector) collect(fields []column.Field) fileStats {
	stats := fileStats{MinValues: object{}, MaxValues: object{}, NullCount: object{}}
	for i := range fields {
		field := &fields[i]
		if field.Kind == column.Struct {
			inner := c.collect(field.Fields)
			if len(inner.NullCount) > 0 {
				stats.NullCount[field.Name] = inner.NullCount
			}
			if len(inner.MinValues) > 0 {
				stats.MinValues[field.Name], stats.MaxValues[field.Name] = inner.MinValues, inner.MaxValues
			}
			continue
		}
		c.seen++
		found := c.byID[field.ID]
		placesRow := field.ID == c.columns.Partition || field.ID == c.columns.Offset || field.ID == c.columns.Timestamp
		if found == nil || field.Kind.Nested() || c.seen > indexedColumns && !placesRow {
			continue
		}
		stats.NullCount[field.Name] = found.Nulls
		// Spark sorts NaN above every number, and JSON cannot say it.
		if found.Lower == nil || found.Upper == nil || found.NaNs > 0 {
			continue
		}
		if lower, upper := bound(field, found.Lower, false), bound(field, found.Upper, true); lower != nil && upper != nil {
			stats.MinValues[field.Name], stats.MaxValues[field.Name] = lower, upper
		}
	}
	return stats
}

// countColumns counts columns as Delta's readers do when they look for statistics.
func countColumns(fields []column.Field) (count int) {
	for i := range fields {
		if fields[i].Kind == column.Struct {
			count += countColumns(fields[i].Fields)
		} else {
			count++
		}
	}
	return count
}

// bound turns an Iceberg bound, perhaps of a type since widened, into Delta's JSON. It gives nil if Delta has none for it.
func bound(field *column.Field, value []byte, upper bool) any {
	switch field.Kind {
	case column.Int, column.Long:
		return integer(value)
	case column.Float, column.Double:
		return finite(value)
	case column.Decimal:
		return json.Number(column.FormatDecimal(value, field.Scale))
	case column.String:
		return string(value)
	case column.Date:
		return formatTime(time.Unix(0, 0).UTC().AddDate(0, 0, int(integer(value))), time.DateOnly)
	case column.Timestamp:
		return formatTime(toMillisecond(integer(value), upper), "2006-01-02T15:04:05.000")
	case column.TimestampTZ:
		return formatTime(toMillisecond(integer(value), upper), "2006-01-02T15:04:05.000Z")
	default:
		return nil
	}
}

func integer(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(value)))
	}
	return int64(binary.LittleEndian.Uint64(value))
}

// finite gives even a float as its exact double, so that the bound still holds once the column is widened.
func finite(value []byte) any {
	number := math.Float64frombits(uint64(integer(value)))
	if len(value) == 4 {
		number = float64(math.Float32frombits(uint32(integer(value))))
	}
	if math.IsInf(number, 0) {
		return nil
	}
	return number
}

// toMillisecond rounds outwards. The protocol cuts an upper bound down, but not every reader allows for that.
func toMillisecond(micros int64, up bool) time.Time {
	exact := time.UnixMicro(micros).UTC()
	rounded := exact.Truncate(time.Millisecond)
	if up && rounded.Before(exact) {
		return rounded.Add(time.Millisecond)
	}
	return rounded
}

func formatTime(t time.Time, layout string) any {
	const lastYear = 9999
	if t.Year() < 1 || t.Year() > lastYear {
		return nil
	}
	return t.Format(layout)
}
