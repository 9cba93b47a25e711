package schemaregistry

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/uuid"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/twmb/avro"
)

// The schema types.
const (
	Avro     = "AVRO"
	Protobuf = "PROTOBUF"
	JSON     = "JSON"
)

// Schema is a schema as clients send it.
type Schema struct {
	// Type is Avro, Protobuf or JSON. Default Avro.
	Type       string      `json:"schemaType"`
	Text       string      `json:"schema"`
	References []Reference `json:"references,omitempty"`
}

// Reference says which registered version an import or a type name stands for.
type Reference struct {
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Version int    `json:"version"`
}

// guid names a schema by its content.
func (s Schema) guid() string {
	return uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%q %q %#v", s.Type, s.Text, s.References)).String()
}

// normalized gives the same value for schemas that differ only in JSON spacing.
func (s Schema) normalized() Schema {
	if s.Type == "" {
		s.Type = Avro
	}
	if len(s.References) == 0 {
		s.References = nil
	}
	var compact bytes.Buffer
	if s.Type != Protobuf && json.Compact(&compact, []byte(s.Text)) == nil {
		s.Text = compact.String()
	}
	return s
}

// dependency is a referenced schema under the name that its user gave it.
type dependency struct {
	name, text string
}

// parse checks a schema. Each dependency comes after those that it needs.
func parse(s Schema, dependencies []dependency) error {
	switch s.Type {
	case Avro:
		return parseAvro(s.Text, dependencies)
	case Protobuf:
		return parseProtobuf(s.Text, dependencies)
	case JSON:
		return parseJSONSchema(s.Text, dependencies)
	}
	return fmt.Errorf("schemaType %q is not one of AVRO, PROTOBUF and JSON", s.Type)
}

func parseAvro(text string, dependencies []dependency) error {
	var cache avro.SchemaCache
	for _, d := range dependencies {
		if _, err := cache.Parse(d.text); err != nil {
			return fmt.Errorf("reference %s: %w", d.name, err)
		}
	}
	_, err := cache.Parse(text)
	return err
}

func parseJSONSchema(text string, dependencies []dependency) error {
	root := &url.URL{Scheme: "registry", Host: "schemas", Path: "/.root"}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // a $ref must never read a file or the network
	// Patterns are never run here, and may use lookaheads, which Go lacks.
	compiler.UseRegexpEngine(func(string) (jsonschema.Regexp, error) { return regexp.Compile("") })

	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return err
	}
	if err := compiler.AddResource(root.String(), doc); err != nil {
		return err
	}
	base := root
	if object, ok := doc.(map[string]any); ok {
		id, _ := object["$id"].(string)
		if base, err = root.Parse(id); err != nil {
			return err
		}
	}
	for _, d := range dependencies {
		if err := addJSONSchema(compiler, base, d); err != nil {
			return fmt.Errorf("reference %s: %w", d.name, err)
		}
	}
	_, err = compiler.Compile(root.String())
	return err
}

func addJSONSchema(compiler *jsonschema.Compiler, base *url.URL, d dependency) error {
	location, err := base.Parse(d.name)
	if err != nil {
		return err
	}
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(d.text))
	if err != nil {
		return err
	}
	return compiler.AddResource(location.String(), doc)
}
