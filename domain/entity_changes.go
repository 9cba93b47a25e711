package domain

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
)

// maxChangeValue keeps a large schema from being in one message three times. Each version still has it whole.
const maxChangeValue = 64 << 10

const schemaFieldsPath = "messageSchema.schemaFields"

// ChangeDescription is the difference between a version and the one before it.
type ChangeDescription struct {
	PreviousVersion EntityVersion `json:"previousVersion"`
	FieldsAdded     []FieldChange `json:"fieldsAdded"`
	FieldsUpdated   []FieldChange `json:"fieldsUpdated"`
	FieldsDeleted   []FieldChange `json:"fieldsDeleted"`
}

// FieldChange is one change. For a list, its value is the items added or removed, as JSON in a string.
type FieldChange struct {
	Name     string          `json:"name"`
	OldValue json.RawMessage `json:"oldValue,omitempty"`
	NewValue json.RawMessage `json:"newValue,omitempty"`
}

// Names lists what changed.
func (d *ChangeDescription) Names() []string {
	var names []string
	if d != nil {
		for _, change := range slices.Concat(d.FieldsAdded, d.FieldsUpdated, d.FieldsDeleted) {
			names = append(names, change.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Revise gives next the version and changes that follow from current, which is nil
// for a new entity. It reports false when there is nothing to store.
func Revise(current *Entity, next Revision) (Revision, bool) {
	if current == nil {
		next.Version, next.Changes = minorStep, nil
		return next, true
	}
	next.Version, next.Changes = current.Version, current.Changes
	if bytes.Equal(jsonOf(next), jsonOf(current.Revision)) {
		return next, false
	}
	d := differ{ChangeDescription: ChangeDescription{current.Version, []FieldChange{}, []FieldChange{}, []FieldChange{}}}
	d.revision(&current.Revision, &next)
	if len(d.Names()) > 0 {
		next.Version, next.Changes = current.Version+minorStep, &d.ChangeDescription
	}
	if d.breaking {
		next.Version = current.Version + majorStep
	}
	return next, true
}

type differ struct {
	ChangeDescription
	// breaking is set by a schema field that is removed or retyped.
	breaking bool
}

// revision passes over what makes no new version: the source hash, sample data and the sync's notes.
func (d *differ) revision(before, after *Revision) {
	old, now := &before.Content, &after.Content
	d.value("deleted", before.Deleted != "", after.Deleted != "")
	d.value("displayName", old.DisplayName, now.DisplayName)
	d.value("description", old.Description, now.Description)
	diffList(d, "owners", old.Owners, now.Owners)
	diffList(d, "tags", old.Tags, now.Tags)
	diffList(d, "domains", old.Domains, now.Domains)
	diffList(d, "dataProducts", old.DataProducts, now.DataProducts)
	d.value("extension", old.Extension, now.Extension)
	d.value("partitions", old.Partitions, now.Partitions)
	d.value("replicationFactor", old.ReplicationFactor, now.ReplicationFactor)
	d.value("maximumMessageSize", old.MaximumMessageSize, now.MaximumMessageSize)
	d.value("minimumInSyncReplicas", old.MinimumInSyncReplicas, now.MinimumInSyncReplicas)
	d.value("retentionTime", old.RetentionTime, now.RetentionTime)
	d.value("retentionSize", old.RetentionSize, now.RetentionSize)
	diffList(d, "cleanupPolicies", old.CleanupPolicies, now.CleanupPolicies)
	d.value("topicConfig", old.TopicConfig, now.TopicConfig)
	d.value("sourceUrl", old.SourceURL, now.SourceURL)
	d.value("lifeCycle", old.LifeCycle, now.LifeCycle)
	d.value("email", old.Email, now.Email)
	d.value("teamType", old.TeamType, now.TeamType)
	d.value("domainType", old.DomainType, now.DomainType)
	if !d.value("connection", old.Connection, now.Connection) && before.ConnectionSecret != after.ConnectionSecret {
		d.FieldsUpdated = append(d.FieldsUpdated, newChange("connection", old.Connection, now.Connection))
	}
	oldSchema, schema := cmp.Or(old.MessageSchema, &MessageSchema{}), cmp.Or(now.MessageSchema, &MessageSchema{})
	if !oldSchema.Blank() || !schema.Blank() {
		d.value("messageSchema.schemaText", oldSchema.Text, schema.Text)
		d.value("messageSchema.schemaType", oldSchema.Type, schema.Type)
		d.fields(schemaFieldsPath, oldSchema.Fields, schema.Fields)
	}
}

func (d *differ) fields(path string, before, after []MessageField) {
	var added, removed []MessageField
	kept := make([]bool, len(before))
	for i, pair := range PairFields(after, before) {
		now := after[i]
		if pair < 0 || before[pair].DataType != now.DataType {
			added = append(added, now)
			continue
		}
		old, name := before[pair], path+"."+QuoteName(now.Name)
		kept[pair] = true
		d.value(name+".displayName", old.DisplayName, now.DisplayName)
		d.value(name+".description", old.Description, now.Description)
		d.value(name+".dataTypeDisplay", old.DataTypeDisplay, now.DataTypeDisplay)
		diffList(d, name+".tags", old.Tags, now.Tags)
		d.fields(name, old.Children, now.Children)
	}
	for i, old := range before {
		if !kept[i] {
			removed, d.breaking = append(removed, old), true
		}
	}
	recordItems(d, path, removed, added)
}

// value records a change of a single value, and reports whether there was one.
func (d *differ) value(name string, before, after any) bool {
	old, now := jsonOf(before), jsonOf(after)
	switch {
	case bytes.Equal(old, now):
		return false
	case old == nil:
		d.FieldsAdded = append(d.FieldsAdded, newChange(name, nil, now))
	case now == nil:
		d.FieldsDeleted = append(d.FieldsDeleted, newChange(name, old, nil))
	default:
		d.FieldsUpdated = append(d.FieldsUpdated, newChange(name, old, now))
	}
	return true
}

func diffList[T comparable](d *differ, name string, before, after []T) {
	recordItems(d, name, itemsNotIn(before, after), itemsNotIn(after, before))
}

func itemsNotIn[T comparable](items, others []T) []T {
	among := make(map[T]bool, len(others))
	for _, other := range others {
		among[other] = true
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return among[item] })
}

func recordItems[T any](d *differ, name string, removed, added []T) {
	if len(added) > 0 {
		d.FieldsAdded = append(d.FieldsAdded, newChange(name, nil, jsonOf(string(jsonOf(added)))))
	}
	if len(removed) > 0 {
		d.FieldsDeleted = append(d.FieldsDeleted, newChange(name, jsonOf(string(jsonOf(removed))), nil))
	}
}

func newChange(name string, old, now json.RawMessage) FieldChange {
	if max(len(old), len(now)) > maxChangeValue {
		return FieldChange{Name: name}
	}
	return FieldChange{Name: name, OldValue: old, NewValue: now}
}

// jsonOf returns nil for null and for empty text, which both mean that there is no value.
func jsonOf(value any) json.RawMessage {
	// An entity holds only what has been read from JSON.
	data, _ := json.Marshal(value)
	if text := string(data); text == "null" || text == `""` {
		return nil
	}
	return data
}
