package api

import (
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
	"time"

	"tarn/domain"
	"tarn/internal/secrets"
)

// One Terraform provider forgets a resource on a 403, so a bad key must be a 401.
var errBadKey = &Problem{Status: http.StatusUnauthorized, Detail: "invalid API key: it is unknown, revoked or expired, or the secret is wrong"}

func (r *Request) authorize(route Route) error {
	if err := r.Reauthenticate(); err != nil {
		return err
	}
	if err := r.server.limiter.admit(r); err != nil {
		return err
	}
	if !r.Key.Role.Includes(route.Role()) {
		return Errorf(http.StatusForbidden, "this needs the %s role, and the key has %s", route.Role(), r.Key.Role)
	}
	return r.Key.Check(domain.Scope{Manage: route.Need == Manage})
}

// Reauthenticate sets State and Key from the Authorization header.
func (r *Request) Reauthenticate() error {
	if id, secret, ok := r.Gin.Request.BasicAuth(); ok {
		return r.checkSecret(id, secret)
	}
	scheme, credential, _ := strings.Cut(r.Gin.GetHeader("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return Errorf(http.StatusUnauthorized, "send an API key, as Basic KEY:SECRET or Bearer KEY:SECRET")
	}
	credential = strings.TrimSpace(credential)
	if id, secret, isKey := strings.Cut(credential, ":"); isKey {
		return r.checkSecret(id, secret)
	}
	return r.checkToken(credential)
}

func (r *Request) checkSecret(id, secret string) error {
	if err := r.Sync(); err != nil {
		return err
	}
	key := domain.Authenticate(r.State, id, secret, time.Now())
	if key == nil {
		return errBadKey
	}
	return r.acceptKey(key)
}

func (r *Request) checkToken(text string) error {
	token, err := r.server.config.SecretKey.Verify(text, r.dialect)
	if err != nil {
		return Errorf(http.StatusUnauthorized, "invalid API key or token: a token works only where it was issued, until it expires")
	}
	if err := r.Sync(); err != nil {
		return err
	}
	key := domain.Get[domain.APIKey](r.State, domain.APIKeyRef(token.Subject))
	if !key.Usable(time.Now()) || !slices.ContainsFunc(r.server.config.SecretKey.Accepted(), func(signer secrets.Key) bool {
		return token.Generation == generation(signer, key)
	}) {
		return errBadKey
	}
	return r.acceptKey(key)
}

// acceptKey keeps out a virtual cluster's key, which could read here what its views hide.
func (r *Request) acceptKey(key *domain.APIKey) error {
	if account := domain.ConfiningAccount(r.State, key); account != nil {
		return Errorf(http.StatusForbidden, "this key is service account %q of virtual cluster %q, so it works only at the Kafka gateway", account.Name, account.VCluster)
	}
	r.Key = key
	return nil
}

func generation(signer secrets.Key, key *domain.APIKey) string {
	return hex.EncodeToString(signer.Derive("generation", []byte(key.SecretHash))[:8])
}

// SignIn checks a key that a Public route got in its body, and sets State and Key.
func (r *Request) SignIn(id, secret string) error {
	if err := r.checkSecret(id, secret); err != nil {
		return err
	}
	return r.server.limiter.admit(r)
}

// IssueToken returns a bearer token that stands for the caller's key on this dialect's routes only.
func (r *Request) IssueToken(lifetime time.Duration) (string, error) {
	return r.server.config.SecretKey.Sign(secrets.Token{
		Audience: r.dialect, Subject: r.Key.ID, Generation: generation(r.server.config.SecretKey, r.Key), ExpiresAt: time.Now().Add(lifetime),
	})
}
