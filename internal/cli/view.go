package cli

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"
)

const viewsPath = "/gateway/v2/topic-view"

type viewCommands struct {
	Connection
	List   viewList   `cmd:"" aliases:"ls" help:"List views."`
	Get    viewGet    `cmd:"" aliases:"describe" help:"Show a view."`
	Create viewCreate `cmd:"" aliases:"update,put" help:"Create a view, or replace it."`
	Delete viewDelete `cmd:"" aliases:"rm" help:"Delete a view."`
}

var viewColumns = []column{
	{title: "Name", path: "metadata.name"}, {title: "Virtual cluster", path: "metadata.vCluster"},
	{title: "On error", path: "spec.onError.type"}, {title: "Registry", path: "spec.schemaRegistryConnectionName"},
	{title: "SQL", path: "spec.transformation.statement"},
}

// ViewName is a view in its virtual cluster.
type ViewName struct {
	Name     string `arg:"" yaml:"name"`
	VCluster string `name:"vcluster" yaml:"vcluster" help:"The virtual cluster. Default: passthrough."`
}

func (n ViewName) vcluster() string { return cmp.Or(n.VCluster, "passthrough") }

func (n ViewName) find(c *client) (document, error) {
	views, err := c.get(viewsPath + query("name", n.Name, "vcluster", n.vcluster()))
	if err == nil && len(views.list("")) == 0 {
		err = fail(exitNotFound, "view %q not found in virtual cluster %s", n.Name, n.vcluster())
	}
	return views.at("0"), err
}

// ViewDefinition is a view, from flags or from a file.
type ViewDefinition struct {
	ViewName `yaml:",inline"`
	SQL      string `arg:"" name:"sql" yaml:"sql" help:"SELECT ... FROM topic WHERE ..."`
	OnError  string `yaml:"on_error" help:"DROP (the default) or FAIL_FETCH."`
	Registry string `yaml:"registry" help:"The schema registry connection. Default: the cluster's."`
}

// withRegistry fills in the cluster's registry: without one, a view of Avro or Protobuf drops every record.
func (v ViewDefinition) withRegistry(c *client) (ViewDefinition, error) {
	cluster, err := c.cluster()
	v.Registry = cmp.Or(v.Registry, cluster.text("registry"))
	return v, err
}

func (v ViewDefinition) spec(cluster string) object {
	return object{
		"transformation": object{"type": "sql", "statement": v.SQL}, "onError": object{"type": strings.ToUpper(cmp.Or(v.OnError, "DROP"))},
		"physicalCluster": cluster, "schemaRegistryConnectionName": v.Registry,
	}
}

func (v ViewDefinition) put(c *client, dryRun bool) (reply, error) {
	return c.call(http.MethodPut, viewsPath+query("dryMode", flag(dryRun)), object{
		"kind": "TopicView", "apiVersion": "gateway/v2", "metadata": object{"name": v.Name, "vCluster": v.vcluster()}, "spec": v.spec(c.Cluster),
	})
}

type viewList struct {
	VCluster string `name:"vcluster" help:"Only this virtual cluster's."`
}

func (v viewList) Run(c *client) error {
	views, err := c.get(viewsPath + query("vcluster", v.VCluster))
	if err != nil {
		return err
	}
	return c.printList("views", views.list(""), viewColumns...)
}

type viewGet struct{ ViewName }

func (v viewGet) Run(c *client) error {
	view, err := v.find(c)
	if err != nil {
		return err
	}
	return c.printOne(view, viewColumns...)
}

type viewCreate struct {
	ViewDefinition
	DryRun bool `help:"Check it, and change nothing."`
	Waiting
}

func (v viewCreate) Run(c *client) error {
	view, err := v.withRegistry(c)
	if err != nil {
		return err
	}
	answer, err := view.put(c, v.DryRun)
	if answer, err = v.finish(c, answer, err); err != nil {
		return err
	}
	result := strings.ToLower(strings.Replace(answer.text("upsertResult"), "NotChanged", "unchanged", 1))
	if v.DryRun {
		result = "would be " + result
	}
	return c.done(answer, "View %s %s.", v.Name, result)
}

type viewDelete struct {
	ViewName
	Waiting
}

func (v viewDelete) Run(c *client) error {
	answer, err := c.call(http.MethodDelete, viewsPath+"/"+url.PathEscape(v.Name)+query("vcluster", v.vcluster()), nil)
	if _, err := v.finish(c, answer, err); err != nil {
		return err
	}
	return c.done(object{"name": v.Name, "job": answer.job}, "View %s deleted.", v.Name)
}
