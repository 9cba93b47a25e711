package storage_test

import (
	"os"
	"path/filepath"
	"testing"

	"tarn/internal/storage"
	"tarn/internal/storage/storagetest"
)

func TestFolderConforms(t *testing.T) {
	t.Parallel()
	storagetest.Run(t, func(t *testing.T) storage.Store {
		return storage.NewFolder(filepath.Join(t.TempDir(), "my tables", "orders"))
	})
}

func TestAWatchedStoreConforms(t *testing.T) {
	t.Parallel()
	storagetest.Run(t, func(t *testing.T) storage.Store { return storage.Watched(storage.NewFolder(t.TempDir())) })
}

func TestACrashedWritersFileIsListedAndSwept(t *testing.T) {
	t.Parallel()
	root := filepath.Join(t.TempDir(), "orders")
	store := storage.NewFolder(root)
	upload, err := store.Create(t.Context(), "data/day=1/a.parquet")
	if err != nil {
		t.Fatal(err)
	}
	defer upload.Abort()
	for object, err := range store.List(t.Context(), "data/") {
		if err != nil {
			t.Fatal(err)
		}
		if err := store.Delete(t.Context(), object.Name); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := os.Stat(root); !os.IsNotExist(err) {
		t.Errorf("the emptied folder remains: %v", err)
	}
	if upload.Commit() == nil {
		t.Error("a swept upload was committed")
	}
}

func TestOpenFolderTakesPathsAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	for _, location := range []string{"/srv/my tables", "/srv/my tables/", "file:///srv/my tables", "file:///srv/my%20tables", "file://localhost/srv/my tables"} {
		store, err := storage.OpenFolder(t.Context(), location, storage.Access{})
		if err != nil || store.URL("a") != "file:///srv/my tables/a" {
			t.Errorf("%s: got %v, %v", location, store, err)
		}
	}
	for _, location := range []string{"", "gs://bucket", "file://srv/tables", "/srv/a#b", "/srv/100%"} {
		if _, err := storage.OpenFolder(t.Context(), location, storage.Access{}); !storage.NeedsOperator(err) {
			t.Errorf("%q: got %v, want a refusal", location, err)
		}
	}
}

func TestAFileInPlaceOfTheFolderNeedsAnOperator(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := storage.NewFolder(file).Put(t.Context(), "data/a", nil); !storage.NeedsOperator(err) {
		t.Errorf("got %v", err)
	}
}
