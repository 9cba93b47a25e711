// Package unity registers Delta tables in Unity Catalog, as external tables.
package unity

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"tarn/domain"
	"tarn/internal/catalogs"
	"tarn/internal/catalogs/oauth"
	"tarn/internal/lake/head"
)

const (
	apiPath = "/api/2.1/unity-catalog"
	// schemaProperty holds the id of the schema that a table was registered with.
	schemaProperty = "tarn.schema-id"
	replaceTimeout = 10 * time.Second
)

// Catalog is one catalog of a workspace.
type Catalog struct {
	client *oauth.Client
	api    string
	name   string
}

// New makes no request.
func New(client *http.Client, config domain.CatalogConfig, secret string) *Catalog {
	workspace := strings.TrimSuffix(strings.TrimRight(config.Endpoint, "/"), apiPath)
	return &Catalog{api: workspace + apiPath, name: config.Warehouse, client: oauth.New(client, clientcredentials.Config{
		TokenURL: cmp.Or(config.TokenEndpoint, workspace+"/oidc/v1/token"), AuthStyle: oauth2.AuthStyleInHeader,
		ClientID: config.ClientID, ClientSecret: secret, Scopes: []string{"all-apis"},
	})}
}

type table struct {
	Name       string            `json:"name"`
	Catalog    string            `json:"catalog_name"`
	Schema     string            `json:"schema_name"`
	Type       string            `json:"table_type"`
	Format     string            `json:"data_source_format"`
	Location   string            `json:"storage_location"`
	Columns    []tableColumn     `json:"columns"`
	Comment    string            `json:"comment,omitempty"`
	Properties map[string]string `json:"properties"`
}

func (c *Catalog) tableURL(name domain.CatalogName) string {
	return c.api + "/tables/" + url.PathEscape(c.name+"."+name.String())
}

func missing(err error) bool { return oauth.Answer(err).Status == http.StatusNotFound }

// Check implements catalogs.Catalog.
func (c *Catalog) Check(ctx context.Context) error {
	return c.client.Do(ctx, http.MethodGet, c.api+"/catalogs/"+url.PathEscape(c.name), nil, &struct{}{})
}

// Find implements catalogs.Catalog.
func (c *Catalog) Find(ctx context.Context, name domain.CatalogName) (*catalogs.Listing, error) {
	var found table
	switch err := c.client.Do(ctx, http.MethodGet, c.tableURL(name), nil, &found); {
	case missing(err):
		return nil, nil
	case err != nil:
		return nil, err
	case found.Type != "EXTERNAL" || found.Format != "DELTA":
		// Never Tarn's, wherever it is. To drop a managed table would erase its files.
		return &catalogs.Listing{}, nil
	}
	return &catalogs.Listing{Location: found.Location, Native: found}, nil
}

// Put implements catalogs.Catalog. Readers find new commits in the Delta log, so only new columns change anything.
func (c *Catalog) Put(ctx context.Context, name domain.CatalogName, found *catalogs.Listing, h head.Head) error {
	columns, err := columnsOf(h.Schema)
	if err != nil {
		return catalogs.Refused(err)
	}
	wanted := table{
		Name: name.Table, Catalog: c.name, Schema: name.Namespace, Type: "EXTERNAL", Format: "DELTA", Location: h.Location,
		Columns: columns, Properties: map[string]string{schemaProperty: strconv.Itoa(h.SchemaID)},
	}
	if found == nil {
		return c.create(ctx, wanted)
	}
	before, _ := found.Native.(table)
	// Databricks may have taken the new columns from the log already.
	if before.Properties[schemaProperty] == wanted.Properties[schemaProperty] || sameColumns(before.Columns, columns) {
		return nil
	}
	return c.replace(ctx, name, before, wanted)
}

// replace is the only way to change a table's columns that the API has.
func (c *Catalog) replace(ctx context.Context, name domain.CatalogName, before, wanted table) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Once begun this goes on through a shutdown, which would otherwise leave the table out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), replaceTimeout)
	defer cancel()
	if err := c.Drop(ctx, name, nil); err != nil {
		return fmt.Errorf("drop the table to give it its new columns: %w", err)
	}
	wanted.Comment = before.Comment
	return c.create(ctx, wanted)
}

func (c *Catalog) create(ctx context.Context, wanted table) error {
	if err := c.client.Do(ctx, http.MethodPost, c.api+"/tables", wanted, nil); !missing(err) {
		return err
	}
	err := c.client.Do(ctx, http.MethodPost, c.api+"/schemas", map[string]string{"name": wanted.Schema, "catalog_name": c.name}, nil)
	// The status of this one is 400 or 409, by the server's version.
	if err != nil && !strings.HasSuffix(oauth.Answer(err).Code, "ALREADY_EXISTS") {
		return err
	}
	return c.client.Do(ctx, http.MethodPost, c.api+"/tables", wanted, nil)
}

// Drop implements catalogs.Catalog.
func (c *Catalog) Drop(ctx context.Context, name domain.CatalogName, _ *catalogs.Listing) error {
	if err := c.client.Do(ctx, http.MethodDelete, c.tableURL(name), nil, nil); !missing(err) {
		return err
	}
	return nil
}
