package integrations_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"tarn/domain"
	"tarn/internal/tarntest"
)

const (
	clientID     = "tarn-client"
	clientSecret = "s3cr3t/of+the&client"
)

// listed is a table in a stand-in catalog.
type listed struct {
	Location, Metadata string
	Version            int
	// Stored is the table as it was sent, in the catalog's own shape.
	Stored object
}

// standIn is a catalog in memory. Each kind's file gives it that kind's API, with the checks that its spec describes.
type standIn struct {
	t      *testing.T
	url    string
	kind   domain.CatalogKind
	routes *http.ServeMux

	mu         sync.Mutex
	namespaces map[string]bool
	tables     map[string]listed
	token      int
	writes     int
	drops      int
	// intercept, when set, sees each request first, outside the lock, and may answer it.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func newStandIn(t *testing.T, kind domain.CatalogKind) *standIn {
	s := &standIn{t: t, kind: kind, routes: http.NewServeMux(), namespaces: map[string]bool{}, tables: map[string]listed{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *standIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	intercept := s.intercept
	s.mu.Unlock()
	if intercept == nil || !intercept(w, r) {
		s.serve(w, r)
	}
}

func (s *standIn) serve(w http.ResponseWriter, r *http.Request) {
	s.locked(func() { s.routes.ServeHTTP(w, r) })
}

func (s *standIn) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *standIn) setIntercept(intercept func(http.ResponseWriter, *http.Request) bool) {
	s.locked(func() { s.intercept = intercept })
}

func (s *standIn) get(name string) (table listed) {
	s.locked(func() { table = s.tables[name] })
	return table
}

func (s *standIn) set(name string, table listed) {
	s.locked(func() {
		table.Version = s.tables[name].Version + 1
		s.tables[name] = table
	})
}

func (s *standIn) remove(name string) { s.locked(func() { delete(s.tables, name) }) }

// write is the API's own set, under the lock.
func (s *standIn) write(name string, table listed) {
	table.Version = s.tables[name].Version + 1
	s.tables[name] = table
	s.writes++
}

func (s *standIn) drop(name string) bool {
	_, found := s.tables[name]
	delete(s.tables, name)
	s.drops++
	return found
}

func (s *standIn) awaitNames(names ...string) {
	s.t.Helper()
	tarntest.Eventually(s.t, func() (err error) {
		s.locked(func() {
			rest := maps.Clone(s.tables)
			for _, name := range names {
				delete(rest, name)
			}
			if len(rest) > 0 || len(s.tables) != len(names) {
				err = fmt.Errorf("the catalog has %v, want %v", s.tables, names)
			}
		})
		return err
	})
}

type handler func(r *http.Request, body object) (status int, reply any)

func (s *standIn) handle(pattern string, answer handler) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		var body object
		if strings.Contains(r.Header.Get("Content-Type"), "json") {
			_ = json.NewDecoder(r.Body).Decode(&body)
		}
		status, reply := answer(r, body)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(reply)
	})
}

// issueTokens repeats a wrong secret in its refusal, as a careless server might.
func (s *standIn) issueTokens(path, scope string, credentials func(*http.Request) (id, secret string)) {
	s.handle("POST "+path, func(r *http.Request, _ object) (int, any) {
		id, secret := credentials(r)
		if id != clientID || secret != clientSecret || r.FormValue("grant_type") != "client_credentials" || r.FormValue("scope") != scope {
			return http.StatusUnauthorized, object{"error": "invalid_client", "error_description": "unknown secret " + secret}
		}
		return http.StatusOK, object{"access_token": fmt.Sprint("token-", s.token), "token_type": "bearer", "expires_in": 3600}
	})
}

func (s *standIn) revokeTokens() { s.locked(func() { s.token++ }) }

func (s *standIn) handleSignedIn(pattern string, answer handler) {
	s.handle(pattern, func(r *http.Request, body object) (int, any) {
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer token-", s.token) {
			return http.StatusUnauthorized, nil
		}
		return answer(r, body)
	})
}

// text follows a path of keys through decoded JSON.
func text(value any, path ...string) string {
	for _, key := range path {
		fields, _ := value.(object)
		value = fields[key]
	}
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}
