package providers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/service"

	"tarn/domain"
	"tarn/internal/storage"
)

const validateTimeout = 15 * time.Second

// Validate signs in to a cloud. It says nothing of what the credentials may then do.
func Validate(ctx context.Context, spec domain.ProviderIntegrationSpec, access storage.Access) error {
	ctx, cancel := context.WithTimeout(ctx, validateTimeout)
	defer cancel()
	if spec.Cloud == domain.AWS {
		return validateAWS(ctx, access)
	}
	options := azcore.ClientOptions{Transport: access.HTTPClient, Retry: policy.RetryOptions{MaxRetries: -1}}
	if access.AccountKey != "" {
		return validateAccountKey(ctx, spec.Config.Account, access, options)
	}
	return validateEntra(ctx, access, options)
}

func validateAccountKey(ctx context.Context, account string, access storage.Access, options azcore.ClientOptions) error {
	key, err := service.NewSharedKeyCredential(account, access.AccountKey)
	if err != nil {
		return err
	}
	address := cmp.Or(access.Endpoint, "https://"+account+".blob.core.windows.net")
	client, err := service.NewClientWithSharedKeyCredential(address, key, &service.ClientOptions{ClientOptions: options})
	if err != nil {
		return err
	}
	_, err = client.GetAccountInfo(ctx, nil)
	if refusal, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return fmt.Errorf("storage account %s answered %d %s", account, refusal.StatusCode, refusal.ErrorCode)
	}
	return err
}

func validateEntra(ctx context.Context, access storage.Access, options azcore.ClientOptions) error {
	var credential azcore.TokenCredential
	var err error
	if access.ClientID != "" {
		credential, err = azidentity.NewClientSecretCredential(access.TenantID, access.ClientID, access.ClientSecret,
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options})
	} else {
		credential, err = azidentity.NewDefaultAzureCredential(&azidentity.DefaultAzureCredentialOptions{TenantID: access.TenantID})
	}
	if err == nil {
		_, err = credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{"https://storage.azure.com/.default"}})
	}
	return err
}
