package domain

import (
	"slices"
	"strings"
)

func init() {
	register(WriteEntity{}, WriteAndErase{}, PurgeEntity{}, EntityWritten{}, EntitySynced{}, EntityPurged{}, EntityKept{})
}

const maxNamedReferrers = 5

// apply stores the revision. One that keeps the version also keeps its time and author.
func (r Revision) apply(current Resource, stamp Stamp) Resource {
	next := &Entity{Revision: r, UpdatedAt: stamp.Time, UpdatedBy: stamp.Actor}
	next.History = &VersionMark{Version: r.Version, Sequence: stamp.Sequence}
	if old, exists := current.(*Entity); exists && !old.purged {
		next.History.Previous = old.History
		if old.Version == r.Version {
			next.UpdatedAt, next.UpdatedBy, next.History = old.UpdatedAt, old.UpdatedBy, old.History
		}
	}
	return next
}

// Secrets lists the revision's references into the vault.
func (r Revision) Secrets() []string {
	return slices.DeleteFunc([]string{r.SampleData, r.ConnectionSecret}, func(reference string) bool { return reference == "" })
}

// WriteEntity stores an entity's next revision: it makes, changes, soft-deletes or restores it.
type WriteEntity struct {
	Revision
	// NewVersion is false for a change that makes none, such as of sample data.
	NewVersion bool `json:"new_version"`
}

// Rewrite returns the command that turns current, nil for none, into next. It is nil when they are the same.
func Rewrite(current *Entity, next Revision) Command {
	next, changed := Revise(current, next)
	switch {
	case !changed:
		return nil
	case current == nil:
		return WriteEntity{Revision: next, NewVersion: true}
	}
	command := WriteEntity{Revision: next, NewVersion: next.Version != current.Version}
	if replaced := itemsNotIn(current.Secrets(), next.Secrets()); len(replaced) > 0 {
		return WriteAndErase{command, replaced}
	}
	return command
}

// Type implements Change.
func (WriteEntity) Type() string { return "tarn.entity.write.v1" }

// Target implements Command.
func (c WriteEntity) Target() Ref { return c.Ref() }

// Admit implements Command.
func (c WriteEntity) Admit(state State) error {
	if err := c.Recheck(state); err != nil || c.Parent == "" {
		return err
	}
	if c.Deleted == "" && GetEntity(state, c.ParentRef()).Deleted != "" {
		return Refuse(Conflict, "%s %q is deleted; restore it first", ParentKind(c.Kind), c.Parent)
	}
	return nil
}

// Recheck implements Contested.
func (c WriteEntity) Recheck(state State) error {
	if c.Parent != "" && GetEntity(state, c.ParentRef()) == nil {
		return Refuse(NotFound, "%s %q not found", ParentKind(c.Kind), c.Parent)
	}
	return nil
}

// Rejected implements Contested. Nothing outlives its parent.
func (c WriteEntity) Rejected(string) Event { return EntityPurged{c.EntityName, c.ID} }

// Apply implements Change.
func (c WriteEntity) Apply(current Resource, stamp Stamp) Resource { return c.apply(current, stamp) }

// Outcome is the event that ends the command's job.
func (c WriteEntity) Outcome() Event {
	event := EntityWritten{EntityName: c.EntityName, ID: c.ID, Version: c.Version, Deleted: c.Deleted != ""}
	if c.NewVersion {
		event.Changed = c.Changes.Names()
	}
	return event
}

// WriteAndErase is a WriteEntity that leaves values in the vault with nothing that refers to them.
type WriteAndErase struct {
	WriteEntity
	Erase []string `json:"erase"`
}

// Type implements Change.
func (WriteAndErase) Type() string { return "tarn.entity.write-and-erase.v1" }

// EntityWritten reports a change that somebody asked for.
type EntityWritten struct {
	unchanged
	EntityName
	ID      string        `json:"id"`
	Version EntityVersion `json:"version"`
	Deleted bool          `json:"deleted,omitempty"`
	Changed []string      `json:"changed,omitempty"`
}

// Type implements Change.
func (EntityWritten) Type() string { return "tarn.entity.written.v1" }

// EntitySynced stores a revision that Tarn made from what it found on a cluster.
type EntitySynced struct{ Revision }

// Type implements Change.
func (EntitySynced) Type() string { return "tarn.entity.synced.v1" }

// Apply implements Change.
func (e EntitySynced) Apply(current Resource, stamp Stamp) Resource { return e.apply(current, stamp) }

// PurgeEntity is a hard delete. The name is free again, and a later entity of that name starts at version 0.1.
type PurgeEntity struct {
	EntityName
	ID    string   `json:"id"`
	Erase []string `json:"erase,omitempty"`
}

// Purge returns the command that hard-deletes the entity.
func (e *Entity) Purge() PurgeEntity { return PurgeEntity{e.EntityName, e.ID, e.Secrets()} }

// Type implements Change.
func (PurgeEntity) Type() string { return "tarn.entity.purge.v1" }

// Target implements Command.
func (c PurgeEntity) Target() Ref { return c.Ref() }

// Admit implements Command.
func (c PurgeEntity) Admit(state State) error { return c.Recheck(state) }

// Recheck implements Contested.
func (c PurgeEntity) Recheck(state State) error {
	var names []string
	for _, key := range []IndexKey{EntityListKey(ChildKind(c.Kind), c.Name, IncludeAll), referrersKey(c.Kind, c.FQN())} {
		for resource := range state.Find(key) {
			if len(names) >= maxNamedReferrers {
				break
			}
			if entity, ok := resource.(*Entity); ok && entity.ID != c.ID {
				names = append(names, entity.FQN())
			}
		}
	}
	if len(names) > 0 {
		return Refuse(Conflict, "%s %s is still in use, such as by %s", c.Kind, c.FQN(), strings.Join(names, ", "))
	}
	return nil
}

// Rejected implements Contested.
func (c PurgeEntity) Rejected(cause string) Event { return EntityKept{c.EntityName, c.ID, cause} }

// Apply implements Change.
func (PurgeEntity) Apply(current Resource, _ Stamp) Resource {
	return edit(current, func(entity *Entity) { entity.purged = true })
}

// EntityPurged reports that an entity is gone for good.
type EntityPurged struct {
	EntityName
	ID string `json:"id"`
}

// Type implements Change.
func (EntityPurged) Type() string { return "tarn.entity.purged.v1" }

// Apply implements Change. It spares a later entity of the same name.
func (e EntityPurged) Apply(current Resource, _ Stamp) Resource {
	if entity, exists := current.(*Entity); exists && entity.ID != e.ID {
		return current
	}
	return nil
}

// EntityKept undoes a hard delete that lost a race with a new use of the entity.
type EntityKept struct {
	EntityName
	ID    string `json:"id"`
	Cause string `json:"cause"`
}

// Type implements Change.
func (EntityKept) Type() string { return "tarn.entity.kept.v1" }

// Apply implements Change.
func (e EntityKept) Apply(current Resource, _ Stamp) Resource {
	return edit(current, func(entity *Entity) { entity.purged = entity.purged && entity.ID != e.ID })
}
