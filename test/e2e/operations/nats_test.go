package operations_test

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/service"
	"tarn/internal/tarntest"
)

type object = tarntest.Object

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// certificate is the standard library's test certificate for 127.0.0.1, which is its own root.
func certificate(t *testing.T) (pair tls.Certificate, certFile, keyFile string) {
	source := httptest.NewTLSServer(nil)
	defer source.Close()
	pair, dir := source.TLS.Certificates[0], t.TempDir()
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	must(0, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), 0o600))
	must(0, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))}), 0o600))
	return pair, certFile, keyFile
}

func freeAddr() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

// startCluster runs three servers on the shipped configuration file, with TLS added as its comment says.
func startCluster(t *testing.T, certFile, keyFile string) (servers []*server.Server) {
	text := string(must(os.ReadFile("../../../deploy/nats.conf"))) + fmt.Sprintf("\ntls { cert_file: %q, key_file: %q, timeout: 30 }", certFile, keyFile)
	path := filepath.Join(t.TempDir(), "nats.conf")
	must(0, os.WriteFile(path, []byte(text), 0o600))
	routes := []string{freeAddr(), freeAddr(), freeAddr()}
	for i, route := range routes {
		for name, value := range map[string]string{
			"NAME": fmt.Sprint("nats-", i), "LISTEN": `"` + freeAddr() + `"`, "MONITOR": `"` + freeAddr() + `"`, "STORE": `"` + t.TempDir() + `"`,
			"CLUSTER_LISTEN": `"` + route + `"`, "ROUTES": `["nats://route:services@` + strings.Join(routes, `", "nats://route:services@`) + `"]`,
			"TARN_PASSWORD": "services", "SUBSCRIBER_PASSWORD": "reading",
		} {
			t.Setenv("NATS_"+name, value)
		}
		options := must(server.ProcessConfigFile(path))
		options.NoSigs = true
		node := must(server.NewServer(options))
		node.Start()
		t.Cleanup(node.Shutdown)
		servers = append(servers, node)
	}
	for _, node := range servers {
		if !node.ReadyForConnections(time.Minute) {
			t.Fatal("a NATS server did not start")
		}
	}
	return servers
}

func TestOnANATSClusterWithCredentialsAndTLS(t *testing.T) {
	_, certFile, keyFile := certificate(t)
	servers := startCluster(t, certFile, keyFile)
	var urls, monitors []string
	for _, node := range servers {
		urls, monitors = append(urls, "tls://tarn:services@"+node.Addr().String()), append(monitors, "http://"+node.MonitorAddr().String())
	}
	tarn := tarntest.Start(t, tarntest.Options{Flags: []string{
		"--nats-url", strings.Join(urls, ","), "--nats-ca", certFile, "--nats-replicas", "3", "--nats-monitor-urls", strings.Join(monitors, ","),
	}})
	tarn.CreateTopic("orders", nil)
	if risks := tarn.Instance.Core.Risks(t.Context()); len(risks) > 0 {
		t.Errorf("the shipped configuration has risks: %q", risks)
	}

	t.Run("a subscriber only reads events", func(t *testing.T) {
		refusals := make(chan error, 100)
		conn := must(nats.Connect("tls://subscriber:reading@"+servers[0].Addr().String(), nats.RootCAs(certFile), nats.CustomInboxPrefix("_SUBSCRIBER"),
			nats.Timeout(time.Minute), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err })))
		defer conn.Close()
		for _, subject := range []string{
			"tarn.cmd.topic.x", "tarn.evt.topic.x", "tarn.head.x", "$JS.API.STREAM.DELETE.TARN_LOG", "$JS.API.STREAM.UPDATE.TARN_LOG",
			"$JS.API.STREAM.MSG.GET.TARN_LOG", "$JS.API.CONSUMER.CREATE.TARN_LOG.mine", "$JS.API.CONSUMER.CREATE.TARN_LOG.mine.tarn.cmd.x.y",
			"$JS.API.CONSUMER.CREATE.TARN_SECRETS.mine", "$JS.API.CONSUMER.DELETE.TARN_LOG.workers", "$JS.API.CONSUMER.MSG.NEXT.TARN_LOG.workers",
		} {
			must(0, conn.Publish(subject, nil))
			select {
			case err := <-refusals:
				if !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), subject) {
					t.Errorf("%s: %v", subject, err)
				}
			case <-time.After(time.Minute):
				t.Fatalf("the subscriber may publish to %s", subject)
			}
		}
		for message, err := range events.Subscribe(t.Context(), must(jetstream.New(conn)), 0) {
			if _, created := must(message, err).Change.(domain.TopicCreated); created {
				break
			}
		}
	})

	t.Run("a server needs a password to join", func(t *testing.T) {
		conn := must(net.Dial("tcp", servers[0].ClusterAddr().String()))
		defer conn.Close()
		if greeting := must(bufio.NewReader(conn).ReadString('\n')); !strings.Contains(greeting, `"auth_required":true`) {
			t.Errorf("the cluster's port says %s", greeting)
		}
	})

	t.Run("a wrong password stops start-up", func(t *testing.T) {
		flags := tarn.Flags.Shared
		flags.NATSURL = strings.Replace(urls[0], "services", "wrong", 1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := service.Open(ctx, flags, slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), "--nats-url") {
			t.Errorf("got %v", err)
		}
	})

	for _, node := range servers {
		if node.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, events.StreamName) {
			node.Shutdown()
			break
		}
	}
	retrying := tarn.With("Idempotency-Key", "after the leader")
	tarntest.Eventually(t, func() error {
		reply := retrying.Do(http.MethodPost, "/topics", object{"topic_name": "later"})
		return reply.Check("name", "later")
	})
}

func TestRisksOfALoneServer(t *testing.T) {
	t.Parallel()
	lazy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"config": {"sync_interval": 120000000000}}`)
	}))
	defer lazy.Close()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true, Flags: []string{"--nats-monitor-urls", lazy.URL}})
	risks := strings.Join(tarn.Instance.Core.Risks(t.Context()), "\n")
	if !strings.Contains(risks, "TARN_LOG has 1 of the 3 replicas") || !strings.Contains(risks, "lacks sync_interval: always") {
		t.Errorf("the risks are:\n%s", risks)
	}
}
