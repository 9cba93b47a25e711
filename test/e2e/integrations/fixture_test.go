package integrations_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/lake/head"
	"tarn/internal/tarntest"
)

type object = tarntest.Object

const (
	providersPath = "/pim/v2/integrations"
	catalogsPath  = "/tableflow/v1/catalog-integrations"
	inEnvironment = "?environment=env-local"
	syncStatus    = "status.catalog_sync_statuses.0.sync_status"
	syncError     = "status.catalog_sync_statuses.0.error_message"
)

// TestMain hides the developer's own cloud settings, so that every call goes to a test's own server.
func TestMain(m *testing.M) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "AZURE_") {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_MAX_ATTEMPTS": "1",
		"AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
	} {
		_ = os.Setenv(name, value)
	}
	os.Exit(m.Run())
}

type fixture struct {
	*tarntest.Tarn
	t        *testing.T
	producer *kgo.Client
	rows     map[string]int
}

func start(t *testing.T, flags ...string) *fixture {
	tarn := tarntest.Start(t, tarntest.Options{Flags: flags})
	return &fixture{Tarn: tarn, t: t, producer: tarn.Kafka.Client(t), rows: map[string]int{}}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func with(base, more object) object {
	merged := maps.Clone(base)
	maps.Copy(merged, more)
	return merged
}

func providerBody(config object) object {
	return object{"environment": object{"id": "env-local"}, "config": config}
}

func awsKeys(endpoint string) object {
	return object{"kind": "AwsIntegrationConfig", "access_key_id": accessKey, "secret_access_key": secretKey, "endpoint": endpoint}
}

func (f *fixture) provider(config object) string {
	f.t.Helper()
	return f.Do(http.MethodPost, providersPath, providerBody(config)).Want(http.StatusCreated).Text("id")
}

func (f *fixture) configOf(catalog *standIn) object {
	client := object{"kind": catalog.kind, "client_id": clientID, "client_secret": clientSecret}
	switch catalog.kind {
	case domain.GlueCatalog:
		return object{"kind": catalog.kind, "provider_integration_id": f.provider(awsKeys(catalog.url))}
	case domain.RESTCatalog:
		return with(client, object{"endpoint": catalog.url + "/api/", "warehouse": "my lake&co", "allowed_scope": "PRINCIPAL_ROLE:ALL"})
	default:
		return with(client, object{"workspace_endpoint": catalog.url, "catalog_name": "main"})
	}
}

func (f *fixture) postCatalog(config object) *tarntest.Reply {
	f.t.Helper()
	return f.Do(http.MethodPost, catalogsPath, tarntest.TableBody(object{"display_name": "lake", "config": config}))
}

// connect makes an integration, and returns its path.
func (f *fixture) connect(catalog *standIn, more object) string {
	f.t.Helper()
	return f.postCatalog(with(f.configOf(catalog), more)).Want(http.StatusAccepted).Header.Get("Location")
}

func (f *fixture) patchCatalog(path string, spec object) *tarntest.Reply {
	f.t.Helper()
	return f.Do(http.MethodPatch, path, tarntest.TableBody(spec))
}

// table makes a topic and its table in both formats, and returns the table's path.
func (f *fixture) table(topic string, spec object) string {
	f.t.Helper()
	f.CreateTopic(topic, nil)
	f.CreateTable(topic, with(object{"table_formats": []string{"ICEBERG", "DELTA"}}, spec)).Want(http.StatusAccepted)
	return tarntest.TablePath(topic)
}

func (f *fixture) send(topic, value string) {
	f.t.Helper()
	if err := f.producer.ProduceSync(f.t.Context(), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr(); err != nil {
		f.t.Fatal(err)
	}
	f.rows[topic]++
}

// commit waits until the table holds one more record.
func (f *fixture) commit(topic, value string) {
	f.t.Helper()
	f.send(topic, value)
	f.Await(tarntest.TablePath(topic), "status.progress.rows", f.rows[topic])
}

func (f *fixture) head(topic string) head.Head {
	return must(f.Instance.Core.Heads.Get(f.t.Context(), f.Get(tarntest.TablePath(topic)).Text("status.table_id")))
}

// awaitCurrent waits until a name in the catalog stands for the table as it now is.
func (f *fixture) awaitCurrent(catalog *standIn, name, topic string) listed {
	f.t.Helper()
	var table listed
	tarntest.Eventually(f.t, func() error {
		h := f.head(topic)
		table = catalog.get(name)
		columns, _ := table.Stored["columns"].([]any)
		if table.Location != h.Location || table.Metadata != h.Metadata && len(columns) != len(h.Schema.Fields) {
			return fmt.Errorf("%s is %+v, want %s: %s", name, table, h.Metadata, f.Get(tarntest.TablePath(topic)).Body)
		}
		return nil
	})
	return table
}

func (f *fixture) log() (messages []*events.Message) {
	core := f.Instance.Core
	last := must(core.Log.LastSequence(f.t.Context()))
	for message, err := range core.Log.Replay(f.t.Context(), 0) {
		if messages = append(messages, must(message, err)); message.Sequence == last {
			break
		}
	}
	return messages
}

// syncEvents lists the statuses that the log gives a topic's table, in order.
func (f *fixture) syncEvents(topic string) string {
	var statuses []domain.SyncStatus
	for _, message := range f.log() {
		if event, ok := message.Change.(domain.TableSyncChanged); ok && message.Resource.Name == topic {
			statuses = append(statuses, event.Status)
		}
	}
	return fmt.Sprint(statuses)
}

func (f *fixture) awaitSyncEvents(topic, want string) {
	f.t.Helper()
	tarntest.Eventually(f.t, func() error {
		if got := f.syncEvents(topic); got != want {
			return fmt.Errorf("the log has %s, want %s", got, want)
		}
		return nil
	})
}

// wantHidden fails if a secret shows in the log or in any of these replies.
func (f *fixture) wantHidden(secret string, paths ...string) {
	f.t.Helper()
	var texts []string
	for _, message := range f.log() {
		texts = append(texts, string(message.JSON))
	}
	for _, path := range paths {
		texts = append(texts, string(f.Get(path).Want(http.StatusOK).Body))
	}
	for _, shown := range texts {
		if strings.Contains(shown, secret) || strings.Contains(shown, strings.Trim(string(must(json.Marshal(secret))), `"`)) {
			f.t.Errorf("the secret shows in %s", shown)
		}
	}
}

func (f *fixture) awaitSealed(secrets uint64) {
	f.t.Helper()
	tarntest.Eventually(f.t, func() error {
		stream := must(f.Instance.Core.JetStream.Stream(f.t.Context(), "TARN_SECRETS"))
		if held := stream.CachedInfo().State.Msgs; held != secrets {
			return fmt.Errorf("the vault holds %d secrets, want %d", held, secrets)
		}
		return nil
	})
}
