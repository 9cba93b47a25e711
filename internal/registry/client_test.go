package registry_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"

	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/registry"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestLookUpsFollowReferencesAndOutliveTheRegistry(t *testing.T) {
	server := schemaregistry.ForTest(t)
	c := schemaregistry.Reference{Name: "C", Subject: "dir/c", Version: 1}
	const textC, textB = `{"type":"enum","name":"C","symbols":["X"]}`, `{"type":"record","name":"B","fields":[{"name":"c","type":"C"}]}`
	server.Register(t, c.Subject, schemaregistry.Schema{Text: textC})
	server.Register(t, "b", schemaregistry.Schema{Text: textB, References: []schemaregistry.Reference{c}})
	a := server.Register(t, "a", schemaregistry.Schema{Text: `["B","C"]`, References: []schemaregistry.Reference{{Name: "B", Subject: "b", Version: 1}, c}})

	client := must(registry.New(registry.Options{URL: server.URL() + "/"}))
	for _, schema := range []*registry.Schema{must(client.ByID(t.Context(), a.ID)), must(client.ByGUID(t.Context(), uuid.MustParse(a.GUID))), must(client.Latest(t.Context(), "a"))} {
		if schema.Format != registry.Avro || schema.Text != a.Text || !slices.Equal(schema.References, []registry.Reference{{Name: "C", Text: textC}, {Name: "B", Text: textB}}) {
			t.Errorf("got %+v", schema)
		}
	}
	server.Close()
	if _, err := client.ByID(t.Context(), a.ID); err != nil {
		t.Errorf("a known id gave %v", err)
	}
	if _, err := client.ByID(t.Context(), a.ID+1); err == nil || errors.Is(err, registry.ErrNotFound) {
		t.Errorf("an outage gave %v", err)
	}
}

func TestAbsenceIsRememberedOnlyBriefly(t *testing.T) {
	server := schemaregistry.ForTest(t)
	client, now := must(registry.New(registry.Options{URL: server.URL()})), time.Now()
	client.SetClock(func() time.Time { return now })
	if _, err := client.ByID(t.Context(), 1); !errors.Is(err, registry.ErrNotFound) {
		t.Fatalf("got %v", err)
	}
	id := must(client.Register(t.Context(), "s", registry.Schema{Format: registry.JSON, Text: `{}`}))
	if _, err := client.ByID(t.Context(), id); !errors.Is(err, registry.ErrNotFound) {
		t.Fatalf("the second look-up gave %v", err)
	}
	now = now.Add(time.Second)
	if schema := must(client.ByID(t.Context(), id)); schema.Format != registry.JSON {
		t.Errorf("got %+v", schema)
	}
}

func TestBasicAuthOverTLS(t *testing.T) {
	backend := schemaregistry.ForTest(t)
	id := backend.Register(t, "s", schemaregistry.Schema{Text: `"int"`}).ID
	var down atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); {
		case down.Load():
			http.NotFound(w, r)
		case user != "tarn" || password != "hunter2":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			backend.Handler().ServeHTTP(w, r)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(server.Certificate())
	lookUp := func(options registry.Options) error {
		_, err := must(registry.New(options)).ByID(t.Context(), id)
		return err
	}
	withPassword := strings.Replace(server.URL, "//", "//tarn:hunter2@", 1)

	if err := errors.Join(lookUp(registry.Options{URL: server.URL, TLS: trust, Username: "tarn", Password: "hunter2"}), lookUp(registry.Options{URL: withPassword, HTTPClient: server.Client()})); err != nil {
		t.Error(err)
	}
	if err := lookUp(registry.Options{URL: server.URL, TLS: trust, Username: "tarn", Password: "wrong"}); !errors.Is(err, registry.ErrDenied) {
		t.Errorf("a wrong password gave %v", err)
	}
	if err := lookUp(registry.Options{URL: withPassword}); err == nil || !strings.Contains(err.Error(), "certificate") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("an unknown certificate gave %v", err)
	}
	down.Store(true)
	if err := lookUp(registry.Options{URL: withPassword, TLS: trust}); err == nil || errors.Is(err, registry.ErrNotFound) {
		t.Errorf("a proxy's 404 gave %v", err)
	}
}

func TestAURLNeedsASchemeAndAHost(t *testing.T) {
	for _, address := range []string{"", "registry:8081", "ftp://registry", "http://"} {
		if _, err := registry.New(registry.Options{URL: address}); err == nil {
			t.Errorf("%q was taken", address)
		}
	}
}
