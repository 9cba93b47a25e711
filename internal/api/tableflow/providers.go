package tableflow

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
	"tarn/internal/providers"
	"tarn/projections"
)

// The versions of the provider integration API. The first knows only AWS, and no drafts.
const (
	pimV1 = "pim/v1"
	pimV2 = "pim/v2"
)

type providerRequest struct {
	ID          string          `json:"id,omitempty"`
	DisplayName string          `json:"display_name,omitempty"`
	Provider    string          `json:"provider,omitempty"`
	Config      json.RawMessage `json:"config,omitempty"`
	Environment Reference       `json:"environment"`
}

// ProviderReply is a provider integration.
type ProviderReply struct {
	APIVersion  string       `json:"api_version"`
	Kind        string       `json:"kind"`
	ID          string       `json:"id"`
	DisplayName string       `json:"display_name,omitempty"`
	Provider    domain.Cloud `json:"provider"`
	Config      any          `json:"config"`
	Usages      []string     `json:"usages"`
	Status      string       `json:"status,omitempty"`
	Environment Reference    `json:"environment"`
}

// pim is one version of the API.
type pim struct {
	*Integrations
	version string
}

func (i *Integrations) providerRoutes(version string) []api.Route {
	p, all, scope := pim{i, version}, "/"+version+"/integrations", []string{"environment"}
	filters := []string{"environment", "provider", "page_size", "page_token"}
	if version == pimV2 {
		filters = append(filters, "display_name", "status")
	}
	routes := []api.Route{{
		Method: http.MethodPost, Path: all, Handle: p.create, Summary: "Give Tarn access to a cloud",
		Body: providerRequest{}, Reply: ProviderReply{}, Status: http.StatusCreated,
	}, {
		Method: http.MethodGet, Path: all, Handle: p.list, Summary: "List provider integrations", Query: filters, Reply: List[ProviderReply]{},
	}, {
		Method: http.MethodGet, Path: all + "/:id", Handle: p.get, Summary: "Get a provider integration", Query: scope, Reply: ProviderReply{},
	}, {
		Method: http.MethodDelete, Path: all + "/:id", Handle: p.delete, Summary: "Delete a provider integration that nothing uses",
		Query: scope, Status: http.StatusNoContent,
	}}
	if version == pimV2 {
		routes = append(routes, api.Route{
			Method: http.MethodPatch, Path: all + "/:id", Handle: p.patch, Summary: "Complete a draft, or rotate its keys",
			Body: providerRequest{}, Reply: ProviderReply{},
		}, api.Route{
			Method: http.MethodPost, Path: all + `\:validate`, Handle: p.validate, Summary: "Try to sign in with a provider integration",
			Body: providerRequest{}, Status: http.StatusNoContent,
		})
	}
	for index := range routes {
		routes[index].Need = api.Manage
	}
	return routes
}

func (p pim) read(r *api.Request) (body providerRequest, change *configChange, err error) {
	if err := r.Decode(&body); err != nil {
		return body, nil, err
	}
	if body.Environment.ID == "" {
		return body, nil, domain.InvalidField("environment/id", "environment.id is required")
	}
	if err := p.checkEnvironment(body.Environment.ID); err != nil {
		return body, nil, err
	}
	change, err = readProviderConfig(r, body.Config)
	return body, change, err
}

func (p pim) checkEnvironment(id string) error {
	if !slices.ContainsFunc(p.Clusters.All, func(cluster *kafka.Cluster) bool { return cluster.Environment == id }) {
		return domain.Refuse(domain.NotFound, "environment %q not found", id)
	}
	return nil
}

func (p pim) queryEnvironment(r *api.Request) (string, error) {
	id := r.Query("environment")
	if id == "" {
		return "", api.BadParameter("environment", "the query parameter environment is required")
	}
	return id, p.checkEnvironment(id)
}

func (p pim) shows(provider *domain.ProviderIntegration, environment string) bool {
	return !provider.Deleting && provider.Environment == environment &&
		(p.version == pimV2 || provider.Cloud == domain.AWS && provider.Config != nil)
}

func (p pim) find(state domain.State, environment, id string) (*domain.ProviderIntegration, error) {
	if provider, err := domain.FindProviderIntegration(state, id); err == nil && p.shows(provider, environment) {
		return provider, nil
	}
	return nil, domain.Refuse(domain.NotFound, "provider integration %q not found in environment %q", id, environment)
}

func (p pim) create(r *api.Request) error {
	body, change, err := p.read(r)
	if err != nil {
		return err
	}
	spec := domain.ProviderIntegrationSpec{
		ID: "cspi-" + r.Mint("provider"), Environment: body.Environment.ID, DisplayName: body.DisplayName, Cloud: upper[domain.Cloud](body.Provider),
	}
	var secret sentSecret
	if change != nil {
		spec.Cloud, secret = cmp.Or(spec.Cloud, change.cloud), change.secret
		if spec, err = p.applyConfig(spec, change); err != nil {
			return err
		}
	}
	if p.version == pimV1 && (spec.Cloud != domain.AWS || change == nil) {
		return domain.InvalidField("config", "this version needs a config of kind AwsIntegrationConfig; /pim/v2 also takes drafts and Azure")
	}
	if spec.Cloud == domain.AWS {
		seed := r.MintBytes("external id")
		spec.ExternalID = uuid.NewSHA1(uuid.Nil, seed[:]).String()
	}
	err = p.submitSealed(r, secret, func(*projections.State) (domain.Command, error) {
		return domain.CreateProviderIntegration{ProviderIntegrationSpec: spec}, nil
	})
	if err != nil {
		return err
	}
	r.Gin.Header("Location", r.URL("/"+p.version+"/integrations/"+spec.ID+"?environment="+spec.Environment))
	return p.reply(r, http.StatusCreated, spec.Environment, spec.ID)
}

