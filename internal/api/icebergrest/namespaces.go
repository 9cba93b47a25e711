package icebergrest

import (
	"net/http"
	"slices"

	"tarn/internal/api"
	"tarn/internal/kafka"
)

type namespaceList struct {
	Namespaces    [][]string `json:"namespaces"`
	NextPageToken *string    `json:"next-page-token"`
}

type namespaceReply struct {
	Namespace  []string          `json:"namespace"`
	Properties map[string]string `json:"properties"`
}

// cluster finds a namespace's cluster, by its id or its name.
func (c *Catalog) cluster(r *api.Request, namespace string) (*kafka.Cluster, error) {
	cluster, err := c.Clusters.Get(namespace)
	if err != nil || namespace == "" || cluster.Environment != r.Param("environment") {
		return nil, notFound(noSuchNamespace, "namespace %q does not exist: a namespace is a Kafka cluster's id", namespace)
	}
	if !r.Key.AllowsCluster(cluster.ID) {
		return nil, api.Errorf(http.StatusForbidden, "this key may not use cluster %q", namespace)
	}
	return cluster, nil
}

func (c *Catalog) listNamespaces(r *api.Request) error {
	reply := namespaceList{Namespaces: [][]string{}}
	if parent := r.Query("parent"); parent != "" {
		if _, err := c.cluster(r, parent); err != nil {
			return err
		}
		return r.JSON(http.StatusOK, reply)
	}
	var ids []string
	for _, cluster := range c.Clusters.All {
		if cluster.Environment == r.Param("environment") && r.Key.AllowsCluster(cluster.ID) {
			ids = append(ids, cluster.ID)
		}
	}
	slices.Sort(ids)
	ids, next, err := page(r, ids)
	if err != nil {
		return err
	}
	for _, id := range ids {
		reply.Namespaces = append(reply.Namespaces, []string{id})
	}
	reply.NextPageToken = next
	return r.JSON(http.StatusOK, reply)
}

func (c *Catalog) loadNamespace(r *api.Request) error {
	cluster, err := c.cluster(r, r.Param("namespace"))
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, namespaceReply{Namespace: []string{cluster.ID}, Properties: map[string]string{}})
}

func (c *Catalog) namespaceExists(r *api.Request) error {
	if _, err := c.cluster(r, r.Param("namespace")); err != nil {
		return err
	}
	return r.Empty(http.StatusNoContent)
}
