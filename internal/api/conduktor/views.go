package conduktor

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
	"tarn/internal/viewsql"
	"tarn/projections"
)

const (
	viewKind      = "TopicView"
	viewPath      = basePath + "/topic-view"
	lookUpTimeout = 5 * time.Second
)

type viewSpec struct {
	Transformation struct {
		Type      string `json:"type"`
		Statement string `json:"statement"`
	} `json:"transformation"`
	OnError struct {
		Type string `json:"type"`
	} `json:"onError"`
	PhysicalCluster string `json:"physicalCluster,omitempty"`
	Registry        string `json:"schemaRegistryConnectionName,omitempty"`
}

type view = resource[scopedName, viewSpec]

func renderView(stored domain.ViewSpec) view {
	spec := viewSpec{PhysicalCluster: stored.PhysicalCluster, Registry: stored.Registry}
	spec.Transformation.Type, spec.Transformation.Statement, spec.OnError.Type = stored.Language, stored.Statement, stored.OnError
	return view{viewKind, apiVersion, scopedName{stored.Name, stored.VCluster}, spec}
}

type viewHandlers struct{ clusters *kafka.Clusters }

func viewRoutes(clusters *kafka.Clusters) []api.Route {
	h := viewHandlers{clusters}
	return []api.Route{
		{Method: http.MethodGet, Path: viewPath, Handle: h.list, Summary: "List views", Query: []string{"name", "vcluster", "showDefaults"}, Reply: []view{}},
		{Method: http.MethodPut, Path: viewPath, Handle: h.put, Summary: "Create or change a view", Query: []string{"dryMode"}, Body: view{}, Reply: upsertReply[view]{}},
		{Method: http.MethodDelete, Path: viewPath, Handle: deleteView, Summary: "Delete a view", Body: scopedName{}, Status: http.StatusNoContent},
		{Method: http.MethodDelete, Path: viewPath + "/:name", Handle: deleteViewByName, Summary: "Delete a view by its name", Query: []string{"vcluster"}, Status: http.StatusNoContent},
	}
}

// visibleViews applies the key's limits and the request's filters.
func visibleViews(r *api.Request, state *projections.State) (views []*domain.View) {
	for stored := range projections.List[domain.View](state, domain.KindView, "") {
		if matches(r, stored.VCluster, stored.Name) && r.Key.Check(stored.Scope()) == nil {
			views = append(views, stored)
		}
	}
	return views
}

func (h viewHandlers) list(r *api.Request) error {
	showDefaults, err := r.QueryBool("showDefaults")
	if name := r.Query("vcluster"); name != "" && err == nil {
		_, err = domain.FindVirtualCluster(r.State, name)
	}
	if err != nil {
		return err
	}
	views := []view{}
	for _, stored := range visibleViews(r, r.State) {
		shown := renderView(stored.ViewSpec)
		if showDefaults && stored.PhysicalCluster == "" {
			shown.Spec.PhysicalCluster = stored.Cluster
		}
		views = append(views, shown)
	}
	return r.JSON(http.StatusOK, views)
}

func (h viewHandlers) put(r *api.Request) error {
	var body view
	if err := body.read(r, viewKind); err != nil {
		return err
	}
	spec, err := h.translate(body)
	if err != nil {
		return err
	}
	command := domain.PutView{ViewSpec: spec}
	return upsert(r, &command, renderView(spec), func(state *projections.State) (upsertResult, error) {
		old := domain.Get[domain.View](state, command.Target())
		if old != nil && r.Key.Check(old.Scope()) != nil {
			return "", domain.Refuse(domain.Forbidden, "view %q reads a topic that this key may not", spec.Name)
		}
		if command.Previous = nil; old != nil {
			command.Previous = &domain.ViewVersion{ViewSpec: old.ViewSpec, Incarnation: old.Incarnation}
		}
		result := compare(old != nil, old != nil && sameView(old.ViewSpec, spec))
		if result == notChanged {
			return result, nil
		}
		return result, h.checkTopics(r.Context(), state, spec, result == created)
	})
}

// sameView does not mind which of its names a cluster goes by.
func sameView(a, b domain.ViewSpec) bool {
	a.PhysicalCluster = b.PhysicalCluster
	return a == b
}

