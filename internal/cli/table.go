package cli

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const tablesPath = "/tableflow/v1/tableflow-topics"

type tableCommands struct {
	Connection
	List   tableList   `cmd:"" aliases:"ls" help:"List tables."`
	Get    tableGet    `cmd:"" aliases:"describe" help:"Show a table."`
	Create tableCreate `cmd:"" aliases:"enable" help:"Keep a topic as a table."`
	Update tableUpdate `cmd:"" help:"Change a table's formats or settings."`
	Pause  tablePause  `cmd:"" aliases:"suspend" help:"Stop reading the topic for now."`
	Resume tableResume `cmd:"" help:"Go on after a pause or a failure."`
	Wait   tableWait   `cmd:"" help:"Wait until a table has caught up."`
	Delete tableDelete `cmd:"" aliases:"disable,rm" help:"Stop a table for good."`
}

var tableColumns = []column{
	{title: "Topic", path: "spec.display_name"},
	{title: "Phase", value: func(table document) string {
		if table.text("spec.suspended") == "true" {
			return table.text("status.phase") + " (suspended)"
		}
		return table.text("status.phase")
	}},
	{title: "Mode", path: "status.write_mode"}, {title: "Formats", path: "spec.table_formats"},
	{title: "Rows", path: "status.progress.rows"}, {title: "Lag", path: "status.progress.lag"},
	{title: "Last commit", path: "status.progress.last_commit_at"},
}

// tables calls the Tableflow routes of one cluster.
type tables struct {
	*client
	scope document
}

func (c *client) tables() (tables, error) {
	cluster, err := c.cluster()
	return tables{c, cluster}, err
}

func (t tables) query() string {
	return query("environment", t.scope.text("environment"), "spec.kafka_cluster", t.scope.text("id"))
}

func (t tables) path(topic string) string {
	return tablesPath + "/" + url.PathEscape(topic) + t.query()
}

func (t tables) write(method, topic string, fields object) (reply, error) {
	spec := object{"environment": object{"id": t.scope.text("environment")}, "kafka_cluster": object{"id": t.scope.text("id")}}
	maps.Copy(spec, fields)
	if method == http.MethodPatch {
		return t.call(method, t.path(topic), object{"spec": spec})
	}
	if spec["display_name"] = topic; spec["storage"] == nil {
		spec["storage"] = object{"kind": "Managed"}
	}
	return t.call(method, tablesPath, object{"spec": spec})
}

func (t tables) print(table document) error {
	catalog := t.URL + "/iceberg/catalog/organizations/" + t.scope.text("organization") + "/environments/" + t.scope.text("environment")
	return t.printOne(table, slices.Concat(tableColumns, []column{
		{title: "Error", path: "status.error_message"},
		{title: "Warnings", value: func(table document) string { return joinTexts(table.list("status.warnings"), "message") }},
		{title: "Failing formats", path: "status.failing_table_formats"},
		{title: "Catalog syncs", path: "status.catalog_sync_statuses"},
		{title: "Files", path: "spec.storage.table_path"},
		{title: "Iceberg catalog", value: func(table document) string {
			if !strings.Contains(table.text("spec.table_formats"), "ICEBERG") {
				return ""
			}
			return catalog + " (namespace " + t.scope.text("id") + ")"
		}},
	})...)
}

type tableList struct{}

func (tableList) Run(c *client) error {
	t, err := c.tables()
	var all []document
	for token := ""; err == nil; {
		var page document
		if page, err = c.get(tablesPath + t.query() + "&page_size=100&page_token=" + url.QueryEscape(token)); err != nil {
			break
		}
		all = append(all, page.list("data")...)
		next, _ := url.Parse(page.text("metadata.next"))
		if token = next.Query().Get("page_token"); token == "" {
			return c.printList("tables", all, tableColumns...)
		}
	}
	return err
}

type tableGet struct {
	Topic string `arg:""`
}

func (g tableGet) Run(c *client) error {
	t, err := c.tables()
	if err != nil {
		return err
	}
	table, err := c.get(t.path(g.Topic))
	if err != nil {
		return err
	}
	return t.print(table)
}

// TableWrite is what the commands that change a table share.
type TableWrite struct {
	Topic string `arg:""`
	Waiting
}

func (w TableWrite) send(c *client, method string, spec object) error {
	t, err := c.tables()
	if err != nil {
		return err
	}
	answer, err := t.write(method, w.Topic, spec)
	if answer, err = w.finish(c, answer, err); err == nil && w.Wait {
		answer.document, err = w.awaitTable(c, t.path(w.Topic))
	}
	if err != nil {
		return err
	}
	return t.print(answer.document)
}

// TableSettings are the flags of a table's spec.
type TableSettings struct {
	Format []string          `help:"iceberg, delta or both."`
	Set    map[string]string `help:"A field of spec.config, such as error_handling.mode=SKIP. Repeatable." placeholder:"NAME=VALUE"`
}

func (s TableSettings) spec() object { return object{"table_formats": s.Format, "config": nest(s.Set)} }

// nest turns a.b=c into {"a": {"b": "c"}}. The API takes numbers as text, but not booleans.
func nest(settings map[string]string) object {
	root := object{}
	for name, text := range settings {
		parent, steps := root, strings.Split(name, ".")
		for _, step := range steps[:len(steps)-1] {
			child, isObject := parent[step].(object)
			if !isObject {
				child = object{}
			}
			parent[step], parent = child, child
		}
		last, word := steps[len(steps)-1], strings.ToLower(text)
		if parent[last] = text; word == "true" || word == "false" {
			parent[last] = word == "true"
		}
	}
	return root
}

type tableCreate struct {
	TableWrite
	TableSettings
	Storage map[string]string `help:"A field of spec.storage, such as kind=ByobAws. Repeatable. Default: Managed." placeholder:"NAME=VALUE"`
}

func (t tableCreate) Run(c *client) error {
	spec := t.spec()
	if len(t.Storage) > 0 {
		spec["storage"] = t.Storage
	}
	return t.send(c, http.MethodPost, spec)
}

type tableUpdate struct {
	TableWrite
	TableSettings
}

func (t tableUpdate) Run(c *client) error { return t.send(c, http.MethodPatch, t.spec()) }

type tablePause struct{ TableWrite }

func (t tablePause) Run(c *client) error {
	return t.send(c, http.MethodPatch, object{"suspended": true})
}

type tableResume struct {
	TableWrite
	SkipBadRecord bool `help:"Leave out the one record that stopped the table."`
}

func (t tableResume) Run(c *client) error {
	return t.send(c, http.MethodPatch, object{"suspended": false, "config": object{"skip_bad_record": t.SkipBadRecord}})
}

type tableWait struct {
	Topic string `arg:""`
	Patience
}

func (w tableWait) Run(c *client) error {
	t, err := c.tables()
	if err != nil {
		return err
	}
	table, err := w.awaitTable(c, t.path(w.Topic))
	if err != nil {
		return err
	}
	return t.print(table)
}

type tableDelete struct {
	TableWrite
	Purge bool `help:"Also erase its files."`
}

func (d tableDelete) Run(c *client) error {
	t, err := c.tables()
	if err != nil {
		return err
	}
	answer, err := c.call(http.MethodDelete, t.path(d.Topic)+"&purge="+flag(d.Purge), nil)
	if _, err := d.finish(c, answer, err); err != nil {
		return err
	}
	return c.done(object{"topic": d.Topic, "job": answer.job}, "Table %s deleted.", d.Topic)
}
