package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const maxEventBytes = 16 << 20

type eventsCommand struct {
	Connection
	Resource string   `arg:"" optional:"" help:"Only this resource's, such as a topic's name."`
	Kind     []string `help:"Only these kinds of resource, such as topic,table."`
	Type     []string `help:"Only these types, or types that start so, such as table.failed."`
	After    string   `help:"Start after this sequence, or now. Default: from the start." placeholder:"SEQUENCE"`
	Follow   bool     `short:"f" help:"Keep printing new events."`
}

func (e *eventsCommand) Run(c *client) error {
	for i, name := range e.Type {
		if name != "tarn" && !strings.HasPrefix(name, "tarn.") {
			e.Type[i] = "tarn." + name
		}
	}
	path := "/tarn/v1/events" + query("resource", e.Resource, "cluster", c.Cluster, "kind", strings.Join(e.Kind, ","), "type", strings.Join(e.Type, ","))
	if e.Follow {
		return follow(c, path, e.After)
	}
	for after, more := e.After, true; more; more = after != "" {
		page, err := c.get(path + "&page_size=1000&after=" + url.QueryEscape(after))
		if err != nil {
			return err
		}
		for _, event := range page.list("data") {
			if err := printEvent(c, event); err != nil {
				return err
			}
		}
		after = page.text("next_page_token")
	}
	return nil
}

// follow reconnects where it left off, once it has been connected.
func follow(c *client, path, after string) error {
	for connected := false; ; connected = true {
		response, err := c.send(c.ctx, http.MethodGet, path, nil, http.Header{"Accept": {"text/event-stream"}, "Last-Event-Id": {after}})
		if err == nil {
			after, err = printStream(c, response, after)
			_ = response.Body.Close()
		}
		if known, ok := errors.AsType[*failure](err); err != nil && c.ctx.Err() == nil && (!connected || !ok || known.code != exitUnavailable) {
			return err
		}
		select {
		case <-c.ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
	}
}

func printStream(c *client, response *http.Response, after string) (last string, err error) {
	// This turns "now" into a sequence, so that a reconnection misses nothing.
	after = cmp.Or(response.Header.Get("Tarn-After"), after)
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, maxEventBytes)
	for err == nil && lines.Scan() {
		if data, isData := strings.CutPrefix(lines.Text(), "data: "); isData {
			// A line that the connection cut short is sent again.
			if event, cut := parse([]byte(data)); cut == nil {
				after, err = event.text("sequence"), printEvent(c, event)
			}
		}
	}
	return after, err
}

func printEvent(c *client, event document) error {
	if c.JSON {
		return json.NewEncoder(c.Out).Encode(event)
	}
	line := fmt.Sprintf("%6s  %s  %-26s %s  %s", event.text("sequence"), column{path: "time"}.of(event), shortType(event.text("type")),
		event.text("subject"), cmp.Or(event.text("joberror"), event.text("data.failure.message"), event.text("data.drift")))
	_, err := fmt.Fprintln(c.Out, strings.TrimRight(printable(line), " "))
	return err
}
