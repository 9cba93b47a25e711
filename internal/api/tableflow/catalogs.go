package tableflow

import (
	"net/http"
	"slices"
	"time"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
	"tarn/projections"
)

const catalogsPath = "/" + apiVersion + "/catalog-integrations"

// catalogRequest is the body of a create or a patch. What is absent is left as it is.
type catalogRequest struct {
	Spec *catalogSpecFields `json:"spec"`
}

type catalogSpecFields struct {
	DisplayName  *string           `json:"display_name,omitempty"`
	Suspended    *bool             `json:"suspended,omitempty"`
	Config       catalogConfigText `json:"config,omitempty"`
	Environment  Reference         `json:"environment"`
	KafkaCluster Reference         `json:"kafka_cluster"`
}

// CatalogReply is a catalog integration.
type CatalogReply struct {
	APIVersion string             `json:"api_version"`
	Kind       string             `json:"kind"`
	ID         string             `json:"id"`
	Metadata   Metadata           `json:"metadata"`
	Spec       catalogSpecFields  `json:"spec"`
	Status     catalogStatusReply `json:"status"`
}

type catalogStatusReply struct {
	Phase        domain.CatalogPhase `json:"phase"`
	ErrorMessage string              `json:"error_message,omitempty"`
	LastSyncAt   time.Time           `json:"last_sync_at,omitzero"`
}

func (i *Integrations) catalogRoutes() []api.Route {
	const one = catalogsPath + "/:id"
	return []api.Route{{
		Method: http.MethodPost, Path: catalogsPath, Need: api.Manage, Handle: i.createCatalog, Summary: "Keep a cluster's tables in a catalog",
		Body: catalogRequest{}, Reply: CatalogReply{}, Status: http.StatusAccepted,
	}, {
		Method: http.MethodGet, Path: catalogsPath, Handle: i.listCatalogs, Summary: "List catalog integrations",
		Query: slices.Concat(ScopeParameters, []string{"page_size", "page_token"}), Reply: List[CatalogReply]{},
	}, {
		Method: http.MethodGet, Path: one, Handle: i.getCatalog, Summary: "Get a catalog integration", Query: ScopeParameters, Reply: CatalogReply{},
	}, {
		Method: http.MethodPatch, Path: one, Need: api.Manage, Handle: i.patchCatalog, Summary: "Change, suspend or resume a catalog integration",
		Body: catalogRequest{}, Reply: CatalogReply{},
	}, {
		Method: http.MethodDelete, Path: one, Need: api.Manage, Handle: i.deleteCatalog, Summary: "Stop syncing to a catalog",
		Query: ScopeParameters, Status: http.StatusNoContent,
	}}
}

// catalogChange is a create or a patch that has been read.
type catalogChange struct {
	*catalogSpecFields
	cluster *kafka.Cluster
	secret  sentSecret
}

func (i *Integrations) readCatalogChange(r *api.Request) (change catalogChange, err error) {
	var body catalogRequest
	if err := r.Decode(&body); err != nil {
		return change, err
	}
	if change.catalogSpecFields = body.Spec; body.Spec == nil {
		return change, domain.InvalidField("spec", "spec is required")
	}
	if change.cluster, err = BodyScope(r, i.Clusters, change.Environment, change.KafkaCluster); err != nil {
		return change, err
	}
	change.secret, err = readSecret(r, "config/"+clientSecretField, change.Config[clientSecretField])
	return change, err
}

func (i *Integrations) mergeCatalog(spec domain.CatalogSpec, change catalogChange) (_ domain.CatalogSpec, err error) {
	if change.DisplayName != nil {
		spec.DisplayName = *change.DisplayName
	}
	if change.Suspended != nil {
		spec.Suspended = *change.Suspended
	}
	spec.Config, err = i.mergeCatalogConfig(spec.Config, change.Config, change.secret)
	return spec, err
}

func (i *Integrations) createCatalog(r *api.Request) error {
	change, err := i.readCatalogChange(r)
	if err != nil {
		return err
	}
	identity := domain.CatalogIdentity{ID: "tci-" + r.Mint("catalog"), Cluster: change.cluster.ID}
	err = i.submitSealed(r, change.secret, func(state *projections.State) (domain.Command, error) {
		spec, err := i.mergeCatalog(domain.CatalogSpec{}, change)
		if id := spec.Config.ProviderIntegration; err == nil && id != "" {
			_, err = ProviderIn(state, change.cluster, "config/provider_integration_id", id)
		}
		return domain.CreateCatalogIntegration{CatalogIdentity: identity, Spec: spec}, err
	})
	if err != nil {
		return err
	}
	r.Gin.Header("Location", r.URL(catalogsPath+"/"+identity.ID+ScopeQuery(change.cluster)))
	return i.replyCatalog(r, http.StatusAccepted, change.cluster, identity.ID)
}

