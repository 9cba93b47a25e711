package domain

import "time"

func init() { register(TableRunning{}, TableFailed{}, TableUpdated{}, TableDeleted{}) }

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
	// Message names the cause and says what to do.
	Message string `json:"message"`
	// Suspends is set when the table waits for a user to resume it.
	Suspends  bool            `json:"suspends,omitempty"`
	BadRecord *RecordPosition `json:"bad_record,omitempty"`
	// NewTopicID is set when the topic was deleted and made again.
	NewTopicID string `json:"new_topic_id,omitempty"`
}

// TableWarning is something that a user should know of a table that still runs.
type TableWarning struct {
	Code    string    `json:"code"`
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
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
}

// TableProgress is a table's latest figures. It changes too often for the log, and travels in the feed.
type TableProgress struct {
	Rows int64 `json:"rows"`
	// Lag counts the offsets that are in the topic and not yet committed to the table.
	Lag            int64     `json:"lag"`
	SkippedRecords int64     `json:"skipped_records"`
	LastCommitAt   time.Time `json:"last_commit_at,omitzero"`
}

// TableProgressKey is a table's key in the feed.
func TableProgressKey(tableID string) string { return "table." + tableID }

// editTable changes the table only if it is still the one that the event is about.
func editTable(current Resource, id string, change func(*Table)) Resource {
	if table, ok := current.(*Table); !ok || table.ID != id {
		return current
	}
	return edit(current, change)
}

// TableRunning reports that a table is reading its topic.
type TableRunning struct {
	TableID string `json:"table_id"`
}

// Type implements Change.
func (TableRunning) Type() string { return "tarn.table.running.v1" }

// Apply implements Change.
func (e TableRunning) Apply(current Resource, _ Stamp) Resource {
	return editTable(current, e.TableID, func(table *Table) { table.Status.Phase, table.Status.Failure = TableRunningPhase, nil })
}

// TableFailed reports that a table has stopped.
type TableFailed struct {
	TableID string       `json:"table_id"`
	Failure TableFailure `json:"failure"`
}

// Type implements Change.
func (TableFailed) Type() string { return "tarn.table.failed.v1" }

// Apply implements Change.
func (e TableFailed) Apply(current Resource, _ Stamp) Resource {
	return editTable(current, e.TableID, func(table *Table) {
		table.Status.Phase, table.Status.Failure = TableFailedPhase, &e.Failure
		table.Suspended = table.Suspended || e.Failure.Suspends
	})
}

// TableUpdated reports that a table's new spec is in force.
type TableUpdated struct {
	unchanged
	TableID   string    `json:"table_id"`
	Spec      TableSpec `json:"spec"`
	Suspended bool      `json:"suspended"`
}

// Type implements Change.
func (TableUpdated) Type() string { return "tarn.table.updated.v1" }

// TableDeleted reports that a table takes no more commits.
type TableDeleted struct {
	unchanged
	TableID string `json:"table_id"`
	Purged  bool   `json:"purged,omitempty"`
}

// Type implements Change.
func (TableDeleted) Type() string { return "tarn.table.deleted.v1" }
