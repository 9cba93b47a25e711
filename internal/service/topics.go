package service

import (
	"context"

	"tarn/internal/api/streamkap"
	"tarn/internal/topics"
)

func init() { features = append(features, feature{serve: serveTopics, work: workOnTopics}) }

func serveTopics(_ context.Context, a *API) error {
	a.Dialects = append(a.Dialects, streamkap.Dialect(a.Clusters))
	return nil
}

func workOnTopics(_ context.Context, w *Worker) error {
	topics.Register(w.Jobs, w.Clusters)
	return nil
}
