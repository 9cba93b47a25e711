package tableflow

import (
	"context"
	"errors"
	"fmt"

	"tarn/domain"
	"tarn/internal/decode"
	"tarn/internal/describe"
	"tarn/internal/registry"
)

// firstPin types a new table by its topic's catalog entry. Unasked, it takes the
// latest version if a person wrote its schema and that parses.
func (t *Tables) firstPin(ctx context.Context, state domain.State, table domain.TableIdentity, version any) (*domain.PinnedSchema, error) {
	if version != nil {
		return t.pin(ctx, state, table, fmt.Sprint(version))
	}
	pinned, err := t.pin(ctx, state, table, describe.Written)
	if _, refused := errors.AsType[*domain.Error](err); refused {
		return nil, nil
	}
	return pinned, err
}

// pin copies one version of the entry's schema. An empty version is no pin.
func (t *Tables) pin(ctx context.Context, state domain.State, table domain.TableIdentity, version string) (*domain.PinnedSchema, error) {
	const field = "config/schema_version"
	if version == "" {
		return nil, nil
	}
	pinned, err := describe.Pin(ctx, t.Log, state, table.Cluster, table.Topic, version)
	if refusal, refused := errors.AsType[*domain.Error](err); refused {
		return nil, domain.InvalidField(field, "%s", refusal.Message)
	}
	if err != nil {
		return nil, err
	}
	if _, err := decode.Columns(&registry.Schema{Format: registry.Format(pinned.Type), Text: pinned.Text}); err != nil {
		return nil, domain.InvalidField(field, "the schema of version %s of the topic's catalog entry does not parse: %v", pinned.Version, err)
	}
	return pinned, nil
}
