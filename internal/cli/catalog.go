package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"tarn/domain"
)

const entriesPath = "/api/v1/topics"

type catalogCommands struct {
	Connection
	List   catalogList   `cmd:"" aliases:"ls" help:"List a cluster's catalog entries."`
	Search catalogSearch `cmd:"" help:"Find entries by words in names, descriptions, tags and fields."`
	Get    catalogGet    `cmd:"" aliases:"describe" help:"Show a topic's entry."`
	Update catalogUpdate `cmd:"" aliases:"set" help:"Describe a topic."`
}

var entryColumns = []column{
	{title: "Topic", path: "name"}, {title: "Version", path: "version"}, {title: "Schema", path: "messageSchema.schemaType"},
	{title: "Tags", value: func(entry document) string { return joinTexts(entry.list("tags"), "tagFQN") }},
	{title: "Description", path: "description"},
}

// service names the cluster's messaging service. One that is not made yet will take the cluster's name.
func (c *client) service() (string, error) {
	cluster, err := c.cluster()
	return cmp.Or(cluster.text("messaging_service"), cluster.text("name")), err
}

// entryPath names a topic's entry in that service.
func (c *client) entryPath(topic string) (path, service string, err error) {
	service, err = c.service()
	return entriesPath + "/name/" + url.PathEscape(domain.QuoteName(service)+"."+domain.QuoteName(topic)) + "?fields=*", service, err
}

type catalogList struct{}

func (catalogList) Run(c *client) error {
	service, err := c.service()
	var entries []document
	for after := ""; err == nil; {
		var page document
		if page, err = c.get(entriesPath + query("service", service, "fields", "tags", "limit", "1000", "after", after)); err != nil {
			break
		}
		if entries, after = append(entries, page.list("data")...), page.text("paging.after"); after == "" {
			return c.printList("entries", entries, entryColumns...)
		}
	}
	return err
}

type catalogSearch struct {
	Words []string `arg:""`
	Limit int      `default:"50" help:"The most to show; 0 is all."`
}

func (s catalogSearch) Run(c *client) error {
	hits, err := c.pages("/tarn/v1/search"+query("q", strings.Join(s.Words, " "), "cluster", c.Cluster), s.Limit)
	if err != nil {
		return err
	}
	return c.printList("matches", hits, column{title: "Topic", path: "name"}, column{title: "Service", path: "service"},
		column{title: "Matched", path: "matched"}, column{title: "Description", path: "description"})
}

type catalogGet struct {
	Topic string `arg:""`
}

func (g catalogGet) Run(c *client) error {
	path, _, err := c.entryPath(g.Topic)
	if err != nil {
		return err
	}
	return c.show(path, append(entryColumns,
		column{title: "Owners", value: func(entry document) string { return joinTexts(entry.list("owners"), "name") }},
		column{title: "Fields", value: func(entry document) string {
			return joinTexts(entry.list("messageSchema.schemaFields.0.children"), "name")
		}},
	)...)
}

// EntryDefinition is what people write of a topic, from flags or from a file. What is nil stays as it is.
type EntryDefinition struct {
	Topic       string   `arg:"" yaml:"topic"`
	Description *string  `yaml:"description" help:"Markdown."`
	DisplayName *string  `yaml:"display_name"`
	Tags        []string `name:"tag" yaml:"tags" help:"A tag, as Classification.Name. Repeatable; replaces those there."`
	SchemaType  string   `yaml:"schema_type" help:"Avro, Protobuf or JSON."`
	SchemaText  string   `kong:"-" yaml:"schema_text"`
}

func (e EntryDefinition) fields() object {
	fields := object{}
	if e.Description != nil {
		fields["description"] = *e.Description
	}
	if e.DisplayName != nil {
		fields["displayName"] = *e.DisplayName
	}
	if e.SchemaText+e.SchemaType != "" {
		fields["messageSchema"] = object{"schemaType": e.SchemaType, "schemaText": e.SchemaText}
	}
	return fields
}

func (e EntryDefinition) check() error {
	if (e.SchemaText == "") != (e.SchemaType == "") {
		return fail(exitInvalid, "give a schema together with its type")
	}
	for _, tag := range e.Tags {
		if !strings.Contains(tag, ".") {
			return fail(exitInvalid, "tag %q needs its classification, as in PII.Sensitive", tag)
		}
	}
	return nil
}

// write makes the entry if it is missing, and sets what is given.
func (e EntryDefinition) write(c *client) (reply, error) {
	path, service, err := c.entryPath(e.Topic)
	if err != nil {
		return reply{}, err
	}
	if _, err = c.get(path); isNotFound(err) {
		_, err = c.call(http.MethodPut, entriesPath, object{"name": e.Topic, "service": service})
	}
	if err != nil {
		return reply{}, err
	}
	fields, labels := e.fields(), []object{}
	for _, tag := range e.Tags {
		labels = append(labels, object{"tagFQN": tag})
	}
	if e.Tags != nil {
		fields["tags"] = labels
	}
	patch := []object{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		patch = append(patch, object{"op": "add", "path": "/" + name, "value": fields[name]})
	}
	return c.call(http.MethodPatch, path, patch)
}

type catalogUpdate struct {
	EntryDefinition
	SchemaFile string `help:"A schema for records that carry no registry id." placeholder:"FILE"`
}

func (u catalogUpdate) Run(c *client) error {
	if u.SchemaFile != "" {
		text, err := os.ReadFile(u.SchemaFile)
		if err != nil {
			return fail(exitInvalid, "--schema-file: %v", err)
		}
		u.SchemaText = strings.TrimPrefix(string(text), "\uFEFF")
	}
	if err := u.check(); err != nil {
		return err
	}
	if _, err := c.topic(u.Topic); err != nil {
		return fmt.Errorf("describe a topic: %w", err)
	}
	answer, err := u.write(c)
	if err != nil {
		return err
	}
	if u.SchemaText != "" && len(answer.list("messageSchema.schemaFields")) == 0 {
		c.note("warning: the schema is stored, but Tarn finds no %s fields in it", answer.text("messageSchema.schemaType"))
	}
	return c.printOne(answer.document, entryColumns...)
}
