package kafkarest

import (
	"math"
	"net/http"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/api/topicadmin"
	"tarn/projections"
)

type createRequest struct {
	TopicName           string         `json:"topic_name"`
	PartitionsCount     *api.Int       `json:"partitions_count,omitempty"`
	ReplicationFactor   *api.Int       `json:"replication_factor,omitempty"`
	Configs             []configChange `json:"configs,omitempty"`
	ValidateOnly        bool           `json:"validate_only,omitempty"`
	ReplicasAssignments []struct{}     `json:"replicas_assignments,omitempty"`
}

type growRequest struct {
	PartitionsCount *api.Int `json:"partitions_count"`
}

type relationship struct {
	Related string `json:"related"`
}

type topicReply struct {
	Kind                   string       `json:"kind"`
	Metadata               metadata     `json:"metadata"`
	ClusterID              string       `json:"cluster_id"`
	TopicName              string       `json:"topic_name"`
	IsInternal             bool         `json:"is_internal"`
	ReplicationFactor      int16        `json:"replication_factor"`
	PartitionsCount        int32        `json:"partitions_count"`
	Partitions             relationship `json:"partitions"`
	Configs                relationship `json:"configs"`
	PartitionReassignments relationship `json:"partition_reassignments"`
}

func renderTopic(call topicadmin.Call, name string, settings domain.TopicSpec) topicReply {
	at := locate(call, name, "")
	return topicReply{
		Kind: "KafkaTopic", Metadata: at, ClusterID: call.Cluster.ID, TopicName: name,
		ReplicationFactor: settings.ReplicationFactor, PartitionsCount: settings.Partitions,
		Partitions: relationship{at.Self + "/partitions"}, Configs: relationship{at.Self + "/configs"},
		PartitionReassignments: relationship{at.Self + "/partitions/-/reassignment"},
	}
}

// count reads a positive number. Absent, or Kafka's -1, it is 0.
func count(field string, value *api.Int, most int64) (int64, error) {
	switch {
	case value == nil || *value == -1:
		return 0, nil
	case *value < 1 || int64(*value) > most:
		return 0, domain.InvalidField(field, "%s must be from 1 to %d", field, most)
	default:
		return int64(*value), nil
	}
}

func create(call topicadmin.Call) error {
	var body createRequest
	if err := call.Request.Decode(&body); err != nil {
		return err
	}
	if len(body.ReplicasAssignments) > 0 {
		return domain.InvalidField("replicas_assignments", "replicas_assignments is not supported; give replication_factor")
	}
	partitions, err := count("partitions_count", body.PartitionsCount, domain.MaxPartitions)
	if err != nil {
		return err
	}
	replicas, err := count("replication_factor", body.ReplicationFactor, math.MaxInt16)
	if err != nil {
		return err
	}
	change, err := readConfigs(body.Configs)
	if err != nil {
		return err
	}
	call.Name, call.DryRun = body.TopicName, body.ValidateOnly
	result, err := call.Create(change.AppliedTo(domain.TopicSpec{Partitions: int32(max(1, partitions)), ReplicationFactor: int16(replicas)}), nil)
	return finish(call, result, err, func() error {
		reply := renderTopic(call, call.Name, result.Settings)
		if call.DryRun {
			return call.Request.JSON(http.StatusOK, reply)
		}
		call.Request.Gin.Header("Location", reply.Metadata.Self)
		return call.Request.JSON(http.StatusCreated, reply)
	})
}

func list(call topicadmin.Call) error {
	r := call.Request
	if !r.Key.AllowsCluster(call.Cluster.ID) {
		return domain.Refuse(domain.Forbidden, "this key may not use cluster %q", call.Cluster.ID)
	}
	reply := collection[topicReply]{Kind: "KafkaTopicList", Metadata: metadata{Self: r.URL(r.Gin.Request.URL.EscapedPath())}, Data: []topicReply{}}
	for topic := range projections.List[domain.Topic](r.State, domain.KindTopic, call.Cluster.ID) {
		if topic.Actual != nil && r.Key.AllowsTopic(call.Cluster.ID, topic.Name) {
			reply.Data = append(reply.Data, renderTopic(call, topic.Name, topic.Settings()))
		}
	}
	return r.JSON(http.StatusOK, reply)
}

func get(call topicadmin.Call) error {
	topic, _, err := look(call)
	if err != nil {
		return err
	}
	return call.Request.JSON(http.StatusOK, renderTopic(call, call.Name, topic.Settings()))
}

func grow(call topicadmin.Call) error {
	var body growRequest
	if err := call.Request.Decode(&body); err != nil {
		return err
	}
	partitions, err := count("partitions_count", body.PartitionsCount, domain.MaxPartitions)
	if err != nil {
		return err
	}
	if partitions == 0 {
		return domain.InvalidField("partitions_count", "partitions_count is required")
	}
	result, err := call.Update(domain.TopicChange{Partitions: int32(partitions)}, nil, false)
	return finish(call, result, err, func() error { return call.Request.JSON(http.StatusOK, renderTopic(call, call.Name, result.Settings)) })
}

func remove(call topicadmin.Call) error {
	result, err := call.Delete()
	return finish(call, result, err, func() error { return call.Request.Empty(http.StatusNoContent) })
}
