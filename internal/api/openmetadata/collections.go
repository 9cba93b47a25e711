package openmetadata

import (
	"slices"
	"strings"

	"tarn/domain"
	"tarn/internal/api"
)

// collection is one kind of entity as the API has it.
type collection struct {
	kind       domain.Kind
	entityType string
	noun       string
	path       string
	// parentParameter filters a list by the entity that holds these.
	parentParameter string
	// attributes are those that clients write, besides the name, displayName and description.
	attributes []string
	// alwaysEmpty are attributes that clients expect and Tarn does not keep.
	alwaysEmpty []string
}

var (
	topics = &collection{
		kind: domain.KindEntry, entityType: "topic", noun: "topic entry", path: "/topics", parentParameter: "service",
		attributes: []string{
			"service", "owners", "tags", "domain", "domains", "dataProducts", "extension", "messageSchema", "partitions", "replicationFactor",
			"cleanupPolicies", "maximumMessageSize", "minimumInSyncReplicas", "retentionTime", "retentionSize", "topicConfig",
			"sourceUrl", "sourceHash", "lifeCycle",
		},
		alwaysEmpty: []string{"followers", "votes"},
	}
	services = &collection{
		kind: domain.KindMessagingService, entityType: "messagingService", noun: "messaging service", path: "/services/messagingServices",
		attributes:  []string{"serviceType", "connection", "owners", "tags", "domain", "domains", "dataProducts"},
		alwaysEmpty: []string{"followers"},
	}
	collections = []*collection{topics, services, {
		kind: domain.KindUser, entityType: "user", noun: "user", path: "/users", attributes: []string{"email"},
	}, {
		kind: domain.KindTeam, entityType: "team", noun: "team", path: "/teams", attributes: []string{"email", "teamType", "owners"},
	}, {
		kind: domain.KindDataDomain, entityType: "domain", noun: "domain", path: "/domains", attributes: []string{"domainType", "owners"},
	}, {
		kind: domain.KindClassification, entityType: "classification", noun: "classification", path: "/classifications", attributes: []string{"owners"},
	}, {
		kind: domain.KindClassificationTag, entityType: "tag", noun: "tag", path: "/tags", parentParameter: "parent",
		attributes: []string{"classification", "owners"},
	}}
)

func collectionOf(kind domain.Kind) *collection {
	return collections[slices.IndexFunc(collections, func(c *collection) bool { return c.kind == kind })]
}

func (c *collection) has(attribute string) bool { return slices.Contains(c.attributes, attribute) }

func (c *collection) notFound(name string) error {
	return domain.Refuse(domain.NotFound, "%s %.300s not found", c.noun, name)
}

// locate finds the entity that a path names, by its id or its fully qualified name.
func (c *collection) locate(r *api.Request, state domain.State, include domain.Include) (*domain.Entity, error) {
	if id := r.Param("id"); id != "" {
		return c.byID(r, state, id, include)
	}
	name, err := c.nameOf(state, r.Param("fqn"))
	if err != nil {
		return nil, err
	}
	return c.shown(r, domain.GetEntity(state, name.Ref()), include, r.Param("fqn"))
}

// nameOf reads a fully qualified name. None has more than two parts, so further dots were meant as part of the last.
func (c *collection) nameOf(state domain.State, fqn string) (domain.EntityName, error) {
	parts, err := domain.SplitFQN(fqn)
	if err != nil || domain.ParentKind(c.kind) == "" {
		return domain.EntityName{Kind: c.kind, Name: strings.Join(parts, ".")}, err
	}
	name := domain.EntityName{Kind: c.kind, Parent: parts[0], Name: strings.Join(parts[1:], ".")}
	if parent := c.parentNamed(state, name.Parent); parent != nil {
		name.Cluster = parent.Cluster
	}
	return name, nil
}

func (c *collection) byID(r *api.Request, state domain.State, id string, include domain.Include) (*domain.Entity, error) {
	return c.shown(r, domain.EntityByID(state, strings.ToLower(id)), include, id)
}

// shown treats an entity beyond the key's limits as one that does not exist.
func (c *collection) shown(r *api.Request, entity *domain.Entity, include domain.Include, asked string) (*domain.Entity, error) {
	if entity == nil || entity.Kind != c.kind || !entity.VisibleTo(r.Key.Access) || !include.Admits(entity) {
		return nil, c.notFound(asked)
	}
	return entity, nil
}

// parentNamed finds the service or classification that a request names, quoted or not.
func (c *collection) parentNamed(state domain.State, name string) *domain.Entity {
	return domain.GetEntity(state, domain.Ref{Kind: domain.ParentKind(c.kind), Name: strings.Trim(name, `"`)})
}

// mayChange refuses a key whose limits do not cover an entity.
func mayChange(r *api.Request, name domain.EntityName) error {
	err := r.Key.Check(name.Scope())
	if err != nil && name.Cluster == "" && (name.Kind != domain.KindEntry || len(r.Key.Clusters) > 0) {
		return domain.Refuse(domain.Forbidden, "this key is limited, and %s %s is beyond its limits", collectionOf(name.Kind).noun, name.FQN())
	}
	return err
}
