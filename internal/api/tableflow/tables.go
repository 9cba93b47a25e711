package tableflow

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/api"
	"tarn/internal/kafka"
	"tarn/internal/lake/head"
	"tarn/projections"
)

const tablesPath = "/" + apiVersion + "/tableflow-topics"

// Tables serves Tableflow topics.
type Tables struct {
	Clusters *kafka.Clusters
	Latest   *projections.Latest
	Log      *events.Log
	Heads    *head.Store
	Locate   Locator
}

// Locator fills in the path and region of a new table's storage.
type Locator func(ctx context.Context, state domain.State, cluster *kafka.Cluster, tableID string, storage domain.TableStorage) (domain.TableStorage, error)

// Routes returns the routes.
func (t *Tables) Routes() []api.Route {
	const one = tablesPath + "/:display_name"
	return []api.Route{{
		Method: http.MethodPost, Path: tablesPath, Handle: t.create, Summary: "Keep a topic as a table",
		Body: tableRequest{}, Reply: TableReply{}, Status: http.StatusAccepted,
	}, {
		Method: http.MethodGet, Path: tablesPath, Handle: t.list, Summary: "List tables",
		Query: slices.Concat(ScopeParameters, []string{"spec.table_formats", "page_size", "page_token"}), Reply: List[TableReply]{},
	}, {
		Method: http.MethodGet, Path: one, Handle: t.get, Summary: "Get a table",
		Query: slices.Concat(ScopeParameters, []string{"fresh"}), Reply: TableReply{},
	}, {
		Method: http.MethodPatch, Path: one, Handle: t.patch, Summary: "Change, pause or resume a table", Body: tableRequest{}, Reply: TableReply{},
	}, {
		Method: http.MethodDelete, Path: one, Handle: t.delete, Summary: "Stop a table for good",
		Query: slices.Concat(ScopeParameters, []string{"purge"}), Status: http.StatusNoContent,
	}}
}

func (t *Tables) create(r *api.Request) error {
	spec, cluster, err := t.readRequest(r)
	if err != nil {
		return err
	}
	_, err = r.Submit(func(state *projections.State) (domain.Command, error) { return t.buildCreate(r, state, cluster, spec) })
	if err == nil || api.AsProblem(err).Status == http.StatusConflict {
		r.Gin.Header("Location", r.URL(tablesPath+"/"+spec.DisplayName+ScopeQuery(cluster)))
	}
	if err != nil {
		return err
	}
	return t.reply(r, http.StatusAccepted, cluster, spec.DisplayName)
}

func (t *Tables) buildCreate(r *api.Request, state domain.State, cluster *kafka.Cluster, spec *specRequest) (domain.Command, error) {
	if spec.Storage == nil {
		return nil, domain.InvalidField("storage", `spec.storage is required, as in {"kind": "Managed"}`)
	}
	layout, err := spec.mergeLayout(domain.TableLayout{
		MetadataNaming: domain.DefaultNaming, Partitioning: true, Start: domain.StartPosition{Kind: domain.StartEarliest},
	})
	if err != nil {
		return nil, err
	}
	command := domain.CreateTable{
		TableIdentity: domain.TableIdentity{ID: "tt-" + r.Mint("table"), Cluster: cluster.ID, Topic: spec.DisplayName},
		Layout:        layout,
		Spec:          spec.merge(domain.DefaultTableSpec()),
		Suspended:     spec.Suspended != nil && *spec.Suspended,
	}
	if spec.Config.SkipBadRecord {
		return nil, domain.InvalidField("config/skip_bad_record", "a new table is not stopped at a bad record")
	}
	// These come before the broker is asked, so that a key learns nothing of topics beyond its limits.
	if err := errors.Join(domain.CheckTopicName("display_name", command.Topic), r.Key.Check(command.Scope())); err != nil {
		return nil, err
	}
	policy, err := cleanupPolicy(r.Context(), state, cluster, command.Topic)
	if err != nil {
		return nil, err
	}
	switch {
	case layout.WriteMode != "":
	case layout.Envelope != "" || strings.Contains(policy, "compact"):
		command.Layout.WriteMode = domain.Upsert
	default:
		command.Layout.WriteMode = domain.Append
	}
	if err := command.Admit(state); err != nil {
		return nil, err
	}
	if err := checkDeadLetterTopic(r.Context(), cluster, command.Spec.DeadLetterTopic); err != nil {
		return nil, err
	}
	if command.Spec.PinnedSchema, err = t.firstPin(r.Context(), state, command.TableIdentity, spec.Config.SchemaVersion); err != nil {
		return nil, err
	}
	command.Layout.Storage, err = t.Locate(r.Context(), state, cluster, command.ID, layout.Storage)
	return command, err
}

