package operations_test

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"tarn/internal/config"
	"tarn/internal/dev"
	"tarn/internal/embedded/kafkabroker"
	"tarn/internal/secrets"
	"tarn/internal/service"
	"tarn/internal/tarntest"
)

func TestKafkaWithTLSAndSASL(t *testing.T) {
	t.Setenv("TARN_TEST_PASSWORD", "s3cret")
	pair, certFile, keyFile := certificate(t)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(certFile)))
	mechanisms := []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}
	options := []kfake.Opt{kfake.EnableSASL(), kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert})}
	for _, mechanism := range mechanisms {
		options = append(options, kfake.Superuser(mechanism, "tarn", "s3cret"))
	}
	broker := must(kafkabroker.Start(kafkabroker.Config{Options: options, ClientOptions: []kgo.Opt{
		kgo.DialTLSConfig(&tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}), kgo.SASL(plain.Auth{User: "tarn", Pass: "s3cret"}.AsMechanism()),
	}}))
	t.Cleanup(broker.Close)
	for _, mechanism := range mechanisms {
		tarn := tarntest.Start(t, tarntest.Options{Kafka: broker, Config: fmt.Sprintf(`clusters:
  - tls: {ca_file: %[1]q, cert_file: %[1]q, key_file: %q}
    sasl: {mechanism: %s, username: tarn, password: "${TARN_TEST_PASSWORD}"}`, certFile, keyFile, mechanism)})
		tarn.CreateTopic(mechanism, nil)
		must(broker.Client(t).ProduceSync(t.Context(), &kgo.Record{Topic: mechanism, Value: []byte(`{"a":1}`)}).First())
		tarn.CreateTable(mechanism, nil).Want(202)
		tarn.Await(tarntest.TablePath(mechanism), "status.progress.rows", 1)
		tarn.Stop()
	}
}

func TestHTTPS(t *testing.T) {
	t.Parallel()
	_, certFile, keyFile := certificate(t)
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	tarn.Flags.TLSCert, tarn.Flags.TLSKey = certFile, keyFile
	address := strings.Replace(tarn.StartAPI().URL, "http:", "https:", 1)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(certFile)))
	request := must(http.NewRequest("GET", address+tarntest.TablesPath+tarntest.Scope, nil))
	request.SetBasicAuth("admin", "test-secret")
	response := must((&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}).RoundTrip(request))
	if body := string(must(io.ReadAll(response.Body))); !strings.Contains(body, `"first":"`+address) {
		t.Errorf("the reply is %s", body)
	}
}

func TestReadinessReportsKafka(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	says := func(want string) {
		tarntest.Eventually(t, func() error {
			if reply := tarn.Get("/readyz"); reply.Status != 200 || string(reply.Body) != want {
				return fmt.Errorf("%d %s", reply.Status, reply.Body)
			}
			return nil
		})
	}
	says("NATS: ok\nKafka lkc-local: ok\n")
	tarn.Kafka.Close()
	says("NATS: ok\nKafka lkc-local: waiting\n")
	tarn.With("Prefer", "respond-async").Do("POST", "/topics", object{"topic_name": "queued"}).Want(202)
}

func TestAWorkerIsNotReadyUntilItReachesTheWarehouse(t *testing.T) {
	var reachable atomic.Bool
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !reachable.Load() {
			w.WriteHeader(http.StatusRequestTimeout)
		}
	}))
	t.Cleanup(bucket.Close)
	useAWS(t, bucket.URL, aws.Credentials{AccessKeyID: "test", SecretAccessKey: "test"})
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true, Flags: []string{"--warehouse=s3://bucket/tables"}})
	core := must(service.Open(t.Context(), tarn.Flags.Shared, slog.New(slog.DiscardHandler)))
	work, probes := must(core.NewWorker(t.Context(), tarn.Flags.Worker)), config.Probes{HTTPAddr: freeAddr()}
	ended := make(chan error)
	go func() { ended <- core.Run(t.Context(), work, core.ServeProbes(probes)) }()
	t.Cleanup(func() { must(0, <-ended); core.Close() })
	says := func(status int, warehouse string) {
		tarntest.Eventually(t, func() error {
			response, err := http.Get("http://" + probes.HTTPAddr + "/readyz")
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if body := string(must(io.ReadAll(response.Body))); response.StatusCode != status || body != "NATS: ok\nKafka lkc-local: ok\n"+warehouse {
				return fmt.Errorf("%d %s", response.StatusCode, body)
			}
			return nil
		})
	}
	says(http.StatusServiceUnavailable, "Warehouse: waiting\n")
	reachable.Store(true)
	says(http.StatusOK, "Warehouse: ok\n")
}

