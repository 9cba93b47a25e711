package cli

import (
	"net/url"
	"strings"
)

type jobCommands struct {
	Connection
	List jobList `cmd:"" aliases:"ls" help:"List jobs, newest first."`
	Get  jobGet  `cmd:"" aliases:"describe" help:"Show a job."`
	Wait jobWait `cmd:"" help:"Wait for a job to end."`
}

var jobColumns = []column{
	{title: "ID", path: "id"}, {title: "Command", value: func(job document) string { return shortType(job.text("type")) }},
	{title: "Resource", path: "resource.name"}, {title: "State", path: "state"}, {title: "Attempts", path: "attempts"},
	{title: "By", path: "actor"}, {title: "Accepted", path: "created_at"}, {title: "Error", path: "error"},
}

func shortType(messageType string) string {
	return strings.TrimSuffix(strings.TrimPrefix(messageType, "tarn."), ".v1")
}

type jobList struct {
	Resource string `arg:"" optional:"" help:"Only this resource's."`
	State    string `help:"queued, running, retrying, succeeded, failed or superseded."`
	Kind     string `help:"A kind of resource, such as topic or table."`
	Limit    int    `default:"20" help:"The most to show; 0 is all."`
}

func (j jobList) Run(c *client) error {
	var cluster document
	if c.Cluster != "" {
		var err error
		if cluster, err = c.cluster(); err != nil {
			return err
		}
	}
	jobs, err := c.pages("/tarn/v1/jobs"+query("name", j.Resource, "state", strings.ToLower(j.State), "kind", j.Kind, "cluster", cluster.text("id")), j.Limit)
	if err != nil {
		return err
	}
	return c.printList("jobs", jobs, jobColumns...)
}

type jobGet struct {
	ID string `arg:""`
}

func (j jobGet) Run(c *client) error {
	return c.show("/tarn/v1/jobs/"+url.PathEscape(j.ID), append(jobColumns,
		column{title: "Earlier errors", value: func(job document) string { return joinTexts(job.list("failed_attempts"), "error") }})...)
}

type jobWait struct {
	ID string `arg:""`
	Patience
}

func (j jobWait) Run(c *client) error {
	job, err := j.awaitJob(c, j.ID)
	if err != nil {
		return err
	}
	return c.printOne(job, jobColumns...)
}
