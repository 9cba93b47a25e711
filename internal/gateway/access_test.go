package gateway_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"tarn/domain"
	"tarn/internal/gateway"
)

func TestClientsListAndReadOnlyWhatIsTheirs(t *testing.T) {
	t.Parallel()
	f := setup(t)
	must(f.admin.CreateTopic(t.Context(), 1, 1, nil, "public"))
	for _, user := range []string{"team", "rival", "key"} {
		f.putView(user, "of-"+user, `SELECT * FROM orders`)
	}
	for user, want := range map[string][]string{"team": {"of-team"}, "key": {"of-key", "public"}} {
		if got := must(kadm.NewClient(f.client(user)).ListTopicsWithInternal(t.Context())).Names(); !slices.Equal(got, want) {
			t.Errorf("%s lists %v", user, got)
		}
	}
	for _, c := range []struct {
		user, topic string
		want        error
	}{
		{"team", "orders", kerr.UnknownTopicOrPartition},
		{"team", "of-rival", kerr.UnknownTopicOrPartition},
		{"team", domain.PlaceholderTopic("team", "of-team"), kerr.UnknownTopicOrPartition},
		{"key", domain.PlaceholderTopic("team", "of-team"), kerr.UnknownTopicOrPartition},
		{"key", "__consumer_offsets", kerr.UnknownTopicOrPartition},
		{"key", "orders", kerr.TopicAuthorizationFailed},
	} {
		if got, _ := f.login(c.user).fetch(c.topic, 0); !errors.Is(got.Err, c.want) {
			t.Errorf("%s reads %s: %v", c.user, c.topic, got.Err)
		}
	}
}

// A hidden topic or group must be answered byte for byte as one that does not exist.
func TestNoRequestTellsAHiddenNameFromAMissingOne(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.putView("team", "mine", `SELECT n FROM orders`)
	f.send(f.direct, orders(0, 3)...)
	must(f.admin.CommitOffsets(t.Context(), "orders", kadm.Offsets{"orders": {0: {Topic: "orders", At: 1}}}))
	hiddenID := f.kafka.TopicInfo("orders").TopicID
	missingID := hiddenID
	missingID[0]++
	for _, api := range f.dial().do(kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ApiKeys {
		key := kmsg.Key(api.ApiKey)
		for _, version := range []int16{api.MinVersion, api.MaxVersion} {
			hidden, missing := f.login("team"), f.login("team")
			hidden.exchange(encode(requestNaming(key, version, "orders", hiddenID)))
			missing.exchange(encode(requestNaming(key, version, "ordrex", missingID)))
			want := bytes.ReplaceAll(bytes.ReplaceAll(missing.last, []byte("ordrex"), []byte("orders")), missingID[:], hiddenID[:])
			if hidden.last == nil || !bytes.Equal(hidden.last, want) {
				t.Errorf("%s v%d:\n%q\n%q", key.Name(), version, hidden.last, want)
			}
			hidden.Close()
			missing.Close()
		}
	}
}

func TestASubscriptionNeverNamesAHiddenTopicToTheCoordinator(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.putView("team", "mine", `SELECT n FROM orders`)
	w, request := f.login("team"), kmsg.NewPtrConsumerGroupHeartbeatRequest()
	request.Version, request.Group, request.MemberID, request.RebalanceTimeoutMillis = 1, "g", "m", 60_000
	request.SubscribedTopicNames, request.Topics = []string{"orders", "mine"}, []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	assigned := w.do(request).(*kmsg.ConsumerGroupHeartbeatResponse).Assignment
	if assigned == nil || len(assigned.Topics) != 1 || assigned.Topics[0].TopicID != f.kafka.TopicInfo(domain.PlaceholderTopic("team", "mine")).TopicID {
		t.Errorf("assigned %+v", assigned)
	}
	request.SubscribedTopicRegex = new(".*")
	if code := w.do(request).(*kmsg.ConsumerGroupHeartbeatResponse).ErrorCode; code != kerr.InvalidRegularExpression.Code {
		t.Errorf("a pattern got code %d", code)
	}
}

func TestProduceAndAdminRequestsAreRefused(t *testing.T) {
	t.Parallel()
	f := setup(t)
	must(f.admin.CreateTopic(t.Context(), 1, 1, nil, "public"))
	ctx, admin := t.Context(), kadm.NewClient(f.client("key"))
	errorOf := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"produce":      f.client("key", kgo.DisableIdempotentWrite()).ProduceSync(ctx, &kgo.Record{Topic: "public"}).FirstErr(),
		"idempotent":   f.client("key").ProduceSync(ctx, &kgo.Record{Topic: "public"}).FirstErr(),
		"create":       errorOf(admin.CreateTopic(ctx, 1, 1, nil, "public2")),
		"delete":       errorOf(admin.DeleteTopic(ctx, "public")),
		"delete group": errorOf(admin.DeleteGroup(ctx, "g")),
		"configs":      errorOf(admin.DescribeTopicConfigs(ctx, "public")),
	} {
		if !errors.Is(err, kerr.TopicAuthorizationFailed) && !errors.Is(err, kerr.ClusterAuthorizationFailed) && !errors.Is(err, kerr.GroupAuthorizationFailed) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if ends := must(f.admin.ListEndOffsets(ctx, "public", "public2")); ends["public"][0].Offset != 0 || f.kafka.TopicInfo("public2") != nil {
		t.Errorf("the cluster changed: %+v", ends)
	}
}

func TestAuthentication(t *testing.T) {
	t.Parallel()
	f := setup(t)
	wrong := must(kgo.NewClient(kgo.SeedBrokers(f.addr), kgo.SASL(plain.Auth{User: "team", Pass: "guess"}.AsMechanism())))
	defer wrong.Close()
	if err := wrong.Ping(t.Context()); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Errorf("a wrong password: %v", err)
	}
	metadata := encode(kmsg.NewPtrMetadataRequest())
	if f.dial().exchange(metadata) {
		t.Error("metadata was served before authentication")
	}
	old := f.dial()
	old.do(&kmsg.SASLHandshakeRequest{Mechanism: "PLAIN"})
	if !old.exchange(framed([]byte("team\x00team\x00secret"))) || !old.exchange(metadata) {
		t.Error("the exchange of version 0 failed")
	}
	again := f.login("team")
	if response := again.do(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00key\x00secret")}); response.(*kmsg.SASLAuthenticateResponse).ErrorCode == 0 || again.exchange(metadata) {
		t.Error("a connection changed its identity")
	}
}

