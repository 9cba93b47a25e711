package domain

import (
	"cmp"
	"regexp"
	"time"
)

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

// ConfiningAccount returns the account outside passthrough that names this key, or nil.
// Such a key reads that account's views at the gateway, and nothing else anywhere.
func ConfiningAccount(state State, key *APIKey) *ServiceAccount {
	// --admin-key can take over a mapped id, and must stay a way in.
	if account := ExternalServiceAccount(state, key.ID); account != nil && account.VCluster != Passthrough && !key.Manages() {
		return account
	}
	return nil
}

// checkReleasesNoKey refuses to let a working key out of its virtual cluster, into passthrough.
func (a *ServiceAccount) checkReleasesNoKey(state State) error {
	if key := Get[APIKey](state, APIKeyRef(a.ExternalName)); key.Usable(time.Now()) && ConfiningAccount(state, key) != nil {
		return Refuse(Conflict, "service account %q keeps API key %q within virtual cluster %q; revoke the key first", a.Name, key.ID, a.VCluster)
	}
	return nil
}

// checkMappable never repeats the name, which may be a secret pasted by mistake.
func checkMappable(state State, externalName string) error {
	switch key := Get[APIKey](state, APIKeyRef(externalName)); {
	case key == nil || key.Revoked:
		return InvalidField("spec.externalNames", "the external name must be the id of an existing API key, without its secret")
	case key.Manages():
		return InvalidField("spec.externalNames", "an admin key with no limits cannot be a service account; make another key for it")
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
	old := Get[ServiceAccount](state, c.Target())
	if old != nil && (old.ExternalName == "") != (c.ExternalName == "") {
		return Refuse(Conflict, "service account %q already exists with the other type; delete it first", c.Name)
	}
	if c.ExternalName == "" || old != nil && old.ExternalName == c.ExternalName {
		return c.Recheck(state)
	}
	err := checkMappable(state, c.ExternalName)
	if err == nil && old != nil {
		err = old.checkReleasesNoKey(state)
	}
	return cmp.Or(err, c.Recheck(state))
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
	account := Get[ServiceAccount](state, c.Target())
	if account == nil {
		return Refuse(NotFound, "service account %q not found in virtual cluster %q", c.Name, c.VCluster)
	}
	return account.checkReleasesNoKey(state)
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
