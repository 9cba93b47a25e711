package json

import (
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"tarn/internal/decode/shape"
	"tarn/internal/registry"
)

// base is where a schema is said to be, so that relative references resolve. Nothing is ever loaded from it.
const base = "registry:///"

// ParseSchema parses a JSON Schema and its references. It reads no file and makes no request.
func ParseSchema(source *registry.Schema) (*Schema, error) {
	docs := &documents{references: source.References, loaded: map[string]any{}}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	compiler.UseLoader(docs)
	compiler.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) { return unusedPattern(pattern), nil })
	const location = base + "schema"
	doc, err := docs.parse(location, source.Text)
	if err == nil {
		err = compiler.AddResource(location, doc)
	}
	var root *jsonschema.Schema
	if err == nil {
		root, err = compiler.Compile(location)
	}
	if err != nil {
		return nil, fmt.Errorf("parse the JSON Schema: %w", err)
	}
	t, f := (&mapper{documents: docs, merged: map[*jsonschema.Schema]*merged{}}).typeOf(root)
	if t.Kind == "" {
		t = shape.Text()
	}
	return &Schema{shape: t, form: f}, nil
}

// unusedPattern lets a schema have patterns that Go cannot compile. Records are not validated against them.
type unusedPattern string

func (p unusedPattern) String() string        { return string(p) }
func (unusedPattern) MatchString(string) bool { return true }

// documents serves references to the compiler, and keeps each document for the keywords that the compiler drops.
type documents struct {
	references []registry.Reference
	loaded     map[string]any
}

func (d *documents) parse(location, text string) (any, error) {
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(strings.TrimPrefix(text, "\uFEFF")))
	d.loaded[location] = doc
	return doc, err
}

// Load finds the reference with the longest name that ends the URL, which the compiler has made absolute.
func (d *documents) Load(location string) (any, error) {
	path, err := url.PathUnescape(location)
	if err != nil {
		return nil, err
	}
	var best *registry.Reference
	for i, reference := range d.references {
		name := strings.TrimLeft(strings.TrimSuffix(reference.Name, "#"), "./")
		if (path == name || strings.HasSuffix(path, "/"+name)) && (best == nil || len(reference.Name) > len(best.Name)) {
			best = &d.references[i]
		}
	}
	if best == nil {
		return nil, errors.New("it is not among the schema's references")
	}
	return d.parse(location, best.Text)
}

// keywords returns a schema as it was written.
func (d *documents) keywords(s *jsonschema.Schema) map[string]any {
	location, pointer, _ := strings.Cut(s.Location, "#")
	value := d.loaded[location]
	for _, step := range strings.Split(pointer, "/")[1:] {
		step = pointerStep(step)
		switch parent := value.(type) {
		case map[string]any:
			value = parent[step]
		case []any:
			if index, err := strconv.Atoi(step); err == nil && index < len(parent) {
				value = parent[index]
			}
		}
	}
	keywords, _ := value.(map[string]any)
	return keywords
}

func pointerStep(escaped string) string {
	if step, err := url.PathUnescape(escaped); err == nil {
		escaped = step
	}
	return strings.ReplaceAll(strings.ReplaceAll(escaped, "~1", "/"), "~0", "~")
}
