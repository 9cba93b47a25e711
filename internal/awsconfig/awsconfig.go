// Package awsconfig turns a storage.Access into the settings of an AWS client.
package awsconfig

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"tarn/internal/outbound"
	"tarn/internal/storage"
)

// renewEarly keeps a role's keys from expiring while a request is on its way.
const renewEarly = 2 * time.Minute

// DefaultRegion holds when neither the access nor the SDK's settings name one.
const DefaultRegion = "us-east-1"

// Load lays access over the SDK's own settings. It makes no network call.
func Load(ctx context.Context, access storage.Access) (aws.Config, error) {
	options := []func(*config.LoadOptions) error{config.WithRegion(access.Region), config.WithLogger(logging.Nop{})}
	if access.Endpoint != "" {
		options = append(options, config.WithBaseEndpoint(access.Endpoint))
	}
	if access.AccessKeyID != "" {
		keys := credentials.NewStaticCredentialsProvider(access.AccessKeyID, access.SecretAccessKey, access.SessionToken)
		options = append(options, config.WithCredentialsProvider(keys))
	}
	settings, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return settings, fmt.Errorf("%w: read the AWS settings: %w", storage.ErrMisconfigured, err)
	}
	settings.Region = cmp.Or(settings.Region, DefaultRegion)
	// This comes after loading, so that the process still finds its own credentials wherever its operator put them.
	if own, built := settings.HTTPClient.(*awshttp.BuildableClient); built && access.HTTPClient != nil {
		settings.HTTPClient = outbound.Over(access.HTTPClient, own.GetTransport()) // it holds AWS_CA_BUNDLE
	} else if access.HTTPClient != nil {
		settings.HTTPClient = access.HTTPClient
	}
	if access.RoleARN != "" {
		role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(settings), access.RoleARN, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = "tarn"
			if access.ExternalID != "" {
				o.ExternalID = &access.ExternalID
			}
		})
		settings.Credentials = aws.NewCredentialsCache(role, func(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = renewEarly })
	}
	return settings, nil
}
