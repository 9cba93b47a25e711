package domain

import (
	"encoding/json"
	"iter"
)

// EntityContent is what is said of an entity, under OpenMetadata's names. Each kind uses its own part.
type EntityContent struct {
	DisplayName string        `json:"displayName,omitempty"`
	Description string        `json:"description,omitempty"`
	Owners      []EntityOwner `json:"owners,omitempty"`
	Tags        []EntityTag   `json:"tags,omitempty"`
	// Domains and DataProducts are fully qualified names.
	Domains      []string        `json:"domains,omitempty"`
	DataProducts []string        `json:"dataProducts,omitempty"`
	Extension    json.RawMessage `json:"extension,omitempty"`

	TopicFacts
	TopicConfig   json.RawMessage `json:"topicConfig,omitempty"`
	MessageSchema *MessageSchema  `json:"messageSchema,omitempty"`
	SourceURL     string          `json:"sourceUrl,omitempty"`
	SourceHash    string          `json:"sourceHash,omitempty"`
	LifeCycle     json.RawMessage `json:"lifeCycle,omitempty"`

	ServiceType string `json:"serviceType,omitempty"`
	// Connection has its secrets masked.
	Connection json.RawMessage `json:"connection,omitempty"`

	Email      string `json:"email,omitempty"`
	TeamType   string `json:"teamType,omitempty"`
	DomainType string `json:"domainType,omitempty"`
}

// TopicFacts are the settings of a topic that an entry has fields for. Nil is unknown.
type TopicFacts struct {
	Partitions            int64    `json:"partitions,omitempty"`
	ReplicationFactor     *int64   `json:"replicationFactor,omitempty"`
	MaximumMessageSize    *int64   `json:"maximumMessageSize,omitempty"`
	MinimumInSyncReplicas *int64   `json:"minimumInSyncReplicas,omitempty"`
	RetentionTime         *float64 `json:"retentionTime,omitempty"`
	RetentionSize         *float64 `json:"retentionSize,omitempty"`
	CleanupPolicies       []string `json:"cleanupPolicies,omitempty"`
}

// TopicObservation is what the sync last saw of a topic. It writes only what has changed since.
type TopicObservation struct {
	Facts TopicFacts `json:"facts"`
	// Configs holds the settings that the topic itself overrides.
	Configs map[string]string `json:"configs,omitempty"`
	// Schema is a digest of the registry's schema, or empty if it has had none.
	Schema string `json:"schema,omitempty"`
	Gone   bool   `json:"gone,omitempty"`
}

// EntityOwner is a user or a team.
type EntityOwner struct {
	ID   string `json:"id"`
	Type Kind   `json:"type"`
	Name string `json:"name"`
}

// EntityTag is a tag as it is put on an entity or a field.
type EntityTag struct {
	TagFQN    string `json:"tagFQN"`
	Source    string `json:"source"`
	LabelType string `json:"labelType"`
	State     string `json:"state"`
	Reason    string `json:"reason,omitempty"`
}

// The languages of a MessageSchema.
const (
	SchemaAvro     = "Avro"
	SchemaProtobuf = "Protobuf"
	SchemaJSON     = "JSON"
	SchemaOther    = "Other"
	SchemaNone     = "None"
)

// MessageSchema is the schema of a topic's values. Its text need not parse.
type MessageSchema struct {
	Text   string         `json:"schemaText"`
	Type   string         `json:"schemaType"`
	Fields []MessageField `json:"schemaFields,omitempty"`
}

// Blank reports whether there is no schema, or only a connector's placeholder for one.
func (s *MessageSchema) Blank() bool { return s == nil || s.Text == "" && len(s.Fields) == 0 }

// MessageField is one node of a schema.
type MessageField struct {
	Name            string         `json:"name"`
	DisplayName     string         `json:"displayName,omitempty"`
	DataType        string         `json:"dataType"`
	DataTypeDisplay string         `json:"dataTypeDisplay,omitempty"`
	Description     string         `json:"description,omitempty"`
	Tags            []EntityTag    `json:"tags,omitempty"`
	Children        []MessageField `json:"children,omitempty"`
}

// AllFields yields the fields at every depth.
func (s *MessageSchema) AllFields() iter.Seq[*MessageField] {
	return func(yield func(*MessageField) bool) {
		if s != nil {
			walkFields(s.Fields, yield)
		}
	}
}

func walkFields(fields []MessageField, yield func(*MessageField) bool) bool {
	for i := range fields {
		if !yield(&fields[i]) || !walkFields(fields[i].Children, yield) {
			return false
		}
	}
	return true
}

// AllTags yields the entity's own tags, then those of its fields.
func (c *EntityContent) AllTags() iter.Seq[EntityTag] {
	return func(yield func(EntityTag) bool) {
		each := func(field *MessageField) bool {
			for _, tag := range field.Tags {
				if !yield(tag) {
					return false
				}
			}
			return true
		}
		if each(&MessageField{Tags: c.Tags}) {
			c.MessageSchema.AllFields()(each)
		}
	}
}

// PairFields returns, for each of fields, the index of its namesake in others, or -1.
func PairFields(fields, others []MessageField) []int {
	unpaired := make(map[string][]int, len(others))
	for i, other := range others {
		unpaired[other.Name] = append(unpaired[other.Name], i)
	}
	pairs := make([]int, len(fields))
	for i, field := range fields {
		pairs[i] = -1
		if namesakes := unpaired[field.Name]; len(namesakes) > 0 {
			pairs[i], unpaired[field.Name] = namesakes[0], namesakes[1:]
		}
	}
	return pairs
}
