package s3

import (
	"bytes"
	"context"
	"encoding/hex"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"tarn/internal/storage"
	"tarn/internal/storage/bucket"
)

// An unfinished upload is billed for but is no object. It is listed as a temporary
// file, named by its key and its id, so that a crashed writer's are swept like any other.
const (
	unfinishedMark   = ".upload-"
	unfinishedSuffix = ".tmp"
)

type multipart struct {
	*service
	key, id  *string
	checksum types.ChecksumAlgorithm

	mu    sync.Mutex
	parts map[int]types.CompletedPart
}

func (s *service) Begin(ctx context.Context, key string) (bucket.Parts, error) {
	m := &multipart{service: s, key: &key, parts: map[int]types.CompletedPart{}}
	if s.client.Options().RequestChecksumCalculation != aws.RequestChecksumCalculationWhenRequired {
		m.checksum = types.ChecksumAlgorithmCrc32
	}
	output, err := call(ctx, s, s.client.CreateMultipartUpload, func() *sdk.CreateMultipartUploadInput {
		return &sdk.CreateMultipartUploadInput{Bucket: s.bucket, Key: m.key, ChecksumAlgorithm: m.checksum}
	})
	if err != nil {
		return nil, err
	}
	m.id = output.UploadId
	return m, nil
}

func (m *multipart) Put(ctx context.Context, number int, data []byte) error {
	part := new(int32(number))
	output, err := call(ctx, m.service, m.client.UploadPart, func() *sdk.UploadPartInput {
		return &sdk.UploadPartInput{
			Bucket: m.bucket, Key: m.key, UploadId: m.id, PartNumber: part, Body: bytes.NewReader(data), ChecksumAlgorithm: m.checksum,
		}
	})
	if err != nil {
		return err
	}
	completed := types.CompletedPart{PartNumber: part, ETag: output.ETag}
	if m.checksum != "" {
		completed.ChecksumCRC32 = output.ChecksumCRC32
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.parts[number] = completed
	return nil
}

func (m *multipart) Commit(ctx context.Context, parts int) error {
	var completed types.CompletedMultipartUpload
	for number := 1; number <= parts; number++ {
		completed.Parts = append(completed.Parts, m.parts[number])
	}
	_, err := call(ctx, m.service, m.client.CompleteMultipartUpload, func() *sdk.CompleteMultipartUploadInput {
		return &sdk.CompleteMultipartUploadInput{Bucket: m.bucket, Key: m.key, UploadId: m.id, MultipartUpload: &completed}
	})
	return err
}

func (m *multipart) Abort(ctx context.Context) error {
	_, err := call(ctx, m.service, m.client.AbortMultipartUpload, func() *sdk.AbortMultipartUploadInput {
		return &sdk.AbortMultipartUploadInput{Bucket: m.bucket, Key: m.key, UploadId: m.id}
	})
	if errorCode(err) == "NoSuchUpload" {
		return nil
	}
	return err
}

// listUnfinished gives the first page of unfinished uploads, and a later sweep gets the rest. It gives
// none on any error: tables must work without the permission, and on servers that lack the call.
func (s *service) listUnfinished(ctx context.Context, prefix string) []storage.Object {
	output, err := call(ctx, s, s.client.ListMultipartUploads, func() *sdk.ListMultipartUploadsInput {
		return &sdk.ListMultipartUploadsInput{Bucket: s.bucket, Prefix: &prefix}
	})
	if err != nil {
		return nil
	}
	var objects []storage.Object
	for _, upload := range output.Uploads {
		// Without its age, one in progress could not be told from one abandoned.
		if key := aws.ToString(upload.Key); upload.Initiated != nil && strings.HasPrefix(key, prefix) {
			id := hex.EncodeToString([]byte(aws.ToString(upload.UploadId)))
			objects = append(objects, storage.Object{Name: key + unfinishedMark + id + unfinishedSuffix, Modified: *upload.Initiated})
		}
	}
	return objects
}

// unfinished gives the upload that a name from listUnfinished stands for.
func (s *service) unfinished(name string) (*multipart, bool) {
	stem, temporary := strings.CutSuffix(name, unfinishedSuffix)
	mark := strings.LastIndex(stem, unfinishedMark)
	if !temporary || mark < 0 {
		return nil, false
	}
	id, err := hex.DecodeString(stem[mark+len(unfinishedMark):])
	return &multipart{service: s, key: new(stem[:mark]), id: new(string(id))}, err == nil
}
