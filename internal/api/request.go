package api

import (
	"context"
	"net/url"
	"strconv"
	"strings"

	"github.com/gin-gonic/gin"

	"tarn/domain"
	"tarn/projections"
)

// Request is one call that has passed the checks of its route.
type Request struct {
	Gin *gin.Context
	ID  string
	// Key is the caller. Handlers hold what they show to its limits; Submit does so for what they change.
	Key *domain.APIKey
	// State holds every write that was acknowledged before the request arrived.
	State *projections.State
	Body  []byte

	server  *Server
	dialect string
	identity
}

// Context ends when the client goes away.
func (r *Request) Context() context.Context { return r.Gin.Request.Context() }

// WaitContext is Context for a long poll or a stream: it also ends when the server is shutting down.
func (r *Request) WaitContext() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.Context())
	release := context.AfterFunc(r.server.stopping, cancel)
	return ctx, func() { release(); cancel() }
}

// Sync brings State up to date.
func (r *Request) Sync() error {
	state, err := r.server.config.Projection.Sync(r.Context())
	if err == nil {
		r.State = state
	}
	return err
}

// Param returns a path parameter, unescaped.
func (r *Request) Param(name string) string {
	// The server has already refused a path with a broken escape.
	value, _ := url.PathUnescape(r.Gin.Param(name))
	return value
}

// Query returns a query parameter, or "".
func (r *Request) Query(name string) string { return r.Gin.Query(name) }

// QueryList returns the values of a query parameter that may be repeated, separated by commas, or both.
func (r *Request) QueryList(name string) []string { return SplitList(r.Gin.QueryArray(name)...) }

// SplitList splits texts at commas and spaces.
func SplitList(texts ...string) []string {
	return strings.FieldsFunc(strings.Join(texts, ","), func(c rune) bool { return c == ',' || c == ' ' })
}

// QueryInt returns a query parameter that must lie from least to most, or fallback when it is absent.
func (r *Request) QueryInt(name string, fallback, least, most int) (int, error) {
	if r.Query(name) == "" {
		return fallback, nil
	}
	value, err := strconv.Atoi(r.Query(name))
	if err != nil || value < least || value > most {
		return 0, BadParameter(name, "%s must be a whole number from %d to %d", name, least, most)
	}
	return value, nil
}

// QueryBool returns a query parameter that is false when absent.
func (r *Request) QueryBool(name string) (bool, error) {
	if r.Query(name) == "" {
		return false, nil
	}
	value, err := strconv.ParseBool(r.Query(name))
	if err != nil {
		return false, BadParameter(name, "%s must be true or false", name)
	}
	return value, nil
}

// URL returns the absolute address of one of the API's paths.
func (r *Request) URL(path string) string {
	if base := r.server.config.PublicURL; base != "" {
		return strings.TrimSuffix(base, "/") + path
	}
	if r.Gin.Request.TLS != nil {
		return "https://" + r.Gin.Request.Host + path
	}
	return "http://" + r.Gin.Request.Host + path
}

// JSON writes the reply. It returns nil, so that a handler can end with it.
func (r *Request) JSON(status int, reply any) error {
	r.Gin.PureJSON(status, reply)
	return nil
}

// Empty writes a reply with no body.
func (r *Request) Empty(status int) error {
	r.Gin.AbortWithStatus(status)
	return nil
}
