package service

import (
	"context"

	"tarn/internal/api/native"
	"tarn/internal/console"
	"tarn/internal/lake/head"
)

func init() { features = append(features, feature{serve: serveConsole}) }

func serveConsole(ctx context.Context, a *API) error {
	heads, err := head.Open(ctx, a.JetStream, head.Config{Replicas: a.Flags.NATSReplicas})
	if err != nil {
		return err
	}
	reads := &console.Reads{Clusters: a.Clusters, Latest: a.Latest, Heads: heads, OpenStorage: a.OpenStorage}
	a.Dialects = append(a.Dialects, native.Dialect(console.PageRoutes()...), native.Dialect(reads.Routes()...))
	return nil
}
