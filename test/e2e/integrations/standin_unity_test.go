package integrations_test

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tarn/domain"
)

var (
	unityName      = regexp.MustCompile(`^[a-zA-Z0-9_@-]{1,255}$`)
	unityTypeNames = strings.Fields("BOOLEAN BYTE SHORT INT LONG FLOAT DOUBLE DATE TIMESTAMP TIMESTAMP_NTZ STRING BINARY DECIMAL ARRAY STRUCT MAP")
)

func unityError(status int, code string) (int, any) {
	return status, object{"error_code": code, "message": "from the stand-in"}
}

// newUnity has the one catalog "main".
func newUnity(t *testing.T) *standIn {
	s := newStandIn(t, domain.UnityCatalog)
	s.issueTokens("/oidc/v1/token", "all-apis", func(r *http.Request) (string, string) {
		id, secret, _ := r.BasicAuth()
		secret, _ = url.QueryUnescape(secret)
		return id, secret
	})
	const api = "/api/2.1/unity-catalog"
	nameIn := func(r *http.Request) string { return strings.TrimPrefix(r.PathValue("name"), "main.") }
	s.handleSignedIn("GET "+api+"/catalogs/main", func(*http.Request, object) (int, any) { return http.StatusOK, object{"name": "main"} })
	s.handleSignedIn("POST "+api+"/schemas", func(_ *http.Request, body object) (int, any) {
		if s.namespaces[text(body, "name")] {
			return unityError(http.StatusBadRequest, "SCHEMA_ALREADY_EXISTS")
		}
		s.namespaces[text(body, "name")] = true
		return http.StatusOK, body
	})
	s.handleSignedIn("POST "+api+"/tables", func(_ *http.Request, body object) (int, any) { return s.createInUnity(body) })
	s.handleSignedIn("GET "+api+"/tables/{name}", func(r *http.Request, _ object) (int, any) {
		table, exists := s.tables[nameIn(r)]
		if !exists {
			return unityError(http.StatusNotFound, "TABLE_NOT_FOUND")
		}
		return http.StatusOK, object{
			"table_type": "EXTERNAL", "data_source_format": "DELTA", "storage_location": table.Location,
			"columns": table.Stored["columns"], "properties": table.Stored["properties"],
		}
	})
	s.handleSignedIn("DELETE "+api+"/tables/{name}", func(r *http.Request, _ object) (int, any) {
		if !s.drop(nameIn(r)) {
			return unityError(http.StatusNotFound, "TABLE_NOT_FOUND")
		}
		return http.StatusOK, object{}
	})
	return s
}

func (s *standIn) createInUnity(body object) (int, any) {
	name := text(body, "schema_name") + "." + text(body, "name")
	columns, _ := body["columns"].([]any)
	valid := unityName.MatchString(text(body, "name")) && body["catalog_name"] == "main" && len(columns) > 0 &&
		body["table_type"] == "EXTERNAL" && body["data_source_format"] == "DELTA"
	for i, column := range columns {
		var field object
		valid = valid && json.Unmarshal([]byte(text(column, "type_json")), &field) == nil && field["name"] == text(column, "name") &&
			field["type"] != nil && slices.Contains(unityTypeNames, text(column, "type_name")) && text(column, "position") == text(i)
	}
	switch _, exists := s.tables[name]; {
	case !valid:
		return unityError(http.StatusBadRequest, "INVALID_ARGUMENT")
	case !s.namespaces[text(body, "schema_name")]:
		return unityError(http.StatusNotFound, "SCHEMA_NOT_FOUND")
	case exists:
		return unityError(http.StatusBadRequest, "TABLE_ALREADY_EXISTS")
	}
	s.write(name, listed{Location: text(body, "storage_location"), Stored: body})
	return http.StatusOK, body
}
