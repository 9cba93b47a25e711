// Package openmetadata serves the catalog in the shape of OpenMetadata's API.
package openmetadata

import (
	"errors"
	"net/http"
	"strings"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/api"
	"tarn/internal/describe"
	"tarn/internal/secrets"
	"tarn/projections"
)

// basePath starts links. The same routes are also served under /v1.
const basePath = "/api/v1"

// Config is what the routes need.
type Config struct {
	Projection *projections.Projection
	Log        *events.Log
	Vault      *secrets.Vault
	Services   []describe.ClusterService
	// Version is the release of OpenMetadata that the API says it is.
	Version string
}

// Dialect returns the API.
func Dialect(config Config) api.Dialect {
	routes := systemRoutes(config.Version)
	for _, c := range collections {
		routes = append(routes, handler{config, c}.routes()...)
	}
	dialect := api.Dialect{Name: "openmetadata", Fail: fail}
	for _, base := range []string{basePath, "/v1"} {
		for _, route := range routes {
			route.Path = base + route.Path
			dialect.Routes = append(dialect.Routes, route)
		}
	}
	return dialect
}

// handler serves one collection.
type handler struct {
	Config
	*collection
}

func (h handler) routes() []api.Route {
	one, read, remove := "a "+h.noun, []string{"fields", "include"}, []string{"hardDelete", "recursive"}
	list := []string{"fields", "include", "limit", "before", "after"}
	if h.parentParameter != "" {
		list = append(list, h.parentParameter)
	}
	routes := []api.Route{
		{Method: http.MethodPost, Handle: h.create, Summary: "Make " + one, Body: EntityRequest{}, Reply: EntityReply{}, Status: http.StatusCreated},
		{Method: http.MethodPut, Handle: h.put, Summary: "Make or update " + one, Query: []string{"overrideMetadata"}, Body: EntityRequest{}, Reply: EntityReply{}},
		{Method: http.MethodGet, Handle: h.list, Summary: "List each " + h.noun, Query: list, Reply: ListReply{}},
		{Method: http.MethodPut, Path: "/restore", Handle: h.restore, Summary: "Restore " + one, Body: RestoreRequest{}, Reply: EntityReply{}},
		{Method: http.MethodGet, Path: "/:id/versions", Handle: h.versions, Summary: "List the versions of " + one, Reply: HistoryReply{}},
		{Method: http.MethodGet, Path: "/:id/versions/:version", Handle: h.version, Summary: "Get a version of " + one, Reply: EntityReply{}},
		{
			Method: http.MethodPut, Path: "/bulk", Handle: h.bulk, MaxBody: maxBulkBytes, Summary: "Make or update more than one " + h.noun,
			Query: []string{"async", "overrideMetadata"}, Body: []EntityRequest{}, Reply: BulkReply{},
		},
	}
	for _, by := range []struct{ path, words string }{{"/:id", " by id"}, {"/name/:fqn", " by name"}} {
		routes = append(routes,
			api.Route{Method: http.MethodGet, Path: by.path, Handle: h.get, Summary: "Get " + one + by.words, Query: read, Reply: EntityReply{}},
			api.Route{Method: http.MethodPatch, Path: by.path, Handle: h.patch, Summary: "Patch " + one + by.words, Body: []PatchOperation{}, Reply: EntityReply{}},
			api.Route{Method: http.MethodDelete, Path: by.path, Handle: h.delete, Summary: "Delete " + one + by.words, Query: remove, Reply: EntityReply{}})
	}
	if h.collection == topics {
		routes = append(routes, h.entryRoutes()...)
	}
	for i, route := range routes {
		routes[i].Path, routes[i].Handle = h.path+route.Path, h.withClusterServices(route.Handle)
	}
	return routes
}

func (h handler) entryRoutes() []api.Route {
	return []api.Route{
		{Method: http.MethodGet, Path: "/:id/sampleData", Handle: h.getSamples, Summary: "Get a topic's entry with its sample messages", Reply: EntityReply{}},
		{Method: http.MethodPut, Path: "/:id/sampleData", Handle: h.putSamples, Summary: "Set a topic's sample messages", Body: SampleData{}, Reply: EntityReply{}},
		{
			Method: http.MethodDelete, Path: "/deleteStale", Handle: h.deleteStale, MaxBody: maxBulkBytes,
			Summary: "Delete the entries of a service that a connector has not seen", Body: StaleRequest{}, Reply: BulkReply{},
		},
	}
}

// withClusterServices keeps a request that comes before any worker has run from missing a cluster's service, or taking its name.
func (c Config) withClusterServices(handle func(*api.Request) error) func(*api.Request) error {
	return func(r *api.Request) error {
		for _, service := range c.Services {
			state, err := service.Ensure(r.Context(), c.Projection, r.State)
			if err != nil {
				return err
			}
			r.State = state
		}
		return handle(r)
	}
}

// Failure is the body of a refusal.
type Failure struct {
	Code      int    `json:"code"`
	ErrorType string `json:"errorType"`
	Message   string `json:"message"`
}

func failureOf(problem *api.Problem) Failure {
	failure := Failure{Code: problem.Status, Message: problem.Detail}
	if failure.Code == http.StatusUnprocessableEntity {
		failure.Code = http.StatusBadRequest
	}
	switch refusal, _ := errors.AsType[*domain.Error](problem.Cause); {
	case failure.Code == http.StatusNotFound:
		failure.ErrorType = "ENTITY_NOT_FOUND"
	case refusal != nil && refusal.Reason == domain.AlreadyExists:
		failure.ErrorType = "ENTITY_ALREADY_EXISTS"
	default:
		failure.ErrorType = strings.ReplaceAll(strings.ToUpper(http.StatusText(failure.Code)), " ", "_")
	}
	return failure
}

func fail(r *api.Request, problem *api.Problem) {
	failure := failureOf(problem)
	_ = r.JSON(failure.Code, failure)
}
