package streamkap

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"strings"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
)

// manual is the type and id of the one entity: no Streamkap connector produces these topics.
const manual = "manual"

type entity struct {
	EntityType               string   `json:"entity_type"`
	EntityID                 string   `json:"entity_id"`
	Name                     string   `json:"name"`
	Connector                string   `json:"connector"`
	DisplayName              string   `json:"display_name"`
	TopicIDs                 []string `json:"topic_ids"`
	TopicDBIDs               []string `json:"topic_db_ids"`
	FilteredSnapshotLanguage *string  `json:"filtered_snapshot_language"`
}

type item struct {
	ID            string         `json:"id"`
	Name          string         `json:"name"`
	Entity        entity         `json:"entity"`
	Prefix        *string        `json:"prefix"`
	Serialization *serialization `json:"serialization"`
}

func newItem(cluster *kafka.Cluster, topic string) item {
	// Clients expect the 24 hex digits of a MongoDB id.
	sum := sha256.Sum256([]byte(cluster.ID + "/" + topic))
	return item{ID: topic, Name: topic, Entity: entity{
		EntityType: manual, EntityID: manual, Name: manual, Connector: manual, DisplayName: "Manual",
		TopicIDs: []string{topic}, TopicDBIDs: []string{hex.EncodeToString(sum[:12])},
	}}
}

type topicReply struct {
	item
	Tags  []string      `json:"tags"`
	Kafka *kafkaDetails `json:"kafka,omitempty"`
	// Version 2 of the Terraform provider reads these two.
	TopicID        string `json:"topic_id"`
	PartitionCount int32  `json:"partition_count"`

	// Tarn's additions.
	Cluster           string            `json:"cluster"`
	State             string            `json:"state"`
	Managed           bool              `json:"managed"`
	Drift             []string          `json:"drift"`
	ReplicationFactor int16             `json:"replication_factor"`
	CustomConfigs     map[string]string `json:"custom_configs"`
}

type kafkaDetails struct {
	Partitions struct {
		Count int32 `json:"count"`
	} `json:"partitions"`
	ReplicationFactor int16             `json:"replication_factor"`
	Configs           map[string]string `json:"configs"`
}

func renderTopic(state domain.State, cluster *kafka.Cluster, topic *domain.Topic, found *serialization) topicReply {
	settings := topic.Settings()
	reply := topicReply{
		item: newItem(cluster, topic.Name), Tags: []string{}, TopicID: topic.Name, PartitionCount: settings.Partitions,
		Cluster: cluster.ID, State: stateOf(topic), Managed: topic.Managed, Drift: append([]string{}, topic.Drift()...),
		ReplicationFactor: settings.ReplicationFactor, CustomConfigs: map[string]string{},
	}
	reply.Serialization = found
	maps.Copy(reply.CustomConfigs, settings.Configs)
	for _, id := range topic.Tags {
		if domain.FindTag(state, id) != nil {
			reply.Tags = append(reply.Tags, id)
		}
	}
	return reply
}

func stateOf(topic *domain.Topic) string {
	switch {
	case topic.Deleting:
		return "deleting"
	case topic.Provisioning:
		return "provisioning"
	case topic.Actual == nil:
		return "missing"
	default:
		return "ready"
	}
}

func (s *server) getTopic(r *api.Request) error {
	call, err := s.call(r)
	if err != nil {
		return err
	}
	detailed, err := r.QueryBool("detailed")
	if err != nil {
		return err
	}
	topic, settings, err := call.Look(r.State)
	if err != nil {
		return new(form).blame(err, "")
	}
	reply := renderTopic(r.State, call.Cluster, topic, serializations(r.Context(), call.Cluster, topic.Name)[0])
	if detailed {
		inForce := kafka.Values(settings)
		maps.Copy(inForce, reply.CustomConfigs)
		reply.Kafka = &kafkaDetails{ReplicationFactor: reply.ReplicationFactor, Configs: map[string]string{}}
		reply.Kafka.Partitions.Count = reply.PartitionCount
		for key, value := range inForce {
			reply.Kafka.Configs[strings.ReplaceAll(key, ".", "_")] = value
		}
	}
	return r.JSON(http.StatusOK, reply)
}
