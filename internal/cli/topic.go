package cli

import (
	"net/http"
	"net/url"
	"strconv"
)

type topicCommands struct {
	Connection
	List   topicList   `cmd:"" aliases:"ls" help:"List topics."`
	Get    topicGet    `cmd:"" aliases:"describe" help:"Show a topic."`
	Create topicCreate `cmd:"" help:"Create a topic."`
	Update topicUpdate `cmd:"" help:"Add partitions to a topic, or change its settings."`
	Delete topicDelete `cmd:"" aliases:"rm" help:"Delete a topic and its records."`
}

var topicColumns = []column{
	{title: "Name", path: "name"}, {title: "State", path: "state"}, {title: "Partitions", path: "partition_count"},
	{title: "Replicas", path: "replication_factor"}, {title: "Format", path: "serialization.value_format"},
	{title: "Managed", path: "managed"}, {title: "Drift", path: "drift"},
}

func (c *client) topicPath(name string, dryRun bool) string {
	path := "/topics"
	if name != "" {
		path += "/" + url.PathEscape(name)
	}
	return path + query("cluster", c.Cluster, "dry_run", flag(dryRun))
}

// topic describes a topic, with every setting in force.
func (c *client) topic(name string) (document, error) {
	// The list has the path of a topic of this name.
	if name != "details" {
		return c.get(c.topicPath(name, false) + "&detailed=true")
	}
	page, err := c.get(c.topicPath(name, false) + "&topic_id=" + name)
	if err == nil && len(page.list("result")) == 0 {
		err = fail(exitNotFound, "topic %q not found", name)
	}
	return page.at("result.0"), err
}

type topicList struct {
	Search string `arg:"" optional:"" help:"Part of a name."`
}

func (t topicList) Run(c *client) error {
	var topics []document
	for number, more := 1, true; more; number++ {
		page, err := c.get("/topics/details" + query("cluster", c.Cluster, "partial_name", t.Search, "page_size", "100", "page", strconv.Itoa(number)))
		if err != nil {
			return err
		}
		topics, more = append(topics, page.list("result")...), page.text("has_next") == "true"
	}
	return c.printList("topics", topics, topicColumns...)
}

type topicGet struct {
	Name string `arg:""`
}

func (t topicGet) Run(c *client) error {
	topic, err := c.topic(t.Name)
	if err != nil {
		return err
	}
	return c.printOne(topic, append(topicColumns, column{title: "Settings", path: "custom_configs"})...)
}

// TopicWrite is what the commands that change a topic share.
type TopicWrite struct {
	Name   string `arg:""`
	DryRun bool   `help:"Have the broker check it, and change nothing."`
	Waiting
}

func (t TopicWrite) send(c *client, method, path string, body any, verb string) error {
	answer, err := c.call(method, path, body)
	if answer, err = t.finish(c, answer, err); err != nil {
		return err
	}
	for _, warning := range answer.list("warnings") {
		c.note("warning: %s", warning.text("message"))
	}
	switch {
	case t.DryRun:
		return c.done(answer, "Topic %s would be %s.", t.Name, verb)
	case answer.status == http.StatusAccepted && !t.Wait:
		return c.done(answer, "Topic %s is being %s, by job %s.", t.Name, verb, answer.job)
	case answer.status == http.StatusAccepted:
		return c.done(object{"id": t.Name, "job": answer.job}, "Topic %s %s.", t.Name, verb)
	default:
		return c.done(answer, "Topic %s %s.", t.Name, verb)
	}
}

type topicCreate struct {
	TopicWrite
	Partitions        int               `default:"1"`
	ReplicationFactor *int              `help:"Default: the cluster's."`
	Set               map[string]string `help:"A Kafka setting, such as cleanup.policy=compact. Repeatable." placeholder:"NAME=VALUE"`
}

func (t topicCreate) Run(c *client) error {
	body := object{"topic_name": t.Name, "num_partitions": t.Partitions, "replication_factor": t.ReplicationFactor, "custom_configs": t.Set}
	return t.send(c, http.MethodPost, c.topicPath("", t.DryRun), body, "created")
}

type topicUpdate struct {
	TopicWrite
	Partitions *int              `help:"The new total."`
	Set        map[string]string `help:"A Kafka setting. Repeatable." placeholder:"NAME=VALUE"`
	Unset      []string          `help:"A setting that goes back to its default." placeholder:"NAME"`
}

func (t topicUpdate) Run(c *client) error {
	// The API's PUT would make a topic out of a mistyped name.
	if _, err := c.topic(t.Name); err != nil {
		return err
	}
	configs := object{}
	for name, value := range t.Set {
		configs[name] = value
	}
	for _, name := range t.Unset {
		configs[name] = nil
	}
	body := object{"payload": object{"partition_count": t.Partitions, "custom_configs": configs}}
	return t.send(c, http.MethodPut, c.topicPath(t.Name, t.DryRun), body, "updated")
}

type topicDelete struct{ TopicWrite }

func (t topicDelete) Run(c *client) error {
	return t.send(c, http.MethodDelete, c.topicPath(t.Name, t.DryRun), nil, "deleted")
}
