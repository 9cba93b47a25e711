package views

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"tarn/domain"
	"tarn/internal/gateway"
)

// principal is an API key or a service account, as a client of the gateway.
type principal struct {
	directory *Directory
	vcluster  string
	account   string        // empty for a key that is no service account
	access    domain.Access // a service account has no limits but its virtual cluster
	prefix    string
	active    func(domain.State) bool
}

func (d *Directory) accountPrincipal(account *domain.ServiceAccount, active func(domain.State) bool) *principal {
	p := &principal{directory: d, vcluster: account.VCluster, account: account.Name, active: active}
	if p.vcluster != domain.Passthrough {
		p.prefix = domain.ReservedTopicPrefix + "vcluster." + p.vcluster + "."
	}
	return p
}

// keyPrincipal is a key in passthrough, unless an external service account of another virtual cluster names it.
func (d *Directory) keyPrincipal(key *domain.APIKey, external *domain.ServiceAccount) *principal {
	active := func(state domain.State) bool {
		current, account := domain.Get[domain.APIKey](state, key.Ref()), domain.ExternalServiceAccount(state, key.ID)
		sameAccount := account == external || account != nil && external != nil && *account == *external
		return current.Usable(time.Now()) && current.SecretHash == key.SecretHash && sameAccount
	}
	if external != nil && external.VCluster != domain.Passthrough {
		return d.accountPrincipal(external, active)
	}
	p := &principal{directory: d, vcluster: domain.Passthrough, access: key.Access, active: active}
	if !p.SeesPhysical() {
		// Groups live on the main cluster, whose own groups are out of this key's reach.
		clusters := sha256.Sum256([]byte(strings.Join(slices.Sorted(slices.Values(key.Clusters)), "\n")))
		p.prefix = fmt.Sprintf("%sclusters.%x.", domain.ReservedTopicPrefix, clusters[:8])
	}
	return p
}

func (p *principal) mainCluster() string { return p.directory.Clusters.All[0].ID }

func (p *principal) Active() bool { return p.active(p.directory.Projection.Current()) }

func (p *principal) SeesPhysical() bool {
	return p.vcluster == domain.Passthrough && p.access.AllowsCluster(p.mainCluster())
}

func (p *principal) GroupPrefix() string { return p.prefix }

func (p *principal) admitted(state domain.State) bool {
	vcluster, err := domain.FindVirtualCluster(state, p.vcluster)
	return err == nil && vcluster.Spec.Admits(p.account)
}

func (p *principal) AllowsGroup(name string) bool {
	byPrefix := domain.Access{TopicPrefixes: p.access.TopicPrefixes}
	return p.admitted(p.directory.Projection.Current()) && byPrefix.AllowsTopic("", name)
}

func (p *principal) Views() []*gateway.View {
	state := p.directory.Projection.Current()
	if !p.admitted(state) {
		return nil
	}
	var views []*gateway.View
	for member := range state.Find(domain.UsersOf(domain.VirtualClusterRef(p.vcluster))) {
		if stored, ok := member.(*domain.View); ok && p.access.Check(stored.Scope()) == nil {
			if view := p.directory.compile(stored); view != nil {
				views = append(views, view)
			}
		}
	}
	return views
}

func (p *principal) Topic(name string) (gateway.Visibility, *gateway.View) {
	state := p.directory.Projection.Current()
	stored := domain.Get[domain.View](state, domain.ViewRef(p.vcluster, name))
	switch {
	case !p.admitted(state):
		return gateway.Forbidden, nil
	case stored != nil && p.access.Check(stored.Scope()) == nil:
		if view := p.directory.compile(stored); view != nil {
			return gateway.Virtual, view
		}
		return gateway.Unknown, nil
	case p.vcluster != domain.Passthrough:
		return gateway.Unknown, nil
	case p.access.AllowsTopic(p.mainCluster(), name):
		return gateway.Physical, nil
	default:
		return gateway.Forbidden, nil
	}
}
