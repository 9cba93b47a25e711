// Package icebergrest serves Tarn's tables as a read-only Iceberg REST catalog.
// There is one catalog per environment; its namespaces are clusters, and its tables topics.
package icebergrest

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
	"tarn/internal/lake/head"
	"tarn/internal/storage"
)

const (
	basePath      = "/iceberg/catalog/organizations/:organization/environments/:environment/v1"
	namespacePath = "/namespaces/:namespace"
	tablePath     = namespacePath + "/tables/:table"
)

// Catalog answers from the projection and the tables' heads.
type Catalog struct {
	Clusters    *kafka.Clusters
	Heads       *head.Store
	OpenStorage func(context.Context, domain.TableStorage) (storage.Store, error)
}

// Dialect returns the catalog's routes.
func (c *Catalog) Dialect() api.Dialect {
	paging := []string{"pageToken", "pageSize"}
	routes := []api.Route{
		{
			Method: http.MethodGet, Path: "/namespaces", Handle: c.listNamespaces,
			Summary: "List the clusters, as Iceberg namespaces", Query: append([]string{"parent"}, paging...), Reply: namespaceList{},
		},
		{Method: http.MethodGet, Path: namespacePath, Handle: c.loadNamespace, Summary: "Get a namespace", Reply: namespaceReply{}},
		{
			Method: http.MethodHead, Path: namespacePath, Handle: c.namespaceExists,
			Summary: "Check that a namespace exists", Status: http.StatusNoContent,
		},
		{
			Method: http.MethodGet, Path: namespacePath + "/tables", Handle: c.listTables,
			Summary: "List a cluster's Iceberg tables", Query: paging, Reply: tableList{},
		},
		{
			Method: http.MethodGet, Path: tablePath, Handle: c.loadTable,
			Summary: "Load a table's Iceberg metadata", Query: []string{"snapshots"}, Reply: tableReply{},
		},
		{Method: http.MethodHead, Path: tablePath, Handle: c.tableExists, Summary: "Check that a table exists", Status: http.StatusNoContent},
		{
			Method: http.MethodGet, Path: tablePath + "/credentials", Handle: c.loadCredentials,
			Summary: "List a table's vended storage credentials, of which there are none", Reply: credentialList{},
		},
	}
	settings := configReply{Defaults: map[string]string{}, Overrides: map[string]string{}, Endpoints: endpoints(routes)}
	routes = append(routes,
		api.Route{
			Method: http.MethodGet, Path: "/config", Summary: "Get the Iceberg catalog's settings", Reply: configReply{},
			Handle: func(r *api.Request) error { return r.JSON(http.StatusOK, settings) },
		},
		api.Route{
			Method: http.MethodPost, Path: tablePath + "/metrics", Need: api.Read, Handle: c.tableExists,
			Summary: "Take a scan report from a client that sends one unasked, and drop it", Status: http.StatusNoContent,
		})
	for i := range routes {
		routes[i].Path, routes[i].Handle = basePath+routes[i].Path, c.inEnvironment(routes[i].Handle)
	}
	return api.Dialect{Name: "iceberg", Fail: fail, Routes: append(routes, api.Route{
		Method: http.MethodPost, Path: basePath + tokenPath, Need: api.Public, Handle: issueToken,
		Summary: "Exchange an API key for a token of the Iceberg catalog", Reply: tokenReply{},
	})}
}

type configReply struct {
	Defaults  map[string]string `json:"defaults"`
	Overrides map[string]string `json:"overrides"`
	// Endpoints tells clients what not to try, such as writes and views.
	Endpoints []string `json:"endpoints"`
}

// endpoints spells routes as the specification does.
func endpoints(routes []api.Route) []string {
	parameters := strings.NewReplacer(":namespace", "{namespace}", ":table", "{table}")
	names := make([]string, len(routes))
	for i, route := range routes {
		names[i] = route.Method + " /v1/{prefix}" + parameters.Replace(route.Path)
	}
	return names
}

func (c *Catalog) inEnvironment(handle func(*api.Request) error) func(*api.Request) error {
	return func(r *api.Request) error {
		organization, environment := r.Param("organization"), r.Param("environment")
		inIt := func(cluster *kafka.Cluster) bool { return cluster.Environment == environment }
		if organization != c.Clusters.Organization || !slices.ContainsFunc(c.Clusters.All, inIt) {
			return notFound(noSuchWarehouse, "there is no environment %q in organization %q", environment, organization)
		}
		return handle(r)
	}
}
