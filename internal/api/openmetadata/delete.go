package openmetadata

import (
	"cmp"
	"net/http"
	"slices"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/describe"
	"tarn/projections"
)

// RestoreRequest names a soft-deleted entity.
type RestoreRequest struct {
	ID string `json:"id"`
}

// StaleRequest lists the entries of a service that a connector has seen.
type StaleRequest struct {
	ScopeFQN        string   `json:"scopeFqn"`
	ScopeEntityType string   `json:"scopeEntityType"`
	SeenFQNs        []string `json:"seenFqns"`
	DryRun          bool     `json:"dryRun,omitempty"`
	HardDelete      bool     `json:"hardDelete,omitempty"`
}

func (h handler) delete(r *api.Request) error {
	hard, hardErr := r.QueryBool("hardDelete")
	recursive, recursiveErr := r.QueryBool("recursive")
	if err := cmp.Or(hardErr, recursiveErr); err != nil {
		return err
	}
	// OpenMetadata's domains have no soft delete, and no attribute to show one.
	hard = hard || h.kind == domain.KindDataDomain
	// If there is no entity the write says so, unless it is the retry of one that has deleted it.
	if entity, err := h.locate(r, r.State, domain.IncludeAll); err == nil {
		if err := h.makeWayFor(r, entity, hard, recursive); err != nil {
			return err
		}
	}
	find := h.inPath(r, domain.IncludeAll)
	if !hard {
		return h.commit(r, softDelete(find, domain.DeletedByRequest))
	}
	var last *EntityReply
	_, err := h.submitOnly(r, purge(func(state domain.State) (*domain.Entity, error) {
		entity, err := find(state)
		if err == nil {
			last = h.render(r, state, entity, everything)
		}
		return entity, err
	}))
	switch {
	case err != nil:
		return err
	case last == nil:
		return r.Empty(http.StatusNoContent)
	default:
		return r.JSON(http.StatusOK, last)
	}
}

// makeWayFor refuses to delete an entity, or deletes those that it holds.
func (h handler) makeWayFor(r *api.Request, entity *domain.Entity, hard, recursive bool) error {
	if err := mayChange(r, entity.EntityName); err != nil {
		return err
	}
	if h.collection == services && slices.ContainsFunc(h.Services, func(s describe.ClusterService) bool { return s.Cluster.ID == entity.Cluster }) {
		return domain.Refuse(domain.Conflict, "messaging service %s stands for the configured cluster %s, and stays for as long as that does", entity.FQN(), entity.Cluster)
	}
	include := domain.IncludeLive
	if hard {
		include = domain.IncludeAll
	}
	children := childrenOf(r.State, entity, include)
	if len(children) > 0 && !recursive {
		return domain.Refuse(domain.Invalid, "%s %s is not empty; add recursive=true to delete all that it holds", h.noun, entity.FQN())
	}
	// A tag that is in use would stop the deletion halfway.
	for _, child := range children {
		if err := child.Purge().Admit(r.State); hard && err != nil {
			return err
		}
	}
	defer func() { r.State = h.Projection.Current() }()
	return concurrently(children, func(_ int, child *domain.Entity) error { return h.deleteOne(r, child, hard, domain.DeletedWithParent) })
}

func childrenOf(state domain.State, parent *domain.Entity, include domain.Include) (children []*domain.Entity) {
	for resource := range state.Find(domain.EntityListKey(domain.ChildKind(parent.Kind), parent.Name, include)) {
		child, _ := resource.(*domain.Entity)
		children = append(children, child)
	}
	return children
}

// deleteOne is one of a request's many deletions. An entity that has gone meanwhile is no fault.
func (h handler) deleteOne(r *api.Request, entity *domain.Entity, hard bool, cause domain.Deletion) error {
	change := softDelete(again(r, entity), cause)
	if hard {
		change = purge(again(r, entity))
	}
	_, err := h.submit(r, entity.ID, change)
	if err != nil && api.AsProblem(err).Status == http.StatusNotFound {
		return nil
	}
	return err
}

