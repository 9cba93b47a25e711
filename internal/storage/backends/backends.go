// Package backends opens a store of any kind by its URL. It links the cloud SDKs,
// so only wiring imports it; other packages take a storage.Opener.
package backends

import (
	"context"
	"fmt"
	"strings"

	"tarn/internal/storage"
	"tarn/internal/storage/azure"
	"tarn/internal/storage/s3"
)

// Open is the storage.Opener of every backend. It makes no request.
func Open(ctx context.Context, url string, access storage.Access) (storage.Store, error) {
	switch {
	case strings.HasPrefix(url, s3.Scheme):
		return s3.Open(ctx, url, access)
	case strings.HasPrefix(url, azure.Scheme):
		return azure.Open(ctx, url, access)
	case strings.Contains(url, "://") && !strings.HasPrefix(url, "file://"):
		return nil, fmt.Errorf("%w: %s is not a folder, nor an s3:// or abfss:// URL", storage.ErrMisconfigured, url)
	default:
		return storage.OpenFolder(ctx, url, access)
	}
}
