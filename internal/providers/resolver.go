// Package providers turns provider integrations into access to users' own clouds.
package providers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	lru "github.com/hashicorp/golang-lru/v2"

	"tarn/domain"
	"tarn/internal/outbound"
	"tarn/internal/secrets"
	"tarn/internal/storage"
	"tarn/projections"
)

// openStores is how many tables' folders keep their connections and their role's keys between uses.
const openStores = 4096

// Resolver is shared by all of a process.
type Resolver struct {
	// Hosts confines every call to an address that came through the API.
	Hosts outbound.Hosts

	projection *projections.Projection
	vault      *secrets.Vault
	client     *http.Client
	open       storage.Opener
	stores     *lru.Cache[domain.TableStorage, storage.Store]
}

// NewResolver returns a resolver whose stores come from open.
func NewResolver(projection *projections.Projection, vault *secrets.Vault, hosts outbound.Hosts, open storage.Opener) *Resolver {
	stores, _ := lru.New[domain.TableStorage, storage.Store](openStores) // fails only for a size below 1
	return &Resolver{
		Hosts: hosts, projection: projection, vault: vault, client: hosts.Client(storage.ErrMisconfigured), open: open, stores: stores,
	}
}

// Find returns a provider integration that has its config, also while it is being deleted.
func (r *Resolver) Find(id string) (*domain.ProviderIntegration, error) {
	found := domain.Get[domain.ProviderIntegration](r.projection.Current(), domain.ProviderIntegrationRef(id))
	if found == nil || found.Config == nil {
		return nil, fmt.Errorf("%w: provider integration %s is gone", storage.ErrMisconfigured, id)
	}
	return found, nil
}

// Access opens an integration's secret, and returns all that a client needs to sign in.
func (r *Resolver) Access(ctx context.Context, spec domain.ProviderIntegrationSpec) (storage.Access, error) {
	if spec.Config.SecretRef == "" {
		return r.AccessWith(spec, ""), nil
	}
	secret, err := r.vault.Open(ctx, spec.Config.SecretRef)
	// ErrErased passes for an outage: it means that this process has yet to hear of the secret's successor.
	if errors.Is(err, secrets.ErrUnreadable) {
		err = fmt.Errorf("%w: %w", storage.ErrMisconfigured, err)
	}
	if err != nil {
		return storage.Access{}, fmt.Errorf("provider integration %s: %w", spec.ID, err)
	}
	return r.AccessWith(spec, string(secret)), nil
}

// AccessWith is Access for a secret that is at hand.
func (r *Resolver) AccessWith(spec domain.ProviderIntegrationSpec, secret string) storage.Access {
	config := spec.Config
	access := storage.Access{Endpoint: config.Endpoint, HTTPClient: r.client}
	switch {
	case spec.Cloud == domain.AWS:
		access.Region, access.RoleARN, access.ExternalID = config.Region, config.RoleARN, spec.ExternalID
		access.AccessKeyID, access.SecretAccessKey = config.AccessKeyID, secret
	case config.ClientID == "" && secret != "":
		access.AccountKey = secret
	default:
		access.TenantID, access.ClientID, access.ClientSecret = config.TenantID, config.ClientID, secret
	}
	return access
}

// OpenStorage opens a table's folder. The store follows later changes to its provider integration.
func (r *Resolver) OpenStorage(ctx context.Context, where domain.TableStorage) (storage.Store, error) {
	if store, known := r.stores.Get(where); known {
		return store, nil
	}
	store, err := r.newStore(ctx, where)
	if err != nil {
		return nil, err
	}
	r.stores.Add(where, store)
	return store, nil
}

func (r *Resolver) newStore(ctx context.Context, where domain.TableStorage) (storage.Store, error) {
	if where.ProviderIntegration == "" {
		return r.open(ctx, where.Path, storage.Access{})
	}
	store := &followingStore{resolver: r, where: where}
	_, err := store.current(ctx)
	return store, err
}

// Locate fills in the path and the region of a new table in a user's bucket. A bucket
// that cannot be reached is no error here, because the table's own status will say so.
func (r *Resolver) Locate(ctx context.Context, provider *domain.ProviderIntegration, where domain.TableStorage, folder string) (domain.TableStorage, error) {
	if where.Kind == domain.AzureStorage {
		where.Path = fmt.Sprintf("abfss://%s@%s.dfs.core.windows.net/%s", where.Bucket, where.Account, folder)
		where.Region = provider.Config.Region
		return where, nil
	}
	access, err := r.Access(ctx, provider.ProviderIntegrationSpec)
	if err != nil {
		return where, err
	}
	where.Path = fmt.Sprintf("s3://%s/%s", where.Bucket, folder)
	where.Region = cmp.Or(bucketRegion(ctx, access, where.Bucket), access.Region, DefaultRegion(ctx))
	return where, nil
}