// again finds an entity in a later state.
func again(r *api.Request, entity *domain.Entity) func(domain.State) (*domain.Entity, error) {
	return func(state domain.State) (*domain.Entity, error) {
		return collectionOf(entity.Kind).byID(r, state, entity.ID, domain.IncludeAll)
	}
}

func softDelete(find func(domain.State) (*domain.Entity, error), cause domain.Deletion) edit {
	return revise(find, func(_ *write, _ domain.State, _ *domain.Entity, next *domain.Revision) error {
		if next.Deleted == "" || cause == domain.DeletedByRequest {
			next.Deleted = cause
		}
		return nil
	})
}

func undelete(find func(domain.State) (*domain.Entity, error)) edit {
	return revise(find, func(_ *write, _ domain.State, _ *domain.Entity, next *domain.Revision) error {
		next.Deleted = ""
		return nil
	})
}

func purge(find func(domain.State) (*domain.Entity, error)) edit {
	return func(w *write, state *projections.State) (domain.Command, error) {
		entity, err := find(state)
		if err != nil {
			return nil, err
		}
		return entity.Purge(), mayChange(w.request, entity.EntityName)
	}
}

// restore also brings back what was deleted with the entity. Sending it again finishes one that was cut short.
func (h handler) restore(r *api.Request) error {
	var request RestoreRequest
	if err := r.Decode(&request); err != nil {
		return err
	}
	if request.ID == "" {
		return domain.InvalidField("id", "id is required")
	}
	entity, err := h.byID(r, r.State, request.ID, domain.IncludeAll)
	if err != nil {
		return err
	}
	if _, err := h.submitOnly(r, undelete(again(r, entity))); err != nil {
		return err
	}
	err = concurrently(childrenOf(r.State, entity, domain.IncludeDeleted), func(_ int, child *domain.Entity) (err error) {
		if child.Deleted == domain.DeletedWithParent {
			_, err = h.submit(r, child.ID, undelete(again(r, child)))
		}
		return err
	})
	if err != nil {
		return err
	}
	if entity, err = again(r, entity)(r.State); err != nil {
		return err
	}
	return r.JSON(http.StatusOK, h.render(r, r.State, entity, everything))
}

// deleteStale spares the entries of topics that the sync finds on their cluster, whatever the connector was set to look at.
func (h handler) deleteStale(r *api.Request) error {
	var request StaleRequest
	if err := r.Decode(&request); err != nil {
		return err
	}
	if _, err := choose("scopeEntityType", request.ScopeEntityType, "service", services.entityType); err != nil {
		return err
	}
	if request.SeenFQNs == nil {
		return domain.InvalidField("seenFqns", "seenFqns is required")
	}
	service, err := services.shown(r, h.parentNamed(r.State, request.ScopeFQN), domain.IncludeAll, request.ScopeFQN)
	if err != nil {
		return err
	}
	seen := make(map[string]bool, len(request.SeenFQNs))
	for _, fqn := range request.SeenFQNs {
		name, err := h.nameOf(r.State, fqn)
		if err != nil {
			return err
		}
		seen[name.FQN()] = true
	}
	stale := slices.DeleteFunc(childrenOf(r.State, service, domain.IncludeLive), func(entry *domain.Entity) bool {
		return seen[entry.FQN()] || !entry.VisibleTo(r.Key.Access) || entry.Observed != nil && !entry.Observed.Gone
	})
	items := make([]BulkItem, len(stale))
	err = concurrently(stale, func(i int, entry *domain.Entity) error {
		if items[i] = (BulkItem{Request: entry.FQN(), Status: http.StatusOK}); !request.DryRun {
			items[i].end(h.deleteOne(r, entry, request.HardDelete, domain.DeletedByRequest))
		}
		return nil
	})
	if err != nil {
		return err
	}
	reply := summarize(items)
	reply.DryRun = request.DryRun
	return r.JSON(http.StatusOK, reply)
}
