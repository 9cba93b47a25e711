package icebergrest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
	"tarn/projections"
)

type tableList struct {
	Identifiers   []tableIdentifier `json:"identifiers"`
	NextPageToken *string           `json:"next-page-token"`
}

type tableIdentifier struct {
	Namespace []string `json:"namespace"`
	Name      string   `json:"name"`
}

type tableReply struct {
	MetadataLocation string            `json:"metadata-location"`
	Metadata         json.RawMessage   `json:"metadata"`
	Config           map[string]string `json:"config"`
}

// credentialList is always empty: Tarn's own credentials can write, so readers bring theirs.
type credentialList struct {
	StorageCredentials []struct{} `json:"storage-credentials"`
}

// listTables lists only what can be loaded, since some engines load every table that they are shown.
func (c *Catalog) listTables(r *api.Request) error {
	cluster, err := c.cluster(r, r.Param("namespace"))
	if err != nil {
		return err
	}
	var names []string
	for table := range projections.List[domain.Table](r.State, domain.KindTable, cluster.ID) {
		if !table.Spec.Has(domain.Iceberg) || !r.Key.AllowsTopic(cluster.ID, table.Topic) {
			continue
		}
		// A running table has a head, which spares reading most of them.
		if table.Status.Phase != domain.TableRunningPhase {
			if _, err := c.Heads.Get(r.Context(), table.ID); errors.Is(err, head.ErrNotFound) {
				continue
			} else if err != nil {
				return unavailable("the tables' heads", err)
			}
		}
		names = append(names, table.Topic)
	}
	names, next, err := page(r, names)
	if err != nil {
		return err
	}
	reply := tableList{Identifiers: make([]tableIdentifier, len(names)), NextPageToken: next}
	for i, name := range names {
		reply.Identifiers[i] = tableIdentifier{Namespace: []string{r.Param("namespace")}, Name: name}
	}
	return r.JSON(http.StatusOK, reply)
}

// table finds the table that a request names, and its newest head.
func (c *Catalog) table(r *api.Request) (*domain.Table, head.Head, error) {
	cluster, err := c.cluster(r, r.Param("namespace"))
	if err != nil {
		return nil, head.Head{}, err
	}
	topic := r.Param("table")
	if err := r.Key.Check(domain.TopicScope(cluster.ID, topic)); err != nil {
		return nil, head.Head{}, err
	}
	missing := func(reason string) (*domain.Table, head.Head, error) {
		return nil, head.Head{}, notFound(noSuchTable, "table %q does not exist in %s: %s", topic, cluster.ID, reason)
	}
	table := domain.Get[domain.Table](r.State, domain.TableRef(cluster.ID, topic))
	if table == nil {
		return missing("Tableflow is not enabled for such a topic")
	}
	if !table.Spec.Has(domain.Iceberg) {
		return missing("its table_formats lack ICEBERG")
	}
	switch h, err := c.Heads.Get(r.Context(), table.ID); {
	case errors.Is(err, head.ErrNotFound):
		return missing(fmt.Sprintf("no worker has made it yet, and its phase is %s", table.Status.Phase))
	case err != nil:
		return nil, head.Head{}, unavailable("the table's head", err)
	case h.Closed:
		return missing("it has been deleted")
	default:
		return table, h, nil
	}
}

func (c *Catalog) loadTable(r *api.Request) error {
	snapshots := cmp.Or(r.Query("snapshots"), "all")
	read := iceberg.ReadMetadata
	if snapshots == "refs" {
		read = iceberg.ReadMetadataOfRefs
	} else if snapshots != "all" {
		return api.BadParameter("snapshots", "snapshots must be all or refs")
	}
	table, h, err := c.table(r)
	if err != nil {
		return err
	}
	tag := fmt.Sprintf("%q", snapshots+"-"+path.Base(h.Metadata))
	if r.Gin.GetHeader("If-None-Match") == tag {
		r.Gin.Header("ETag", tag)
		return r.Empty(http.StatusNotModified)
	}
	reply := tableReply{MetadataLocation: h.Metadata, Config: map[string]string{}}
	store, err := c.OpenStorage(r.Context(), table.Layout.Storage)
	if err == nil {
		reply.Metadata, err = read(r.Context(), store, h.Metadata)
	}
	if err != nil {
		return unavailable("the table's storage", err)
	}
	r.Gin.Header("ETag", tag)
	return r.JSON(http.StatusOK, reply)
}

func (c *Catalog) tableExists(r *api.Request) error {
	if _, _, err := c.table(r); err != nil {
		return err
	}
	return r.Empty(http.StatusNoContent)
}

func (c *Catalog) loadCredentials(r *api.Request) error {
	if _, _, err := c.table(r); err != nil {
		return err
	}
	return r.JSON(http.StatusOK, credentialList{StorageCredentials: []struct{}{}})
}
