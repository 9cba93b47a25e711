package service

import (
	"context"
	"fmt"
	"regexp"

	"tarn/internal/api/native"
	"tarn/internal/api/openmetadata"
	"tarn/internal/describe"
)

func init() { features = append(features, feature{serve: serveEntries, work: workOnEntries}) }

var releaseNumber = regexp.MustCompile(`^\d+\.\d+\.\d+`)

func serveEntries(_ context.Context, a *API) error {
	version := a.Settings.OpenMetadataVersion
	if !releaseNumber.MatchString(version) {
		return fmt.Errorf("--openmetadata-version must be a release such as 1.13.0, not %q", version)
	}
	file, err := a.Flags.Load()
	if err != nil {
		return err
	}
	config := openmetadata.Config{Projection: a.Projection, Log: a.Log, Vault: a.Vault, Services: describe.ClusterServices(file), Version: version}
	a.Dialects = append(a.Dialects, openmetadata.Dialect(config), native.Dialect(native.SearchRoute(a.Clusters)))
	return nil
}

func workOnEntries(_ context.Context, w *Worker) error {
	file, err := w.Flags.Load()
	if err != nil {
		return err
	}
	describe.Register(w.Jobs, w.Vault)
	syncers := map[string]*describe.Syncer{}
	for _, service := range describe.ClusterServices(file) {
		cluster, err := w.Clusters.Get(service.Cluster.ID)
		if err != nil {
			return err
		}
		syncers[cluster.ID] = describe.NewSyncer(service, cluster, w.Projection, w.Logger)
	}
	w.Tasks = append(w.Tasks, func(ctx context.Context) error {
		// Taken before the first passes, so that no topic falls between them and the following.
		after := w.Projection.Current().Sequence()
		tasks := []Task{func(ctx context.Context) error { return describe.FollowTopics(ctx, w.Log, after, syncers) }}
		for _, syncer := range syncers {
			tasks = append(tasks, func(ctx context.Context) error { return syncer.Run(ctx, w.Settings.DiscoveryInterval) })
		}
		return together(tasks...)(ctx)
	})
	return nil
}
