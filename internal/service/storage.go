package service

import (
	"context"
	"errors"
	"fmt"
	"path"

	"tarn/domain"
	"tarn/internal/kafka"
	"tarn/internal/storage"
	"tarn/internal/storage/backends"
)

// OpenStorage opens a table's folder.
func (c *Core) OpenStorage(ctx context.Context, location domain.TableStorage) (storage.Store, error) {
	return backends.Open(ctx, location.Path, storage.Access{})
}

// storageLocator returns what gives a new table's storage its path.
func (c *Core) storageLocator(ctx context.Context) (func(context.Context, domain.State, *kafka.Cluster, string, domain.TableStorage) (domain.TableStorage, error), error) {
	if c.Flags.Warehouse == "" {
		return nil, errors.New("--warehouse is required")
	}
	warehouse, err := backends.Open(ctx, c.Flags.Warehouse, storage.Access{})
	if err != nil {
		return nil, fmt.Errorf("--warehouse: %w", err)
	}
	return func(_ context.Context, _ domain.State, cluster *kafka.Cluster, tableID string, location domain.TableStorage) (domain.TableStorage, error) {
		if location.Kind != domain.ManagedStorage {
			return location, domain.InvalidField("storage/kind", "only Managed storage is supported")
		}
		location.Path = warehouse.URL(path.Join(c.Clusters.Organization, cluster.Environment, cluster.ID, tableID))
		return location, nil
	}, nil
}