func (t *Tables) reply(r *api.Request, status int, cluster *kafka.Cluster, topic string) error {
	table, err := findTable(r, r.State, cluster, topic)
	if err != nil {
		return err
	}
	return r.JSON(status, t.render(r, cluster, table))
}

func findTable(r *api.Request, state domain.State, cluster *kafka.Cluster, topic string) (*domain.Table, error) {
	if err := r.Key.Check(domain.TopicScope(cluster.ID, topic)); err != nil {
		return nil, err
	}
	return domain.FindTable(state, cluster.ID, topic)
}

func (t *Tables) get(r *api.Request) error {
	cluster, err := QueryScope(r, t.Clusters)
	if err != nil {
		return err
	}
	fresh, err := r.QueryBool("fresh")
	if err != nil {
		return err
	}
	table, err := findTable(r, r.State, cluster, r.Param("display_name"))
	if err != nil {
		return err
	}
	reply := t.render(r, cluster, table)
	if fresh && reply.Status.Progress != nil && table.Status.Phase == domain.TableRunningPhase {
		if err := t.refresh(r.Context(), cluster, table, reply.Status.Progress); err != nil {
			return api.Errorf(http.StatusServiceUnavailable, "cannot measure the table's lag: %v", err)
		}
	}
	return r.JSON(http.StatusOK, reply)
}

func (t *Tables) list(r *api.Request) error {
	cluster, err := QueryScope(r, t.Clusters)
	if err != nil {
		return err
	}
	formats := parseFormats(r.Gin.QueryArray("spec.table_formats"))
	for _, format := range formats {
		if format != domain.Iceberg && format != domain.Delta {
			return api.BadParameter("spec.table_formats", "a table format is ICEBERG or DELTA, not %q", format)
		}
	}
	var tables []*domain.Table
	for table := range projections.List[domain.Table](r.State, domain.KindTable, cluster.ID) {
		if r.Key.AllowsTopic(cluster.ID, table.Topic) && (len(formats) == 0 || slices.ContainsFunc(formats, table.Spec.Has)) {
			tables = append(tables, table)
		}
	}
	page, err := Paginate(r, apiVersion, "TableflowTopicList", tables,
		func(table *domain.Table) string { return table.Topic },
		func(table *domain.Table) TableReply { return t.render(r, cluster, table) })
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, page)
}

func (t *Tables) patch(r *api.Request) error {
	spec, cluster, err := t.readRequest(r)
	if err != nil {
		return err
	}
	_, err = r.Submit(func(state *projections.State) (domain.Command, error) {
		table, err := findTable(r, state, cluster, r.Param("display_name"))
		if err != nil {
			return nil, err
		}
		command := domain.UpdateTable{
			TableIdentity: table.Identity(), Spec: spec.merge(table.Spec), Suspended: spec.Suspended, SkipBadRecord: spec.Config.SkipBadRecord,
		}
		if version := spec.Config.SchemaVersion; version != nil {
			command.Spec.PinnedSchema, err = t.pin(r.Context(), state, table.Identity(), fmt.Sprint(version))
		}
		if target := command.Spec.DeadLetterTopic; err == nil && target != table.Spec.DeadLetterTopic {
			if err = r.Key.Check(command.Scope()); err == nil {
				err = checkDeadLetterTopic(r.Context(), cluster, target)
			}
		}
		return command, errors.Join(spec.checkUnchanged(table), err)
	})
	if err != nil {
		return err
	}
	return t.reply(r, http.StatusOK, cluster, r.Param("display_name"))
}

func (t *Tables) delete(r *api.Request) error {
	cluster, err := QueryScope(r, t.Clusters)
	if err != nil {
		return err
	}
	purge, err := r.QueryBool("purge")
	if err != nil {
		return err
	}
	_, err = r.Submit(func(state *projections.State) (domain.Command, error) {
		table, err := findTable(r, state, cluster, r.Param("display_name"))
		if err != nil {
			return nil, err
		}
		return domain.DeleteTable{TableIdentity: table.Identity(), Storage: table.Layout.Storage, Purge: purge}, nil
	})
	if err != nil {
		return err
	}
	return r.Empty(http.StatusNoContent)
}
