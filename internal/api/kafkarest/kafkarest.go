// Package kafkarest speaks the topic routes of Kafka REST v3, which Confluent's Terraform provider uses.
package kafkarest

import (
	"errors"
	"net/http"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/api/topicadmin"
	"tarn/internal/kafka"
)

const topicsPath = "/kafka/v3/clusters/:cluster_id/topics"

// Dialect returns the routes.
func Dialect(clusters *kafka.Clusters) api.Dialect {
	on := func(handle func(topicadmin.Call) error) func(*api.Request) error {
		return func(r *api.Request) error {
			cluster, err := clusters.Get(r.Param("cluster_id"))
			if err != nil {
				return err
			}
			return handle(topicadmin.Call{Request: r, Cluster: cluster, Name: r.Param("topic_name")})
		}
	}
	const one = topicsPath + "/:topic_name"
	return api.Dialect{Name: "kafka-rest", Fail: fail, Routes: []api.Route{
		{Method: http.MethodPost, Path: topicsPath, Handle: on(create), Summary: "Create a topic", Body: createRequest{}, Reply: topicReply{}, Status: http.StatusCreated},
		{Method: http.MethodGet, Path: topicsPath, Handle: on(list), Summary: "List topics", Reply: collection[topicReply]{}},
		{Method: http.MethodGet, Path: one, Handle: on(get), Summary: "Get a topic", Reply: topicReply{}},
		{Method: http.MethodPatch, Path: one, Handle: on(grow), Summary: "Add partitions to a topic", Body: growRequest{}, Reply: topicReply{}},
		{Method: http.MethodDelete, Path: one, Handle: on(remove), Summary: "Delete a topic", Status: http.StatusNoContent},
		{Method: http.MethodGet, Path: one + "/configs", Handle: on(listConfigs), Summary: "List a topic's settings", Reply: collection[configReply]{}},
		{Method: http.MethodPost, Path: one + `/configs\:alter`, Handle: on(alterConfigs), Summary: "Change a topic's settings", Body: alterRequest{}, Status: http.StatusNoContent},
	}}
}

// Kafka REST's own codes for an error from Kafka and for an unknown topic.
const (
	codeKafkaError   = 40002
	codeUnknownTopic = 40403
)

func fail(r *api.Request, problem *api.Problem) {
	status, code, message := problem.Status, problem.Status, problem.Detail
	refusal, _ := errors.AsType[*domain.Error](problem.Cause)
	switch {
	case refusal == nil:
	case refusal.Reason == domain.AlreadyExists, refusal.Reason == domain.Invalid:
		status, code = http.StatusBadRequest, codeKafkaError
	case refusal.Reason == domain.NotFound && r.Param("topic_name") != "":
		code = codeUnknownTopic
	}
	_ = r.JSON(status, map[string]any{"error_code": code, "message": message})
}

// finish answers a write. Its clients take any 2xx for done, so a job that is still open is a 504.
func finish(call topicadmin.Call, result topicadmin.Result, err error, done func() error) error {
	switch {
	case err != nil:
		return fromBroker(err)
	case result.Pending == nil:
		return done()
	case call.Request.PrefersAsync():
		return call.Request.Accepted(result.Pending)
	default:
		return api.Errorf(http.StatusGatewayTimeout, "job %s is still %s, and goes on", result.Pending.ID, result.Pending.State)
	}
}

func fromBroker(err error) error {
	if refusal, ok := errors.AsType[*kafka.Refusal](err); ok {
		return domain.Refuse(domain.Invalid, "%s", refusal.Message)
	}
	return err
}

type metadata struct {
	Self         string `json:"self"`
	ResourceName string `json:"resource_name,omitempty"`
}

type collection[T any] struct {
	Kind     string   `json:"kind"`
	Metadata metadata `json:"metadata"`
	Data     []T      `json:"data"`
}

// locate returns the addresses of a topic, or of one of its settings.
func locate(call topicadmin.Call, topic, config string) metadata {
	found := metadata{
		Self:         call.Request.URL("/kafka/v3/clusters/" + call.Cluster.ID + "/topics/" + topic),
		ResourceName: "crn:///kafka=" + call.Cluster.ID + "/topic=" + topic,
	}
	if config != "" {
		found.Self, found.ResourceName = found.Self+"/configs/"+config, found.ResourceName+"/config="+config
	}
	return found
}

// look treats a topic that has gone from the cluster as not found, so that Terraform makes it again.
func look(call topicadmin.Call) (*domain.Topic, []kafka.Setting, error) {
	topic, settings, err := call.Look(call.Request.State)
	if err == nil && topic.Actual == nil && !topic.Provisioning {
		err = domain.Refuse(domain.NotFound, "topic %q not found", call.Name)
	}
	return topic, settings, fromBroker(err)
}
