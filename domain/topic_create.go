package domain

import "cmp"

func init() { register(CreateTopic{}, TopicFoundAbsent{}, TopicCreated{}, TopicRefused{}) }

// CreateTopic asks for a new topic.
type CreateTopic struct {
	TopicIdentity
	Spec TopicSpec `json:"spec"`
	Tags []string  `json:"tags,omitempty"`
	// Replaces is set when an earlier topic of this name has gone from the cluster.
	Replaces bool `json:"replaces,omitempty"`
}

// Type implements Change.
func (CreateTopic) Type() string { return "tarn.topic.create.v1" }

// Admit implements Command.
func (c CreateTopic) Admit(state State) error {
	if err := cmp.Or(CheckTopicName("topic_name", c.Name), checkTags(state, c.Tags), CheckTopicStays(state, c.Cluster, c.Name)); err != nil {
		return err
	}
	if known := Get[Topic](state, c.Target()); known != nil && (known.Provisioning || !c.Replaces) {
		return Refuse(AlreadyExists, "topic %q already exists", c.Name)
	}
	return nil
}

// Apply implements Change.
func (c CreateTopic) Apply(current Resource, stamp Stamp) Resource {
	replaced, _ := current.(*Topic)
	// The command's own names would keep all of it in memory.
	return &Topic{
		Cluster: stamp.Resource.Cluster, Name: stamp.Resource.Name, Managed: true, Spec: c.Spec, Tags: c.Tags,
		Provisioning: true, Replaced: replaced, CreatedAt: stamp.Time, UpdatedAt: stamp.Time,
	}
}

// TopicFoundAbsent is recorded before a topic is made, because Kafka cannot fence a create.
type TopicFoundAbsent struct {
	// Worker is set when the event is also the job's first claim.
	Worker string `json:"worker,omitempty"`
}

// Claimant implements Claim.
func (e TopicFoundAbsent) Claimant() string { return e.Worker }

// Type implements Change.
func (TopicFoundAbsent) Type() string { return "tarn.topic.found-absent.v1" }

// Apply implements Change.
func (TopicFoundAbsent) Apply(current Resource, _ Stamp) Resource {
	return edit(current, func(topic *Topic) { topic.FoundAbsent = true })
}

// TopicCreated reports a topic as the broker made it.
type TopicCreated struct {
	BrokerTopic
}

// Type implements Change.
func (TopicCreated) Type() string { return "tarn.topic.created.v1" }

// Apply implements Change.
func (e TopicCreated) Apply(current Resource, stamp Stamp) Resource {
	return edit(current, func(topic *Topic) {
		topic.Provisioning, topic.Replaced, topic.UpdatedAt = false, nil, stamp.Time
		topic.KafkaID, topic.Spec, topic.Actual = e.KafkaID, e.TopicSpec, &e.BrokerTopic
	})
}

// BrokerRefusal is a broker's final "no", in its own words.
type BrokerRefusal struct {
	// Code is Kafka's name for the error, such as INVALID_CONFIG.
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Refusal returns the refusal of the event that embeds it.
func (r BrokerRefusal) Refusal() BrokerRefusal { return r }

// TopicRefused reports that the broker would not make a topic. Its name is free again.
type TopicRefused struct {
	BrokerRefusal
}

// Type implements Change.
func (TopicRefused) Type() string { return "tarn.topic.refused.v1" }

// Apply implements Change.
func (TopicRefused) Apply(current Resource, _ Stamp) Resource {
	if topic, ok := current.(*Topic); ok && topic.Replaced != nil && !topic.Deleting {
		return topic.Replaced
	}
	return nil
}
