package backup_test

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"testing"

	"github.com/alecthomas/kong"

	"tarn/internal/backup"
	"tarn/internal/dev"
	"tarn/internal/embedded/natsserver"
	"tarn/internal/tarntest"
)

var record = flag.String("record", "", "write a stored release to testdata under this name")

// Tables hold absolute paths. This one leads to the test's own folder, wherever that is.
const workingFolder = "/proc/self/cwd"

const (
	backupName  = "tarn.backup"
	repliesName = "replies.json"
)

// expectations is what a release said of its own data.
type expectations struct {
	ReaderKey string
	Replies   map[string]any // by path
}

func enterNewFolder(t *testing.T) {
	if _, err := os.Stat(workingFolder); err != nil {
		t.Skip("needs " + workingFolder)
	}
	t.Chdir(t.TempDir())
}

func devFlags(t *testing.T, more ...string) dev.Command {
	var flags dev.Command
	arguments := []string{"--data-dir", workingFolder + "/data", "--public-url", "http://tarn.example", "--commit-interval", "100ms"}
	for _, server := range []string{"http", "gateway", "kafka", "registry", "nats"} {
		arguments = append(arguments, "--"+server+"-addr", "127.0.0.1:0")
	}
	must(must(kong.New(&flags, dev.Defaults)).Parse(append(arguments, more...)))
	return flags
}

// startDev runs `tarn dev` with its own servers.
func startDev(t *testing.T, flags dev.Command) *tarntest.Tarn {
	instance := must(dev.Start(t.Context(), flags, slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- instance.Core.Run(ctx, instance.Work, instance.ServeAPI, instance.ServeGateway) }()
	tarn := &tarntest.Tarn{Instance: instance, Client: (&tarntest.Client{URL: instance.APIURL, Key: instance.Key}).For(t)}
	tarn.Stop = sync.OnceFunc(func() {
		cancel()
		err := <-done
		instance.Close()
		check(t, err)
	})
	t.Cleanup(tarn.Stop)
	return tarn
}

func TestWhatEveryReleaseStoredStillOpens(t *testing.T) {
	releases := must(filepath.Glob(must(filepath.Abs("testdata/*.zip"))))
	if len(releases) == 0 {
		t.Fatal("no stored release")
	}
	for _, release := range releases {
		unpack := func(t *testing.T) {
			enterNewFolder(t)
			archive := must(zip.OpenReader(release))
			check(t, errors.Join(os.CopyFS(".", archive), archive.Close()))
		}
		t.Run(filepath.Base(release)+"/data folder", func(t *testing.T) {
			unpack(t)
			checkStored(t, startDev(t, devFlags(t)))
		})
		t.Run(filepath.Base(release)+"/backup", func(t *testing.T) {
			unpack(t)
			flags := devFlags(t, "--nats-url", natsserver.ForTest(t).URL())
			restore := backup.RestoreCommand{File: backupName, Shared: flags.Shared}
			restore.SecretKey, restore.KafkaBrokers = string(must(os.ReadFile("data/secret-key"))), []string{"127.0.0.1:0"}
			check(t, restore.Execute(t.Context(), io.Discard))
			checkStored(t, startDev(t, flags))
		})
	}
}

func checkStored(t *testing.T, tarn *tarntest.Tarn) {
	var want expectations
	check(t, json.Unmarshal(must(os.ReadFile(repliesName)), &want))
	for path, reply := range want.Replies {
		tarntest.Eventually(t, func() error { return includes(path, decoded(t, tarn.Get(path)), reply) })
	}
	tarn.As(want.ReaderKey).Get(catalogTables + "orders").Want(http.StatusOK)
	if secret := must(tarn.Instance.Core.Vault.Open(t.Context(), "reference")); string(secret) != "the secret" {
		t.Errorf("the secret is %q", secret)
	}
	awaitNumbers(t, tarn, "orders", 0, 12, true)
	awaitNumbers(t, tarn, "customers", 7, 12, true)
	for _, topic := range []string{"orders", "customers"} {
		produce(t, tarn, topic, 12, 14)
	}
	awaitNumbers(t, tarn, "orders", 0, 14, true)
	awaitNumbers(t, tarn, "customers", 9, 14, true)
}

func decoded(t *testing.T, reply *tarntest.Reply) (value any) {
	check(t, json.Unmarshal(reply.Want(http.StatusOK).Body, &value))
	return value
}

// includes lets a later release say more than an earlier one did, but nothing different.
func includes(path string, got, want any) error {
	var problems []error
	gotList, _ := got.([]any)
	gotObject, _ := got.(object)
	if wantObject, ok := want.(object); ok && gotObject != nil {
		for name, member := range wantObject {
			problems = append(problems, includes(path+" "+name, gotObject[name], member))
		}
	} else if wantList, ok := want.([]any); ok && gotList != nil && len(gotList) == len(wantList) {
		for i := range wantList {
			problems = append(problems, includes(fmt.Sprint(path, " ", i), gotList[i], wantList[i]))
		}
	} else if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("%s is %v, and was %v", path, got, want)
	}
	return errors.Join(problems...)
}

