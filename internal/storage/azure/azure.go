// Package azure is the storage backend for Azure Data Lake Storage and Blob Storage.
package azure

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"

	"tarn/internal/storage"
	"tarn/internal/storage/bucket"
)

// Scheme starts the URLs of this backend.
const Scheme = "abfss://"

var urlParts = regexp.MustCompile(`^(abfss://([a-z0-9-]+)@([a-z0-9]+)\.dfs\.(core\.[a-z.]+))(/.*)?$`)

type service struct {
	client *container.Client
	// hostIsAccount says that the host name exists only if the storage account does.
	hostIsAccount bool
}

// Open is the storage.Opener of abfss://container@account.dfs.core.windows.net/prefix. It makes no request.
// An Endpoint is the account's Blob service, such as http://127.0.0.1:10000/devstoreaccount1 for Azurite.
func Open(_ context.Context, url string, access storage.Access) (storage.Store, error) {
	parts := urlParts.FindStringSubmatch(url)
	if parts == nil {
		return nil, fmt.Errorf("%w: %s is not of the form abfss://container@account.dfs.core.windows.net/prefix", storage.ErrMisconfigured, url)
	}
	containerURL, name, account, cloud, prefix := parts[1], parts[2], parts[3], parts[4], parts[5]
	endpoint := cmp.Or(strings.TrimSuffix(access.Endpoint, "/"), "https://"+account+".blob."+cloud)
	client, err := newClient(endpoint+"/"+name, account, access)
	if err != nil {
		return nil, fmt.Errorf("%w: Azure credentials: %w", storage.ErrMisconfigured, err)
	}
	store, err := bucket.New(&service{client: client, hostIsAccount: access.Endpoint == ""}, containerURL, prefix)
	if err != nil {
		return nil, err
	}
	return store, nil
}

func newClient(url, account string, access storage.Access) (*container.Client, error) {
	options := &container.ClientOptions{}
	if access.HTTPClient != nil {
		options.Transport = access.HTTPClient
	}
	if access.AccountKey != "" {
		key, err := container.NewSharedKeyCredential(account, access.AccountKey)
		if err != nil {
			return nil, err
		}
		return container.NewClientWithSharedKeyCredential(url, key, options)
	}
	var identity azcore.TokenCredential
	var err error
	if access.ClientSecret != "" {
		identity, err = azidentity.NewClientSecretCredential(access.TenantID, access.ClientID, access.ClientSecret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options.ClientOptions})
	} else {
		identity, err = azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{TenantID: access.TenantID})
	}
	if err != nil {
		return nil, err
	}
	return container.NewClient(url, identity, options)
}

func body(data []byte) io.ReadSeekCloser { return streaming.NopCloser(bytes.NewReader(data)) }

func (s *service) Put(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	var options blockblob.UploadOptions
	if ifAbsent {
		options.AccessConditions = &blob.AccessConditions{ModifiedAccessConditions: &blob.ModifiedAccessConditions{IfNoneMatch: new(azcore.ETagAny)}}
	}
	_, err := s.client.NewBlockBlobClient(key).Upload(ctx, body(data), &options)
	return s.classify(err)
}

func (s *service) Read(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	var options blob.DownloadStreamOptions
	if length != bucket.Whole {
		options.Range = blob.HTTPRange{Offset: offset, Count: length}
	}
	download, err := s.client.NewBlobClient(key).DownloadStream(ctx, &options)
	return download.Body, s.classify(err)
}

func (s *service) Size(ctx context.Context, key string) (int64, error) {
	properties, err := s.client.NewBlobClient(key).GetProperties(ctx, nil)
	return valueOf(properties.ContentLength), s.classify(err)
}

func (s *service) List(ctx context.Context, prefix, token string) ([]storage.Object, string, error) {
	options := container.ListBlobsFlatOptions{Prefix: &prefix, Include: container.ListBlobsInclude{Metadata: true}}
	if token != "" {
		options.Marker = &token
	}
	listed, err := s.client.NewListBlobsFlatPager(&options).NextPage(ctx)
	if err != nil {
		return nil, "", s.classify(err)
	}
	var page []storage.Object
	for _, item := range valueOf(listed.Segment).BlobItems {
		// An account with a hierarchical namespace lists its folders too.
		if properties := valueOf(item.Properties); valueOf(item.Metadata["hdi_isfolder"]) != "true" {
			page = append(page, storage.Object{Name: valueOf(item.Name), Size: valueOf(properties.ContentLength), Modified: valueOf(properties.LastModified)})
		}
	}
	return page, valueOf(listed.NextMarker), nil
}

func (s *service) Delete(ctx context.Context, key string) error {
	_, err := s.client.NewBlobClient(key).Delete(ctx, nil)
	return s.classify(err)
}

func valueOf[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

// blocks is a blob being uploaded. Its block ids are its own, so two writers of one name cannot mix.
type blocks struct {
	*service
	blob *blockblob.Client
	id   string
}

func (s *service) Begin(_ context.Context, key string) (bucket.Parts, error) {
	return &blocks{service: s, blob: s.client.NewBlockBlobClient(key), id: rand.Text()}, nil
}

// blockID has a fixed length, as Azure requires.
func (b *blocks) blockID(number int) string {
	return base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%s-%06d", b.id, number))
}

func (b *blocks) Put(ctx context.Context, number int, data []byte) error {
	_, err := b.blob.StageBlock(ctx, b.blockID(number), body(data), nil)
	return b.classify(err)
}

func (b *blocks) Commit(ctx context.Context, parts int) error {
	ids := make([]string, parts)
	for i := range ids {
		ids[i] = b.blockID(i + 1)
	}
	_, err := b.blob.CommitBlockList(ctx, ids, nil)
	return b.classify(err)
}

// Abort has nothing to send: Azure drops uncommitted blocks by itself after a week.
func (*blocks) Abort(context.Context) error { return nil }
