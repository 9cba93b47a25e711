package tableflow

import (
	"cmp"
	"maps"
	"slices"

	"tarn/domain"
)

// catalogConfigText is a config as it travels: its kind and its fields, which are all strings.
type catalogConfigText map[string]*string

// catalogFields gives the names that a kind of catalog has for the parts of its config.
func catalogFields(config *domain.CatalogConfig) map[string]*string {
	switch config.Kind {
	case domain.GlueCatalog:
		return map[string]*string{"provider_integration_id": &config.ProviderIntegration, "custom_database": &config.Namespace}
	case domain.RESTCatalog:
		return map[string]*string{
			"endpoint": &config.Endpoint, "warehouse": &config.Warehouse, "custom_namespace": &config.Namespace,
			"client_id": &config.ClientID, "allowed_scope": &config.OAuthScope, "token_endpoint": &config.TokenEndpoint,
		}
	case domain.UnityCatalog:
		return map[string]*string{
			"workspace_endpoint": &config.Endpoint, "catalog_name": &config.Warehouse, "custom_schema": &config.Namespace,
			"client_id": &config.ClientID, "token_endpoint": &config.TokenEndpoint,
		}
	default:
		return nil
	}
}

const clientSecretField = "client_secret"

// mergeCatalogConfig returns config with the request's changes. A kind that does not fit is left to the command to refuse.
func (i *Integrations) mergeCatalogConfig(config domain.CatalogConfig, sent catalogConfigText, secret sentSecret) (domain.CatalogConfig, error) {
	var kind string
	assignText(&kind, sent["kind"])
	before := config
	config.Kind = cmp.Or(domain.CatalogKind(kind), config.Kind)
	fields := catalogFields(&config)
	if fields == nil || before.Kind != "" && before.Kind != config.Kind {
		return config, nil
	}
	for _, name := range slices.Sorted(maps.Keys(sent)) {
		switch field, known := fields[name]; {
		case known:
			assignText(field, sent[name])
		case name == clientSecretField && config.Kind != domain.GlueCatalog:
			if secret.value != "" || clears(sent[name]) {
				config.SecretRef = secret.reference
			}
		case name != "kind":
			return config, domain.InvalidField("config", "a catalog of kind %s has no field %.64q", config.Kind, name)
		}
	}
	for _, name := range []string{"endpoint", "workspace_endpoint", "token_endpoint"} {
		if field := fields[name]; field != nil && sent[name] != nil {
			if err := i.checkAllowed("config/"+name, *field); err != nil {
				return config, err
			}
		}
	}
	return config, nil
}

// renderCatalogConfig has a stand-in for the client secret, which Confluent's spec requires in replies.
func renderCatalogConfig(config domain.CatalogConfig) catalogConfigText {
	reply := catalogConfigText{"kind": unlessEmpty(string(config.Kind))}
	for name, value := range catalogFields(&config) {
		if *value != "" {
			reply[name] = value
		}
	}
	if config.SecretRef != "" {
		reply[clientSecretField] = unlessEmpty(hiddenSecret)
	}
	return reply
}

var catalogTypes = map[domain.CatalogKind]string{domain.GlueCatalog: "AWS_GLUE", domain.RESTCatalog: "SNOWFLAKE", domain.UnityCatalog: "UNITY"}

type syncReply struct {
	CatalogIntegrationID string            `json:"catalog_integration_id"`
	CatalogType          string            `json:"catalog_type"`
	SyncStatus           domain.SyncStatus `json:"sync_status"`
	ErrorMessage         string            `json:"error_message,omitempty"`

	// Tarn's additions: the table's name in that catalog.
	Namespace string `json:"namespace"`
	TableName string `json:"table_name"`
}

func renderSyncs(state domain.State, table *domain.Table) []syncReply {
	replies := []syncReply{}
	for _, integration := range domain.CatalogIntegrations(state, table.Cluster) {
		if integration.Covers(table) {
			sync := integration.SyncOf(table)
			replies = append(replies, syncReply{
				CatalogIntegrationID: integration.ID, CatalogType: catalogTypes[integration.Spec.Config.Kind],
				SyncStatus: sync.Status, ErrorMessage: sync.Message, Namespace: sync.Name.Namespace, TableName: sync.Name.Table,
			})
		}
	}
	return replies
}
