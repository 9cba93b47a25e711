package kafkabroker_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"tarn/internal/embedded/kafkabroker"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTopicsSurviveARestart(t *testing.T) {
	cfg := kafkabroker.Config{DataDir: t.TempDir()}
	first := must(kafkabroker.Start(cfg))
	producer := first.Client(t)
	created := must(kadm.NewClient(producer).CreateTopic(t.Context(), 1, 1, nil, "orders"))
	must(producer.ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte("kept")}).First())
	producer.Close()
	first.Close()

	second := must(kafkabroker.Start(cfg))
	t.Cleanup(second.Close)
	records := second.Client(t, kgo.ConsumeTopics("orders")).PollFetches(t.Context()).Records()
	if len(records) != 1 || string(records[0].Value) != "kept" {
		t.Errorf("read %v after a restart", records)
	}
	if id := second.Cluster.TopicInfo("orders").TopicID; id != created.ID {
		t.Errorf("the topic id went from %v to %v", created.ID, id)
	}
}

func TestBadConfigsAreRefusedByName(t *testing.T) {
	admin := kadm.NewClient(kafkabroker.ForTest(t).Client(t))
	must(admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"cleanup.policy": new("compact, delete")}, "existing"))
	for name, value := range map[string]string{
		"retention.mss": "1", "retention.ms": "abc", "cleanup.policy": "compact,shred",
		"min.insync.replicas": "0", "min.cleanable.dirty.ratio": "1.5", "preallocate": "yes",
	} {
		check := func(call string, err error, message string) {
			if !errors.Is(err, kerr.InvalidConfig) || !strings.Contains(message, name) {
				t.Errorf("%s with %s=%s: %v, %q", call, name, value, err, message)
			}
		}
		created := must(admin.CreateTopics(t.Context(), 1, 1, map[string]*string{name: &value}, "fresh"))["fresh"]
		check("create", created.Err, created.ErrMessage)
		change := []kadm.AlterConfig{{Name: name, Value: &value}}
		altered := must(admin.AlterTopicConfigs(t.Context(), change, "existing"))[0]
		check("alter", altered.Err, altered.ErrMessage)
		replaced := must(admin.AlterTopicConfigsState(t.Context(), change, "existing"))[0]
		check("replace", replaced.Err, replaced.ErrMessage)
	}
}

func TestOneBadTopicDoesNotFailItsBatch(t *testing.T) {
	broker := must(kafkabroker.Start(kafkabroker.Config{
		Options:       []kfake.Opt{kfake.NumBrokers(3), kfake.EnableSASL(), kfake.Superuser("PLAIN", "u", "p")},
		ClientOptions: []kgo.Opt{kgo.SASL(plain.Auth{User: "u", Pass: "p"}.AsMechanism())},
	}))
	t.Cleanup(broker.Close)
	admin := kadm.NewClient(broker.Client(t))
	for i, bad := range []string{"a b", "..", "é", strings.Repeat("x", 250)} {
		good := "good" + strings.Repeat("-", i)
		results := must(admin.CreateTopics(t.Context(), 2, 3, nil, bad, good))
		if err := results[bad].Err; !errors.Is(err, kerr.InvalidTopicException) || broker.Cluster.TopicInfo(bad) != nil {
			t.Errorf("%q: %v", bad, err)
		}
		if err := results[good].Err; err != nil || broker.Cluster.TopicInfo(good) == nil {
			t.Errorf("%q beside %q: %v", good, bad, err)
		}
	}
}

func TestVersionsThatLibrdkafkaLooksForAreListed(t *testing.T) {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "test", "1"
	oldest := make(map[int16]int16)
	for _, key := range must(req.RequestWith(t.Context(), kafkabroker.ForTest(t).Client(t))).ApiKeys {
		oldest[key.ApiKey] = key.MinVersion
	}
	for _, key := range []kmsg.Key{kmsg.Produce, kmsg.SASLHandshake} {
		if version, listed := oldest[key.Int16()]; !listed || version != 0 {
			t.Errorf("%s: listed %t, from version %d", key.Name(), listed, version)
		}
	}
}
