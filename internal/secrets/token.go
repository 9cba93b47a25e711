package secrets

import (
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// Token is what a signed token says.
type Token struct {
	// Audience is the one place where the token works.
	Audience string
	Subject  string
	// Generation ties the token to its subject's present credentials, so that it dies with them.
	Generation string
	ExpiresAt  time.Time
}

// Sign returns the token as a JWT.
func (k Key) Sign(token Token) (string, error) {
	claims := jwt.RegisteredClaims{
		Issuer: "tarn", Audience: jwt.ClaimStrings{token.Audience}, Subject: token.Subject, ID: token.Generation,
		ExpiresAt: jwt.NewNumericDate(token.ExpiresAt),
	}
	return jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(k.Derive("token"))
}

// Verify returns what an unexpired JWT for this audience says.
func (k Key) Verify(text, audience string) (Token, error) {
	var claims jwt.RegisteredClaims
	var keys jwt.VerificationKeySet
	for _, key := range k.Accepted() {
		keys.Keys = append(keys.Keys, key.Derive("token"))
	}
	_, err := jwt.ParseWithClaims(text, &claims, func(*jwt.Token) (any, error) { return keys, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Name}), jwt.WithAudience(audience), jwt.WithExpirationRequired())
	if err != nil {
		return Token{}, err
	}
	return Token{Audience: audience, Subject: claims.Subject, Generation: claims.ID, ExpiresAt: claims.ExpiresAt.Time}, nil
}
