// Package iceberg reads and writes the Iceberg v2 metadata of a Tarn table. It decides nothing:
// a version that it writes counts only once the table's head points to it.
//
// Manifests, schemas and partition specs go through iceberg-go. Its transactions are not used,
// because they renumber nested fields and their cost grows with a table's history.
package iceberg

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"tarn/internal/guard"
	"tarn/internal/storage"
)

const concurrentReads = 8

// Version is one metadata file with the manifests of its current snapshot. It is immutable.
type Version struct {
	// URL is where the metadata file is.
	URL string

	metadata  *metadata
	manifests []*manifest

	join  sync.Once
	files []File
}

// New returns the state before a table's first version, on which to Commit that.
func New(uuid string) *Version { return &Version{metadata: emptyMetadata(uuid)} }

// Load reads the version at a URL. It reads no manifest that known, which may be nil, already has.
func Load(ctx context.Context, store storage.Store, url string, known *Version) (*Version, error) {
	m, err := loadMetadata(ctx, store, url)
	if err != nil {
		return nil, err
	}
	v := &Version{URL: url, metadata: m}
	if m.current() == nil {
		return v, nil
	}
	listed, err := readManifestList(ctx, store, m.current().ManifestList)
	if err != nil {
		return nil, err
	}
	cached := map[string]*manifest{}
	if known != nil {
		for _, manifest := range known.manifests {
			cached[manifest.listing.FilePath()] = manifest
		}
	}
	v.manifests = make([]*manifest, len(listed))
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(concurrentReads)
	for i, listing := range listed {
		if v.manifests[i] = cached[listing.FilePath()]; v.manifests[i] == nil {
			reads.Go(guard.Func(func() (err error) {
				v.manifests[i], err = readManifest(ctx, store, listing)
				return err
			}))
		}
	}
	return v, reads.Wait()
}

// Files returns the live data files, each with its delete files, oldest first. Do not change them.
func (v *Version) Files() []File {
	v.join.Do(func() {
		var all []File
		for _, manifest := range v.manifests {
			all = append(all, manifest.files...)
		}
		slices.SortFunc(all, func(a, b File) int {
			return cmp.Or(cmp.Compare(a.Sequence, b.Sequence), cmp.Compare(a.Name, b.Name))
		})
		deletes := map[string][]File{}
		for i := range all {
			if target := all[i].Target; target != "" {
				deletes[target] = append(deletes[target], all[i])
			}
		}
		v.files = slices.DeleteFunc(all, func(f File) bool { return f.Target != "" })
		for i := range v.files {
			v.files[i].Deletes = deletes[v.files[i].Name]
		}
	})
	return v.files
}

// Totals describes a version's current snapshot.
type Totals struct {
	// SnapshotID is 0 if there is none.
	SnapshotID         int64
	Rows, Files, Bytes int64
}

// Totals counts the live rows, the data files, and the bytes of those and their delete files.
func (v *Version) Totals() Totals {
	current := v.metadata.current()
	if current == nil {
		return Totals{}
	}
	s := &current.Summary
	return Totals{
		SnapshotID: current.ID, Rows: s.TotalRecords - s.TotalPositionDeletes,
		Files: s.TotalDataFiles, Bytes: s.TotalSize,
	}
}
