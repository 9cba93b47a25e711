package domain

import (
	"slices"
	"time"
)

// TablePhase is where a table is in its life.
type TablePhase string

// The phases of a table.
const (
	TablePending      TablePhase = "PENDING"
	TableRunningPhase TablePhase = "RUNNING"
	TableFailedPhase  TablePhase = "FAILED"
)

// RecordPosition locates a record in a table's topic.
type RecordPosition struct {
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
}

// TableFailure is why a table stopped. It never holds a record's data.
type TableFailure struct {
	// Code is one of the Failure constants.
	Code string `json:"code,omitempty"`
	// Message names the cause and says what to do.
	Message string `json:"message"`
	// Suspends is set when the table waits for a user to resume it. Otherwise it
	// keeps trying, and runs again once the cause is mended.
	Suspends bool `json:"suspends,omitempty"`
	// Shard is the shard that failed, and so the one that can tell when it is over.
	Shard     int             `json:"shard,omitempty"`
	BadRecord *RecordPosition `json:"bad_record,omitempty"`
	// Rewind is set when the topic's offsets no longer mean what they did.
	Rewind *TableRewind `json:"rewind,omitempty"`
}

// The codes of failures.
const (
	FailureBadRecord        = "bad_record"
	FailureIncompatibleType = "incompatible_type"
	FailureCorruptBatch     = "corrupt_batch"
	FailureTopicMissing     = "topic_missing"
	FailureTopicReplaced    = "topic_replaced"
	FailureLogTruncated     = "log_truncated"
	FailureStartPosition    = "start_position"
	FailureKafkaDenied      = "kafka_denied"
	FailureRegistryDenied   = "registry_denied"
	FailureStorage          = "storage"
	FailureDeadLetters      = "dead_letters"
	FailureInternal         = "internal"
)

// TableRewind says how a table goes on once a user resumes it.
type TableRewind struct {
	// Epoch is the head's epoch when the table failed, so that it rewinds only once.
	Epoch int64 `json:"epoch"`
	// TopicID is the topic to read from then on.
	TopicID string `json:"topic_id"`
	// Truncated is the end of a log that was cut back. It is nil when the topic was made again.
	Truncated *RecordPosition `json:"truncated,omitempty"`
}

// TableWarning is something that a user should know of a table that still runs.
type TableWarning struct {
	// Code is one of the Warning constants.
	Code string `json:"code"`
	// Subject, such as "partition 3", tells apart warnings of one code.
	Subject string    `json:"subject,omitempty"`
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
	// Sequence is the warning's place in the log.
	Sequence uint64 `json:"-"`
}

// The codes of warnings that end with their cause.
const (
	WarningOutage        = "outage"
	WarningUpkeepFailing = "upkeep_failing"
	WarningRewriting     = "rewriting_dominates"
	WarningCleanupPolicy = "cleanup_policy_changed"
	WarningPartitions    = "partitions_grown"
)

// The codes of warnings about the past, which stay until a user acknowledges them by resuming the table.
const (
	WarningRecordsLost      = "records_lost"
	WarningMissedTombstones = "tombstones_may_be_missed"
)

// maxWarningsPerCode keeps the status of a table with many partitions small. The log has them all.
const maxWarningsPerCode = 20

// TableSource is a topic as it was when its table began to read it.
type TableSource struct {
	TopicID       string `json:"topic_id"`
	Partitions    int    `json:"partitions"`
	CleanupPolicy string `json:"cleanup_policy,omitempty"`
}

// FormatFailure is why one table format is behind.
type FormatFailure struct {
	Format  TableFormat `json:"format"`
	Message string      `json:"error_message"`
}

// TableStatus is what has happened to a table.
type TableStatus struct {
	Phase          TablePhase
	Failure        *TableFailure
	Warnings       []TableWarning
	FailingFormats []FormatFailure
	CatalogSyncs   []CatalogSync
	// Source is nil until the table exists in storage.
	Source *TableSource
}

// Warning returns the warning with this code and subject, or nil.
func (s TableStatus) Warning(code, subject string) *TableWarning {
	for i := range s.Warnings {
		if warning := &s.Warnings[i]; warning.Code == code && warning.Subject == subject {
			return warning
		}
	}
	return nil
}

func without[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}

// TableProgress is a table's latest figures. It changes too often for the log, and travels in the feed.
type TableProgress struct {
	Rows int64 `json:"rows"`
	// Files and Bytes count the live data files.
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
	// SnapshotID is the current Iceberg snapshot. It is a string in JSON, where not every reader has 64 bits.
	SnapshotID int64 `json:"snapshot_id,string,omitempty"`
	// Lag counts the offsets that are in the topic and not yet committed to the table.
	Lag            int64 `json:"lag"`
	SkippedRecords int64 `json:"skipped_records"`
	// BehindSince is when a worker first saw the oldest record that is not yet committed.
	BehindSince time.Time `json:"behind_since,omitzero"`
	// LostOffsets counts the offsets that Kafka removed before they were read.
	LostOffsets  int64     `json:"lost_offsets"`
	LastCommitAt time.Time `json:"last_commit_at,omitzero"`
	// ConsumerGroup is where the table's offsets are mirrored for lag tools.
	ConsumerGroup string `json:"consumer_group,omitempty"`
}

// TableProgressKey is a table's key in the feed.
func TableProgressKey(tableID string) string { return "table." + tableID }
