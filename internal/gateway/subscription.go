package gateway

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/domain"
)

// Subscriptions and assignments are not opaque to a coordinator: it expires the
// offsets of topics that no member names, and assigns by them in a group that mixes
// protocols. So they must name placeholders, and never a topic hidden from the client.

const (
	consumerProtocol = "consumer"
	// newestConsumerVersion is the last version of those messages whose fields are known.
	newestConsumerVersion = 3
)

// nameInGroups gives a name that the client cannot use a stand-in that never exists.
func (s *session) nameInGroups(name string) string {
	if t, code := s.resolve(name); code == 0 {
		return t.nameInGroups()
	}
	return domain.PlaceholderTopic("none", name[:min(len(name), domain.MaxTopicNameLength)])
}

func nameForClients(nameInGroups string) string {
	if _, view, ok := domain.ParsePlaceholderTopic(nameInGroups); ok {
		return view
	}
	return nameInGroups
}

// renameSubscription returns nil for one that cannot be read.
func renameSubscription(encoded []byte, rename func(string) string) []byte {
	subscription := kmsg.NewConsumerMemberMetadata()
	if subscription.ReadFrom(encoded) != nil {
		return nil
	}
	subscription.Version = min(subscription.Version, newestConsumerVersion)
	for i, name := range subscription.Topics {
		subscription.Topics[i] = rename(name)
	}
	for i, owned := range subscription.OwnedPartitions {
		subscription.OwnedPartitions[i].Topic = rename(owned.Topic)
	}
	return subscription.AppendTo(nil)
}

// withoutForbidden is another member's subscription as a group's leader may see it.
// Unknown names stay, so that the leader notices when such a view is made.
func (s *session) withoutForbidden(encoded []byte) []byte {
	subscription := kmsg.NewConsumerMemberMetadata()
	if subscription.ReadFrom(encoded) != nil {
		return nil
	}
	forbidden := func(name string) bool {
		visibility, _ := s.principal.Topic(name)
		if visibility == Forbidden {
			subscription.UserData = nil // sticky assignors repeat the names there
		}
		return visibility == Forbidden
	}
	subscription.Topics = slices.DeleteFunc(subscription.Topics, forbidden)
	subscription.OwnedPartitions = slices.DeleteFunc(subscription.OwnedPartitions,
		func(owned kmsg.ConsumerMemberMetadataOwnedPartition) bool { return forbidden(owned.Topic) })
	return subscription.AppendTo(nil)
}

// renameAssignment returns nil for one that cannot be read, which assigns nothing.
func renameAssignment(encoded []byte, rename func(string) string) []byte {
	assignment := kmsg.NewConsumerMemberAssignment()
	if assignment.ReadFrom(encoded) != nil {
		return nil
	}
	assignment.Version = min(assignment.Version, newestConsumerVersion)
	for i, assigned := range assignment.Topics {
		assignment.Topics[i].Topic = rename(assigned.Topic)
	}
	return assignment.AppendTo(nil)
}
