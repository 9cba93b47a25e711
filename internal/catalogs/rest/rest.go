// Package rest registers tables in an Iceberg REST catalog, such as Polaris or Lakekeeper.
package rest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"tarn/domain"
	"tarn/internal/catalogs"
	"tarn/internal/catalogs/oauth"
)

// Catalog is one warehouse of a REST catalog.
type Catalog struct {
	client    *oauth.Client
	base      string
	warehouse string
	// root is base and the prefix that the catalog asks for. Check sets it.
	root atomic.Pointer[string]
	// way is the way to move a pointer that the catalog is known to need.
	way atomic.Int32
}

// New makes no request. Call Check first.
func New(client *http.Client, config domain.CatalogConfig, secret string) *Catalog {
	base := baseURL(config.Endpoint)
	return &Catalog{base: base, warehouse: config.Warehouse, client: oauth.New(client, clientcredentials.Config{
		TokenURL: cmp.Or(config.TokenEndpoint, base+"/oauth/tokens"), AuthStyle: oauth2.AuthStyleInParams,
		ClientID: config.ClientID, ClientSecret: secret, Scopes: strings.Fields(config.OAuthScope),
	})}
}

// baseURL also takes an endpoint that ends in /v1, and a Snowflake account's bare address, as Confluent does.
func baseURL(endpoint string) string {
	endpoint = strings.TrimSuffix(strings.TrimRight(endpoint, "/"), "/v1")
	if strings.HasSuffix(endpoint, ".snowflakecomputing.com") {
		endpoint += "/polaris/api/catalog"
	}
	return endpoint + "/v1"
}

// Check implements catalogs.Catalog. It passes over a "uri" in the answer, since only an admin may give Tarn an address.
func (c *Catalog) Check(ctx context.Context) error {
	var config struct{ Defaults, Overrides map[string]string }
	if err := c.client.Do(ctx, http.MethodGet, c.base+"/config?warehouse="+url.QueryEscape(c.warehouse), nil, &config); err != nil {
		return err
	}
	if config.Defaults == nil && config.Overrides == nil {
		return catalogs.Refused(fmt.Errorf("%s/config does not answer as an Iceberg REST catalog", c.base))
	}
	root := strings.TrimSuffix(c.base+"/"+strings.Trim(cmp.Or(config.Overrides["prefix"], config.Defaults["prefix"]), "/"), "/")
	c.root.Store(&root)
	return nil
}

func (c *Catalog) namespaceURL(name domain.CatalogName) string {
	return *c.root.Load() + "/namespaces/" + url.PathEscape(name.Namespace)
}

func (c *Catalog) tableURL(name domain.CatalogName) string {
	return c.namespaceURL(name) + "/tables/" + url.PathEscape(name.Table)
}

var metadataURL = regexp.MustCompile(`[a-z0-9]+://.+?\.metadata\.json`)

// Find implements catalogs.Catalog.
func (c *Catalog) Find(ctx context.Context, name domain.CatalogName) (*catalogs.Listing, error) {
	var table struct {
		MetadataLocation string `json:"metadata-location"`
		Metadata         struct{ Location string }
	}
	err := c.client.Do(ctx, http.MethodGet, c.tableURL(name)+"?snapshots=refs", nil, &table)
	answer := oauth.Answer(err)
	// A catalog cannot load a table whose files were erased. Its complaint is then all that tells whose table it is.
	switch file := metadataURL.FindString(answer.Message); {
	case err == nil:
		return &catalogs.Listing{Location: table.Metadata.Location, Metadata: table.MetadataLocation}, nil
	case file != "":
		return &catalogs.Listing{Metadata: file, Unreadable: err}, nil
	case answer.Status == http.StatusNotFound:
		return nil, nil
	default:
		return nil, err
	}
}

// Drop implements catalogs.Catalog.
func (c *Catalog) Drop(ctx context.Context, name domain.CatalogName, found *catalogs.Listing) error {
	// Lakekeeper erases a table's files unless it is told not to.
	err := c.client.Do(ctx, http.MethodDelete, c.tableURL(name)+"?purgeRequested=false", nil, nil)
	switch {
	case oauth.Answer(err).Status == http.StatusNotFound:
		return nil
	case isExternal(err):
		return c.notify(ctx, "DROP", name, "", found.Metadata)
	default:
		return err
	}
}
