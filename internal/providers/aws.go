package providers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"tarn/internal/awsconfig"
	"tarn/internal/storage"
)

const regionTimeout = 3 * time.Second

// DefaultRegion is the AWS region of whatever names none.
func DefaultRegion(ctx context.Context) string {
	settings, err := awsconfig.Load(ctx, storage.Access{})
	if err != nil {
		return awsconfig.DefaultRegion
	}
	return settings.Region
}

// newS3 makes a client for one question, which is not retried.
func newS3(settings aws.Config) *s3.Client {
	return s3.NewFromConfig(settings, func(o *s3.Options) { o.UsePathStyle, o.RetryMaxAttempts = o.BaseEndpoint != nil, 1 })
}

// bucketRegion asks a bucket for its region. S3 names it even in a redirect or a refusal; other servers may answer with none.
func bucketRegion(ctx context.Context, access storage.Access, bucket string) string {
	ctx, cancel := context.WithTimeout(ctx, regionTimeout)
	defer cancel()
	settings, err := awsconfig.Load(ctx, access)
	if err != nil {
		return ""
	}
	reply, err := newS3(settings).HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &bucket})
	if err == nil {
		return aws.ToString(reply.BucketRegion)
	}
	if refusal, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && refusal.Response != nil && refusal.Response.Response != nil {
		return refusal.Response.Header.Get("X-Amz-Bucket-Region")
	}
	return ""
}

func validateAWS(ctx context.Context, access storage.Access) error {
	settings, err := awsconfig.Load(ctx, access)
	if err != nil {
		return err
	}
	if _, err := settings.Credentials.Retrieve(ctx); err != nil || access.RoleARN != "" {
		return err
	}
	// Few S3-compatible servers have STS. To deny a listing, a server must first have recognised the keys.
	_, err = newS3(settings).ListBuckets(ctx, &s3.ListBucketsInput{MaxBuckets: aws.Int32(1)})
	if refusal, ok := errors.AsType[smithy.APIError](err); err == nil || ok && refusal.ErrorCode() == "AccessDenied" {
		return nil
	}
	return fmt.Errorf("try the keys: %w", err)
}
