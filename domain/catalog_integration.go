package domain

import (
	"cmp"
	"time"
)

func init() {
	register(CreateCatalogIntegration{}, UpdateCatalogIntegration{}, DeleteCatalogIntegration{},
		CatalogIntegrationCreated{}, CatalogIntegrationUpdated{}, CatalogIntegrationDeleted{},
		CatalogIntegrationConnected{}, CatalogIntegrationFailed{}, CatalogIntegrationRejected{})
}

// KindCatalogIntegration is the kind of a CatalogIntegration.
const KindCatalogIntegration Kind = "catalog-integration"

// CatalogIntegrationRef identifies a catalog integration.
func CatalogIntegrationRef(cluster, id string) Ref {
	return Ref{Kind: KindCatalogIntegration, Cluster: cluster, Name: id}
}

// CatalogPhase says whether Tarn can use a catalog.
type CatalogPhase string

// The phases of a catalog integration.
const (
	CatalogPending   CatalogPhase = "PENDING"
	CatalogConnected CatalogPhase = "CONNECTED"
	CatalogFailed    CatalogPhase = "FAILED"
)

// CatalogIdentity names one catalog integration.
type CatalogIdentity struct {
	ID      string `json:"id"`
	Cluster string `json:"cluster"`
}

// Target implements Command.
func (i CatalogIdentity) Target() Ref { return CatalogIntegrationRef(i.Cluster, i.ID) }

// CatalogIntegration keeps the tables of one cluster in an outside catalog.
type CatalogIntegration struct {
	CatalogIdentity
	Spec CatalogSpec
	// Generation is the log sequence of the last command.
	Generation uint64
	Phase      CatalogPhase
	// Failure is set with CatalogFailed.
	Failure   string
	CreatedAt time.Time
	UpdatedAt time.Time
}

// Ref implements Resource.
func (c *CatalogIntegration) Ref() Ref { return c.Target() }

func catalogsOf(cluster string) IndexKey { return IndexKey("catalog-integrations/" + cluster) }

// IndexKeys implements Indexed.
func (c *CatalogIntegration) IndexKeys() []IndexKey {
	keys := []IndexKey{catalogsOf(c.Cluster)}
	if id := c.Spec.Config.ProviderIntegration; id != "" {
		keys = append(keys, UsersOf(ProviderIntegrationRef(id)))
	}
	return keys
}

// CatalogIntegrations returns a cluster's catalog integrations, ordered by id.
func CatalogIntegrations(state State, cluster string) []*CatalogIntegration {
	var found []*CatalogIntegration
	for resource := range state.Find(catalogsOf(cluster)) {
		if integration, ok := resource.(*CatalogIntegration); ok {
			found = append(found, integration)
		}
	}
	return found
}

// FindCatalogIntegration returns a catalog integration, or a NotFound *Error.
func FindCatalogIntegration(state State, cluster, id string) (*CatalogIntegration, error) {
	if found := Get[CatalogIntegration](state, CatalogIntegrationRef(cluster, id)); found != nil {
		return found, nil
	}
	return nil, Refuse(NotFound, "catalog integration %q not found", id)
}

// CatalogProgress is a catalog integration's latest figure. It travels in the feed.
type CatalogProgress struct {
	LastSyncAt time.Time `json:"last_sync_at"`
}

// CatalogProgressKey is a catalog integration's key in the feed.
func CatalogProgressKey(id string) string { return "catalog." + id }

// CreateCatalogIntegration asks for a cluster's tables to be kept in a catalog.
type CreateCatalogIntegration struct {
	managed
	CatalogIdentity
	Spec CatalogSpec `json:"spec"`
}

// Type implements Change.
func (CreateCatalogIntegration) Type() string { return "tarn.catalog-integration.create.v1" }

// Admit implements Command.
func (c CreateCatalogIntegration) Admit(state State) error {
	return cmp.Or(c.Spec.check(), c.Recheck(state))
}

// Recheck implements Contested.
func (c CreateCatalogIntegration) Recheck(state State) error {
	if c.Spec.Config.Kind != GlueCatalog {
		return nil
	}
	_, err := UsableProviderIntegration(state, "config/provider_integration_id", c.Spec.Config.ProviderIntegration, AWS)
	return err
}

// Rejected implements Contested.
func (c CreateCatalogIntegration) Rejected(cause string) Event {
	return CatalogIntegrationRejected{ID: c.ID, Cause: cause}
}

// Apply implements Change.
func (c CreateCatalogIntegration) Apply(_ Resource, stamp Stamp) Resource {
	return &CatalogIntegration{
		CatalogIdentity: c.CatalogIdentity, Spec: c.Spec, Generation: stamp.Sequence, Phase: CatalogPending,
		CreatedAt: stamp.Time, UpdatedAt: stamp.Time,
	}
}

