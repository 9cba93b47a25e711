package console

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/column"
	"tarn/internal/decode"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
)

const (
	previewRows    = 20
	previewFiles   = 10
	maxCellLength  = 500
	previewTimeout = 10 * time.Second
)

// TablePreview is a look inside a table. It is empty until a worker has made the table.
type TablePreview struct {
	Columns []PreviewColumn `json:"columns"`
	// Rows holds each cell as text, cut to 500 characters, since not every reader has 64-bit numbers.
	Rows      [][]*string       `json:"rows"`
	Files     []PreviewFile     `json:"files"`
	Snapshots []PreviewSnapshot `json:"snapshots"`
}

// PreviewColumn is a top-level column.
type PreviewColumn struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Metadata marks the columns that Tarn adds.
	Metadata bool `json:"metadata"`
}

// PreviewFile is a live data file.
type PreviewFile struct {
	Name        string `json:"name"`
	Rows        int64  `json:"rows"`
	DeletedRows int64  `json:"deleted_rows"`
	Bytes       int64  `json:"bytes"`
}

// PreviewSnapshot is an Iceberg snapshot, with Iceberg's summary of it.
type PreviewSnapshot struct {
	ID      int64             `json:"id,string"`
	At      time.Time         `json:"at"`
	Summary map[string]string `json:"summary"`
}

func (s *Reads) previewTable(r *api.Request) error {
	cluster, err := s.Clusters.Get(r.Query("cluster"))
	if err != nil {
		return err
	}
	topic := r.Param("topic")
	if err := r.Key.Check(domain.TopicScope(cluster.ID, topic)); err != nil {
		return err
	}
	table := domain.Get[domain.Table](r.State, domain.TableRef(cluster.ID, topic))
	if table == nil {
		return domain.Refuse(domain.NotFound, "topic %q has no table", topic)
	}
	ctx, cancel := context.WithTimeout(r.Context(), previewTimeout)
	defer cancel()
	preview := TablePreview{Columns: []PreviewColumn{}, Rows: [][]*string{}, Files: []PreviewFile{}, Snapshots: []PreviewSnapshot{}}
	if err := s.fill(ctx, &preview, table); err != nil && !errors.Is(err, head.ErrNotFound) && !errors.Is(err, lake.ErrClosed) {
		return api.Errorf(http.StatusServiceUnavailable, "cannot read the table: %v", err)
	}
	return r.JSON(http.StatusOK, preview)
}

func (s *Reads) fill(ctx context.Context, preview *TablePreview, table *domain.Table) error {
	if _, err := s.Heads.Get(ctx, table.ID); err != nil {
		return err // before storage, which a table that never started may not have
	}
	store, err := s.OpenStorage(ctx, table.Layout.Storage)
	if err != nil {
		return err
	}
	attached := lake.Attach(s.Heads, store, table.ID)
	state, err := attached.Current(ctx)
	if err != nil {
		return err
	}
	files := slices.SortedFunc(slices.Values(state.Files()), func(a, b lake.File) int { return cmp.Compare(b.Sequence, a.Sequence) })
	for _, file := range files[:min(len(files), previewFiles)] {
		preview.Files = append(preview.Files, PreviewFile{file.Name, file.Rows, file.DeletedRows(), file.Size})
	}
	metadata, err := iceberg.ReadMetadata(ctx, store, state.Head.Metadata)
	if err != nil {
		return err
	}
	return errors.Join(preview.addSnapshots(metadata), preview.addRows(ctx, attached, state))
}

func (p *TablePreview) addSnapshots(metadata []byte) error {
	var parsed struct {
		Snapshots []struct {
			ID      int64             `json:"snapshot-id"`
			At      int64             `json:"timestamp-ms"`
			Summary map[string]string `json:"summary"`
		} `json:"snapshots"`
	}
	err := json.Unmarshal(metadata, &parsed)
	for _, snapshot := range slices.Backward(parsed.Snapshots[max(0, len(parsed.Snapshots)-previewFiles):]) {
		p.Snapshots = append(p.Snapshots, PreviewSnapshot{snapshot.ID, time.UnixMilli(snapshot.At).UTC(), snapshot.Summary})
	}
	return err
}

var errEnough = errors.New("enough rows")

func (p *TablePreview) addRows(ctx context.Context, table *lake.Table, state *lake.State) error {
	ids := decode.Metadata(state.Head.Schema)
	added := []int{ids.Topic, ids.Partition, ids.Headers, ids.LeaderEpoch, ids.Offset, ids.Timestamp, ids.TimestampType, ids.RawKey, ids.RawValue, ids.Rescued}
	for _, field := range state.Head.Schema.Fields {
		p.Columns = append(p.Columns, PreviewColumn{field.Name, field.TypeName(), slices.Contains(added, field.ID)})
	}
	err := table.Scan(ctx, state, lake.ScanOptions{}, func(batch *column.Batch) error {
		for slot := range min(batch.Rows(), previewRows-len(p.Rows)) {
			row := make([]*string, len(batch.Root.Children))
			for i, vector := range batch.Root.Children {
				row[i] = cell(vector.Value(slot))
			}
			p.Rows = append(p.Rows, row)
		}
		if len(p.Rows) == previewRows {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

func cell(value any) *string {
	switch value := value.(type) {
	case nil:
		return nil
	case []byte:
		return bytesCell(value)
	case time.Time:
		return new(value.Format(time.RFC3339Nano))
	case map[string]any, []any, []column.Entry:
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		if encoder.SetEscapeHTML(false); encoder.Encode(value) == nil { // JSON has no NaN
			return cut(strings.TrimSpace(text.String()))
		}
	}
	return cut(fmt.Sprint(value))
}

func cut(text string) *string {
	if short := fmt.Sprintf("%.*s", maxCellLength, text); short != text {
		return new(short + "…")
	}
	return &text
}
