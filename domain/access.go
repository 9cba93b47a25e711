package domain

import (
	"slices"
	"strings"
)

// Role is what a key may do. Each role includes those before it.
type Role string

// The roles.
const (
	Reader Role = "reader"
	Writer Role = "writer"
	Admin  Role = "admin"
)

var roles = []Role{Reader, Writer, Admin}

// Includes reports whether this role may do all that other may.
func (r Role) Includes(other Role) bool {
	return slices.Contains(roles, other) && slices.Index(roles, r) >= slices.Index(roles, other)
}

// TopicName is a topic on a cluster. An empty Name stands for all of the cluster's topics.
type TopicName struct {
	Cluster string
	Name    string
}

// Scope is what a command reaches.
type Scope struct {
	// Manage is set when only an admin with no limits may send or see it.
	Manage bool
	// Topics lists every topic that it reads or writes.
	Topics []TopicName
}

// TopicScope is the scope of a command that reaches these topics of one cluster.
func TopicScope(cluster string, names ...string) Scope {
	var scope Scope
	for _, name := range names {
		scope.Topics = append(scope.Topics, TopicName{cluster, name})
	}
	return scope
}

// Access is a role and its limits. An empty list is no limit.
type Access struct {
	Role          Role     `json:"role"`
	Clusters      []string `json:"clusters,omitempty"`
	TopicPrefixes []string `json:"topic_prefixes,omitempty"`
}

// Limited reports whether any cluster or topic is out of reach.
func (a Access) Limited() bool { return len(a.Clusters) > 0 || len(a.TopicPrefixes) > 0 }

// Manages reports whether this is an admin with no limits.
func (a Access) Manages() bool { return a.Role == Admin && !a.Limited() }

// AllowsCluster reports whether any of the cluster's topics is within reach.
func (a Access) AllowsCluster(cluster string) bool {
	return len(a.Clusters) == 0 || slices.Contains(a.Clusters, cluster)
}

// AllowsTopic reports whether a topic is within reach.
func (a Access) AllowsTopic(cluster, topic string) bool {
	return a.AllowsCluster(cluster) && (len(a.TopicPrefixes) == 0 ||
		slices.ContainsFunc(a.TopicPrefixes, func(prefix string) bool { return strings.HasPrefix(topic, prefix) }))
}

// Check returns a Forbidden *Error that names what is out of reach, if anything is.
func (a Access) Check(scope Scope) error {
	if scope.Manage && !a.Manages() {
		return Refuse(Forbidden, "this needs an admin key with no limits")
	}
	for _, topic := range scope.Topics {
		switch {
		case !a.AllowsCluster(topic.Cluster):
			return Refuse(Forbidden, "this key may not use cluster %q", topic.Cluster)
		case !a.AllowsTopic(topic.Cluster, topic.Name):
			return Refuse(Forbidden, "this key is limited to topics that start with %s", strings.Join(a.TopicPrefixes, " or "))
		}
	}
	return nil
}
