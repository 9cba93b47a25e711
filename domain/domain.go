// Package domain defines Tarn's resources, the commands that ask for changes to
// them, the events that report what happened, and the rules between them.
//
// It is pure: time, ids and state come in as arguments. Each kind of resource
// lives in its own files and registers its commands and events there.
package domain

import (
	"iter"
	"time"
)

// Kind names a kind of resource, such as "topic". It is one token of a NATS subject.
type Kind string

// Kinds lists every kind of resource, sorted.
func Kinds() []Kind {
	return []Kind{
		KindAPIKey, KindCatalogEntry, KindCatalogIntegration, KindClassification, KindClassificationTag, KindDataDomain,
		KindMessagingService, KindProviderIntegration, KindServiceAccount, KindTable, KindTag, KindTeam, KindTopic,
		KindEntry, KindUser, KindView, KindVirtualCluster,
	}
}

// Ref identifies a resource. All messages about one Ref have one order.
type Ref struct {
	Kind Kind `json:"kind"`
	// Cluster is the Kafka cluster's id, or empty for a resource that belongs to none.
	Cluster string `json:"cluster,omitempty"`
	Name    string `json:"name"`
}

// Resource is the state of one resource. Values are immutable: Apply returns a copy.
type Resource interface {
	Ref() Ref
}

// Indexed is a Resource that State.Find can look up by other keys than its Ref.
type Indexed interface {
	IndexKeys() []IndexKey
}

// IndexKey is a key that resources are found by. Each kind prefixes its own.
type IndexKey string

// UsersOf is the key under which resources that depend on ref index themselves.
func UsersOf(ref Ref) IndexKey {
	return IndexKey("uses/" + string(ref.Kind) + "/" + ref.Cluster + "/" + ref.Name)
}

// State is every resource at one position of the log.
type State interface {
	// Resource returns nil when there is none.
	Resource(Ref) Resource
	// Find yields the resources that have this index key, ordered by Ref.
	Find(IndexKey) iter.Seq[Resource]
}

// Get returns the resource at ref, or nil.
func Get[T any](state State, ref Ref) *T {
	resource, _ := any(state.Resource(ref)).(*T)
	return resource
}

// Stamp is what the log knows of a message besides its content.
type Stamp struct {
	Sequence uint64
	Resource Ref
	Time     time.Time
	Actor    string // the API key, or Tarn's own component, that caused it
	Job      string // a command's own id, or the job that an event belongs to, if any
}

// Change is a command or an event.
type Change interface {
	// Type is the versioned CloudEvents type. Stored logs and subscribers depend on it.
	Type() string
	// Apply folds the change into its resource; nil is no resource. It applies no
	// rules, so that changing a rule cannot change history.
	Apply(current Resource, stamp Stamp) Resource
}

// Event reports something that happened to a resource.
type Event = Change

// Command asks for a change. Once accepted it is a job.
type Command interface {
	Change
	Target() Ref
	// Scope says which keys may send the command and see its job.
	Scope() Scope
	// Admit returns an *Error when the command may not be accepted in this state.
	Admit(State) error
}

// Contested is a Command with a rule that spans resources. Appends are fenced
// per resource, so two commands can both pass such a rule at admission.
type Contested interface {
	// Recheck is given the state just before the command in the log.
	Recheck(State) error
	// Rejected returns the event that undoes the command when Recheck fails.
	Rejected(cause string) Event
}

// Superseding is a Command that makes some older ones pointless to retry.
type Superseding interface {
	Supersedes(older Command) bool
}

// edit returns a changed copy of current, or nil when there is no resource.
// The copy is shallow: change must replace maps and slices, not write to them.
func edit[T any, P interface {
	*T
	Resource
}](current Resource, change func(P)) Resource {
	old, ok := current.(P)
	if !ok {
		return current
	}
	changed := *old
	change(&changed)
	return P(&changed)
}
