package cli_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/internal/cli"
	"tarn/internal/tarntest"
)

// shell runs commands beside a `tarn dev`, which they find by its data folder.
type shell struct {
	*tarntest.Tarn
	t     *testing.T
	input string
}

func start(t *testing.T, options tarntest.Options) *shell {
	t.Parallel()
	return &shell{Tarn: tarntest.Start(t, options), t: t}
}

// run splits a line at spaces, and passes more as it is. It returns all that was printed.
func (s *shell) run(wantCode int, line string, more ...string) string {
	s.t.Helper()
	var out, errs bytes.Buffer
	arguments := append(append(strings.Fields(line), more...), "--data-dir", s.Flags.DataDir)
	if code := cli.Run(s.t.Context(), arguments, cli.Terminal{In: strings.NewReader(s.input), Out: &out, Err: &errs}); code != wantCode {
		s.t.Fatalf("tarn %s: exit %d, want %d\n%s%s", line, code, wantCode, &out, &errs)
	}
	if strings.Contains(line, "--json") && wantCode == 0 {
		if !json.Valid(out.Bytes()) {
			s.t.Fatalf("tarn %s printed no JSON: %s", line, &out)
		}
		return out.String()
	}
	return out.String() + errs.String()
}

func (s *shell) expect(printed string, texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(printed), " "), text) {
			s.t.Fatalf("%q is not in:\n%s", text, printed)
		}
	}
}

func (s *shell) file(content string) string {
	path := filepath.Join(s.t.TempDir(), "input")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func TestFromAFileToATableInThreeCommands(t *testing.T) {
	s := start(t, tarntest.Options{})
	s.expect(s.run(0, "topic create orders --partitions 2 --set retention.ms=600000"), "Topic orders created.", "warning: Replication factor 1")
	s.expect(s.run(0, "produce orders", s.file(strings.Repeat(`{"id": 1}`+"\n", 5000))), "Sent 5000 records")
	s.expect(s.run(0, "table create orders --format iceberg,delta --set error_handling.mode=skip --set enable_compaction=false --wait"),
		"Phase: RUNNING", "Rows: 5000", "Lag: 0", "/iceberg/catalog/")
	s.run(0, "produce orders", s.file(`{"id": 2}`))
	s.expect(s.run(0, "table wait orders"), "Rows: 5001")
	s.expect(s.run(0, "table get orders --json"), `"mode": "SKIP"`, `"enable_compaction": false`)
	s.expect(s.run(0, "table list"), "TOPIC PHASE", "orders RUNNING APPEND ICEBERG, DELTA 500")
	s.expect(s.run(0, "topic update orders --partitions 3 --unset retention.ms")+s.run(0, "topics ls ord"), "orders ready 3 1")
	s.expect(s.run(0, "table pause orders --wait"), "(suspended)")
	s.expect(s.run(0, "job list orders --kind table"), "table.create orders succeeded")
	s.expect(s.run(6, "topic delete orders"), "table orders")
	s.run(0, "table delete orders --purge --wait")
	s.run(0, "topic delete orders")
	s.expect(s.run(0, "topic list --json"), "[]")
}

func TestAFailedTableSaysWhyAndResumes(t *testing.T) {
	s := start(t, tarntest.Options{})
	s.run(0, "topic create orders")
	for _, value := range []string{`{"a":1}`, `{"a":`, `{"a":2}`} {
		if err := s.Kafka.Client(t).ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte(value)}).FirstErr(); err != nil {
			t.Fatal(err)
		}
	}
	s.expect(s.run(1, "table enable orders --wait"), "offset 1")
	s.expect(s.run(0, "table resume orders --skip-bad-record --wait"), "Rows: 2")
}

