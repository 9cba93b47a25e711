package openmetadata

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"strings"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/secrets"
)

// Connection is how connectors reach a service. Tarn keeps it, and never connects with it.
type Connection struct {
	Config map[string]any `json:"config"`
}

var (
	settings     = object(members{"*": setting})
	certificates = object(members{"caCertificate": secret, "sslCertificate": secret, "sslKey": secret})
	brokerShape  = members{
		"bootstrapServers": text, "schemaRegistryURL": address, "schemaRegistryTopicSuffixName": text,
		"securityProtocol": oneOf("PLAINTEXT", "SASL_PLAINTEXT", "SASL_SSL", "SSL"),
		"saslMechanism":    oneOf("PLAIN", "GSSAPI", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"),
		"saslUsername":     text, "saslPassword": secret, "basicAuthUserInfo": secret,
		"consumerConfig": settings, "schemaRegistryConfig": settings,
	}
	awsShape = object(members{
		"enabled": boolean, "awsAccessKeyId": text, "awsSecretAccessKey": secret, "awsRegion": text, "awsSessionToken": secret, "endPointURL": address,
		"profileName": text, "assumeRoleArn": text, "assumeRoleSessionName": text, "assumeRoleSourceIdentity": text,
	}, "awsRegion")
	gcpShape = object(members{
		"gcpConfig":                    gcpCredentials,
		"gcpImpersonateServiceAccount": object(members{"impersonateServiceAccount": text, "lifetime": whole}),
	}, "gcpConfig")
	gcpCredentialShapes = map[string]shape{
		"service_account": object(members{
			"type": text, "projectId": textOrTexts, "privateKeyId": text, "privateKey": secret, "clientEmail": text, "clientId": text,
			"authUri": address, "tokenUri": address, "authProviderX509CertUrl": address, "clientX509CertUrl": address,
		}),
		"external_account": object(members{
			"type": text, "externalType": oneOf("external_account"), "audience": text, "subjectTokenType": text, "tokenURL": text,
			"credentialSource": object(members{"*": secret}),
		}),
		"gcp_credential_path": object(members{"type": text, "path": text, "projectId": textOrTexts}),
		"gcp_adc":             object(members{"type": text, "projectId": textOrTexts}),
	}

	// connectionShapes has the connection of each service type.
	connectionShapes = map[string]shape{
		"Kafka":    connectionShape("Kafka", "bootstrapServers", brokerShape, members{"consumerConfigSSL": certificates, "schemaRegistrySSL": certificates}),
		"Redpanda": connectionShape("Redpanda", "bootstrapServers", brokerShape),
		"Kinesis":  connectionShape("Kinesis", "awsConfig", members{"awsConfig": awsShape}),
		"PubSub": connectionShape("PubSub", "type", members{
			"gcpConfig": gcpShape, "projectId": text, "hostPort": text, "useEmulator": boolean,
			"schemaRegistryEnabled": boolean, "includeSubscriptions": boolean, "includeDeadLetterTopics": boolean,
		}),
		"CustomMessaging": connectionShape("CustomMessaging", "type", members{
			"sourcePythonClass": text, "connectionOptions": object(members{"*": secret}), "*": setting,
		}),
	}
)

func connectionShape(serviceType, required string, parts ...members) shape {
	all := members{
		"type": oneOf(serviceType), "topicFilterPattern": object(members{"includes": texts, "excludes": texts}), "supportsMetadataExtraction": boolean,
		// Clients of release 2.0 send this constant, and those of 1.13 refuse a reply that has it.
		"supportsProfiler": func(string, any) (any, error) { return nil, nil },
	}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	return object(all, required)
}

func gcpCredentials(path string, value any) (any, error) {
	given, _ := value.(map[string]any)
	kind, _ := given["type"].(string)
	if kind == "" && given["path"] != nil {
		kind = "gcp_credential_path"
	}
	kind = cmp.Or(kind, "service_account")
	if gcpCredentialShapes[kind] == nil {
		return nil, domain.InvalidField(path, "%s.type must be service_account, external_account, gcp_credential_path or gcp_adc", path)
	}
	shown, err := gcpCredentialShapes[kind](path, value)
	if credentials, ok := shown.(map[string]any); ok {
		credentials["type"] = kind
	}
	return shown, err
}

// setConnection puts a connection into a revision: all of it sealed in the vault, and a masked copy in the content.
// A masked value in it stands for the one that is stored.
func (w *write) setConnection(next, old *domain.Revision, sent *Connection) error {
	if sent == nil || sent.Config == nil {
		next.Content.Connection, next.ConnectionSecret = nil, ""
		return nil
	}
	config := configOf(encode(sent)) // a copy, since a write may be tried again
	if config["type"] == nil {
		config["type"] = next.Content.ServiceType
	}
	next.Content.Connection, next.ConnectionSecret = old.Content.Connection, old.ConnectionSecret
	if bytes.Equal(encode(Connection{config}), old.Content.Connection) {
		return nil
	}
	stored := []byte(old.Content.Connection)
	if old.ConnectionSecret != "" {
		var err error
		// What can no longer be opened must be sent again in full.
		if stored, err = w.vault.Open(w.ctx, old.ConnectionSecret); err != nil && !errors.Is(err, secrets.ErrErased) && !errors.Is(err, secrets.ErrUnreadable) {
			return err
		}
	}
	if _, err := unmask("connection.config", config, configOf(old.Content.Connection), configOf(stored)); err != nil {
		return err
	}
	shown, err := connectionShapes[next.Content.ServiceType]("connection.config", config)
	plain := encode(Connection{config})
	if err != nil || bytes.Equal(plain, stored) {
		return err
	}
	next.Content.Connection = encode(map[string]any{"config": shown})
	next.ConnectionSecret, err = w.seal(plain)
	return err
}

func configOf(connection []byte) map[string]any {
	var decoded Connection
	_ = api.DecodeJSON(connection, "", &decoded, false) // it is absent, or as encode wrote it
	return decoded.Config
}

// unmask replaces, in place, each masked value that is as a reply showed it with the stored one.
func unmask(path string, sent, shown, stored any) (any, error) {
	switch sent := sent.(type) {
	case string:
		switch {
		case !strings.Contains(sent, mask):
		case sent == shown && stored != nil:
			return stored, nil
		default:
			return nil, domain.InvalidField(path, "%s is masked, and Tarn has no stored value for it; send the value itself", path)
		}
	case map[string]any:
		shownMembers, _ := shown.(map[string]any)
		storedMembers, _ := stored.(map[string]any)
		for name, member := range sent {
			value, err := unmask(path+"."+name, member, shownMembers[name], storedMembers[name])
			if err != nil {
				return nil, err
			}
			sent[name] = value
		}
	}
	return sent, nil
}
