package gateway

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	nodeID    = 1
	clusterID = "tarn-gateway"
)

func (s *session) describeCluster(context.Context, *kmsg.DescribeClusterRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrDescribeClusterResponse()
	response.ClusterID, response.ControllerID = clusterID, nodeID
	response.Brokers = []kmsg.DescribeClusterResponseBroker{{NodeID: nodeID, Host: s.host, Port: s.port}}
	return response, nil
}

func (s *session) metadata(ctx context.Context, request *kmsg.MetadataRequest) (kmsg.Response, error) {
	response := kmsg.NewPtrMetadataResponse()
	response.ClusterID, response.ControllerID = new(clusterID), nodeID
	response.Brokers = []kmsg.MetadataResponseBroker{{NodeID: nodeID, Host: s.host, Port: s.port}}

	var names []string
	ids := map[[16]byte]bool{}
	for _, t := range request.Topics {
		if t.TopicID != [16]byte{} {
			ids[t.TopicID] = true
		} else if t.Topic != nil {
			names = append(names, *t.Topic)
		}
	}
	response.Topics = s.describeTopics(ctx, names)
	everything := request.Topics == nil || (request.Version == 0 && len(request.Topics) == 0)
	if !everything && len(ids) == 0 {
		return response, nil
	}
	// A failure is no empty list: a consumer of a pattern would let go of its topics.
	visible, err := s.visibleTopics(ctx)
	for _, t := range visible {
		if everything || ids[t.TopicID] {
			response.Topics = append(response.Topics, t)
			delete(ids, t.TopicID)
		}
	}
	for id := range ids {
		unknown := kmsg.NewMetadataResponseTopic()
		unknown.TopicID, unknown.ErrorCode = id, kerr.UnknownTopicID.Code
		response.Topics = append(response.Topics, unknown)
	}
	return response, err
}

func (s *session) visibleTopics(ctx context.Context) ([]kmsg.MetadataResponseTopic, error) {
	var names []string
	for _, view := range s.principal.Views() {
		names = append(names, view.Name)
	}
	visible := slices.DeleteFunc(s.describeTopics(ctx, names), func(t kmsg.MetadataResponseTopic) bool {
		return t.ErrorCode == kerr.UnknownTopicOrPartition.Code // its source is gone
	})
	if !s.principal.SeesPhysical() {
		return visible, nil
	}
	physical, err := s.server.main.describe(ctx, nil)
	for _, name := range slices.Sorted(maps.Keys(physical)) {
		if t, code := s.resolve(name); code == 0 && t.view == nil {
			visible = append(visible, present(name, t, physical[name]))
		}
	}
	return visible, err
}

func (s *session) describeTopics(ctx context.Context, names []string) []kmsg.MetadataResponseTopic {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	topics, codes := make([]topic, len(names)), make([]int16, len(names))
	for i, name := range names {
		topics[i], codes[i] = s.resolve(name)
	}
	sources := s.server.describeSources(ctx, topics)
	described := make([]kmsg.MetadataResponseTopic, len(names))
	for i, t := range topics {
		source, found := sources[t.cluster][t.source]
		if !found {
			source.ErrorCode = cmp.Or(codes[i], kerr.LeaderNotAvailable.Code)
		}
		described[i] = present(names[i], t, source)
	}
	return described
}

// describeSources asks each cluster about its share of some topics. One that does not answer is left out.
func (s *Server) describeSources(ctx context.Context, topics []topic) map[*cluster]map[string]kmsg.MetadataResponseTopic {
	wanted := map[*cluster][]string{}
	for _, t := range topics {
		if t.cluster != nil {
			wanted[t.cluster] = append(wanted[t.cluster], t.source)
		}
	}
	var (
		asking  sync.WaitGroup
		mu      sync.Mutex
		sources = map[*cluster]map[string]kmsg.MetadataResponseTopic{}
	)
	for c, names := range wanted {
		asking.Go(func() {
			described, err := c.describe(ctx, slices.Compact(slices.Sorted(slices.Values(names))))
			if err != nil {
				s.warnUpstream(ctx, err)
				return
			}
			mu.Lock()
			defer mu.Unlock()
			sources[c] = described
		})
	}
	asking.Wait()
	return sources
}

func (s *Server) warnUpstream(ctx context.Context, err error) {
	if ctx.Err() == nil {
		s.warn("a request to Kafka failed", "error", err)
	}
}

// present shows a source under the client's name for it, led by the gateway.
// Leader epochs are the source's, so that clients still notice a truncated log.
func present(name string, t topic, source kmsg.MetadataResponseTopic) kmsg.MetadataResponseTopic {
	shown := kmsg.NewMetadataResponseTopic()
	shown.Topic, shown.ErrorCode, shown.TopicID = &name, source.ErrorCode, source.TopicID
	if t.view != nil {
		shown.TopicID = t.view.PlaceholderID
	}
	gateway := []int32{nodeID}
	for _, p := range source.Partitions {
		partition := kmsg.MetadataResponseTopicPartition{Partition: p.Partition, Leader: nodeID, LeaderEpoch: p.LeaderEpoch, Replicas: gateway, ISR: gateway}
		if p.Leader < 0 {
			partition.Leader, partition.ErrorCode = -1, kerr.LeaderNotAvailable.Code
		}
		shown.Partitions = append(shown.Partitions, partition)
	}
	return shown
}
