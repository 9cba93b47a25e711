package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	ice "github.com/apache/iceberg-go"

	"tarn/internal/storage"
)

// manifest is a manifest file: its line in a manifest list, and its live files.
type manifest struct {
	listing ice.ManifestFile
	files   []File
}

// manifestKind is what all the files of one manifest must share.
type manifestKind struct {
	deletes, partitioned bool
}

func kindOf(f *File) manifestKind {
	return manifestKind{deletes: f.Target != "", partitioned: f.Partition.Partitioned}
}

// entry is a line of a manifest.
type entry struct {
	status ice.ManifestEntryStatus
	file   File
}

func readManifestList(ctx context.Context, store storage.Store, url string) ([]ice.ManifestFile, error) {
	data, err := store.Get(ctx, nameOf(url))
	if err != nil {
		return nil, fmt.Errorf("read manifest list: %w", err)
	}
	listed, err := ice.ReadManifestList(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("decode %s: %w", url, err)
	}
	return listed, nil
}

func readManifest(ctx context.Context, store storage.Store, listing ice.ManifestFile) (*manifest, error) {
	data, err := store.Get(ctx, nameOf(listing.FilePath()))
	if err != nil {
		return nil, fmt.Errorf("read manifest: %w", err)
	}
	entries, err := ice.ReadManifest(listing, bytes.NewReader(data), true)
	if err != nil {
		return nil, fmt.Errorf("decode %s: %w", listing.FilePath(), err)
	}
	m := &manifest{listing: listing, files: make([]File, len(entries))}
	for i, entry := range entries {
		m.files[i] = fileOf(entry)
	}
	return m, nil
}

func fileOf(entry ice.ManifestEntry) File {
	stored := entry.DataFile()
	f := File{
		Name: nameOf(stored.FilePath()), Rows: stored.Count(), Size: stored.FileSizeBytes(),
		RowGroupOffsets: stored.SplitOffsets(), Sequence: entry.SequenceNum(), SnapshotID: entry.SnapshotID(),
	}
	if stored.SpecID() == partitionedSpec {
		f.Partition.Partitioned = true
		switch value := stored.Partition()[partitionField].(type) {
		case ice.Date:
			f.Partition.Value = int32(value)
		case int32:
			f.Partition.Value = value
		case int:
			f.Partition.Value = int32(value)
		default:
			f.Partition.Null = true
		}
	}
	sizes, values, nulls, nans := stored.ColumnSizes(), stored.ValueCounts(), stored.NullValueCounts(), stored.NaNValueCounts()
	lower, upper := stored.LowerBoundValues(), stored.UpperBoundValues()
	f.Columns = make([]ColumnStats, 0, len(sizes))
	for _, id := range slices.Sorted(maps.Keys(sizes)) {
		f.Columns = append(f.Columns, ColumnStats{
			FieldID: id, Size: sizes[id], Values: values[id], Nulls: nulls[id], NaNs: nans[id],
			Lower: lower[id], Upper: upper[id],
		})
	}
	if stored.ContentType() == ice.EntryContentPosDeletes {
		f.Target = nameOf(string(lower[DeletePathField]))
	}
	return f
}

func (l *layout) dataFile(store storage.Store, f *File) (ice.DataFile, error) {
	content := ice.EntryContentData
	if f.Target != "" {
		content = ice.EntryContentPosDeletes
	}
	builder, err := ice.NewDataFileBuilder(l.spec(f.Partition.Partitioned), content, store.URL(f.Name),
		ice.ParquetFile, l.partitionValues(f.Partition), nil, nil, f.Rows, f.Size)
	if err != nil {
		return nil, fmt.Errorf("describe %s: %w", f.Name, err)
	}
	sizes, values, nulls, nans := map[int]int64{}, map[int]int64{}, map[int]int64{}, map[int]int64{}
	lower, upper := map[int][]byte{}, map[int][]byte{}
	for _, stats := range f.Columns {
		id := stats.FieldID
		sizes[id] = stats.Size
		// Under a list or map, readers would take counts of elements for counts of rows.
		if l.repeated[id] {
			continue
		}
		values[id], nulls[id] = stats.Values, stats.Nulls
		if l.floating[id] {
			nans[id] = stats.NaNs
		}
		if stats.Lower != nil {
			lower[id] = stats.Lower
		}
		if stats.Upper != nil {
			upper[id] = stats.Upper
		}
	}
	builder.ColumnSizes(sizes).ValueCounts(values).NullValueCounts(nulls).NaNValueCounts(nans).
		LowerBoundValues(lower).UpperBoundValues(upper).SplitOffsets(f.RowGroupOffsets)
	return builder.Build(), nil
}