func (h viewHandlers) translate(body view) (domain.ViewSpec, error) {
	spec := domain.ViewSpec{
		VCluster: body.Metadata.vcluster(), Name: body.Metadata.Name,
		Language: body.Spec.Transformation.Type, Statement: body.Spec.Transformation.Statement,
		OnError: strings.ToUpper(body.Spec.OnError.Type), PhysicalCluster: body.Spec.PhysicalCluster, Registry: body.Spec.Registry,
	}
	if !strings.EqualFold(spec.Language, "sql") {
		return spec, domain.InvalidField("spec.transformation.type", "spec.transformation.type must be sql")
	}
	statement, err := viewsql.Compile(spec.Statement)
	if err != nil {
		return spec, domain.InvalidField("spec.transformation.statement", "the statement is invalid at %v", err)
	}
	cluster, err := h.clusters.Get(spec.PhysicalCluster)
	if err != nil && spec.PhysicalCluster == "main" { // Conduktor's name for the default
		cluster, err = h.clusters.Get("")
	}
	if err != nil {
		return spec, domain.InvalidField("spec.physicalCluster", "spec.physicalCluster: no cluster %q is configured", spec.PhysicalCluster)
	}
	if spec.Registry != "" && h.clusters.Registries[spec.Registry] == nil {
		return spec, domain.InvalidField("spec.schemaRegistryConnectionName", "spec.schemaRegistryConnectionName: no connection %q is configured", spec.Registry)
	}
	spec.Cluster, spec.Source = cluster.ID, statement.Source()
	return spec, nil
}

func (h viewHandlers) checkTopics(ctx context.Context, state *projections.State, spec domain.ViewSpec, isNew bool) error {
	main := h.clusters.All[0]
	if main.ObserveOnly {
		return domain.Refuse(domain.Conflict, "a view needs a placeholder topic on cluster %s, which is observe_only", main.ID)
	}
	cluster, err := h.clusters.Get(spec.Cluster)
	if err != nil {
		return err
	}
	if exists, err := topicExists(ctx, state, cluster, spec.Source); err != nil {
		return err
	} else if !exists {
		return domain.Refuse(domain.NotFound, "physical topic %q not found on cluster %s", spec.Source, cluster.ID)
	}
	if !isNew || spec.VCluster != domain.Passthrough {
		return nil
	}
	shadows, err := topicExists(ctx, state, main, spec.Name)
	if shadows {
		return domain.Refuse(domain.Conflict, "a view in %s cannot have the name of the topic %q", domain.Passthrough, spec.Name)
	}
	return err
}

func topicExists(ctx context.Context, state *projections.State, cluster *kafka.Cluster, name string) (bool, error) {
	if known := domain.Get[domain.Topic](state, domain.TopicRef(cluster.ID, name)); known != nil && known.Provisioning {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpTimeout)
	defer cancel()
	switch _, err := cluster.DescribeTopic(ctx, name); {
	case err == nil:
		return true, nil
	case errors.Is(err, kafka.ErrNoTopic):
		exists, _ := cluster.TopicExists(ctx, name) // a broker hears of a new topic a moment after the controller
		return exists, nil
	default:
		return false, api.Errorf(http.StatusServiceUnavailable, "cannot look up the topic %q: %v", name, err)
	}
}

func deletion(stored *domain.View) domain.Command {
	return domain.DeleteView{ViewSpec: stored.ViewSpec, Placeholders: stored.Placeholders()}
}

func deleteView(r *api.Request) error {
	name, err := readName(r)
	if err != nil {
		return err
	}
	return remove(r, func(state *projections.State) (domain.Command, error) {
		stored := domain.Get[domain.View](state, domain.ViewRef(name.vcluster(), name.Name))
		if stored == nil || r.Key.Check(stored.Scope()) != nil {
			return nil, domain.Refuse(domain.NotFound, "view %q not found in virtual cluster %q", name.Name, name.vcluster())
		}
		return deletion(stored), nil
	})
}

// deleteViewByName is the form that the conduktor CLI sends, with no virtual cluster.
func deleteViewByName(r *api.Request) error {
	return remove(r, func(state *projections.State) (domain.Command, error) {
		var found *domain.View
		for _, stored := range visibleViews(r, state) {
			if stored.Name != r.Param("name") {
				continue
			}
			if found != nil {
				return nil, domain.Refuse(domain.Conflict, "virtual clusters %q and %q both have a view %q; say which with ?vcluster=", found.VCluster, stored.VCluster, stored.Name)
			}
			found = stored
		}
		if found == nil {
			return nil, domain.Refuse(domain.NotFound, "view %q not found", r.Param("name"))
		}
		return deletion(found), nil
	})
}
