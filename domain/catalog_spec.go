package domain

import (
	"cmp"
	"strings"
)

// CatalogKind says which API a catalog speaks. The values are Confluent's.
type CatalogKind string

// The kinds of catalog.
const (
	GlueCatalog CatalogKind = "AwsGlue"
	// RESTCatalog is any Iceberg REST catalog with OAuth.
	RESTCatalog  CatalogKind = "Snowflake"
	UnityCatalog CatalogKind = "Unity"
)

// Format is the table format that this kind of catalog takes.
func (k CatalogKind) Format() TableFormat {
	if k == UnityCatalog {
		return Delta
	}
	return Iceberg
}

// CatalogSpec is what was asked of a catalog integration.
type CatalogSpec struct {
	DisplayName string        `json:"display_name"`
	Suspended   bool          `json:"suspended,omitempty"`
	Config      CatalogConfig `json:"config"`
}

// CatalogConfig says where a catalog is, and how to sign in to it.
type CatalogConfig struct {
	Kind CatalogKind `json:"kind"`
	// Namespace holds the tables that name none of their own. Empty means the cluster's id.
	Namespace string `json:"namespace,omitempty"`
	// ProviderIntegration is Glue's one setting. The rest are for the other kinds.
	ProviderIntegration string `json:"provider_integration,omitempty"`

	Endpoint string `json:"endpoint,omitempty"`
	// TokenEndpoint is empty when the catalog issues its own tokens.
	TokenEndpoint string `json:"token_endpoint,omitempty"`
	// Warehouse is a REST catalog's warehouse, or the catalog's name in Unity.
	Warehouse  string `json:"warehouse,omitempty"`
	OAuthScope string `json:"oauth_scope,omitempty"`
	ClientID   string `json:"client_id,omitempty"`
	// SecretRef names the sealed client secret.
	SecretRef string `json:"secret_ref,omitempty"`
}

const maxCatalogDisplayName = 255

func (s CatalogSpec) check() error {
	if strings.TrimSpace(s.DisplayName) == "" {
		return InvalidField("display_name", "display_name is required")
	}
	return cmp.Or(checkText("display_name", s.DisplayName, maxCatalogDisplayName), s.Config.check())
}

// Fields in these errors have the names that each kind gives them in the API.
func (c CatalogConfig) check() error {
	required := func(name, value string) error {
		if value == "" {
			return InvalidField("config/"+name, "a catalog of kind %s needs %s", c.Kind, name)
		}
		return checkText("config/"+name, value, maxSettingLength)
	}
	signIn := cmp.Or(required("client_id", c.ClientID), required("client_secret", c.SecretRef),
		checkEndpoint("config/token_endpoint", c.TokenEndpoint))
	switch c.Kind {
	case GlueCatalog:
		return cmp.Or(required("provider_integration_id", c.ProviderIntegration), checkCatalogName("config/custom_database", c.Namespace))
	case RESTCatalog:
		return cmp.Or(required("endpoint", c.Endpoint), checkEndpoint("config/endpoint", c.Endpoint), signIn,
			required("warehouse", c.Warehouse), required("allowed_scope", c.OAuthScope), checkCatalogName("config/custom_namespace", c.Namespace))
	case UnityCatalog:
		return cmp.Or(required("workspace_endpoint", c.Endpoint), checkEndpoint("config/workspace_endpoint", c.Endpoint), signIn,
			required("catalog_name", c.Warehouse), checkCatalogName("config/catalog_name", c.Warehouse), checkCatalogName("config/custom_schema", c.Namespace))
	default:
		return InvalidField("config/kind", "the catalog's kind must be AwsGlue, Snowflake (any Iceberg REST catalog) or Unity, not %q", c.Kind)
	}
}
