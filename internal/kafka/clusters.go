// Package kafka connects to the configured clusters and their schema registries.
package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/domain"
	"tarn/internal/config"
	"tarn/internal/registry"
)

// Cluster is one Kafka cluster, with a client that the whole process shares.
type Cluster struct {
	config.Cluster
	// Default marks the cluster of requests that name none.
	Default bool
	// Options make another client of this cluster.
	Options []kgo.Opt
	Client  *kgo.Client
	Admin   *kadm.Client
	// Schemas is the cluster's schema registry, or nil.
	Schemas *registry.Client

	describer coalescer[string, topicResult]
	creator   coalescer[newTopic, topicResult]
}

// Clusters is every configured cluster and registry.
type Clusters struct {
	Organization string
	// All starts with the default cluster.
	All        []*Cluster
	Registries map[string]*registry.Client
}

// Connect makes the clients. They dial on first use.
func Connect(file config.File) (*Clusters, error) {
	clusters := &Clusters{Organization: file.Organization, Registries: map[string]*registry.Client{}}
	for _, connection := range file.Registries {
		client, err := connectRegistry(connection)
		if err != nil {
			return nil, fmt.Errorf("registry %s: %w", connection.Name, err)
		}
		clusters.Registries[connection.Name] = client
	}
	for _, settings := range file.Clusters {
		cluster, err := connectCluster(settings)
		if err != nil {
			clusters.Close()
			return nil, fmt.Errorf("cluster %s: %w", settings.ID, err)
		}
		cluster.Default, cluster.Schemas = len(clusters.All) == 0, clusters.Registries[settings.Registry]
		clusters.All = append(clusters.All, cluster)
	}
	return clusters, nil
}

func connectRegistry(connection config.Registry) (*registry.Client, error) {
	tlsConfig, err := connection.TLS.Client()
	if err != nil {
		return nil, err
	}
	return registry.New(registry.Options{URL: connection.URL, Username: connection.Username, Password: string(connection.Password), TLS: tlsConfig})
}

// ClientOptions returns what a client needs to reach a cluster.
func ClientOptions(settings config.Cluster) ([]kgo.Opt, error) {
	// kadm answers from the client's metadata cache; keep what it says fresh.
	options := []kgo.Opt{kgo.SeedBrokers(settings.Brokers...), kgo.ClientID("tarn"), kgo.MetadataMinAge(250 * time.Millisecond)}
	tlsConfig, err := settings.TLS.Client()
	if err != nil {
		return nil, err
	}
	if tlsConfig != nil {
		options = append(options, kgo.DialTLSConfig(tlsConfig))
	}
	if settings.SASL != nil {
		mechanism, err := saslMechanism(*settings.SASL)
		if err != nil {
			return nil, err
		}
		options = append(options, kgo.SASL(mechanism))
	}
	return slices.Clip(options), nil
}

func connectCluster(settings config.Cluster) (*Cluster, error) {
	options, err := ClientOptions(settings)
	if err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Cluster: settings, Options: options, Client: client, Admin: kadm.NewClient(client)}
	c.describer = coalescer[string, topicResult]{send: c.describeTopics, weigh: func(string) int { return 1 }, maxWeight: topicsPerRequest}
	c.creator = coalescer[newTopic, topicResult]{
		send: func(ctx context.Context, topics []newTopic) ([]topicResult, error) {
			return c.createTopics(ctx, topics, false)
		},
		weigh: newTopic.records, maxWeight: recordsPerRequest, gathers: true,
	}
	return c, nil
}

// Get returns the cluster with this id or name, or the default one for "". Its error is a NotFound refusal.
func (c *Clusters) Get(idOrName string) (*Cluster, error) {
	for _, cluster := range c.All {
		if idOrName == "" || cluster.ID == idOrName || cluster.Name == idOrName {
			return cluster, nil
		}
	}
	return nil, domain.Refuse(domain.NotFound, "Kafka cluster %q not found", idOrName)
}

// Close ends every client.
func (c *Clusters) Close() {
	for _, cluster := range c.All {
		cluster.Client.Close()
	}
}
