package domain

import "strings"

const placeholderPrefix = ReservedTopicPrefix + "view."

// IsInternalTopic reports whether a name belongs to Kafka or to Tarn. The gateway
// serves no such topic: they hold every virtual cluster's groups and view names.
func IsInternalTopic(name string) bool {
	switch name {
	case "__consumer_offsets", "__transaction_state", "__share_group_state":
		return true
	default:
		return strings.HasPrefix(name, ReservedTopicPrefix)
	}
}

// PlaceholderTopic names the empty topic under which groups keep their offsets in
// a view. The incarnation has no dot, and is never used twice.
func PlaceholderTopic(incarnation, view string) string {
	return placeholderPrefix + incarnation + "." + view
}

// ParsePlaceholderTopic is the reverse of PlaceholderTopic.
func ParsePlaceholderTopic(topic string) (incarnation, view string, ok bool) {
	rest, ok := strings.CutPrefix(topic, placeholderPrefix)
	if !ok {
		return "", "", false
	}
	return strings.Cut(rest, ".")
}
