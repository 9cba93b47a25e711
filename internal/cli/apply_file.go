package cli

import (
	"errors"
	"io"
	"os"
	"strconv"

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
	Partitions        *int   `yaml:"partitions"`
	ReplicationFactor *int   `yaml:"replication_factor"`
	// Configs has nil for a setting that must be unset.
	Configs map[string]*string `yaml:"configs"`
}

type catalogEntry struct {
	EntryDefinition `yaml:",inline"`
	Cluster         string `yaml:"cluster"`
	topicInFile     bool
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
			return all, fail(exitInvalid, "%s: %v", name, err)
		}
		all.Topics, all.Catalog = append(all.Topics, part.Topics...), append(all.Catalog, part.Catalog...)
		all.Tables, all.Views = append(all.Tables, part.Tables...), append(all.Views, part.Views...)
	}
}
