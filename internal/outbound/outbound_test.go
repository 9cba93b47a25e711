package outbound_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"tarn/internal/outbound"
)

func TestHostsMatch(t *testing.T) {
	hosts, err := outbound.ParseHosts([]string{" Catalog.Example.", "*.store.example", "127.0.0.1:9000", "[::1]:443", ""})
	if err != nil {
		t.Fatal(err)
	}
	for address, allowed := range map[string]bool{
		"https://catalog.example/api":            true,
		"http://CATALOG.example.:8181":           true,
		"https://a.b.store.example":              true,
		"http://127.0.0.1:9000":                  true,
		"https://[::1]":                          true,
		"http://[::1]":                           false,
		"http://127.0.0.1:9001":                  false,
		"https://store.example":                  false,
		"https://mystore.example":                false,
		"https://catalog.example.other.example":  false,
		"https://catalog.example@other.example/": false,
	} {
		parsed, err := url.Parse(address)
		if err != nil {
			t.Fatal(err)
		}
		if err := hosts.Check(parsed); (err == nil) != allowed {
			t.Errorf("%s: %v", address, err)
		}
		if err := (outbound.Hosts{}).Check(parsed); err != nil {
			t.Errorf("%s with no list: %v", address, err)
		}
	}
	for _, entry := range []string{"https://catalog.example", "*", "a.*.example", "host:port", "10.0.0.0/8", ":80"} {
		if _, err := outbound.ParseHosts([]string{entry}); err == nil {
			t.Errorf("%q was accepted", entry)
		}
	}
}

func TestClientReachesOnlyListedHostsAndFollowsNoRedirect(t *testing.T) {
	var calls atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer other.Close()
	listed := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer listed.Close()
	hosts, err := outbound.ParseHosts([]string{strings.TrimPrefix(listed.URL, "http://")})
	if err != nil {
		t.Fatal(err)
	}
	kind := errors.New("kind")
	for _, client := range []*http.Client{hosts.Client(kind), outbound.Over(hosts.Client(kind), &http.Transport{})} {
		if _, err := client.Get(other.URL); !errors.Is(err, outbound.ErrNotAllowed) || !errors.Is(err, kind) {
			t.Errorf("an unlisted host gave %v", err)
		}
	}
	response, err := outbound.Hosts{}.Client(kind).Get(listed.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusTemporaryRedirect || calls.Load() != 0 {
		t.Errorf("status %d, and %d calls to the other server", response.StatusCode, calls.Load())
	}
}
