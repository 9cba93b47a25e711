package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/internal/config"
	"tarn/internal/kafka"
)

const (
	deliveryTimeout = 30 * time.Second
	// batchOverhead is room for a batch's header and one record's framing.
	batchOverhead     = 128
	defaultBatchBytes = 1 << 20
)

type produceCommand struct {
	Connection
	Topic        string   `arg:""`
	File         string   `arg:"" help:"JSON Lines, one JSON array, or - for standard input."`
	KeyField     string   `help:"The top-level field whose value is each record's key." placeholder:"NAME"`
	KafkaBrokers []string `help:"Default: the cluster's, as the API lists them." placeholder:"HOST:PORT"`
	Config       string   `help:"A configuration file with the cluster's TLS and SASL." placeholder:"FILE"`
}

func (p *produceCommand) Run(c *client) error {
	topic, err := c.topic(p.Topic)
	if isNotFound(err) {
		return fmt.Errorf("%w; make it with: tarn topic create %s", err, p.Topic)
	}
	if err != nil {
		return err
	}
	if p.KeyField == "" && strings.Contains(topic.text("kafka.configs.cleanup_policy"), "compact") {
		return fail(exitInvalid, "topic %s is compacted, so each record needs a key; give --key-field", p.Topic)
	}
	file, err := p.spool(c.Terminal)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	// The whole file is checked first, so that a bad line leaves no half-loaded topic.
	limit, total := min(int(cmp.Or(topic.number("kafka.configs.max_message_bytes"), defaultBatchBytes)), 64<<20), 0
	err = readRecords(file, func(value []byte) error {
		key, err := p.key(value)
		if total++; len(key)+len(value) > limit-batchOverhead {
			return fmt.Errorf("the record has %d bytes, and the topic's max.message.bytes is %d", len(value), limit)
		}
		return err
	})
	if err != nil {
		return fail(exitInvalid, "%s: %v; nothing was sent", p.File, err)
	}
	if err := p.send(c, file, limit, total); err != nil {
		return err
	}
	return c.done(object{"topic": p.Topic, "records": total}, "Sent %d records to %s.", total, p.Topic)
}

// spool returns the input as a file that can be read twice.
func (p *produceCommand) spool(terminal Terminal) (*os.File, error) {
	input, err := terminal.open(p.File)
	if err != nil {
		return nil, err
	}
	if file, isFile := input.(*os.File); isFile {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file, nil
		}
	}
	defer func() { _ = input.Close() }()
	copied, err := os.CreateTemp("", "tarn-produce-")
	if err != nil {
		return nil, err
	}
	_ = os.Remove(copied.Name())
	if _, err := io.Copy(copied, input); err != nil {
		_ = copied.Close()
		return nil, fail(exitInvalid, "%v", err)
	}
	return copied, nil
}

func (p *produceCommand) key(value []byte) ([]byte, error) {
	if p.KeyField == "" {
		return nil, nil
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(value, &fields)
	key := fields[p.KeyField]
	if key == nil || string(key) == "null" {
		return nil, fmt.Errorf("the record has no value for %s", strconv.Quote(p.KeyField))
	}
	var text string
	if json.Unmarshal(key, &text) == nil {
		return []byte(text), nil
	}
	return key, nil
}

func (p *produceCommand) kafkaOptions(c *client) ([]kgo.Opt, error) {
	described, err := c.cluster()
	if err != nil {
		return nil, err
	}
	file, err := config.Shared{Config: p.Config}.ReadFile()
	if err != nil {
		return nil, fail(exitInvalid, "%v", err)
	}
	var settings config.Cluster
	for _, cluster := range file.Clusters {
		if cmp.Or(cluster.ID, config.DefaultClusterID) == described.text("id") {
			settings = cluster
		}
	}
	if settings.Brokers = p.KafkaBrokers; len(settings.Brokers) == 0 {
		settings.Brokers = strings.Split(described.text("brokers"), ", ")
	}
	return kafka.ClientOptions(settings)
}

func (p *produceCommand) send(c *client, file *os.File, batchBytes, total int) error {
	options, err := p.kafkaOptions(c)
	if err != nil {
		return err
	}
	producer, err := kgo.NewClient(append(options, kgo.DefaultProduceTopic(p.Topic), kgo.MaxBufferedBytes(128<<20),
		kgo.ProducerBatchMaxBytes(int32(max(batchBytes, 512))), kgo.RecordDeliveryTimeout(deliveryTimeout))...)
	if err != nil {
		return err
	}
	defer producer.Close()
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	var sent atomic.Int64
	err = readRecords(file, func(value []byte) error {
		key, err := p.key(value)
		producer.Produce(ctx, &kgo.Record{Key: key, Value: value}, func(_ *kgo.Record, err error) {
			if err != nil {
				cancel(err)
			} else {
				sent.Add(1)
			}
		})
		return cmp.Or(err, ctx.Err())
	})
	if flushed := producer.Flush(ctx); cmp.Or(err, flushed, ctx.Err()) != nil {
		return fail(exitUnavailable, "Kafka took %d of %d records: %v", sent.Load(), total, cmp.Or(context.Cause(ctx), err, flushed))
	}
	return nil
}
