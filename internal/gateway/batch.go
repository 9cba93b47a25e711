package gateway

import (
	"encoding/binary"
	"hash/crc32"
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/internal/record"
)

// The layout of a record batch's header, and the bits of its attributes.
const (
	batchLengthEnd   = 12
	batchChecksumAt  = 17
	batchChecksumEnd = 21
	batchHeaderSize  = 61

	logAppendTimeBit = 0x08
	transactionalBit = 0x10
	controlBit       = 0x20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// batchWriter appends records to out as uncompressed batches that keep their
// offsets, timestamps and leader epochs. Nothing of a record that it was not
// given, nor of any producer, shows in them.
type batchWriter struct {
	out    []byte
	start  int // of the open batch
	header kmsg.RecordBatch
}

func (w *batchWriter) add(r *record.Record) {
	var attributes int16
	if r.LogAppendTime {
		attributes = logAppendTimeBit
	}
	w.addWith(attributes, r)
}

// addMarker moves a consumer past offsets that hold nothing for it, up to and
// including this one. It is a transaction's commit marker, which a client that knows
// transactions steps over; kafka-python 2.0.2 hands it to the application.
// An empty batch would not do: after ten, librdkafka reports a record too large.
func (w *batchWriter) addMarker(offset int64, leaderEpoch int32) {
	commit, coordinatorEpoch := []byte{0, 0, 0, 1}, []byte{0, 0, 0, 0, 0, 0}
	w.addWith(transactionalBit|controlBit, &record.Record{Offset: offset, Timestamp: -1, LeaderEpoch: leaderEpoch, Key: commit, Value: coordinatorEpoch})
}

func (w *batchWriter) addWith(attributes int16, r *record.Record) {
	h := &w.header
	if h.Attributes != attributes || h.PartitionLeaderEpoch != r.LeaderEpoch || r.Offset-h.FirstOffset > math.MaxInt32 ||
		(r.LogAppendTime && r.Timestamp != h.MaxTimestamp) {
		w.finish()
	}
	if h.NumRecords == 0 {
		*h = kmsg.RecordBatch{
			Magic: 2, Attributes: attributes, FirstOffset: r.Offset, PartitionLeaderEpoch: r.LeaderEpoch,
			FirstTimestamp: r.Timestamp, MaxTimestamp: r.Timestamp, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		}
		w.start, w.out = len(w.out), append(w.out, make([]byte, batchHeaderSize)...)
	}
	h.NumRecords++
	h.LastOffsetDelta, h.MaxTimestamp = int32(r.Offset-h.FirstOffset), max(h.MaxTimestamp, r.Timestamp)

	elapsed := r.Timestamp - h.FirstTimestamp
	size := 1 + kbin.VarlongLen(elapsed) + kbin.VarintLen(h.LastOffsetDelta) + sizeOf(r.Key) + sizeOf(r.Value) + kbin.VarintLen(int32(len(r.Headers)))
	for _, header := range r.Headers {
		size += sizeOf(header.Key) + sizeOf(header.Value)
	}
	out := append(kbin.AppendVarint(w.out, int32(size)), 0) // records have no attributes
	out = kbin.AppendVarint(kbin.AppendVarlong(out, elapsed), h.LastOffsetDelta)
	out = kbin.AppendVarintBytes(kbin.AppendVarintBytes(out, r.Key), r.Value)
	out = kbin.AppendVarint(out, int32(len(r.Headers)))
	for _, header := range r.Headers {
		out = kbin.AppendVarintBytes(kbin.AppendVarintBytes(out, header.Key), header.Value)
	}
	w.out = out
}

func sizeOf(field []byte) int { return kbin.VarintLen(int32(len(field))) + len(field) }

// finish closes the open batch, if any, and returns all that was written.
func (w *batchWriter) finish() []byte {
	if w.header.NumRecords > 0 {
		batch := w.out[w.start:]
		w.header.Length = int32(len(batch) - batchLengthEnd)
		w.header.AppendTo(batch[:0])
		binary.BigEndian.PutUint32(batch[batchChecksumAt:], crc32.Checksum(batch[batchChecksumEnd:], castagnoli))
		w.header.NumRecords = 0
	}
	return w.out
}
