package streamkap

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
	"tarn/projections"
)

// brokerCheckTimeout is short, because the worker checks again.
const brokerCheckTimeout = time.Second

// createRequest describes the body, which readCreate reads field by field.
type createRequest struct {
	TopicName         string            `json:"topic_name"`
	NumPartitions     int32             `json:"num_partitions,omitempty"`
	ReplicationFactor *int16            `json:"replication_factor,omitempty"`
	CleanupPolicy     *string           `json:"cleanup_policy,omitempty"`
	MinInsyncReplicas *int32            `json:"min_insync_replicas,omitempty"`
	RetentionMs       *int64            `json:"retention_ms,omitempty"`
	RetentionBytes    *int64            `json:"retention_bytes,omitempty"`
	MaxMessageBytes   *int32            `json:"max_message_bytes,omitempty"`
	CustomConfigs     map[string]string `json:"custom_configs,omitempty"`
}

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

type warning struct {
	Message string `json:"message"`
	Level   string `json:"level"`
}

type createReply struct {
	ID                string    `json:"id"`
	Name              string    `json:"name"`
	Entity            entity    `json:"entity"`
	Prefix            *string   `json:"prefix"`
	Serialization     *struct{} `json:"serialization"`
	NumPartitions     int32     `json:"num_partitions"`
	ReplicationFactor int16     `json:"replication_factor"`
	Warnings          []warning `json:"warnings"`
}

var integerSettings = []struct {
	field, config string
	least, most   int64
}{
	{"min_insync_replicas", "min.insync.replicas", 1, math.MaxInt32},
	{"retention_ms", "retention.ms", -1, math.MaxInt64},
	{"retention_bytes", "retention.bytes", -1, math.MaxInt64},
	{"max_message_bytes", "max.message.bytes", 1, math.MaxInt32},
}

var fieldOfRefusal = map[string]string{
	"INVALID_TOPIC_EXCEPTION":    "topic_name",
	"INVALID_PARTITIONS":         "num_partitions",
	"INVALID_REPLICATION_FACTOR": "replication_factor",
	"INVALID_CONFIG":             "custom_configs",
}

func (s *server) createTopic(r *api.Request) error {
	cluster, err := s.clusters.Get(r.Query("cluster"))
	if err != nil {
		return err
	}
	f, err := readForm(r)
	if err != nil {
		return err
	}
	command := readCreate(f, cluster.ID)
	if err := errors.Join(f.issues.problem(), r.Key.Check(command.Scope())); err != nil {
		return err
	}
	job, err := r.Submit(func(state *projections.State) (domain.Command, error) {
		return checkOnBroker(r.Context(), state, cluster, command)
	})
	if err != nil {
		return err
	}
	if r.PrefersAsync() {
		r.Gin.Header("Preference-Applied", "respond-async")
		return r.Accepted(job)
	}
	job = r.Await(job, api.SyncWait)
	switch outcome := job.Outcome.(type) {
	case domain.TopicCreated:
		return r.JSON(http.StatusCreated, renderCreated(command, outcome))
	case domain.TopicRefused:
		return refusal(f, outcome)
	default:
		return r.Accepted(job)
	}
}

func readCreate(f *form, cluster string) domain.CreateTopic {
	command := domain.CreateTopic{Cluster: cluster, Name: f.text("topic_name", domain.MaxTopicNameLength)}
	f.notNull("num_partitions")
	partitions, _ := f.integer("num_partitions", 1, math.MaxInt32)
	replicas, _ := f.integer("replication_factor", 1, math.MaxInt16)
	configs := f.settings("custom_configs")
	set := func(field, config, value string) {
		if custom, both := configs[config]; both && custom != value {
			f.refuse(field, "value_error", fmt.Sprintf("%s is %s, but custom_configs sets %s to %s; give one", field, value, config, custom), nil)
		}
		configs[config] = value
	}
	if policy, given := f.choice("cleanup_policy", "delete", "compact", "delete,compact"); given {
		set("cleanup_policy", "cleanup.policy", policy)
	}
	for _, setting := range integerSettings {
		if value, given := f.integer(setting.field, setting.least, setting.most); given {
			set(setting.field, setting.config, strconv.FormatInt(value, 10))
		}
	}
	if tags, isList := f.fields["tags"].([]any); len(tags) > 0 || !isList && f.fields["tags"] != nil {
		f.refuse("tags", "value_error", "Tags are not supported", nil)
	}
	command.Spec = domain.TopicSpec{Partitions: int32(max(1, partitions)), ReplicationFactor: int16(replicas), Configs: configs}
	return command
}

// checkOnBroker refuses a topic that somebody else made, and frees the name of one that somebody deleted.
func checkOnBroker(ctx context.Context, state domain.State, cluster *kafka.Cluster, command domain.CreateTopic) (domain.Command, error) {
	if cluster.ObserveOnly {
		return nil, domain.Refuse(domain.Forbidden, "cluster %s is observe-only", cluster.ID)
	}
	if err := domain.CheckTopicName("topic_name", command.Name); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, brokerCheckTimeout)
	defer cancel()
	known := domain.Get[domain.Topic](state, command.Target())
	if known == nil {
		if _, err := cluster.DescribeTopic(ctx, command.Name); err == nil {
			return nil, domain.Refuse(domain.AlreadyExists, "topic %q already exists", command.Name)
		}
	} else if !known.Provisioning {
		if exists, err := cluster.TopicExists(ctx, command.Name); err == nil && !exists {
			command.Replaces = known.KafkaID
		}
	}
	return command, nil
}

func refusal(f *form, refused domain.TopicRefused) error {
	if refused.Code == "TOPIC_ALREADY_EXISTS" {
		return api.Errorf(http.StatusConflict, "%s", refused.Message)
	}
	fault := issue{Loc: []any{"body"}, Msg: refused.Message, Type: "value_error", Input: f.fields, Ctx: map[string]any{"error": refused.Code}}
	if field, known := fieldOfRefusal[refused.Code]; known {
		fault.Loc, fault.Input = append(fault.Loc, field), f.fields[field]
	}
	return issues{fault}.problem()
}

func renderCreated(command domain.CreateTopic, created domain.TopicCreated) createReply {
	// Clients expect the 24 hex digits of a MongoDB id.
	sum := sha256.Sum256([]byte(command.Cluster + "/" + command.Name))
	reply := createReply{
		ID: command.Name, Name: command.Name, Warnings: []warning{},
		NumPartitions: created.Spec.Partitions, ReplicationFactor: created.Spec.ReplicationFactor,
		Entity: entity{
			EntityType: "manual", EntityID: "manual", Name: "manual", Connector: "manual", DisplayName: "Manual",
			TopicIDs: []string{command.Name}, TopicDBIDs: []string{hex.EncodeToString(sum[:12])},
		},
	}
	for _, message := range created.Spec.Warnings() {
		reply.Warnings = append(reply.Warnings, warning{Message: message, Level: "WARN"})
	}
	return reply
}
