package domain

import "regexp"

func init() {
	register(PutServiceAccount{}, DeleteServiceAccount{}, ServiceAccountSaved{}, ServiceAccountDeleted{}, ServiceAccountRejected{})
}

// KindServiceAccount is the kind of a ServiceAccount.
const KindServiceAccount Kind = "service-account"

var serviceAccountName = regexp.MustCompile(`^[a-zA-Z0-9_-]{3,64}$`)

// ServiceAccountRef identifies a service account.
func ServiceAccountRef(vcluster, name string) Ref {
	return Ref{Kind: KindServiceAccount, Name: vcluster + "/" + name}
}

// ServiceAccountSpec is a service account as it was asked for.
type ServiceAccountSpec struct {
	VCluster string `json:"vcluster"`
	Name     string `json:"name"`
	// ExternalName is the id of the API key that logs in as this account. It is
	// empty for a local account, which logs in with tokens.
	ExternalName string `json:"external_name,omitempty"`
}

// ServiceAccount is a client of the gateway, in one virtual cluster.
type ServiceAccount struct {
	ServiceAccountSpec
	// Generation is the job that made the account. Tokens carry it, so that they do
	// not work for a later account of the same name.
	Generation string
}

// Ref implements Resource.
func (a *ServiceAccount) Ref() Ref { return ServiceAccountRef(a.VCluster, a.Name) }

// IndexKeys implements Indexed.
func (a *ServiceAccount) IndexKeys() []IndexKey {
	keys := []IndexKey{UsersOf(VirtualClusterRef(a.VCluster))}
	if a.ExternalName != "" {
		keys = append(keys, externalNameKey(a.ExternalName))
	}
	return keys
}

func externalNameKey(name string) IndexKey { return IndexKey("service-account/external/" + name) }

// ExternalServiceAccount returns the account that has this external name, or nil.
func ExternalServiceAccount(state State, externalName string) *ServiceAccount {
	for found := range state.Find(externalNameKey(externalName)) {
		account, _ := found.(*ServiceAccount)
		return account
	}
	return nil
}

// PutServiceAccount makes or changes a service account.
type PutServiceAccount struct{ ServiceAccountSpec }

// Type implements Change.
func (PutServiceAccount) Type() string { return "tarn.service-account.put.v1" }

// Target implements Command.
func (c PutServiceAccount) Target() Ref { return ServiceAccountRef(c.VCluster, c.Name) }

// Scope implements Command.
func (PutServiceAccount) Scope() Scope { return Scope{Manage: true} }

// Admit implements Command.
func (c PutServiceAccount) Admit(state State) error {
	if !serviceAccountName.MatchString(c.Name) {
		return InvalidField("metadata.name", "a service account's name has 3 to 64 ASCII letters, digits, '_' and '-'")
	}
	if old := Get[ServiceAccount](state, c.Target()); old != nil && (old.ExternalName == "") != (c.ExternalName == "") {
		return Refuse(Conflict, "service account %q already exists with the other type; delete it first", c.Name)
	}
	return c.Recheck(state)
}

// Recheck implements Contested.
func (c PutServiceAccount) Recheck(state State) error {
	if other := ExternalServiceAccount(state, c.ExternalName); other != nil && other.Ref() != c.Target() {
		return Refuse(Conflict, "the external name %q belongs to service account %q", c.ExternalName, other.Ref().Name)
	}
	_, err := FindVirtualCluster(state, c.VCluster)
	return err
}

// Rejected implements Contested.
func (c PutServiceAccount) Rejected(cause string) Event {
	return ServiceAccountRejected{ServiceAccountSpec: c.ServiceAccountSpec, Cause: cause}
}

// Apply implements Change.
func (c PutServiceAccount) Apply(current Resource, stamp Stamp) Resource {
	if current == nil {
		return &ServiceAccount{ServiceAccountSpec: c.ServiceAccountSpec, Generation: stamp.Job}
	}
	return edit(current, func(a *ServiceAccount) { a.ServiceAccountSpec = c.ServiceAccountSpec })
}

// DeleteServiceAccount removes an account, and so ends its tokens and connections.
type DeleteServiceAccount struct {
	VCluster string `json:"vcluster"`
	Name     string `json:"name"`
}

// Type implements Change.
func (DeleteServiceAccount) Type() string { return "tarn.service-account.delete.v1" }

// Target implements Command.
func (c DeleteServiceAccount) Target() Ref { return ServiceAccountRef(c.VCluster, c.Name) }

// Scope implements Command.
func (DeleteServiceAccount) Scope() Scope { return Scope{Manage: true} }

// Admit implements Command.
func (c DeleteServiceAccount) Admit(state State) error {
	if state.Resource(c.Target()) == nil {
		return Refuse(NotFound, "service account %q not found in virtual cluster %q", c.Name, c.VCluster)
	}
	return nil
}

// Apply implements Change.
func (DeleteServiceAccount) Apply(Resource, Stamp) Resource { return nil }

// ServiceAccountSaved reports a new or changed service account.
type ServiceAccountSaved struct {
	unchanged
	ServiceAccountSpec
}

// Type implements Change.
func (ServiceAccountSaved) Type() string { return "tarn.service-account.saved.v1" }

// ServiceAccountDeleted reports that a service account is gone.
type ServiceAccountDeleted struct{ unchanged }

// Type implements Change.
func (ServiceAccountDeleted) Type() string { return "tarn.service-account.deleted.v1" }

// ServiceAccountRejected removes an account that lost a race for its virtual cluster or external name.
type ServiceAccountRejected struct {
	ServiceAccountSpec
	Cause string `json:"cause"`
}

// Type implements Change.
func (ServiceAccountRejected) Type() string { return "tarn.service-account.rejected.v1" }

// Apply implements Change.
func (e ServiceAccountRejected) Apply(current Resource, _ Stamp) Resource {
	if a, ok := current.(*ServiceAccount); ok && a.ServiceAccountSpec != e.ServiceAccountSpec {
		return current // a later command has replaced the one that lost
	}
	return nil
}
