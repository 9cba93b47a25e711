package domain

import (
	"cmp"
	"slices"
	"time"
)

// TableFormat is an open table format.
type TableFormat string

// The table formats.
const (
	Iceberg TableFormat = "ICEBERG"
	Delta   TableFormat = "DELTA"
)

// WriteMode says whether records add rows or replace them.
type WriteMode string

// The write modes.
const (
	Append WriteMode = "APPEND"
	Upsert WriteMode = "UPSERT"
)

// ErrorMode says what a bad record does to a table.
type ErrorMode string

// The error modes.
const (
	SuspendOnError ErrorMode = "SUSPEND"
	SkipOnError    ErrorMode = "SKIP"
	LogOnError     ErrorMode = "LOG"
)

// MetadataNaming says how the metadata columns are named.
type MetadataNaming string

// The naming schemes.
const (
	DefaultNaming  MetadataNaming = "DEFAULT"
	PortableNaming MetadataNaming = "PORTABLE"
)

// UpsertStrategy says how replaced rows are removed.
type UpsertStrategy string

// The upsert strategies.
const (
	MergeOnRead UpsertStrategy = "MERGE_ON_READ"
	CopyOnWrite UpsertStrategy = "COPY_ON_WRITE"
)

// Envelope names a change-data-capture format that records are unwrapped from.
type Envelope string

// Debezium is the one envelope.
const Debezium Envelope = "DEBEZIUM"

// IncompatibleMode says what a field's change to an incompatible type does.
type IncompatibleMode string

// The ways to meet an incompatible type.
const (
	FailOnIncompatible      IncompatibleMode = "FAIL"
	NewColumnOnIncompatible IncompatibleMode = "NEW_COLUMN"
)

// ParquetEncodings says which of Parquet's encodings a table's new files may use.
type ParquetEncodings string

// The sets of encodings. Every reader opens the first; the second adds DELTA_BINARY_PACKED.
const (
	EncodingsV1 ParquetEncodings = "V1"
	EncodingsV2 ParquetEncodings = "V2"
)

// StartKind says where in its topic a new table starts.
type StartKind string

// The starting points.
const (
	StartEarliest  StartKind = "EARLIEST"
	StartLatest    StartKind = "LATEST"
	StartTimestamp StartKind = "TIMESTAMP"
	StartOffsets   StartKind = "OFFSETS"
)

// StartPosition is where a new table starts.
type StartPosition struct {
	Kind      StartKind `json:"kind"`
	Timestamp time.Time `json:"timestamp,omitzero"`
	// Offsets is by partition. Partitions left out start at their beginning.
	Offsets map[int32]int64 `json:"offsets,omitempty"`
}

// StorageKind says whose storage holds a table.
type StorageKind string

// The kinds of storage.
const (
	ManagedStorage StorageKind = "Managed"
	AWSStorage     StorageKind = "ByobAws"
	AzureStorage   StorageKind = "AzureDataLakeStorageGen2"
)

// TableStorage is where a table's files are.
type TableStorage struct {
	Kind StorageKind `json:"kind"`
	// Path is the URL of the table's folder.
	Path string `json:"path"`
	// Bucket is an S3 bucket or an Azure container.
	Bucket              string `json:"bucket,omitempty"`
	Account             string `json:"account,omitempty"`
	Region              string `json:"region,omitempty"`
	ProviderIntegration string `json:"provider_integration,omitempty"`
}

// TableLayout is what cannot change once a table exists.
type TableLayout struct {
	Storage        TableStorage   `json:"storage"`
	WriteMode      WriteMode      `json:"write_mode"`
	Envelope       Envelope       `json:"envelope,omitempty"`
	MetadataNaming MetadataNaming `json:"metadata_naming"`
	Partitioning   bool           `json:"partitioning"`
	Start          StartPosition  `json:"start"`
}

// PinnedSchema types the values of a topic whose records carry no registry id.
// It is a copy of one version of the topic's catalog entry.
type PinnedSchema struct {
	Version string `json:"version"`
	// Type is AVRO, PROTOBUF or JSON, as in a schema registry.
	Type string `json:"type"`
	Text string `json:"text"`
}

// TableSpec is what can be changed on a table.
type TableSpec struct {
	Formats     []TableFormat `json:"formats"`
	RetentionMs int64         `json:"retention_ms"`
	// DataRetentionMs is 0 to keep rows for ever.
	DataRetentionMs int64            `json:"data_retention_ms,omitempty"`
	ErrorMode       ErrorMode        `json:"error_mode"`
	DeadLetterTopic string           `json:"dead_letter_topic,omitempty"`
	OnIncompatible  IncompatibleMode `json:"on_incompatible"`
	Compaction      bool             `json:"compaction"`
	// ParquetEncodings is empty for EncodingsV1.
	ParquetEncodings ParquetEncodings `json:"parquet_encodings,omitempty"`
	// UpsertStrategy is empty to let Strategy choose.
	UpsertStrategy UpsertStrategy `json:"upsert_strategy,omitempty"`
	// CommitIntervalMs is 0 for the worker's default.
	CommitIntervalMs int64 `json:"commit_interval_ms,omitempty"`
	// MaxFetchBytesPerSecond is 0 for no cap.
	MaxFetchBytesPerSecond int64         `json:"max_fetch_bytes_per_second,omitempty"`
	Shards                 int           `json:"shards"`
	PinnedSchema           *PinnedSchema `json:"pinned_schema,omitempty"`
	// CatalogNamespace and CatalogName, when set, name the table in synced catalogs.
	CatalogNamespace string `json:"catalog_namespace,omitempty"`
	CatalogName      string `json:"catalog_name,omitempty"`
}

