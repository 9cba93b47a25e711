package streamkap

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/api/topicadmin"
	"tarn/internal/kafka"
)

// These types describe the bodies, which a form reads field by field.
type (
	settingsRequest struct {
		CleanupPolicy     *string            `json:"cleanup_policy,omitempty"`
		MinInsyncReplicas *int32             `json:"min_insync_replicas,omitempty"`
		RetentionMs       *int64             `json:"retention_ms,omitempty"`
		RetentionBytes    *int64             `json:"retention_bytes,omitempty"`
		MaxMessageBytes   *int32             `json:"max_message_bytes,omitempty"`
		CustomConfigs     map[string]*string `json:"custom_configs,omitempty"`
		Tags              []string           `json:"tags,omitempty"`
	}
	createRequest struct {
		TopicName         string `json:"topic_name"`
		NumPartitions     int32  `json:"num_partitions,omitempty"`
		ReplicationFactor *int16 `json:"replication_factor,omitempty"`
		settingsRequest
	}
	updateRequest struct {
		Payload struct {
			PartitionCount *int32 `json:"partition_count,omitempty"`
			settingsRequest
		} `json:"payload"`
	}
)

type warning struct {
	Message string `json:"message"`
	Level   string `json:"level"`
}

type writeReply struct {
	item
	NumPartitions     int32     `json:"num_partitions"`
	ReplicationFactor int16     `json:"replication_factor"`
	Warnings          []warning `json:"warnings"`
	DryRun            bool      `json:"dry_run,omitempty"`
}

type deleteReply struct {
	ID      string `json:"id"`
	Deleted bool   `json:"deleted"`
	DryRun  bool   `json:"dry_run,omitempty"`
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

var queryOnly = map[string]string{"cluster": "?cluster= in the URL", "dry_run": "?dry_run=true in the URL"}

func readChange(f *form, partitionsField string) domain.TopicChange {
	nearMisses := map[string]string{
		"partitions": partitionsField, "num_partitions": partitionsField, "partition_count": partitionsField,
		"partitions_count": partitionsField, "configs": "custom_configs",
	}
	delete(nearMisses, partitionsField)
	f.misplaced(nearMisses)
	f.misplaced(queryOnly)
	partitions, _ := f.integer(partitionsField, 1, domain.MaxPartitions)
	configs := f.settings("custom_configs")
	set := func(field, config, value string) {
		if custom, both := configs[config]; both && (custom == nil || *custom != value) {
			f.refuse(field, "value_error", fmt.Sprintf("%s and custom_configs give %s different values; give one", field, config), nil)
		}
		configs[config] = &value
	}
	if policy, given := f.choice("cleanup_policy", "delete", "compact", "delete,compact"); given {
		set("cleanup_policy", domain.CleanupPolicy, policy)
	}
	for _, setting := range integerSettings {
		if value, given := f.integer(setting.field, setting.least, setting.most); given {
			set(setting.field, setting.config, strconv.FormatInt(value, 10))
		}
	}
	return domain.TopicChange{Partitions: int32(partitions), Configs: configs}
}

func (s *server) createTopic(r *api.Request) error {
	call, err := s.call(r)
	if err != nil {
		return err
	}
	f, err := readForm(r)
	if err != nil {
		return err
	}
	call.Name = f.text("topic_name", domain.MaxTopicNameLength)
	f.notNull("num_partitions")
	change := readChange(f, "num_partitions")
	replicas, _ := f.integer("replication_factor", 1, math.MaxInt16)
	tags, _ := f.texts("tags")
	if err := f.issues.problem(); err != nil {
		return err
	}
	result, err := call.Create(change.AppliedTo(domain.TopicSpec{Partitions: 1, ReplicationFactor: int16(replicas)}), tags)
	if err != nil {
		return f.blame(err, "num_partitions")
	}
	if call.DryRun {
		return written(call, result, http.StatusOK)
	}
	return written(call, result, http.StatusCreated)
}

func (s *server) updateTopic(r *api.Request) error {
	call, err := s.call(r)
	if err != nil {
		return err
	}
	f, err := readForm(r)
	if err != nil {
		return err
	}
	if f.misplaced(queryOnly); len(f.issues) > 0 {
		return f.issues.problem()
	}
	if f, err = f.object("payload"); err != nil {
		return err
	}
	change := readChange(f, "partition_count")
	var tags *[]string
	if ids, given := f.texts("tags"); given {
		tags = &ids
	}
	if f.fields["replication_factor"] != nil {
		f.refuse("replication_factor", "value_error", "Tarn does not change a topic's replication factor", nil)
	}
	if len(f.issues) == 0 && change.Partitions == 0 && len(change.Configs) == 0 && tags == nil {
		f.issues = issues{{Loc: f.at(), Msg: "Give partition_count, tags or a setting", Type: "value_error", Input: f.fields}}
	}
	if err := f.issues.problem(); err != nil {
		return err
	}
	result, err := call.Update(change, tags, true)
	if err != nil {
		return f.blame(err, "partition_count")
	}
	return written(call, result, http.StatusOK)
}

func (s *server) deleteTopic(r *api.Request) error {
	call, err := s.call(r)
	if err != nil {
		return err
	}
	result, err := call.Delete()
	switch {
	case err != nil:
		return new(form).blame(err, "")
	case result.Pending != nil:
		return r.Accepted(result.Pending)
	default:
		return r.JSON(http.StatusOK, deleteReply{ID: call.Name, Deleted: !call.DryRun, DryRun: call.DryRun})
	}
}

// blame turns a refusal by the broker or the domain into an issue of the field that caused it.
func (f *form) blame(err error, partitionsField string) error {
	fault := issue{Loc: f.at(), Type: "value_error", Input: f.fields}
	var field string
	if refusal, ok := errors.AsType[*kafka.Refusal](err); ok {
		fault.Msg, fault.Ctx = refusal.Message, map[string]any{"error": refusal.Code}
		field = map[string]string{
			"INVALID_TOPIC_EXCEPTION": "topic_name", "INVALID_PARTITIONS": partitionsField,
			"INVALID_REPLICATION_FACTOR": "replication_factor", "INVALID_CONFIG": "custom_configs",
		}[refusal.Code]
	} else if refusal, ok := errors.AsType[*domain.Error](err); ok && refusal.Reason == domain.Invalid {
		fault.Msg, field = refusal.Message, refusal.Field
	} else {
		return err
	}
	if field != "" {
		fault.Loc, fault.Input = f.at(field), f.fields[field]
	}
	return issues{fault}.problem()
}

func written(call topicadmin.Call, result topicadmin.Result, status int) error {
	if result.Pending != nil {
		return call.Request.Accepted(result.Pending)
	}
	reply := writeReply{
		item: newItem(call.Cluster, call.Name), Warnings: []warning{}, DryRun: call.DryRun,
		NumPartitions: result.Settings.Partitions, ReplicationFactor: result.Settings.ReplicationFactor,
	}
	reply.Serialization = serializations(call.Request.Context(), call.Cluster, call.Name)[0]
	for _, message := range result.Settings.Warnings() {
		reply.Warnings = append(reply.Warnings, warning{Message: message, Level: "WARN"})
	}
	return call.Request.JSON(status, reply)
}
