package rest

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"tarn/domain"
	"tarn/internal/catalogs"
	"tarn/internal/catalogs/oauth"
	"tarn/internal/lake/head"
)

// The ways to point a registered table at another metadata file, best first.
const (
	byOverwriting int32 = iota
	// byNotifying is for Polaris's external catalogs, which take no other change.
	byNotifying
	// byReplacing drops the table and registers it again, so a reader may miss it for a moment.
	byReplacing
)

const replaceTimeout = 10 * time.Second

// Put implements catalogs.Catalog.
func (c *Catalog) Put(ctx context.Context, name domain.CatalogName, found *catalogs.Listing, h head.Head) error {
	var err error
	switch way := c.way.Load(); {
	case way == byNotifying && found == nil:
		return c.notify(ctx, "CREATE", name, h.UUID, h.Metadata)
	case way == byNotifying:
		return c.notify(ctx, "UPDATE", name, h.UUID, h.Metadata)
	case found == nil:
		err = c.create(ctx, name, h)
	case way == byOverwriting:
		err = c.register(ctx, name, h, true)
	default:
		return c.replace(ctx, name, found, h)
	}
	switch {
	case isExternal(err):
		c.way.Store(byNotifying)
	case found != nil && cannotOverwrite(err):
		c.way.Store(byReplacing)
	default:
		return err
	}
	return c.Put(ctx, name, found, h)
}

// isExternal knows the refusals of Polaris's external catalogs, which differ from others only in their words.
func isExternal(err error) bool {
	answer := oauth.Answer(err)
	return answer.Status == http.StatusBadRequest &&
		(strings.Contains(answer.Message, "external catalog") || strings.Contains(answer.Message, "internal Polaris catalog"))
}

// cannotOverwrite is true of a catalog that refuses the field, and of one that passes over it and so finds the name taken.
func cannotOverwrite(err error) bool {
	switch answer := oauth.Answer(err); answer.Status {
	case http.StatusNotAcceptable, http.StatusNotImplemented:
		return true
	case http.StatusConflict:
		return strings.Contains(answer.Code, "AlreadyExists")
	case http.StatusBadRequest, http.StatusUnprocessableEntity:
		return strings.Contains(strings.ToLower(answer.Message), "overwrit")
	default:
		return false
	}
}

func (c *Catalog) register(ctx context.Context, name domain.CatalogName, h head.Head, overwrite bool) error {
	request := map[string]any{"name": name.Table, "metadata-location": h.Metadata}
	if overwrite {
		request["overwrite"] = true
	}
	return c.client.Do(ctx, http.MethodPost, c.namespaceURL(name)+"/register", request, nil)
}

// create looks the namespace up first, because some catalogs would register a table in one that they do not list.
func (c *Catalog) create(ctx context.Context, name domain.CatalogName, h head.Head) error {
	if err := c.client.Do(ctx, http.MethodGet, c.namespaceURL(name), nil, nil); oauth.Answer(err).Status == http.StatusNotFound {
		request := map[string]any{"namespace": []string{name.Namespace}, "properties": map[string]string{}}
		err := c.client.Do(ctx, http.MethodPost, *c.root.Load()+"/namespaces", request, nil)
		if err != nil && oauth.Answer(err).Status != http.StatusConflict {
			return err
		}
	}
	return c.register(ctx, name, h, false)
}

func (c *Catalog) replace(ctx context.Context, name domain.CatalogName, found *catalogs.Listing, h head.Head) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Once begun this goes on through a shutdown, which would otherwise leave the table out.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), replaceTimeout)
	defer cancel()
	if err := c.Drop(ctx, name, found); err != nil {
		return fmt.Errorf("the catalog cannot overwrite a table, so Tarn must drop it first: %w", err)
	}
	return c.register(ctx, name, h, false)
}

// notify makes a missing namespace too. Polaris refuses a notification that is not later than the table's last.
func (c *Catalog) notify(ctx context.Context, kind string, name domain.CatalogName, uuid, metadata string) error {
	return c.client.Do(ctx, http.MethodPost, c.tableURL(name)+"/notifications", map[string]any{
		"notification-type": kind,
		"payload":           map[string]any{"table-name": name.Table, "table-uuid": uuid, "metadata-location": metadata, "timestamp": time.Now().UnixMilli()},
	}, nil)
}
