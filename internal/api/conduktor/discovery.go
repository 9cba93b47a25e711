package conduktor

import (
	"cmp"
	"net/http"
	"reflect"
	"strconv"
	"strings"

	"tarn/internal/api"
)

// apiLevel is the Conduktor Gateway release whose API this is. Its Terraform provider checks for one.
const apiLevel = "3.21.1"

type object = map[string]any

// cliTags tell the conduktor CLI each path's kind, and in which order to apply kinds.
var cliTags = map[string]string{
	virtualClusterPath: "cli_virtual-cluster_gateway_v2_7",
	serviceAccountPath: "cli_gateway-service-account_gateway_v2_10",
	viewPath:           "cli_topic-view_gateway_v2_13",
	tokenPath:          "token",
}

func discoveryRoutes(described []api.Route) []api.Route {
	fixed := func(path, summary string, reply object) api.Route {
		return api.Route{Method: http.MethodGet, Path: path, Summary: summary, Reply: object{}, Handle: func(r *api.Request) error {
			return r.JSON(http.StatusOK, reply)
		}}
	}
	return []api.Route{
		fixed(basePath+"/docs", "The OpenAPI document from which the conduktor CLI learns its kinds", document(described)),
		fixed("/health", "The API level, for Conduktor's Terraform provider",
			object{"status": "UP", "checks": []object{{"id": "buildInfo", "status": "UP", "data": object{"version": apiLevel}}}}),
	}
}

func document(routes []api.Route) object {
	paths := map[string]object{}
	for _, route := range routes {
		collection, parameter, hasParameter := strings.Cut(route.Path, "/:")
		path, operation := collection, describe(route)
		operation["tags"] = []string{cliTags[collection]}
		if hasParameter {
			path += "/{" + parameter + "}"
			operation["parameters"] = append(operation["parameters"].([]object), describeParameter(parameter, "path"))
		}
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(route.Method)] = operation
	}
	return object{
		"openapi": "3.0.3", "info": object{"title": "Tarn's topic views", "version": "v2"}, "paths": paths,
		"components": object{"securitySchemes": object{"basic": object{"type": "http", "scheme": "basic"}}},
		"security":   []object{{"basic": []string{}}},
	}
}

func describe(route api.Route) object {
	parameters := []object{}
	for _, name := range route.Query {
		parameters = append(parameters, describeParameter(name, "query"))
	}
	success := object{"description": "Done"}
	if route.Reply != nil {
		success["content"] = content(route.Reply)
	}
	operation := object{"summary": route.Summary, "parameters": parameters, "responses": object{
		strconv.Itoa(cmp.Or(route.Status, http.StatusOK)): success,
		"default": object{"description": "Refused", "content": content(errorReply{})},
	}}
	if route.Body != nil {
		operation["requestBody"] = object{"required": true, "content": content(route.Body)}
	}
	if route.Path == tokenPath {
		operation["x-cdk-run-name"], operation["x-cdk-run-version"], operation["x-cdk-run-doc"] = "generateServiceAccountToken", "1", route.Summary
	}
	return operation
}

// describeParameter always gives required and one type, without which the CLI panics.
func describeParameter(name, in string) object {
	kind := "string"
	if name == "dryMode" || name == "showDefaults" {
		kind = "boolean"
	}
	return object{"name": name, "in": in, "required": in == "path", "schema": object{"type": kind}}
}

func content(value any) object {
	return object{"application/json": object{"schema": schemaOf(reflect.TypeOf(value))}}
}

func schemaOf(t reflect.Type) object {
	switch t.Kind() {
	case reflect.String:
		return object{"type": "string"}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Int64:
		return object{"type": "integer", "format": "int64"}
	case reflect.Slice:
		return object{"type": "array", "items": schemaOf(t.Elem())}
	case reflect.Struct:
		schema, properties := object{"type": "object"}, object{}
		var required []string
		for field := range t.Fields() {
			name, _, optional := strings.Cut(field.Tag.Get("json"), ",")
			properties[name] = schemaOf(field.Type)
			if !optional && field.Type.Kind() != reflect.Bool {
				required = append(required, name)
				schema["required"] = required
			}
		}
		schema["properties"] = properties
		return schema
	default:
		return object{"type": "object"}
	}
}
