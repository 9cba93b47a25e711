package demo

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

type object = map[string]any

// provision can be repeated: what an earlier run made is answered with 409.
func provision(ctx context.Context, cfg Config) error {
	topic := object{"topic_name": Topic, "num_partitions": 3, "retention_ms": (7 * 24 * time.Hour).Milliseconds()}
	if err := create(ctx, cfg, "/topics", topic); err != nil {
		return err
	}
	return create(ctx, cfg, "/tableflow/v1/tableflow-topics", object{"spec": object{
		"display_name":  Topic,
		"storage":       object{"kind": "Managed"},
		"environment":   object{"id": environment},
		"kafka_cluster": object{"id": cluster},
	}})
}

func create(ctx context.Context, cfg Config, path string, resource object) error {
	body, err := json.Marshal(resource)
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, cfg.APIURL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+cfg.Key)
	req.Header.Set("Content-Type", "application/json")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode < http.StatusMultipleChoices || resp.StatusCode == http.StatusConflict {
		return nil
	}
	answer, _ := io.ReadAll(resp.Body) // the status is enough if this fails
	return fmt.Errorf("POST %s: %s: %s", path, resp.Status, bytes.TrimSpace(answer))
}
