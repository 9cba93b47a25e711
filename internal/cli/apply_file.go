package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// manifest is the file of `tarn apply`. What it leaves out stays as it is.
type manifest struct {
	Topics  []topicEntry   `yaml:"topics"`
	Catalog []catalogEntry `yaml:"catalog"`
	Tables  []tableEntry   `yaml:"tables"`
	Views   []viewEntry    `yaml:"views"`
}

type topicEntry struct {
	Name              string `yaml:"name"`
	Cluster           string `yaml:"cluster"`
	Partitions        *count `yaml:"partitions"`
	ReplicationFactor *count `yaml:"replication_factor"`
	// Configs has nil for a setting that must be unset.
	Configs map[string]*string `yaml:"configs"`
}

type catalogEntry struct {
	EntryDefinition `yaml:",inline"`
	Cluster         string `yaml:"cluster"`
}

type tableEntry struct {
	Topic     string   `yaml:"topic"`
	Cluster   string   `yaml:"cluster"`
	Formats   []string `yaml:"formats"`
	Suspended *bool    `yaml:"suspended"`
	Storage   asJSON   `yaml:"storage"`
	Config    asJSON   `yaml:"config"`
}

type viewEntry struct {
	ViewDefinition `yaml:",inline"`
	Cluster        string `yaml:"cluster"`
}

// count is a whole number, quoted or not. The YAML library would cut 3.5 down to 3.
type count int

// UnmarshalYAML implements yaml.Unmarshaler.
func (c *count) UnmarshalYAML(node *yaml.Node) error {
	number, err := strconv.Atoi(node.Value)
	if *c = count(number); err != nil {
		return fmt.Errorf("line %d: %q is not a whole number", node.Line, node.Value)
	}
	return nil
}

// asJSON is YAML that goes to the API, which takes numbers and times as text. Keeping them as written keeps 0.10 from becoming 0.1.
type asJSON struct{ value any }

// UnmarshalYAML implements yaml.Unmarshaler.
func (j *asJSON) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		var text string
		err := node.Decode(&text)
		if j.value = text; node.Tag == "!!bool" {
			j.value, err = strconv.ParseBool(text)
		}
		return err
	}
	var children map[string]asJSON
	err := node.Decode(&children)
	fields := object{}
	for name, child := range children {
		fields[name] = child.value
	}
	j.value = fields
	return err
}

func (t Terminal) open(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(t.In), nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, fail(exitInvalid, "%v", err)
	}
	return file, nil
}

// plainWords takes Go's and YAML's type names out of the library's errors.
var plainWords = strings.NewReplacer(
	"yaml: unmarshal errors:\n  ", "", "yaml: ", "", "\n  ", "; ", "cannot unmarshal", "found", " into ", " in place of ", "not found in type", "is unknown in",
	"!!str", "the text", "!!int", "the number", "!!seq", "a list", "!!map", "fields", "map[string]*string", "settings by name", "[]string", "a list",
	"[]cli.topicEntry", "a list", "[]cli.catalogEntry", "a list", "[]cli.tableEntry", "a list", "[]cli.viewEntry", "a list",
	"cli.topicEntry", "a topic's fields", "cli.catalogEntry", "a catalog entry's fields", "cli.tableEntry", "a table's fields", "cli.viewEntry", "a view's fields",
	"cli.manifest", "the file's lists: topics, catalog, tables and views",
)

func (m manifest) lacksAName() bool {
	return slices.ContainsFunc(m.Topics, func(e topicEntry) bool { return e.Name == "" }) ||
		slices.ContainsFunc(m.Catalog, func(e catalogEntry) bool { return e.Topic == "" }) ||
		slices.ContainsFunc(m.Tables, func(e tableEntry) bool { return e.Topic == "" }) ||
		slices.ContainsFunc(m.Views, func(e viewEntry) bool { return e.Name == "" })
}

// readManifest joins every document of the file.
func readManifest(terminal Terminal, name string) (manifest, error) {
	var all manifest
	file, err := terminal.open(name)
	if err != nil {
		return all, err
	}
	defer func() { _ = file.Close() }()
	decoder := yaml.NewDecoder(file)
	decoder.KnownFields(true)
	for {
		var part manifest
		if err := decoder.Decode(&part); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return all, fail(exitInvalid, "%s: %s", name, plainWords.Replace(err.Error()))
		}
		if part.lacksAName() {
			return all, fail(exitInvalid, "%s: each topic and view needs a name, and each table and catalog entry a topic", name)
		}
		all.Topics, all.Catalog = append(all.Topics, part.Topics...), append(all.Catalog, part.Catalog...)
		all.Tables, all.Views = append(all.Tables, part.Tables...), append(all.Views, part.Views...)
	}
}
