package storage

import "net/http"

// Access says how to reach a bucket. Each empty field is left to the vendor SDK's own settings.
type Access struct {
	// Endpoint replaces the vendor's address, as for an S3-compatible server.
	Endpoint string
	// HTTPClient, when set, carries every call to the bucket and to the service that grants its role.
	HTTPClient *http.Client

	Region          string
	AccessKeyID     string
	SecretAccessKey string
	SessionToken    string
	// RoleARN is assumed with the keys above, or else with the process's own credentials.
	RoleARN    string
	ExternalID string

	// AccountKey is an Azure storage account's shared key.
	AccountKey string
	// TenantID, ClientID and ClientSecret name a Microsoft Entra application.
	TenantID     string
	ClientID     string
	ClientSecret string
}
