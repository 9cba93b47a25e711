// Package secrets holds all that uses --secret-key: sealed values, which stay
// out of the log, and signed tokens.
package secrets

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// MinKeyLength is the shortest --secret-key.
const MinKeyLength = 32

// Key is the secret key. Each use derives its own key from it.
type Key struct {
	material []byte
	// others open and verify, but never seal or sign.
	others []Key
}

// NewKey refuses a key that is too short.
func NewKey(text string, others ...string) (Key, error) {
	if len(text) < MinKeyLength {
		return Key{}, fmt.Errorf("--secret-key must have at least %d characters", MinKeyLength)
	}
	key := Key{material: []byte(text)}
	for _, other := range others {
		if len(other) < MinKeyLength {
			return Key{}, fmt.Errorf("each of --other-secret-keys must have at least %d characters", MinKeyLength)
		}
		key.others = append(key.others, Key{material: []byte(other)})
	}
	return key, nil
}

// Accepted returns this key, and then the others of a rotation.
func (k Key) Accepted() []Key { return append([]Key{k}, k.others...) }

// Derive returns 32 bytes that only this key gives for this purpose and these parts.
func (k Key) Derive(purpose string, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, k.material)
	mac.Write([]byte(purpose))
	for _, part := range parts {
		_, _ = fmt.Fprintf(mac, "\x00%d:", len(part))
		mac.Write(part)
	}
	return mac.Sum(nil)
}

// Name identifies the key without revealing it.
func (k Key) Name() string { return hex.EncodeToString(k.Derive("name")[:6]) }
