// Package registry reads schemas from a Confluent-compatible schema registry.
package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/twmb/franz-go/pkg/sr"
)

// Any error other than these is an outage, and worth a retry.
var (
	// ErrNotFound means that the registry itself said it has no such schema.
	ErrNotFound = errors.New("the schema registry has no such schema")
	// ErrDenied means that the registry refused the credentials, which an operator must mend.
	ErrDenied = errors.New("the schema registry refused the credentials")
)

const (
	requestTimeout = 10 * time.Second
	// A burst of look-ups shares these, and does not dial for each.
	maxConnections = 64
	maxReferences  = 1000
	latestVersion  = -1
)

// Format is a schema language, spelled as registries spell it.
type Format string

// The schema languages.
const (
	Avro     Format = "AVRO"
	Protobuf Format = "PROTOBUF"
	JSON     Format = "JSON"
)

// Schema is a schema with all that it refers to. Clients share it, so treat it as immutable.
type Schema struct {
	Format Format
	Text   string
	// References holds direct and indirect references, each after those that it needs.
	References []Reference
	// ID and Version are zero where the look-up does not tell them.
	ID      int
	Version int
}

// Reference is another schema, under the name that the referring schema uses for it.
type Reference struct {
	Name string
	Text string
}

// Options says how to reach a registry.
type Options struct {
	URL string
	// Username and Password are sent as Basic auth when Username is set.
	Username string
	Password string
	// TLS is nil for the system's roots and no client certificate.
	TLS *tls.Config
	// HTTPClient, when set, is used as it is, in place of TLS and the default timeout.
	HTTPClient *http.Client
}

// Client reads and caches schemas. It is safe for concurrent use.
type Client struct {
	api   *sr.Client
	cache *cache
}

// New returns a client. It makes no request.
func New(options Options) (*Client, error) {
	address, err := url.Parse(options.URL)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, errors.New("the schema registry's URL must start with http:// or https:// and name a host")
	}
	// Credentials leave the URL, because errors quote it.
	if address.User != nil && options.Username == "" {
		options.Username = address.User.Username()
		options.Password, _ = address.User.Password()
	}
	address.User = nil
	if options.HTTPClient == nil {
		transport := &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: options.TLS,
			IdleConnTimeout: time.Minute, MaxConnsPerHost: maxConnections, MaxIdleConnsPerHost: maxConnections,
		}
		options.HTTPClient = &http.Client{Transport: transport, Timeout: requestTimeout}
	}
	settings := []sr.ClientOpt{sr.URLs(strings.TrimRight(address.String(), "/")), sr.HTTPClient(options.HTTPClient), sr.UserAgent("tarn")}
	if options.Username != "" {
		settings = append(settings, sr.BasicAuth(options.Username, options.Password))
	}
	api, err := sr.NewClient(settings...)
	if err != nil {
		return nil, fmt.Errorf("make schema registry client: %w", err)
	}
	return &Client{api: api, cache: newCache(time.Now)}, nil
}

// ByID returns the schema with this id.
func (c *Client) ByID(ctx context.Context, id int) (*Schema, error) {
	return c.lookUp(ctx, "schema id "+strconv.Itoa(id), forever, func() (sr.SubjectSchema, error) {
		schema, err := c.api.SchemaByID(ctx, id)
		return sr.SubjectSchema{Schema: schema, ID: id}, err
	})
}

// ByGUID returns the schema with this GUID.
func (c *Client) ByGUID(ctx context.Context, guid [16]byte) (*Schema, error) {
	text := uuid.UUID(guid).String()
	return c.lookUp(ctx, "schema GUID "+text, forever, func() (sr.SubjectSchema, error) {
		return c.api.SchemaByGUID(ctx, text)
	})
}

// Latest returns a subject's newest version, as of at most a second ago.
func (c *Client) Latest(ctx context.Context, subject string) (*Schema, error) {
	return c.lookUp(ctx, "subject "+subject, briefly, func() (sr.SubjectSchema, error) {
		return c.api.SchemaByVersion(ctx, subject, latestVersion)
	})
}

// Register adds a schema that has no references to a subject, unless it is there already, and returns its id.
func (c *Client) Register(ctx context.Context, subject string, schema Schema) (int, error) {
	request := sr.Schema{Schema: schema.Text}
	if err := request.Type.UnmarshalText([]byte(schema.Format)); err != nil || len(schema.References) > 0 {
		return 0, errors.New("only an Avro, Protobuf or JSON schema with no references can be registered")
	}
	id, err := c.api.RegisterSchema(ctx, subject, request, -1, -1)
	if err != nil {
		return 0, fmt.Errorf("register a schema under %s: %w", subject, classify(err))
	}
	return id, nil
}

func (c *Client) lookUp(ctx context.Context, what string, keep time.Duration, fetch func() (sr.SubjectSchema, error)) (*Schema, error) {
	schema, known := c.cache.get(what)
	if !known {
		var err error
		if schema, err = c.load(ctx, fetch); err != nil {
			return nil, fmt.Errorf("look up %s: %w", what, err)
		}
		if schema == nil {
			keep = briefly
		}
		c.cache.put(what, schema, keep)
	}
	if schema == nil {
		return nil, fmt.Errorf("look up %s: %w", what, ErrNotFound)
	}
	return schema, nil
}

// load returns nil for a schema that the registry does not have.
func (c *Client) load(ctx context.Context, fetch func() (sr.SubjectSchema, error)) (*Schema, error) {
	found, err := fetch()
	if isNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, classify(err)
	}
	if found.Schema.Schema == "" {
		return nil, errors.New("the answer holds no schema; is this URL a schema registry?")
	}
	schema := &Schema{Format: Format(found.Type.String()), Text: found.Schema.Schema, ID: found.ID, Version: found.Version}
	return schema, c.addReferences(ctx, schema, found.References, map[sr.SchemaReference]bool{})
}

func (c *Client) addReferences(ctx context.Context, schema *Schema, references []sr.SchemaReference, seen map[sr.SchemaReference]bool) error {
	for _, reference := range references {
		if seen[reference] {
			continue
		}
		if seen[reference] = true; len(seen) > maxReferences {
			return fmt.Errorf("the schema has more than %d references", maxReferences)
		}
		// Old records outlive the soft deletion of the versions that their schemas pin.
		found, err := c.api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err != nil {
			return fmt.Errorf("follow the reference to %s version %d: %w", reference.Subject, reference.Version, classify(err))
		}
		if err := c.addReferences(ctx, schema, found.References, seen); err != nil {
			return err
		}
		schema.References = append(schema.References, Reference{Name: reference.Name, Text: found.Schema.Schema})
	}
	return nil
}

// isNotFound wants the registry's own error code, because a proxy with no backend also answers 404.
func isNotFound(err error) bool {
	var response *sr.ResponseError
	return errors.As(err, &response) && response.StatusCode == http.StatusNotFound && response.ErrorCode/100 == http.StatusNotFound
}

func classify(err error) error {
	var response *sr.ResponseError
	switch {
	case !errors.As(err, &response):
		return fmt.Errorf("reach the schema registry: %w", err)
	case response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%w (HTTP %d)", ErrDenied, response.StatusCode)
	default:
		return fmt.Errorf("the schema registry answered HTTP %d: %.200s", response.StatusCode, response.Error())
	}
}
