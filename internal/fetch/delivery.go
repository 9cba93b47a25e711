package fetch

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Where the fields of a record batch's header start.
const (
	lengthAt         = 8
	leaderEpochAt    = 12
	magicAt          = 16
	checksumAt       = 17
	attributesAt     = 21
	lastDeltaAt      = 23
	firstTimestampAt = 27
	maxTimestampAt   = 35
	producerAt       = 43
	countAt          = 57
	recordsAt        = 61
)

// Bits of a batch's attributes.
const (
	codecBits        = 0x07
	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

const currentMagic = 2

// batch is one record batch as a broker stores it, or one message of the formats before Kafka 0.11.
type batch []byte

func (b batch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b batch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }
func (b batch) attributes() uint16   { return binary.BigEndian.Uint16(b[attributesAt:]) }
func (b batch) current() bool        { return len(b) >= recordsAt && b[magicAt] == currentMagic }

// end is the offset after the batch. It counts records that compaction has removed.
func (b batch) end() int64 {
	if !b.current() {
		return b.int64At(0) + 1
	}
	return b.int64At(0) + int64(b.int32At(lastDeltaAt)) + 1
}

func (b batch) leaderEpoch() int32 {
	if !b.current() {
		return unknownEpoch
	}
	return b.int32At(leaderEpochAt)
}

// firstBatch returns nil unless data starts with a whole batch: a broker may cut off the last one.
func firstBatch(data []byte) batch {
	if len(data) <= magicAt {
		return nil
	}
	size := leaderEpochAt + int64(binary.BigEndian.Uint32(data[lengthAt:]))
	if size > int64(len(data)) {
		return nil
	}
	return data[:size]
}

// delivery is the part of a response for one partition: offsets [from, to), not yet parsed.
type delivery struct {
	partition int32
	from, to  int64
	lost      bool
	lastEpoch int32
	batches   []byte
	// aborted holds the aborted transactions not yet reached, in order.
	aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction
	// aborting holds the producers whose open transaction is aborted.
	aborting map[int64]bool
}

// newDelivery returns nil if the answer holds no whole batch past the position.
func newDelivery(answer *kmsg.FetchResponseTopicPartition, position int64) *delivery {
	if answer.ErrorCode != 0 || len(answer.RecordBatches) == 0 {
		return nil
	}
	d := &delivery{partition: answer.Partition, from: position, to: position, aborted: answer.AbortedTransactions}
	size := 0
	for b := firstBatch(answer.RecordBatches); b != nil; b = firstBatch(answer.RecordBatches[size:]) {
		size += len(b)
		d.to, d.lastEpoch = max(d.to, b.end()), b.leaderEpoch()
	}
	if d.to == position {
		return nil
	}
	d.batches = answer.RecordBatches[:size]
	slices.SortFunc(d.aborted, func(x, y kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(x.FirstOffset, y.FirstOffset)
	})
	return d
}

func (d *delivery) done() bool { return d.from == d.to }

// visible reports whether a batch holds committed records. It must see every batch, in order.
func (d *delivery) visible(b batch) bool {
	for len(d.aborted) > 0 && d.aborted[0].FirstOffset < b.end() {
		if d.aborting == nil {
			d.aborting = map[int64]bool{}
		}
		d.aborting[d.aborted[0].ProducerID] = true
		d.aborted = d.aborted[1:]
	}
	attributes, producer := b.attributes(), b.int64At(producerAt)
	if attributes&controlBit != 0 {
		// A producer has one transaction open at a time, so its marker ends the aborted one.
		delete(d.aborting, producer)
		return false
	}
	return attributes&transactionalBit == 0 || !d.aborting[producer]
}
