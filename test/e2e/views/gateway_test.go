package views_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"tarn/domain"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/tarntest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type site struct {
	*tarntest.Tarn
	t      *testing.T
	direct *kgo.Client
}

func start(t *testing.T, topics ...string) *site {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	s := &site{tarn, t, tarn.Kafka.Client(t)}
	must(kadm.NewClient(s.direct).CreateTopics(t.Context(), 1, 1, nil, topics...))
	return s
}

func (s *site) put(path string, body object) {
	s.t.Helper()
	s.AwaitJob(s.Do(http.MethodPut, path, body).Want(200)).Has("state", "succeeded")
}

// token returns NAME:TOKEN.
func (s *site) token(vcluster, name string, seconds int) string {
	return name + ":" + s.Do(http.MethodPost, tokenPath, object{"username": name, "vCluster": vcluster, "lifeTimeSeconds": seconds}).Want(200).Text("token")
}

func (s *site) connect(login string, options ...kgo.Opt) *kgo.Client {
	user, password, _ := strings.Cut(login, ":")
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(s.Instance.GatewayAddr), kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()))...))
	s.t.Cleanup(client.Close)
	return client
}

func (s *site) produce(topic string, values ...string) {
	for _, value := range values {
		must(s.direct.ProduceSync(s.t.Context(), &kgo.Record{Topic: topic, Key: []byte("k"), Value: []byte(value)}).First())
	}
}

func (s *site) expect(consumer *kgo.Client, want ...string) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	var got []string
	for len(got) < len(want) && ctx.Err() == nil {
		for _, r := range consumer.PollFetches(ctx).Records() {
			got = append(got, string(r.Value))
		}
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("got %q, want %q", got, want)
	}
}

func (s *site) lists(login string, want ...string) {
	s.t.Helper()
	if got := must(kadm.NewClient(s.connect(login)).ListTopicsWithInternal(s.t.Context())).Names(); !slices.Equal(got, want) {
		s.t.Errorf("lists %q, want %q", got, want)
	}
}

func (s *site) awaitRefusal(client *kgo.Client) {
	s.t.Helper()
	tarntest.Eventually(s.t, func() error {
		if err := client.Ping(s.t.Context()); !errors.Is(err, kerr.SaslAuthenticationFailed) {
			return fmt.Errorf("not refused: %w", err)
		}
		return nil
	})
}

func TestWhatEachKindOfClientSees(t *testing.T) {
	s := start(t, "shop.orders", "payroll")
	s.put(vclusterPath, vcluster("team", nil))
	s.put(accountPath, account("team", "app"))
	s.put(accountPath, account("passthrough", "app"))
	s.put(viewPath, view("team", "orders", "SELECT n FROM shop.orders WHERE n > 1"))
	s.put(viewPath, view("", "shop.big", "SELECT * FROM shop.orders WHERE n > 1"))
	s.put(viewPath, view("", "shop.pay", "SELECT * FROM payroll"))
	s.produce("shop.orders", `{"n": 1}`, `{"n": 2, "card": 4242}`)

	team, shop := s.token("team", "app", 3600), s.NewKey(object{"role": "reader", "topic_prefixes": []string{"shop."}}).Key
	s.lists(team, "orders")
	s.lists(shop, "shop.big", "shop.orders")
	s.lists(tarntest.AdminKey, "payroll", "shop.big", "shop.orders", "shop.pay")
	s.lists(s.token("passthrough", "app", 3600), "payroll", "shop.big", "shop.orders", "shop.pay")
	s.expect(s.connect(team, kgo.ConsumeTopics("orders"), kgo.ConsumerGroup("g")), `{"n":2}`)
	s.expect(s.connect(shop, kgo.ConsumeTopics("shop.big"), kgo.ConsumerGroup("shop.g")), `{"n": 2, "card": 4242}`)
	if _, err := kadm.NewClient(s.connect(shop)).FetchOffsets(t.Context(), "g"); !errors.Is(err, kerr.GroupAuthorizationFailed) {
		t.Errorf("a group outside the key's prefixes: %v", err)
	}

	id, _, _ := strings.Cut(shop, ":")
	s.put(accountPath, account("team", "outsider", id))
	s.lists(shop, "orders")
	s.put(vclusterPath, vcluster("team", object{"aclEnabled": true, "superUsers": []string{"app"}}))
	s.lists(shop)
	s.lists(team, "orders")
}

func TestCredentialsEnd(t *testing.T) {
	s := start(t, "orders")
	s.put(accountPath, account("passthrough", "app"))
	key, token := s.NewKey(object{"role": "reader"}).Key, s.token("passthrough", "app", 3600)
	s.awaitRefusal(s.connect("other" + token))
	s.awaitRefusal(s.connect(s.token("passthrough", "app", 1)))

	byKey, byToken := s.connect(key), s.connect(token)
	if err := errors.Join(byKey.Ping(t.Context()), byToken.Ping(t.Context())); err != nil {
		t.Fatal(err)
	}
	id, _, _ := strings.Cut(key, ":")
	s.Do(http.MethodDelete, "/tarn/v1/api-keys/"+id, nil)
	s.Do(http.MethodDelete, accountPath, object{"name": "app"}).Want(204)
	s.put(accountPath, account("passthrough", "app"))
	s.awaitRefusal(byKey)
	s.awaitRefusal(byToken)
}

