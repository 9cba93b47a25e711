// Package oauth calls a JSON API with a token from OAuth's client credentials flow.
package oauth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
	"golang.org/x/sync/semaphore"

	"tarn/internal/catalogs"
)

const (
	maxReplyBytes = 64 << 20
	maxErrorBytes = 64 << 10
	// statusTokenExpired is how Iceberg REST catalogs may say that a token is too old.
	statusTokenExpired = 419
)

// Client is safe for concurrent use. None of its errors holds the secret or a token, even if a server repeats them.
type Client struct {
	http        *http.Client
	credentials clientcredentials.Config
	signingIn   *semaphore.Weighted
	token       *oauth2.Token
}

// New makes no request.
func New(client *http.Client, credentials clientcredentials.Config) *Client {
	return &Client{http: client, credentials: credentials, signingIn: semaphore.NewWeighted(1)}
}

// Error is an answer other than success.
type Error struct {
	Request string
	Status  int
	// Code is the server's name for the error, if it gave one.
	Code    string
	Message string
}

func (e *Error) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("%s answered %s: %s", e.Request, strings.TrimSpace(fmt.Sprint(e.Status, " ", e.Code)), e.Message), ": ")
}

// Unwrap tells a considered refusal from an outage or a lost race.
func (e *Error) Unwrap() error {
	passing := e.Status == http.StatusRequestTimeout || e.Status == http.StatusConflict || e.Status == http.StatusTooManyRequests
	if passing || e.Status >= http.StatusInternalServerError {
		return nil
	}
	return catalogs.ErrRefused
}

// Answer returns the *Error in err, or an empty one.
func Answer(err error) *Error {
	answer, _ := errors.AsType[*Error](err)
	return cmp.Or(answer, &Error{})
}

// Do sends body as JSON, unless it is nil, and reads the answer into reply, unless that is.
func (c *Client) Do(ctx context.Context, method, address string, body, reply any) error {
	var payload []byte
	if body != nil {
		var err error
		if payload, err = json.Marshal(body); err != nil {
			return err
		}
	}
	var rejected *oauth2.Token
	for {
		token, err := c.signIn(ctx, rejected)
		if err != nil {
			return err
		}
		err = c.send(ctx, token, method, address, payload, reply)
		// A token may be revoked early, or come with no expiry.
		if status := Answer(err).Status; rejected != nil || status != http.StatusUnauthorized && status != statusTokenExpired {
			return err
		}
		rejected = token
	}
}

func (c *Client) signIn(ctx context.Context, rejected *oauth2.Token) (*oauth2.Token, error) {
	if err := c.signingIn.Acquire(ctx, 1); err != nil {
		return nil, fmt.Errorf("sign in: %w", err)
	}
	defer c.signingIn.Release(1)
	if c.token.Valid() && c.token != rejected {
		return c.token, nil
	}
	token, err := c.credentials.Token(context.WithValue(ctx, oauth2.HTTPClient, c.http))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// Not an *Error, or callers would take the sign-in's status for that of their own request.
		answer := c.describe("signing in at "+c.credentials.TokenURL, refusal.Response.StatusCode, refusal.Body, "")
		if err = errors.New(answer.Error()); answer.Unwrap() != nil {
			err = catalogs.Refused(err)
		}
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("sign in: %w", err)
	}
	c.token = token
	return token, nil
}

func (c *Client) send(ctx context.Context, token *oauth2.Token, method, address string, payload []byte, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(payload))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token.AccessToken)
	request.Header.Set("Accept", "application/json")
	request.Header.Set("User-Agent", "tarn")
	if payload != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	what := method + " " + request.URL.Path
	if response.StatusCode >= http.StatusMultipleChoices {
		text, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
		return c.describe(what, response.StatusCode, text, token.AccessToken)
	}
	text, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err == nil && reply != nil {
		err = json.Unmarshal(text, reply)
	}
	if err != nil {
		return fmt.Errorf("read the answer to %s: %w", what, err)
	}
	return nil
}

// describe reads the error shapes of Iceberg, Unity and OAuth. Any other body, such as a proxy's page, is left out.
func (c *Client) describe(request string, status int, body []byte, token string) *Error {
	var flat struct {
		Error       json.RawMessage `json:"error"`
		Code        string          `json:"error_code"`
		Message     string          `json:"message"`
		Description string          `json:"error_description"`
	}
	var nested struct{ Type, Message string }
	var oauthCode string
	_ = json.Unmarshal(body, &flat)
	_ = json.Unmarshal(flat.Error, &nested)
	_ = json.Unmarshal(flat.Error, &oauthCode)
	message := cmp.Or(nested.Message, flat.Message, flat.Description)
	if status < http.StatusBadRequest && message == "" {
		message = "Tarn follows no redirect; give it the final address"
	}
	return &Error{Request: request, Status: status, Code: c.scrub(cmp.Or(nested.Type, flat.Code, oauthCode), token), Message: c.scrub(message, token)}
}

func (c *Client) scrub(text, token string) string {
	secret := c.credentials.ClientSecret
	basic := base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(c.credentials.ClientID) + ":" + url.QueryEscape(secret)))
	for _, hidden := range []string{token, basic, url.QueryEscape(secret), secret} {
		if hidden != "" {
			text = strings.ReplaceAll(text, hidden, "[hidden]")
		}
	}
	return text
}
