// Package backends opens a store of any kind by its URL. It links the cloud SDKs,
// so only wiring imports it; other packages take a storage.Opener.
package backends

import (
	"context"

	"tarn/internal/storage"
)

// Open is the storage.Opener of every backend.
func Open(ctx context.Context, url string, access storage.Access) (storage.Store, error) {
	return storage.OpenFolder(ctx, url, access)
}
