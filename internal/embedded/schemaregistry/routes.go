package schemaregistry

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
)

const maxBodyBytes = 4 << 20

// request is an HTTP request with its body read.
type request struct {
	*http.Request
	body []byte
}

// handler gives the value to send as JSON.
type handler func(*catalog, request) (any, error)

func routes(s *store) http.Handler {
	mux := http.NewServeMux()
	for pattern, h := range map[string]handler{
		"/":                              noRoute,
		"GET /{$}":                       constant(struct{}{}),
		"GET /contexts":                  constant([]string{"."}),
		"GET /mode":                      constant(map[string]string{"mode": "READWRITE"}),
		"GET /mode/{subject}":            constant(map[string]string{"mode": "READWRITE"}),
		"GET /schemas":                   listSchemas,
		"GET /schemas/types":             constant([]string{JSON, Protobuf, Avro}),
		"GET /schemas/guids/{guid}":      getSchema,
		"GET /schemas/ids/{id}":          getSchema,
		"GET /schemas/ids/{id}/schema":   getSchemaText,
		"GET /schemas/ids/{id}/subjects": listSubjectsOfSchema,
		"GET /schemas/ids/{id}/versions": listVersionsOfSchema,

		"GET /subjects":                                           listSubjects,
		"POST /subjects/{subject}":                                lookUpSchema,
		"GET /subjects/{subject}/versions":                        listVersions,
		"GET /subjects/{subject}/versions/{version}":              getVersion,
		"GET /subjects/{subject}/versions/{version}/schema":       getVersionText,
		"GET /subjects/{subject}/versions/{version}/referencedby": listReferrers,

		"GET /config":           getConfig,
		"GET /config/{subject}": getConfig,
		"POST /compatibility/":  checkCompatibility,
	} {
		mux.Handle(pattern, serve(func(r request) (any, error) { return h(s.current.Load(), r) }))
	}
	for pattern, h := range map[string]handler{
		"POST /subjects/{subject}/versions":             registerSchema,
		"DELETE /subjects/{subject}":                    deleteSubject,
		"DELETE /subjects/{subject}/versions/{version}": deleteVersion,
		"PUT /config":              putConfig,
		"PUT /config/{subject}":    putConfig,
		"DELETE /config":           deleteConfig,
		"DELETE /config/{subject}": deleteConfig,
	} {
		mux.Handle(pattern, serve(func(r request) (any, error) {
			return update(s, func(c *catalog) (any, error) { return h(c, r) })
		}))
	}
	return mux
}

// rawText is a reply that is sent as it is.
type rawText string

func serve(answer func(request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var reply any
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
		if err != nil {
			err = fail(codeTooLarge, "Could not read a body of at most %d bytes: %v", maxBodyBytes, err)
		} else {
			reply, err = answer(request{Request: r, body: body})
		}
		w.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
		if err != nil {
			refusal := fail(codeStoreFailed, "%v", err)
			errors.As(err, &refusal)
			w.WriteHeader(refusal.status())
			reply = refusal
		}
		if text, ok := reply.(rawText); ok {
			_, _ = io.WriteString(w, string(text))
			return
		}
		_ = json.NewEncoder(w).Encode(reply) // fails only when the client has gone
	}
}

func constant(reply any) handler {
	return func(*catalog, request) (any, error) { return reply, nil }
}

func noRoute(_ *catalog, r request) (any, error) {
	return nil, fail(codeNoRoute, "Tarn's embedded registry has no route %s %s.", r.Method, r.URL.Path)
}

func (r request) decode(into any) error {
	if err := json.Unmarshal(bytes.TrimPrefix(r.body, []byte("\ufeff")), into); err != nil {
		return fail(codeBadRequest, "Invalid request body: %v", err)
	}
	return nil
}

func (r request) subject() string { return r.PathValue("subject") }

func (r request) flag(name string) bool {
	set, _ := strconv.ParseBool(r.URL.Query().Get(name))
	return set
}

func (r request) versionNumber() (int, error) {
	text := r.PathValue("version")
	if text == "latest" {
		return latest, nil
	}
	number, err := strconv.Atoi(text)
	if err != nil || (number < 1 && number != latest) {
		return 0, fail(codeInvalidVersion, "Version '%s' is neither a positive number nor 'latest'.", text)
	}
	return number, nil
}