func TestExitCodes(t *testing.T) {
	s := start(t, tarntest.Options{NoWorker: true})
	reader := strings.Fields(s.run(0, "key create ci --role reader --prefix team. --expires-in 1h"))[0]
	s.expect(s.run(0, "key get --key "+reader), "Role: reader", "Topic prefixes: team.")
	s.expect(s.run(2, "topic create"), "--help")
	s.expect(s.run(2, "topic create a/b"), "topic_name:", "not a legal topic name")
	s.run(3, "topic list --key admin:wrong")
	s.expect(s.run(3, "topic list --url http://127.0.0.1:1"), "--key")
	s.run(4, "topic create team.a --key "+reader)
	s.run(5, "topic update absent --partitions 2")
	s.run(8, "topic list --url http://127.0.0.1:1 --key a:b")
	job := s.Get("/tarn/v1/jobs").Text("data.0.id")
	s.expect(s.run(9, "job wait --timeout 10ms "+job), "queued")
	s.StartWorker()
	s.expect(s.run(0, "job wait "+job), "State: succeeded")
	s.run(0, "key revoke "+strings.Split(reader, ":")[0])
	s.run(3, "key get --key "+reader)
}

func TestProduceTakesFilesAsPeopleSaveThem(t *testing.T) {
	s := start(t, tarntest.Options{})
	const first, second = `{"id":"é1","n":12345678901234567890}`, `{"id":2,"n":1.50}`
	wide := "\xff\xfe"
	for _, unit := range utf16.Encode([]rune(first + "\r\n" + second + "\r\n")) {
		wide += string([]byte{byte(unit), byte(unit >> 8)})
	}
	for i, content := range []string{
		"\uFEFF" + first + "\r\n\r\n" + second, wide, " [\n" + first + ",\n" + second + "]\n", strings.ReplaceAll(first+second, ",", " ,\n\t"),
	} {
		topic := fmt.Sprint("t", i)
		s.run(0, "topic create "+topic)
		s.input = content
		s.run(0, "produce --key-field id "+topic, []string{s.file(content), "-"}[i%2])
		consumer, got := s.Kafka.Client(t, kgo.ConsumeTopics(topic)), ""
		for strings.Count(got, "=") < 2 {
			consumer.PollFetches(t.Context()).EachRecord(func(r *kgo.Record) { got += fmt.Sprintf("%s=%s ", r.Key, r.Value) })
		}
		if got != "é1="+first+" 2="+second+" " {
			t.Errorf("file %d gave %s", i, got)
		}
	}
	s.run(0, "topic create refused --set max.message.bytes=1000")
	for content, message := range map[string]string{
		first + "\n\n{\"id\": }\n": "line 3: not JSON",
		first + "\n{\"id\":":       "line 2: not JSON",
		first + "\n}":              "line 2: give one",
		first + "\n{}":             `line 2: the record has no value for "id"`,
		"[" + first:                "not closed",
		"{\"id\":\"\xe9\"}":        "line 1: not UTF-8",
		first + "\n{\"id\":\"" + strings.Repeat("x", 999) + `"}`: "max.message.bytes is 1000",
	} {
		s.expect(s.run(2, "produce refused --key-field id", s.file(content)), message, "nothing was sent")
	}
	s.Do("POST", "/topics/table_metrics", `{"entities":[{"topic_ids":["refused"]}]}`).Has("refused.id", "refused").Has("refused.lastMessageTimestamp", nil)
	s.expect(s.run(5, "produce absent -"), "tarn topic create absent")
}

const manifest = `
topics:
  - name: orders.v1
    partitions: 2
    configs: {retention.ms: 600000}
tables:
  - topic: orders.v1
    formats: [iceberg]
    config:
      commit_interval_ms: 200
      enable_compaction: false
      error_handling: {mode: skip}
---
views:
  - name: big-orders
    sql: SELECT * FROM "orders.v1" WHERE total > 100
catalog:
  - topic: orders.v1
    description: "Orders \e[31mfrom the shop"
    tags: [PII.Sensitive]
`

