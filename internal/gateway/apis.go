package gateway

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// api is a request that the gateway answers. A handler's error ends the connection.
type api struct {
	minVersion, maxVersion int16
	anonymous              bool // it may come before authentication
	handle                 func(*session, context.Context, kmsg.Request) (kmsg.Response, error)
}

func serve[R kmsg.Request](minVersion, maxVersion int16, handle func(*session, context.Context, R) (kmsg.Response, error)) api {
	return api{minVersion: minVersion, maxVersion: maxVersion, handle: func(s *session, ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
		return handle(s, ctx, request.(R))
	}}
}

func anonymous(a api) api {
	a.anonymous = true
	return a
}

// apis is the allow-list. Versions stop before those that name topics by id or
// carry brokers' addresses. Raising one means reading the fields that it adds.
var apis map[kmsg.Key]api

func init() {
	topicDenied, groupDenied, clusterDenied := kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed
	apis = map[kmsg.Key]api{
		kmsg.ApiVersions:      anonymous(serve(0, 4, (*session).apiVersions)),
		kmsg.SASLHandshake:    anonymous(serve(0, 1, (*session).saslHandshake)),
		kmsg.SASLAuthenticate: anonymous(serve(0, 2, (*session).saslAuthenticate)),

		kmsg.Metadata:             serve(0, 13, (*session).metadata),
		kmsg.DescribeCluster:      serve(0, 0, (*session).describeCluster),
		kmsg.Fetch:                serve(4, 12, (*session).fetch),
		kmsg.ListOffsets:          serve(1, 7, (*session).listOffsets),
		kmsg.OffsetForLeaderEpoch: serve(2, 4, (*session).offsetForLeaderEpoch),

		kmsg.FindCoordinator:        serve(0, 3, (*session).findCoordinator),
		kmsg.JoinGroup:              serve(0, 8, (*session).joinGroup),
		kmsg.SyncGroup:              serve(0, 4, (*session).syncGroup), // 5 demands fields that older clients do not send
		kmsg.Heartbeat:              serve(0, 4, (*session).heartbeat),
		kmsg.LeaveGroup:             serve(0, 5, (*session).leaveGroup),
		kmsg.ConsumerGroupHeartbeat: serve(0, 1, (*session).consumerGroupHeartbeat),
		kmsg.OffsetCommit:           serve(2, 9, (*session).offsetCommit),
		kmsg.OffsetFetch:            serve(1, 9, (*session).offsetFetch),
		kmsg.ListGroups:             serve(0, 4, (*session).listGroups),
		kmsg.DescribeGroups:         serve(0, 5, (*session).describeGroups),

		// These are advertised so that clients send them, and get a refusal to show.
		// librdkafka also tells from Produce's versions which record formats it may fetch.
		kmsg.Produce:                   refuse(12, topicDenied),
		kmsg.InitProducerID:            refuse(4, clusterDenied),
		kmsg.TxnOffsetCommit:           refuse(3, groupDenied),
		kmsg.CreateTopics:              refuse(7, topicDenied),
		kmsg.DeleteTopics:              refuse(5, topicDenied),
		kmsg.CreatePartitions:          refuse(3, topicDenied),
		kmsg.DeleteRecords:             refuse(2, topicDenied),
		kmsg.DescribeProducers:         refuse(0, topicDenied),
		kmsg.DeleteGroups:              refuse(2, groupDenied),
		kmsg.OffsetDelete:              refuse(0, groupDenied),
		kmsg.DescribeConfigs:           refuse(4, clusterDenied),
		kmsg.AlterConfigs:              refuse(2, clusterDenied),
		kmsg.IncrementalAlterConfigs:   refuse(1, clusterDenied),
		kmsg.DescribeACLs:              refuse(3, clusterDenied),
		kmsg.CreateACLs:                refuse(3, clusterDenied),
		kmsg.DeleteACLs:                refuse(3, clusterDenied),
		kmsg.ElectLeaders:              refuse(2, clusterDenied),
		kmsg.AlterPartitionAssignments: refuse(0, clusterDenied),
	}
}

// upstreamVersions caps what the gateway sends to Kafka at what it serves.
func upstreamVersions() *kversion.Versions {
	versions := kversion.Stable()
	for _, key := range []kmsg.Key{
		kmsg.Fetch, kmsg.ListOffsets, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.DescribeGroups, kmsg.ConsumerGroupHeartbeat,
	} {
		versions.SetMaxKeyVersion(key.Int16(), apis[key].maxVersion)
	}
	return versions
}

func (s *session) apiVersions(context.Context, *kmsg.ApiVersionsRequest) (kmsg.Response, error) {
	return s.advertisedVersions(), nil
}

// unsupportedAPIVersions answers in version 0, from which a newer client learns what to ask in.
func (s *session) unsupportedAPIVersions() kmsg.Response {
	response := s.advertisedVersions()
	response.ErrorCode = kerr.UnsupportedVersion.Code
	return response
}

func (s *session) advertisedVersions() *kmsg.ApiVersionsResponse {
	response := kmsg.NewPtrApiVersionsResponse()
	for _, key := range slices.Sorted(maps.Keys(apis)) {
		if key != kmsg.ConsumerGroupHeartbeat || !s.server.classicOnly.Load() {
			response.ApiKeys = append(response.ApiKeys,
				kmsg.ApiVersionsResponseApiKey{ApiKey: key.Int16(), MinVersion: apis[key].minVersion, MaxVersion: apis[key].maxVersion})
		}
	}
	return response
}
