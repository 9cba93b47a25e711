package domain

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
)

func init() {
	register(UpdateTopic{}, TopicUpdated{}, TopicUpdateRefused{}, DeleteTopic{}, TopicDeleted{}, TopicDeleteRefused{})
}

// CleanupPolicy is the topic setting that decides a table's write mode.
const CleanupPolicy = "cleanup.policy"

// ContestedCode is the Code of a refusal that came from Tarn's own rules, not from a broker.
const ContestedCode = "IN_USE"

// TopicChange is a change to a topic's settings. What it does not name stays as it is.
type TopicChange struct {
	// Partitions is the new total, or 0.
	Partitions int32 `json:"partitions,omitempty"`
	// Configs has nil for a setting that goes back to the broker's default.
	Configs map[string]*string `json:"configs,omitempty"`
}

// AppliedTo returns spec with the change made.
func (c TopicChange) AppliedTo(spec TopicSpec) TopicSpec {
	configs := map[string]string{}
	maps.Copy(configs, spec.Configs)
	for key, value := range c.Configs {
		if value == nil {
			delete(configs, key)
		} else {
			configs[key] = *value
		}
	}
	spec.Partitions, spec.Configs = max(spec.Partitions, c.Partitions), configs
	return spec
}

// Alters reports whether the change would make any difference to spec.
func (c TopicChange) Alters(spec TopicSpec) bool { return len(spec.differences(c.AppliedTo(spec))) > 0 }

// UpdateTopic changes a topic's settings or tags.
type UpdateTopic struct {
	TopicIdentity
	// Seen is the topic as it was at admission. A later one of the same name is left alone.
	Seen   BrokerTopic `json:"seen"`
	Change TopicChange `json:"change"`
	// Tags is nil to keep them.
	Tags *[]string `json:"tags,omitempty"`
}

// Type implements Change.
func (UpdateTopic) Type() string { return "tarn.topic.update.v1" }

// Admit implements Command.
func (c UpdateTopic) Admit(state State) error {
	if c.Change.Partitions != 0 && c.Change.Partitions < c.Seen.Partitions {
		return InvalidField("partition_count", "partitions only grow, and topic %q has %d", c.Name, c.Seen.Partitions)
	}
	if c.Tags != nil {
		if err := checkTags(state, *c.Tags); err != nil {
			return err
		}
	}
	return cmp.Or(CheckTopicStays(state, c.Cluster, c.Name), c.Recheck(state))
}

// Recheck implements Contested.
func (c UpdateTopic) Recheck(state State) error {
	table := Get[Table](state, TableRef(c.Cluster, c.Name))
	if table == nil || table.Layout.WriteMode != Upsert {
		return nil
	}
	if c.Change.Partitions > c.Seen.Partitions {
		return Refuse(Conflict, "topic %q has an upsert table, and more partitions would move keys and leave their old rows; delete the table first", c.Name)
	}
	if policy, set := c.Change.Configs[CleanupPolicy]; set && (TopicChange{Configs: map[string]*string{CleanupPolicy: policy}}).Alters(c.Seen.TopicSpec) {
		return Refuse(Conflict, "topic %q has an upsert table, which rests on its cleanup.policy; delete the table first", c.Name)
	}
	return nil
}

// Rejected implements Contested.
func (UpdateTopic) Rejected(cause string) Event {
	return TopicUpdateRefused{BrokerRefusal: BrokerRefusal{ContestedCode, cause}}
}

// Apply implements Change. Settings and tags change only once the broker has agreed.
func (c UpdateTopic) Apply(current Resource, stamp Stamp) Resource {
	if current == nil {
		return TopicDiscovered{c.Seen}.Apply(nil, stamp)
	}
	return current
}

// TopicUpdated reports a change that the broker has made.
type TopicUpdated struct {
	KafkaID string      `json:"kafka_id"`
	Change  TopicChange `json:"change"`
	Tags    *[]string   `json:"tags,omitempty"`
}

// Type implements Change.
func (TopicUpdated) Type() string { return "tarn.topic.updated.v1" }

