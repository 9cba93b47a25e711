// Package conduktor speaks Conduktor Gateway's API: views, virtual clusters, service accounts and tokens.
package conduktor

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
	"tarn/internal/secrets"
	"tarn/projections"
)

const (
	basePath   = "/gateway/v2"
	apiVersion = "gateway/v2"
)

// Dialect returns the routes under /gateway/v2, and /health.
func Dialect(clusters *kafka.Clusters, secretKey secrets.Key) api.Dialect {
	routes := slices.Concat(viewRoutes(clusters), virtualClusterRoutes(), serviceAccountRoutes(secretKey))
	return api.Dialect{Name: "conduktor", Routes: append(routes, discoveryRoutes(routes)...), Fail: fail}
}

type errorReply struct {
	Title string `json:"title"`
	Msg   string `json:"msg"`
}

// fail says the same in both fields, since clients show one or the other.
func fail(r *api.Request, problem *api.Problem) {
	status := problem.Status
	if status == http.StatusUnprocessableEntity {
		status = http.StatusBadRequest
	}
	_ = r.JSON(status, errorReply{Title: problem.Detail, Msg: problem.Detail})
}

// resource is the shape of every kind.
type resource[Metadata, Spec any] struct {
	Kind       string   `json:"kind"`
	APIVersion string   `json:"apiVersion"`
	Metadata   Metadata `json:"metadata"`
	Spec       Spec     `json:"spec"`
}

// scopedName identifies what lives in a virtual cluster.
type scopedName struct {
	Name     string `json:"name"`
	VCluster string `json:"vCluster,omitempty"`
}

func (n scopedName) vcluster() string { return cmp.Or(n.VCluster, domain.Passthrough) }

func (body *resource[Metadata, Spec]) read(r *api.Request, kind string) error {
	switch err := r.Decode(body); {
	case err != nil:
		return err
	case !strings.EqualFold(body.Kind, kind):
		return domain.InvalidField("kind", "kind must be %s", kind)
	case body.APIVersion != apiVersion && body.APIVersion != "v2":
		return domain.InvalidField("apiVersion", "apiVersion must be %s", apiVersion)
	}
	return nil
}

func readName(r *api.Request) (scopedName, error) {
	var name scopedName
	if err := r.Decode(&name); err != nil || name.Name != "" {
		return name, err
	}
	return name, domain.InvalidField("name", "name is required")
}

// matches applies a list's name and vcluster filters.
func matches(r *api.Request, vcluster, name string) bool {
	return cmp.Or(r.Query("name"), name) == name && cmp.Or(r.Query("vcluster"), vcluster) == vcluster
}

type upsertResult string

const (
	created    upsertResult = "Created"
	updated    upsertResult = "Updated"
	notChanged upsertResult = "NotChanged"
)

func compare(exists, same bool) upsertResult {
	switch {
	case !exists:
		return created
	case same:
		return notChanged
	default:
		return updated
	}
}

type upsertReply[Resource any] struct {
	Resource     Resource     `json:"resource"`
	UpsertResult upsertResult `json:"upsertResult"`
}

// upsert answers a PUT. With dryMode it makes every check and stores nothing.
// decide may add to the command what it learns from the state.
func upsert[Command domain.Command, Resource any](r *api.Request, put *Command, shown Resource, decide func(*projections.State) (upsertResult, error)) error {
	dry, err := r.QueryBool("dryMode")
	if err = cmp.Or(err, r.Key.Check((*put).Scope())); err != nil {
		return err
	}
	result := notChanged // as it is for a retry that was already accepted
	build := func(state *projections.State) (_ domain.Command, err error) {
		if err := (*put).Admit(state); err != nil {
			return nil, err
		}
		if result, err = decide(state); err != nil || result == notChanged {
			return nil, err
		}
		return *put, nil
	}
	if dry {
		_, err = build(r.State)
	} else {
		_, err = r.Submit(build)
	}
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, upsertReply[Resource]{shown, result})
}

// remove answers a DELETE.
func remove(r *api.Request, build api.Build) error {
	if r.Query("dryMode") != "" && r.Query("dryMode") != "false" {
		return api.BadParameter("dryMode", "dryMode goes with PUT only")
	}
	if _, err := r.Submit(build); err != nil {
		return err
	}
	return r.Empty(http.StatusNoContent)
}

func always(command domain.Command) api.Build {
	return func(*projections.State) (domain.Command, error) { return command, nil }
}
