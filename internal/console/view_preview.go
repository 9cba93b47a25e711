package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
	"unicode"
	"unicode/utf8"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/fetch"
	"tarn/internal/kafka"
	"tarn/internal/record"
	"tarn/internal/views"
	"tarn/internal/viewsql"
)

const (
	sampleRecords    = 200
	samplePartitions = 10
	shownFailures    = 3
)

// ViewPreviewRequest has the fields of a view that decide what it holds.
type ViewPreviewRequest struct {
	Statement string `json:"statement"`
	Cluster   string `json:"cluster,omitempty"`
	Registry  string `json:"registry,omitempty"`
}

// ViewPreview is what a statement makes of up to 200 of its source's newest records.
type ViewPreview struct {
	Sampled int `json:"sampled"`
	Kept    int `json:"kept"`
	Failed  int `json:"failed"`
	// Records holds 20: the newest few that failed, then the newest that were kept.
	Records []PreviewRecord `json:"records"`
}

// PreviewRecord is a record as a consumer would get it, or why it is bad. Key and Value are as a table preview's cells.
type PreviewRecord struct {
	Partition int32   `json:"partition"`
	Offset    int64   `json:"offset"`
	Key       *string `json:"key"`
	Value     *string `json:"value"`
	Error     string  `json:"error,omitempty"`
	timestamp int64
}

func (s *Reads) previewView(r *api.Request) error {
	var body ViewPreviewRequest
	if err := r.Decode(&body); err != nil {
		return err
	}
	statement, err := viewsql.Compile(body.Statement)
	if err != nil {
		return domain.InvalidField("statement", "%v", err)
	}
	cluster, err := s.Clusters.Get(body.Cluster)
	if err != nil {
		return err
	}
	source := statement.Source()
	if err := r.Key.Check(domain.TopicScope(cluster.ID, source)); err != nil {
		return err
	}
	if domain.IsInternalTopic(source) {
		return domain.InvalidField("statement", "a view cannot read the internal topic %q", source)
	}
	var decoder viewsql.Decoder
	if schemas := s.Clusters.Registries[body.Registry]; schemas != nil {
		decoder = views.NewDecoder(schemas)
	} else if body.Registry != "" {
		return domain.InvalidField("registry", "no schema registry connection %q is configured", body.Registry)
	}

	ctx, cancel := context.WithTimeout(r.Context(), previewTimeout)
	defer cancel()
	preview := ViewPreview{Records: []PreviewRecord{}}
	err = sample(ctx, cluster, source, func(records []record.Record) error { return preview.add(ctx, statement, decoder, records) })
	if errors.Is(err, fetch.ErrTopicMissing) {
		return domain.Refuse(domain.NotFound, "topic %q not found", source)
	} else if err != nil {
		return api.Errorf(http.StatusServiceUnavailable, "cannot read %s: %v", source, err)
	}
	slices.SortFunc(preview.Records, func(a, b PreviewRecord) int {
		return cmp.Or(cmp.Compare(b.timestamp, a.timestamp), cmp.Compare(b.Offset, a.Offset), cmp.Compare(a.Partition, b.Partition))
	})
	failed := slices.DeleteFunc(slices.Clone(preview.Records), func(r PreviewRecord) bool { return r.Error == "" })
	kept := slices.DeleteFunc(preview.Records, func(r PreviewRecord) bool { return r.Error != "" })
	shown := append(failed[:min(len(failed), shownFailures)], kept...)
	preview.Records = shown[:min(len(shown), previewRows)]
	return r.JSON(http.StatusOK, preview)
}

func (p *ViewPreview) add(ctx context.Context, statement *viewsql.Statement, decoder viewsql.Decoder, records []record.Record) error {
	for i, r := range records { // one at a time, since a result may be large until it is cut
		outcomes, err := statement.Preview(ctx, decoder, records[i:i+1])
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		p.Sampled++
		shown := PreviewRecord{Partition: r.Partition, Offset: r.Offset, timestamp: r.Timestamp}
		switch outcome := outcomes[0]; {
		case outcome.Err != nil:
			p.Failed++
			shown.Error = outcome.Err.Error()
		case outcome.Kept:
			p.Kept++
			shown.Key, shown.Value = bytesCell(outcome.Record.Key), bytesCell(outcome.Record.Value)
			if decoder != nil && !statement.Projects() && r.Value != nil { // show what the bytes mean
				if json, framed, _ := decoder(ctx, nil, &r, false); framed {
					shown.Value = bytesCell(json)
				}
			}
		default:
			continue
		}
		p.Records = append(p.Records, shown)
	}
	return nil
}

// bytesCell shows text as it is, and other bytes in hex.
func bytesCell(value []byte) *string {
	switch {
	case value == nil:
		return nil
	case utf8.Valid(value) && !bytes.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }):
		return cut(string(value))
	default:
		return cut(fmt.Sprintf("0x%.*x", maxCellLength, value))
	}
}

// sample visits the last committed records of some partitions.
func sample(ctx context.Context, cluster *kafka.Cluster, name string, visit func([]record.Record) error) error {
	client := fetch.NewClient(cluster.Client, fetch.Config{Doubt: time.Millisecond})
	defer client.Close()
	topic, err := client.Describe(ctx, name)
	if err != nil {
		return err
	}
	starts, startErr := client.Offsets(ctx, topic, fetch.Earliest)
	ends, endErr := client.Offsets(ctx, topic, fetch.Latest)
	if err := errors.Join(startErr, endErr); err != nil {
		return err
	}
	unread := map[int32]bool{}
	for _, partition := range slices.Sorted(maps.Keys(ends)) {
		if ends[partition] > starts[partition] && len(unread) < samplePartitions {
			unread[partition] = true
		}
	}
	chosen := maps.Clone(unread)
	for partition := range chosen {
		starts[partition] = max(starts[partition], ends[partition]-int64(sampleRecords/len(chosen)))
	}
	reader := client.Open(fetch.Options{Topic: name, TopicID: topic.ID, Offsets: starts, Owns: func(partition int32) bool { return chosen[partition] }})
	defer reader.Close()
	for len(unread) > 0 {
		chunk, err := reader.Next(ctx, previewTimeout)
		if err != nil {
			return err
		}
		end := ends[chunk.Partition]
		before, _ := slices.BinarySearchFunc(chunk.Records, end, func(r record.Record, end int64) int { return cmp.Compare(r.Offset, end) })
		if err := visit(chunk.Records[:before]); err != nil {
			return err
		}
		if chunk.To >= end {
			delete(unread, chunk.Partition)
		}
	}
	return nil
}