func TestRevokingCutsAnIdleConnection(t *testing.T) {
	t.Parallel()
	f := setup(t)
	w := f.login("team")
	f.directory.mu.Lock()
	f.directory.revoked["team"] = true
	f.directory.mu.Unlock()
	if _, err := w.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestLimits(t *testing.T) {
	t.Parallel()
	f := setup(t, func(c *gateway.Config) { c.MaxConnections, c.MaxRequestBytes = 2, 100 })
	versions := encode(kmsg.NewPtrApiVersionsRequest())
	first, second := f.login("team"), f.dial()
	if !second.exchange(versions) || f.dial().exchange(versions) {
		t.Error("want exactly two connections served")
	}
	if first.exchange([]byte{0, 0, 0, 101}) || second.exchange([]byte{0xff, 0xff, 0xff, 0xff}) {
		t.Error("a frame over the limit was answered")
	}
	f.until("there is room again", func() bool { return f.dial().exchange(versions) })
}

func TestTLSAndTheAdvertisedAddress(t *testing.T) {
	t.Parallel()
	issuer := httptest.NewTLSServer(nil)
	defer issuer.Close()
	f := setup(t, func(c *gateway.Config) { c.TLS = &tls.Config{Certificates: issuer.TLS.Certificates} })
	f.putView("team", "all", `SELECT * FROM orders`)
	sent := orders(0, 3)
	f.send(f.direct, sent...)
	f.expect(f.client("team", kgo.ConsumeTopics("all"), kgo.DialTLSConfig(issuer.Client().Transport.(*http.Transport).TLSClientConfig)), sent...)

	balanced := setup(t, func(c *gateway.Config) { c.AdvertisedAddr = "views.test:443" })
	brokers := balanced.login("team").do(kmsg.NewPtrMetadataRequest()).(*kmsg.MetadataResponse).Brokers
	if len(brokers) != 1 || brokers[0].Host != "views.test" || brokers[0].Port != 443 {
		t.Errorf("advertises %+v", brokers)
	}
}
