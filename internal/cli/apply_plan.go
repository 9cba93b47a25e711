package cli

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"tarn/internal/viewsql"
)

func valueOf[T any](pointer *T) any {
	if pointer == nil {
		return nil
	}
	return *pointer
}

func sortedList(items []string) string {
	return strings.Join(slices.Sorted(slices.Values(items)), ", ")
}

// begin starts the step of a resource on a cluster, which the file may name in several ways.
func begin(c *client, kind, name string) (step, error) {
	cluster, err := c.cluster()
	return step{Kind: kind, Name: name, place: cluster.text("id")}, err
}

// beginOnTopic is begin for what needs its topic: one that exists, or that an earlier step makes.
func beginOnTopic(c *client, kind, topic string, earlier []step) (step, error) {
	s, err := begin(c, kind, topic)
	if err == nil && !changes(earlier, "topic", s.place, topic) {
		_, err = c.topic(topic)
	}
	return s, err
}

func (t topicEntry) plan(c *client, _ []step) (step, error) {
	c = c.on(t.Cluster)
	s, err := begin(c, "topic", t.Name)
	if err != nil {
		return s, err
	}
	current, lookUp := c.topic(t.Name)
	if current.text("state") == "missing" {
		current, lookUp = document{}, fail(exitNotFound, "the topic has been deleted")
	}
	s.compare("partitions", current.at("partition_count").value, valueOf(t.Partitions), identical)
	s.compare("replication_factor", current.at("replication_factor").value, valueOf(t.ReplicationFactor), identical)
	for _, name := range slices.Sorted(maps.Keys(t.Configs)) {
		wanted, _ := valueOf(t.Configs[name]).(string)
		s.compare("configs."+name, current.fields("custom_configs")[name], wanted, identical)
	}
	s, err = s.decide(lookUp)
	if err != nil || s.Action == "unchanged" {
		return s, err
	}
	method, name, body := http.MethodPut, t.Name, object{"payload": object{"partition_count": t.Partitions, "custom_configs": t.Configs}}
	if s.Action == "create" {
		method, name, body = http.MethodPost, "", object{"topic_name": t.Name, "replication_factor": t.ReplicationFactor, "custom_configs": t.Configs}
		if t.Partitions != nil {
			body["num_partitions"] = t.Partitions
		}
	} else if t.ReplicationFactor != nil && int64(*t.ReplicationFactor) != current.number("replication_factor") {
		return s, fail(exitInvalid, "it has %s replicas, and Tarn does not change that", current.text("replication_factor"))
	}
	s.run = func() (reply, error) { return c.call(method, c.topicPath(name, false), body) }
	_, err = c.call(method, c.topicPath(name, true), body)
	return s, err
}

func (e catalogEntry) plan(c *client, earlier []step) (step, error) {
	c = c.on(e.Cluster)
	s, err := beginOnTopic(c, "entry", e.Topic, earlier)
	if err := cmp.Or(e.check(), err); err != nil {
		return s, err
	}
	s.run = func() (reply, error) { return e.write(c) }
	path, _, err := c.entryPath(e.Topic)
	if err != nil {
		return s, err
	}
	current, lookUp := c.get(path)
	fields := e.fields()
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		s.compare(name, current.at(name).value, fields[name], func(have, want string) bool {
			return have == want || want == e.SchemaType && strings.EqualFold(have, want)
		})
	}
	if e.Tags != nil {
		s.compare("tags", sortedList(strings.Split(joinTexts(current.list("tags"), "tagFQN"), ", ")), sortedList(e.Tags), identical)
	}
	return s.decide(lookUp)
}

// sameSetting allows for the API writing an enum in capitals, a time in UTC, and leaving out a 0.
func sameSetting(current, wanted string) bool {
	if at, err := time.Parse(time.RFC3339, wanted); err == nil {
		wanted = at.UTC().Format(time.RFC3339Nano)
	}
	return current == wanted || current == strings.ToUpper(wanted) || current == "" && wanted == "0"
}

// pinsLatest reports whether a table has pinned the schema that its topic's entry has now.
func pinsLatest(c *client, topic, pinned string) bool {
	path, _, err := c.entryPath(topic)
	if err != nil {
		return false
	}
	entry, err := c.get(path)
	return err == nil && entry.text("version") == pinned
}

func (e tableEntry) plan(c *client, earlier []step) (step, error) {
	c = c.on(e.Cluster)
	s, err := beginOnTopic(c, "table", e.Topic, earlier)
	if err != nil {
		return s, err
	}
	t, err := c.tables()
	if err != nil {
		return s, err
	}
	current, lookUp := c.get(t.path(e.Topic))
	if e.Formats != nil {
		s.compare("formats", sortedList(strings.Split(current.text("spec.table_formats"), ", ")), strings.ToUpper(sortedList(e.Formats)), identical)
	}
	s.compare("suspended", current.at("spec.suspended").value, valueOf(e.Suspended), identical)
	s.compare("storage", current.at("spec.storage").value, e.Storage.value, identical)
	config := object{"write_mode": current.text("status.write_mode")}
	maps.Copy(config, current.fields("spec.config"))
	if (document{e.Config.value}).text("schema_version") == "latest" && !changes(earlier, "entry", s.place, e.Topic) &&
		pinsLatest(c, e.Topic, current.text("spec.config.schema_version")) {
		config["schema_version"] = "latest"
	}
	s.compare("config", config, e.Config.value, sameSetting)
	method := http.MethodPatch
	if isNotFound(lookUp) {
		method = http.MethodPost
	}
	spec := object{"table_formats": e.Formats, "suspended": e.Suspended, "storage": e.Storage.value, "config": e.Config.value}
	s.run = func() (reply, error) { return t.write(method, e.Topic, spec) }
	s.settle = func(patience Patience) error {
		_, err := patience.awaitTable(c, t.path(e.Topic))
		return err
	}
	return s.decide(lookUp)
}

func (v viewEntry) plan(c *client, _ []step) (step, error) {
	s := step{Kind: "view", Name: v.Name, place: v.vcluster()}
	// The server's dry run needs the source, which this file may be about to make.
	if _, err := viewsql.Compile(v.SQL); err != nil {
		return s, fail(exitInvalid, "%v", err)
	}
	current, lookUp := v.find(c)
	// A put replaces the whole view, so what the file leaves out is sent as it is now.
	c = c.on(cmp.Or(v.Cluster, c.Cluster, current.text("spec.physicalCluster")))
	view := v.ViewDefinition
	view.OnError = cmp.Or(view.OnError, current.text("spec.onError.type"))
	view.Registry = cmp.Or(view.Registry, current.text("spec.schemaRegistryConnectionName"))
	if isNotFound(lookUp) {
		var err error
		if view, err = view.withRegistry(c); err != nil {
			return s, err
		}
	}
	s.run = func() (reply, error) { return view.put(c, false) }
	wanted := document{view.spec(c.Cluster)}
	for _, field := range [][2]string{
		{"sql", "transformation.statement"}, {"on_error", "onError.type"}, {"cluster", "physicalCluster"}, {"registry", "schemaRegistryConnectionName"},
	} {
		s.compare(field[0], current.text("spec."+field[1]), wanted.text(field[1]), identical)
	}
	return s.decide(lookUp)
}
