package domain

import "slices"

func init() {
	register(TableAttached{}, TableRunning{}, TableFailed{}, TableUpdated{}, TableDeleted{},
		TableWarned{}, TableWarningCleared{}, TableFormatFailed{}, TableFormatRecovered{})
}

// editTable changes the table only if it is still the one that the event is about.
func editTable(current Resource, id string, change func(*Table)) Resource {
	if table, ok := current.(*Table); !ok || table.ID != id {
		return current
	}
	return edit(current, change)
}

// TableAttached reports that a table exists in storage, and which topic it reads.
type TableAttached struct {
	TableID string      `json:"table_id"`
	Source  TableSource `json:"source"`
}

// Type implements Change.
func (TableAttached) Type() string { return "tarn.table.attached.v1" }

// Apply implements Change.
func (e TableAttached) Apply(current Resource, _ Stamp) Resource {
	return editTable(current, e.TableID, func(table *Table) { table.Status.Source = &e.Source })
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
		if e.Failure.Rewind != nil {
			table.Skip = nil
		}
	})
}

// TableUpdated reports that a table's new spec is in force.
type TableUpdated struct {
	TableID   string    `json:"table_id"`
	Spec      TableSpec `json:"spec"`
	Suspended bool      `json:"suspended"`
	// Acknowledges is the log sequence of a resume, which dismisses earlier warnings about the past.
	Acknowledges uint64 `json:"acknowledges,omitempty"`
}

// Type implements Change.
func (TableUpdated) Type() string { return "tarn.table.updated.v1" }

// Apply implements Change.
func (e TableUpdated) Apply(current Resource, _ Stamp) Resource {
	return editTable(current, e.TableID, func(table *Table) {
		table.Status.Warnings = without(table.Status.Warnings, func(w TableWarning) bool {
			return w.Sequence < e.Acknowledges && (w.Code == WarningRecordsLost || w.Code == WarningMissedTombstones)
		})
	})
}

// TableDeleted reports that a table takes no more commits.
type TableDeleted struct {
	unchanged
	TableID string `json:"table_id"`
	Purged  bool   `json:"purged,omitempty"`
}

// Type implements Change.
func (TableDeleted) Type() string { return "tarn.table.deleted.v1" }

// TableWarned raises a warning, in place of any with its code and subject.
type TableWarned struct {
	TableID string `json:"table_id"`
	Code    string `json:"code"`
	Subject string `json:"subject,omitempty"`
	Message string `json:"message"`
	// Lost is set with WarningRecordsLost.
	Lost *OffsetRange `json:"lost,omitempty"`
}

// OffsetRange is the offsets [From, To) of a partition.
type OffsetRange struct {
	Partition int32 `json:"partition"`
	From      int64 `json:"from"`
	To        int64 `json:"to"`
}

// Type implements Change.
func (TableWarned) Type() string { return "tarn.table.warned.v1" }

// Apply implements Change.
func (e TableWarned) Apply(current Resource, stamp Stamp) Resource {
	return editTable(current, e.TableID, func(table *Table) {
		warnings := without(table.Status.Warnings, func(w TableWarning) bool { return w.Code == e.Code && w.Subject == e.Subject })
		alike := func(w TableWarning) bool { return w.Code == e.Code }
		if len(warnings)-len(without(warnings, alike)) >= maxWarningsPerCode {
			oldest := slices.IndexFunc(warnings, alike)
			warnings = slices.Delete(warnings, oldest, oldest+1)
		}
		warnings = append(warnings, TableWarning{
			Code: e.Code, Subject: e.Subject, Message: e.Message, Since: stamp.Time, Sequence: stamp.Sequence,
		})
		table.Status.Warnings = warnings
	})
}

// TableWarningCleared reports that a warning's cause has ended.
type TableWarningCleared struct {
	TableID string `json:"table_id"`
	Code    string `json:"code"`
	Subject string `json:"subject,omitempty"`
}

// Type implements Change.
func (TableWarningCleared) Type() string { return "tarn.table.warning-cleared.v1" }

// Apply implements Change.
func (e TableWarningCleared) Apply(current Resource, _ Stamp) Resource {
	return editTable(current, e.TableID, func(table *Table) {
		table.Status.Warnings = without(table.Status.Warnings, func(w TableWarning) bool { return w.Code == e.Code && w.Subject == e.Subject })
	})
}

// TableFormatFailed reports that one format has fallen behind. Ingestion goes on.
type TableFormatFailed struct {
	TableID string        `json:"table_id"`
	Failure FormatFailure `json:"failure"`
}

// Type implements Change.
func (TableFormatFailed) Type() string { return "tarn.table.format-failed.v1" }

// Apply implements Change.
func (e TableFormatFailed) Apply(current Resource, _ Stamp) Resource {
	return editTable(current, e.TableID, func(table *Table) {
		table.Status.FailingFormats = append(
			without(table.Status.FailingFormats, func(f FormatFailure) bool { return f.Format == e.Failure.Format }), e.Failure)
	})
}

// TableFormatRecovered reports that a format has caught up, or is no longer kept.
type TableFormatRecovered struct {
	TableID string      `json:"table_id"`
	Format  TableFormat `json:"format"`
}

// Type implements Change.
func (TableFormatRecovered) Type() string { return "tarn.table.format-recovered.v1" }

// Apply implements Change.
func (e TableFormatRecovered) Apply(current Resource, _ Stamp) Resource {
	return editTable(current, e.TableID, func(table *Table) {
		table.Status.FailingFormats = without(table.Status.FailingFormats, func(f FormatFailure) bool { return f.Format == e.Format })
	})
}
