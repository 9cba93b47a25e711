package streamkap

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/kafka"
	"tarn/internal/registry"
)

const (
	registryTimeout   = 2 * time.Second
	concurrentLookups = 8
	unknownFormat     = "unknown"
)

type serialization struct {
	KeyFormat             string  `json:"key_format"`
	ValueFormat           string  `json:"value_format"`
	KeyConverter          *string `json:"key_converter"`
	ValueConverter        *string `json:"value_converter"`
	SchemaRegistryEnabled bool    `json:"schema_registry_enabled"`
}

var formats = map[registry.Format]struct{ name, converter string }{
	registry.Avro:     {"avro", "io.confluent.connect.avro.AvroConverter"},
	registry.Protobuf: {"protobuf", "io.confluent.connect.protobuf.ProtobufConverter"},
	registry.JSON:     {"json_schema", "io.confluent.connect.json.JsonSchemaConverter"},
}

// serializations reads each topic's subjects. It gives nil where there is no registry, or no answer from it.
func serializations(ctx context.Context, cluster *kafka.Cluster, topics ...string) []*serialization {
	found := make([]*serialization, len(topics))
	if cluster.Schemas == nil {
		return found
	}
	// The first failure ends the rest, so that a registry that is down costs one timeout.
	lookups, ctx := errgroup.WithContext(ctx)
	lookups.SetLimit(concurrentLookups)
	for i, topic := range topics {
		lookups.Go(func() (err error) {
			var s serialization
			if s.KeyFormat, s.KeyConverter, err = formatOf(ctx, cluster.Schemas, topic+"-key"); err != nil {
				return err
			}
			if s.ValueFormat, s.ValueConverter, err = formatOf(ctx, cluster.Schemas, topic+"-value"); err != nil {
				return err
			}
			s.SchemaRegistryEnabled = s.KeyConverter != nil || s.ValueConverter != nil
			found[i] = &s
			return nil
		})
	}
	_ = lookups.Wait()
	return found
}

func formatOf(ctx context.Context, schemas *registry.Client, subject string) (name string, converter *string, err error) {
	ctx, cancel := context.WithTimeout(ctx, registryTimeout)
	defer cancel()
	schema, err := schemas.Latest(ctx, subject)
	if errors.Is(err, registry.ErrNotFound) {
		return unknownFormat, nil, nil
	}
	if err != nil {
		return "", nil, err
	}
	format := formats[schema.Format]
	return format.name, &format.converter, nil
}
