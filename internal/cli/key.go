package cli

import (
	"net/http"
	"net/url"
	"time"
)

const keysPath = "/tarn/v1/api-keys"

type keyCommands struct {
	Connection
	List   keyList   `cmd:"" aliases:"ls" help:"List API keys."`
	Get    keyGet    `cmd:"" aliases:"describe" help:"Show an API key, or your own."`
	Create keyCreate `cmd:"" help:"Make an API key, limited to --cluster if that is given."`
	Revoke keyRevoke `cmd:"" aliases:"delete,rm" help:"Revoke an API key."`
}

var keyColumns = []column{
	{title: "ID", path: "id"}, {title: "Name", path: "name"}, {title: "Role", path: "role"}, {title: "Clusters", path: "clusters"},
	{title: "Topic prefixes", path: "topic_prefixes"}, {title: "Expires", path: "expires_at"},
}

type keyList struct{}

func (keyList) Run(c *client) error {
	keys, err := c.pages(keysPath+"?", 0)
	if err != nil {
		return err
	}
	return c.printList("keys", keys, keyColumns...)
}

type keyGet struct {
	ID string `arg:"" optional:""`
}

func (k keyGet) Run(c *client) error {
	if k.ID == "" {
		return c.show("/tarn/v1/me", keyColumns...)
	}
	return c.show(keysPath+"/"+url.PathEscape(k.ID), keyColumns...)
}

type keyCreate struct {
	Name      string        `arg:"" optional:"" help:"What the key is for."`
	Role      string        `default:"reader" enum:"reader,writer,admin" help:"reader, writer or admin."`
	Prefix    []string      `help:"Limit it to topics that start with this. Repeatable."`
	ExpiresIn time.Duration `help:"How long it lasts, such as 720h. Default: for ever."`
}

func (k keyCreate) Run(c *client) error {
	body := object{"name": k.Name, "role": k.Role, "topic_prefixes": k.Prefix}
	if c.Cluster != "" {
		body["clusters"] = []string{c.Cluster}
	}
	if k.ExpiresIn != 0 {
		body["expires_at"] = time.Now().Add(k.ExpiresIn).Format(time.RFC3339)
	}
	key, err := c.call(http.MethodPost, keysPath, body)
	if err != nil {
		return err
	}
	c.note("The secret is shown only now.")
	return c.done(key, "%s:%s", key.text("id"), key.text("secret"))
}

type keyRevoke struct {
	ID string `arg:""`
}

func (k keyRevoke) Run(c *client) error {
	answer, err := c.call(http.MethodDelete, keysPath+"/"+url.PathEscape(k.ID), nil)
	if err != nil {
		return err
	}
	return c.done(object{"id": k.ID, "job": answer.job}, "Key %s revoked.", k.ID)
}