// Run with -record=NAME when a stored format has changed.
func TestRecordARelease(t *testing.T) {
	if *record == "" {
		t.Skip("runs only with -record")
	}
	target := must(filepath.Abs(filepath.Join("testdata", *record+".zip")))
	enterNewFolder(t)
	tarn := startDev(t, devFlags(t))
	want := expectations{ReaderKey: tarn.NewKey(object{"role": "reader", "topic_prefixes": []string{"ord"}}).Key, Replies: map[string]any{}}
	for _, path := range populate(t, tarn) {
		reply := decoded(t, tarn.Get(path))
		if body, ok := reply.(object); ok && body["kind"] == "TableflowTopic" {
			delete(body["status"].(object), "progress") // it is not stored
		}
		want.Replies[path] = reply
	}
	command := backup.BackupCommand{File: backupName}
	command.NATSURL = tarn.Instance.NATSURL
	check(t, command.Execute(t.Context(), io.Discard))
	tarn.Stop()

	check(t, os.WriteFile(repliesName, must(json.MarshalIndent(want, "", "  ")), 0o600))
	file := must(os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644))
	archive := zip.NewWriter(file)
	check(t, errors.Join(archive.AddFS(os.DirFS(".")), archive.Close(), file.Close()))
}

// populate makes a resource of each kind that needs no outside service, and returns the paths that show them.
func populate(t *testing.T, tarn *tarntest.Tarn) []string {
	write := func(method, path string, body object) *tarntest.Reply {
		reply := tarn.Do(method, path, body)
		if reply.Status >= http.StatusBadRequest {
			t.Fatalf("%s %s: %s", method, path, reply.Body)
		}
		tarn.AwaitJob(reply).Has("state", "succeeded")
		return reply
	}
	formats := []string{"ICEBERG", "DELTA"}
	tarn.CreateTopic("orders", object{"num_partitions": 2, "retention_ms": -1})
	tarn.CreateTopic("customers", object{"num_partitions": 1, "cleanup_policy": "compact"})
	created := tarn.CreateTable("orders", object{"table_formats": formats})
	tarn.CreateTable("customers", object{"table_formats": formats, "config": object{"upsert_strategy": "MERGE_ON_READ", "enable_compaction": false}})
	for n := 0; n < 12; n += 4 {
		produce(t, tarn, "orders", n, n+4)
		produce(t, tarn, "customers", n, n+4)
		awaitNumbers(t, tarn, "orders", 0, int64(n+4), true)
		awaitNumbers(t, tarn, "customers", int64(max(0, n-1)), int64(n+4), true)
	}
	check(t, tarn.Instance.Core.Vault.Seal(t.Context(), "reference", []byte("the secret")))

	gateway := func(kind, path string, metadata, spec object) {
		write(http.MethodPut, "/gateway/v2/"+path, object{"kind": kind, "apiVersion": "gateway/v2", "metadata": metadata, "spec": spec})
	}
	gateway("VirtualCluster", "virtual-cluster", object{"name": "team"}, object{})
	gateway("GatewayServiceAccount", "service-account", object{"name": "app", "vCluster": "team"}, object{"type": "LOCAL"})
	gateway("TopicView", "topic-view", object{"name": "large", "vCluster": "team"}, object{
		"transformation": object{"type": "SQL", "statement": "SELECT n FROM orders WHERE n > 5"}, "onError": object{"type": "DROP"},
	})
	provider := write(http.MethodPost, "/pim/v2/integrations", object{"environment": object{"id": "env-local"}, "config": object{
		"kind": "AwsIntegrationConfig", "access_key_id": "example", "secret_access_key": "example", "endpoint": "http://127.0.0.1:1",
	}})
	write(http.MethodPost, "/api/v1/services/messagingServices", object{"name": "legacy", "serviceType": "Kafka"})
	write(http.MethodPost, "/api/v1/topics", object{"name": "invoices", "service": "legacy", "partitions": 3, "description": "Sent monthly."})
	return []string{
		tarntest.TablePath("orders"), tarntest.TablePath("customers"), "/tarn/v1/jobs/" + created.Header.Get("Tarn-Job"), "/tarn/v1/api-keys",
		"/kafka/v3/clusters/lkc-local/topics/orders", "/gateway/v2/topic-view", "/gateway/v2/service-account",
		"/pim/v2/integrations/" + provider.Text("id") + "?environment=env-local", "/api/v1/topics/name/legacy.invoices",
	}
}
