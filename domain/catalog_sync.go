package domain

import "slices"

func init() { register(TableSyncChanged{}, CatalogEntryClaimed{}, CatalogEntryReleased{}) }

// SyncStatus says whether a catalog follows a table.
type SyncStatus string

// The statuses of a table in a catalog.
const (
	SyncPending      SyncStatus = "PENDING"
	Synced           SyncStatus = "SYNCED"
	SyncFailed       SyncStatus = "FAILED"
	SyncDisconnected SyncStatus = "DISCONNECTED"
)

// CatalogSync is how one table stands in one catalog.
type CatalogSync struct {
	Integration string      `json:"catalog_integration_id"`
	Name        CatalogName `json:"name"`
	Status      SyncStatus  `json:"sync_status"`
	// Message is set only with SyncFailed.
	Message string `json:"error_message,omitempty"`
}

// ReportedSync returns what workers last said of a table in a catalog, or the zero value.
func (s TableStatus) ReportedSync(integration string) CatalogSync {
	if i := slices.IndexFunc(s.CatalogSyncs, func(c CatalogSync) bool { return c.Integration == integration }); i >= 0 {
		return s.CatalogSyncs[i]
	}
	return CatalogSync{}
}

// SyncOf says how a table stands in the catalog. It passes over a report that a later command has outdated.
func (c *CatalogIntegration) SyncOf(table *Table) CatalogSync {
	sync, reported := CatalogSync{Integration: c.ID, Name: c.NameOf(table), Status: SyncPending}, table.Status.ReportedSync(c.ID)
	switch {
	case c.Spec.Suspended:
		sync.Status = SyncDisconnected
	case reported.Name == sync.Name && reported.Status != SyncDisconnected:
		return reported
	}
	return sync
}

// TableSyncChanged reports a table's new status in a catalog. An empty status means that it is no longer kept there.
type TableSyncChanged struct {
	TableID string `json:"table_id"`
	CatalogSync
}

// Type implements Change.
func (TableSyncChanged) Type() string { return "tarn.table.catalog-sync-changed.v1" }

// Apply implements Change.
func (e TableSyncChanged) Apply(current Resource, _ Stamp) Resource {
	return editTable(current, e.TableID, func(table *Table) {
		syncs := without(table.Status.CatalogSyncs, func(c CatalogSync) bool { return c.Integration == e.Integration })
		if e.Status != "" {
			syncs = append(syncs, e.CatalogSync)
		}
		table.Status.CatalogSyncs = syncs
	})
}

// KindCatalogEntry is the kind of a CatalogEntry.
const KindCatalogEntry Kind = "catalog-entry"

// CatalogEntryRef identifies a name in an integration's catalog.
func CatalogEntryRef(integration CatalogIdentity, name CatalogName) Ref {
	return Ref{Kind: KindCatalogEntry, Cluster: integration.Cluster, Name: integration.ID + "/" + name.Namespace + "/" + name.Table}
}

// CatalogEntry records that Tarn may have put a table under a name in a catalog. It keeps
// other tables from that name, and outlives its table until the catalog has dropped it.
type CatalogEntry struct {
	Integration CatalogIdentity `json:"integration"`
	Name        CatalogName     `json:"name"`
	Table       TableIdentity   `json:"table"`
	Storage     TableStorage    `json:"storage"`
	// Address tells the catalog that was written to from others that the integration has pointed at.
	Address string `json:"address,omitempty"`
}

// Address says which catalog the integration points at. Rotating credentials does not change it.
func (c *CatalogIntegration) Address(state State) string {
	config := c.Spec.Config
	if provider := Get[ProviderIntegration](state, ProviderIntegrationRef(config.ProviderIntegration)); provider != nil && provider.Config != nil {
		return provider.Config.Endpoint + " " + provider.Config.Region + " " + provider.Config.RoleARN
	}
	return config.Endpoint + " " + config.Warehouse
}

// Ref implements Resource.
func (e *CatalogEntry) Ref() Ref { return CatalogEntryRef(e.Integration, e.Name) }

// IndexKeys implements Indexed.
func (e *CatalogEntry) IndexKeys() []IndexKey { return []IndexKey{UsersOf(e.Integration.Target())} }

// CatalogEntries returns the entries of one integration, also after it has been deleted.
func CatalogEntries(state State, integration CatalogIdentity) []*CatalogEntry {
	var entries []*CatalogEntry
	for resource := range state.Find(UsersOf(integration.Target())) {
		if entry, ok := resource.(*CatalogEntry); ok {
			entries = append(entries, entry)
		}
	}
	return entries
}

// CatalogEntryClaimed comes before the first write to a name in a catalog.
type CatalogEntryClaimed struct{ CatalogEntry }

// Type implements Change.
func (CatalogEntryClaimed) Type() string { return "tarn.catalog-entry.claimed.v1" }

// Apply implements Change.
func (e CatalogEntryClaimed) Apply(Resource, Stamp) Resource { return &e.CatalogEntry }

// CatalogEntryReleased reports that Tarn no longer keeps a table under a name.
type CatalogEntryReleased struct {
	TableID string `json:"table_id"`
}

// Type implements Change.
func (CatalogEntryReleased) Type() string { return "tarn.catalog-entry.released.v1" }

// Apply implements Change.
func (CatalogEntryReleased) Apply(Resource, Stamp) Resource { return nil }
