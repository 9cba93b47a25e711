package describe

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/google/uuid"

	"tarn/domain"
	"tarn/internal/config"
	"tarn/projections"
)

// SyncActor is the author of what the sync writes.
const SyncActor = "tarn-sync"

// ClusterService is the messaging service that stands for a configured cluster.
type ClusterService struct {
	Cluster config.Cluster
	// connection says where the cluster is, with no credentials.
	connection json.RawMessage
}

// ClusterServices returns the service of each cluster in a configuration.
func ClusterServices(file config.File) []ClusterService {
	var services []ClusterService
	for _, cluster := range file.Clusters {
		settings := map[string]string{"type": "Kafka", "bootstrapServers": strings.Join(cluster.Brokers, ",")}
		if registry := file.Registry(cluster.Registry); registry != nil {
			if address, err := url.Parse(registry.URL); err == nil {
				address.User = nil
				settings["schemaRegistryURL"] = address.String()
			}
		}
		connection, _ := json.Marshal(map[string]any{"config": settings})
		services = append(services, ClusterService{Cluster: cluster, connection: connection})
	}
	return services
}

// Ensure makes the service if it is missing, and returns a state that holds it. The service takes
// the cluster's name, and keeps it for good. If another has that name, it takes the cluster's id.
func (s ClusterService) Ensure(ctx context.Context, projection *projections.Projection, state *projections.State) (*projections.State, error) {
	for attempt := 0; domain.ClusterService(state, s.Cluster.ID) == nil; attempt++ {
		name := domain.EntityName{Kind: domain.KindMessagingService, Cluster: s.Cluster.ID, Name: s.candidateName(attempt)}
		var err error
		state, err = store(ctx, projection, state, name.Ref(), func(current *domain.Entity) *domain.Revision {
			if current != nil {
				return nil
			}
			content := domain.EntityContent{ServiceType: "Kafka", Connection: s.connection}
			return &domain.Revision{EntityName: name, ID: uuid.NewString(), Content: content}
		})
		if err != nil {
			return nil, fmt.Errorf("make the messaging service of cluster %s: %w", s.Cluster.ID, err)
		}
	}
	return state, nil
}

func (s ClusterService) candidateName(attempt int) string {
	switch attempt {
	case 0:
		return s.Cluster.Name
	case 1:
		return s.Cluster.ID
	default:
		return fmt.Sprintf("%s-%d", s.Cluster.ID, attempt)
	}
}

// refresh gives the service this process's addresses, unless somebody has written its connection.
func (s ClusterService) refresh(ctx context.Context, projection *projections.Projection, state *projections.State) error {
	_, err := store(ctx, projection, state, domain.ClusterService(state, s.Cluster.ID).Ref(), func(current *domain.Entity) *domain.Revision {
		if current == nil || current.ConnectionSecret != "" || bytes.Equal(current.Content.Connection, s.connection) {
			return nil
		}
		next := current.Revision
		next.Content.Connection = s.connection
		return &next
	})
	return err
}
