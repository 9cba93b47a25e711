package registry

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
)

// Subjects lists the subjects that are not deleted. It is not cached.
func (c *Client) Subjects(ctx context.Context) ([]string, error) {
	subjects, err := c.api.Subjects(ctx)
	if err != nil {
		return nil, fmt.Errorf("list subjects: %w", classify(err))
	}
	return subjects, nil
}

// SubjectsOf lists the subjects that hold the schema with this id, soft-deleted ones too, without their
// contexts. An unknown id has none. It is not cached.
func (c *Client) SubjectsOf(ctx context.Context, id int) ([]string, error) {
	versions, err := c.api.SchemaVersionsByID(sr.WithParams(ctx, sr.ShowDeleted), id)
	if err != nil && !isNotFound(err) {
		return nil, fmt.Errorf("list the subjects of schema id %d: %w", id, classify(err))
	}
	subjects := make([]string, len(versions))
	for i, version := range versions {
		subjects[i] = version.Subject
		if qualified, ok := strings.CutPrefix(version.Subject, ":."); ok {
			_, subjects[i], _ = strings.Cut(qualified, ":")
		}
	}
	return subjects, nil
}
