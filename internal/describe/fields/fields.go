// Package fields derives an entry's schemaFields from its schemaText, in the
// shape that OpenMetadata's Kafka connector gives them.
package fields

import (
	"slices"
	"strings"
	"unicode/utf8"

	"tarn/domain"
	"tarn/internal/registry"
)

// MaxNameLength is the longest name of a field, in characters.
const MaxNameLength = 128

// A type that is used twice at each level doubles the tree, so both its depth and its size are bounded.
const (
	// maxDepth keeps an entry within the API's limit on the nesting of a request.
	maxDepth = 28
	maxBytes = 400 << 10
	// fieldBytes is what a field takes besides its texts.
	fieldBytes = 60
)

// The data types that more than one language has.
const (
	typeRecord  = "RECORD"
	typeArray   = "ARRAY"
	typeUnion   = "UNION"
	typeUnknown = "UNKNOWN"
)

// Derive returns the one root field of a schema, or nothing when its text does not parse.
func Derive(topic, schemaType, text string, references []registry.Reference) []domain.MessageField {
	text = strings.TrimPrefix(text, "\uFEFF")
	switch schemaType {
	case domain.SchemaAvro:
		return deriveAvro(text, references)
	case domain.SchemaProtobuf:
		return deriveProtobuf(topic, text, references)
	case domain.SchemaJSON:
		return deriveJSON(text, references)
	default:
		return nil
	}
}

// budget bounds a tree as it is built.
type budget struct{ depth, bytes int }

// finish fills in a field's children, if there is room for any. children may be nil.
func (b *budget) finish(field domain.MessageField, children func() []domain.MessageField) domain.MessageField {
	if b.bytes > maxBytes {
		field.Description, field.DisplayName, children = "", "", nil
	}
	if field.Name == "" {
		field.Name = "(unnamed)"
	}
	if utf8.RuneCountInString(field.Name) > MaxNameLength {
		field.Name = string([]rune(field.Name)[:MaxNameLength])
	}
	b.bytes += fieldBytes + len(field.Name) + len(field.DisplayName) + len(field.DataTypeDisplay) + len(field.Description)
	if children != nil && b.depth < maxDepth-1 {
		b.depth++
		field.Children = children()
		b.depth--
	}
	return field
}

// Rederive returns the fields of a new text, with what people wrote on the fields of the old one.
func Rederive(topic string, old, next *domain.MessageSchema, references []registry.Reference) []domain.MessageField {
	derived := Derive(topic, next.Type, next.Text, references)
	if old.Blank() {
		return derived
	}
	return Merge(derived, Authored(topic, old, references), KeepOld)
}

// Authored returns a schema's fields without the descriptions and display names that come from its text.
func Authored(topic string, schema *domain.MessageSchema, references []registry.Reference) []domain.MessageField {
	return combine(schema.Fields, Derive(topic, schema.Type, schema.Text, references), func(field *domain.MessageField, derived domain.MessageField) {
		if field.Description == derived.Description {
			field.Description = ""
		}
		if field.DisplayName == derived.DisplayName {
			field.DisplayName = ""
		}
	})
}

// Precedence says whose text stands where both the old and the new field have one.
type Precedence bool

// The choices of Precedence.
const (
	KeepOld Precedence = true
	TakeNew Precedence = false
)

// Merge returns the new fields with the descriptions, display names and tags of their old namesakes.
func Merge(next, old []domain.MessageField, precedence Precedence) []domain.MessageField {
	return combine(next, old, func(field *domain.MessageField, old domain.MessageField) {
		field.Description = precedence.Choose(old.Description, field.Description)
		field.DisplayName = precedence.Choose(old.DisplayName, field.DisplayName)
		field.Tags = MergeTags(old.Tags, field.Tags)
	})
}

// Choose returns the text that stands.
func (p Precedence) Choose(old, next string) string {
	if next == "" || p == KeepOld && old != "" {
		return old
	}
	return next
}

// MergeTags returns the old tags, then the new ones that are not among them.
func MergeTags(old, next []domain.EntityTag) []domain.EntityTag {
	var merged []domain.EntityTag
	seen := map[string]bool{}
	for _, tag := range slices.Concat(old, next) {
		if !seen[tag.TagFQN] {
			seen[tag.TagFQN], merged = true, append(merged, tag)
		}
	}
	return merged
}

// combine copies fields, and calls change on each that has a namesake in others.
func combine(fields, others []domain.MessageField, change func(*domain.MessageField, domain.MessageField)) []domain.MessageField {
	fields = slices.Clone(fields)
	pairs := domain.PairFields(fields, others)
	// A record that is renamed is still the same record.
	if len(fields) == 1 && len(others) == 1 && len(fields[0].Children) > 0 && len(others[0].Children) > 0 && fields[0].DataType == others[0].DataType {
		pairs[0] = 0
	}
	for i, pair := range pairs {
		if pair >= 0 {
			change(&fields[i], others[pair])
			fields[i].Children = combine(fields[i].Children, others[pair].Children, change)
		}
	}
	return fields
}
