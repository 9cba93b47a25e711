package domain

import (
	"cmp"
	"time"
)

func init() { register(CreateTable{}, UpdateTable{}, DeleteTable{}) }

// KindTable is the kind of a Table.
const KindTable Kind = "table"

// KindProviderIntegration is the kind of the credentials that reach a user's own cloud.
const KindProviderIntegration Kind = "provider-integration"

// TableRef identifies the table of a topic.
func TableRef(cluster, topic string) Ref { return Ref{Kind: KindTable, Cluster: cluster, Name: topic} }

// ProviderIntegrationRef identifies a provider integration.
func ProviderIntegrationRef(id string) Ref { return Ref{Kind: KindProviderIntegration, Name: id} }

// Table keeps a topic as an Iceberg or Delta table.
type Table struct {
	// ID tells this table from earlier and later ones of the same topic.
	ID      string
	Cluster string
	Topic   string
	Layout  TableLayout
	Spec    TableSpec
	// Suspended is set by a user's pause or by a failure that needs a user.
	Suspended bool
	// Generation is the log sequence of the last command. A status worked out for an older one is stale.
	Generation uint64
	// Resumed is the failure that a user last resumed from, and so accepted.
	Resumed *TableFailure
	// Skip is the one bad record that a user chose to leave out when resuming.
	Skip      *RecordPosition
	Status    TableStatus
	CreatedAt time.Time
	UpdatedAt time.Time
}

// Ref implements Resource.
func (t *Table) Ref() Ref { return TableRef(t.Cluster, t.Topic) }

// IndexKeys implements Indexed.
func (t *Table) IndexKeys() []IndexKey {
	keys := []IndexKey{UsersOf(TopicRef(t.Cluster, t.Topic)), catalogNameKey(t.Cluster, t.Topic, t.Spec), TableWithProgressKey(TableProgressKey(t.ID))}
	if t.Spec.DeadLetterTopic != "" {
		keys = append(keys, UsersOf(TopicRef(t.Cluster, t.Spec.DeadLetterTopic)))
	}
	if id := t.Layout.Storage.ProviderIntegration; id != "" {
		keys = append(keys, UsersOf(ProviderIntegrationRef(id)))
	}
	return keys
}

// TableWithProgressKey finds the table whose progress is under this key of the feed.
func TableWithProgressKey(feedKey string) IndexKey { return IndexKey("table/progress/" + feedKey) }

// TableIdentity names one table in a command.
type TableIdentity struct {
	ID      string `json:"table_id"`
	Cluster string `json:"cluster"`
	Topic   string `json:"topic"`
}

// Identity returns what commands name this table by.
func (t *Table) Identity() TableIdentity { return TableIdentity{t.ID, t.Cluster, t.Topic} }

// Target implements Command.
func (i TableIdentity) Target() Ref { return TableRef(i.Cluster, i.Topic) }

func (i TableIdentity) scope(spec TableSpec) Scope {
	if spec.ErrorMode == LogOnError {
		return TopicScope(i.Cluster, i.Topic, spec.DeadLetterTopic)
	}
	return TopicScope(i.Cluster, i.Topic)
}

// FindTable returns a topic's table, or a NotFound *Error.
func FindTable(state State, cluster, topic string) (*Table, error) {
	if table := Get[Table](state, TableRef(cluster, topic)); table != nil {
		return table, nil
	}
	return nil, Refuse(NotFound, "Tableflow is not enabled for topic %q", topic)
}

// CreateTable asks for a topic to be kept as a table.
type CreateTable struct {
	TableIdentity
	Layout    TableLayout `json:"layout"`
	Spec      TableSpec   `json:"spec"`
	Suspended bool        `json:"suspended,omitempty"`
}

// Type implements Change.
func (CreateTable) Type() string { return "tarn.table.create.v1" }

// Scope implements Command.
func (c CreateTable) Scope() Scope { return c.scope(c.Spec) }

// Admit implements Command.
func (c CreateTable) Admit(state State) error {
	if err := cmp.Or(CheckTopicName("display_name", c.Topic), c.Layout.check(), c.Spec.check(c.Topic, c.Layout)); err != nil {
		return err
	}
	if state.Resource(c.Target()) != nil {
		return Refuse(AlreadyExists, "Tableflow is already enabled for topic %q", c.Topic)
	}
	return c.Recheck(state)
}

