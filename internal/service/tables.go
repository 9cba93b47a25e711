package service

import (
	"context"
	"errors"
	"fmt"

	"tarn/internal/storage"
	"tarn/internal/storage/backends"
	"tarn/internal/tables"
)

func init() { features = append(features, feature{work: workOnTables}) }

func workOnTables(ctx context.Context, w *Worker) error {
	if w.Flags.Warehouse == "" {
		return errors.New("--warehouse is required")
	}
	warehouse, err := backends.Open(ctx, w.Flags.Warehouse, storage.Access{})
	if err != nil {
		return fmt.Errorf("--warehouse: %w", err)
	}
	supervisor, err := tables.New(tables.Config{
		JetStream: w.JetStream, Replicas: w.Flags.NATSReplicas, Projection: w.Projection, Feed: w.Feed, Heads: w.Heads,
		Clusters: w.Clusters.All, Warehouse: warehouse, Storage: w.OpenStorage, Logger: w.Logger,
		CommitInterval: w.Settings.CommitInterval, Memory: w.Settings.MemoryMiB << 20,
		ScratchDir: w.Settings.ScratchDir, SweepGrace: w.Settings.SweepGrace,
	})
	if err != nil {
		return err
	}
	w.hasWarehouse = supervisor.HasWarehouse
	supervisor.HandleJobs(w.Jobs)
	w.Tasks = append(w.Tasks, supervisor.Run)
	return w.Metrics.Register(supervisor)
}
