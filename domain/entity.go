package domain

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

// The kinds of Entity. An entry describes a topic; the others are what entries refer to.
const (
	KindEntry             Kind = "topic-entry"
	KindMessagingService  Kind = "messaging-service"
	KindUser              Kind = "user"
	KindTeam              Kind = "team"
	KindDataDomain        Kind = "data-domain"
	KindClassification    Kind = "classification"
	KindClassificationTag Kind = "classification-tag"
)

var childKinds = map[Kind]Kind{KindMessagingService: KindEntry, KindClassification: KindClassificationTag}

// ChildKind is the kind of the entities that one of this kind holds, or "".
func ChildKind(kind Kind) Kind { return childKinds[kind] }

// ParentKind is the kind of the entity that holds one of this kind, or "".
func ParentKind(kind Kind) Kind {
	for parent, child := range childKinds {
		if child == kind {
			return parent
		}
	}
	return ""
}

// EntityName identifies an entity. None of it ever changes.
type EntityName struct {
	Kind Kind `json:"kind"`
	// Cluster is set on the messaging service of a configured cluster, and on its entries.
	Cluster string `json:"cluster,omitempty"`
	// Parent is the name of an entry's service, or of a tag's classification.
	Parent string `json:"parent,omitempty"`
	Name   string `json:"name"`
}

// Ref implements Resource. An entry of a configured cluster is named like its topic.
func (n EntityName) Ref() Ref {
	switch {
	case n.Parent == "":
		return Ref{Kind: n.Kind, Name: n.Name}
	case n.Cluster != "":
		return Ref{Kind: n.Kind, Cluster: n.Cluster, Name: n.Name}
	default:
		return Ref{Kind: n.Kind, Name: QuoteName(n.Parent) + "." + n.Name}
	}
}

// EntryRef identifies the entry of a topic on a configured cluster.
func EntryRef(cluster, topic string) Ref { return Ref{Kind: KindEntry, Cluster: cluster, Name: topic} }

// ParentRef identifies the entity that holds this one.
func (n EntityName) ParentRef() Ref { return Ref{Kind: ParentKind(n.Kind), Name: n.Parent} }

// Child names an entity that this one holds.
func (n EntityName) Child(name string) EntityName {
	return EntityName{Kind: ChildKind(n.Kind), Cluster: n.Cluster, Parent: n.Name, Name: name}
}

// FQN is the fully qualified name, such as kafka."orders.v1".
func (n EntityName) FQN() string {
	if n.Parent == "" {
		return QuoteName(n.Name)
	}
	return QuoteName(n.Parent) + "." + QuoteName(n.Name)
}

// Scope says which keys may change the entity. All but entries concern every topic of their cluster, or of all.
func (n EntityName) Scope() Scope {
	if n.Kind == KindEntry {
		return TopicScope(n.Cluster, n.Name)
	}
	return TopicScope(n.Cluster, "")
}

// VisibleTo reports whether a key may read the entity.
func (n EntityName) VisibleTo(access Access) bool {
	switch n.Kind {
	case KindEntry:
		return access.AllowsTopic(n.Cluster, n.Name)
	case KindMessagingService:
		return access.AllowsCluster(n.Cluster)
	default:
		return true
	}
}

// EntityVersion counts tenths: the first version, 0.1, is 1.
type EntityVersion int

const (
	minorStep EntityVersion = 1
	majorStep EntityVersion = 10
)

var versionSyntax = regexp.MustCompile(`^(\d{1,9})(?:\.(\d)0*)?$`)

// ParseEntityVersion reads a version such as 0.3 or 2.
func ParseEntityVersion(text string) (EntityVersion, bool) {
	parts := versionSyntax.FindStringSubmatch(text)
	if parts == nil {
		return 0, false
	}
	major, _ := strconv.Atoi(parts[1])
	minor, _ := strconv.Atoi(parts[2])
	return EntityVersion(major)*majorStep + EntityVersion(minor), true
}

func (v EntityVersion) String() string { return fmt.Sprintf("%d.%d", v/majorStep, v%majorStep) }

// MarshalJSON writes a number with one decimal.
func (v EntityVersion) MarshalJSON() ([]byte, error) { return []byte(v.String()), nil }

// UnmarshalJSON implements json.Unmarshaler.
func (v *EntityVersion) UnmarshalJSON(data []byte) error {
	version, ok := ParseEntityVersion(string(data))
	if *v = version; !ok {
		return fmt.Errorf("%.20s is not a version", data)
	}
	return nil
}

