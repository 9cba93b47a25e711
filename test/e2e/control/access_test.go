package control_test

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/tarntest"
)

var pathParameter = regexp.MustCompile(`/[:*](\w+)`)

// fill gives a route's parameters values that name this topic on the default cluster.
func fill(route api.Route, topic string) string {
	values := map[string]string{
		"cluster_id": tarntest.Cluster, "namespace": tarntest.Cluster, "organization": "local", "environment": "env-local", "fqn": "main." + topic,
	}
	path := pathParameter.ReplaceAllStringFunc(route.Path, func(parameter string) string {
		if value, special := values[parameter[2:]]; special {
			return "/" + value
		}
		return "/" + topic
	})
	return strings.ReplaceAll(path, `\:`, ":") + tarntest.Scope
}

func allRoutes(tarn *tarntest.Tarn) (routes []api.Route) {
	for _, dialect := range tarn.Instance.API.Dialects {
		routes = append(routes, dialect.Routes...)
	}
	return routes
}

func matchesAny(text string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return regexp.MustCompile(pattern).MatchString(text) })
}

// The expectations here are written apart from the routes' own declarations, so that a new route has to meet them.
func TestEveryRouteChecksTheKey(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	reader, writer := tarn.NewKey(object{"role": "reader"}), tarn.NewKey(object{"role": "writer"})
	limitedAdmin := tarn.NewKey(object{"role": "admin", "topic_prefixes": []string{"x"}})
	for _, route := range allRoutes(tarn) {
		name, path := route.Method+" "+route.Path, fill(route, "x")
		public := matchesAny(name, `^GET /(healthz|readyz)$`, `^POST /auth/access-token$`, `/oauth/tokens$`, `^GET /(ui\b.*)?$`)
		if public != (route.Need == api.Public) {
			t.Errorf("%s: public is %v", name, !public)
		}
		if public {
			continue
		}
		for _, key := range []string{"", "admin:wrong", "nobody:test-secret", "not-a-token"} {
			if reply := tarn.As(key).Do(route.Method, path, nil).Want(401); reply.Header.Get("WWW-Authenticate") == "" {
				t.Errorf("%s: the 401 has no WWW-Authenticate", name)
			}
		}
		reads := matchesAny(name, `^(GET|HEAD) `, `/search$`, `/table_metrics$`, `/preview$`, `^POST /iceberg/.*/metrics$`)
		if !reads {
			reader.Do(route.Method, path, nil).Want(403)
		}
		if matchesAny(name, `/api-keys`, `/service-account`, `/gateway/v2/token`, ` /pim/`, `^(POST|PATCH|DELETE) .*/catalog-integrations`) {
			writer.Do(route.Method, path, nil).Want(403)
			limitedAdmin.Do(route.Method, path, nil).Want(403)
		}
	}
}

func TestNoRouteShowsOrChangesATopicBeyondTheKeysLimits(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	for _, topic := range []string{"team.orders", "payroll"} {
		tarn.CreateTopic(topic, nil)
		tarn.CreateTable(topic, nil).Want(202)
		tarn.Await(tarntest.TablePath(topic), "status.phase", "RUNNING")
	}
	team := tarn.NewKey(object{"role": "admin", "topic_prefixes": []string{"team."}})
	shown := 0
	for _, route := range allRoutes(tarn) {
		if route.Need == api.Public {
			continue
		}
		if route.Method == http.MethodGet {
			reply := team.Get(fill(route, "team.orders") + "&q=payroll+orders")
			if bytes.Contains(reply.Body, []byte("team.orders")) && reply.Status == 200 {
				shown++
			}
			if bytes.Contains(reply.Body, []byte("payroll")) && reply.Status == 200 && !bytes.Contains(reply.Body, []byte("q=payroll")) {
				t.Errorf("GET %s shows payroll: %.500s", route.Path, reply.Body)
			}
		}
		if path := fill(route, "payroll"); strings.Contains(path, "payroll") {
			body := tarntest.TableBody(object{"suspended": true})
			body["payload"], body["partitions_count"] = object{"partition_count": 2}, 2
			if reply := team.Do(route.Method, path, body); reply.Status < 400 || reply.Status >= 500 {
				t.Errorf("%s %s answers %d: %s", route.Method, path, reply.Status, reply.Body)
			}
		}
	}
	if shown < 8 {
		t.Errorf("only %d routes showed the key's own topic", shown)
	}
	team.Do("POST", "/topics", object{"topic_name": "payroll"}).Want(403)
	team.CreateTable("absent", nil).Want(403)
	team.PatchTable("team.orders", object{"config": object{"error_handling": object{"mode": "LOG", "target": "payroll"}}}).Want(403)
	team.Get("/tarn/v1/jobs/" + tarn.Get("/tarn/v1/jobs?name=payroll").Text("data.0.id")).Want(404)
	tarn.Get(tarntest.TablePath("payroll")).Want(200).Has("spec.suspended", false)
}

