package fetch

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// logRange is the offsets at which a cursor can go on. A negative bound is unknown.
type logRange struct{ start, end int64 }

// checkPositions settles the cursors whose position is in doubt, and returns the others.
func (b *broker) checkPositions(asks []ask) []ask {
	var brokerErr error
	return slices.DeleteFunc(asks, func(a ask) bool {
		if !a.checkEpoch && !a.checkRange {
			return false
		}
		// After one failure the rest wait too, so that a dead broker costs one timeout.
		var found logRange
		if brokerErr == nil {
			found, brokerErr = b.logRange(&a)
		}
		b.client.mu.Lock()
		defer b.client.mu.Unlock()
		switch {
		case !a.current():
		case brokerErr != nil:
			b.client.turn++
			a.cursor.servedTurn = b.client.turn
			a.cursor.retry(brokerErr)
		default:
			a.cursor.settle(found)
		}
		return true
	})
}

func (c *cursor) settle(found logRange) {
	outOfRange := !c.checkEpoch
	c.checkEpoch, c.checkRange = false, false
	switch {
	case found.end >= 0 && found.end < c.position:
		c.reader.fail(&TruncatedError{Partition: c.partition, Position: c.position, End: found.end})
	case found.start > c.position:
		c.reader.deliver(&delivery{partition: c.partition, from: c.position, to: found.start, lost: true})
		c.position, c.lastEpoch, c.due = found.start, unknownEpoch, time.Time{}
	case outOfRange:
		c.retry(kerr.OffsetOutOfRange)
	}
}

func (b *broker) logRange(a *ask) (logRange, error) {
	if a.checkEpoch {
		end, err := b.endOfEpoch(a)
		return logRange{start: -1, end: end}, err
	}
	c, partition := b.client, a.cursor.partition
	options := &a.cursor.reader.options
	starts, err := c.listOffsets(c.ctx, b.id, options.Topic, []int32{partition}, Earliest, readUncommitted)
	if err != nil {
		return logRange{}, err
	}
	ends, err := c.listOffsets(c.ctx, b.id, options.Topic, []int32{partition}, Latest, readUncommitted)
	if err != nil {
		return logRange{}, err
	}
	return logRange{start: starts[partition], end: ends[partition]}, b.sameTopic(options)
}

// sameTopic guards answers to requests that name a topic but cannot give its id.
func (b *broker) sameTopic(options *Options) error {
	topic, err := b.client.Describe(b.client.ctx, options.Topic)
	if err == nil && topic.ID != options.TopicID && options.TopicID != [16]byte{} {
		return ErrTopicReplaced
	}
	return err
}

// endOfEpoch asks a new leader where the epoch last read from ends in its log (KIP-320).
func (b *broker) endOfEpoch(a *ask) (int64, error) {
	options := &a.cursor.reader.options
	p := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	p.Partition, p.CurrentLeaderEpoch, p.LeaderEpoch = a.cursor.partition, a.leaderEpoch, a.lastEpoch
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{
		{Topic: options.Topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{p}},
	}
	response, err := request.RequestWith(b.client.ctx, b.client.kafka.Broker(int(b.id)))
	if err != nil {
		return 0, fmt.Errorf("check for truncation: %w", err)
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return 0, errors.New("check for truncation: the broker left out the partition")
	}
	found := response.Topics[0].Partitions[0]
	if err := errorForCode(found.ErrorCode); err != nil {
		return 0, fmt.Errorf("check for truncation: %w", err)
	}
	if found.EndOffset >= 0 && found.EndOffset < a.position {
		return found.EndOffset, b.sameTopic(options)
	}
	return found.EndOffset, nil
}
