package icebergrest

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"time"

	"tarn/internal/api"
)

const (
	tokenPath     = "/oauth/tokens"
	tokenLifetime = 15 * time.Minute

	clientCredentials = "client_credentials"
	tokenExchange     = "urn:ietf:params:oauth:grant-type:token-exchange"
	accessTokenType   = "urn:ietf:params:oauth:token-type:access_token"

	invalidRequest   errorType = "invalid_request"
	invalidClient    errorType = "invalid_client"
	unsupportedGrant errorType = "unsupported_grant_type"
)

type tokenReply struct {
	AccessToken     string `json:"access_token"`
	TokenType       string `json:"token_type"`
	ExpiresIn       int    `json:"expires_in"`
	IssuedTokenType string `json:"issued_token_type"`
}

type tokenError struct {
	Error       errorType `json:"error"`
	Description string    `json:"error_description"`
}

// issueToken takes any scope: clients differ in what they ask for, and a token can do just what its key can here.
func issueToken(r *api.Request) error {
	form, err := url.ParseQuery(string(r.Body))
	if err != nil || !form.Has("grant_type") {
		return api.Errorf(http.StatusBadRequest, "send a URL-encoded form with grant_type=%s", clientCredentials)
	}
	switch grant := form.Get("grant_type"); {
	case grant == clientCredentials:
		err = signIn(r, form)
	case grant == tokenExchange && !form.Has("actor_token"):
		// This is how Iceberg's Java client renews its token, which it also sends as its credential.
		err = r.Reauthenticate()
	default:
		detail := "grant_type must be " + clientCredentials + ", or a token exchange that renews the caller's own token"
		err = &api.Problem{Status: http.StatusBadRequest, Detail: detail, Cause: unsupportedGrant}
	}
	if err != nil {
		return err
	}
	token, err := r.IssueToken(tokenLifetime)
	if err != nil {
		return err
	}
	r.Gin.Header("Cache-Control", "no-store")
	return r.JSON(http.StatusOK, tokenReply{
		AccessToken: token, TokenType: "bearer", ExpiresIn: int(tokenLifetime.Seconds()), IssuedTokenType: accessTokenType,
	})
}

func signIn(r *api.Request, form url.Values) error {
	id, secret, inHeader := r.Gin.Request.BasicAuth()
	if !inHeader {
		return r.SignIn(form.Get("client_id"), form.Get("client_secret"))
	}
	err := r.SignIn(id, secret)
	// RFC 6749 has clients escape a secret in this header. Some do, and some do not.
	if unescaped, escapeErr := url.QueryUnescape(secret); err != nil && escapeErr == nil && unescaped != secret {
		return r.SignIn(id, unescaped)
	}
	return err
}

func failToken(r *api.Request, problem *api.Problem) {
	code, _ := errors.AsType[errorType](problem.Cause)
	if problem.Status == http.StatusUnauthorized {
		code = invalidClient
	}
	r.Gin.PureJSON(problem.Status, tokenError{Error: cmp.Or(code, invalidRequest), Description: problem.Detail})
}
