package service

import (
	"context"

	"tarn/internal/api/kafkarest"
	"tarn/internal/api/streamkap"
	"tarn/internal/topics"
)

func init() { features = append(features, feature{serve: serveTopics, work: workOnTopics}) }

func serveTopics(_ context.Context, a *API) error {
	a.Dialects = append(a.Dialects, streamkap.Dialect(a.Clusters, a.Latest), kafkarest.Dialect(a.Clusters))
	return nil
}

func workOnTopics(_ context.Context, w *Worker) error {
	topics.Register(w.Jobs, w.Clusters)
	for _, cluster := range w.Clusters.All {
		discovery := &topics.Discovery{Cluster: cluster, Projection: w.Projection, Logger: w.Logger}
		w.Tasks = append(w.Tasks, func(ctx context.Context) error { return discovery.Run(ctx, w.Settings.DiscoveryInterval) })
	}
	return nil
}