func (i *Integrations) patchCatalog(r *api.Request) error {
	change, err := i.readCatalogChange(r)
	if err != nil {
		return err
	}
	err = i.submitSealed(r, change.secret, func(state *projections.State) (domain.Command, error) {
		found, err := domain.FindCatalogIntegration(state, change.cluster.ID, r.Param("id"))
		if err != nil {
			return nil, err
		}
		spec, err := i.mergeCatalog(found.Spec, change)
		return domain.UpdateCatalogIntegration{
			CatalogIdentity: found.CatalogIdentity, Spec: spec, Replaces: replaced(found.Spec.Config.SecretRef, spec.Config.SecretRef),
		}, err
	})
	if err != nil {
		return err
	}
	return i.replyCatalog(r, http.StatusOK, change.cluster, r.Param("id"))
}

func (i *Integrations) deleteCatalog(r *api.Request) error {
	cluster, err := QueryScope(r, i.Clusters)
	if err != nil {
		return err
	}
	_, err = r.Submit(func(state *projections.State) (domain.Command, error) {
		found, err := domain.FindCatalogIntegration(state, cluster.ID, r.Param("id"))
		if err != nil {
			return nil, err
		}
		return domain.DeleteCatalogIntegration{CatalogIdentity: found.CatalogIdentity, SecretRef: found.Spec.Config.SecretRef}, nil
	})
	if err != nil {
		return err
	}
	return r.Empty(http.StatusNoContent)
}

// wholeCluster is QueryScope for what concerns all of a cluster's topics.
func (i *Integrations) wholeCluster(r *api.Request) (*kafka.Cluster, error) {
	cluster, err := QueryScope(r, i.Clusters)
	if err != nil {
		return nil, err
	}
	return cluster, r.Key.Check(domain.TopicScope(cluster.ID, ""))
}

func (i *Integrations) getCatalog(r *api.Request) error {
	cluster, err := i.wholeCluster(r)
	if err != nil {
		return err
	}
	return i.replyCatalog(r, http.StatusOK, cluster, r.Param("id"))
}

func (i *Integrations) listCatalogs(r *api.Request) error {
	cluster, err := i.wholeCluster(r)
	if err != nil {
		return err
	}
	page, err := Paginate(r, apiVersion, "CatalogIntegrationList", domain.CatalogIntegrations(r.State, cluster.ID),
		func(found *domain.CatalogIntegration) string { return found.ID },
		func(found *domain.CatalogIntegration) CatalogReply { return i.renderCatalog(r, cluster, found) })
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, page)
}

func (i *Integrations) replyCatalog(r *api.Request, status int, cluster *kafka.Cluster, id string) error {
	found, err := domain.FindCatalogIntegration(r.State, cluster.ID, id)
	if err != nil {
		return err
	}
	return r.JSON(status, i.renderCatalog(r, cluster, found))
}

func (i *Integrations) renderCatalog(r *api.Request, cluster *kafka.Cluster, found *domain.CatalogIntegration) CatalogReply {
	var progress domain.CatalogProgress
	i.Latest.Get(domain.CatalogProgressKey(found.ID), &progress)
	return CatalogReply{
		APIVersion: apiVersion, Kind: "CatalogIntegration", ID: found.ID,
		Metadata: Metadata{
			Self: r.URL(catalogsPath + "/" + found.ID + ScopeQuery(cluster)), ResourceName: CRN(i.Clusters, "catalog-integration="+found.ID),
			CreatedAt: found.CreatedAt, UpdatedAt: found.UpdatedAt,
		},
		Spec: catalogSpecFields{
			DisplayName: &found.Spec.DisplayName, Suspended: &found.Spec.Suspended, Config: renderCatalogConfig(found.Spec.Config),
			Environment: EnvironmentReference(r, i.Clusters, cluster.Environment), KafkaCluster: ClusterReference(r, i.Clusters, cluster),
		},
		Status: catalogStatusReply{Phase: found.Phase, ErrorMessage: found.Failure, LastSyncAt: progress.LastSyncAt},
	}
}
