package service

import (
	"context"

	"tarn/internal/tables"
)

func init() { features = append(features, feature{work: workOnTables}) }

func workOnTables(_ context.Context, w *Worker) error {
	supervisor, err := tables.New(tables.Config{
		JetStream: w.JetStream, Replicas: w.Flags.NATSReplicas, Projection: w.Projection, Feed: w.Feed, Heads: w.Heads,
		Clusters: w.Clusters.All, Storage: w.OpenStorage, Logger: w.Logger,
		CommitInterval: w.Settings.CommitInterval, Memory: w.Settings.MemoryMiB << 20,
		ScratchDir: w.Settings.ScratchDir, SweepGrace: w.Settings.SweepGrace,
	})
	if err != nil {
		return err
	}
	supervisor.HandleJobs(w.Jobs)
	w.Tasks = append(w.Tasks, supervisor.Run)
	return w.Metrics.Register(supervisor)
}