func (l *layout) partitionValues(p Partition) map[int]any {
	switch {
	case !p.Partitioned:
		return nil
	case p.Null:
		return map[int]any{partitionField: nil}
	case l.byDay:
		return map[int]any{partitionField: ice.Date(p.Value)}
	default:
		return map[int]any{partitionField: p.Value}
	}
}

// encodeManifest returns the content of a new manifest of snapshot s, to be stored under name.
func (l *layout) encodeManifest(store storage.Store, name string, s *snapshot, entries []entry) (*manifest, []byte, error) {
	kind := kindOf(&entries[0].file)
	content := ice.ManifestContentData
	if kind.deletes {
		content = ice.ManifestContentDeletes
	}
	var out bytes.Buffer
	writer, err := ice.NewManifestWriter(formatVersion, &out, l.spec(kind.partitioned), l.schema, s.ID,
		ice.WithManifestWriterContent(content))
	if err != nil {
		return nil, nil, fmt.Errorf("start manifest: %w", err)
	}
	m := &manifest{}
	for i := range entries {
		if err := l.writeEntry(store, writer, &entries[i]); err != nil {
			return nil, nil, err
		}
		if entries[i].status != ice.EntryStatusDELETED {
			m.files = append(m.files, entries[i].file)
		}
	}
	if err := writer.Close(); err != nil {
		return nil, nil, fmt.Errorf("finish manifest: %w", err)
	}
	written, err := writer.ToManifestFile(store.URL(name), int64(out.Len()))
	if err != nil {
		return nil, nil, fmt.Errorf("finish manifest: %w", err)
	}
	m.listing = withSequence(written, s.Sequence, m.files)
	return m, out.Bytes(), nil
}

func (l *layout) writeEntry(store storage.Store, writer *ice.ManifestWriter, e *entry) error {
	stored, err := l.dataFile(store, &e.file)
	if err != nil {
		return err
	}
	line := ice.NewManifestEntry(e.status, &e.file.SnapshotID, &e.file.Sequence, &e.file.Sequence, stored)
	switch e.status {
	case ice.EntryStatusADDED:
		err = writer.Add(line)
	case ice.EntryStatusDELETED:
		err = writer.Delete(line)
	default:
		err = writer.Existing(line)
	}
	if err != nil {
		return fmt.Errorf("list %s in a manifest: %w", e.file.Name, err)
	}
	return nil
}

// withSequence fills in what iceberg-go leaves for the manifest list, so that later snapshots can reuse the listing.
func withSequence(m ice.ManifestFile, sequence int64, live []File) ice.ManifestFile {
	oldest := sequence
	for i := range live {
		oldest = min(oldest, live[i].Sequence)
	}
	return ice.NewManifestFile(formatVersion, m.FilePath(), m.Length(), m.PartitionSpecID(), m.SnapshotID()).
		Content(m.ManifestContent()).SequenceNum(sequence, oldest).Partitions(m.Partitions()).
		AddedFiles(m.AddedDataFiles()).ExistingFiles(m.ExistingDataFiles()).DeletedFiles(m.DeletedDataFiles()).
		AddedRows(m.AddedRows()).ExistingRows(m.ExistingRows()).DeletedRows(m.DeletedRows()).
		Build()
}

func encodeManifestList(s *snapshot, manifests []*manifest) ([]byte, error) {
	listed := make([]ice.ManifestFile, len(manifests))
	for i, m := range manifests {
		listed[i] = m.listing
	}
	var parent *int64
	if s.ParentID != 0 {
		parent = &s.ParentID
	}
	var out bytes.Buffer
	if err := ice.WriteManifestList(formatVersion, &out, s.ID, parent, &s.Sequence, 0, listed); err != nil {
		return nil, fmt.Errorf("encode manifest list: %w", err)
	}
	return out.Bytes(), nil
}
