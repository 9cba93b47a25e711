package domain

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// KindTopic is the kind of a Topic.
const KindTopic Kind = "topic"

// ReservedTopicPrefix starts the names of topics that Tarn keeps for itself.
const ReservedTopicPrefix = "_tarn."

// MaxTopicNameLength is Kafka's limit.
const MaxTopicNameLength = 249

// MaxPartitions is far above what Kafka makes in one request. It spares brokers that allocate before they check.
const MaxPartitions = 100_000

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
	case IsInternalTopic(name):
		return InvalidField(field, "%s is one of Kafka's own topics", name)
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

// BrokerTopic is a topic as its cluster has it. Configs holds only what is set on the topic itself.
type BrokerTopic struct {
	KafkaID string `json:"kafka_id"`
	TopicSpec
}

// Equal reports whether two observations are the same. Nil is no topic.
func (b *BrokerTopic) Equal(other *BrokerTopic) bool {
	if b == nil || other == nil {
		return b == other
	}
	return b.KafkaID == other.KafkaID && len(b.differences(other.TopicSpec)) == 0
}

// differences describes how actual departs from this spec.
func (s TopicSpec) differences(actual TopicSpec) []string {
	var found []string
	if actual.Partitions != s.Partitions {
		found = append(found, fmt.Sprintf("it has %d partitions, not %d", actual.Partitions, s.Partitions))
	}
	if actual.ReplicationFactor != s.ReplicationFactor {
		found = append(found, fmt.Sprintf("it has %d replicas, not %d", actual.ReplicationFactor, s.ReplicationFactor))
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(s.Configs)), maps.Keys(actual.Configs))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		if want, have := describeSetting(s.Configs, key), describeSetting(actual.Configs, key); !sameSetting(want, have) {
			found = append(found, fmt.Sprintf("%s is %s, not %s", key, have, want))
		}
	}
	return found
}

func describeSetting(configs map[string]string, key string) string {
	if value, set := configs[key]; set {
		return value
	}
	return "unset"
}

// sameSetting allows for Kafka writing a value its own way: "0.50" as "0.5", "a, b" as "a,b".
func sameSetting(a, b string) bool {
	a, b = strings.ReplaceAll(a, " ", ""), strings.ReplaceAll(b, " ", "")
	if x, err := strconv.ParseInt(a, 10, 64); err == nil {
		if y, err := strconv.ParseInt(b, 10, 64); err == nil {
			return x == y
		}
	}
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	return strings.EqualFold(a, b) || errX == nil && errY == nil && x == y
}

// Topic is a Kafka topic that Tarn made or has found.
type Topic struct {
	Cluster string
	Name    string
	// Managed is set when Tarn was asked to make the topic. Spec and KafkaID then say what it should be.
	Managed bool
	Spec    TopicSpec
	KafkaID string
	// Actual is the topic as last seen. It is nil until the topic is made, and when it has gone.
	Actual *BrokerTopic
	Tags   []string
	// Provisioning holds until the broker has made the topic, and Deleting until it has removed it.
	Provisioning bool
	Deleting     bool
	// FoundAbsent says that the topic did not exist when its job began, so one found later is ours.
	FoundAbsent bool
	// Replaced is the missing topic that this one is being made in place of.
	Replaced  *Topic
	CreatedAt time.Time
	UpdatedAt time.Time
}

// Ref implements Resource.
func (t *Topic) Ref() Ref { return TopicRef(t.Cluster, t.Name) }

// Settings is the topic as last seen, or else as it was asked for.
func (t *Topic) Settings() TopicSpec {
	if t.Actual != nil {
		return t.Actual.TopicSpec
	}
	return t.Spec
}

// Ours reports whether Tarn made the topic that now has this name.
func (t *Topic) Ours() bool { return t.Managed && (t.Actual == nil || t.Actual.KafkaID == t.KafkaID) }

// Drift describes what has been done to a managed topic outside Tarn.
func (t *Topic) Drift() []string {
	switch {
	case !t.Managed || t.Provisioning || t.Deleting:
		return nil
	case t.Actual == nil:
		return []string{"it has been deleted"}
	case !t.Ours():
		return []string{"it has been deleted and made again"}
	default:
		return t.Spec.differences(t.Actual.TopicSpec)
	}
}

// Seen returns the topic with a newer observation. The receiver may be nil.
func (t *Topic) Seen(ref Ref, actual *BrokerTopic) *Topic {
	seen := Topic{Cluster: ref.Cluster, Name: ref.Name}
	if t != nil {
		seen = *t
	}
	seen.Actual = actual
	return &seen
}

// CheckTopicStays refuses a new use of a topic that is being deleted.
func CheckTopicStays(state State, cluster, name string) error {
	if topic := Get[Topic](state, TopicRef(cluster, name)); topic != nil && topic.Deleting {
		return Refuse(Conflict, "topic %q is being deleted", name)
	}
	return nil
}

// TopicIdentity names a topic in a command.
type TopicIdentity struct {
	Cluster string `json:"cluster"`
	Name    string `json:"name"`
}

// Target implements Command.
func (i TopicIdentity) Target() Ref { return TopicRef(i.Cluster, i.Name) }

// Scope implements Command.
func (i TopicIdentity) Scope() Scope { return TopicScope(i.Cluster, i.Name) }