// DefaultDeadLetterTopic takes bad records in LogOnError mode when no target is given.
const DefaultDeadLetterTopic = "error_log"

const (
	defaultRetention  = 7 * 24 * time.Hour
	minCommitInterval = 100 * time.Millisecond
	maxCommitInterval = 24 * time.Hour
	minFetchRate      = 1024
	maxShards         = 256
)

// DefaultTableSpec is the spec of a table that sets nothing.
func DefaultTableSpec() TableSpec {
	return TableSpec{
		Formats:        []TableFormat{Iceberg},
		RetentionMs:    defaultRetention.Milliseconds(),
		ErrorMode:      SuspendOnError,
		OnIncompatible: FailOnIncompatible,
		Compaction:     true,
		Shards:         1,
	}
}

// Has reports whether the table is kept in this format.
func (s TableSpec) Has(format TableFormat) bool { return slices.Contains(s.Formats, format) }

// Strategy is the upsert strategy in force. Unset, it avoids deletion vectors,
// which some Delta readers refuse.
func (s TableSpec) Strategy() UpsertStrategy {
	switch {
	case s.UpsertStrategy != "":
		return s.UpsertStrategy
	case s.Has(Delta):
		return CopyOnWrite
	default:
		return MergeOnRead
	}
}

func oneOf[T ~string](field string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	return InvalidField(field, "%q is not one of %q", value, allowed)
}

// Fields in these errors are paths below a Tableflow topic's spec.
func (s TableSpec) check(topic string, layout TableLayout) error {
	interval := s.CommitIntervalMs
	switch {
	case len(s.Formats) == 0:
		return InvalidField("table_formats", "give at least one table format")
	case s.RetentionMs <= 0:
		return InvalidField("config/retention_ms", "retention_ms must be above 0")
	case s.DataRetentionMs < 0:
		return InvalidField("config/data_retention_ms", "data_retention_ms must be 0, to keep rows for ever, or above")
	case interval != 0 && (interval < minCommitInterval.Milliseconds() || interval > maxCommitInterval.Milliseconds()):
		return InvalidField("config/commit_interval_ms", "commit_interval_ms must be from %d to %d, or 0 for the default",
			minCommitInterval.Milliseconds(), maxCommitInterval.Milliseconds())
	case s.MaxFetchBytesPerSecond != 0 && s.MaxFetchBytesPerSecond < minFetchRate:
		return InvalidField("config/max_fetch_bytes_per_second", "max_fetch_bytes_per_second must be at least %d, or 0 for no cap", minFetchRate)
	case s.Shards < 1 || s.Shards > maxShards:
		return InvalidField("config/shards", "shards must be from 1 to %d", maxShards)
	case s.UpsertStrategy != "" && layout.WriteMode != Upsert:
		return InvalidField("config/upsert_strategy", "upsert_strategy applies only to a table whose write mode is UPSERT")
	case s.ErrorMode != LogOnError && s.DeadLetterTopic != "":
		return InvalidField("config/error_handling/target", "a target applies only to mode LOG")
	case s.DeadLetterTopic == topic:
		return InvalidField("config/error_handling/target", "a table's dead letters cannot go to its own topic")
	}
	errs := []error{
		oneOf("config/error_handling/mode", s.ErrorMode, SuspendOnError, SkipOnError, LogOnError),
		oneOf("config/on_incompatible_type", s.OnIncompatible, FailOnIncompatible, NewColumnOnIncompatible),
		oneOf("config/parquet_encodings", cmp.Or(s.ParquetEncodings, EncodingsV1), EncodingsV1, EncodingsV2),
		checkCatalogName("config/catalog_namespace", s.CatalogNamespace),
		checkCatalogName("config/catalog_table_name", s.CatalogName),
	}
	for _, format := range s.Formats {
		errs = append(errs, oneOf("table_formats", format, Iceberg, Delta))
	}
	if s.UpsertStrategy != "" {
		errs = append(errs, oneOf("config/upsert_strategy", s.UpsertStrategy, MergeOnRead, CopyOnWrite))
	}
	if s.ErrorMode == LogOnError {
		errs = append(errs, CheckTopicName("config/error_handling/target", s.DeadLetterTopic))
	}
	return cmp.Or(errs...)
}

func (l TableLayout) check() error {
	if l.Envelope != "" {
		if err := oneOf("config/envelope", l.Envelope, Debezium); err != nil {
			return err
		}
		if l.WriteMode == Append {
			return InvalidField("config/write_mode", "an envelope gives a mirror, which needs UPSERT; leave it out to append the change events as they are")
		}
	}
	return cmp.Or(
		oneOf("config/write_mode", l.WriteMode, Append, Upsert),
		oneOf("config/metadata_column_naming_scheme", l.MetadataNaming, DefaultNaming, PortableNaming),
		l.Start.check(),
	)
}

func (p StartPosition) check() error {
	const field = "config/start_from"
	switch {
	case (p.Kind == StartTimestamp) == p.Timestamp.IsZero():
		return InvalidField(field+"/timestamp", "give a timestamp with mode TIMESTAMP, and only then")
	case (p.Kind == StartOffsets) == (len(p.Offsets) == 0):
		return InvalidField(field+"/offsets", "give offsets with mode OFFSETS, and only then")
	}
	for partition, offset := range p.Offsets {
		if partition < 0 || offset < 0 {
			return InvalidField(field+"/offsets", "partitions and offsets cannot be negative")
		}
	}
	return oneOf(field+"/mode", p.Kind, StartEarliest, StartLatest, StartTimestamp, StartOffsets)
}
