package fetch

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// broker fetches the partitions that one broker leads, one request at a time.
type broker struct {
	client  *Client
	id      int32
	wake    chan struct{}
	cursors map[*cursor]struct{}
}

// ask is a cursor as it stood when a request was made for it.
type ask struct {
	cursor                 *cursor
	moves                  int
	position               int64
	leaderEpoch, lastEpoch int32
	maxBytes               int32
	checkEpoch, checkRange bool
	servedTurn             uint64
}

func (a *ask) current() bool { return a.cursor.moves == a.moves }

// topicKey names a topic as a response does: by id from version 13 on, and by name before.
type topicKey struct {
	name string
	id   [16]byte
}

const firstVersionWithTopicIDs = 13

func (b *broker) run() {
	var asks []ask
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	for b.client.ctx.Err() == nil {
		var idle time.Duration
		if asks, idle = b.due(asks[:0], time.Now()); len(asks) > 0 {
			b.fetch(b.checkPositions(asks))
			clear(asks)
			b.client.holdBack()
			continue
		}
		timer.Reset(idle)
		select {
		case <-b.client.ctx.Done():
		case <-b.wake:
		case <-timer.C:
		}
	}
}

// due lists the cursors to fetch now, or says how long to wait. The longest unserved come
// first, since a broker fills a response in the order of the request.
func (b *broker) due(asks []ask, now time.Time) ([]ask, time.Duration) {
	b.client.mu.Lock()
	defer b.client.mu.Unlock()
	idle := time.Hour
	for c := range b.cursors {
		wait := max(c.due.Sub(now), c.reader.notBefore.Sub(now))
		if !c.reader.hasRoom() {
			wait = quietPoll
		}
		if wait > 0 {
			idle = min(idle, wait)
			continue
		}
		asks = append(asks, ask{
			cursor: c, moves: c.moves, position: c.position, leaderEpoch: c.leaderEpoch, lastEpoch: c.lastEpoch,
			maxBytes: c.reader.partitionBytes(), checkEpoch: c.checkEpoch, checkRange: c.checkRange,
			servedTurn: c.servedTurn,
		})
	}
	slices.SortFunc(asks, func(x, y ask) int { return cmp.Compare(x.servedTurn, y.servedTurn) })
	return asks, idle
}

// fetchRequest names a topic once, as brokers need. When two readers want one partition,
// or two incarnations of one topic, the later waits for the next request.
func fetchRequest(asks []ask) (*kmsg.FetchRequest, map[string]map[int32]*ask) {
	request := kmsg.NewPtrFetchRequest()
	request.MaxBytes, request.IsolationLevel = responseBytes, readCommitted
	asked := map[string]map[int32]*ask{}
	index := map[string]int{}
	for i := range asks {
		a := &asks[i]
		options := &a.cursor.reader.options
		if asked[options.Topic] == nil {
			asked[options.Topic], index[options.Topic] = map[int32]*ask{}, len(request.Topics)
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: options.Topic, TopicID: options.TopicID})
		}
		topic := &request.Topics[index[options.Topic]]
		if topic.TopicID != options.TopicID || asked[options.Topic][a.cursor.partition] != nil {
			continue
		}
		asked[options.Topic][a.cursor.partition] = a
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset = a.cursor.partition, a.position
		p.CurrentLeaderEpoch, p.PartitionMaxBytes = a.leaderEpoch, a.maxBytes
		topic.Partitions = append(topic.Partitions, p)
	}
	return request, asked
}

func (b *broker) fetch(asks []ask) {
	if len(asks) == 0 {
		return
	}
	request, asked := fetchRequest(asks)
	response, err := request.RequestWith(b.client.ctx, b.client.kafka.Broker(int(b.id)))
	if err == nil {
		err = errorForCode(response.ErrorCode)
	}
	var answers []answer
	if err == nil {
		answers = matchAnswers(request, response, asked)
	}
	now := time.Now()
	b.client.mu.Lock()
	defer b.client.mu.Unlock()
	// Whatever is left unanswered, as when a quota throttles the client, waits for the next poll.
	for _, partitions := range asked {
		for _, a := range partitions {
			switch {
			case !a.current():
			case err != nil:
				a.cursor.retry(err)
			default:
				a.cursor.rest(now)
			}
		}
	}
	progress := slices.ContainsFunc(answers, func(a answer) bool { return a.delivery != nil })
	for _, a := range answers {
		if a.ask.current() {
			a.apply(now, progress)
		}
	}
}

// answer is what a response holds for one cursor.
type answer struct {
	ask       *ask
	partition *kmsg.FetchResponseTopicPartition
	delivery  *delivery // nil when no whole batch came
}

func matchAnswers(request *kmsg.FetchRequest, response *kmsg.FetchResponse, asked map[string]map[int32]*ask) []answer {
	names := make(map[topicKey]string, len(request.Topics))
	for _, topic := range request.Topics {
		if response.Version >= firstVersionWithTopicIDs {
			names[topicKey{id: topic.TopicID}] = topic.Topic
		} else {
			names[topicKey{name: topic.Topic}] = topic.Topic
		}
	}
	var answers []answer
	readers := map[*Reader]bool{}
	for _, topic := range response.Topics {
		partitions := asked[names[topicKey{name: topic.Topic, id: topic.TopicID}]]
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			a := answer{ask: partitions[p.Partition], partition: p}
			if a.ask == nil {
				continue
			}
			if a.delivery = newDelivery(p, a.ask.position); a.delivery != nil {
				readers[a.ask.cursor.reader] = true
			}
			answers = append(answers, a)
		}
	}
	// A response is one allocation, which a slow reader must not keep alive on behalf of others.
	for _, a := range answers {
		if a.delivery != nil && len(readers) > 1 {
			a.delivery.batches = bytes.Clone(a.delivery.batches)
		}
	}
	return answers
}

// apply moves the cursor on. Progress says that the response held records, so that
// a partition that got none may only have been crowded out.
func (a answer) apply(now time.Time, progress bool) {
	c, r := a.ask.cursor, a.ask.cursor.reader
	if code := a.partition.ErrorCode; code != 0 {
		// An offset out of range is looked into at once, and is a fault only if that explains nothing.
		if c.checkRange = code == kerr.OffsetOutOfRange.Code; c.checkRange {
			c.due = time.Time{}
		} else {
			c.retry(errorForCode(code))
		}
		return
	}
	c.fault = fault{}
	if end := a.partition.LastStableOffset; end != c.end {
		c.end = end
		signal(r.ready)
	}
	r.charge(len(a.partition.RecordBatches), now)
	if a.delivery != nil {
		r.client.turn++
		c.position, c.lastEpoch = a.delivery.to, a.delivery.lastEpoch
		c.servedTurn, c.servedAt = r.client.turn, now
		c.rest(now)
		r.deliver(a.delivery)
	}
	if progress && c.position < c.end {
		c.due = time.Time{}
	}
}
