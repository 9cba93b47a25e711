package describe

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"

	"tarn/domain"
	"tarn/internal/describe/fields"
	"tarn/internal/registry"
)

var schemaTypes = map[registry.Format]string{
	registry.Avro: domain.SchemaAvro, registry.Protobuf: domain.SchemaProtobuf, registry.JSON: domain.SchemaJSON,
}

func schemaDigest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:12])
}

// withObservation returns an entry with what has changed on its cluster since the sync last
// looked, and nothing else: what somebody wrote stands until the cluster itself says something new.
// schema is the registry's, if seen has its digest.
func withObservation(entry domain.Revision, seen domain.TopicObservation, schema *registry.Schema) domain.Revision {
	var last domain.TopicObservation
	if entry.Observed != nil {
		last = *entry.Observed
	}
	entry.Observed, entry.Deleted = &seen, ""
	content := &entry.Content
	takeChanged(&content.Partitions, last.Facts.Partitions, seen.Facts.Partitions)
	takeChanged(&content.ReplicationFactor, last.Facts.ReplicationFactor, seen.Facts.ReplicationFactor)
	takeChanged(&content.MaximumMessageSize, last.Facts.MaximumMessageSize, seen.Facts.MaximumMessageSize)
	takeChanged(&content.MinimumInSyncReplicas, last.Facts.MinimumInSyncReplicas, seen.Facts.MinimumInSyncReplicas)
	takeChanged(&content.RetentionTime, last.Facts.RetentionTime, seen.Facts.RetentionTime)
	takeChanged(&content.RetentionSize, last.Facts.RetentionSize, seen.Facts.RetentionSize)
	takeChanged(&content.CleanupPolicies, last.Facts.CleanupPolicies, seen.Facts.CleanupPolicies)
	content.TopicConfig = withChangedConfigs(content.TopicConfig, last.Configs, seen.Configs)
	old := content.MessageSchema
	if schema != nil && seen.Schema != last.Schema && takesSchema(old, last.Schema) {
		next := &domain.MessageSchema{Type: schemaTypes[schema.Format], Text: schema.Text}
		next.Fields = fields.Rederive(entry.Name, old, next, schema.References)
		content.MessageSchema = next
	}
	return entry
}

// takesSchema reports whether the entry's schema is the sync's to replace: it has none, or the registry's previous one.
func takesSchema(schema *domain.MessageSchema, lastDigest string) bool {
	return schema.Blank() || schemaDigest(schema.Text) == lastDigest
}

func takeChanged[T any](field *T, last, seen T) {
	if !reflect.DeepEqual(last, seen) {
		*field = seen
	}
}

func withChangedConfigs(stored json.RawMessage, last, seen map[string]string) json.RawMessage {
	if reflect.DeepEqual(last, seen) {
		return stored
	}
	configs := map[string]json.RawMessage{}
	_ = json.Unmarshal(stored, &configs) // it is an object or absent
	for name := range last {
		if _, kept := seen[name]; !kept {
			delete(configs, name)
		}
	}
	for name, value := range seen {
		if before, had := last[name]; !had || before != value {
			configs[name], _ = json.Marshal(value)
		}
	}
	if len(configs) == 0 {
		return nil
	}
	merged, _ := json.Marshal(configs)
	return merged
}

// withoutTopic returns an entry whose topic has gone from its cluster.
func withoutTopic(entry domain.Revision) domain.Revision {
	last := *entry.Observed
	last.Gone = true
	entry.Observed, entry.Deleted = &last, domain.DeletedBySync
	return entry
}
