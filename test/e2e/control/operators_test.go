package control_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"tarn/internal/api"
	"tarn/internal/api/openapi"
	"tarn/internal/tarntest"
)

func TestOpenAPIDocumentHoldsExactlyTheRoutersRoutes(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	body := tarn.Get(openapi.Path).Want(200).Body
	var document struct {
		Paths      map[string]map[string]struct{ Summary string }
		Components struct{ Schemas map[string]any }
	}
	must(0, json.Unmarshal(body, &document))
	described, routed := map[string]bool{}, map[string]bool{}
	for path, operations := range document.Paths {
		for method, operation := range operations {
			if described[strings.ToUpper(method)+" "+path] = true; operation.Summary == "" {
				t.Errorf("%s %s has no summary", method, path)
			}
		}
	}
	for _, route := range api.NewServer(api.Config{Metrics: prometheus.NewRegistry(), Dialects: tarn.Instance.API.Dialects}).Routes() {
		routed[route.Method+" "+openapi.Template(route.Path)] = true
	}
	if !maps.Equal(described, routed) || !described["POST /kafka/v3/clusters/{cluster_id}/topics/{topic_name}/configs:alter"] {
		t.Errorf("described %v\nrouted %v", slices.Sorted(maps.Keys(described)), slices.Sorted(maps.Keys(routed)))
	}
	for _, match := range regexp.MustCompile(`#/components/schemas/([^"]+)`).FindAllSubmatch(body, -1) {
		if document.Components.Schemas[string(match[1])] == nil {
			t.Errorf("%s is not defined", match[1])
		}
	}
}

func TestMetricsFollowJobs(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	tarn.With("Prefer", "respond-async").Do("POST", "/topics", object{"topic_name": "a"}).Want(202)
	tarn.Get("/metrics").Want(200).Mentions(`tarn_jobs_open{state="queued"} 2`).Mentions("tarn_projection_lag_messages 0").
		Mentions(`tarn_http_request_duration_seconds_count{method="POST",route="/topics",status="202"} 1`)
	tarn.StartWorker()
	tarntest.Eventually(t, func() error {
		if body := string(tarn.Get("/metrics").Body); !strings.Contains(body, "tarn_job_oldest_age_seconds 0\n") {
			return fmt.Errorf("jobs are still open: %s", body)
		}
		return nil
	})
}

func TestWithNATSDownRequestsGetA503(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	tarn.NATS.Close()
	if tarn.Do("POST", "/topics", object{"topic_name": "a"}).Want(503).Header.Get("Retry-After") == "" {
		t.Error("the 503 has no Retry-After")
	}
	tarn.As("").Get("/readyz").Want(503).Mentions("NATS")
	tarn.As("").Get("/healthz").Want(200)
}
