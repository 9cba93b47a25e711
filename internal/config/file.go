package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
)

// The names that hold without a configuration file.
const (
	DefaultOrganization = "local"
	DefaultEnvironment  = "env-local"
	DefaultClusterID    = "lkc-local"
	DefaultClusterName  = "main"
	DefaultRegistry     = "default"
)

// File is what --config names.
type File struct {
	Organization string `yaml:"organization"`
	// Clusters starts with the one that requests use when they name none.
	Clusters   []Cluster  `yaml:"clusters"`
	Registries []Registry `yaml:"registries"`
}

// Cluster is one Kafka cluster.
type Cluster struct {
	// ID is stored in the log, so it must never change.
	ID          string  `yaml:"id"`
	Name        string  `yaml:"name"`
	Environment string  `yaml:"environment"`
	Brokers     Brokers `yaml:"brokers"`
	// Registry names an entry of Registries; default "default", if there is one.
	Registry string `yaml:"registry"`
	// DefaultReplicationFactor is 0 for the number of brokers.
	DefaultReplicationFactor int16 `yaml:"default_replication_factor"`
	// ObserveOnly keeps Tarn from changing any topic.
	ObserveOnly bool  `yaml:"observe_only"`
	TLS         *TLS  `yaml:"tls"`
	SASL        *SASL `yaml:"sasl"`
}

// SASL is a cluster's sign-in.
type SASL struct {
	// Mechanism is PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM.
	Mechanism string `yaml:"mechanism"`
	Username  string `yaml:"username"`
	Password  Secret `yaml:"password"`

	// For OAUTHBEARER, which uses the client credentials grant.
	TokenURL     string            `yaml:"token_url"`
	ClientID     string            `yaml:"client_id"`
	ClientSecret Secret            `yaml:"client_secret"`
	Scopes       []string          `yaml:"scopes"`
	Extensions   map[string]string `yaml:"extensions"`

	// RoleARN is for AWS_MSK_IAM, and is assumed with the process's own AWS credentials.
	RoleARN string `yaml:"role_arn"`
}

// Registry is one schema registry connection.
type Registry struct {
	Name     string `yaml:"name"`
	URL      string `yaml:"url"`
	Username string `yaml:"username"`
	Password Secret `yaml:"password"`
	TLS      *TLS   `yaml:"tls"`
}

// Secret is text that the file may give as ${NAME}, to take it from the environment.
type Secret string

var (
	variable   = regexp.MustCompile(`^\$\{(\w+)\}$`)
	identifier = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,62}$`)
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Secret) UnmarshalText(text []byte) error {
	*s = Secret(text)
	if match := variable.FindSubmatch(text); match != nil {
		value, set := os.LookupEnv(string(match[1]))
		if !set {
			return fmt.Errorf("environment variable %s is not set", match[1])
		}
		*s = Secret(value)
	}
	return nil
}

// ReadFile returns the file that --config names, or an empty one.
func (s Shared) ReadFile() (File, error) {
	var file File
	if s.Config == "" {
		return file, nil
	}
	text, err := os.ReadFile(s.Config)
	if err != nil {
		return file, fmt.Errorf("--config: %w", err)
	}
	if err := checkTLSSections(text); err != nil {
		return file, fmt.Errorf("--config %s: %w", s.Config, err)
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err := decoder.Decode(&file); err != nil && !errors.Is(err, io.EOF) {
		return file, fmt.Errorf("--config %s: %w", s.Config, err)
	}
	return file, nil
}

// Load returns the file with the flags merged in and the defaults filled.
func (s Shared) Load() (File, error) {
	file, err := s.ReadFile()
	if err != nil {
		return file, err
	}
	file.Organization = cmp.Or(file.Organization, DefaultOrganization)
	if len(file.Clusters) == 0 {
		file.Clusters = []Cluster{{}}
	}
	first := &file.Clusters[0]
	first.ID, first.Name = cmp.Or(first.ID, DefaultClusterID), cmp.Or(first.Name, DefaultClusterName)
	if len(s.KafkaBrokers) > 0 {
		first.Brokers = s.KafkaBrokers
	}
	if s.RegistryURL != "" {
		if file.Registry(DefaultRegistry) == nil {
			file.Registries = append(file.Registries, Registry{Name: DefaultRegistry})
		}
		file.Registry(DefaultRegistry).URL = s.RegistryURL
	}
	for i := range file.Clusters {
		cluster := &file.Clusters[i]
		if cluster.Brokers, err = cluster.Brokers.split(); err != nil {
			return file, fmt.Errorf("--kafka-brokers or clusters[%d].brokers: %w", i, err)
		}
		cluster.Name, cluster.Environment = cmp.Or(cluster.Name, cluster.ID), cmp.Or(cluster.Environment, DefaultEnvironment)
		if cluster.Registry == "" && file.Registry(DefaultRegistry) != nil {
			cluster.Registry = DefaultRegistry
		}
	}
	return file, file.check()
}

// Registry returns the connection with this name, or nil.
func (f *File) Registry(name string) *Registry {
	if i := slices.IndexFunc(f.Registries, func(r Registry) bool { return r.Name == name }); i >= 0 {
		return &f.Registries[i]
	}
	return nil
}

func (f *File) check() error {
	owners := map[string]int{}
	for i, cluster := range f.Clusters {
		for _, name := range []string{f.Organization, cluster.ID, cluster.Name, cluster.Environment} {
			if !identifier.MatchString(name) {
				return fmt.Errorf("clusters[%d]: an organization, id, name or environment must be 1 to 63 letters, digits, '_' and '-', not %q", i, name)
			}
		}
		for _, name := range []string{cluster.ID, cluster.Name} {
			if owner, taken := owners[name]; taken && owner != i {
				return fmt.Errorf("clusters[%d]: %q already names clusters[%d]", i, name, owner)
			}
			owners[name] = i
		}
		switch {
		case len(cluster.Brokers) == 0:
			return fmt.Errorf("cluster %s has no brokers: give --kafka-brokers, or brokers in the --config file", cluster.ID)
		case cluster.Registry != "" && f.Registry(cluster.Registry) == nil:
			return fmt.Errorf("clusters[%d].registry: no registry is named %q", i, cluster.Registry)
		case cluster.DefaultReplicationFactor < 0:
			return fmt.Errorf("clusters[%d].default_replication_factor cannot be negative", i)
		}
	}
	for i, registry := range f.Registries {
		if registry.Name == "" || registry.URL == "" || f.Registry(registry.Name) != &f.Registries[i] {
			return fmt.Errorf("registries[%d] needs a url and a name of its own", i)
		}
	}
	return nil
}
