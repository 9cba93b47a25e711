package fetch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

// MaxBatchBytes is the most that one record batch may decompress to.
const MaxBatchBytes = 256 << 20

const (
	// The Java client frames snappy blocks behind a header that starts with this.
	xerialMagic      = "\x82SNAPPY\x00"
	xerialHeaderSize = 16
	// streamStep is room for a whole lz4 block of the Java client, which then needs no copy.
	streamStep = 64 << 10
)

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", MaxBatchBytes>>20)

// inflater decompresses into the caller's buffer and within a limit, which the library's cannot.
type inflater struct {
	source bytes.Reader
	gzip   gzip.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

// Decompress implements kgo.Decompressor.
func (f *inflater) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	return f.inflate(nil, src, codec)
}

// inflate appends to dst.
func (f *inflater) inflate(dst, src []byte, codec kgo.CompressionCodecType) (_ []byte, err error) {
	f.source.Reset(src)
	defer f.source.Reset(nil)
	switch codec {
	case kgo.CodecNone:
		return append(dst, src...), nil
	case kgo.CodecGzip:
		if err := f.gzip.Reset(&f.source); err != nil {
			return nil, err
		}
		return appendStream(dst, &f.gzip)
	case kgo.CodecSnappy:
		return appendSnappy(dst, src)
	case kgo.CodecLz4:
		if f.lz4 == nil {
			f.lz4 = lz4.NewReader(nil)
		}
		f.lz4.Reset(&f.source)
		return appendStream(dst, f.lz4)
	case kgo.CodecZstd:
		if f.zstd == nil {
			f.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(MaxBatchBytes))
			if err != nil {
				return nil, err
			}
		}
		return f.zstd.DecodeAll(src, dst)
	default:
		return nil, fmt.Errorf("codec %d is unknown", codec)
	}
}

func appendStream(dst []byte, stream io.Reader) ([]byte, error) {
	for limit := len(dst) + MaxBatchBytes; len(dst) <= limit; {
		dst = slices.Grow(dst, streamStep)
		n, err := stream.Read(dst[len(dst):cap(dst)])
		dst = dst[:len(dst)+n]
		if errors.Is(err, io.EOF) {
			return dst, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, errTooLarge
}

func appendSnappy(dst, src []byte) (_ []byte, err error) {
	limit := len(dst) + MaxBatchBytes
	if len(src) < xerialHeaderSize || !bytes.HasPrefix(src, []byte(xerialMagic)) {
		return appendSnappyBlock(dst, src, limit)
	}
	const prefixSize = 4
	for src = src[xerialHeaderSize:]; len(src) > 0 && err == nil; {
		if len(src) < prefixSize || int64(binary.BigEndian.Uint32(src)) > int64(len(src)-prefixSize) {
			return nil, s2.ErrCorrupt
		}
		end := prefixSize + int(binary.BigEndian.Uint32(src))
		dst, err = appendSnappyBlock(dst, src[prefixSize:end], limit)
		src = src[end:]
	}
	return dst, err
}

func appendSnappyBlock(dst, block []byte, limit int) ([]byte, error) {
	size, err := s2.DecodedLen(block)
	if err != nil {
		return nil, err
	}
	start := len(dst)
	if size > limit-start {
		return nil, errTooLarge
	}
	dst = slices.Grow(dst, size)[:start+size]
	_, err = s2.Decode(dst[start:], block)
	return dst, err
}
