// Storagesuite runs the storage conformance suite against a server. It takes the test flags.
package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"strings"
	"testing"

	"tarn/internal/storage"
	"tarn/internal/storage/backends"
	"tarn/internal/storage/storagetest"
)

var (
	root    = flag.String("url", "", "a prefix in a bucket that exists")
	missing = flag.String("missing-url", "", "a prefix in a bucket that does not")
	keys    = flag.String("access", "{}", "a storage.Access as JSON")
)

func main() {
	tests := []testing.InternalTest{{Name: "Conforms", F: conforms}, {Name: "Refusals", F: refusals}}
	testing.Main(func(pattern, name string) (bool, error) { return strings.Contains(name, pattern), nil }, tests, nil, nil)
}

func open(t *testing.T, url string, adjust func(*storage.Access)) storage.Store {
	var access storage.Access
	if err := json.Unmarshal([]byte(*keys), &access); err != nil {
		t.Fatal(err)
	}
	adjust(&access)
	store, err := backends.Open(t.Context(), url+"/"+rand.Text(), access)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func asGiven(*storage.Access) {}

func conforms(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Store { return open(t, *root, asGiven) })
}

func refusals(t *testing.T) {
	wrongKey := func(access *storage.Access) {
		access.AccessKeyID, access.SecretAccessKey, access.AccountKey = "wrong", "wrong", "d3Jvbmc="
	}
	for want, store := range map[error]storage.Store{storage.ErrNoBucket: open(t, *missing, asGiven), storage.ErrDenied: open(t, *root, wrongKey)} {
		_, getErr := store.Get(t.Context(), "a")
		_, openErr := store.Open(t.Context(), "a")
		var listErr error
		for _, err := range store.List(t.Context(), "") {
			listErr = err
		}
		for _, err := range []error{getErr, openErr, listErr} {
			if !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
	}
}
