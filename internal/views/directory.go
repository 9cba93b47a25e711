// Package views connects the stored views to the gateway and to Kafka.
package views

import (
	"context"
	"encoding/base64"
	"log/slog"
	"runtime"
	"sync"
	"time"
	"weak"

	"tarn/domain"
	"tarn/internal/gateway"
	"tarn/internal/kafka"
	"tarn/internal/secrets"
	"tarn/internal/viewsql"
	"tarn/projections"
)

const (
	tokenAudience = "kafka-gateway"
	syncTimeout   = 2 * time.Second
)

// IssueToken returns a service account's password for the gateway. It works nowhere else.
func IssueToken(key secrets.Key, account *domain.ServiceAccount, expiresAt time.Time) (string, error) {
	return key.Sign(secrets.Token{Audience: tokenAudience, Subject: account.Ref().Name, Generation: account.Generation, ExpiresAt: expiresAt})
}

// Directory answers the gateway's questions from the projection.
type Directory struct {
	Projection *projections.Projection
	Clusters   *kafka.Clusters
	SecretKey  secrets.Key
	Logger     *slog.Logger

	// compiled holds a *gateway.View for as long as some state holds its *domain.View.
	compiled sync.Map
}

// Authenticate implements gateway.Directory. While the log is out of reach it goes by the last state known.
func (d *Directory) Authenticate(ctx context.Context, username, password string) gateway.Principal {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	state, err := d.Projection.Sync(ctx)
	if err != nil {
		state = d.Projection.Current()
	}
	if key := domain.Authenticate(state, username, password, time.Now()); key != nil {
		return d.keyPrincipal(key, domain.ExternalServiceAccount(state, key.ID))
	}
	token, err := d.SecretKey.Verify(password, tokenAudience)
	if err != nil {
		return nil
	}
	account := domain.Get[domain.ServiceAccount](state, domain.Ref{Kind: domain.KindServiceAccount, Name: token.Subject})
	if account == nil || account.Name != username || account.Generation != token.Generation {
		return nil
	}
	return d.accountPrincipal(account, func(state domain.State) bool {
		current := domain.Get[domain.ServiceAccount](state, account.Ref())
		return current != nil && current.Generation == token.Generation && time.Now().Before(token.ExpiresAt)
	})
}

// compile returns nil for a statement that only a newer Tarn understands.
func (d *Directory) compile(stored *domain.View) *gateway.View {
	key := weak.Make(stored)
	found, known := d.compiled.Load(key)
	if !known {
		if found, known = d.compiled.LoadOrStore(key, d.build(stored)); !known {
			runtime.AddCleanup(stored, d.compiled.Delete, any(key))
		}
	}
	return found.(*gateway.View)
}

func (d *Directory) build(stored *domain.View) *gateway.View {
	statement, err := viewsql.Compile(stored.Statement)
	if err != nil {
		d.Logger.Error("this gateway cannot serve a view", "view", stored.Ref().Name, "error", err)
		return nil
	}
	view := &gateway.View{
		VCluster: stored.VCluster, Name: stored.Name, Cluster: stored.Cluster, Statement: statement,
		FailFetch: stored.OnError == domain.OnErrorFailFetch, Placeholder: stored.Placeholder(),
	}
	id, _ := base64.RawURLEncoding.DecodeString(stored.PlaceholderID)
	copy(view.PlaceholderID[:], id)
	if connection := stored.Registry; connection != "" {
		view.NewDecoder = func() viewsql.Decoder {
			if schemas := d.Clusters.Registries[connection]; schemas != nil {
				return NewDecoder(schemas)
			}
			return unconfigured(connection)
		}
	}
	return view
}
