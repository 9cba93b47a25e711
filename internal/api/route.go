// Package api is what every HTTP dialect shares: routing, keys, limits,
// linearizable reads and the admission of commands. Each sub-package translates
// one vendor's API, with that vendor's error shape.
package api

import (
	"net/http"

	"tarn/domain"
)

// Need is what a route asks of its caller.
type Need int

// What routes can need. The zero value is the safe one.
const (
	// ByMethod needs a reader for GET and HEAD, and a writer for all else.
	ByMethod Need = iota
	// Read needs a reader, whatever the method.
	Read
	// Manage needs an admin with no limits.
	Manage
	// Public needs no key. The handler has no Key, and no State until it calls SignIn.
	Public
)

// Route is one method on one path.
type Route struct {
	Method string
	// Path is in Gin's syntax, as in /topics/:id.
	Path   string
	Need   Need
	Handle func(*Request) error
	// MaxBody is 0 for MaxBodyBytes.
	MaxBody int64

	// The rest describes the route, for the OpenAPI document.
	Summary string
	Query   []string
	// Body and Reply are zero values of the JSON types, or nil for none.
	Body  any
	Reply any
	// Status is that of success; 0 for 200.
	Status int
}

// Role is the least role that may call the route.
func (r Route) Role() domain.Role {
	switch {
	case r.Need == Manage:
		return domain.Admin
	case r.Need == Read || r.Method == http.MethodGet || r.Method == http.MethodHead:
		return domain.Reader
	default:
		return domain.Writer
	}
}

// Dialect is one API.
type Dialect struct {
	// Name is also the audience of the tokens that work on these routes.
	Name   string
	Routes []Route
	// Fail writes a problem in the dialect's own shape. It may change the status.
	Fail func(*Request, *Problem)
}
