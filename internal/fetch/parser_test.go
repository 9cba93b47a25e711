package fetch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func encodeRecords(count int) []byte {
	var data []byte
	for i := range count {
		r := kmsg.Record{OffsetDelta: int32(i), Value: bytes.Repeat([]byte{byte(i)}, 100), Headers: []kmsg.Header{{Key: "h"}}}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		data = r.AppendTo(data)
	}
	return data
}

func encodeBatch(base int64, count int32, codec kgo.CompressionCodecType, records []byte) []byte {
	data := (&kmsg.RecordBatch{
		FirstOffset: base, Length: int32(recordsAt - leaderEpochAt + len(records)), Magic: currentMagic,
		Attributes: int16(codec), LastOffsetDelta: count - 1, NumRecords: count, Records: records,
	}).AppendTo(nil)
	binary.BigEndian.PutUint32(data[checksumAt:], crc32.Checksum(data[attributesAt:], castagnoli))
	return data
}

func deliveryOf(batches ...[]byte) *delivery {
	return newDelivery(&kmsg.FetchResponseTopicPartition{RecordBatches: bytes.Join(batches, nil)}, 0)
}

func TestUnreadableBatchComesAfterAllBeforeIt(t *testing.T) {
	t.Parallel()
	flipped := encodeBatch(3, 3, kgo.CodecNone, encodeRecords(3))
	flipped[recordsAt+20] ^= 1
	for want, bad := range map[error][]byte{
		errChecksum:  flipped,
		errMalformed: encodeBatch(3, 3, kgo.CodecNone, encodeRecords(2)),
		errTooLarge:  encodeBatch(3, 3, kgo.CodecSnappy, binary.AppendUvarint(nil, MaxBatchBytes+1)),
	} {
		d, p := deliveryOf(encodeBatch(0, 3, kgo.CodecNone, encodeRecords(3)), bad), newParser()
		if chunk, err := p.next(d); err != nil || len(chunk.Records) != 3 || chunk.To != 3 {
			t.Fatalf("before %q: %+v, %v", want, chunk, err)
		}
		_, err := p.next(d)
		if corrupt, ok := errors.AsType[*CorruptError](err); !ok || corrupt.From != 3 || corrupt.To != 6 || !errors.Is(err, want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestJavaSnappyOldMessagesAndACutOffBatch(t *testing.T) {
	t.Parallel()
	message := (&kmsg.MessageV1{Offset: 500, Magic: 1, Timestamp: 42, Value: []byte("old")}).AppendTo(nil)
	binary.BigEndian.PutUint32(message[lengthAt:], uint32(len(message)-leaderEpochAt))
	binary.BigEndian.PutUint32(message[leaderEpochAt:], crc32.ChecksumIEEE(message[magicAt:]))
	d := deliveryOf(encodeBatch(0, 500, kgo.CodecSnappy, xerial.Encode(nil, encodeRecords(500))), message,
		encodeBatch(501, 3, kgo.CodecNone, encodeRecords(3))[:90])
	chunk, err := newParser().next(d)
	if err != nil || chunk.To != 501 || len(chunk.Records) != 501 || !d.done() {
		t.Fatalf("%d records to offset %d, %v", len(chunk.Records), chunk.To, err)
	}
	if last := chunk.Records[500]; string(last.Value) != "old" || last.Timestamp != 42 || chunk.Records[499].Value[0] != 499%256 {
		t.Errorf("%+v", chunk.Records[499:])
	}
}

func TestParsingAllocatesNothing(t *testing.T) {
	template, p := deliveryOf(encodeBatch(0, 1000, kgo.CodecSnappy, xerial.Encode(nil, encodeRecords(1000)))), newParser()
	d := new(delivery)
	if allocations := testing.AllocsPerRun(10, func() {
		*d = *template
		if chunk, err := p.next(d); err != nil || len(chunk.Records) != 1000 {
			t.Fatal(err)
		}
	}); allocations > 0 {
		t.Fatalf("%v allocations for a batch", allocations)
	}
}

func FuzzParser(f *testing.F) {
	f.Add(encodeRecords(3), uint8(3), uint8(0))
	f.Add(xerial.Encode(nil, encodeRecords(3)), uint8(3), uint8(2))
	f.Fuzz(func(t *testing.T, records []byte, count, codec uint8) {
		for _, d := range []*delivery{
			deliveryOf(records), deliveryOf(encodeBatch(0, int32(count), kgo.CompressionCodecType(codec&codecBits), records)),
		} {
			for p := newParser(); d != nil && !d.done(); {
				chunk, err := p.next(d)
				if err != nil {
					break
				}
				if chunk.To < chunk.From {
					t.Fatalf("moved back from %d to %d", chunk.From, chunk.To)
				}
			}
		}
	})
}
