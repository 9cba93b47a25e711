package fetch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/internal/record"
)

const (
	// chunkBytes ends a chunk while its bytes are still in the processor's cache.
	chunkBytes = 256 << 10
	// keptParserBytes keeps the buffer of a rare huge batch out of the pool.
	keptParserBytes = 16 << 20
)

var (
	errChecksum  = errors.New("its checksum is wrong")
	errMalformed = errors.New("its records are malformed")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	parsers    sync.Pool
)

// parser turns batches into records, in buffers that it uses again for each chunk.
type parser struct {
	inflater inflater
	inflated []byte
	records  []record.Record
	headers  []record.Header
}

func newParser() *parser {
	if p, ok := parsers.Get().(*parser); ok {
		return p
	}
	return &parser{}
}

func (p *parser) release() {
	if cap(p.inflated) <= keptParserBytes {
		clear(p.records[:cap(p.records)])
		clear(p.headers[:cap(p.headers)])
		parsers.Put(p)
	}
}

// next takes a chunk off the front of a delivery. An unreadable batch is reported
// only when it is first, so that all before it is returned.
func (p *parser) next(d *delivery) (Chunk, error) {
	chunk := Chunk{Partition: d.partition, From: d.from, Lost: d.lost, LeaderEpoch: unknownEpoch}
	if d.lost {
		d.from = d.to
	}
	p.inflated, p.records, p.headers = p.inflated[:0], p.records[:0], p.headers[:0]
	for read := 0; !d.done() && max(read, len(p.inflated)) < chunkBytes; {
		b, kept := firstBatch(d.batches), len(p.records)
		if err := p.parse(d, b); err != nil {
			if d.from == chunk.From {
				return Chunk{}, &CorruptError{Partition: d.partition, From: d.from, To: max(b.end(), d.from+1), Cause: err}
			}
			p.records = p.records[:kept]
			break
		}
		d.from, d.batches = max(d.from, b.end()), d.batches[len(b):]
		read, chunk.LeaderEpoch = read+len(b), b.leaderEpoch()
	}
	chunk.To, chunk.Records = d.from, p.records
	return chunk, nil
}

func (p *parser) parse(d *delivery, b batch) error {
	if !b.current() {
		return p.parseLegacy(d, b)
	}
	if crc32.Checksum(b[attributesAt:], castagnoli) != binary.BigEndian.Uint32(b[checksumAt:]) {
		return errChecksum
	}
	count := int(b.int32At(countAt))
	if !d.visible(b) || count == 0 {
		return nil
	}
	data := []byte(b[recordsAt:])
	if codec := kgo.CompressionCodecType(b.attributes() & codecBits); codec != kgo.CodecNone {
		start := len(p.inflated)
		inflated, err := p.inflater.inflate(p.inflated, data, codec)
		if err != nil {
			return fmt.Errorf("decompress: %w", err)
		}
		p.inflated, data = inflated, inflated[start:]
	}
	return p.parseRecords(d, b, data, count)
}

func (p *parser) parseRecords(d *delivery, b batch, data []byte, count int) error {
	base, end := b.int64At(0), b.end()
	firstTimestamp, appendedAt := b.int64At(firstTimestampAt), b.int64At(maxTimestampAt)
	epoch, logAppendTime := b.int32At(leaderEpochAt), b.attributes()&logAppendTimeBit != 0
	at, next := 0, base
	for range count {
		var size, timestamp, offset, keySize, valueSize, headerCount int64
		size, at = varint(data, at)
		recordEnd := int64(at) + size
		timestamp, at = varint(data, at+1) // after the attributes, which are unused
		offset, at = varint(data, at)
		keySize, at = varint(data, at)
		keyAt := at
		valueSize, at = varint(data, skip(data, at, keySize))
		valueAt := at
		headerCount, at = varint(data, skip(data, at, valueSize))
		var headers []record.Header
		if headerCount != 0 {
			headers, at = p.parseHeaders(data, at, headerCount)
		}
		if offset += base; at > len(data) || int64(at) != recordEnd || offset < next || offset >= end {
			return errMalformed
		}
		if next = offset + 1; offset < d.from {
			continue
		}
		if timestamp += firstTimestamp; logAppendTime {
			timestamp = appendedAt
		}
		// Filled in place, since a record is large to copy.
		p.records = slices.Grow(p.records, 1)[:len(p.records)+1]
		r := &p.records[len(p.records)-1]
		r.Offset, r.Timestamp, r.Partition, r.LeaderEpoch, r.LogAppendTime = offset, timestamp, d.partition, epoch, logAppendTime
		r.Key, r.Value, r.Headers = slices.Clip(field(data, keyAt, keySize)), field(data, valueAt, valueSize), headers
	}
	if at != len(data) {
		return errMalformed
	}
	return nil
}

func (p *parser) parseHeaders(data []byte, at int, count int64) (headers []record.Header, next int) {
	first := len(p.headers)
	for ; count > 0; count-- {
		keySize, keyAt := varint(data, at)
		valueSize, valueAt := varint(data, skip(data, keyAt, keySize))
		if at = skip(data, valueAt, valueSize); at > len(data) {
			break
		}
		p.headers = append(p.headers, record.Header{
			Key: slices.Clip(field(data, keyAt, keySize)), Value: slices.Clip(field(data, valueAt, valueSize)),
		})
	}
	return slices.Clip(p.headers[first:]), at
}

// parseLegacy leaves the formats before Kafka 0.11, which old logs may still hold, to the library.
func (p *parser) parseLegacy(d *delivery, b batch) error {
	if len(b) <= magicAt || b[magicAt] >= currentMagic {
		return errMalformed
	}
	parsed, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: d.from},
		&kmsg.FetchResponseTopicPartition{RecordBatches: b}, &p.inflater, nil)
	for _, r := range parsed.Records {
		timestamp := int64(-1)
		if b[magicAt] > 0 {
			timestamp = r.Timestamp.UnixMilli()
		}
		p.records = append(p.records, record.Record{
			Offset: r.Offset, Timestamp: timestamp, Partition: d.partition, LeaderEpoch: unknownEpoch,
			LogAppendTime: r.Attrs.TimestampType() == 1, Key: r.Key, Value: r.Value,
		})
	}
	return parsed.Err
}

// varint and skip give a position beyond the data when they fail, and fail at such a position.

func varint(data []byte, at int) (value int64, next int) {
	var n uint64
	for shift := uint(0); uint(at) < uint(len(data)) && shift < 64; shift += 7 {
		b := data[at]
		n, at = n|uint64(b&0x7f)<<shift, at+1
		if b < 0x80 {
			return int64(n>>1) ^ -int64(n&1), at
		}
	}
	return 0, len(data) + 1
}

// skip passes over a field's bytes. An absent field has a negative size.
func skip(data []byte, at int, size int64) int {
	return at + int(min(max(size, 0), int64(len(data)+1)))
}

func field(data []byte, at int, size int64) []byte {
	if size < 0 {
		return nil
	}
	return data[at : at+int(size)]
}
