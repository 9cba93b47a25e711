package iceberg

import (
	"context"

	"tarn/internal/storage"
)

// References collects the names of the files that versions of a table need.
type References struct {
	store storage.Store
	names map[string]bool
}

// NewReferences returns an empty collection.
func NewReferences(store storage.Store) *References {
	return &References{store: store, names: map[string]bool{}}
}

// Has reports whether an added version needs a file.
func (r *References) Has(name string) bool { return r.names[name] }

// Add includes the version at a URL, with every snapshot that it lists.
// After an error the collection is incomplete.
func (r *References) Add(ctx context.Context, url string) error {
	m, err := loadMetadata(ctx, r.store, url)
	if err != nil {
		return err
	}
	r.names[nameOf(url)] = true
	for _, earlier := range m.MetadataLog {
		r.names[nameOf(earlier.File)] = true
	}
	for i := range m.Snapshots {
		if err := r.addSnapshot(ctx, m.Snapshots[i].ManifestList); err != nil {
			return err
		}
	}
	return nil
}

func (r *References) addSnapshot(ctx context.Context, manifestList string) error {
	if r.names[nameOf(manifestList)] {
		return nil
	}
	listed, err := readManifestList(ctx, r.store, manifestList)
	if err != nil {
		return err
	}
	for _, listing := range listed {
		name := nameOf(listing.FilePath())
		if r.names[name] {
			continue
		}
		m, err := readManifest(ctx, r.store, listing)
		if err != nil {
			return err
		}
		for i := range m.files {
			r.names[m.files[i].Name] = true
		}
		r.names[name] = true
	}
	r.names[nameOf(manifestList)] = true
	return nil
}
