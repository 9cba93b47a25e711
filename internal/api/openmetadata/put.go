package openmetadata

import (
	"cmp"
	"slices"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/describe/fields"
	"tarn/projections"
)

// putMode is what a write does about an entity that exists.
type putMode int

const (
	refuseExisting putMode = iota
	// updateExisting lets a connector add to what people wrote, but not replace it.
	updateExisting
	overrideExisting
)

func readPutMode(r *api.Request) (putMode, error) {
	override, err := r.QueryBool("overrideMetadata")
	if override {
		return overrideExisting, nil
	}
	return updateExisting, err
}

func (h handler) create(r *api.Request) error {
	request, err := h.decode(r.Body)
	if err != nil {
		return err
	}
	return h.commit(r, h.upsert(request, refuseExisting))
}

func (h handler) put(r *api.Request) error {
	mode, err := readPutMode(r)
	if err != nil {
		return err
	}
	request, err := h.decode(r.Body)
	if err != nil {
		return err
	}
	return h.commit(r, h.upsert(request, mode))
}

func (h handler) upsert(request *EntityRequest, mode putMode) edit {
	return func(w *write, state *projections.State) (domain.Command, error) {
		name, err := h.identify(w.request, state, request)
		if err != nil {
			return nil, err
		}
		w.target = name.Ref()
		old, current := domain.Revision{EntityName: name, ID: w.mintID()}, domain.GetEntity(state, w.target)
		switch {
		case current != nil && mode == refuseExisting && current.Deleted != "":
			return nil, domain.Refuse(domain.AlreadyExists, "%s %s already exists, soft-deleted; restore it, or delete it for good", h.noun, name.FQN())
		case current != nil && mode == refuseExisting:
			return nil, domain.Refuse(domain.AlreadyExists, "%s %s already exists", h.noun, name.FQN())
		case current != nil:
			old = current.Revision
		}
		sent, err := request.content(state, &old.Content)
		if err != nil {
			return nil, err
		}
		// Only connectors send a source hash.
		precedence := fields.Precedence(sent.SourceHash != "" && mode != overrideExisting)
		next := old
		next.Deleted, next.Content = "", mergeContent(name.Name, old.Content, sent, precedence)
		if err := h.complete(&next.Content, &old.Content); err != nil {
			return nil, err
		}
		if request.Connection != nil && request.Connection.Config != nil {
			err = w.setConnection(&next, &old, request.Connection)
		}
		return domain.Rewrite(current, next), err
	}
}

// mergeContent returns the content after a PUT, which removes nothing.
func mergeContent(name string, old, sent domain.EntityContent, precedence fields.Precedence) domain.EntityContent {
	merged := domain.EntityContent{
		DisplayName:  precedence.Choose(old.DisplayName, sent.DisplayName),
		Description:  precedence.Choose(old.Description, sent.Description),
		Owners:       distinct(slices.Concat(old.Owners, sent.Owners)),
		Tags:         fields.MergeTags(old.Tags, sent.Tags),
		Domains:      orElse(sent.Domains, old.Domains),
		DataProducts: orElse(sent.DataProducts, old.DataProducts),
		Extension:    orElse(sent.Extension, old.Extension),
		TopicFacts: domain.TopicFacts{
			Partitions:            cmp.Or(sent.Partitions, old.Partitions),
			ReplicationFactor:     cmp.Or(sent.ReplicationFactor, old.ReplicationFactor),
			MaximumMessageSize:    cmp.Or(sent.MaximumMessageSize, old.MaximumMessageSize),
			MinimumInSyncReplicas: cmp.Or(sent.MinimumInSyncReplicas, old.MinimumInSyncReplicas),
			RetentionTime:         cmp.Or(sent.RetentionTime, old.RetentionTime),
			RetentionSize:         cmp.Or(sent.RetentionSize, old.RetentionSize),
			CleanupPolicies:       orElse(sent.CleanupPolicies, old.CleanupPolicies),
		},
		TopicConfig:   orElse(sent.TopicConfig, old.TopicConfig),
		MessageSchema: putSchema(name, old.MessageSchema, sent.MessageSchema, precedence),
		SourceURL:     cmp.Or(sent.SourceURL, old.SourceURL),
		SourceHash:    cmp.Or(sent.SourceHash, old.SourceHash),
		LifeCycle:     orElse(sent.LifeCycle, old.LifeCycle),
		ServiceType:   cmp.Or(sent.ServiceType, old.ServiceType),
		Connection:    old.Connection,
		Email:         cmp.Or(sent.Email, old.Email),
		TeamType:      cmp.Or(sent.TeamType, old.TeamType),
		DomainType:    cmp.Or(sent.DomainType, old.DomainType),
	}
	if precedence == fields.KeepOld {
		merged.Domains, merged.Extension = orElse(old.Domains, sent.Domains), orElse(old.Extension, sent.Extension)
	}
	return merged
}

func orElse[S ~[]T, T any](preferred, fallback S) S {
	if len(preferred) > 0 {
		return preferred
	}
	return fallback
}
