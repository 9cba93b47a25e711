package service

import (
	"context"

	"tarn/internal/api/icebergrest"
)

func init() { features = append(features, feature{serve: serveIcebergCatalog}) }

func serveIcebergCatalog(_ context.Context, a *API) error {
	catalog := &icebergrest.Catalog{Clusters: a.Clusters, Heads: a.Heads, OpenStorage: a.OpenStorage}
	a.Dialects = append(a.Dialects, catalog.Dialect())
	return nil
}
