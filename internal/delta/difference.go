package delta

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/google/uuid"

	"tarn/internal/column"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
)

// change is what takes a snapshot to a state of the table.
type change struct {
	protocol *protocol // nil if it stays, and likewise metadata
	metadata *metadata
	adds     []*addFile
	removes  []*removeFile
	vectors  vectorFile
}

func (c *change) isEmpty() bool {
	return c.protocol == nil && c.metadata == nil && len(c.adds)+len(c.removes) == 0
}

// appID names the transaction that holds the version of the head that the log has reached.
func appID(h *head.Head) string { return "tarn-" + h.UUID }

// difference compares whole states and not events, so it is right whatever was missed in between.
func (s *snapshot) difference(ctx context.Context, table *lake.Table, to *lake.State) (*change, error) {
	c := &change{}
	files := to.Files()
	kept := make(map[string]bool, len(files))
	for i := range files {
		file := &files[i]
		path := (&url.URL{Path: file.Name}).EscapedPath()
		// A file's deleted rows only grow, so their number tells whether they changed.
		if current := s.files[path]; current != nil && current.deletedRows() == file.DeletedRows() {
			kept[path] = true
		} else if err := c.add(ctx, table, &to.Head, file, path); err != nil {
			return nil, fmt.Errorf("add %s: %w", file.Name, err)
		}
	}
	for path, file := range s.files {
		if !kept[path] {
			c.removes = append(c.removes, &removeFile{
				Path: path, ExtendedFileMetadata: true, PartitionValues: map[string]string{}, Size: file.Size, DeletionVector: file.DeletionVector,
			})
		}
	}
	return c, c.describe(s, &to.Head)
}

func (c *change) add(ctx context.Context, table *lake.Table, h *head.Head, file *lake.File, path string) (err error) {
	created, _ := iceberg.CreatedAt(file.Name)
	add := &addFile{Path: path, PartitionValues: map[string]string{}, Size: file.Size, ModificationTime: created.UnixMilli()}
	c.adds = append(c.adds, add)
	if add.Stats, err = statsString(h, file); err != nil || len(file.Deletes) == 0 {
		return err
	}
	positions, err := table.Deleted(ctx, *file)
	if err != nil {
		return err
	}
	add.DeletionVector, err = c.vectors.add(positions)
	return err
}

// describe sets the protocol and the metadata where they differ from the snapshot's.
func (c *change) describe(s *snapshot, h *head.Head) error {
	var features []string
	if hasKind(h.Schema.Fields, column.Timestamp) {
		features = append(features, featureTimestampNTZ)
	}
	if c.vectors.data != nil {
		features = append(features, featureDeletionVectors)
	}
	needed := s.protocol.with(features...)
	if needed != s.protocol {
		c.protocol = needed
	}
	settings := map[string]string{}
	if needed.has(featureDeletionVectors) {
		settings["delta.enableDeletionVectors"] = "true"
	}
	if countColumns(h.Schema.Fields) > defaultIndexedColumns {
		settings["delta.dataSkippingNumIndexedCols"] = "-1"
	}
	schema, err := SchemaJSON(h.Schema)
	if err != nil || s.metadata != nil && s.metadata.SchemaString == schema && maps.Equal(s.metadata.Configuration, settings) {
		return err
	}
	c.metadata = &metadata{
		Format: fileFormat{Provider: "parquet", Options: map[string]string{}}, SchemaString: schema,
		PartitionColumns: []string{}, CreatedTime: h.CreatedAt.UnixMilli(), Configuration: settings,
	}
	// Each log has an id of its own, by which a streaming reader notices that versions have started again.
	if c.metadata.ID = uuid.NewString(); s.metadata != nil {
		c.metadata.ID = s.metadata.ID
	}
	return nil
}

// actions spells the change out as the version after the snapshot's.
func (c *change) actions(s *snapshot, h *head.Head, sameRows bool, now time.Time) []action {
	info := &commitInfo{
		Timestamp: now.UnixMilli(), Operation: "WRITE", OperationParameters: map[string]any{},
		IsBlindAppend: len(c.removes) == 0, EngineInfo: engine, Restart: s.restarted,
	}
	switch {
	case s.metadata == nil:
		info.Operation = "CREATE TABLE"
	case len(c.adds)+len(c.removes) == 0:
		info.Operation = "UPDATE SCHEMA"
	case sameRows:
		info.Operation = "OPTIMIZE"
	}
	actions := []action{
		{CommitInfo: info}, {Protocol: c.protocol}, {Metadata: c.metadata},
		{Transaction: &transaction{AppID: appID(h), Version: h.Version}},
	}
	actions = slices.DeleteFunc(actions, func(a action) bool { return a == action{} })
	for _, remove := range c.removes {
		remove.DataChange, remove.DeletionTimestamp = !sameRows, now.UnixMilli()
		actions = append(actions, action{Remove: remove})
	}
	for _, add := range c.adds {
		add.DataChange = !sameRows
		actions = append(actions, action{Add: add})
	}
	return actions
}
