package decode

import (
	"bytes"
	"context"
	"math"
	"sync"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
	"tarn/internal/record"
)

const (
	// minRun records repay the set-up, and maxRunBytes of them stay in the processor's nearest caches.
	minRun      = 4
	maxRunBytes = 128 << 10
	// A run that fails is decoded twice, so each failure in a row doubles the records to go singly, up to this many.
	maxRunPause = 1 << 14
)

// runSpace is the working memory for one run. Decoders share them, so a quiet table holds none.
type runSpace struct {
	cell.Run
	cursors [cell.MaxRun]cell.Cursor
	values  [cell.MaxRun]*cell.Cursor
}

var runSpaces = sync.Pool{New: func() any {
	s := &runSpace{}
	for i := range s.cursors {
		s.values[i] = &s.cursors[i]
	}
	return s
}}

// AppendRun is a faster way to Append the first of these records, for as long as they are ordinary and have
// the schema of the last that Append took. It counts them. After a zero, give the next record to Append.
// A value's spare capacity may be read, and makes this faster still.
func (d *Decoder) AppendRun(ctx context.Context, batch *column.Batch, records []record.Record) int {
	program, takesRuns := d.last.program.(cell.RunProgram)
	if !takesRuns || d.options.Debezium || batch != d.batch && (d.use(batch) != nil || d.last.program == nil) {
		return 0
	}
	if d.pause > 0 {
		d.pause--
		return 0
	}
	if records = d.ordinary(records); len(records) < minRun {
		return 0
	}
	rows := batch.Rows()
	if !d.appendRun(ctx, program, records) {
		batch.Truncate(rows)
		d.pause = max(d.nextPause, len(records))
		d.nextPause = min(2*d.pause, maxRunPause)
		return 0
	}
	d.nextPause = 0
	return len(records)
}

// ordinary returns the first records, up to one that could not be part of a run.
func (d *Decoder) ordinary(records []record.Record) []record.Record {
	size := 0
	for i := range records {
		rec := &records[i]
		if size += len(rec.Value); i == cell.MaxRun || size > maxRunBytes ||
			rec.Value == nil || !bytes.HasPrefix(rec.Value, d.last.prefix) || schemaHeader(rec, shape.Value) != nil ||
			uint64(rec.Timestamp) > math.MaxInt64/1000 || rec.LogAppendTime != records[0].LogAppendTime ||
			rec.Key == nil && d.options.Keyed {
			return records[:i]
		}
	}
	return records
}

func (d *Decoder) appendRun(ctx context.Context, program cell.RunProgram, records []record.Record) bool {
	s, _ := runSpaces.Get().(*runSpace)
	defer func() {
		clear(s.cursors[:len(records)])
		runSpaces.Put(s)
	}()
	for i := range records {
		value, c := records[i].Value, &s.cursors[i]
		c.Data, c.At, c.End = value[:cap(value)], len(d.last.prefix), len(value)
	}
	s.Reset(0)
	d.row.Reset(0)
	d.change = Change{Op: Put, Unavailable: d.change.Unavailable[:0]}
	slot := d.batch.Root.BeginStructs(cell.AllPresent(len(records)), len(records))
	if !program.DecodeRun(&s.Run, s.values[:len(records)], d.columns, slot) || s.NeedsRaw || len(s.Rescued) > 0 {
		return false
	}
	for i := range records {
		if records[i].Key != nil && d.appendKey(ctx, &records[i], slot+i, false) != nil {
			return false
		}
	}
	d.appendRunMetadata(records, slot)
	return !d.row.NeedsRaw && len(d.row.Rescued) == 0
}

// appendRunMetadata is appendMetadata for ordinary records.
func (d *Decoder) appendRunMetadata(records []record.Record, slot int) {
	valid := cell.AllPresent(len(records))
	for _, v := range d.metadata[:rawKeyColumn] {
		v.Seek(slot)
	}
	d.metadata[topicColumn].RepeatBytes(valid, d.topic)
	d.metadata[timestampTypeColumn].RepeatBytes(valid, timestampType(&records[0]))
	numbers := func(role int) []int64 { return d.metadata[role].ExtendNumbers(valid, len(records))[:len(records)] }
	partitions, epochs, offsets, timestamps := numbers(partitionColumn), numbers(leaderEpochColumn), numbers(offsetColumn), numbers(timestampColumn)
	headers := 0
	for i := range records {
		rec := &records[i]
		partitions[i], epochs[i], offsets[i], timestamps[i] = int64(rec.Partition), int64(rec.LeaderEpoch), rec.Offset, rec.Timestamp*1000
		if headers += len(rec.Headers); rec.Key != nil {
			d.metadata[rawKeyColumn].Seek(slot + i)
			d.metadata[rawKeyColumn].AppendBytes(rec.Key)
		}
	}
	if headers == 0 {
		d.metadata[headersColumn].RepeatBytes(valid, nil)
		return
	}
	for i := range records {
		d.appendHeaders(d.metadata[headersColumn], records[i].Headers)
	}
}