// UpdateCatalogIntegration replaces a catalog integration's spec.
type UpdateCatalogIntegration struct {
	managed
	CatalogIdentity
	Spec CatalogSpec `json:"spec"`
	// Replaces is the reference of the secret that is no longer needed, if any.
	Replaces string `json:"replaces,omitempty"`
}

// Type implements Change.
func (UpdateCatalogIntegration) Type() string { return "tarn.catalog-integration.update.v1" }

// Admit implements Command.
func (c UpdateCatalogIntegration) Admit(state State) error {
	found, err := FindCatalogIntegration(state, c.Cluster, c.ID)
	switch {
	case err != nil:
		return err
	case found.Spec.Config.Kind != c.Spec.Config.Kind:
		return InvalidField("config/kind", "the kind cannot change from %s; make another integration", found.Spec.Config.Kind)
	case found.Spec.Config.ProviderIntegration != c.Spec.Config.ProviderIntegration:
		return InvalidField("config/provider_integration_id", "provider_integration_id cannot change; make another integration")
	}
	return c.Spec.check()
}

// Apply implements Change.
func (c UpdateCatalogIntegration) Apply(current Resource, stamp Stamp) Resource {
	return edit(current, func(integration *CatalogIntegration) {
		if was := integration.Spec; was.Config != c.Spec.Config || was.Suspended && !c.Spec.Suspended {
			integration.Phase, integration.Failure = CatalogPending, ""
		}
		integration.Spec, integration.Generation, integration.UpdatedAt = c.Spec, stamp.Sequence, stamp.Time
	})
}

// DeleteCatalogIntegration stops the sync, and leaves the catalog as it is.
type DeleteCatalogIntegration struct {
	managed
	CatalogIdentity
	// SecretRef is here because the integration is gone at once.
	SecretRef string `json:"secret_ref,omitempty"`
}

// Type implements Change.
func (DeleteCatalogIntegration) Type() string { return "tarn.catalog-integration.delete.v1" }

// Admit implements Command.
func (c DeleteCatalogIntegration) Admit(state State) error {
	_, err := FindCatalogIntegration(state, c.Cluster, c.ID)
	return err
}

// Apply implements Change.
func (DeleteCatalogIntegration) Apply(Resource, Stamp) Resource { return nil }

// CatalogIntegrationCreated reports a new catalog integration.
type CatalogIntegrationCreated struct {
	unchanged
	ID          string      `json:"id"`
	DisplayName string      `json:"display_name"`
	Kind        CatalogKind `json:"kind"`
}

// Type implements Change.
func (CatalogIntegrationCreated) Type() string { return "tarn.catalog-integration.created.v1" }

// CatalogIntegrationUpdated reports a new spec, and that any earlier secret is erased.
type CatalogIntegrationUpdated struct {
	unchanged
	ID          string `json:"id"`
	DisplayName string `json:"display_name"`
	Suspended   bool   `json:"suspended"`
}

// Type implements Change.
func (CatalogIntegrationUpdated) Type() string { return "tarn.catalog-integration.updated.v1" }

// CatalogIntegrationDeleted reports that nothing is kept for a catalog any more.
type CatalogIntegrationDeleted struct {
	unchanged
	ID string `json:"id"`
}

// Type implements Change.
func (CatalogIntegrationDeleted) Type() string { return "tarn.catalog-integration.deleted.v1" }

// CatalogIntegrationRejected undoes a creation that lost a race with the deletion of its provider integration.
type CatalogIntegrationRejected struct {
	ID    string `json:"id"`
	Cause string `json:"cause"`
}

// Type implements Change.
func (CatalogIntegrationRejected) Type() string { return "tarn.catalog-integration.rejected.v1" }

// Apply implements Change.
func (CatalogIntegrationRejected) Apply(Resource, Stamp) Resource { return nil }

// CatalogIntegrationConnected reports that the catalog answers, and accepts Tarn's credentials.
type CatalogIntegrationConnected struct {
	ID string `json:"id"`
}

// Type implements Change.
func (CatalogIntegrationConnected) Type() string { return "tarn.catalog-integration.connected.v1" }

// Apply implements Change.
func (CatalogIntegrationConnected) Apply(current Resource, _ Stamp) Resource {
	return edit(current, func(c *CatalogIntegration) { c.Phase, c.Failure = CatalogConnected, "" })
}

// CatalogIntegrationFailed reports that the catalog cannot be used. Tarn keeps trying.
type CatalogIntegrationFailed struct {
	ID      string `json:"id"`
	Message string `json:"error_message"`
}

// Type implements Change.
func (CatalogIntegrationFailed) Type() string { return "tarn.catalog-integration.failed.v1" }

// Apply implements Change.
func (e CatalogIntegrationFailed) Apply(current Resource, _ Stamp) Resource {
	return edit(current, func(c *CatalogIntegration) { c.Phase, c.Failure = CatalogFailed, e.Message })
}
