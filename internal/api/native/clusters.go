package native

import (
	"net/http"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
)

// ClusterReply is a configured Kafka cluster.
type ClusterReply struct {
	ID           string `json:"id"`
	Name         string `json:"name"`
	Organization string `json:"organization"`
	Environment  string `json:"environment"`
	// Default marks the cluster of requests that name none.
	Default     bool     `json:"default"`
	ObserveOnly bool     `json:"observe_only"`
	Brokers     []string `json:"brokers"`
	Registry    string   `json:"registry,omitempty"`
	// MessagingService is the cluster's name in the catalog, which stays when the cluster is renamed.
	MessagingService string `json:"messaging_service,omitempty"`
}

// ClusterRoutes shows the clusters that the caller may use.
func ClusterRoutes(clusters *kafka.Clusters) []api.Route {
	visible := func(r *api.Request, keep func(*kafka.Cluster) bool) []ClusterReply {
		replies := []ClusterReply{}
		for _, c := range clusters.All {
			if r.Key.AllowsCluster(c.ID) && keep(c) {
				reply := ClusterReply{c.ID, c.Name, clusters.Organization, c.Environment, c.Default, c.ObserveOnly, c.Brokers, c.Registry, ""}
				if service := domain.ClusterService(r.State, c.ID); service != nil {
					reply.MessagingService = service.Name
				}
				replies = append(replies, reply)
			}
		}
		return replies
	}
	list := func(r *api.Request) error {
		environment := r.Query("environment")
		found := visible(r, func(c *kafka.Cluster) bool { return environment == "" || c.Environment == environment })
		return r.JSON(http.StatusOK, Page[ClusterReply]{Data: found})
	}
	get := func(r *api.Request) error {
		id := r.Param("id")
		if found := visible(r, func(c *kafka.Cluster) bool { return c.ID == id || c.Name == id }); len(found) > 0 {
			return r.JSON(http.StatusOK, found[0])
		}
		return api.Errorf(http.StatusNotFound, "Kafka cluster %q not found", id)
	}
	return []api.Route{
		{Method: http.MethodGet, Path: "/tarn/v1/clusters", Handle: list, Summary: "List Kafka clusters", Query: []string{"environment"}, Reply: Page[ClusterReply]{}},
		{Method: http.MethodGet, Path: "/tarn/v1/clusters/:id", Handle: get, Summary: "Get a Kafka cluster", Reply: ClusterReply{}},
	}
}

// chosenCluster returns the id of the cluster that the query names by id or name, or "" when it names none.
func chosenCluster(r *api.Request, clusters *kafka.Clusters) (string, error) {
	if r.Query("cluster") == "" {
		return "", nil
	}
	cluster, err := clusters.Get(r.Query("cluster"))
	if err != nil {
		return "", err
	}
	return cluster.ID, nil
}
