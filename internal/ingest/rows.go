package ingest

import (
	"context"
	"errors"
	"fmt"

	"tarn/domain"
	"tarn/internal/decode"
	"tarn/internal/fetch"
	"tarn/internal/ingest/deadletter"
	"tarn/internal/record"
	"tarn/internal/registry"
)

func (a *attempt) newDecoder() *decode.Decoder {
	options := decode.Options{
		Topic:             a.Table.Topic,
		Registry:          a.Cluster.Schemas,
		SplitIncompatible: a.Table.Spec.OnIncompatible == domain.NewColumnOnIncompatible,
		Debezium:          a.Table.Layout.Envelope == domain.Debezium,
		Keyed:             a.head.Upsert,
		MayRetype:         func(fieldID int) bool { return !a.inexact[fieldID] },
	}
	if pinned := a.Table.Spec.PinnedSchema; pinned != nil {
		options.Pinned = &registry.Schema{Format: registry.Format(pinned.Type), Text: pinned.Text}
	}
	return decode.New(options)
}

func (a *attempt) take(ctx context.Context, chunk fetch.Chunk) error {
	if a.sample != nil {
		return a.addToSample(ctx, chunk)
	}
	return a.apply(ctx, chunk)
}

// apply adds a chunk to the draft. When a record stops it, all before that record is committed.
func (a *attempt) apply(ctx context.Context, chunk fetch.Chunk) error {
	if err := a.noteLosses(ctx, chunk); err != nil {
		return err
	}
	if err := a.loadKeys(ctx); err != nil {
		return err
	}
	a.beginPartition(chunk.Partition)
	a.noteLeaderEpoch(chunk.Partition, chunk.LeaderEpoch)
	for records := chunk.Records; len(records) > 0; {
		taken, err := a.appendSome(ctx, records)
		if err != nil {
			return err
		}
		records = records[taken:]
	}
	a.reach(chunk.Partition, chunk.To)
	return a.passOn(ctx)
}

// passOn gives a full batch to the encoder, and accounts for the memory held.
func (a *attempt) passOn(ctx context.Context) error {
	d := a.draft
	size := d.out.batchSize()
	if size >= batchBytes {
		if err := a.fillGaps(ctx); err != nil {
			return err
		}
		if err := d.out.encode(ctx); err != nil {
			return err
		}
	}
	d.held = size + d.out.encoderSize() + d.bytes
	if a.inFlight != nil {
		a.share.hold(d.held + a.inFlight.held)
	} else {
		a.share.hold(d.held)
	}
	return nil
}

// undecodedError is an error of the decoder, which leaves the draft as it was before the record.
type undecodedError struct{ error }

func (e undecodedError) Unwrap() error { return e.error }

// appendSome takes a run of the records if the decoder will, or else the first.
func (a *attempt) appendSome(ctx context.Context, records []record.Record) (taken int, err error) {
	if taken = a.decoder.AppendRun(ctx, a.draft.out.rows(), records); taken == 0 {
		if err = a.appendRecord(ctx, &records[0]); err != nil {
			err = a.retryRecord(ctx, records, err)
		}
		return 1, err
	}
	if a.head.Upsert {
		err = a.replaceAll(records[:taken])
	}
	return taken, err
}

func (a *attempt) appendRecord(ctx context.Context, r *record.Record) error {
	if a.head.Upsert {
		return a.upsert(ctx, r)
	}
	batch := a.draft.out.rows()
	if err := a.decoder.Append(ctx, batch, r); err != nil {
		return undecodedError{err}
	}
	if a.Table.Layout.Envelope != "" {
		if op := a.decoder.Change().Op; op == decode.Truncate || op == decode.Ignore {
			batch.Truncate(batch.Rows() - 1)
		}
	}
	return nil
}

// retryRecord deals with the error of the first of these records.
func (a *attempt) retryRecord(ctx context.Context, records []record.Record, err error) error {
	r := &records[0]
	if errors.Is(err, decode.ErrNeedsColumns) {
		a.reach(r.Partition, r.Offset)
		if err = a.evolve(ctx, records); err == nil {
			err = a.appendRecord(ctx, r)
		}
	}
	if _, undecoded := errors.AsType[undecodedError](err); !undecoded {
		return err
	}
	if err = a.refuse(r, err); err == nil {
		return nil
	}
	a.reach(r.Partition, r.Offset)
	if flushErr := a.flush(ctx); flushErr != nil {
		return flushErr
	}
	a.keepKeys()
	return err
}

// refuse leaves a record out of the table if the user allows that, and otherwise says why the shard stops.
func (a *attempt) refuse(r *record.Record, err error) error {
	at := domain.RecordPosition{Partition: r.Partition, Offset: r.Offset}
	bad, isBad := errors.AsType[*decode.BadRecordError](err)
	incompatible, isIncompatible := errors.AsType[*decode.IncompatibleError](err)
	chosen := a.Table.Skip != nil && *a.Table.Skip == at
	switch {
	case !isBad && !isIncompatible:
		return fmt.Errorf("decode partition %d, offset %d: %w", at.Partition, at.Offset, err)
	case isIncompatible && !chosen:
		return incompatibleType(at, incompatible)
	case a.Table.Spec.ErrorMode == domain.SuspendOnError && !chosen:
		return badRecord(at, bad.Cause)
	case a.Table.Spec.ErrorMode == domain.LogOnError:
		letter := deadletter.New(a.Table.Identity(), r, err.Error())
		a.draft.letters = append(a.draft.letters, letter)
		a.draft.bytes += letter.Size()
	}
	a.draft.commit.Counters[SkippedRecords]++
	return nil
}
