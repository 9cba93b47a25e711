package deadletter

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hamba/avro/v2"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/domain"
	"tarn/internal/kafka"
	"tarn/internal/registry"
)

const (
	// maxLetterBytes is the limit of a topic that Tarn makes. A letter is larger than its record.
	maxLetterBytes = 32 << 20
	// groupBytes keeps batches of small letters within the limit of a topic that users made.
	groupBytes  = 256 << 10
	sendTimeout = 30 * time.Second
)

var errObserveOnly = errors.New("it does not exist, and Tarn makes no topics on this cluster")

var schema = sync.OnceValue(func() avro.Schema { return avro.MustParse(schemaText) })

// RefusedError says that letters cannot be sent until a person acts.
type RefusedError struct {
	Topic string
	Cause error
}

func (e *RefusedError) Error() string {
	return fmt.Sprintf("dead-letter topic %q was refused: %v", e.Topic, e.Cause)
}

func (e *RefusedError) Unwrap() error { return e.Cause }

// Sender sends one shard's letters: as Avro if the cluster has a schema registry, and
// otherwise as JSON with the same fields. It connects when it first has some.
type Sender struct {
	cluster  *kafka.Cluster
	topic    string
	client   *kgo.Client
	schemaID int
}

// NewSender returns a sender for one goroutine at a time.
func NewSender(cluster *kafka.Cluster, topic string) *Sender {
	return &Sender{cluster: cluster, topic: topic}
}

// Send returns once every in-sync replica has the letters. After an error some may have arrived.
func (s *Sender) Send(ctx context.Context, letters []Letter) error {
	if len(letters) == 0 {
		return nil
	}
	err := s.send(ctx, letters)
	if err == nil {
		return nil
	}
	s.Close()
	_, refused := errors.AsType[*kafka.Refusal](kafka.Classify(err, ""))
	if refused || errors.Is(err, registry.ErrDenied) || errors.Is(err, errObserveOnly) {
		return &RefusedError{Topic: s.topic, Cause: err}
	}
	return fmt.Errorf("send dead letters to %q: %w", s.topic, err)
}

func (s *Sender) send(ctx context.Context, letters []Letter) error {
	if s.client == nil {
		if err := s.connect(ctx); err != nil {
			return err
		}
	}
	var group []*kgo.Record
	size := 0
	for i := range letters {
		value, err := s.encode(&letters[i])
		if err != nil {
			return fmt.Errorf("encode: %w", err)
		}
		if size += len(value); size > groupBytes && len(group) > 0 {
			if err := s.produce(ctx, group); err != nil {
				return err
			}
			group, size = nil, len(value)
		}
		group = append(group, &kgo.Record{Topic: s.topic, Key: letters[i].key(), Value: value})
	}
	return s.produce(ctx, group)
}

func (s *Sender) produce(ctx context.Context, records []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	// An idempotent producer holds on to records in flight until it is closed.
	defer context.AfterFunc(ctx, s.client.Close)()
	return s.client.ProduceSync(ctx, records...).FirstErr()
}

func (s *Sender) encode(letter *Letter) ([]byte, error) {
	if s.cluster.Schemas == nil {
		return json.Marshal(letter)
	}
	body, err := avro.Marshal(schema(), letter)
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(s.schemaID)), body...), err
}

func (s *Sender) connect(ctx context.Context) (err error) {
	if s.cluster.Schemas != nil {
		s.schemaID, err = s.cluster.Schemas.Register(ctx, s.topic+"-value", registry.Schema{Format: registry.Avro, Text: schemaText})
		if err != nil {
			return fmt.Errorf("register their schema: %w", err)
		}
	}
	s.client, err = kgo.NewClient(append(slices.Clone(s.cluster.Options),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerBatchMaxBytes(maxLetterBytes))...)
	if err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	return s.ensureTopic(ctx)
}

// ensureTopic looks first, because Tarn may be allowed to write to the topic but not to make it.
func (s *Sender) ensureTopic(ctx context.Context) error {
	if _, err := s.cluster.DescribeTopic(ctx, s.topic); !errors.Is(err, kafka.ErrNoTopic) {
		return err
	}
	if s.cluster.ObserveOnly {
		return errObserveOnly
	}
	_, err := s.cluster.CreateTopic(ctx, s.topic, domain.TopicSpec{
		Partitions: 1, Configs: map[string]string{"cleanup.policy": "delete", "max.message.bytes": strconv.Itoa(maxLetterBytes)},
	})
	if refusal, ok := errors.AsType[*kafka.Refusal](err); ok && refusal.Code == kerr.TopicAlreadyExists.Message {
		return nil
	}
	return err
}

// Close disconnects. A later Send connects again.
func (s *Sender) Close() {
	if s.client != nil {
		s.client.Close()
		s.client = nil
	}
}