func TestApply(t *testing.T) {
	s := start(t, tarntest.Options{})
	s.Await("/api/v1/services/messagingServices/name/main", "name", "main")
	path := s.file(manifest)
	s.expect(s.run(0, "apply --dry-run -f", path), "+ topic orders.v1 partitions: 2", "+ view big-orders", "Dry run: 4 to create")
	s.run(5, "topic get orders.v1")
	s.expect(s.run(0, "apply --wait -f", path), "4 created")
	s.expect(s.run(0, "apply -f", path), "0 created, 0 updated, 4 unchanged")
	s.expect(s.run(0, "view list"), "big-orders passthrough DROP")
	if printed := s.run(0, "catalog get orders.v1") + s.run(0, "catalog list") + s.run(0, "catalog search shop"); strings.Count(printed, "Orders  [31mfrom") != 3 {
		t.Errorf("the description is missing, or kept its escape:\n%s", printed)
	}

	path = s.file(strings.NewReplacer("partitions: 2", "partitions: 3", "600000", "null", "> 100", "> 200", "skip", "suspend", "[PII.Sensitive]", "[]").Replace(manifest))
	s.expect(s.run(0, "apply --dry-run -f", path), "partitions: 2 -> 3", "configs.retention.ms: 600000 -> (unset)",
		"config.error_handling.mode: SKIP -> suspend", "tags: PII.Sensitive -> (unset)", "4 to update")
	s.expect(s.run(0, "apply --json -f", path), `"action": "update"`)
	s.expect(s.run(0, "apply -f", path), "4 unchanged")

	for content, message := range map[string]string{
		"topics: [{name: a}, {name: b, partitons: 2}]":       "line 1: field partitons is unknown in a topic's fields",
		"topics: [{name: a, partitions: 3.5}]":               `"3.5" is not a whole number`,
		"topics: [a]":                                        "found the text `a` in place of a topic's fields",
		"topics: [{name: a}]\ntables: [{formats: [delta]}]":  "needs a name",
		"topics: [{name: a}, {name: a, cluster: main}]":      "twice",
		"topics: [{name: a}, {name: a}]":                     "twice",
		"topics: [{name: a}, {name: b, configs: {nope: 1}}]": "topic b: custom_configs",
		"topics: [{name: a}]\nviews: [{name: v, sql: SEL}]":  "line 1",
		"": "has no topics",
	} {
		s.expect(s.run(2, "apply -f", s.file(content)), message)
	}
	s.expect(s.run(5, "apply -f", s.file("topics: [{name: a}]\ntables: [{topic: absent}]")), "table absent")
	s.run(5, "topic get a")
	s.expect(s.run(0, "view create big-orders", `SELECT total FROM "orders.v1"`), "View big-orders updated.")
	s.run(0, "view delete big-orders --wait")
	s.run(5, "view get big-orders")
	s.expect(s.run(0, "catalog update orders.v1 --schema-type Avro --schema-file", s.file(`{"type":"record","name":"O","fields":[{"name":"total","type":"long"}]}`))+
		s.run(0, "catalog get orders.v1"), "Fields: total")
}

func TestApplyLeavesWhatAViewsEntryDoesNotMention(t *testing.T) {
	s := start(t, tarntest.Options{})
	s.run(0, "topic create orders")
	s.run(0, "view create all --on-error fail_fetch --cluster main", "SELECT * FROM orders")
	path := s.file("views: [{name: all, sql: SELECT id FROM orders}, {name: new, sql: SELECT id FROM orders}]")
	s.expect(s.run(0, "apply -f", path), "1 created, 1 updated")
	s.expect(s.run(0, "apply -f", path), "2 unchanged")
	s.expect(s.run(0, "view list"), "all passthrough FAIL_FETCH default SELECT id", "new passthrough DROP default SELECT id")
	s.expect(s.run(0, "view get all --json"), `"physicalCluster": "main"`)
}

func TestApplyMovesAPinOfLatestOnlyWhenTheEntryHasChanged(t *testing.T) {
	s := start(t, tarntest.Options{})
	const file = `
topics: [{name: raw, partitions: "2"}]
catalog: [{topic: raw, schema_type: avro, schema_text: '"long"'}]
tables: [{topic: raw, config: {schema_version: latest}}]`
	s.run(0, "topic create raw --partitions 2")
	s.Await("/api/v1/topics/name/main.raw", "partitions", 2)
	s.run(0, "apply -f", s.file(file))
	s.expect(s.run(0, "apply -f", s.file(file)), "3 unchanged")
	s.expect(s.run(0, "apply -f", s.file(strings.Replace(file, "long", "string", 1))), "schema_version: 0.2 -> latest", "2 updated")
	s.Get(tarntest.TablePath("raw")).Has("spec.config.schema_version", s.Get("/api/v1/topics/name/main.raw").At("version"))
}

