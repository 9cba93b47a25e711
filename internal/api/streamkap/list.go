package streamkap

import (
	"math"
	"net/http"
	"slices"
	"strings"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
	"tarn/projections"
)

const (
	defaultPageSize = 10
	maxPageSize     = 100
	noSnapshots     = "Tarn runs no connectors, so it has no snapshots to filter by"
)

var listParameters = []string{"cluster", "page", "page_size", "entity_type", "entity_id", "topic_id", "partial_name", "include_dlq", "tag_ids"}

// searchRequest describes the optional body.
type searchRequest struct {
	EntityID    []string `json:"entity_id,omitempty"`
	ValueFormat string   `json:"value_format,omitempty"`
	HasErrors   *bool    `json:"has_errors,omitempty"`
}

type listReply struct {
	Result   []topicReply `json:"result"`
	Page     int          `json:"page"`
	PageSize int          `json:"page_size"`
	Total    int          `json:"total"`
	HasNext  bool         `json:"has_next"`
}

type filter struct {
	entityTypes, entityIDs, topicIDs, tagIDs []string
	partialName, valueFormat                 string
	hasErrors                                *bool
	hideDeadLetters                          bool
}

func readFilter(r *api.Request) (filter, error) {
	found := filter{
		entityTypes: r.QueryList("entity_type"), entityIDs: r.QueryList("entity_id"), topicIDs: r.QueryList("topic_id"), tagIDs: r.QueryList("tag_ids"),
		partialName: strings.ToLower(r.Query("partial_name")),
	}
	for _, name := range []string{"snapshot", "eta"} {
		if value := r.Query(name); value != "" && !strings.EqualFold(value, "false") {
			return found, api.BadParameter(name, noSnapshots)
		}
	}
	for _, name := range []string{"value_format", "has_errors"} {
		if r.Query(name) != "" {
			return found, api.BadParameter(name, "%s goes in the JSON body, not in the URL", name)
		}
	}
	includeDeadLetters, err := r.QueryBool("include_dlq")
	found.hideDeadLetters = r.Query("include_dlq") != "" && !includeDeadLetters
	if err != nil || len(r.Body) == 0 {
		return found, err
	}
	f, err := readForm(r)
	if err != nil {
		return found, err
	}
	if text, isText := f.fields["entity_id"].(string); isText {
		found.entityIDs = api.SplitList(text)
	} else if ids, given := f.texts("entity_id"); given {
		found.entityIDs = ids
	}
	if snapshots, _ := f.texts("snapshot"); len(snapshots) > 0 {
		f.refuse("snapshot", "value_error", noSnapshots, nil)
	}
	found.valueFormat, _ = f.choice("value_format", "avro", "json", "json_schema", "protobuf", "string", "bytearray", unknownFormat)
	if value, isBool := f.fields["has_errors"].(bool); isBool {
		found.hasErrors = &value
	} else if f.fields["has_errors"] != nil {
		f.refuse("has_errors", "bool_type", "Input should be a valid boolean", nil)
	}
	return found, f.issues.problem()
}

func among(wanted []string, values ...string) bool {
	return len(wanted) == 0 || slices.ContainsFunc(values, func(value string) bool { return slices.Contains(wanted, value) })
}

func (f filter) apply(r *api.Request, cluster *kafka.Cluster) (topics []*domain.Topic) {
	if !among(f.entityTypes, manual) || !among(f.entityIDs, manual) {
		return nil
	}
	hidden := map[string]bool{}
	if f.hideDeadLetters {
		for table := range projections.List[domain.Table](r.State, domain.KindTable, cluster.ID) {
			hidden[table.Spec.DeadLetterTopic] = true
		}
	}
	for topic := range projections.List[domain.Topic](r.State, domain.KindTopic, cluster.ID) {
		if r.Key.AllowsTopic(cluster.ID, topic.Name) && !hidden[topic.Name] && among(f.topicIDs, topic.Name) && among(f.tagIDs, topic.Tags...) &&
			(f.partialName == "" || strings.Contains(strings.ToLower(topic.Name), f.partialName)) &&
			(f.hasErrors == nil || *f.hasErrors == hasErrors(r.State, topic)) {
			topics = append(topics, topic)
		}
	}
	return topics
}

func hasErrors(state domain.State, topic *domain.Topic) bool {
	table := domain.Get[domain.Table](state, domain.TableRef(topic.Cluster, topic.Name))
	return len(topic.Drift()) > 0 || table != nil && table.Status.Failure != nil
}

func names(topics []*domain.Topic) []string {
	all := make([]string, len(topics))
	for i, topic := range topics {
		all[i] = topic.Name
	}
	return all
}

func withValueFormat(r *api.Request, cluster *kafka.Cluster, topics []*domain.Topic, format string) (kept []*domain.Topic, err error) {
	for i, found := range serializations(r.Context(), cluster, names(topics)...) {
		if found == nil && cluster.Schemas != nil {
			return nil, api.Errorf(http.StatusServiceUnavailable, "the schema registry did not answer, so topics cannot be filtered by format")
		}
		if found == nil && format == unknownFormat || found != nil && found.ValueFormat == format {
			kept = append(kept, topics[i])
		}
	}
	return kept, nil
}

func (s *server) listTopics(r *api.Request) error {
	cluster, err := s.cluster(r)
	if err != nil {
		return err
	}
	reply := listReply{Result: []topicReply{}}
	if reply.Page, err = r.QueryInt("page", 1, 1, math.MaxInt32); err != nil {
		return err
	}
	if reply.PageSize, err = r.QueryInt("page_size", defaultPageSize, 1, maxPageSize); err != nil {
		return err
	}
	wanted, err := readFilter(r)
	if err != nil {
		return err
	}
	topics := wanted.apply(r, cluster)
	if wanted.valueFormat != "" {
		if topics, err = withValueFormat(r, cluster, topics, wanted.valueFormat); err != nil {
			return err
		}
	}
	end := reply.Page * reply.PageSize
	reply.Total, reply.HasNext = len(topics), end < len(topics)
	topics = topics[min(end-reply.PageSize, len(topics)):min(end, len(topics))]
	for i, found := range serializations(r.Context(), cluster, names(topics)...) {
		reply.Result = append(reply.Result, renderTopic(r.State, cluster, topics[i], found))
	}
	return r.JSON(http.StatusOK, reply)
}
