package domain

import (
	"cmp"
	"time"
)

func init() {
	register(CreateProviderIntegration{}, UpdateProviderIntegration{}, DeleteProviderIntegration{},
		ProviderIntegrationCreated{}, ProviderIntegrationUpdated{}, ProviderIntegrationDeleted{}, ProviderIntegrationKept{})
}

// ProviderIntegration is how Tarn signs in to a user's own cloud.
type ProviderIntegration struct {
	ProviderIntegrationSpec
	// Generation is the log sequence of the last change to its config.
	Generation uint64
	// Deleting hides it from users. Work that was accepted earlier can still sign in with it.
	Deleting  bool
	CreatedAt time.Time
}

// Ref implements Resource.
func (p *ProviderIntegration) Ref() Ref { return ProviderIntegrationRef(p.ID) }

// FindProviderIntegration returns a provider integration, or a NotFound *Error.
func FindProviderIntegration(state State, id string) (*ProviderIntegration, error) {
	if found := Get[ProviderIntegration](state, ProviderIntegrationRef(id)); found != nil && !found.Deleting {
		return found, nil
	}
	return nil, Refuse(NotFound, "provider integration %q not found", id)
}

// UsableProviderIntegration returns the integration that a field names, if it can reach this cloud.
func UsableProviderIntegration(state State, field, id string, cloud Cloud) (*ProviderIntegration, error) {
	found, err := FindProviderIntegration(state, id)
	switch {
	case err != nil:
		return nil, InvalidField(field, "%v", err)
	case found.Cloud != cloud:
		return nil, InvalidField(field, "provider integration %q is for %s, and this needs one for %s", id, found.Cloud, cloud)
	case found.Config == nil:
		return nil, InvalidField(field, "provider integration %q is a draft; give it its config first", id)
	}
	return found, nil
}

// managed is embedded by the commands that only an admin with no limits may send.
type managed struct{}

// Scope implements Command.
func (managed) Scope() Scope { return Scope{Manage: true} }

// CreateProviderIntegration makes a provider integration, or its draft.
type CreateProviderIntegration struct {
	managed
	ProviderIntegrationSpec
}

// Type implements Change.
func (CreateProviderIntegration) Type() string { return "tarn.provider-integration.create.v1" }

// Target implements Command.
func (c CreateProviderIntegration) Target() Ref { return ProviderIntegrationRef(c.ID) }

// Admit implements Command.
func (c CreateProviderIntegration) Admit(State) error { return c.check() }

// Apply implements Change.
func (c CreateProviderIntegration) Apply(_ Resource, stamp Stamp) Resource {
	return &ProviderIntegration{ProviderIntegrationSpec: c.ProviderIntegrationSpec, Generation: stamp.Sequence, CreatedAt: stamp.Time}
}

// UpdateProviderIntegration replaces a provider integration's config.
type UpdateProviderIntegration struct {
	managed
	ID     string         `json:"id"`
	Config ProviderConfig `json:"config"`
	// Replaces is the reference of the secret that is no longer needed, if any.
	Replaces string `json:"replaces,omitempty"`
}

// Type implements Change.
func (UpdateProviderIntegration) Type() string { return "tarn.provider-integration.update.v1" }

// Target implements Command.
func (c UpdateProviderIntegration) Target() Ref { return ProviderIntegrationRef(c.ID) }

// Admit implements Command.
func (c UpdateProviderIntegration) Admit(state State) error {
	found, err := FindProviderIntegration(state, c.ID)
	if err != nil {
		return err
	}
	return c.Config.Check(found.Cloud)
}

// Apply implements Change.
func (c UpdateProviderIntegration) Apply(current Resource, stamp Stamp) Resource {
	return edit(current, func(p *ProviderIntegration) { p.Config, p.Generation = &c.Config, stamp.Sequence })
}

// DeleteProviderIntegration removes a provider integration that nothing uses.
type DeleteProviderIntegration struct {
	managed
	ID string `json:"id"`
}

// Type implements Change.
func (DeleteProviderIntegration) Type() string { return "tarn.provider-integration.delete.v1" }

// Target implements Command.
func (c DeleteProviderIntegration) Target() Ref { return ProviderIntegrationRef(c.ID) }

// Admit implements Command.
func (c DeleteProviderIntegration) Admit(state State) error {
	_, err := FindProviderIntegration(state, c.ID)
	return cmp.Or(err, c.Recheck(state))
}

// Recheck implements Contested.
func (c DeleteProviderIntegration) Recheck(state State) error {
	for user := range state.Find(UsersOf(c.Target())) {
		return Refuse(Conflict, "provider integration %q is in use by %s %q; delete that first", c.ID, user.Ref().Kind, user.Ref().Name)
	}
	return nil
}

// Rejected implements Contested.
func (c DeleteProviderIntegration) Rejected(cause string) Event {
	return ProviderIntegrationKept{ID: c.ID, Cause: cause}
}

// Apply implements Change.
func (DeleteProviderIntegration) Apply(current Resource, _ Stamp) Resource {
	return edit(current, func(p *ProviderIntegration) { p.Deleting = true })
}

// ProviderIntegrationCreated reports a new provider integration.
type ProviderIntegrationCreated struct {
	unchanged
	ID          string `json:"id"`
	DisplayName string `json:"display_name,omitempty"`
	Cloud       Cloud  `json:"provider"`
}

// Type implements Change.
func (ProviderIntegrationCreated) Type() string { return "tarn.provider-integration.created.v1" }

// ProviderIntegrationUpdated reports that a new config is in force, and any earlier secret erased.
type ProviderIntegrationUpdated struct {
	unchanged
	ID string `json:"id"`
}

// Type implements Change.
func (ProviderIntegrationUpdated) Type() string { return "tarn.provider-integration.updated.v1" }

// ProviderIntegrationDeleted reports that a provider integration is gone, and its secret erased.
type ProviderIntegrationDeleted struct {
	ID string `json:"id"`
}

// Type implements Change.
func (ProviderIntegrationDeleted) Type() string { return "tarn.provider-integration.deleted.v1" }

// Apply implements Change.
func (ProviderIntegrationDeleted) Apply(Resource, Stamp) Resource { return nil }

// ProviderIntegrationKept undoes a deletion that lost a race with a new use.
type ProviderIntegrationKept struct {
	ID    string `json:"id"`
	Cause string `json:"cause"`
}

// Type implements Change.
func (ProviderIntegrationKept) Type() string { return "tarn.provider-integration.kept.v1" }

// Apply implements Change.
func (ProviderIntegrationKept) Apply(current Resource, _ Stamp) Resource {
	return edit(current, func(p *ProviderIntegration) { p.Deleting = false })
}
