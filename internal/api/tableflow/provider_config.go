package tableflow

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"strings"

	"tarn/domain"
	"tarn/internal/api"
)

var configKinds = map[domain.Cloud]string{domain.AWS: "AwsIntegrationConfig", domain.Azure: "AzureIntegrationConfig"}

// awsConfig and azureConfig serve requests, where what is absent is left as it is, and replies, which hold no secret.
type awsConfig struct {
	Kind               string  `json:"kind"`
	CustomerIAMRoleARN *string `json:"customer_iam_role_arn,omitempty"`
	IAMRoleARN         string  `json:"iam_role_arn,omitempty"`
	ExternalID         string  `json:"external_id,omitempty"`

	// Tarn's additions.
	AccessKeyID     *string `json:"access_key_id,omitempty"`
	SecretAccessKey *string `json:"secret_access_key,omitempty"`
	Endpoint        *string `json:"endpoint,omitempty"`
	Region          *string `json:"region,omitempty"`
}

type azureConfig struct {
	Kind                      string  `json:"kind"`
	CustomerAzureTenantID     *string `json:"customer_azure_tenant_id,omitempty"`
	ConfluentMultiTenantAppID string  `json:"confluent_multi_tenant_app_id,omitempty"`

	// Tarn's additions.
	ClientID           *string `json:"client_id,omitempty"`
	ClientSecret       *string `json:"client_secret,omitempty"`
	StorageAccountName *string `json:"storage_account_name,omitempty"`
	AccountKey         *string `json:"account_key,omitempty"`
	Endpoint           *string `json:"endpoint,omitempty"`
	Region             *string `json:"region,omitempty"`
}

// configChange is the config in a request.
type configChange struct {
	cloud  domain.Cloud
	secret sentSecret
	merge  func(*domain.ProviderConfig) error
}

// readKind returns the kind of the object at a field, and whether there is one.
func readKind(text json.RawMessage, field string) (kind string, present bool, err error) {
	if len(text) == 0 || string(text) == "null" {
		return "", false, nil
	}
	var header struct{ Kind string }
	err = api.DecodeJSON(text, field, &header, false)
	return header.Kind, true, err
}

// readProviderConfig returns nil when the request has no config. It refuses unknown fields: with
// the name of a key misspelt, Tarn would sign in as itself.
func readProviderConfig(r *api.Request, text json.RawMessage) (*configChange, error) {
	kind, present, err := readKind(text, "config")
	switch {
	case err != nil || !present:
		return nil, err
	case kind == configKinds[domain.AWS]:
		var config awsConfig
		if err := api.DecodeJSON(text, "config", &config, true); err != nil {
			return nil, err
		}
		return config.change(r)
	case kind == configKinds[domain.Azure]:
		var config azureConfig
		if err := api.DecodeJSON(text, "config", &config, true); err != nil {
			return nil, err
		}
		return config.change(r)
	default:
		return nil, domain.InvalidField("config/kind", "config.kind must be AwsIntegrationConfig or AzureIntegrationConfig, not %q", kind)
	}
}

func (c awsConfig) change(r *api.Request) (*configChange, error) {
	secret, err := readSecret(r, "config/secret_access_key", c.SecretAccessKey)
	return &configChange{cloud: domain.AWS, secret: secret, merge: func(config *domain.ProviderConfig) error {
		key := config.AccessKeyID
		assignText(&config.RoleARN, c.CustomerIAMRoleARN)
		assignText(&config.AccessKeyID, c.AccessKeyID)
		assignText(&config.Endpoint, c.Endpoint)
		assignText(&config.Region, c.Region)
		if config.AccessKeyID != key || secret.value != "" || clears(c.SecretAccessKey) {
			config.SecretRef = secret.reference
		}
		return nil
	}}, err
}

func (c azureConfig) change(r *api.Request) (*configChange, error) {
	clientSecret, err := readSecret(r, "config/client_secret", c.ClientSecret)
	if err != nil {
		return nil, err
	}
	accountKey, err := readSecret(r, "config/account_key", c.AccountKey)
	if err != nil {
		return nil, err
	}
	if _, err := base64.StdEncoding.DecodeString(accountKey.value); err != nil {
		return nil, domain.InvalidField("config/account_key", "account_key must be the key alone, in base64, and not a connection string")
	}
	secret := cmp.Or(clientSecret, accountKey)
	return &configChange{cloud: domain.Azure, secret: secret, merge: func(config *domain.ProviderConfig) error {
		client := config.ClientID
		assignText(&config.TenantID, c.CustomerAzureTenantID)
		assignText(&config.ClientID, c.ClientID)
		assignText(&config.Account, c.StorageAccountName)
		assignText(&config.Endpoint, c.Endpoint)
		assignText(&config.Region, c.Region)
		cleared := config.ClientID == "" && clears(c.AccountKey) || config.ClientID != "" && clears(c.ClientSecret)
		if config.ClientID != client || secret.value != "" || cleared {
			config.SecretRef = secret.reference
		}
		if config.ClientID == "" && clientSecret.value != "" || config.ClientID != "" && accountKey.value != "" {
			return domain.InvalidField("config/client_id", "give either client_id and client_secret, or account_key")
		}
		return nil
	}}, nil
}

// applyConfig returns spec with the change made.
func (i *Integrations) applyConfig(spec domain.ProviderIntegrationSpec, change *configChange) (domain.ProviderIntegrationSpec, error) {
	if change.cloud != spec.Cloud {
		return spec, domain.InvalidField("config/kind", "a config of kind %s does not fit provider %s", configKinds[change.cloud], spec.Cloud)
	}
	config := *cmp.Or(spec.Config, &domain.ProviderConfig{})
	spec.Config = &config
	if err := change.merge(&config); err != nil {
		return spec, err
	}
	return spec, i.checkAllowed("config/endpoint", config.Endpoint)
}

func unlessEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// renderProviderConfig also gives a draft one, since its owner needs the read-only fields to set up trust.
func (i *Integrations) renderProviderConfig(provider *domain.ProviderIntegration) any {
	config := cmp.Or(provider.Config, &domain.ProviderConfig{})
	if provider.Cloud == domain.Azure {
		return azureConfig{
			Kind: configKinds[domain.Azure], ConfluentMultiTenantAppID: cmp.Or(config.ClientID, i.AzureClientID),
			CustomerAzureTenantID: unlessEmpty(config.TenantID), ClientID: unlessEmpty(config.ClientID),
			StorageAccountName: unlessEmpty(config.Account), Endpoint: unlessEmpty(config.Endpoint), Region: unlessEmpty(config.Region),
		}
	}
	principal := i.AWSPrincipal
	if account, _, isRole := strings.Cut(config.RoleARN, ":role/"); principal == "" && isRole {
		// Unless told who Tarn is, offer the role's own account.
		principal = account + ":root"
	}
	return awsConfig{
		Kind: configKinds[domain.AWS], IAMRoleARN: principal, ExternalID: provider.ExternalID,
		CustomerIAMRoleARN: unlessEmpty(config.RoleARN), AccessKeyID: unlessEmpty(config.AccessKeyID),
		Endpoint: unlessEmpty(config.Endpoint), Region: unlessEmpty(config.Region),
	}
}
