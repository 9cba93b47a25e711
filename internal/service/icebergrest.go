package service

import (
	"context"

	"tarn/internal/api/icebergrest"
	"tarn/internal/lake/head"
)

func init() { features = append(features, feature{serve: serveIcebergCatalog}) }

func serveIcebergCatalog(ctx context.Context, a *API) error {
	heads, err := head.Open(ctx, a.JetStream, head.Config{Replicas: a.Flags.NATSReplicas})
	if err != nil {
		return err
	}
	catalog := &icebergrest.Catalog{Clusters: a.Clusters, Heads: heads, OpenStorage: a.OpenStorage}
	a.Dialects = append(a.Dialects, catalog.Dialect())
	return nil
}
