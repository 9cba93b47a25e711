package iceberg

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/internal/guard"
	"tarn/internal/storage"
)

const concurrentWrites = 4

// Change is the difference between one version and the next.
type Change struct {
	// Number is the version of the head that will point to the result.
	Number int64
	Shape  Shape
	// Add and Remove hold data and delete files alike. With neither, no snapshot is made.
	Add, Remove []File
	// SameRows says that the new files hold exactly the live rows of the removed ones.
	SameRows   bool
	Properties map[string]string
	Retention  time.Duration
	Time       time.Time
}

// Commit writes the version that follows v by a change, and leaves v as it was.
func (v *Version) Commit(ctx context.Context, store storage.Store, change Change) (*Version, error) {
	l := newLayout(change.Shape)
	m := *v.metadata
	// Readers refuse a history whose times go backwards, as they would between two workers' clocks.
	m.LastUpdatedMS = max(change.Time.UnixMilli(), m.LastUpdatedMS+1)
	m.Location = store.URL("")
	m.Properties = properties(store, change.Properties)
	if v.URL != "" {
		m.MetadataLog = slices.Concat(m.MetadataLog[max(0, len(m.MetadataLog)+1-metadataLogLength):],
			[]metadataLogEntry{{File: v.URL, TimestampMS: v.metadata.LastUpdatedMS}})
	}
	name := newName(fmt.Sprintf("%s%05d", metadataFolder, change.Number), change.Time, ".metadata.json")
	next := &Version{URL: store.URL(name), metadata: &m, manifests: v.manifests}
	contents := map[string][]byte{}
	if len(change.Add)+len(change.Remove) > 0 {
		if err := next.addSnapshot(store, l, &change, contents); err != nil {
			return nil, err
		}
	}
	m.expire(change.Time, change.Retention)
	err := m.reshape(l)
	if err != nil {
		return nil, err
	}
	if contents[name], err = m.encode(); err != nil {
		return nil, err
	}
	return next, putAll(ctx, store, contents)
}

func properties(store storage.Store, extra map[string]string) map[string]string {
	all := map[string]string{
		// Stops an engine's own expiry, orphan removal and DROP PURGE, which know nothing of Delta.
		"gc.enabled":                      "false",
		"write.metadata.path":             store.URL(metadataFolder[:len(metadataFolder)-1]),
		"write.parquet.compression-codec": "zstd",
	}
	maps.Copy(all, extra)
	return all
}

// addSnapshot makes a snapshot current in a version under construction, and adds its files to contents.
func (v *Version) addSnapshot(store storage.Store, l *layout, change *Change, contents map[string][]byte) error {
	m := v.metadata
	var parent snapshot
	if m.current() != nil {
		parent = *m.current()
	}
	listName := newName(metadataFolder+"snap", change.Time, ".avro")
	s := snapshot{
		ID: 1 + rand.Int64N(math.MaxInt64), ParentID: parent.ID, Sequence: m.LastSequenceNumber + 1,
		TimestampMS: m.LastUpdatedMS, ManifestList: store.URL(listName), SchemaID: l.SchemaID,
		Summary: summarize(parent.Summary, change),
	}
	added := slices.Clone(change.Add)
	for i := range added {
		added[i].Sequence, added[i].SnapshotID, added[i].Deletes = s.Sequence, s.ID, nil
	}
	kept, fresh := arrange(v.manifests, added, change.Remove)
	v.manifests = nil
	for _, entries := range fresh {
		name := newName(metadataFolder+"manifest", change.Time, ".avro")
		written, content, err := l.encodeManifest(store, name, &s, entries)
		if err != nil {
			return err
		}
		v.manifests, contents[name] = append(v.manifests, written), content
	}
	v.manifests = append(v.manifests, kept...)
	m.Snapshots = append(slices.Clip(m.Snapshots), s)
	m.CurrentSnapshotID, m.LastSequenceNumber = s.ID, s.Sequence

	var err error
	contents[listName], err = encodeManifestList(&s, v.manifests)
	return err
}

// putAll writes in any order, since nothing points to these files until the head does.
func putAll(ctx context.Context, store storage.Store, contents map[string][]byte) error {
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(concurrentWrites)
	for name, content := range contents {
		writes.Go(guard.Func(func() error { return store.Put(ctx, name, content) }))
	}
	if err := writes.Wait(); err != nil {
		return fmt.Errorf("write Iceberg metadata: %w", err)
	}
	return nil
}
