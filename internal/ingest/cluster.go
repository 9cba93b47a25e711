package ingest

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/internal/fetch"
	"tarn/internal/kafka"
)

// Cluster is a Kafka cluster, as all the tables of a worker share it.
type Cluster struct {
	*kafka.Cluster
	Fetch *fetch.Client
	// fetching has connections of its own, so that nobody else's long poll holds fetches up.
	fetching *kgo.Client
}

// NewCluster prepares to read from a cluster. It dials on first use.
func NewCluster(cluster *kafka.Cluster, config fetch.Config) (Cluster, error) {
	client, err := kgo.NewClient(cluster.Options...)
	if err != nil {
		return Cluster{}, fmt.Errorf("cluster %s: %w", cluster.ID, err)
	}
	return Cluster{Cluster: cluster, Fetch: fetch.NewClient(client, config), fetching: client}, nil
}

// Close stops fetching.
func (c Cluster) Close() {
	c.Fetch.Close()
	c.fetching.Close()
}
