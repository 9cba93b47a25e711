package openmetadata

import (
	"net/http"
	"slices"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/describe"
)

// HistoryReply has an entity's versions, newest first, each as JSON in a string.
type HistoryReply struct {
	EntityType string   `json:"entityType"`
	Versions   []string `json:"versions"`
}

func readInclude(r *api.Request) (domain.Include, error) {
	if r.Query("include") == "" {
		return domain.IncludeLive, nil
	}
	include, err := choose("include", r.Query("include"), string(domain.IncludeLive), string(domain.IncludeDeleted), string(domain.IncludeAll))
	return domain.Include(include), err
}

func (h handler) get(r *api.Request) error {
	include, err := readInclude(r)
	if err != nil {
		return err
	}
	chosen, err := readSelection(r)
	if err != nil {
		return err
	}
	if slices.Contains(chosen, "sampleData") && h.collection == topics {
		return h.replyWithSamples(r, include, chosen)
	}
	entity, err := h.locate(r, r.State, include)
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, h.render(r, r.State, entity, chosen))
}

func (h handler) versions(r *api.Request) error {
	entity, err := h.locate(r, r.State, domain.IncludeAll)
	if err != nil {
		return err
	}
	versions, err := describe.Versions(r.Context(), h.Log, entity)
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, HistoryReply{h.entityType, each(versions, func(version *domain.Entity) string {
		return string(encode(h.render(r, r.State, version, everything)))
	})})
}

func (h handler) version(r *api.Request) error {
	entity, err := h.locate(r, r.State, domain.IncludeAll)
	if err != nil {
		return err
	}
	version, err := describe.Version(r.Context(), h.Log, entity, r.Param("version"))
	if err != nil {
		return err
	}
	if version == nil {
		return domain.Refuse(domain.NotFound, "%s %s has no version %s", h.noun, entity.FQN(), r.Param("version"))
	}
	return r.JSON(http.StatusOK, h.render(r, r.State, version, everything))
}
