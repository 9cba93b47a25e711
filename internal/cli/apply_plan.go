package cli

import (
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

func (t topicEntry) plan(c *client) (step, error) {
	c = c.on(t.Cluster)
	s := step{Kind: "topic", Name: t.Name, place: c.Cluster}
	current, lookUp := c.get(c.topicPath(t.Name, false))
	if current.text("state") == "missing" {
		current, lookUp = document{}, fail(exitNotFound, "the topic has been deleted")
	}
	s.compare("partitions", current.at("partition_count").value, valueOf(t.Partitions), identical)
	s.compare("replication_factor", current.at("replication_factor").value, valueOf(t.ReplicationFactor), identical)
	for _, name := range slices.Sorted(maps.Keys(t.Configs)) {
		wanted, _ := valueOf(t.Configs[name]).(string)
		s.compare("configs."+name, current.fields("custom_configs")[name], wanted, identical)
	}
	s, err := s.decide(lookUp)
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

func (e catalogEntry) plan(c *client) (step, error) {
	c = c.on(e.Cluster)
	s := step{Kind: "entry", Name: e.Topic, place: c.Cluster, run: func() (reply, error) { return e.write(c) }}
	if err := e.check(); err != nil {
		return s, err
	}
	if !e.topicInFile {
		if _, err := c.get(c.topicPath(e.Topic, false)); err != nil {
			return s, err
		}
	}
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

func (e tableEntry) plan(c *client) (step, error) {
	c = c.on(e.Cluster)
	s := step{Kind: "table", Name: e.Topic, place: c.Cluster}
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

func (v viewEntry) plan(c *client) (step, error) {
	c = c.on(v.Cluster)
	s := step{Kind: "view", Name: v.Name, place: v.vcluster(), run: func() (reply, error) { return v.put(c, false) }}
	// The server's dry run needs the source, which this file may be about to make.
	if _, err := viewsql.Compile(v.SQL); err != nil {
		return s, fail(exitInvalid, "%v", err)
	}
	current, lookUp := v.find(c)
	wanted := document{v.spec(c.Cluster)}
	for _, field := range [][2]string{
		{"sql", "transformation.statement"}, {"on_error", "onError.type"}, {"cluster", "physicalCluster"}, {"registry", "schemaRegistryConnectionName"},
	} {
		s.compare(field[0], current.text("spec."+field[1]), wanted.text(field[1]), identical)
	}
	return s.decide(lookUp)
}
