package service

import (
	"context"

	"tarn/internal/api/tableflow"
)

func init() { features = append(features, feature{serve: serveTableflow}) }

func serveTableflow(ctx context.Context, a *API) error {
	locate, err := a.storageLocator(ctx)
	if err != nil {
		return err
	}
	tables := &tableflow.Tables{Clusters: a.Clusters, Latest: a.Latest, Log: a.Log, Heads: a.Heads, Locate: locate}
	a.Dialects = append(a.Dialects, tableflow.Dialect(tables.Routes()...))
	return nil
}
