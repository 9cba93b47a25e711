package domain

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

func init() { register(CreateTopic{}, TopicFoundAbsent{}, TopicCreated{}, TopicRefused{}) }

// KindTopic is the kind of a Topic.
const KindTopic Kind = "topic"

// ReservedTopicPrefix starts the names of topics that Tarn keeps for itself.
const ReservedTopicPrefix = "_tarn."

// MaxTopicNameLength is Kafka's limit.
const MaxTopicNameLength = 249

const maxUsefulReplicas = 5

var topicCharacters = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// TopicRef identifies a topic.
func TopicRef(cluster, name string) Ref { return Ref{Kind: KindTopic, Cluster: cluster, Name: name} }

// CheckTopicName refuses, as a fault of this field, a name that Kafka would or that Tarn reserves.
func CheckTopicName(field, name string) error {
	switch {
	case name == "" || len(name) > MaxTopicNameLength:
		return InvalidField(field, "a topic name must have 1 to %d characters", MaxTopicNameLength)
	case name == "." || name == ".." || !topicCharacters.MatchString(name):
		return InvalidField(field, "%q is not a legal topic name: use ASCII letters, digits, '.', '_' and '-'", name)
	case strings.HasPrefix(name, ReservedTopicPrefix):
		return InvalidField(field, "topic names that start with %q are reserved for Tarn", ReservedTopicPrefix)
	}
	return nil
}

// TopicSpec is a topic's settings.
type TopicSpec struct {
	Partitions int32 `json:"partitions"`
	// ReplicationFactor is 0 for the cluster's default.
	ReplicationFactor int16             `json:"replication_factor,omitempty"`
	Configs           map[string]string `json:"configs,omitempty"`
}

// Warnings describes settings that are legal but risky.
func (s TopicSpec) Warnings() []string {
	var warnings []string
	switch {
	case s.ReplicationFactor == 1:
		warnings = append(warnings, "Replication factor 1 keeps a single copy: losing one broker loses records.")
	case s.ReplicationFactor > maxUsefulReplicas:
		warnings = append(warnings, fmt.Sprintf("Replication factor %d multiplies storage and traffic for little gain; 3 is usual.", s.ReplicationFactor))
	}
	if minISR, err := strconv.Atoi(s.Configs["min.insync.replicas"]); err == nil && minISR > int(s.ReplicationFactor) {
		warnings = append(warnings, fmt.Sprintf("min.insync.replicas (%d) is above the replication factor (%d), so that many copies can never be in sync; producers that use acks=all may be refused.", minISR, s.ReplicationFactor))
	}
	return warnings
}

// Topic is a Kafka topic that Tarn knows of.
type Topic struct {
	Cluster string
	Name    string
	Spec    TopicSpec
	// Provisioning holds until the broker has made the topic.
	Provisioning bool
	// FoundAbsent says that the topic did not exist when its job began, so one found later is ours.
	FoundAbsent bool
	KafkaID     string
	CreatedAt   time.Time
	UpdatedAt   time.Time
}

// Ref implements Resource.
func (t *Topic) Ref() Ref { return TopicRef(t.Cluster, t.Name) }

// CreateTopic asks for a new topic.
type CreateTopic struct {
	Cluster string    `json:"cluster"`
	Name    string    `json:"name"`
	Spec    TopicSpec `json:"spec"`
	// Replaces is the Kafka id of an earlier topic of this name that has gone from the cluster.
	Replaces string `json:"replaces,omitempty"`
}

// Type implements Change.
func (CreateTopic) Type() string { return "tarn.topic.create.v1" }

// Target implements Command.
func (c CreateTopic) Target() Ref { return TopicRef(c.Cluster, c.Name) }

// Scope implements Command.
func (c CreateTopic) Scope() Scope { return TopicScope(c.Cluster, c.Name) }

// Admit implements Command.
func (c CreateTopic) Admit(state State) error {
	if err := CheckTopicName("topic_name", c.Name); err != nil {
		return err
	}
	if known := Get[Topic](state, c.Target()); known != nil && (c.Replaces == "" || c.Replaces != known.KafkaID) {
		return Refuse(AlreadyExists, "topic %q already exists", c.Name)
	}
	return nil
}

// Apply implements Change.
func (c CreateTopic) Apply(_ Resource, stamp Stamp) Resource {
	return &Topic{Cluster: c.Cluster, Name: c.Name, Spec: c.Spec, Provisioning: true, CreatedAt: stamp.Time, UpdatedAt: stamp.Time}
}

// TopicFoundAbsent is recorded before a topic is made, because Kafka cannot fence a create.
type TopicFoundAbsent struct{}

// Type implements Change.
func (TopicFoundAbsent) Type() string { return "tarn.topic.found-absent.v1" }

// Apply implements Change.
func (TopicFoundAbsent) Apply(current Resource, _ Stamp) Resource {
	return edit(current, func(topic *Topic) { topic.FoundAbsent = true })
}

// TopicCreated reports a topic as the broker made it.
type TopicCreated struct {
	KafkaID string    `json:"kafka_id"`
	Spec    TopicSpec `json:"spec"`
}

// Type implements Change.
func (TopicCreated) Type() string { return "tarn.topic.created.v1" }

// Apply implements Change.
func (e TopicCreated) Apply(current Resource, stamp Stamp) Resource {
	return edit(current, func(topic *Topic) {
		topic.Provisioning, topic.KafkaID, topic.UpdatedAt = false, e.KafkaID, stamp.Time
		topic.Spec.ReplicationFactor = e.Spec.ReplicationFactor
	})
}

// TopicRefused reports that the broker would not make a topic. Its name is free again.
type TopicRefused struct {
	// Code is Kafka's name for the error, such as INVALID_CONFIG.
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Type implements Change.
func (TopicRefused) Type() string { return "tarn.topic.refused.v1" }

// Apply implements Change.
func (TopicRefused) Apply(Resource, Stamp) Resource { return nil }
