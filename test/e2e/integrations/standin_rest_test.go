package integrations_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"tarn/domain"
)

// How a REST catalog meets a request to overwrite a registration.
const (
	overwrites       = "overwrites"
	refusesOverwrite = "refuses to overwrite"
	ignoresOverwrite = "ignores overwrite"
	polarisExternal  = "is an external Polaris catalog"
)

func restError(status int, kind, message string) (int, any) {
	return status, object{"error": object{"code": status, "type": kind, "message": message}}
}

func newREST(t *testing.T, manner string) *standIn {
	s := newStandIn(t, domain.RESTCatalog)
	s.issueTokens("/api/v1/oauth/tokens", "PRINCIPAL_ROLE:ALL", func(r *http.Request) (string, string) {
		return r.FormValue("client_id"), r.FormValue("client_secret")
	})
	s.handleSignedIn("GET /api/v1/config", func(r *http.Request, _ object) (int, any) {
		if r.FormValue("warehouse") != "my lake&co" {
			return restError(http.StatusNotFound, "NotFoundException", "Unable to find warehouse")
		}
		return http.StatusOK, object{"defaults": object{}, "overrides": object{"prefix": "w/1"}}
	})
	const namespaces = "/api/v1/w/1/namespaces"
	s.handleSignedIn("POST "+namespaces, func(_ *http.Request, body object) (int, any) {
		s.namespaces[strings.Trim(text(body, "namespace"), "[]")] = true
		return http.StatusOK, body
	})
	s.handleSignedIn("GET "+namespaces+"/{namespace}", func(r *http.Request, _ object) (int, any) {
		if !s.namespaces[r.PathValue("namespace")] {
			return restError(http.StatusNotFound, "NoSuchNamespaceException", "Namespace does not exist")
		}
		return http.StatusOK, object{}
	})
	s.handleSignedIn("POST "+namespaces+"/{namespace}/register", func(r *http.Request, body object) (int, any) {
		return s.register(manner, r.PathValue("namespace"), body)
	})
	s.routeRESTTables(namespaces+"/{namespace}/tables/{table}", manner)
	return s
}

func pointingAt(metadata string) listed {
	location, _, _ := strings.Cut(metadata, "/_iceberg/")
	return listed{Location: location, Metadata: metadata}
}

func (s *standIn) register(manner, namespace string, body object) (int, any) {
	name, overwrite := namespace+"."+text(body, "name"), body["overwrite"] == true
	_, exists := s.tables[name]
	switch {
	case !s.namespaces[namespace]:
		return restError(http.StatusNotFound, "NoSuchNamespaceException", "Namespace does not exist")
	case overwrite && manner == refusesOverwrite:
		return restError(http.StatusNotAcceptable, "UnsupportedOperationException", "Not supported")
	case overwrite && manner == polarisExternal:
		return restError(http.StatusBadRequest, "BadRequestException", "Register table overwrite is only supported for internal Polaris catalogs")
	case exists && (!overwrite || manner == ignoresOverwrite):
		return restError(http.StatusConflict, "AlreadyExistsException", "Table already exists")
	}
	s.write(name, pointingAt(text(body, "metadata-location")))
	return http.StatusOK, object{}
}

func (s *standIn) routeRESTTables(path, manner string) {
	nameIn := func(r *http.Request) string { return r.PathValue("namespace") + "." + r.PathValue("table") }
	s.handleSignedIn("GET "+path, func(r *http.Request, _ object) (int, any) {
		table, exists := s.tables[nameIn(r)]
		if !exists {
			return restError(http.StatusNotFound, "NoSuchTableException", "Table does not exist")
		}
		if _, err := os.Stat(strings.TrimPrefix(table.Metadata, "file://")); err != nil {
			return restError(http.StatusNotFound, "NotFoundException", "Location does not exist: "+table.Metadata)
		}
		return http.StatusOK, object{"metadata-location": table.Metadata, "metadata": object{"location": table.Location}}
	})
	s.handleSignedIn("DELETE "+path, func(r *http.Request, _ object) (int, any) {
		if r.FormValue("purgeRequested") != "false" {
			s.t.Error("Lakekeeper would have erased the table's files")
		}
		if manner == polarisExternal {
			return restError(http.StatusBadRequest, "BadRequestException", "Cannot drop table on static-facade external catalogs.")
		}
		if !s.drop(nameIn(r)) {
			return restError(http.StatusNotFound, "NoSuchTableException", "Table does not exist")
		}
		return http.StatusOK, nil
	})
	if manner != polarisExternal {
		return
	}
	s.handleSignedIn("POST "+path+"/notifications", func(r *http.Request, body object) (int, any) {
		if body["notification-type"] == "DROP" {
			s.drop(nameIn(r))
		} else {
			s.write(nameIn(r), pointingAt(text(body, "payload", "metadata-location")))
		}
		return http.StatusOK, nil
	})
}
