package service

import (
	"context"
	"errors"
	"fmt"
	"path"

	"tarn/domain"
	"tarn/internal/api/tableflow"
	"tarn/internal/kafka"
	"tarn/internal/storage"
	"tarn/internal/storage/backends"
)

// OpenStorage opens a table's folder.
func (c *Core) OpenStorage(ctx context.Context, location domain.TableStorage) (storage.Store, error) {
	return c.Providers.OpenStorage(ctx, location)
}

// storageLocator returns what gives a new table's storage its path and region.
func (c *Core) storageLocator(ctx context.Context) (tableflow.Locator, error) {
	if c.Flags.Warehouse == "" {
		return nil, errors.New("--warehouse is required")
	}
	warehouse, err := backends.Open(ctx, c.Flags.Warehouse, storage.Access{})
	if err != nil {
		return nil, fmt.Errorf("--warehouse: %w", err)
	}
	return func(ctx context.Context, state domain.State, cluster *kafka.Cluster, tableID string, location domain.TableStorage) (domain.TableStorage, error) {
		folder := path.Join(c.Clusters.Organization, cluster.Environment, cluster.ID, tableID)
		if location.Kind == domain.ManagedStorage {
			location.Path = warehouse.URL(folder)
			return location, nil
		}
		provider, err := tableflow.ProviderIn(state, cluster, "storage/provider_integration_id", location.ProviderIntegration)
		if err != nil {
			return location, err
		}
		return c.Providers.Locate(ctx, provider, location, folder)
	}, nil
}