// Apply implements Change.
func (e TopicUpdated) Apply(current Resource, stamp Stamp) Resource {
	return edit(current, func(topic *Topic) {
		topic.UpdatedAt = stamp.Time
		if e.Tags != nil {
			topic.Tags = *e.Tags
		}
		if topic.KafkaID == e.KafkaID {
			topic.Spec = e.Change.AppliedTo(topic.Spec)
		}
		if topic.Actual != nil && topic.Actual.KafkaID == e.KafkaID {
			topic.Actual = &BrokerTopic{e.KafkaID, e.Change.AppliedTo(topic.Actual.TopicSpec)}
		}
	})
}

// TopicUpdateRefused reports a change that was not made.
type TopicUpdateRefused struct {
	unchanged
	BrokerRefusal
}

// Type implements Change.
func (TopicUpdateRefused) Type() string { return "tarn.topic.update-refused.v1" }

// DeleteTopic removes a topic and its records.
type DeleteTopic struct {
	TopicIdentity
	// Seen is the topic as it was at admission, or nil when it was not on the cluster.
	Seen *BrokerTopic `json:"seen,omitempty"`
}

// Type implements Change.
func (DeleteTopic) Type() string { return "tarn.topic.delete.v1" }

// Admit implements Command.
func (c DeleteTopic) Admit(state State) error {
	if c.Seen == nil && state.Resource(c.Target()) == nil {
		return Refuse(NotFound, "topic %q not found", c.Name)
	}
	return c.Recheck(state)
}

// Recheck implements Contested.
func (c DeleteTopic) Recheck(state State) error { return c.CheckUnused(state, Access{}) }

// CheckUnused refuses to delete a topic that is in use, and names the users that are within these limits.
func (c DeleteTopic) CheckUnused(state State, shown Access) error {
	const mostNamed = 20
	var users []string
	others := 0
	for user := range state.Find(UsersOf(c.Target())) {
		if ref := user.Ref(); len(users) < mostNamed && shown.AllowsTopic(c.Cluster, ref.Name) {
			users = append(users, fmt.Sprintf("%s %s", ref.Kind, ref.Name))
		} else {
			others++
		}
	}
	if others > 0 {
		users = append(users, fmt.Sprintf("%d not named here", others))
	}
	if len(users) > 0 {
		return Refuse(Conflict, "topic %q is used by %s; delete those first", c.Name, strings.Join(users, ", "))
	}
	return nil
}

// Rejected implements Contested.
func (DeleteTopic) Rejected(cause string) Event {
	return TopicDeleteRefused{BrokerRefusal{ContestedCode, cause}}
}

// Supersedes implements Superseding.
func (DeleteTopic) Supersedes(older Command) bool {
	_, isDelete := older.(DeleteTopic)
	return !isDelete
}

// Apply implements Change.
func (c DeleteTopic) Apply(current Resource, stamp Stamp) Resource {
	if current == nil && c.Seen != nil {
		current = TopicDiscovered{*c.Seen}.Apply(nil, stamp)
	}
	return edit(current, func(topic *Topic) { topic.Deleting = true })
}

// TopicDeleted reports that a topic has gone, as was asked.
type TopicDeleted struct {
	KafkaID string `json:"kafka_id,omitempty"`
}

// Type implements Change.
func (TopicDeleted) Type() string { return "tarn.topic.deleted.v1" }

// Apply implements Change. A topic that was asked for since the delete stays.
func (TopicDeleted) Apply(current Resource, _ Stamp) Resource {
	if topic, ok := current.(*Topic); ok && !topic.Deleting {
		return current
	}
	return nil
}

// TopicDeleteRefused reports that a topic stays.
type TopicDeleteRefused struct {
	BrokerRefusal
}

// Type implements Change.
func (TopicDeleteRefused) Type() string { return "tarn.topic.delete-refused.v1" }

// Apply implements Change. If the delete had superseded the topic's create, nothing is provisioning it any more.
func (TopicDeleteRefused) Apply(current Resource, _ Stamp) Resource {
	return edit(current, func(topic *Topic) { topic.Deleting, topic.Provisioning = false, false })
}