func TestAWrongSettingStopsStartUpWithItsName(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	file := func(text string) func(*dev.Command) {
		return func(flags *dev.Command) {
			flags.Config = filepath.Join(t.TempDir(), "tarn.yaml")
			must(0, os.WriteFile(flags.Config, []byte(text), 0o600))
		}
	}
	for name, change := range map[string]func(*dev.Command){
		"--secret-key":      func(f *dev.Command) { f.SecretKey = "short" },
		"--admin-key":       func(f *dev.Command) { f.AdminKey = "no-colon" },
		"--nats-replicas":   func(f *dev.Command) { f.NATSReplicas = 9 },
		"--nats-creds":      func(f *dev.Command) { f.NATSCreds = "absent" },
		"--tls-cert":        func(f *dev.Command) { f.TLSCert, f.TLSKey = "absent", "absent" },
		"--warehouse":       func(f *dev.Command) { f.Warehouse = "ftp://host/tables" },
		"--commit-interval": func(f *dev.Command) { f.CommitInterval = 0 },
		"--http-addr":       func(f *dev.Command) { f.HTTPAddr = strings.TrimPrefix(tarn.URL, "http://") },
		"another tarn dev":  func(f *dev.Command) { f.DataDir = tarn.Flags.DataDir },
		"brokerz":           file("clusters: [{brokerz: []}]"),
		"sasl.mechanism":    file("clusters: [{sasl: {mechanism: GSSAPI}}]"),
		"TARN_TEST_UNSET":   file(`clusters: [{sasl: {password: "${TARN_TEST_UNSET}"}}]`),
		"clusters[1]":       file("clusters: [{}, {id: main, brokers: [a]}]"),
	} {
		flags := tarn.Flags
		flags.DataDir = t.TempDir()
		change(&flags)
		instance, err := dev.Start(t.Context(), flags, slog.New(slog.DiscardHandler))
		if err == nil {
			instance.Close()
		}
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheSecretKeyRotates(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	must(0, tarn.Instance.Core.Vault.Seal(t.Context(), "password", []byte("hunter2")))
	token := tarn.Do("POST", "/auth/access-token", object{"client_id": "admin", "secret": "test-secret"}).Text("accessToken")

	oldKey := tarn.Flags.SecretKey
	tarn.Flags.SecretKey = strings.Repeat("n", secrets.MinKeyLength)
	newOnly := must(service.Open(t.Context(), tarn.Flags.Shared, slog.New(slog.DiscardHandler)))
	defer newOnly.Close()
	if _, err := newOnly.Vault.Open(t.Context(), "password"); !errors.Is(err, secrets.ErrUnreadable) {
		t.Fatalf("the new key alone gives %v", err)
	}

	tarn.Flags.OtherSecretKeys = []string{oldKey}
	tarn.Restart()
	tarn.As(token).Get("/tags").Want(200)
	tarntest.Eventually(t, func() error {
		if value, err := newOnly.Vault.Open(t.Context(), "password"); string(value) != "hunter2" {
			return fmt.Errorf("%q, %w", value, err)
		}
		return nil
	})

	tarn.Flags.OtherSecretKeys = nil
	tarn.Restart()
	tarn.As(token).Get("/tags").Want(401)
	must(0, newOnly.Vault.Erase(t.Context(), "password"))
	if _, err := newOnly.Vault.Open(t.Context(), "password"); !errors.Is(err, secrets.ErrErased) {
		t.Errorf("an erased secret gives %v", err)
	}
}
