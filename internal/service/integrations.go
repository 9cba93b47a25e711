package service

import (
	"context"
	"fmt"
	"os"

	"tarn/domain"
	"tarn/internal/api/tableflow"
	"tarn/internal/awsconfig"
	"tarn/internal/catalogs"
	"tarn/internal/catalogs/glue"
	"tarn/internal/catalogs/rest"
	"tarn/internal/catalogs/unity"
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
	sync := catalogs.New(catalogs.Config{
		JetStream: w.JetStream, Replicas: w.Flags.NATSReplicas, Projection: w.Projection, Feed: w.Feed, Vault: w.Vault, Heads: w.Heads,
		Storage: w.OpenStorage, Connect: w.catalogConnector(), Logger: w.Logger, CommitInterval: w.Settings.CommitInterval,
	})
	sync.HandleJobs(w.Jobs)
	w.Providers.HandleJobs(w.Jobs)
	w.Tasks = append(w.Tasks, sync.Run)
	return w.Metrics.Register(sync)
}

func (c *Core) catalogConnector() func(context.Context, *domain.CatalogIntegration) (catalogs.Catalog, error) {
	client := c.Providers.Hosts.Client(catalogs.ErrRefused)
	return func(ctx context.Context, integration *domain.CatalogIntegration) (catalogs.Catalog, error) {
		config := integration.Spec.Config
		if config.Kind == domain.GlueCatalog {
			return c.connectGlue(ctx, integration)
		}
		secret, err := c.Vault.Open(ctx, config.SecretRef)
		switch {
		case err != nil:
			return nil, fmt.Errorf("open the client secret: %w", err)
		case config.Kind == domain.UnityCatalog:
			return unity.New(client, config, string(secret)), nil
		default:
			return rest.New(client, config, string(secret)), nil
		}
	}
}

func (c *Core) connectGlue(ctx context.Context, integration *domain.CatalogIntegration) (catalogs.Catalog, error) {
	provider, err := c.Providers.Find(integration.Spec.Config.ProviderIntegration)
	if err != nil {
		return nil, err
	}
	access, err := c.Providers.Access(ctx, provider.ProviderIntegrationSpec)
	if err != nil {
		return nil, err
	}
	settings, err := awsconfig.Load(ctx, access)
	if err != nil {
		return nil, err
	}
	return glue.New(settings, integration.Namespace()), nil
}
