// Package storagetest is the conformance suite that every storage backend passes.
package storagetest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tarn/internal/storage"
)

// Run checks a backend. Each call of open gives a new, empty store.
func Run(t *testing.T, open func(t *testing.T) storage.Store) {
	t.Helper()
	checks := map[string]func(*testing.T, storage.Store){
		"PutReplacesAndGetReads":   putReplacesAndGetReads,
		"MissingFiles":             missingFiles,
		"OneOfRacingWritersWins":   oneOfRacingWritersWins,
		"UploadAppearsOnCommit":    uploadAppearsOnCommit,
		"AbortLeavesNothing":       abortLeavesNothing,
		"RangedReads":              rangedReads,
		"ListByPrefix":             listByPrefix,
		"NamesStayText":            namesStayText,
		"NamesCannotLeaveTheStore": namesCannotLeaveTheStore,
	}
	for name, check := range checks {
		t.Run(name, func(t *testing.T) { check(t, open(t)) })
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func wantContent(t *testing.T, store storage.Store, name string, want []byte) {
	t.Helper()
	got, err := store.Get(t.Context(), name)
	must(t, err)
	if !bytes.Equal(got, want) {
		t.Fatalf("%s holds %d bytes %.20q, want %d bytes %.20q", name, len(got), got, len(want), want)
	}
}

func wantListing(t *testing.T, store storage.Store, prefix string, want ...string) {
	t.Helper()
	var got []string
	for object, err := range store.List(t.Context(), prefix) {
		must(t, err)
		got = append(got, object.Name)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Fatalf("listing %q gave %q, want %q", prefix, got, want)
	}
}

// severalParts is more than a bucket's backend sends in one request.
const severalParts = 17<<20 + 3

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func putReplacesAndGetReads(t *testing.T, store storage.Store) {
	for _, content := range []string{"first", "second", ""} {
		must(t, store.Put(t.Context(), "a/b", []byte(content)))
		wantContent(t, store, "a/b", []byte(content))
	}
	must(t, store.Delete(t.Context(), "a/b"))
	wantListing(t, store, "")
}

func missingFiles(t *testing.T, store storage.Store) {
	_, err := store.Get(t.Context(), "a/none")
	wantError(t, err, storage.ErrNotFound)
	_, err = store.Open(t.Context(), "a/none")
	wantError(t, err, storage.ErrNotFound)
	must(t, store.Delete(t.Context(), "a/none"))
	wantListing(t, store, "a/")
}

func oneOfRacingWritersWins(t *testing.T, store storage.Store) {
	results := make([]error, 4)
	var writers sync.WaitGroup
	for i := range results {
		writers.Go(func() { results[i] = store.PutIfAbsent(t.Context(), "log/0", fmt.Append(nil, i)) })
	}
	writers.Wait()
	winner := slices.Index(results, nil)
	for i, err := range results {
		if i != winner {
			wantError(t, err, storage.ErrExists)
		}
	}
	wantError(t, store.PutIfAbsent(t.Context(), "log/0", []byte("late")), storage.ErrExists)
	wantContent(t, store, "log/0", fmt.Append(nil, winner))
	wantListing(t, store, "", "log/0")
}

func write(t *testing.T, store storage.Store, name string, data []byte) storage.Upload {
	t.Helper()
	upload, err := store.Create(t.Context(), name)
	must(t, err)
	for piece := range slices.Chunk(data, 700_001) {
		_, err := upload.Write(piece)
		must(t, err)
	}
	return upload
}

func uploadAppearsOnCommit(t *testing.T, store storage.Store) {
	for _, size := range []int{0, 10, severalParts} {
		name, data := fmt.Sprint("data/", size), noise(size)
		upload := write(t, store, name, data)
		_, err := store.Get(t.Context(), name)
		wantError(t, err, storage.ErrNotFound)
		must(t, upload.Commit())
		upload.Abort()
		wantContent(t, store, name, data)
	}
}

func abortLeavesNothing(t *testing.T, store storage.Store) {
	for _, size := range []int{10, severalParts} {
		write(t, store, "data/a", noise(size)).Abort()
		wantListing(t, store, "")
	}
}

func rangedReads(t *testing.T, store storage.Store) {
	data := noise(3 << 20)
	must(t, store.Put(t.Context(), "a", data))
	file, err := store.Open(t.Context(), "a")
	must(t, err)
	if file.Size() != int64(len(data)) {
		t.Fatalf("size is %d, want %d", file.Size(), len(data))
	}
	for _, span := range [][2]int{{0, 4}, {len(data) - 8, 8}, {1000, 2 << 20}, {5, 0}, {len(data) - 3, 10}, {len(data), 1}} {
		buffer := make([]byte, span[1])
		n, err := file.ReadAt(buffer, int64(span[0]))
		want := data[span[0]:min(span[0]+span[1], len(data))]
		if len(want) < len(buffer) {
			wantError(t, err, io.EOF)
		} else {
			must(t, err)
		}
		if !bytes.Equal(buffer[:n], want) {
			t.Fatalf("wrong bytes for %d at %d", span[1], span[0])
		}
	}
	must(t, file.Close())
}

func listByPrefix(t *testing.T, store storage.Store) {
	names := []string{"data/day=1/a", "data/day=2/b", "data/x", "database", "log/1"}
	for _, name := range names {
		must(t, store.Put(t.Context(), name, []byte(name)))
	}
	wantListing(t, store, "", names...)
	wantListing(t, store, "data", names[:4]...)
	wantListing(t, store, "data/", names[:3]...)
	wantListing(t, store, "data/day=2", names[1])
	for object, err := range store.List(t.Context(), "") {
		must(t, err)
		if object.Size != int64(len(object.Name)) || time.Since(object.Modified).Abs() > time.Hour {
			t.Fatalf("wrong size or time: %+v", object)
		}
		break
	}
}

func namesStayText(t *testing.T, store storage.Store) {
	const name = "data/$$day=é 1+2/a&b.parquet"
	must(t, store.Put(t.Context(), name, []byte("x")))
	wantContent(t, store, name, []byte("x"))
	wantListing(t, store, "data/$$day=é ", name)
	back, err := storage.Name(store, store.URL(name))
	must(t, err)
	if back != name || strings.HasSuffix(store.URL(""), "/") {
		t.Fatalf("%s under %s gave the name %q", store.URL(name), store.URL(""), back)
	}
}

func namesCannotLeaveTheStore(t *testing.T, store storage.Store) {
	for _, name := range []string{"../a", "/a", "a/../../b", ""} {
		wantError(t, store.Put(t.Context(), name, nil), storage.ErrMisconfigured)
		wantError(t, store.Delete(t.Context(), name), storage.ErrMisconfigured)
	}
}