func (p pim) patch(r *api.Request) error {
	body, change, err := p.read(r)
	if err != nil {
		return err
	}
	if change == nil {
		return domain.InvalidField("config", "config is required, since nothing else can change")
	}
	err = p.submitSealed(r, change.secret, func(state *projections.State) (domain.Command, error) {
		provider, err := p.find(state, body.Environment.ID, r.Param("id"))
		if err != nil {
			return nil, err
		}
		if body.DisplayName != "" && body.DisplayName != provider.DisplayName {
			return nil, domain.InvalidField("display_name", "display_name cannot change")
		}
		spec, err := p.applyConfig(provider.ProviderIntegrationSpec, change)
		if err != nil {
			return nil, err
		}
		before := cmp.Or(provider.Config, &domain.ProviderConfig{})
		return domain.UpdateProviderIntegration{ID: spec.ID, Config: *spec.Config, Replaces: replaced(before.SecretRef, spec.Config.SecretRef)}, nil
	})
	if err != nil {
		return err
	}
	return p.reply(r, http.StatusOK, body.Environment.ID, r.Param("id"))
}

// validate tries the stored config, with the request's laid over it, and stores nothing.
func (p pim) validate(r *api.Request) error {
	body, change, err := p.read(r)
	if err != nil {
		return err
	}
	provider, err := p.find(r.State, body.Environment.ID, body.ID)
	if err != nil {
		return err
	}
	spec := provider.ProviderIntegrationSpec
	var secret sentSecret
	if change != nil {
		if spec, err = p.applyConfig(spec, change); err != nil {
			return err
		}
		secret = change.secret
	}
	if spec.Config == nil {
		return domain.InvalidField("config", "config is required, because the integration is a draft")
	}
	if err := spec.Config.Check(spec.Cloud); err != nil {
		return err
	}
	access := p.Providers.AccessWith(spec, secret.value)
	if secret.value == "" {
		if access, err = p.Providers.Access(r.Context(), spec); err != nil {
			return err
		}
	}
	if err := providers.Validate(r.Context(), spec, access); err != nil {
		return domain.InvalidField("config", "Tarn cannot sign in with this config: %v", err)
	}
	return r.Empty(http.StatusNoContent)
}

func (p pim) delete(r *api.Request) error {
	environment, err := p.queryEnvironment(r)
	if err != nil {
		return err
	}
	job, err := r.Submit(func(state *projections.State) (domain.Command, error) {
		_, err := p.find(state, environment, r.Param("id"))
		return domain.DeleteProviderIntegration{ID: r.Param("id")}, err
	})
	switch {
	case err != nil:
		return err
	case job.Contest != nil:
		return job.Contest
	case job.State == domain.JobFailed:
		return domain.Refuse(domain.Conflict, "%s", job.Error)
	}
	return r.Empty(http.StatusNoContent)
}

func (p pim) get(r *api.Request) error {
	environment, err := p.queryEnvironment(r)
	if err != nil {
		return err
	}
	return p.reply(r, http.StatusOK, environment, r.Param("id"))
}

func (p pim) list(r *api.Request) error {
	environment, err := p.queryEnvironment(r)
	if err != nil {
		return err
	}
	matches := func(filter, value string) bool {
		return r.Query(filter) == "" || strings.EqualFold(r.Query(filter), value)
	}
	var found []*domain.ProviderIntegration
	for provider := range projections.List[domain.ProviderIntegration](r.State, domain.KindProviderIntegration, "") {
		if p.shows(provider, environment) && matches("provider", string(provider.Cloud)) && matches("status", providerStatus(r.State, provider)) &&
			strings.Contains(strings.ToLower(provider.DisplayName), strings.ToLower(r.Query("display_name"))) {
			found = append(found, provider)
		}
	}
	page, err := Paginate(r, p.version, "IntegrationList", found,
		func(provider *domain.ProviderIntegration) string { return provider.ID },
		func(provider *domain.ProviderIntegration) ProviderReply { return p.render(r, provider) })
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, page)
}

func (p pim) reply(r *api.Request, status int, environment, id string) error {
	provider, err := p.find(r.State, environment, id)
	if err != nil {
		return err
	}
	return r.JSON(status, p.render(r, provider))
}

func providerStatus(state *projections.State, provider *domain.ProviderIntegration) string {
	switch {
	case provider.Config == nil:
		return "DRAFT"
	case state.Count(domain.UsersOf(provider.Ref())) > 0:
		return "ACTIVE"
	default:
		return "CREATED"
	}
}

func (p pim) render(r *api.Request, provider *domain.ProviderIntegration) ProviderReply {
	reply := ProviderReply{
		APIVersion: p.version, Kind: "Integration", ID: provider.ID, DisplayName: provider.DisplayName, Provider: provider.Cloud,
		Config: p.renderProviderConfig(provider), Usages: []string{}, Environment: EnvironmentReference(r, p.Clusters, provider.Environment),
	}
	if p.version == pimV2 {
		reply.Status = providerStatus(r.State, provider)
	}
	for user := range r.State.Find(domain.UsersOf(provider.Ref())) {
		ref, kind := user.Ref(), "catalog-integration"
		if ref.Kind == domain.KindTable {
			kind = "tableflow-topic"
		}
		reply.Usages = append(reply.Usages, CRN(p.Clusters, kind+"="+ref.Name))
	}
	return reply
}
