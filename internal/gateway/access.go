package gateway

import (
	"context"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"tarn/domain"
	"tarn/internal/viewsql"
)

// Directory knows the gateway's clients.
type Directory interface {
	// Authenticate checks SASL/PLAIN credentials. It returns nil for wrong ones.
	Authenticate(ctx context.Context, username, password string) Principal
}

// Principal is an authenticated client. It is asked anew for each request, so
// its methods must be quick, current and safe for concurrent use.
type Principal interface {
	// Active turns false when the credentials are revoked or expire.
	Active() bool
	// Views lists the views that the client may read.
	Views() []*View
	// Topic says what a name means to the client. It returns the same *View for
	// as long as that view is unchanged.
	Topic(name string) (Visibility, *View)
	// SeesPhysical reports whether Topic can ever answer Physical.
	SeesPhysical() bool
	// GroupPrefix is put before the client's group names. Unless it is empty, it
	// starts with domain.ReservedTopicPrefix, and is the start of no other prefix.
	GroupPrefix() string
	// AllowsGroup reports whether the client may use a group name.
	AllowsGroup(name string) bool
}

// Visibility is what a topic name is to one client.
type Visibility int

// The visibilities.
const (
	Unknown   Visibility = iota // as if there were no such topic
	Forbidden                   // refused, whether or not there is one
	Physical                    // a topic of the main cluster, if there is one
	Virtual                     // a view
)

// View is one version of a view. Its fields do not change once it is in use.
type View struct {
	VCluster, Name string
	// Cluster is the id of the cluster that holds the statement's source.
	Cluster   string
	Statement *viewsql.Statement
	// NewDecoder is nil when values are plain JSON.
	NewDecoder func() viewsql.Decoder
	// FailFetch stops consumers at a bad record, which is otherwise left out.
	FailFetch bool
	// Placeholder is the empty topic, on the main cluster, that stands for the view
	// in groups. Its name comes from domain.PlaceholderTopic.
	Placeholder string
	// PlaceholderID is zero until that topic exists. Clients see it as the view's id.
	PlaceholderID [16]byte

	evaluators sync.Pool
}

func (v *View) evaluator() *viewsql.Evaluator {
	if e, ok := v.evaluators.Get().(*viewsql.Evaluator); ok {
		return e
	}
	if v.NewDecoder == nil {
		return v.Statement.NewEvaluator(nil)
	}
	return v.Statement.NewEvaluator(v.NewDecoder())
}

// topic is what a client's topic name leads to.
type topic struct {
	cluster *cluster
	source  string
	view    *View // nil for a physical topic
}

// resolve is the only way from a client's topic name to Kafka. It gives a Kafka
// error code when there is none.
func (s *session) resolve(name string) (topic, int16) {
	switch visibility, view := s.principal.Topic(name); {
	case visibility == Virtual && s.server.clusters[view.Cluster] != nil:
		return topic{cluster: s.server.clusters[view.Cluster], source: view.Statement.Source(), view: view}, 0
	case visibility == Physical && !domain.IsInternalTopic(name):
		return topic{cluster: s.server.main, source: name}, 0
	case visibility == Forbidden:
		return topic{}, kerr.TopicAuthorizationFailed.Code
	default:
		return topic{}, kerr.UnknownTopicOrPartition.Code
	}
}

// nameInGroups is what the coordinator calls a topic.
func (t topic) nameInGroups() string {
	if t.view != nil {
		return t.view.Placeholder
	}
	return t.source
}

// maxGroupBytes leaves room for a prefix within the protocol's longest string.
const maxGroupBytes = 16 << 10

// resolveGroup is the only way from a client's group name to Kafka.
func (s *session) resolveGroup(name string) (string, int16) {
	prefix := s.principal.GroupPrefix()
	switch {
	case name == "" || len(name) > maxGroupBytes:
		return "", kerr.InvalidGroupID.Code
	case !s.principal.AllowsGroup(name), prefix == "" && strings.HasPrefix(name, domain.ReservedTopicPrefix):
		return "", kerr.GroupAuthorizationFailed.Code
	default:
		return prefix + name, 0
	}
}
