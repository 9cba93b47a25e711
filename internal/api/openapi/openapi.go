// Package openapi describes the API from its routes' own declarations, so the two cannot part.
package openapi

import (
	"cmp"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"tarn/internal/api"
)

// Path is where the document is served.
const Path = "/tarn/v1/openapi.json"

type object = map[string]any

var pathParameter = regexp.MustCompile(`/[:*](\w+)`)

// Route serves the document of these dialects, which are asked for on first use.
func Route(dialects func() []api.Dialect) api.Route {
	document := sync.OnceValue(func() object { return Document(dialects()) })
	return api.Route{
		Method: http.MethodGet, Path: Path, Summary: "Get the OpenAPI document of every route", Reply: object{},
		Handle: func(r *api.Request) error { return r.JSON(http.StatusOK, document()) },
	}
}

// Template writes a route's path as OpenAPI does.
func Template(path string) string {
	return strings.ReplaceAll(pathParameter.ReplaceAllString(path, "/{$1}"), `\:`, ":")
}

// Document returns an OpenAPI 3.1 document.
func Document(dialects []api.Dialect) map[string]any {
	types := schemas{defined: object{}, names: map[reflect.Type]string{}}
	paths := map[string]object{}
	for _, dialect := range dialects {
		for _, route := range dialect.Routes {
			path := Template(route.Path)
			if paths[path] == nil {
				paths[path] = object{}
			}
			paths[path][strings.ToLower(route.Method)] = operation(&types, dialect, route)
		}
	}
	return object{
		"openapi": "3.1.0",
		"info":    object{"title": "Tarn", "version": "1", "description": "A control plane for Kafka topics. Each tag is one API, with its own error shape."},
		"paths":   paths,
		"components": object{
			"schemas": types.defined,
			"securitySchemes": object{
				"basic":  object{"type": "http", "scheme": "basic", "description": "An API key's id and secret."},
				"bearer": object{"type": "http", "scheme": "bearer", "description": "KEY:SECRET, or a token where it was issued."},
			},
		},
	}
}

func operation(types *schemas, dialect api.Dialect, route api.Route) object {
	text := object{"type": "string"}
	parameters := []object{}
	for _, match := range pathParameter.FindAllStringSubmatch(route.Path, -1) {
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": text})
	}
	for _, name := range route.Query {
		parameters = append(parameters, object{"name": name, "in": "query", "schema": text})
	}
	status := cmp.Or(route.Status, http.StatusOK)
	success := object{"description": http.StatusText(status)}
	if route.Reply != nil {
		success["content"] = types.content(route.Reply)
	}
	described := object{
		"summary": route.Summary, "tags": []string{dialect.Name}, "parameters": parameters, "security": []object{},
		"responses": object{strconv.Itoa(status): success, "default": object{"description": "A refusal, in this API's error shape"}},
	}
	if route.Need != api.Public {
		described["security"] = []object{{"basic": []string{}}, {"bearer": []string{}}}
		described["description"] = "Needs the " + string(route.Role()) + " role."
	}
	if route.Body != nil {
		described["requestBody"] = object{"content": types.content(route.Body)}
	}
	return described
}
