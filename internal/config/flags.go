// Package config holds Tarn's flags and its configuration file.
package config

import (
	"errors"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kong"
)

// Options are the parser settings of every program. They give each flag its TARN_ variable.
func Options(name, description string) []kong.Option {
	return []kong.Option{kong.Name(name), kong.Description(description), kong.DefaultEnvars("TARN"), kong.ShortUsageOnError()}
}

// Shared are the flags of every service.
type Shared struct {
	Config string `help:"YAML file of clusters and registries, with their TLS and SASL." placeholder:"FILE"`
	NATS
	KafkaBrokers    []string   `help:"Brokers of the cluster lkc-local. Embedded in dev." placeholder:"HOST:PORT"`
	RegistryURL     string     `name:"registry-url" help:"The schema registry named default. Embedded in dev." placeholder:"URL"`
	Warehouse       string     `help:"Managed storage: a folder or s3://bucket/prefix." placeholder:"PATH"`
	SecretKey       string     `help:"Seals secrets and signs tokens; 32 characters or more, the same in every process." placeholder:"TEXT"`
	OtherSecretKeys []string   `sep:"," help:"Keys that are also accepted, while --secret-key is being rotated." placeholder:"TEXT"`
	AllowedHosts    []string   `help:"The only hosts that integrations may make Tarn call: HOST, HOST:PORT or *.DOMAIN. Default: any." placeholder:"HOST"`
	LogLevel        slog.Level `default:"info" help:"debug, info, warn or error."`
	LogFormat       string     `default:"text" enum:"text,json" help:"text or json."`
}

// Logger returns the process's logger.
func (s Shared) Logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: s.LogLevel}
	if s.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// API are the flags of the REST API.
type API struct {
	HTTPAddr     string `name:"http-addr" default:"127.0.0.1:8080" help:"Where the REST API listens."`
	TLSCert      string `name:"tls-cert" and:"tls" help:"PEM certificate chain; turns on HTTPS." placeholder:"FILE"`
	TLSKey       string `name:"tls-key" and:"tls" help:"PEM key of that certificate." placeholder:"FILE"`
	PublicURL    string `name:"public-url" help:"The API's address in links, when a proxy is in front of it." placeholder:"URL"`
	AdminKey     string `help:"The first admin key." placeholder:"KEY:SECRET"`
	AWSPrincipal string `name:"aws-principal" env:"TARN_AWS_PRINCIPAL,AWS_ROLE_ARN" help:"The IAM identity that Tarn runs as, which provider integrations show as iam_role_arn." placeholder:"ARN"`
	RateLimit    int    `default:"10000" help:"Requests a second that one key may send to one API process; 0 is no limit."`

	OpenMetadataVersion string `name:"openmetadata-version" default:"2.0.0" help:"The version that the OpenMetadata API reports. Its Python client wants its own major.minor."`
}

// HTTP is where the API listens.
func (a API) HTTP() HTTP { return HTTP{Addr: a.HTTPAddr, CertFile: a.TLSCert, KeyFile: a.TLSKey} }

// Admin splits --admin-key.
func (a API) Admin() (id, secret string, err error) {
	id, secret, _ = strings.Cut(strings.TrimSpace(a.AdminKey), ":")
	if id == "" || secret == "" {
		return "", "", errors.New("--admin-key must have the form KEY:SECRET")
	}
	return id, secret, nil
}

// Worker are the flags of a worker. The intervals' defaults are variables of the parser.
type Worker struct {
	CommitInterval    time.Duration `default:"${commit_interval}" help:"Default time between a table's commits."`
	DiscoveryInterval time.Duration `default:"${discovery_interval}" help:"Time between looks at each cluster's topics and schemas."`
	MemoryMiB         int64         `name:"memory-mib" default:"1024" help:"What a worker's tables may use, in MiB."`
	ScratchDir        string        `help:"Where upsert key indexes spill. Default: the system's temporary folder." placeholder:"DIR"`
	SweepGrace        time.Duration `default:"1h" help:"How long a file stays after nothing refers to it."`
}

// Check refuses values that cannot work.
func (w Worker) Check() error {
	switch {
	case w.CommitInterval <= 0:
		return errors.New("--commit-interval must be above 0")
	case w.DiscoveryInterval <= 0:
		return errors.New("--discovery-interval must be above 0")
	case w.MemoryMiB <= 0:
		return errors.New("--memory-mib must be above 0")
	case w.SweepGrace <= 0:
		return errors.New("--sweep-grace must be above 0")
	}
	return nil
}

// Probes is the flag of the services that have no API.
type Probes struct {
	HTTPAddr string `name:"http-addr" help:"Where /healthz, /readyz and /metrics listen, with no key. Default: off." placeholder:"HOST:PORT"`
}

// HTTP is where the probes listen.
func (p Probes) HTTP() HTTP { return HTTP{Addr: p.HTTPAddr} }