func TestKeysAreMadeRevokedAndExpire(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	other := tarn.StartAPI()
	made := tarn.Do("POST", "/tarn/v1/api-keys", object{"name": "ci", "role": "Writer"}).Want(201).Has("role", "writer")
	id, secret := made.Text("id"), made.Text("secret")
	other.As(id+":"+secret).Get("/tarn/v1/me").Want(200).Has("name", "ci").Has("secret", nil)
	token := tarn.Do("POST", "/auth/access-token", object{"client_id": id, "secret": secret}).Want(200).Text("accessToken")
	tarn.Get("/tarn/v1/api-keys?page_size=1").Has("data.#", 1).Has("data.0.secret", nil).Has("next_page_token", "admin")
	tarn.AwaitJob(tarn.Do("DELETE", "/tarn/v1/api-keys/"+id, nil).Want(204)).Has("state", "succeeded")
	other.As(id + ":" + secret).Get("/tarn/v1/me").Want(401)
	other.As(token).Get("/tags").Want(401)
	tarn.Get("/tarn/v1/api-keys/" + id).Want(404)

	core := tarn.Instance.Core
	last := must(core.Log.LastSequence(t.Context()))
	for message, err := range core.Log.Replay(t.Context(), 0) {
		stored := string(must(message, err).JSON)
		if strings.Contains(stored, secret) || !message.IsCommand() && strings.Contains(stored, domain.HashSecret(id, secret)) {
			t.Errorf("the log gives the secret away: %s", stored)
		}
		if message.Sequence == last {
			break
		}
	}

	for field, body := range map[string]object{
		"role":           {"role": "root"},
		"expires_at":     {"role": "reader", "expires_at": "2001-01-01T00:00:00Z"},
		"clusters":       {"role": "reader", "clusters": []string{"absent"}},
		"topic_prefixes": {"role": "reader", "topic_prefixes": []string{"orders*"}},
	} {
		tarn.Do("POST", "/tarn/v1/api-keys", body).Want(422).Has("error.field", field)
	}
	tarn.Do("POST", "/tarn/v1/api-keys", object{"role": "reader", "topic_prefix": "a"}).Want(422).Mentions("topic_prefix")

	brief := tarn.NewKey(object{"role": "reader", "expires_at": time.Now().Add(5 * time.Second).Format(time.RFC3339)})
	brief.Await("/tarn/v1/me", "error.code", "unauthorized")
}

func TestRevokedAdminKeyStaysRevokedAfterARestart(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.Do("DELETE", "/tarn/v1/api-keys/admin", nil).Want(204)
	tarn.Restart()
	tarn.Get("/tarn/v1/me").Want(401)
	tarn.Flags.AdminKey = "admin:another"
	tarn.Restart()
	tarn.As("admin:another").Get("/tarn/v1/me").Want(200)
}

func TestLimits(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.Do("POST", "/topics", strings.Repeat(" ", api.MaxBodyBytes+1)).Want(413)
	tarn.Do("POST", tarntest.TablesPath, strings.Repeat("[", 100_000)).Want(400).Mentions("64 levels")
	tarn.Do("POST", "/topics", "\xff\xfe{\x00}\x00").Want(400).Mentions("UTF-8")
	tarn.Do("POST", "/topics", object{"topic_name": "a", "note": `\"` + strings.Repeat("[", 100)}).Want(201)
	tarn.With("Sec-Fetch-Site", "cross-site").Do("POST", "/topics", object{"topic_name": "b"}).Want(403)
	tarn.Get("/tableflow/v1/absent").Want(404).Has("errors.0.status", "404")
	tarn.Do("PATCH", "/topics", nil).Want(405)
}

func TestRateLimitIsPerKey(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{Flags: []string{"--rate-limit", "2"}})
	busy, quiet := tarn.NewKey(object{"role": "reader"}), tarn.NewKey(object{"role": "reader"})
	tarntest.Eventually(t, func() error {
		if reply := busy.Get("/tarn/v1/me"); reply.Status != 429 || reply.Header.Get("Retry-After") != "1" {
			return fmt.Errorf("status %d with %v", reply.Status, reply.Header)
		}
		return nil
	})
	if limit := quiet.Get("/tarn/v1/me").Want(200).Header.Get("X-RateLimit-Limit"); limit != "2" {
		t.Errorf("X-RateLimit-Limit is %q", limit)
	}
}
