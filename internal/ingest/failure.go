package ingest

import (
	"context"
	"errors"
	"fmt"

	"tarn/domain"
	"tarn/internal/decode"
	"tarn/internal/fetch"
	"tarn/internal/guard"
	"tarn/internal/ingest/deadletter"
	"tarn/internal/lake/head"
	"tarn/internal/registry"
	"tarn/internal/storage"
)

var (
	errStopped   = errors.New("the shard is stopping")
	errReadAgain = errors.New("the reader has to move")
)

const (
	howToResume = "resume the table (suspended: false)"
	howToSkip   = "resume the table with suspended: false and config.skip_bad_record: true"
	selfHealing = "The table then goes on by itself."
)

const failureSchemaTooLarge = "schema_too_large"

type failureError struct{ domain.TableFailure }

func (e *failureError) Error() string { return e.Message }

func suspension(code, format string, args ...any) *failureError {
	return &failureError{domain.TableFailure{Code: code, Message: fmt.Sprintf(format, args...), Suspends: true}}
}

// FailureOf says what a person has to do about an error. It is nil for a passing fault.
func FailureOf(err error) *domain.TableFailure {
	if failure, ok := errors.AsType[*failureError](err); ok {
		return &failure.TableFailure
	}
	mend := func(code, advice string) *domain.TableFailure {
		return &domain.TableFailure{Code: code, Message: fmt.Sprintf("The table cannot go on: %v. %s", err, advice)}
	}
	_, panicked := errors.AsType[*guard.PanicError](err)
	_, lettersRefused := errors.AsType[*deadletter.RefusedError](err)
	switch {
	case panicked:
		return mend(domain.FailureInternal, "This is a bug in Tarn: please report it with the worker's log. Nothing is lost.")
	case lettersRefused:
		return mend(domain.FailureDeadLetters, "Make that topic, let Tarn write to it and to its schema subject, "+
			"and give it a max.message.bytes above the largest record; or change config.error_handling. "+selfHealing)
	case errors.Is(err, fetch.ErrTopicMissing):
		return mend(domain.FailureTopicMissing, "Create the topic, or delete the table.")
	case errors.Is(err, fetch.ErrDenied):
		return mend(domain.FailureKafkaDenied, "Grant Tarn's Kafka user Read and Describe on the topic. "+selfHealing)
	case errors.Is(err, registry.ErrDenied):
		return mend(domain.FailureRegistryDenied, "Correct the schema registry's credentials, or let them read schemas. "+selfHealing)
	case errors.Is(err, head.ErrTooLarge):
		return mend(failureSchemaTooLarge, "Raise max_payload above that size on every NATS server. Nothing is lost. "+selfHealing)
	case storage.NeedsOperator(err):
		return mend(domain.FailureStorage, "Check that the table's bucket or folder exists, "+
			"and that Tarn may list, read, write and delete there. "+selfHealing)
	case errors.Is(err, storage.ErrNotFound):
		return mend(domain.FailureStorage, "A file of the table is missing. Check that all workers see the same storage, "+
			"and restore the file if something other than Tarn deleted it. "+selfHealing)
	default:
		return nil
	}
}

func badRecord(at domain.RecordPosition, cause string) error {
	failure := suspension(domain.FailureBadRecord,
		"Bad record at partition %d, offset %d: %s. All before it is committed. To leave out just this record, %s. "+
			"To go past all such records, set config.error_handling.mode to SKIP or LOG and resume.",
		at.Partition, at.Offset, cause, howToSkip)
	failure.BadRecord = &at
	return failure
}

func incompatibleType(at domain.RecordPosition, change *decode.IncompatibleError) error {
	failure := suspension(domain.FailureIncompatibleType,
		"The record at partition %d, offset %d has field %q as %s, but its column is %s. All before it is committed. "+
			"Set config.on_incompatible_type to NEW_COLUMN to give the new type a column of its own, and %s.",
		at.Partition, at.Offset, change.Field, change.Want, change.Have, howToResume)
	failure.BadRecord = &at
	return failure
}

// readerFailed commits what is still good, and says what the end of the reader means for the table.
func (a *attempt) readerFailed(ctx context.Context, cause error) error {
	if truncated, ok := errors.AsType[*fetch.TruncatedError](cause); ok {
		return a.logTruncated(truncated)
	}
	if err := a.endSample(ctx); err != nil {
		return err
	}
	if corrupt, ok := errors.AsType[*fetch.CorruptError](cause); ok {
		cause = a.corruptBatch(corrupt)
	}
	if err := a.flush(ctx); err != nil {
		return err
	}
	if errors.Is(cause, fetch.ErrTopicReplaced) {
		return a.topicReplaced(ctx)
	}
	return cause
}

func (a *attempt) corruptBatch(corrupt *fetch.CorruptError) error {
	at := domain.RecordPosition{Partition: corrupt.Partition, Offset: corrupt.From}
	if skip := a.Table.Skip; skip != nil && *skip == at {
		a.draft.commit.Counters[SkippedRecords] += corrupt.To - corrupt.From
		a.noteLeaderEpoch(corrupt.Partition, -1)
		a.advance(corrupt.Partition, corrupt.To)
		return errReadAgain
	}
	failure := suspension(domain.FailureCorruptBatch,
		"The table cannot go on: %v. All before it is committed. To read it again, %s. To leave out the whole batch, %s.",
		corrupt, howToResume, howToSkip)
	failure.BadRecord = &at
	return failure
}

func (a *attempt) topicReplaced(ctx context.Context) error {
	topic, err := a.Cluster.Fetch.Describe(ctx, a.Table.Topic)
	if err != nil {
		return fmt.Errorf("describe the new topic: %w", err)
	}
	rows := "The rows of the old topic stay."
	if a.head.Upsert {
		rows = "That empties this upsert table first; earlier snapshots keep the old rows until they expire."
	}
	failure := suspension(domain.FailureTopicReplaced,
		"Topic %q was deleted and made again: its id changed from %s to %s. To go on from the start of the new topic, %s. %s",
		a.Table.Topic, a.head.TopicID, TopicID(topic), howToResume, rows)
	failure.Rewind = &domain.TableRewind{Epoch: a.head.Epoch, TopicID: TopicID(topic)}
	return failure
}

// logTruncated needs a person only if the table already holds records that Kafka has dropped.
func (a *attempt) logTruncated(truncated *fetch.TruncatedError) error {
	if err := a.awaitCommit(); err != nil {
		return err
	}
	committed := a.head.Offsets[truncated.Partition]
	if truncated.End >= committed {
		return fmt.Errorf("%w: %w", errReadAgain, truncated)
	}
	rows := "It goes on from the new end; the dropped records' rows stay, so those offsets can appear twice."
	if a.head.Upsert {
		rows = "It then reads that partition again from its start."
	}
	failure := suspension(domain.FailureLogTruncated,
		"Kafka cut partition %d back to offset %d, as after an unclean leader election, but the table holds offsets up to %d. "+
			"To go on, %s. %s", truncated.Partition, truncated.End, committed-1, howToResume, rows)
	failure.Rewind = &domain.TableRewind{
		Epoch: a.head.Epoch, TopicID: a.head.TopicID,
		Truncated: &domain.RecordPosition{Partition: truncated.Partition, Offset: truncated.End},
	}
	return failure
}
