package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"tarn/internal/dev"
)

const requestTimeout = time.Minute

// Connection is the flags of every command that calls the API.
type Connection struct {
	URL     string `name:"url" help:"The API. Default: the local tarn dev." placeholder:"URL"`
	Key     string `help:"An API key. Default: the local tarn dev's." placeholder:"KEY:SECRET"`
	Cluster string `help:"A Kafka cluster's id or name. Default: the first."`
	DataDir string `help:"The data folder of a local tarn dev. Default: ./data, or else the one started last." placeholder:"DIR"`
	JSON    bool   `name:"json" help:"Print JSON."`
}

// AfterApply gives the command's Run its client.
func (c *Connection) AfterApply(ctx context.Context, parsed *kong.Context, terminal Terminal) error {
	return parsed.BindToProvider(func() (*client, error) { return c.connect(ctx, terminal) })
}

func (c *Connection) connect(ctx context.Context, terminal Terminal) (*client, error) {
	found := &client{Connection: *c, Terminal: terminal, ctx: ctx}
	found.URL, found.Key = strings.TrimRight(strings.TrimSpace(c.URL), "/"), strings.TrimSpace(c.Key)
	if found.URL != "" && !strings.Contains(found.URL, "://") {
		found.URL = "http://" + found.URL
	}
	if local, running := dev.Find(c.DataDir); running {
		// The local key goes to the local API and nowhere else.
		if found.URL = cmp.Or(found.URL, local.APIURL); found.URL == local.APIURL {
			found.Key = cmp.Or(found.Key, local.Key)
		}
	}
	switch {
	case found.URL == "":
		return nil, fail(exitUnavailable, "no tarn dev is running here; start one, or give --url and --key (TARN_URL, TARN_KEY)")
	case found.Key == "":
		return nil, fail(exitBadKey, "give an API key with --key KEY:SECRET, or TARN_KEY")
	}
	return found, nil
}

// client serves one command, whose context it holds.
type client struct {
	Connection
	Terminal
	ctx context.Context
}

type reply struct {
	document
	status int
	job    string
}

// on returns a client of another cluster, or of the same for "".
func (c *client) on(cluster string) *client {
	other := *c
	other.Cluster = cmp.Or(cluster, c.Cluster)
	return &other
}

func (c *client) send(ctx context.Context, method, path string, body any, header http.Header) (*http.Response, error) {
	var encoded []byte
	if body != nil {
		var err error
		if encoded, err = json.Marshal(body); err != nil {
			return nil, fail(exitInvalid, "%v", err)
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, fail(exitInvalid, "--url: %v", err)
	}
	request.Header = header
	request.Header.Set("Authorization", "Bearer "+c.Key)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fail(exitUnavailable, "cannot reach Tarn: %v", err)
	}
	if response.StatusCode >= http.StatusBadRequest {
		defer func() { _ = response.Body.Close() }()
		text, _ := io.ReadAll(response.Body)
		problem, _ := parse(text)
		return nil, refusal(response.StatusCode, problem)
	}
	return response, nil
}

func (c *client) call(method, path string, body any) (reply, error) {
	ctx, cancel := context.WithTimeout(c.ctx, requestTimeout)
	defer cancel()
	response, err := c.send(ctx, method, path, body, http.Header{"Content-Type": {"application/json"}})
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	answer := reply{status: response.StatusCode, job: response.Header.Get("Tarn-Job")}
	text, err := io.ReadAll(response.Body)
	if err == nil && len(text) > 0 {
		answer.document, err = parse(text)
	}
	if err != nil {
		return answer, fail(exitUnavailable, "%s does not answer as Tarn does: %v", c.URL, err)
	}
	return answer, nil
}

func (c *client) get(path string) (document, error) {
	answer, err := c.call(http.MethodGet, path, nil)
	return answer.document, err
}

// query builds a query string from names and values, leaving out the empty ones.
func query(pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			values.Set(pairs[i], pairs[i+1])
		}
	}
	return "?" + values.Encode()
}

func flag(set bool) string {
	if set {
		return "true"
	}
	return ""
}

// cluster describes the chosen cluster.
func (c *client) cluster() (document, error) {
	if c.Cluster != "" {
		return c.get("/tarn/v1/clusters/" + url.PathEscape(c.Cluster))
	}
	all, err := c.get("/tarn/v1/clusters")
	return all.at("data.0"), err
}

// pages gathers a list under /tarn/v1, up to limit items if that is above 0.
func (c *client) pages(path string, limit int) (items []document, err error) {
	for token := ""; ; {
		page, err := c.get(path + "&page_token=" + url.QueryEscape(token))
		if err != nil {
			return nil, err
		}
		if items = append(items, page.list("data")...); limit > 0 && len(items) >= limit {
			return items[:limit], nil
		}
		if token = page.text("next_page_token"); token == "" {
			return items, nil
		}
	}
}
