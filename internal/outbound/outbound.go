// Package outbound makes the HTTP clients for every address that arrives through the
// API, such as a bucket's or a catalog's, and holds them to --allowed-hosts.
package outbound

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// ErrNotAllowed marks a call that was not made, because of its host.
var ErrNotAllowed = errors.New("not in --allowed-hosts")

const (
	idleConnectionsPerHost = 32
	answerTimeout          = 2 * time.Minute
)

// Hosts is an allow-list. The zero value allows any host.
type Hosts struct{ patterns []pattern }

// pattern is a host or "*.domain", with an empty port for any.
type pattern struct{ host, port string }

// ParseHosts reads entries such as example.com, *.example.com and 10.0.0.5:9000.
func ParseHosts(entries []string) (Hosts, error) {
	var hosts Hosts
	for _, entry := range entries {
		if entry = strings.TrimSpace(entry); entry == "" {
			continue
		}
		host, port, err := net.SplitHostPort(entry)
		if err != nil {
			host, port = strings.Trim(entry, "[]"), ""
		}
		_, portErr := strconv.ParseUint(port, 10, 16)
		name := strings.TrimPrefix(host, "*.")
		if name == "" || port != "" && portErr != nil || strings.ContainsAny(name, "*/@: ") && net.ParseIP(name) == nil {
			return Hosts{}, fmt.Errorf("%q is not HOST, HOST:PORT or *.DOMAIN", entry)
		}
		hosts.patterns = append(hosts.patterns, pattern{canonical(host), port})
	}
	return hosts, nil
}

func canonical(host string) string { return strings.ToLower(strings.TrimSuffix(host, ".")) }

// Check returns an error that wraps ErrNotAllowed unless the address may be called.
func (h Hosts) Check(address *url.URL) error {
	host, port := canonical(address.Hostname()), address.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[address.Scheme]
	}
	for _, allowed := range h.patterns {
		domain, wild := strings.CutPrefix(allowed.host, "*")
		if (host == allowed.host || wild && strings.HasSuffix(host, domain)) && (allowed.port == "" || allowed.port == port) {
			return nil
		}
	}
	if len(h.patterns) == 0 {
		return nil
	}
	return fmt.Errorf("%s is %w", address.Host, ErrNotAllowed)
}

// Client returns a client that calls only these hosts. Its refusals also match kind, so that
// its user can class them. It follows no redirect, which would let a server choose the next address.
func (h Hosts) Client(kind error) *http.Client {
	transport := &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: answerTimeout,
		ExpectContinueTimeout: time.Second,
		IdleConnTimeout:       time.Minute,
		MaxIdleConnsPerHost:   idleConnectionsPerHost,
	}
	return &http.Client{
		Transport:     &guard{hosts: h, kind: kind, next: transport},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Over returns a client with the rules of one from Client, on another transport.
func Over(client *http.Client, transport http.RoundTripper) *http.Client {
	other := *client
	if guarded, ok := client.Transport.(*guard); ok {
		other.Transport = &guard{hosts: guarded.hosts, kind: guarded.kind, next: transport}
	}
	return &other
}

type guard struct {
	hosts Hosts
	kind  error
	next  http.RoundTripper
}

func (g *guard) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := g.hosts.Check(request.URL); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, refusal{err, g.kind}
	}
	return g.next.RoundTrip(request)
}

type refusal struct {
	error
	kind error
}

func (r refusal) Unwrap() []error { return []error{r.error, r.kind} }

// RetryableError keeps the AWS SDK from trying again, and NonRetriable the Azure SDK.
func (refusal) RetryableError() bool { return false }
func (refusal) NonRetriable()        {}