// Recheck implements Contested.
func (c CreateTable) Recheck(state State) error {
	return cmp.Or(CheckTopicStays(state, c.Cluster, c.Topic), c.Layout.Storage.check(state), checkCatalogClash(state, c.TableIdentity, c.Spec))
}

// Rejected implements Contested.
func (c CreateTable) Rejected(cause string) Event {
	return TableFailed{TableID: c.ID, Failure: TableFailure{Message: cause, Suspends: true}}
}

// Apply implements Change.
func (c CreateTable) Apply(_ Resource, stamp Stamp) Resource {
	return &Table{
		ID: c.ID, Cluster: c.Cluster, Topic: c.Topic, Layout: c.Layout, Spec: c.Spec, Suspended: c.Suspended,
		Generation: stamp.Sequence, Status: TableStatus{Phase: TablePending}, CreatedAt: stamp.Time, UpdatedAt: stamp.Time,
	}
}

// UpdateTable replaces a table's spec, and may pause or resume it.
type UpdateTable struct {
	TableIdentity
	Spec TableSpec `json:"spec"`
	// Suspended is nil to leave the table paused or running as it is.
	Suspended *bool `json:"suspended,omitempty"`
	// SkipBadRecord resumes past the one record that suspended the table.
	SkipBadRecord bool `json:"skip_bad_record,omitempty"`
}

// Type implements Change.
func (UpdateTable) Type() string { return "tarn.table.update.v1" }

// Scope implements Command.
func (c UpdateTable) Scope() Scope { return c.scope(c.Spec) }

func (c UpdateTable) resumes() bool { return c.Suspended != nil && !*c.Suspended }

// Admit implements Command.
func (c UpdateTable) Admit(state State) error {
	table, err := FindTable(state, c.Cluster, c.Topic)
	if err != nil {
		return err
	}
	if c.SkipBadRecord {
		if !c.resumes() {
			return InvalidField("config/skip_bad_record", "send skip_bad_record together with suspended: false")
		}
		if failure := table.Status.Failure; failure == nil || failure.BadRecord == nil {
			return InvalidField("config/skip_bad_record", "the table is not stopped at a bad record")
		}
	}
	// Should two racing patches both pass, the name goes to the table that syncs first, and the other says why it cannot.
	if c.Spec.CatalogNamespace != table.Spec.CatalogNamespace || c.Spec.CatalogName != table.Spec.CatalogName {
		err = checkCatalogClash(state, c.TableIdentity, c.Spec)
	}
	return cmp.Or(c.Spec.check(c.Topic, table.Layout), err)
}

// Supersedes implements Superseding.
func (UpdateTable) Supersedes(older Command) bool {
	_, isUpdate := older.(UpdateTable)
	return isUpdate
}

// Apply implements Change.
func (c UpdateTable) Apply(current Resource, stamp Stamp) Resource {
	return edit(current, func(table *Table) {
		table.Spec, table.Generation, table.UpdatedAt = c.Spec, stamp.Sequence, stamp.Time
		if c.Suspended != nil {
			table.Suspended = *c.Suspended
		}
		if failure := table.Status.Failure; failure != nil && c.resumes() {
			table.Resumed, table.Status.Failure, table.Status.Phase = failure, nil, TablePending
			if c.SkipBadRecord {
				table.Skip = failure.BadRecord
			}
		}
	})
}

// DeleteTable stops a table for good. It carries what the worker needs, because the table is gone at once.
type DeleteTable struct {
	TableIdentity
	Storage TableStorage `json:"storage"`
	// Purge also erases the table's files.
	Purge bool `json:"purge,omitempty"`
}

// Type implements Change.
func (DeleteTable) Type() string { return "tarn.table.delete.v1" }

// Scope implements Command.
func (c DeleteTable) Scope() Scope { return TopicScope(c.Cluster, c.Topic) }

// Admit implements Command.
func (c DeleteTable) Admit(state State) error {
	_, err := FindTable(state, c.Cluster, c.Topic)
	return err
}

// Supersedes implements Superseding.
func (DeleteTable) Supersedes(older Command) bool {
	_, isDelete := older.(DeleteTable)
	return !isDelete
}

// Apply implements Change.
func (DeleteTable) Apply(Resource, Stamp) Resource { return nil }
