package control_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/internal/tarntest"
)

// subscription is an open stream of Server-Sent Events.
type subscription struct {
	lines  *bufio.Scanner
	lastID string
	close  func()
}

func subscribe(t *testing.T, client *tarntest.Client, path, lastID string) *subscription {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	request := must(http.NewRequestWithContext(ctx, "GET", client.URL+path, nil))
	request.Header = http.Header{"Authorization": {"Bearer " + client.Key}, "Accept": {"text/event-stream"}, "Last-Event-Id": {lastID}}
	response := must(http.DefaultClient.Do(request))
	if response.StatusCode != 200 || response.Header.Get("Content-Type") != "text/event-stream" {
		t.Fatalf("%s: %d %v", path, response.StatusCode, response.Header)
	}
	return &subscription{lines: bufio.NewScanner(response.Body), close: cancel}
}

// next returns nil when the stream has ended.
func (s *subscription) next() (event object) {
	for s.lines.Scan() {
		if id, isID := strings.CutPrefix(s.lines.Text(), "id: "); isID {
			s.lastID = id
		} else if data, isData := strings.CutPrefix(s.lines.Text(), "data: "); isData {
			must(0, json.Unmarshal([]byte(data), &event))
			return event
		}
	}
	return nil
}

func TestEventsResumeWithNoGapOrRepeatAndEqualTheirPages(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	const path = "/tarn/v1/events?kind=topic&type=tarn.topic.created"
	var want, streamed, paged []string
	lastID := "0"
	for round := range 3 {
		create := func(name string) { tarn.CreateTopic(name, nil); want = append(want, name) }
		create(fmt.Sprint("before.", round))
		stream := subscribe(t, tarn.Client, path, lastID)
		create(fmt.Sprint("during.", round))
		for len(streamed) < len(want) {
			event := stream.next()
			if event["specversion"] != "1.0" || event["sequence"] != stream.lastID || event["actor"] != "admin" || event["jobstate"] != "succeeded" {
				t.Fatalf("the event is %v", event)
			}
			streamed = append(streamed, event["subject"].(string))
		}
		lastID = stream.lastID
		if round == 1 {
			tarn.Restart()
		}
		stream.close()
	}
	for token := "0"; token != "<nil>"; {
		page := tarn.Get(path + "&page_size=4&page_token=" + token).Want(200)
		for _, event := range page.At("data").([]any) {
			paged = append(paged, event.(object)["subject"].(string))
		}
		token = page.Text("next_page_token")
	}
	if !slices.Equal(streamed, want) || !slices.Equal(paged, want) {
		t.Errorf("made %v, streamed %v, paged %v", want, streamed, paged)
	}
	tarn.Get("/tarn/v1/events?kind=topic&cluster=main&resource=before.1").Has("data.#", 2).Has("data.1.type", "tarn.topic.created.v1")
	tarn.Get("/tarn/v1/events?resource=*&cluster=main").Has("data.#", 0)
	for _, bad := range []string{"kind=a.>", "type=topic-made", "after=999999", "after=x"} {
		tarn.Get("/tarn/v1/events?" + bad).Want(400)
	}
	for _, route := range []string{"/tarn/v1/events", "/tarn/v1/jobs"} {
		tarn.Get(route+"?kind=topic,topics").Want(400).Has("error.field", "kind").Mentions("topics").Mentions("virtual-cluster")
		tarn.Get(route+"?kind=view,%20topic").Want(200).Has("data.0.id", tarn.Get(route+"?kind=topic").At("data.0.id"))
		tarn.Get(route+"?kind=view").Want(200).Has("data.#", 0)
		tarn.Get(route + "?cluster=nowhere").Want(404).Mentions("nowhere")
	}
}

func TestAStreamKeepsToItsKeysLimitsAndEndsWithTheKey(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	team := tarn.NewKey(object{"role": "reader", "topic_prefixes": []string{"team."}})
	stream := subscribe(t, team, "/tarn/v1/events?kind=topic,api-key", "")
	tarn.CreateTopic("payroll", nil)
	tarn.CreateTopic("team.orders", nil)
	for event := (object{}); event["type"] != "tarn.topic.created.v1"; {
		if event = stream.next(); event["subject"] != "team.orders" {
			t.Fatalf("the key was shown %v", event)
		}
	}
	id, _, _ := strings.Cut(team.Key, ":")
	tarn.Do("DELETE", "/tarn/v1/api-keys/"+id, nil).Want(204)
	tarn.CreateTopic("team.later", nil)
	if event := stream.next(); event != nil || stream.lines.Err() != nil {
		t.Fatalf("a revoked key got %v, %v", event, stream.lines.Err())
	}
}

func TestCommitsAreAFeedOfLatestValues(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.CreateTopic("orders", nil)
	tarn.CreateTable("orders", nil).Want(202)
	stream, producer := subscribe(t, tarn.Client, "/tarn/v1/commits?resource=orders", ""), tarn.Kafka.Client(t)
	for rows := 1.0; rows <= 2; rows++ {
		must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte(`{"a":1}`)}).First())
		for commit := (object{}); commit["rows"] != rows; {
			if commit = stream.next(); commit["topic"] != "orders" {
				t.Fatalf("the feed gave %v", commit)
			}
		}
	}
	tarn.Await("/tarn/v1/commits", "data.0.rows", 2).Has("data.#", 1)
}

func TestASubscriberThatReadsNothingHoldsUpNobody(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	subscribe(t, tarn.Client, "/tarn/v1/events", "")
	reading := subscribe(t, tarn.Client, "/tarn/v1/events?type=tarn.topic.refused", "")
	// Each refusal quotes the setting's name, so these fill every buffer on the way to the first subscriber.
	for i := range 300 {
		name := fmt.Sprint("t", i)
		tarn.Do("POST", "/topics", object{"topic_name": name, "custom_configs": object{strings.Repeat("x", 30_000): "1"}}).Want(422)
		if event := reading.next(); event["subject"] != name {
			t.Fatalf("the reading subscriber got %.200v", event)
		}
	}
}
