package registry

import (
	"context"
	"fmt"
)

// Subjects lists the subjects that are not deleted. It is not cached.
func (c *Client) Subjects(ctx context.Context) ([]string, error) {
	subjects, err := c.api.Subjects(ctx)
	if err != nil {
		return nil, fmt.Errorf("list subjects: %w", classify(err))
	}
	return subjects, nil
}