func TestARunningConsumerFollowsAChangedStatement(t *testing.T) {
	s := start(t, "orders")
	s.put(viewPath, view("", "v", "SELECT a FROM orders"))
	consumer := s.connect(tarntest.AdminKey, kgo.ConsumeTopics("v"))
	s.produce("orders", `{"a": 1, "b": 2}`)
	s.expect(consumer, `{"a":1}`)
	s.put(viewPath, view("", "v", "SELECT b FROM orders"))
	s.produce("orders", `{"a": 3, "b": 4}`)
	s.expect(consumer, `{"b":4}`)
}

func TestRegistryFormats(t *testing.T) {
	s := start(t, "mixed")
	framed := func(kind schemaregistry.Schema, payload string) string {
		return "\x00\x00\x00\x00" + string(rune(s.Registry.Register(t, fmt.Sprint("subject-", len(kind.Text)), kind).ID)) + payload
	}
	const avroText = `{"type": "record", "name": "O", "fields": [{"name": "id", "type": "long"}, {"name": "note", "type": ["null", "string"]}]}`
	inAvro := func(id int64) string {
		return framed(schemaregistry.Schema{Text: avroText}, string(must(avro.Marshal(avro.MustParse(avroText), object{"id": id, "note": "avro"}))))
	}
	inProtobuf := framed(schemaregistry.Schema{Type: schemaregistry.Protobuf, Text: `syntax = "proto3"; message O { int64 id = 1; string note = 2; }`}, "\x00\x08\x07\x12\x05proto")
	inJSON := framed(schemaregistry.Schema{Type: schemaregistry.JSON, Text: `{"type": "object"}`}, `{"id": 8, "note": "json"}`)
	unknownSchema := "\x00\x00\x00\x03\xe7\x02"
	s.produce("mixed", inAvro(1), inAvro(1<<53+1), inAvro(9)[:6], unknownSchema, inProtobuf, inJSON, `{"id": 9}`)

	s.put(viewPath, view("", "columns", "SELECT id, note FROM mixed WHERE id > 1 AND record.key = 'k'", "schemaRegistryConnectionName", "default"))
	s.put(viewPath, view("", "star", "SELECT * FROM mixed WHERE id IN (7, 9007199254740993)", "schemaRegistryConnectionName", "default"))
	s.expect(s.connect(tarntest.AdminKey, kgo.ConsumeTopics("columns")),
		`{"id":9007199254740993,"note":"avro"}`, `{"id":7,"note":"proto"}`, `{"id":8,"note":"json"}`, `{"id":9,"note":null}`)
	s.expect(s.connect(tarntest.AdminKey, kgo.ConsumeTopics("star")), inAvro(1<<53+1), inProtobuf)
}

// awaitPlaceholder waits until the only placeholder has so many partitions and is not the old one.
func (s *site) awaitPlaceholder(partitions int, old string) (name string) {
	s.t.Helper()
	tarntest.Eventually(s.t, func() error {
		topics := must(kadm.NewClient(s.Kafka.Client(s.t)).ListTopics(s.t.Context()))
		names := slices.DeleteFunc(topics.Names(), func(name string) bool { return !strings.HasPrefix(name, domain.ReservedTopicPrefix) })
		if name = strings.Join(names, " "); name == old || len(names) > 1 || len(topics[name].Partitions) != partitions {
			return fmt.Errorf("placeholders: %q", name)
		}
		return nil
	})
	return name
}

func TestThePlaceholderFollowsItsViewAndSource(t *testing.T) {
	s := start(t, "orders", "other")
	admin := kadm.NewClient(s.direct)
	s.put(viewPath, view("", "v", "SELECT * FROM orders"))
	first := s.awaitPlaceholder(1, "")
	s.put(viewPath, view("", "v", "SELECT n FROM orders"))
	must(admin.UpdatePartitions(t.Context(), 3, "orders"))
	if grown := s.awaitPlaceholder(3, ""); grown != first {
		t.Errorf("a new statement on the same source replaced %s with %s", first, grown)
	}
	must(admin.DeleteTopic(t.Context(), "orders"))
	must(admin.CreateTopic(t.Context(), 2, 1, nil, "orders"))
	second := s.awaitPlaceholder(2, first)
	s.put(viewPath, view("", "v", "SELECT * FROM other"))
	third := s.awaitPlaceholder(1, second)
	s.Do(http.MethodDelete, viewPath+"/v", nil).Want(204)
	s.awaitPlaceholder(0, third)
}
