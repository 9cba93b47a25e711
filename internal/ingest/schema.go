package ingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tarn/internal/column"
	"tarn/internal/decode"
	"tarn/internal/fetch"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/record"
)

const (
	// sampleBytes bounds the first records that a table's columns are inferred from.
	sampleBytes    = 8 << 20
	recordOverhead = 128
)

var errRetype = errors.New("a column has to be rewritten first")

// sample holds a new table's first commit undecoded, so that inference sees all of it.
type sample struct {
	chunks []fetch.Chunk
	bytes  int
	since  time.Time
}

func newSample(h head.Head) *sample {
	if h.Schema.LastID > decode.InitialSchema(false).LastID {
		return nil
	}
	return &sample{}
}

func (a *attempt) addToSample(ctx context.Context, chunk fetch.Chunk) error {
	s := a.sample
	if s.since.IsZero() {
		s.since = time.Now()
	}
	keep := func(data []byte) []byte {
		s.bytes += len(data)
		return bytes.Clone(data)
	}
	chunk.Records = slices.Clone(chunk.Records)
	for i := range chunk.Records {
		r := &chunk.Records[i]
		r.Key, r.Value, r.Headers = keep(r.Key), keep(r.Value), slices.Clone(r.Headers)
		for j, header := range r.Headers {
			r.Headers[j] = record.Header{Key: keep(header.Key), Value: keep(header.Value)}
		}
	}
	s.chunks, s.bytes = append(s.chunks, chunk), s.bytes+recordOverhead*len(chunk.Records)
	a.share.hold(s.bytes)
	if s.bytes < sampleBytes {
		return nil
	}
	return a.endSample(ctx)
}

func (a *attempt) endSample(ctx context.Context) error {
	s := a.sample
	if s == nil || len(s.chunks) == 0 {
		return nil
	}
	a.sample = nil
	var records []record.Record
	for _, chunk := range s.chunks {
		records = append(records, chunk.Records...)
	}
	if err := a.evolve(ctx, records); err != nil {
		return err
	}
	for _, chunk := range s.chunks {
		if err := a.apply(ctx, chunk); err != nil {
			return err
		}
	}
	if !a.draft.since.IsZero() {
		a.draft.since = s.since
	}
	return nil
}

// evolve gives the table the columns that these records need. The head has them before any file does.
func (a *attempt) evolve(ctx context.Context, records []record.Record) error {
	if a.head.Upsert {
		records = slices.DeleteFunc(slices.Clone(records), func(r record.Record) bool { return r.Value == nil })
	}
	for {
		var replaced []decode.Replacement
		h, err := a.Lake.ChangeSchema(ctx, func(schema column.Schema) (column.Schema, error) {
			evolution, err := a.decoder.Evolve(ctx, schema, records)
			if err != nil {
				return schema, undecodedError{err}
			}
			if replaced = evolution.Replaced; len(replaced) > 0 {
				return schema, errRetype
			}
			return evolution.Schema, nil
		})
		if errors.Is(err, errRetype) {
			if err := a.retype(ctx, replaced); err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return fmt.Errorf("change the table's columns: %w", err)
		}
		return a.adopt(ctx, h)
	}
}

func (a *attempt) adopt(ctx context.Context, h head.Head) error {
	if h.SchemaID == a.draft.out.head.SchemaID {
		return nil
	}
	if err := a.fillGaps(ctx); err != nil {
		return err
	}
	return a.draft.out.adopt(ctx, h)
}

// retype turns integer columns into doubles, or notes those that cannot be.
func (a *attempt) retype(ctx context.Context, replaced []decode.Replacement) error {
	if err := a.flush(ctx); err != nil {
		return err
	}
	ids := make([]int, len(replaced))
	for i, replacement := range replaced {
		ids[i] = replacement.OldID
	}
	_, err := a.Lake.ConvertToDouble(ctx, ids...)
	switch {
	case err == nil:
		return nil
	case !errors.Is(err, lake.ErrNotConvertible):
		return fmt.Errorf("rewrite integers as doubles: %w", err)
	case len(ids) > 1:
		// One column that cannot change must not hold back the others.
		return a.retype(ctx, replaced[:1])
	default:
		a.inexact[ids[0]] = true
		a.decoder = a.newDecoder()
		return nil
	}
}
