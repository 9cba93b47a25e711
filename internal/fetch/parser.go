package fetch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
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
	in, next := scanner{data: data}, base
	for range count {
		size := in.varint()
		recordEnd := int64(in.at) + size
		in.at++ // Attributes, which are unused.
		timestamp := firstTimestamp + in.varint()
		if logAppendTime {
			timestamp = appendedAt
		}
		offset := base + in.varint()
		key := in.bytes()
		value := in.bytes()
		if value != nil {
			value = data[in.at-len(value) : in.at]
		}
		var headers []record.Header
		if n := in.varint(); n != 0 {
			headers = p.parseHeaders(&in, n)
		}
		if in.failed || int64(in.at) != recordEnd || offset < next || offset >= end {
			return errMalformed
		}
		if next = offset + 1; offset < d.from {
			continue
		}
		p.records = append(p.records, record.Record{
			Offset: offset, Timestamp: timestamp, Partition: d.partition, LeaderEpoch: epoch,
			LogAppendTime: logAppendTime, Key: key, Value: value, Headers: headers,
		})
	}
	if in.at != len(data) {
		return errMalformed
	}
	return nil
}

func (p *parser) parseHeaders(in *scanner, count int64) []record.Header {
	first := len(p.headers)
	for ; count > 0 && !in.failed; count-- {
		key := in.bytes()
		p.headers = append(p.headers, record.Header{Key: key, Value: in.bytes()})
	}
	return p.headers[first:len(p.headers):len(p.headers)]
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

// scanner reads the fields of records. After a failure its results mean nothing.
type scanner struct {
	data   []byte
	at     int
	failed bool
}

func (s *scanner) varint() int64 {
	var n uint64
	for at, shift := s.at, uint(0); at < len(s.data) && shift < 64; at, shift = at+1, shift+7 {
		b := s.data[at]
		n |= uint64(b&0x7f) << shift
		if b < 0x80 {
			s.at = at + 1
			return int64(n>>1) ^ -int64(n&1)
		}
	}
	s.failed = true
	return 0
}

func (s *scanner) bytes() []byte {
	size := s.varint()
	if size < 0 {
		return nil
	}
	if size > int64(len(s.data)-s.at) {
		s.failed = true
		return nil
	}
	start := s.at
	s.at += int(size)
	return s.data[start:s.at:s.at]
}
