package openmetadata

import (
	"context"
	"net/http"
	"slices"

	"github.com/google/uuid"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/secrets"
	"tarn/projections"
)

// write is one change to one entity. A request can make several at once, each with its own label.
type write struct {
	ctx     context.Context
	request *api.Request
	vault   *secrets.Vault
	label   string
	// target is set by the edit, as soon as it knows.
	target domain.Ref
	sealed string
}

// edit makes a command of a state, or nil when there is nothing to change.
type edit func(*write, *projections.State) (domain.Command, error)

// written is how a write has ended. It has no job if nothing changed.
type written struct {
	job    *domain.Job
	state  *projections.State
	target domain.Ref
}

func (w *write) mintID() string {
	seed := w.request.MintBytes("entity/" + w.label)
	return uuid.NewSHA1(uuid.Nil, seed[:]).String()
}

// seal puts a value into the vault ahead of the command that will refer to it.
func (w *write) seal(value []byte) (string, error) {
	w.sealed = w.request.Mint("sealed/" + w.label)
	return w.sealed, w.vault.Seal(w.ctx, w.sealed, value)
}

// submit may be called concurrently, with different labels.
func (h handler) submit(r *api.Request, label string, change edit) (written, error) {
	w := &write{ctx: r.Context(), request: r, vault: h.Vault, label: label}
	job, state, err := r.SubmitPart(label, func(state *projections.State) (domain.Command, error) { return change(w, state) })
	if job != nil {
		w.target = job.Target
	}
	// After a fault of the log the command may yet be stored, and need its secret.
	if w.sealed != "" && (err == nil || api.AsProblem(err).Status < http.StatusInternalServerError) {
		if entity := domain.GetEntity(h.Projection.Current(), w.target); entity == nil || !slices.Contains(entity.Secrets(), w.sealed) {
			_ = h.Vault.Erase(w.ctx, w.sealed) // at worst a sealed value stays that nothing refers to
		}
	}
	return written{job, state, w.target}, err
}

// submitOnly is submit for a request's main write: it names the job in the reply, and moves the request's state past it.
func (h handler) submitOnly(r *api.Request, change edit) (written, error) {
	result, err := h.submit(r, "", change)
	if err != nil {
		return result, err
	}
	if r.State = result.state; result.job != nil {
		r.Gin.Header(api.JobHeader, result.job.ID)
	}
	return result, nil
}

// status is 201 when the write has made its entity.
func (w written) status() int {
	if entity := domain.GetEntity(w.state, w.target); entity != nil && w.job != nil {
		first := entity.History
		for first.Previous != nil {
			first = first.Previous
		}
		if first.Sequence == w.job.Sequence {
			return http.StatusCreated
		}
	}
	return http.StatusOK
}

// commit makes a request's one write, and answers with the entity.
func (h handler) commit(r *api.Request, change edit) error {
	result, err := h.submitOnly(r, change)
	if err != nil {
		return err
	}
	entity := domain.GetEntity(r.State, result.target)
	if entity == nil {
		return h.notFound(result.target.Name)
	}
	reply := h.render(r, r.State, entity, everything)
	if result.status() == http.StatusCreated {
		r.Gin.Header("Location", reply.Href)
	}
	return r.JSON(result.status(), reply)
}

// revise is the edit of an entity that find returns. change is given a shallow copy of its revision.
func revise(find func(domain.State) (*domain.Entity, error), change func(*write, domain.State, *domain.Entity, *domain.Revision) error) edit {
	return func(w *write, state *projections.State) (domain.Command, error) {
		current, err := find(state)
		if err != nil {
			return nil, err
		}
		if err := mayChange(w.request, current.EntityName); err != nil {
			return nil, err
		}
		w.target = current.Ref()
		next := current.Revision
		if err := change(w, state, current, &next); err != nil {
			return nil, err
		}
		return domain.Rewrite(current, next), nil
	}
}

// inPath finds the entity that a request's path names.
func (h handler) inPath(r *api.Request, include domain.Include) func(domain.State) (*domain.Entity, error) {
	return func(state domain.State) (*domain.Entity, error) { return h.locate(r, state, include) }
}
