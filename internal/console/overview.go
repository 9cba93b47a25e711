package console

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/api/native"
	"tarn/internal/kafka"
	"tarn/internal/lake/head"
	"tarn/internal/storage"
	"tarn/projections"
)

// Reads serves the console's data.
type Reads struct {
	Clusters    *kafka.Clusters
	Latest      *projections.Latest
	Heads       *head.Store
	OpenStorage func(context.Context, domain.TableStorage) (storage.Store, error)
}

// Routes returns the routes.
func (s *Reads) Routes() []api.Route {
	return []api.Route{{
		Method: http.MethodGet, Path: "/tarn/v1/topics", Handle: s.listTopics, Summary: "List topics, each with its description, table and views",
		Query: []string{"cluster", "name", "q", "has_table", "page_size", "page_token"}, Reply: native.Page[TopicSummary]{},
	}, {
		Method: http.MethodGet, Path: "/tarn/v1/tables/:topic/preview", Handle: s.previewTable,
		Summary: "Get a table's columns, first rows, and newest files and snapshots", Query: []string{"cluster"}, Reply: TablePreview{},
	}, {
		Method: http.MethodPost, Path: "/tarn/v1/views/preview", Need: api.Read, Handle: s.previewView,
		Summary: "Apply a view's statement to its source's newest records", Body: ViewPreviewRequest{}, Reply: ViewPreview{},
	}}
}

// TopicSummary is a topic with all its faces.
type TopicSummary struct {
	Name              string   `json:"name"`
	State             string   `json:"state"`
	Partitions        int32    `json:"partitions"`
	ReplicationFactor int16    `json:"replication_factor"`
	Drift             []string `json:"drift,omitempty"`
	// EntryID names the topic's catalog entry, if it has one.
	EntryID     string        `json:"entry_id,omitempty"`
	Description string        `json:"description,omitempty"`
	Tags        []string      `json:"tags,omitempty"`
	Table       *TableSummary `json:"table,omitempty"`
	Views       []ViewSummary `json:"views"`
}

// TableSummary is how a topic's table stands.
type TableSummary struct {
	Phase     domain.TablePhase     `json:"phase"`
	Suspended bool                  `json:"suspended"`
	Progress  *domain.TableProgress `json:"progress,omitempty"`
}

// ViewSummary is a view that reads a topic.
type ViewSummary struct {
	VCluster  string `json:"vcluster"`
	Name      string `json:"name"`
	Statement string `json:"statement"`
}

func (s *Reads) listTopics(r *api.Request) error {
	cluster, err := s.Clusters.Get(r.Query("cluster"))
	if err != nil {
		return err
	}
	size, err := native.PageSize(r)
	if err != nil {
		return err
	}
	needsTable, err := r.QueryBool("has_table")
	if err != nil {
		return err
	}
	name, after, words := r.Query("name"), r.Query("page_token"), strings.Fields(strings.ToLower(r.Query("q")))
	if len(words) > maxSearchWords {
		return api.BadParameter("q", "q may have at most %d words", maxSearchWords)
	}
	page := native.Page[TopicSummary]{Data: []TopicSummary{}}
	for _, topic := range topicNames(r.State, cluster.ID, name) {
		if topic <= after || !r.Key.AllowsTopic(cluster.ID, topic) {
			continue
		}
		summary := s.summarize(r, cluster.ID, topic)
		if needsTable && summary.Table == nil || !summary.mentions(words) {
			continue
		}
		if len(page.Data) == size {
			page.NextPageToken = page.Data[size-1].Name
			break
		}
		page.Data = append(page.Data, summary)
	}
	return r.JSON(http.StatusOK, page)
}

const maxSearchWords = 16

// topicNames includes a table's topic even if that has gone, or has not been seen yet.
func topicNames(state *projections.State, cluster, only string) (names []string) {
	if only != "" {
		if state.Resource(domain.TopicRef(cluster, only)) == nil && state.Resource(domain.TableRef(cluster, only)) == nil {
			return nil
		}
		return []string{only}
	}
	for topic := range projections.List[domain.Topic](state, domain.KindTopic, cluster) {
		names = append(names, topic.Name)
	}
	for table := range projections.List[domain.Table](state, domain.KindTable, cluster) {
		names = append(names, table.Topic)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (t *TopicSummary) mentions(words []string) bool {
	text := strings.ToLower(t.Name + " " + t.Description + " " + strings.Join(t.Tags, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

func (s *Reads) summarize(r *api.Request, cluster, name string) TopicSummary {
	summary := TopicSummary{Name: name, State: "missing", Views: []ViewSummary{}}
	if topic := domain.Get[domain.Topic](r.State, domain.TopicRef(cluster, name)); topic != nil {
		summary.Partitions, summary.ReplicationFactor, summary.Drift = topic.Settings().Partitions, topic.Settings().ReplicationFactor, topic.Drift()
		switch {
		case topic.Deleting:
			summary.State = "deleting"
		case topic.Provisioning:
			summary.State = "provisioning"
		case topic.Actual != nil:
			summary.State = "ready"
		}
	}
	if entry := domain.GetEntity(r.State, domain.EntryRef(cluster, name)); entry != nil && entry.Deleted == "" {
		summary.EntryID, summary.Description = entry.ID, entry.Content.Description
		for _, tag := range entry.Content.Tags {
			summary.Tags = append(summary.Tags, tag.TagFQN)
		}
	}
	if table := domain.Get[domain.Table](r.State, domain.TableRef(cluster, name)); table != nil {
		summary.Table = &TableSummary{Phase: table.Status.Phase, Suspended: table.Suspended}
		if progress := new(domain.TableProgress); s.Latest.Get(domain.TableProgressKey(table.ID), progress) {
			summary.Table.Progress = progress
		}
	}
	for user := range r.State.Find(domain.UsersOf(domain.TopicRef(cluster, name))) {
		if view, ok := user.(*domain.View); ok && r.Key.Check(view.Scope()) == nil {
			summary.Views = append(summary.Views, ViewSummary{view.VCluster, view.Name, view.Statement})
		}
	}
	return summary
}
