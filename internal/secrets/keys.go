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
type Key struct{ material []byte }

// NewKey refuses a key that is too short.
func NewKey(text string) (Key, error) {
	if len(text) < MinKeyLength {
		return Key{}, fmt.Errorf("--secret-key must have at least %d characters", MinKeyLength)
	}
	return Key{material: []byte(text)}, nil
}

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
