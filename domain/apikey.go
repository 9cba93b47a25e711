package domain

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"slices"
	"time"
	"unicode/utf8"
)

func init() { register(CreateAPIKey{}, RevokeAPIKey{}, APIKeyCreated{}, APIKeyRevoked{}) }

// KindAPIKey is the kind of an APIKey.
const KindAPIKey Kind = "api-key"

const (
	maxKeyNameLength = 255
	maxKeyLimits     = 100
)

// APIKeyRef identifies the key with this id.
func APIKeyRef(id string) Ref { return Ref{Kind: KindAPIKey, Name: id} }

// APIKeySpec is the public part of a key.
type APIKeySpec struct {
	ID   string `json:"id"`
	Name string `json:"name,omitempty"`
	Access
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// APIKey is a credential. A revoked one is kept, so that --admin-key cannot revive it.
type APIKey struct {
	APIKeySpec
	SecretHash string
	CreatedAt  time.Time
	CreatedBy  string
	Revoked    bool
}

// Ref implements Resource.
func (k *APIKey) Ref() Ref { return APIKeyRef(k.ID) }

// Usable reports whether the key exists and is neither revoked nor expired.
func (k *APIKey) Usable(now time.Time) bool {
	return k != nil && !k.Revoked && (k.ExpiresAt.IsZero() || now.Before(k.ExpiresAt))
}

// HashSecret returns what is stored for a key's secret. A fast hash is enough
// because secrets are long and random.
func HashSecret(id, secret string) string {
	sum := sha256.Sum256([]byte(id + ":" + secret))
	return "sha256:" + hex.EncodeToString(sum[:])
}

// Authenticate returns the usable key that has this id and secret, or nil.
func Authenticate(state State, id, secret string, now time.Time) *APIKey {
	key, hash := Get[APIKey](state, APIKeyRef(id)), HashSecret(id, secret)
	if !key.Usable(now) || subtle.ConstantTimeCompare([]byte(key.SecretHash), []byte(hash)) != 1 {
		return nil
	}
	return key
}

// CreateAPIKey makes a key, or gives the key from --admin-key a new secret.
type CreateAPIKey struct {
	APIKeySpec
	SecretHash string `json:"secret_hash"`
}

// Type implements Change.
func (CreateAPIKey) Type() string { return "tarn.api-key.create.v1" }

// Target implements Command.
func (c CreateAPIKey) Target() Ref { return APIKeyRef(c.ID) }

// Scope implements Command.
func (CreateAPIKey) Scope() Scope { return Scope{Manage: true} }

// Admit implements Command.
func (c CreateAPIKey) Admit(State) error {
	switch {
	case !slices.Contains(roles, c.Role):
		return InvalidField("role", "role must be reader, writer or admin")
	case utf8.RuneCountInString(c.Name) > maxKeyNameLength:
		return InvalidField("name", "name may have at most %d characters", maxKeyNameLength)
	case len(c.TopicPrefixes) > maxKeyLimits:
		return InvalidField("topic_prefixes", "a key may have at most %d topic prefixes", maxKeyLimits)
	}
	for _, prefix := range c.TopicPrefixes {
		if !topicCharacters.MatchString(prefix) {
			return InvalidField("topic_prefixes", "%q is not the start of a topic name: use letters, digits, '.', '_' and '-', with no wildcard", prefix)
		}
	}
	return nil
}

// Apply implements Change.
func (c CreateAPIKey) Apply(_ Resource, stamp Stamp) Resource {
	return &APIKey{APIKeySpec: c.APIKeySpec, SecretHash: c.SecretHash, CreatedAt: stamp.Time, CreatedBy: stamp.Actor}
}

// RevokeAPIKey ends a key, and the tokens issued for it, at once.
type RevokeAPIKey struct {
	ID string `json:"id"`
}

// Type implements Change.
func (RevokeAPIKey) Type() string { return "tarn.api-key.revoke.v1" }

// Target implements Command.
func (c RevokeAPIKey) Target() Ref { return APIKeyRef(c.ID) }

// Scope implements Command.
func (RevokeAPIKey) Scope() Scope { return Scope{Manage: true} }

// Admit implements Command.
func (c RevokeAPIKey) Admit(state State) error {
	if key := Get[APIKey](state, c.Target()); key == nil || key.Revoked {
		return Refuse(NotFound, "API key %q not found", c.ID)
	}
	return nil
}

// Apply implements Change.
func (RevokeAPIKey) Apply(current Resource, _ Stamp) Resource {
	return edit(current, func(key *APIKey) { key.Revoked = true })
}

// APIKeyCreated reports a new key, without its secret's hash.
type APIKeyCreated struct {
	unchanged
	APIKeySpec
}

// Type implements Change.
func (APIKeyCreated) Type() string { return "tarn.api-key.created.v1" }

// APIKeyRevoked reports that a key no longer works.
type APIKeyRevoked struct {
	unchanged
	ID string `json:"id"`
}

// Type implements Change.
func (APIKeyRevoked) Type() string { return "tarn.api-key.revoked.v1" }
