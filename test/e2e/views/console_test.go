package views_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"tarn/internal/tarntest"
)

const previewPath = "/tarn/v1/views/preview"

func TestTheConsolesPagesNeedNoKeyAndLoadNothingFromElsewhere(t *testing.T) {
	t.Parallel()
	anyone := tarntest.Start(t, tarntest.Options{NoWorker: true}).As("")
	if policy := anyone.Get("/ui/").Want(200).Mentions("app.js").Header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") {
		t.Errorf("the policy is %q", policy)
	}
	if kind := anyone.Get("/ui/app.js").Want(200).Header.Get("Content-Type"); !strings.HasPrefix(kind, "text/javascript") {
		t.Errorf("a script is served as %q", kind)
	}
	anyone.Get("/ui/missing.js").Want(404)
	anyone.Get("/ui/%2e%2e/console.go").Want(404)
}

func TestPreviewingAView(t *testing.T) {
	s := start(t, "orders", "empty")
	preview := func(client *tarntest.Client, statement string) *tarntest.Reply {
		return client.Do(http.MethodPost, previewPath, object{"statement": statement, "registry": "default"})
	}
	for n := range 250 {
		s.produce("orders", fmt.Sprintf(`{"n": %d}`, n))
	}
	s.produce("orders", "{broken")
	reader := s.NewKey(object{"role": "reader", "topic_prefixes": []string{"orders", "_"}})
	preview(reader, "SELECT n FROM orders WHERE n % 2 = 0").Want(200).Has("sampled", 200).Has("kept", 99).Has("failed", 1).
		Has("records.#", 20).Has("records.0.error", "the value is not valid JSON").Has("records.1.value", `{"n":248}`).Has("records.1.key", nil)
	preview(reader, "SELECT * FROM empty").Want(403)
	preview(reader, "SELECT * FROM __consumer_offsets").Want(422)
	preview(reader, "SELECT FROM orders").Want(422).Mentions("line 1, column 8")
	preview(s.Client, "SELECT * FROM empty").Want(200).Has("sampled", 0)
	preview(s.Client, "SELECT * FROM missing").Want(404)
}

func TestTheTopicListAndATablesPreview(t *testing.T) {
	s := start(t, "seen")
	s.CreateTopic("orders", object{"num_partitions": 1})
	s.CreateTopic("payroll", nil)
	s.put(viewPath, view("", "big", "SELECT * FROM orders"))
	s.Get("/tarn/v1/tables/orders/preview").Want(404)
	s.CreateTable("orders", nil).Want(202)
	s.produce("orders", `{"id": 9007199254740993, "tags": ["<a>"]}`)
	s.Await("/tarn/v1/topics?has_table=true", "data.0.table.progress.rows", 1).Has("data.#", 1).Has("data.0.views.0.name", "big")
	s.Get("/tarn/v1/topics?q=PAY").Has("data.#", 1).Has("data.0.name", "payroll")
	s.Get("/tarn/v1/topics?page_size=1").Has("next_page_token", "orders")
	s.Get("/tarn/v1/topics?page_token=orders").Has("data.0.name", "payroll")
	s.NewKey(object{"role": "reader", "topic_prefixes": []string{"orders"}}).Get("/tarn/v1/topics").Has("data.#", 1).Has("data.0.views.#", 0)
	s.Get("/tarn/v1/tables/orders/preview").Want(200).Has("rows.#", 1).Has("files.0.rows", 1).Has("snapshots.0.summary.operation", "append").
		Mentions(`"9007199254740993"`).Mentions(`"[\"<a>\"]"`)
}
