// Package s3 is the storage backend for Amazon S3 and servers that speak its API.
package s3

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	sdk "github.com/aws/aws-sdk-go-v2/service/s3"

	"tarn/internal/awsconfig"
	"tarn/internal/storage"
	"tarn/internal/storage/bucket"
)

// Scheme starts the URLs of this backend.
const Scheme = "s3://"

type service struct {
	client *sdk.Client
	bucket *string
	// region is the configured one until the bucket turns out to be in another.
	region atomic.Pointer[string]
}

// Open is the storage.Opener of s3://bucket/prefix. It makes no request.
func Open(ctx context.Context, url string, access storage.Access) (storage.Store, error) {
	name, prefix, _ := strings.Cut(strings.TrimPrefix(url, Scheme), "/")
	if name == "" || strings.ContainsAny(name, " #?%@:") {
		return nil, fmt.Errorf("%w: %s is not of the form s3://bucket/prefix", storage.ErrMisconfigured, url)
	}
	config, err := awsconfig.Load(ctx, access)
	if err != nil {
		return nil, err
	}
	s := &service{client: sdk.NewFromConfig(config, adjust), bucket: &name}
	s.region.Store(&config.Region)
	store, err := bucket.New(s, Scheme+name, prefix)
	if err != nil {
		return nil, err
	}
	return store, nil
}

func adjust(options *sdk.Options) {
	options.DisableLogOutputChecksumValidationSkipped = true
	// S3 answers this to a put-if-absent that overlaps another, whose outcome a retry then learns.
	options.Retryer = retry.AddWithErrorCodes(options.Retryer, "ConditionalRequestConflict")
	if options.BaseEndpoint == nil {
		return
	}
	// Other servers seldom have a host name for each bucket, and several refuse the SDK's newer checksums.
	options.UsePathStyle = true
	if os.Getenv("AWS_REQUEST_CHECKSUM_CALCULATION") == "" {
		options.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	}
}

// call sends a request, again if the answer names another region for the bucket. Each attempt gets an input of its own.
func call[In, Out any](
	ctx context.Context, s *service, operation func(context.Context, *In, ...func(*sdk.Options)) (*Out, error), input func() *In,
) (*Out, error) {
	region := *s.region.Load()
	inRegion := func(options *sdk.Options) { options.Region = region }
	output, err := operation(ctx, input(), inRegion)
	if actual := regionNamedBy(err); actual != "" && actual != region {
		region = actual
		s.region.Store(&actual)
		output, err = operation(ctx, input(), inRegion)
	}
	return output, classify(err)
}

func (s *service) Put(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	_, err := call(ctx, s, s.client.PutObject, func() *sdk.PutObjectInput {
		input := &sdk.PutObjectInput{Bucket: s.bucket, Key: &key, Body: bytes.NewReader(data)}
		if ifAbsent {
			input.IfNoneMatch = new("*")
		}
		return input
	})
	return err
}

func (s *service) Read(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	output, err := call(ctx, s, s.client.GetObject, func() *sdk.GetObjectInput {
		input := &sdk.GetObjectInput{Bucket: s.bucket, Key: &key}
		if length != bucket.Whole {
			input.Range = new(fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
		}
		return input
	})
	if err != nil {
		return nil, err
	}
	return output.Body, nil
}

func (s *service) Size(ctx context.Context, key string) (int64, error) {
	output, err := call(ctx, s, s.client.HeadObject, func() *sdk.HeadObjectInput { return &sdk.HeadObjectInput{Bucket: s.bucket, Key: &key} })
	if err == nil {
		return aws.ToInt64(output.ContentLength), nil
	}
	if isRefusal(err) {
		// The answer to a HEAD has no body, so it cannot tell a missing file from a missing bucket.
		body, cause := s.Read(ctx, key, 0, 1)
		if cause != nil {
			return 0, cause
		}
		body.Close()
	}
	return 0, err
}

func (s *service) List(ctx context.Context, prefix, token string) ([]storage.Object, string, error) {
	output, err := call(ctx, s, s.client.ListObjectsV2, func() *sdk.ListObjectsV2Input {
		input := &sdk.ListObjectsV2Input{Bucket: s.bucket, Prefix: &prefix}
		if token != "" {
			input.ContinuationToken = &token
		}
		return input
	})
	if err != nil {
		return nil, "", err
	}
	var page []storage.Object
	for _, object := range output.Contents {
		page = append(page, storage.Object{Name: aws.ToString(object.Key), Size: aws.ToInt64(object.Size), Modified: aws.ToTime(object.LastModified)})
	}
	if aws.ToBool(output.IsTruncated) {
		return page, aws.ToString(output.NextContinuationToken), nil
	}
	return append(page, s.listUnfinished(ctx, prefix)...), "", nil
}

func (s *service) Delete(ctx context.Context, key string) error {
	if upload, found := s.unfinished(key); found {
		return upload.Abort(ctx)
	}
	_, err := call(ctx, s, s.client.DeleteObject, func() *sdk.DeleteObjectInput { return &sdk.DeleteObjectInput{Bucket: s.bucket, Key: &key} })
	return err
}
