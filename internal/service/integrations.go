package service

import (
	"context"
	"os"

	"tarn/internal/api/tableflow"
	"tarn/internal/providers"
)

func init() { features = append(features, feature{serve: serveIntegrations, work: workOnIntegrations}) }

func serveIntegrations(ctx context.Context, a *API) error {
	integrations := &tableflow.Integrations{
		Clusters: a.Clusters, Latest: a.Latest, Vault: a.Vault, Providers: a.Providers,
		AWSPrincipal: a.Settings.AWSPrincipal, AzureClientID: os.Getenv("AZURE_CLIENT_ID"), DefaultRegion: providers.DefaultRegion(ctx),
	}
	a.Dialects = append(a.Dialects, tableflow.Dialect(integrations.Routes()...))
	return nil
}

func workOnIntegrations(_ context.Context, w *Worker) error {
	w.Providers.HandleJobs(w.Jobs)
	return nil
}
