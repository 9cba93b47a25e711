// Package head keeps each table's head: the one small record that says which files
// are the table and which Kafka offsets they hold. Every change to a table is one
// compare-and-swap of its head, so rows and offsets can only move together.
package head

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"tarn/internal/column"
)

const (
	formatVersion = 1
	// rememberedChanges is how far a head may move on before a writer can no longer find its own change.
	rememberedChanges = 32
	// dominantRewriting is the bytes rewritten per byte ingested at which copy-on-write is worth a warning.
	dominantRewriting = 10
	// negligibleRewriting is the bytes rewritten per commit that cost too little to warn about.
	negligibleRewriting = 8 << 20
)

// ErrNewerFormat means that a later release wrote the head.
var ErrNewerFormat = errors.New("the table was written by a newer release of Tarn")

// Head is one version of a table. Its maps and slices are shared, so never change them.
type Head struct {
	Format int    `json:"format"`
	Table  string `json:"table"`
	// Version counts from 1, and numbers the head's copy in the table's folder.
	Version int64 `json:"version"`
	// Changes names the changes that led here, the last one last.
	Changes []string `json:"changes"`
	Closed  bool     `json:"closed,omitempty"`

	// Epoch rises when the topic is made again, which gives offsets a new meaning.
	Epoch   int64  `json:"epoch"`
	TopicID string `json:"topic_id"`
	// Offsets has the next offset of each partition that has been read.
	Offsets map[int32]int64 `json:"offsets"`

	Schema   column.Schema `json:"schema"`
	SchemaID int           `json:"schema_id"`
	// WidenedAt gives, by field id, the schema that last widened the field.
	WidenedAt map[int]int `json:"widened_at,omitempty"`
	// ReplacedAt is the last schema that replaced a field. No file of an earlier one may be added.
	ReplacedAt int      `json:"replaced_at,omitempty"`
	Upsert     bool     `json:"upsert,omitempty"`
	Columns    Columns  `json:"columns"`
	Settings   Settings `json:"settings"`

	UUID     string `json:"uuid"`
	Location string `json:"location"`
	// Metadata is the URL of the Iceberg metadata file.
	Metadata string `json:"metadata"`
	// SnapshotID is 0 until the table has held a row.
	SnapshotID int64 `json:"snapshot_id"`
	// Cutoff is the sweeper's fence: no file made before it may be added.
	Cutoff time.Time `json:"cutoff,omitzero"`

	// Rows, Files and Bytes describe the live data.
	Rows  int64 `json:"rows"`
	Files int64 `json:"files"`
	Bytes int64 `json:"bytes"`
	Work  Work  `json:"work"`

	CreatedAt time.Time `json:"created_at,omitzero"`
	// CommittedAt is when offsets were last committed, and UpdatedAt when anything changed.
	CommittedAt time.Time `json:"committed_at,omitzero"`
	UpdatedAt   time.Time `json:"updated_at,omitzero"`

	// Counters and Notes belong to the ingester, and move with the offsets.
	Counters map[string]int64  `json:"counters,omitempty"`
	Notes    map[string]string `json:"notes,omitempty"`

	sequence uint64 // where the stream holds this head; 0 if it does not
}

// Columns holds the field ids of the top-level columns that give a row's place in Kafka.
type Columns struct {
	Partition int `json:"partition"`
	Offset    int `json:"offset"`
	Timestamp int `json:"timestamp"`
}

// Settings is what a user can change about a table that exists.
type Settings struct {
	// Revision orders settings, so that a worker that wakes late cannot bring old ones back.
	Revision int64 `json:"revision"`
	// Partitioned splits an append table by day, and an upsert table by Kafka partition.
	Partitioned bool `json:"partitioned"`
	Compaction  bool `json:"compaction"`
	// CopyOnWrite deletes rows by rewriting their files, in place of position deletes.
	CopyOnWrite bool `json:"copy_on_write"`
	// RewriteNarrow rewrites the files that hold a column in the type it had before a widening.
	RewriteNarrow bool `json:"rewrite_narrow"`
	// DeltaEncodings lets new data files store integers by their differences.
	DeltaEncodings bool `json:"delta_encodings,omitempty"`
	// Retention is the oldest that a snapshot other than the current one may be; 0 means a week.
	Retention time.Duration `json:"retention"`
	// DataRetention is the oldest that a row's record may be; 0 keeps all rows.
	DataRetention time.Duration `json:"data_retention"`
}

// Work totals what has been written to a table.
type Work struct {
	IngestedBytes int64 `json:"ingested_bytes"`
	// RewrittenBytes is what copy-on-write has written, and CompactedBytes what upkeep has.
	RewrittenBytes int64 `json:"rewritten_bytes"`
	CompactedBytes int64 `json:"compacted_bytes"`
	CompactedFiles int64 `json:"compacted_files"`
	// RecentIngested and RecentRewritten are moving averages of the bytes per commit.
	RecentIngested  int64 `json:"recent_ingested"`
	RecentRewritten int64 `json:"recent_rewritten"`
}

// AddCommit counts one commit's bytes.
func (w *Work) AddCommit(ingested, rewritten int64) {
	const commitsAveraged = 8
	w.IngestedBytes += ingested
	w.RewrittenBytes += rewritten
	w.RecentIngested += (ingested - w.RecentIngested) / commitsAveraged
	w.RecentRewritten += (rewritten - w.RecentRewritten) / commitsAveraged
}

// RewritingDominates reports whether recent commits spent most of their effort on copy-on-write.
func (h Head) RewritingDominates() bool {
	rewritten := h.Work.RecentRewritten
	return h.Settings.CopyOnWrite && rewritten > negligibleRewriting && rewritten > dominantRewriting*h.Work.RecentIngested
}

// Next returns the head that follows h by the named change, for the caller to fill in.
func (h Head) Next(change string) Head {
	h.Format = formatVersion
	h.Version++
	h.Changes = slices.Concat(h.Changes[max(0, len(h.Changes)+1-rememberedChanges):], []string{change})
	h.sequence = 0
	return h
}

// Includes reports whether the named change is among the last that led to h.
func (h Head) Includes(change string) bool { return slices.Contains(h.Changes, change) }

// Same reports whether two heads are one. Their versions alone can agree after NATS has lost data.
func (h Head) Same(other Head) bool {
	return h.Version == other.Version && slices.Equal(h.Changes, other.Changes)
}

// Encode gives the form in which a head is stored.
func (h Head) Encode() ([]byte, error) {
	data, err := json.Marshal(h)
	if err != nil {
		return nil, fmt.Errorf("encode head: %w", err)
	}
	return data, nil
}

// Decode is the inverse of Encode.
func Decode(data []byte) (Head, error) {
	var h Head
	// A newer format may fail to decode in part; its version is still the better message.
	err := json.Unmarshal(data, &h)
	if h.Format > formatVersion {
		return Head{}, fmt.Errorf("%w: its head has format %d, and this release reads up to %d",
			ErrNewerFormat, h.Format, formatVersion)
	}
	if err != nil {
		return Head{}, fmt.Errorf("decode head: %w", err)
	}
	return h, nil
}
