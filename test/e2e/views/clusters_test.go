package views_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/internal/embedded/kafkabroker"
	"tarn/internal/tarntest"
)

func TestAKeyOfAnotherClusterReadsItsViewsAndNotTheMainClustersGroups(t *testing.T) {
	t.Parallel()
	far := kafkabroker.ForTest(t)
	tarn := tarntest.Start(t, tarntest.Options{Config: "clusters:\n- id: lkc-local\n- {id: lkc-far, name: far, brokers: ['" + far.Addr() + "']}\n"})
	s := &site{tarn, t, far.Client(t)}
	must(kadm.NewClient(s.direct).CreateTopic(t.Context(), 1, 1, nil, "orders"))
	s.CreateTopic("local", nil)
	s.produce("orders", `{"n": 1}`, `{"n": 2}`)
	s.Do(http.MethodPut, viewPath, view("", "v", "SELECT * FROM orders")).Want(404)
	s.put(viewPath, view("", "v", "SELECT n FROM orders WHERE n > 1", "physicalCluster", "far"))

	key := s.NewKey(object{"role": "reader", "clusters": []string{"lkc-far"}}).Key
	s.lists(key, "v")
	s.lists(s.NewKey(object{"role": "reader", "clusters": []string{"lkc-local"}}).Key, "local")
	for _, login := range []string{key, tarntest.AdminKey} { // the second starts afresh, in another group "g"
		consumer := s.connect(login, kgo.ConsumeTopics("v"), kgo.ConsumerGroup("g"))
		s.expect(consumer, `{"n":2}`)
		if err := consumer.CommitUncommittedOffsets(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheTLSFlags(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewTLSServer(nil)
	defer issuer.Close()
	write := func(kind string, der []byte) string {
		file := filepath.Join(t.TempDir(), "pem")
		if err := os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
		return file
	}
	s := &site{t: t, Tarn: tarntest.Start(t, tarntest.Options{NoWorker: true, Flags: []string{
		"--gateway-tls-cert", write("CERTIFICATE", issuer.Certificate().Raw),
		"--gateway-tls-key", write("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey))),
	}})}
	roots := x509.NewCertPool()
	roots.AddCert(issuer.Certificate())
	if err := s.connect(tarntest.AdminKey, kgo.DialTLSConfig(&tls.Config{RootCAs: roots})).Ping(t.Context()); err != nil {
		t.Error(err)
	}
	if s.connect(tarntest.AdminKey).Ping(t.Context()) == nil {
		t.Error("plain text was served")
	}
}
