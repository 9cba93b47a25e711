package fetch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Timestamps with a special meaning to Client.Offsets.
const (
	Earliest int64 = -2
	Latest   int64 = -1
)

const (
	readUncommitted int8 = 0
	readCommitted   int8 = 1
)

// Topic is what a broker says of a topic.
type Topic struct {
	Name string
	// ID is zero on brokers that have no topic ids.
	ID         [16]byte
	partitions []kmsg.MetadataResponseTopicPartition
}

// Partitions counts the topic's partitions.
func (t Topic) Partitions() int { return len(t.partitions) }

// Describe asks a broker, not a cache, about a topic.
func (c *Client) Describe(ctx context.Context, name string) (Topic, error) {
	answers, err := c.metadata(ctx, []string{name})
	if err != nil {
		return Topic{}, err
	}
	return topicFrom(name, answers[name])
}

func (c *Client) metadata(ctx context.Context, names []string) (map[string]*kmsg.MetadataResponseTopic, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, c.kafka)
	if err != nil {
		return nil, fmt.Errorf("ask Kafka for metadata: %w", err)
	}
	answers := make(map[string]*kmsg.MetadataResponseTopic, len(names))
	for i := range response.Topics {
		if answer := &response.Topics[i]; answer.Topic != nil {
			answers[*answer.Topic] = answer
		}
	}
	return answers, nil
}

func topicFrom(name string, answer *kmsg.MetadataResponseTopic) (Topic, error) {
	if answer == nil || answer.ErrorCode == kerr.UnknownTopicOrPartition.Code {
		return Topic{}, ErrTopicMissing
	}
	if err := errorForCode(answer.ErrorCode); err != nil {
		return Topic{}, fmt.Errorf("describe the topic: %w", err)
	}
	return Topic{Name: name, ID: answer.TopicID, partitions: answer.Partitions}, nil
}

// Offsets finds each partition's first committed offset at or after a timestamp in
// milliseconds, or its end if there is none.
func (c *Client) Offsets(ctx context.Context, topic Topic, timestamp int64) (map[int32]int64, error) {
	byLeader := map[int32][]int32{}
	for _, partition := range topic.partitions {
		if partition.Leader < 0 {
			return nil, fmt.Errorf("list offsets of partition %d: %w", partition.Partition, kerr.LeaderNotAvailable)
		}
		byLeader[partition.Leader] = append(byLeader[partition.Leader], partition.Partition)
	}
	offsets := make(map[int32]int64, len(topic.partitions))
	for leader, partitions := range byLeader {
		// The end is asked for first, so that a record produced in between is not passed over.
		ends, err := c.listOffsets(ctx, leader, topic.Name, partitions, Latest, readCommitted)
		found := ends
		if err == nil && timestamp != Latest {
			found, err = c.listOffsets(ctx, leader, topic.Name, partitions, timestamp, readCommitted)
		}
		if err != nil {
			return nil, err
		}
		for partition, offset := range found {
			if offset < 0 {
				offset = ends[partition]
			}
			offsets[partition] = offset
		}
	}
	return offsets, nil
}

func (c *Client) listOffsets(
	ctx context.Context, leader int32, topic string, partitions []int32, timestamp int64, isolation int8,
) (map[int32]int64, error) {
	wanted := kmsg.ListOffsetsRequestTopic{Topic: topic}
	for _, partition := range partitions {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = partition, timestamp
		wanted.Partitions = append(wanted.Partitions, p)
	}
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = isolation, []kmsg.ListOffsetsRequestTopic{wanted}
	response, err := request.RequestWith(ctx, c.kafka.Broker(int(leader)))
	if err != nil {
		return nil, fmt.Errorf("list offsets: %w", err)
	}
	offsets := make(map[int32]int64, len(partitions))
	for _, answer := range response.Topics {
		for _, p := range answer.Partitions {
			if err := errorForCode(p.ErrorCode); err != nil {
				return nil, fmt.Errorf("list offsets of partition %d: %w", p.Partition, err)
			}
			offsets[p.Partition] = p.Offset
		}
	}
	if len(offsets) != len(partitions) {
		return nil, errors.New("list offsets: the broker left out a partition")
	}
	return offsets, nil
}

// followMetadata keeps every cursor with its partition's leader.
func (c *Client) followMetadata() {
	ticker := time.NewTicker(c.config.MetadataInterval)
	defer ticker.Stop()
	for {
		select {
		case <-c.ctx.Done():
			return
		case <-ticker.C:
			c.refreshMetadata(true)
		case <-c.refresh:
			c.refreshMetadata(false)
		}
		select {
		case <-c.ctx.Done():
		case <-time.After(activePoll):
		}
	}
}

func (c *Client) refreshMetadata(all bool) {
	readers, names := c.readersToRefresh(all)
	if len(readers) == 0 {
		return
	}
	answers, requestErr := c.metadata(c.ctx, names)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range readers {
		topic, err := Topic{}, requestErr
		if err == nil {
			topic, err = topicFrom(r.options.Topic, answers[r.options.Topic])
		}
		r.place(topic, err)
	}
}

func (c *Client) readersToRefresh(all bool) (readers []*Reader, names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	seen := map[string]bool{}
	for r := range c.readers {
		if !all && !r.stale {
			continue
		}
		r.stale = false
		readers = append(readers, r)
		if !seen[r.options.Topic] {
			seen[r.options.Topic] = true
			names = append(names, r.options.Topic)
		}
	}
	return readers, names
}

// place acts on what metadata says of the reader's topic.
func (r *Reader) place(topic Topic, err error) {
	if r.err != nil {
		return
	}
	if err == nil && topic.ID != r.options.TopicID && r.options.TopicID != [16]byte{} {
		err = ErrTopicReplaced
	}
	r.metadataFault.note(err)
	if err != nil {
		gone := errors.Is(err, ErrTopicMissing) || errors.Is(err, ErrTopicReplaced)
		if gone && r.doubtedAt.IsZero() {
			r.doubtedAt = time.Now()
		}
		if errors.Is(err, ErrDenied) || gone && time.Since(r.doubtedAt) >= r.client.config.Doubt {
			r.fail(err)
		} else {
			r.markStale()
		}
		return
	}
	r.doubtedAt = time.Time{}
	if topic.Partitions() > r.partitions {
		r.partitions = topic.Partitions()
		signal(r.ready)
	}
	for _, partition := range topic.partitions {
		if r.options.Owns == nil || r.options.Owns(partition.Partition) {
			r.cursor(partition.Partition).follow(partition.Leader, partition.LeaderEpoch)
		}
	}
}

func (r *Reader) markStale() {
	r.stale = true
	signal(r.client.refresh)
}
