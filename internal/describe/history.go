// Package describe keeps the catalog of topics: it syncs entries with their
// clusters, reads their older versions from the log, and searches them.
package describe

import (
	"context"
	"fmt"
	"strings"

	"tarn/domain"
	"tarn/events"
)

const (
	// Latest names an entity's current version.
	Latest = "latest"
	// Written is Latest to Pin, provided that the schema is not a copy of the registry's.
	Written = "written"
)

// Versions returns every version of an entity, newest first.
func Versions(ctx context.Context, log *events.Log, entity *domain.Entity) ([]*domain.Entity, error) {
	var older []*domain.VersionMark
	for mark := entity.History.Previous; mark != nil; mark = mark.Previous {
		older = append(older, mark)
	}
	versions, err := readVersions(ctx, log, older...)
	return append([]*domain.Entity{entity}, versions...), err
}

// Version returns one version of an entity, such as "0.3", or nil when it has no such version.
func Version(ctx context.Context, log *events.Log, entity *domain.Entity, text string) (*domain.Entity, error) {
	version, ok := domain.ParseEntityVersion(text)
	switch {
	case text == Latest || ok && version == entity.Version:
		return entity, nil
	case !ok:
		return nil, domain.Refuse(domain.Invalid, "%.40q is not a version: give a number such as 0.1, or %q", text, Latest)
	}
	for mark := entity.History; mark != nil; mark = mark.Previous {
		if mark.Version == version {
			versions, err := readVersions(ctx, log, mark)
			if err != nil {
				return nil, err
			}
			return versions[0], nil
		}
	}
	return nil, nil
}

func readVersions(ctx context.Context, log *events.Log, marks ...*domain.VersionMark) ([]*domain.Entity, error) {
	if len(marks) == 0 {
		return nil, nil
	}
	stream, err := log.JetStream().Stream(ctx, events.StreamName)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", events.ErrUnavailable, err)
	}
	versions := make([]*domain.Entity, len(marks))
	for i, mark := range marks {
		stored, err := stream.GetMsg(ctx, mark.Sequence)
		if err != nil {
			return nil, fmt.Errorf("%w: read version %s: %w", events.ErrUnavailable, mark.Version, err)
		}
		message, err := events.Decode(mark.Sequence, stored.Data)
		if err != nil {
			return nil, err
		}
		// The projection has applied this message, and each revision is whole.
		versions[i], _ = message.Change.Apply(nil, message.Stamp()).(*domain.Entity)
	}
	return versions, nil
}

// Pin copies the schema of one version of a topic's entry, such as "0.3" or "latest",
// for its table. It does not check that the text parses. Its refusals are domain.Invalid.
func Pin(ctx context.Context, log *events.Log, state domain.State, cluster, topic, version string) (*domain.PinnedSchema, error) {
	entry := domain.GetEntity(state, domain.EntryRef(cluster, topic))
	if entry == nil {
		return nil, domain.Refuse(domain.Invalid, "topic %q has no catalog entry; PUT one with a messageSchema to /api/v1/topics", topic)
	}
	if entry.Deleted != "" {
		return nil, domain.Refuse(domain.Invalid, "the catalog entry %s is deleted; restore it first", entry.FQN())
	}
	if version = strings.ToLower(strings.TrimSpace(version)); version == Written {
		if schema := entry.Content.MessageSchema; schema != nil && entry.Observed != nil && schemaDigest(schema.Text) == entry.Observed.Schema {
			return nil, domain.Refuse(domain.Invalid, "the schema of the catalog entry %s is a copy of the registry's", entry.FQN())
		}
		version = Latest
	}
	chosen, err := Version(ctx, log, entry, version)
	if err != nil {
		return nil, err
	}
	if chosen == nil {
		return nil, domain.Refuse(domain.Invalid, "the catalog entry %s has no version %s; its latest is %s", entry.FQN(), version, entry.Version)
	}
	switch schema := chosen.Content.MessageSchema; {
	case schema == nil || strings.TrimSpace(schema.Text) == "":
		return nil, domain.Refuse(domain.Invalid, "version %s of the catalog entry %s has no messageSchema.schemaText", chosen.Version, entry.FQN())
	case schema.Type == domain.SchemaOther || schema.Type == domain.SchemaNone:
		return nil, domain.Refuse(domain.Invalid, "version %s of the catalog entry %s has schemaType %s; a table needs Avro, Protobuf or JSON", chosen.Version, entry.FQN(), schema.Type)
	default:
		return &domain.PinnedSchema{Version: chosen.Version.String(), Type: strings.ToUpper(schema.Type), Text: schema.Text}, nil
	}
}
