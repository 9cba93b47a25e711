package domain

func init() { register(TopicDiscovered{}, TopicChanged{}, TopicDrifted{}, TopicVanished{}) }

// ObserveTopic returns the event that an observation calls for, or nil. known and actual may each be nil.
func ObserveTopic(known *Topic, actual *BrokerTopic) Event {
	switch {
	case known == nil && actual == nil, known != nil && known.Actual.Equal(actual):
		return nil
	case known == nil:
		return TopicDiscovered{*actual}
	}
	if drift := known.Seen(known.Ref(), actual).Drift(); len(drift) > 0 {
		return TopicDrifted{Actual: actual, Drift: drift}
	}
	if actual == nil {
		return TopicVanished{}
	}
	return TopicChanged{*actual}
}

// TopicDiscovered reports a topic that Tarn did not make.
type TopicDiscovered struct {
	BrokerTopic
}

// Type implements Change.
func (TopicDiscovered) Type() string { return "tarn.topic.discovered.v1" }

// Apply implements Change.
func (e TopicDiscovered) Apply(_ Resource, stamp Stamp) Resource {
	return &Topic{Cluster: stamp.Resource.Cluster, Name: stamp.Resource.Name, Actual: &e.BrokerTopic, CreatedAt: stamp.Time, UpdatedAt: stamp.Time}
}

// TopicChanged reports an outside change to a discovered topic, or that a managed one no longer drifts.
type TopicChanged struct {
	BrokerTopic
}

// Type implements Change.
func (TopicChanged) Type() string { return "tarn.topic.changed.v1" }

// Apply implements Change.
func (e TopicChanged) Apply(current Resource, stamp Stamp) Resource {
	return edit(current, func(topic *Topic) { topic.Actual, topic.UpdatedAt = &e.BrokerTopic, stamp.Time })
}

// TopicDrifted reports that a managed topic was changed or deleted outside Tarn, which does not undo that.
type TopicDrifted struct {
	// Actual is nil when the topic has gone.
	Actual *BrokerTopic `json:"actual"`
	Drift  []string     `json:"drift"`
}

// Type implements Change.
func (TopicDrifted) Type() string { return "tarn.topic.drifted.v1" }

// Apply implements Change.
func (e TopicDrifted) Apply(current Resource, stamp Stamp) Resource {
	return edit(current, func(topic *Topic) { topic.Actual, topic.UpdatedAt = e.Actual, stamp.Time })
}

// TopicVanished reports that a discovered topic has gone.
type TopicVanished struct{}

// Type implements Change.
func (TopicVanished) Type() string { return "tarn.topic.vanished.v1" }

// Apply implements Change.
func (TopicVanished) Apply(Resource, Stamp) Resource { return nil }
