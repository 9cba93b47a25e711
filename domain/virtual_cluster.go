package domain

import (
	"regexp"
	"slices"
)

func init() {
	register(PutVirtualCluster{}, DeleteVirtualCluster{}, VirtualClusterSaved{}, VirtualClusterDeleted{}, VirtualClusterKept{})
}

// KindVirtualCluster is the kind of a VirtualCluster.
const KindVirtualCluster Kind = "virtual-cluster"

// Passthrough is the virtual cluster that always exists. Its clients also see physical topics.
const Passthrough = "passthrough"

var virtualClusterName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`)

// VirtualClusterRef identifies a virtual cluster.
func VirtualClusterRef(name string) Ref { return Ref{Kind: KindVirtualCluster, Name: name} }

// VirtualClusterSpec is a virtual cluster's settings.
type VirtualClusterSpec struct {
	// ACLEnabled keeps all but SuperUsers out, since there are no ACLs to let others in.
	ACLEnabled bool     `json:"acl_enabled,omitempty"`
	SuperUsers []string `json:"super_users,omitempty"`
}

// Admits reports whether one of the cluster's service accounts may read its views.
func (s VirtualClusterSpec) Admits(account string) bool {
	return !s.ACLEnabled || slices.Contains(s.SuperUsers, account)
}

// VirtualCluster is a set of views and service accounts, with group names of its own.
type VirtualCluster struct {
	Name string
	Spec VirtualClusterSpec
	// Deleting counts as gone, but lets a delete that loses a race be undone.
	Deleting bool
}

// Ref implements Resource.
func (v *VirtualCluster) Ref() Ref { return VirtualClusterRef(v.Name) }

// FindVirtualCluster returns a virtual cluster, which may be Passthrough, or a NotFound *Error.
func FindVirtualCluster(state State, name string) (*VirtualCluster, error) {
	if name == Passthrough {
		return &VirtualCluster{Name: name}, nil
	}
	if found := Get[VirtualCluster](state, VirtualClusterRef(name)); found != nil && !found.Deleting {
		return found, nil
	}
	return nil, Refuse(NotFound, "virtual cluster %q not found", name)
}

// PutVirtualCluster makes or changes a virtual cluster.
type PutVirtualCluster struct {
	Name string             `json:"name"`
	Spec VirtualClusterSpec `json:"spec"`
}

// Type implements Change.
func (PutVirtualCluster) Type() string { return "tarn.virtual-cluster.put.v1" }

// Target implements Command.
func (c PutVirtualCluster) Target() Ref { return VirtualClusterRef(c.Name) }

// Scope implements Command.
func (PutVirtualCluster) Scope() Scope { return Scope{Manage: true} }

// Admit implements Command.
func (c PutVirtualCluster) Admit(State) error {
	switch {
	case c.Name == Passthrough:
		return InvalidField("metadata.name", "%q is reserved", Passthrough)
	case !virtualClusterName.MatchString(c.Name):
		return InvalidField("metadata.name", "a virtual cluster's name has 1 to 128 ASCII letters, digits, '_' and '-'")
	}
	return nil
}

// Apply implements Change.
func (c PutVirtualCluster) Apply(Resource, Stamp) Resource {
	return &VirtualCluster{Name: c.Name, Spec: c.Spec}
}

// DeleteVirtualCluster removes a virtual cluster that has no views or service accounts.
type DeleteVirtualCluster struct {
	Name string `json:"name"`
}

// Type implements Change.
func (DeleteVirtualCluster) Type() string { return "tarn.virtual-cluster.delete.v1" }

// Target implements Command.
func (c DeleteVirtualCluster) Target() Ref { return VirtualClusterRef(c.Name) }

// Scope implements Command.
func (DeleteVirtualCluster) Scope() Scope { return Scope{Manage: true} }

// Admit implements Command.
func (c DeleteVirtualCluster) Admit(state State) error {
	if c.Name == Passthrough {
		return InvalidField("name", "the virtual cluster %q cannot be deleted", Passthrough)
	}
	if _, err := FindVirtualCluster(state, c.Name); err != nil {
		return err
	}
	return c.Recheck(state)
}

// Recheck implements Contested.
func (c DeleteVirtualCluster) Recheck(state State) error {
	for user := range state.Find(UsersOf(c.Target())) {
		return Refuse(Conflict, "virtual cluster %q still has the %s %q", c.Name, user.Ref().Kind, user.Ref().Name)
	}
	return nil
}

// Rejected implements Contested.
func (DeleteVirtualCluster) Rejected(cause string) Event { return VirtualClusterKept{Cause: cause} }

// Apply implements Change.
func (DeleteVirtualCluster) Apply(current Resource, _ Stamp) Resource {
	return edit(current, func(v *VirtualCluster) { v.Deleting = true })
}

// VirtualClusterSaved reports a new or changed virtual cluster.
type VirtualClusterSaved struct {
	unchanged
	Spec VirtualClusterSpec `json:"spec"`
}

// Type implements Change.
func (VirtualClusterSaved) Type() string { return "tarn.virtual-cluster.saved.v1" }

// VirtualClusterDeleted reports that a virtual cluster is gone.
type VirtualClusterDeleted struct{}

// Type implements Change.
func (VirtualClusterDeleted) Type() string { return "tarn.virtual-cluster.deleted.v1" }

// Apply implements Change.
func (VirtualClusterDeleted) Apply(current Resource, _ Stamp) Resource {
	if v, ok := current.(*VirtualCluster); ok && !v.Deleting {
		return current // it was made again meanwhile
	}
	return nil
}

// VirtualClusterKept reports that a delete lost a race with a new view or service account.
type VirtualClusterKept struct {
	Cause string `json:"cause"`
}

// Type implements Change.
func (VirtualClusterKept) Type() string { return "tarn.virtual-cluster.kept.v1" }

// Apply implements Change.
func (VirtualClusterKept) Apply(current Resource, _ Stamp) Resource {
	return edit(current, func(v *VirtualCluster) { v.Deleting = false })
}
