// Package streamkap speaks Streamkap's topics API.
package streamkap

import (
	"errors"
	"net/http"
	"strings"

	"tarn/internal/api"
	"tarn/internal/kafka"
)

type server struct {
	clusters *kafka.Clusters
}

// Dialect returns the routes.
func Dialect(clusters *kafka.Clusters) api.Dialect {
	s := &server{clusters: clusters}
	return api.Dialect{Name: "streamkap", Fail: fail, Routes: []api.Route{{
		Method: http.MethodPost, Path: "/topics", Handle: s.createTopic, Summary: "Create a topic",
		Query: []string{"cluster"}, Body: createRequest{}, Reply: createReply{}, Status: http.StatusCreated,
	}}}
}

// fail writes FastAPI's shapes: a list of issues for a 422, and a sentence for all else.
func fail(r *api.Request, problem *api.Problem) {
	found, listed := errors.AsType[issues](problem.Cause)
	switch {
	case listed:
	case problem.Parameter != "":
		found = issues{{Loc: []any{"query", problem.Parameter}, Msg: problem.Detail, Type: "value_error", Input: r.Query(problem.Parameter)}}
	case problem.Status == http.StatusUnprocessableEntity:
		location := []any{"body"}
		for part := range strings.FieldsFuncSeq(problem.Field, func(c rune) bool { return c == '/' }) {
			location = append(location, part)
		}
		found = issues{{Loc: location, Msg: problem.Detail, Type: "value_error"}}
	default:
		_ = r.JSON(problem.Status, map[string]string{"detail": problem.Detail})
		return
	}
	_ = r.JSON(http.StatusUnprocessableEntity, map[string]issues{"detail": found})
}
