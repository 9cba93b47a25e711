// Package tableflow speaks Confluent's Tableflow API.
package tableflow

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
)

const apiVersion = "tableflow/v1"

// Dialect gives routes Confluent's error shape.
func Dialect(routes ...api.Route) api.Dialect {
	return api.Dialect{Name: "confluent", Routes: routes, Fail: fail}
}

type failure struct {
	ID     string            `json:"id"`
	Status string            `json:"status"`
	Code   string            `json:"code"`
	Title  string            `json:"title"`
	Detail string            `json:"detail"`
	Source map[string]string `json:"source,omitempty"`
}

var codeOfStatus = map[int]string{
	http.StatusBadRequest:          "invalid_filter",
	http.StatusUnauthorized:        "user_unauthenticated",
	http.StatusForbidden:           "user_unauthorized",
	http.StatusNotFound:            "resource_not_found",
	http.StatusConflict:            "resource_already_exists",
	http.StatusUnprocessableEntity: "invalid_configuration",
}

func fail(r *api.Request, problem *api.Problem) {
	title := http.StatusText(problem.Status)
	reply := failure{ID: r.ID, Status: strconv.Itoa(problem.Status), Code: codeOfStatus[problem.Status], Title: title, Detail: problem.Detail}
	if reply.Code == "" {
		reply.Code = strings.ReplaceAll(strings.ToLower(title), " ", "_")
	}
	switch {
	case problem.Parameter != "":
		reply.Source = map[string]string{"parameter": problem.Parameter}
	case problem.Field != "":
		// The domain names fields from the spec down, where a resource has one.
		if problem.Cause != nil && strings.HasPrefix(r.Gin.FullPath(), "/"+apiVersion) && !strings.HasPrefix(problem.Field, "spec") {
			problem.Field = "spec/" + problem.Field
		}
		reply.Source = map[string]string{"pointer": "/" + problem.Field}
	}
	_ = r.JSON(problem.Status, map[string][]failure{"errors": {reply}})
}

// Metadata is Confluent's ObjectMeta.
type Metadata struct {
	Self         string    `json:"self"`
	ResourceName string    `json:"resource_name"`
	CreatedAt    time.Time `json:"created_at,omitzero"`
	UpdatedAt    time.Time `json:"updated_at,omitzero"`
}

// Reference points to an environment or a cluster. Only ID is read from requests.
type Reference struct {
	ID           string `json:"id"`
	Environment  string `json:"environment,omitempty"`
	Related      string `json:"related,omitempty"`
	ResourceName string `json:"resource_name,omitempty"`
}

// CRN is a Confluent resource name below the organization, such as "tableflow-topic=orders".
func CRN(clusters *kafka.Clusters, path string) string {
	return "crn://confluent.cloud/organization=" + clusters.Organization + "/" + path
}

// EnvironmentReference points to an environment.
func EnvironmentReference(r *api.Request, clusters *kafka.Clusters, id string) Reference {
	return Reference{ID: id, Related: r.URL("/tarn/v1/clusters?environment=" + id), ResourceName: CRN(clusters, "environment="+id)}
}

// ClusterReference points to a cluster.
func ClusterReference(r *api.Request, clusters *kafka.Clusters, cluster *kafka.Cluster) Reference {
	return Reference{
		ID: cluster.ID, Environment: cluster.Environment, Related: r.URL("/tarn/v1/clusters/" + cluster.ID),
		ResourceName: CRN(clusters, "environment="+cluster.Environment+"/cloud-cluster="+cluster.ID),
	}
}

// ScopeQuery is the query that selects a cluster, with its question mark.
func ScopeQuery(cluster *kafka.Cluster) string {
	return "?" + url.Values{"environment": {cluster.Environment}, "spec.kafka_cluster": {cluster.ID}}.Encode()
}

// ScopeParameters are the query parameters that QueryScope reads.
var ScopeParameters = []string{"environment", "spec.kafka_cluster"}

// QueryScope returns the cluster that the query names.
func QueryScope(r *api.Request, clusters *kafka.Clusters) (*kafka.Cluster, error) {
	for _, name := range ScopeParameters {
		if r.Query(name) == "" {
			return nil, api.BadParameter(name, "the query parameter %s is required", name)
		}
	}
	return scope(r, clusters, r.Query("environment"), r.Query("spec.kafka_cluster"))
}

// BodyScope returns the cluster that a spec names. A patch may leave it out when its environment has only one.
func BodyScope(r *api.Request, clusters *kafka.Clusters, environment, cluster Reference) (*kafka.Cluster, error) {
	if environment.ID == "" {
		return nil, domain.InvalidField("environment/id", "spec.environment.id is required")
	}
	if cluster.ID == "" {
		var candidates []string
		for _, candidate := range clusters.All {
			if candidate.Environment == environment.ID {
				candidates = append(candidates, candidate.ID)
			}
		}
		if r.Gin.Request.Method != http.MethodPatch || len(candidates) != 1 {
			return nil, domain.InvalidField("kafka_cluster/id", "spec.kafka_cluster.id is required")
		}
		cluster.ID = candidates[0]
	}
	return scope(r, clusters, environment.ID, cluster.ID)
}

func scope(r *api.Request, clusters *kafka.Clusters, environment, id string) (*kafka.Cluster, error) {
	cluster, err := clusters.Get(id)
	if err != nil || cluster.Environment != environment {
		return nil, domain.Refuse(domain.NotFound, "Kafka cluster %q not found in environment %q", id, environment)
	}
	if !r.Key.AllowsCluster(cluster.ID) {
		return nil, domain.Refuse(domain.Forbidden, "this key may not use cluster %q", cluster.ID)
	}
	return cluster, nil
}
