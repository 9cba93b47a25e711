package tarntest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

// Object is a JSON object.
type Object = map[string]any

// Client calls the API.
type Client struct {
	URL string
	// Key is KEY:SECRET, a token, or empty for none.
	Key     string
	tb      testing.TB
	headers map[string]string
}

// As returns a client with another key.
func (c *Client) As(key string) *Client {
	other := *c
	other.Key = key
	return &other
}

// For returns a client that fails this test, such as a subtest.
func (c *Client) For(tb testing.TB) *Client {
	other := *c
	other.tb = tb
	return &other
}

// With returns a client that sends one more header.
func (c *Client) With(name, value string) *Client {
	other := *c
	other.headers = map[string]string{name: value}
	maps.Copy(other.headers, c.headers)
	return &other
}

// Reply is an answer of the API.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	tb     testing.TB
	call   string
}

// Do sends a body: nil for none, a string as it is, or anything else as JSON.
func (c *Client) Do(method, path string, body any) *Reply {
	c.tb.Helper()
	text, raw := body.(string)
	if !raw && body != nil {
		encoded, err := json.Marshal(body)
		must(c.tb, err)
		text = string(encoded)
	}
	request, err := http.NewRequestWithContext(c.tb.Context(), method, c.URL+strings.TrimPrefix(path, c.URL), strings.NewReader(text))
	must(c.tb, err)
	if c.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.Key)
	}
	for name, value := range c.headers {
		request.Header.Set(name, value)
	}
	// A connection that is dialled and never used would hold up the server's shutdown.
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	must(c.tb, err)
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	must(c.tb, err)
	return &Reply{Status: response.StatusCode, Header: response.Header, Body: answer, tb: c.tb, call: method + " " + path}
}

// Get sends a GET.
func (c *Client) Get(path string) *Reply {
	c.tb.Helper()
	return c.Do(http.MethodGet, path, nil)
}

// Want fails the test unless the reply has this status.
func (r *Reply) Want(status int) *Reply {
	r.tb.Helper()
	if r.Status != status {
		r.tb.Fatalf("%s: status %d, want %d: %s", r.call, r.Status, status, r.Body)
	}
	return r
}

// At returns the value at a path such as "data.0.id", or nil. Numbers are json.Number, and "#" is a list's length.
func (r *Reply) At(path string) any {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(r.Body))
	decoder.UseNumber()
	if decoder.Decode(&value) != nil {
		return nil
	}
	for step := range strings.SplitSeq(path, ".") {
		object, _ := value.(Object)
		list, isList := value.([]any)
		value = object[step]
		if i, err := strconv.Atoi(step); err == nil && i < len(list) {
			value = list[i]
		} else if step == "#" && isList {
			value = len(list)
		}
	}
	return value
}

// Text returns the value at a path as fmt prints it.
func (r *Reply) Text(path string) string { return fmt.Sprint(r.At(path)) }

// Check returns an error unless the value at a path prints as want does.
func (r *Reply) Check(path string, want any) error {
	if got := r.Text(path); got != fmt.Sprint(want) {
		return fmt.Errorf("%s: %s is %s, want %v: %s", r.call, path, got, want, r.Body)
	}
	return nil
}

// Has fails the test unless the value at a path prints as want does.
func (r *Reply) Has(path string, want any) *Reply {
	r.tb.Helper()
	must(r.tb, r.Check(path, want))
	return r
}

// Mentions fails the test unless the body holds this text.
func (r *Reply) Mentions(text string) *Reply {
	r.tb.Helper()
	if !bytes.Contains(r.Body, []byte(text)) {
		r.tb.Fatalf("%s: the reply does not mention %q: %s", r.call, text, r.Body)
	}
	return r
}

// Await polls a path until the value at field prints as want does.
func (c *Client) Await(path, field string, want any) (reply *Reply) {
	c.tb.Helper()
	Eventually(c.tb, func() error {
		reply = c.Get(path)
		return reply.Check(field, want)
	})
	return reply
}

// AwaitJob waits for the job of an accepted write to end, and returns it.
func (c *Client) AwaitJob(accepted *Reply) *Reply {
	c.tb.Helper()
	return c.Get("/tarn/v1/jobs/" + accepted.Header.Get("Tarn-Job") + "?wait=60s").Want(http.StatusOK)
}

// NewKey makes an API key, and returns a client that holds it.
func (c *Client) NewKey(spec Object) *Client {
	c.tb.Helper()
	reply := c.Do(http.MethodPost, "/tarn/v1/api-keys", spec).Want(http.StatusCreated)
	return c.As(reply.Text("id") + ":" + reply.Text("secret"))
}

// CreateTopic provisions a topic, with more fields of the request if settings has any.
func (c *Client) CreateTopic(name string, settings Object) {
	c.tb.Helper()
	body := Object{"topic_name": name}
	maps.Copy(body, settings)
	c.AwaitJob(c.With("Prefer", "respond-async").Do(http.MethodPost, "/topics", body).Want(http.StatusAccepted)).Has("state", "succeeded")
}

// TablesPath is the collection of Tableflow topics.
const TablesPath = "/tableflow/v1/tableflow-topics"

// TablePath is where a topic's table is read and deleted.
func TablePath(topic string) string { return TablesPath + "/" + topic + Scope }

// TableBody is a create or a patch on the default cluster, with these fields of its spec.
func TableBody(spec Object) Object {
	scoped := Object{"environment": Object{"id": "env-local"}, "kafka_cluster": Object{"id": Cluster}}
	maps.Copy(scoped, spec)
	return Object{"spec": scoped}
}

// CreateTable asks for a topic's table on Managed storage, with more fields of its spec if spec has any.
func (c *Client) CreateTable(topic string, spec Object) *Reply {
	c.tb.Helper()
	full := Object{"display_name": topic, "storage": Object{"kind": "Managed"}}
	maps.Copy(full, spec)
	return c.Do(http.MethodPost, TablesPath, TableBody(full))
}

// PatchTable changes these fields of a table's spec.
func (c *Client) PatchTable(topic string, spec Object) *Reply {
	c.tb.Helper()
	return c.Do(http.MethodPatch, TablesPath+"/"+topic, TableBody(spec))
}