func TestCommandLinesAsPeopleTypeThem(t *testing.T) {
	s := start(t, tarntest.Options{})
	s.expect(s.run(0, "help topic"), "Usage: tarn topic")
	s.expect(s.run(2, "--json topic list"), "flags come after the command")
	s.expect(s.run(2, "topic get", ""), "<name> is empty")
	s.expect(s.run(2, "table get", ""), "<topic> is empty")
	s.run(5, "topic get details")
	s.run(0, "topic create details --partitions 3")
	s.expect(s.run(0, "topic get details"), "Partitions: 3")
	s.expect(s.run(0, "table create details --set enable_compaction=False --json"), `"enable_compaction": false`)
	s.expect(s.run(0, "events --type topic.created"), "topic.created details")
	s.expect(s.run(0, "job list --state SUCCEEDED"), "topic.create details")
	s.expect(s.run(0, "catalog update details --schema-type avro --schema-file", s.file(`{"type":`)), "finds no Avro fields")
}

func TestListsKeepTheirColumnsPastEmptyCells(t *testing.T) {
	s := start(t, tarntest.Options{})
	for _, topic := range []string{"a", "b"} {
		s.run(0, "topic create "+topic)
		s.Await("/api/v1/topics/name/main."+topic, "name", topic)
	}
	s.run(0, "catalog update b --tag PII.Sensitive --description Ours.")
	const want = `TOPIC  VERSION  SCHEMA  TAGS           DESCRIPTION
a      0.1
b      0.2              PII.Sensitive  Ours.
`
	if got := s.run(0, "catalog list"); got != want {
		t.Errorf("got\n%s", got)
	}
}

func TestCatalogCommandsFollowARenamedCluster(t *testing.T) {
	s := start(t, tarntest.Options{Config: "clusters: [{name: first}]"})
	s.run(0, "topic create orders")
	s.run(0, "catalog update orders --description Ours.")
	s.Flags.Config = s.file("clusters: [{name: second}]")
	s.Restart()
	s.expect(s.run(0, "catalog list --cluster second"), "orders", "Ours.")
	s.expect(s.run(0, "catalog update orders --tag PII.Sensitive"), "Description: Ours.")
}

func TestEventsAreListedAndFollowed(t *testing.T) {
	s := start(t, tarntest.Options{})
	s.run(0, "topic create first")
	s.expect(s.run(0, "events first --kind topic"), "topic.created first")
	ctx, cancel := context.WithCancel(t.Context())
	printed, out := io.Pipe()
	exit := make(chan int, 1)
	go func() {
		exit <- cli.Run(ctx, strings.Fields("events -f --json --type tarn.topic.created --data-dir "+s.Flags.DataDir), cli.Terminal{Out: out, Err: t.Output()})
		_ = out.Close()
	}()
	s.run(0, "topic create second")
	lines := bufio.NewScanner(printed)
	for _, name := range []string{"first", "second"} {
		lines.Scan()
		s.expect(lines.Text(), `"subject":"`+name+`"`)
	}
	cancel()
	if code := <-exit; code != 0 {
		t.Errorf("an interrupted follow exits with %d", code)
	}
}

func TestVersion(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	if code := cli.Run(t.Context(), []string{"--version"}, cli.Terminal{Out: &out, Err: &out}); code != 0 || !strings.HasPrefix(out.String(), "tarn ") {
		t.Errorf("exit %d: %s", code, &out)
	}
}

func TestCompletion(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{"t": "topic\ntable\n", "table re": "resume\n", "topics create a --pa": "--partitions\n", "key list --js": "--json\n"} {
		var out bytes.Buffer
		cli.Run(t.Context(), strings.Fields("__complete "+line), cli.Terminal{Out: &out, Err: &out})
		if out.String() != want {
			t.Errorf("%q completes to %q", line, &out)
		}
	}
}
