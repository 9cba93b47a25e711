package native

import (
	"math"
	"net/http"
	"strconv"
	"strings"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/describe"
	"tarn/internal/kafka"
)

// SearchReply is one page of the catalog entries that match, best first.
type SearchReply struct {
	Page[SearchHit]
	Total int `json:"total"`
}

// SearchHit is a catalog entry that matches.
type SearchHit struct {
	ID      string `json:"id"`
	FQN     string `json:"fqn"`
	Service string `json:"service"`
	// Cluster is absent for a service that is not a configured cluster.
	Cluster     string   `json:"cluster,omitempty"`
	Name        string   `json:"name"`
	DisplayName string   `json:"display_name,omitempty"`
	Description string   `json:"description,omitempty"`
	Tags        []string `json:"tags"`
	// Matched has the places where words were found: name, tags, fields or description.
	Matched []string `json:"matched"`
}

// SearchRoute searches the catalog.
func SearchRoute(clusters *kafka.Clusters) api.Route {
	index := &describe.Search{}
	return api.Route{
		Method: http.MethodGet, Path: "/tarn/v1/search", Handle: func(r *api.Request) error { return searchCatalog(r, index, clusters) },
		Summary: "Find catalog entries by the words in their names, descriptions, tags and field names",
		Query:   []string{"q", "cluster", "service", "page_size", "page_token"}, Reply: SearchReply{},
	}
}

func searchCatalog(r *api.Request, index *describe.Search, clusters *kafka.Clusters) error {
	words := describe.Words(r.Query("q"))
	if len(words) == 0 || len(words) > describe.MaxSearchWords {
		return api.BadParameter("q", "q must have 1 to %d words of letters or digits", describe.MaxSearchWords)
	}
	size, err := PageSize(r)
	if err != nil {
		return err
	}
	skip, err := r.QueryInt("page_token", 0, 0, math.MaxInt32)
	if err != nil {
		return api.BadParameter("page_token", "page_token must come from an earlier page")
	}
	clusterID, err := chosenCluster(r, clusters)
	if err != nil {
		return err
	}
	service := strings.Trim(r.Query("service"), `"`)
	hits := index.Find(r.State, words, func(entry *domain.Entity) bool {
		return entry.VisibleTo(r.Key.Access) && (clusterID == "" || entry.Cluster == clusterID) && (service == "" || entry.Parent == service)
	})
	reply := SearchReply{Page: Page[SearchHit]{Data: []SearchHit{}}, Total: len(hits)}
	for _, hit := range hits[min(skip, len(hits)):min(skip+size, len(hits))] {
		reply.Data = append(reply.Data, renderHit(hit))
	}
	if skip+size < len(hits) {
		reply.NextPageToken = strconv.Itoa(skip + size)
	}
	return r.JSON(http.StatusOK, reply)
}

func renderHit(hit describe.Hit) SearchHit {
	entry := hit.Entry
	reply := SearchHit{
		ID: entry.ID, FQN: entry.FQN(), Service: entry.Parent, Cluster: entry.Cluster, Name: entry.Name,
		DisplayName: entry.Content.DisplayName, Description: entry.Content.Description, Tags: []string{}, Matched: hit.Matched(),
	}
	for _, tag := range entry.Content.Tags {
		reply.Tags = append(reply.Tags, tag.TagFQN)
	}
	return reply
}