// Deletion says who soft-deleted an entity, and so who may bring it back unasked. It is empty for a live one.
type Deletion string

// The causes of a soft delete.
const (
	DeletedByRequest  Deletion = "request"
	DeletedWithParent Deletion = "parent"
	DeletedBySync     Deletion = "sync"
)

// Revision is all of an entity as one message of the log has it.
type Revision struct {
	EntityName
	ID      string        `json:"id"`
	Version EntityVersion `json:"version"`
	Deleted Deletion      `json:"deleted,omitempty"`
	Content EntityContent `json:"content"`
	// Changes leads from the version before to this one. It is nil for the first.
	Changes *ChangeDescription `json:"changes,omitempty"`
	// Observed is nil until the sync has seen the topic.
	Observed *TopicObservation `json:"observed,omitempty"`
	// SampleData and ConnectionSecret are references into the vault.
	SampleData       string `json:"sample_data,omitempty"`
	ConnectionSecret string `json:"connection_secret,omitempty"`
}

// VersionMark says where in the log a version begins.
type VersionMark struct {
	Version  EntityVersion
	Sequence uint64
	Previous *VersionMark
}

// Entity is one thing in the catalog, in the model of OpenMetadata.
type Entity struct {
	Revision
	UpdatedAt time.Time
	UpdatedBy string
	// History starts with the current version. Older ones are read from the log.
	History *VersionMark
	// purged holds from a hard delete until a worker has confirmed it.
	purged bool
}

// GetEntity returns the entity at ref, soft-deleted or not, or nil.
func GetEntity(state State, ref Ref) *Entity {
	if entity := Get[Entity](state, ref); entity != nil && !entity.purged {
		return entity
	}
	return nil
}

// EntityByID is GetEntity for an id.
func EntityByID(state State, id string) *Entity { return firstEntity(state, entityIDKey(id)) }

// ClusterService returns the messaging service that stands for a configured cluster, or nil.
func ClusterService(state State, cluster string) *Entity {
	return firstEntity(state, clusterServiceKey(cluster))
}

func firstEntity(state State, key IndexKey) *Entity {
	for resource := range state.Find(key) {
		entity, _ := resource.(*Entity)
		return entity
	}
	return nil
}

// Include chooses entities by whether they are soft-deleted.
type Include string

// The choices of Include.
const (
	IncludeLive    Include = "non-deleted"
	IncludeDeleted Include = "deleted"
	IncludeAll     Include = "all"
)

// Admits reports whether the choice covers an entity.
func (i Include) Admits(entity *Entity) bool {
	return !entity.purged && (i == IncludeAll || (i == IncludeDeleted) == (entity.Deleted != ""))
}

// EntityListKey finds the entities of a kind under one parent, which is "" for the kinds that have none.
func EntityListKey(kind Kind, parent string, include Include) IndexKey {
	return IndexKey("entity/list/" + string(kind) + "/" + string(include) + "/" + parent)
}

func entityIDKey(id string) IndexKey            { return IndexKey("entity/id/" + id) }
func clusterServiceKey(cluster string) IndexKey { return IndexKey("entity/cluster/" + cluster) }
func referrersKey(kind Kind, fqn string) IndexKey {
	return IndexKey("entity/refers/" + string(kind) + "/" + fqn)
}

// IndexKeys implements Indexed.
func (e *Entity) IndexKeys() []IndexKey {
	if e.purged {
		return nil
	}
	include := IncludeLive
	if e.Deleted != "" {
		include = IncludeDeleted
	}
	keys := []IndexKey{entityIDKey(e.ID), EntityListKey(e.Kind, e.Parent, include), EntityListKey(e.Kind, e.Parent, IncludeAll)}
	if e.Kind == KindMessagingService && e.Cluster != "" {
		keys = append(keys, clusterServiceKey(e.Cluster))
	}
	for _, owner := range e.Content.Owners {
		keys = append(keys, referrersKey(owner.Type, QuoteName(owner.Name)))
	}
	for _, name := range e.Content.Domains {
		keys = append(keys, referrersKey(KindDataDomain, name))
	}
	for tag := range e.Content.AllTags() {
		keys = append(keys, referrersKey(KindClassificationTag, tag.TagFQN))
	}
	return keys
}
