package domain

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Cloud is whose API a provider integration speaks. AWS stands for any S3-compatible server too.
type Cloud string

// The clouds.
const (
	AWS   Cloud = "AWS"
	Azure Cloud = "AZURE"
)

// ProviderIntegrationSpec is what was asked of a provider integration.
type ProviderIntegrationSpec struct {
	ID          string `json:"id"`
	Environment string `json:"environment"`
	DisplayName string `json:"display_name,omitempty"`
	Cloud       Cloud  `json:"provider"`
	// ExternalID goes with every request for an AWS role.
	ExternalID string `json:"external_id,omitempty"`
	// Config is nil for a draft.
	Config *ProviderConfig `json:"config,omitempty"`
}

// ProviderConfig says who Tarn is in a cloud. With no secret, it starts from the process's own credentials.
type ProviderConfig struct {
	Endpoint string `json:"endpoint,omitempty"`
	Region   string `json:"region,omitempty"`

	RoleARN     string `json:"role_arn,omitempty"`
	AccessKeyID string `json:"access_key_id,omitempty"`

	TenantID string `json:"tenant_id,omitempty"`
	ClientID string `json:"client_id,omitempty"`
	// Account, when set, is the one Azure storage account that tables may name.
	Account string `json:"account,omitempty"`

	// SecretRef names the sealed secret: that of AccessKeyID, that of ClientID, or else Account's key.
	SecretRef string `json:"secret_ref,omitempty"`
}

const (
	maxProviderNameLength = 60
	maxSettingLength      = 2048
)

// The last three become part of a host name, so nothing else may pass.
var (
	roleARN      = regexp.MustCompile(`^arn:[a-z-]+:iam:[a-z0-9-]*:[\w-]*:role/[!-~]+$`)
	entraID      = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*$`)
	regionName   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]{0,62}$`)
	azureAccount = regexp.MustCompile(`^[a-z0-9]{3,24}$`)
	s3Bucket     = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)
)

var azureContainer = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{1,61}[a-z0-9]$`)

func (s ProviderIntegrationSpec) check() error {
	if s.Cloud != AWS && s.Cloud != Azure {
		return InvalidField("provider", "provider must be AWS or AZURE, not %q", s.Cloud)
	}
	if err := checkText("display_name", s.DisplayName, maxProviderNameLength); err != nil || s.Config == nil {
		return err
	}
	return s.Config.Check(s.Cloud)
}

// Check returns an *Error when the config cannot work in this cloud.
func (c ProviderConfig) Check(cloud Cloud) error {
	sealed := c.SecretRef != ""
	switch {
	case cloud == AWS && c.RoleARN == "" && c.AccessKeyID == "" && c.Endpoint == "" && !sealed:
		return InvalidField("config/customer_iam_role_arn", "give customer_iam_role_arn, or access_key_id and secret_access_key")
	case cloud == AWS && (c.AccessKeyID != "") != sealed:
		return InvalidField("config/secret_access_key", "give access_key_id and secret_access_key together")
	case cloud == Azure && c.ClientID != "" && (!sealed || c.TenantID == ""):
		return InvalidField("config/client_id", "give customer_azure_tenant_id, client_id and client_secret together")
	case cloud == Azure && c.ClientID == "" && sealed && c.Account == "":
		return InvalidField("config/storage_account_name", "give the storage_account_name that account_key belongs to")
	case cloud == Azure && c.TenantID == "" && !sealed:
		return InvalidField("config/customer_azure_tenant_id", "give customer_azure_tenant_id, or storage_account_name and account_key")
	}
	return cmp.Or(
		checkEndpoint("config/endpoint", c.Endpoint),
		checkForm("config/region", c.Region, regionName, "a region such as eu-west-1"),
		checkForm("config/customer_iam_role_arn", c.RoleARN, roleARN, "a role's ARN, such as arn:aws:iam::123456789012:role/tarn"),
		checkText("config/access_key_id", c.AccessKeyID, maxSettingLength),
		checkForm("config/customer_azure_tenant_id", c.TenantID, entraID, "a tenant's id"),
		checkForm("config/client_id", c.ClientID, entraID, "an application's id"),
		checkForm("config/storage_account_name", c.Account, azureAccount, azureAccountRule),
	)
}

const azureAccountRule = "3 to 24 lower-case letters and digits"

// check holds a table's storage to the integration that reaches it.
func (s TableStorage) check(state State) error {
	const field = "storage/provider_integration_id"
	switch s.Kind {
	case AWSStorage:
		_, err := UsableProviderIntegration(state, field, s.ProviderIntegration, AWS)
		return cmp.Or(err, checkForm("storage/bucket_name", s.Bucket, s3Bucket,
			"the bucket's name alone: 3 to 63 lower-case letters, digits, '.' and '-'"))
	case AzureStorage:
		provider, err := UsableProviderIntegration(state, field, s.ProviderIntegration, Azure)
		if err == nil && provider.Config.Account != "" && provider.Config.Account != s.Account {
			err = InvalidField("storage/storage_account_name", "provider integration %q is for another storage account", provider.ID)
		}
		return cmp.Or(err,
			checkForm("storage/storage_account_name", s.Account, azureAccount, azureAccountRule),
			checkForm("storage/container_name", s.Bucket, azureContainer, "3 to 63 lower-case letters, digits and '-'"))
	default:
		return nil
	}
}

func lastStep(field string) string { return field[strings.LastIndex(field, "/")+1:] }

// checkForm passes an empty value. Like its neighbours it never repeats the value, which may be a misplaced secret.
func checkForm(field, value string, form *regexp.Regexp, rule string) error {
	if value != "" && (len(value) > maxSettingLength || !form.MatchString(value)) {
		return InvalidField(field, "%s must be %s", lastStep(field), rule)
	}
	return nil
}

func checkText(field, value string, limit int) error {
	if utf8.RuneCountInString(value) > limit || strings.ContainsFunc(value, unicode.IsControl) {
		return InvalidField(field, "%s must be one line of at most %d characters", lastStep(field), limit)
	}
	return nil
}

func checkEndpoint(field, value string) error {
	if value == "" {
		return nil
	}
	address, err := url.Parse(value)
	switch {
	case err != nil || len(value) > maxSettingLength || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "":
		return InvalidField(field, "%s must be a URL that starts with https:// or http://", lastStep(field))
	case address.User != nil || strings.ContainsAny(value, "?#"):
		return InvalidField(field, "%s cannot hold a password, a query or a fragment", lastStep(field))
	}
	return nil
}
