// Package streamkap speaks Streamkap's topics API.
package streamkap

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"tarn/internal/api"
	"tarn/internal/api/topicadmin"
	"tarn/internal/kafka"
	"tarn/projections"
)

const tokenLifetime = 24 * time.Hour

type server struct {
	clusters *kafka.Clusters
	latest   *projections.Latest
}

// Dialect returns the routes.
func Dialect(clusters *kafka.Clusters, latest *projections.Latest) api.Dialect {
	s := &server{clusters: clusters, latest: latest}
	write := []string{"cluster", "dry_run"}
	return api.Dialect{Name: "streamkap", Fail: fail, Routes: slices.Concat(tagRoutes(), []api.Route{{
		Method: http.MethodPost, Path: "/auth/access-token", Need: api.Public, Handle: issueToken,
		Summary: "Exchange an API key for a token", Body: tokenRequest{}, Reply: tokenReply{},
	}, {
		Method: http.MethodPost, Path: "/topics", Handle: s.createTopic,
		Summary: "Create a topic", Query: write, Body: createRequest{}, Reply: writeReply{}, Status: http.StatusCreated,
	}, {
		Method: http.MethodGet, Path: "/topics", Handle: s.listTopics, Summary: "List topics", Query: listParameters, Reply: listReply{},
	}, {
		Method: http.MethodGet, Path: "/topics/details", Handle: s.listTopics, Summary: "List topics", Query: listParameters, Reply: listReply{},
	}, {
		Method: http.MethodPost, Path: "/topics/details/search", Need: api.Read, Handle: s.listTopics,
		Summary: "Search topics", Query: listParameters, Body: searchRequest{}, Reply: listReply{},
	}, {
		Method: http.MethodPost, Path: "/topics/table_metrics", Need: api.Read, Handle: s.topicMetrics,
		Summary: "Get figures of topics", Query: []string{"cluster"}, Body: metricsRequest{}, Reply: map[string]metricsReply{},
	}, {
		Method: http.MethodGet, Path: "/topics/:id", Handle: s.getTopic,
		Summary: "Get a topic", Query: []string{"cluster", "detailed"}, Reply: topicReply{},
	}, {
		Method: http.MethodPut, Path: "/topics/:id", Handle: s.updateTopic,
		Summary: "Change a topic, or create it", Query: write, Body: updateRequest{}, Reply: writeReply{},
	}, {
		Method: http.MethodDelete, Path: "/topics/:id", Handle: s.deleteTopic, Summary: "Delete a topic", Query: write, Reply: deleteReply{},
	}})}
}

// cluster returns the cluster that the request chose.
func (s *server) cluster(r *api.Request) (*kafka.Cluster, error) {
	cluster, err := s.clusters.Get(r.Query("cluster"))
	if err == nil && !r.Key.AllowsCluster(cluster.ID) {
		return nil, api.Errorf(http.StatusForbidden, "this key may not use cluster %q", cluster.ID)
	}
	return cluster, err
}

func (s *server) call(r *api.Request) (topicadmin.Call, error) {
	cluster, err := s.cluster(r)
	if err != nil {
		return topicadmin.Call{}, err
	}
	dryRun, err := r.QueryBool("dry_run")
	return topicadmin.Call{Request: r, Cluster: cluster, Name: r.Param("id"), DryRun: dryRun}, err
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

type tokenRequest struct {
	ClientID string `json:"client_id"`
	Secret   string `json:"secret"`
}

type tokenReply struct {
	AccessToken string `json:"accessToken"`
	// RefreshToken is empty: the vendor documents no route that takes one.
	RefreshToken string `json:"refreshToken"`
	Expires      string `json:"expires"`
	ExpiresIn    int    `json:"expiresIn"`
}

func issueToken(r *api.Request) error {
	f, err := readForm(r)
	if err != nil {
		return err
	}
	id, _ := f.fields["client_id"].(string)
	secret, _ := f.fields["secret"].(string)
	if err := r.SignIn(id, secret); err != nil {
		return err
	}
	token, err := r.IssueToken(tokenLifetime)
	if err != nil {
		return err
	}
	r.Gin.Header("Cache-Control", "no-store")
	return r.JSON(http.StatusOK, tokenReply{
		AccessToken: token, Expires: time.Now().Add(tokenLifetime).UTC().Format(time.RFC3339), ExpiresIn: int(tokenLifetime.Seconds()),
	})
}
