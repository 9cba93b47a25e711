// Package native serves Tarn's own resources, under /tarn/v1.
package native

import (
	"net/http"
	"strings"

	"tarn/internal/api"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
)

// Dialect gives routes Tarn's own error shape.
func Dialect(routes ...api.Route) api.Dialect {
	return api.Dialect{Name: "tarn", Routes: routes, Fail: fail}
}

// Failure is the body of a refusal.
type Failure struct {
	Error struct {
		Code      string `json:"code"`
		Message   string `json:"message"`
		Field     string `json:"field,omitempty"`
		RequestID string `json:"request_id"`
	} `json:"error"`
}

func fail(r *api.Request, problem *api.Problem) {
	var failure Failure
	failure.Error.Code = strings.ReplaceAll(strings.ToLower(http.StatusText(problem.Status)), " ", "_")
	failure.Error.Message, failure.Error.Field, failure.Error.RequestID = problem.Detail, problem.Field+problem.Parameter, r.ID
	_ = r.JSON(problem.Status, failure)
}

// Page is one page of a list.
type Page[T any] struct {
	Data []T `json:"data"`
	// NextPageToken is absent on the last page.
	NextPageToken string `json:"next_page_token,omitempty"`
}

// PageSize reads the page_size parameter.
func PageSize(r *api.Request) (int, error) {
	return r.QueryInt("page_size", defaultPageSize, 1, maxPageSize)
}
