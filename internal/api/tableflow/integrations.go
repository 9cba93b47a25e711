package tableflow

import (
	"errors"
	"net/url"
	"strings"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
	"tarn/internal/providers"
	"tarn/internal/secrets"
	"tarn/projections"
)

const (
	// hiddenSecret stands for a secret in replies. Sent back, it leaves the secret as it is.
	hiddenSecret    = "********"
	maxSecretLength = 8192
)

// Integrations serves provider integrations, catalog integrations and regions.
type Integrations struct {
	Clusters  *kafka.Clusters
	Latest    *projections.Latest
	Vault     *secrets.Vault
	Providers *providers.Resolver
	// AWSPrincipal is the IAM identity that Tarn runs as, if its operator has said.
	AWSPrincipal string
	// AzureClientID is the Entra application that Tarn runs as, if any.
	AzureClientID string
	// DefaultRegion is the AWS region of whatever names none.
	DefaultRegion string
}

// Routes returns the routes.
func (i *Integrations) Routes() []api.Route {
	routes := append(i.providerRoutes(pimV1), i.providerRoutes(pimV2)...)
	return append(append(routes, i.catalogRoutes()...), i.regionRoute())
}

// ProviderIn returns the provider integration that a field names, if it is of the cluster's environment.
func ProviderIn(state domain.State, cluster *kafka.Cluster, field, id string) (*domain.ProviderIntegration, error) {
	provider, err := domain.FindProviderIntegration(state, id)
	if err != nil || provider.Environment != cluster.Environment {
		return nil, domain.InvalidField(field, "provider integration %q not found in environment %q", id, cluster.Environment)
	}
	return provider, nil
}

// sentSecret is a secret in a request, with the reference that it will be sealed under.
type sentSecret struct{ reference, value string }

// readSecret returns the zero value when the request brings no new secret.
func readSecret(r *api.Request, field string, sent *string) (sentSecret, error) {
	var value string
	if assignText(&value, sent); value == "" || value == hiddenSecret {
		return sentSecret{}, nil
	}
	if len(value) > maxSecretLength {
		return sentSecret{}, domain.InvalidField(field, "a secret may have at most %d bytes", maxSecretLength)
	}
	return sentSecret{reference: "secret-" + r.Mint("secret"), value: value}, nil
}

// clears reports whether a request sets a field to nothing.
func clears(sent *string) bool { return sent != nil && strings.TrimSpace(*sent) == "" }

// submitSealed is Submit for a command that refers to a secret. The secret is sealed first, and erased if the command is refused.
func (i *Integrations) submitSealed(r *api.Request, secret sentSecret, build api.Build) error {
	sealed := false
	_, err := r.Submit(func(state *projections.State) (domain.Command, error) {
		command, err := build(state)
		if err == nil {
			err = command.Admit(state)
		}
		if err == nil && secret.value != "" {
			sealed, err = true, i.Vault.Seal(r.Context(), secret.reference, []byte(secret.value))
		}
		return command, err
	})
	// After any other error, or a clash of idempotency keys, the log may hold a command that needs the secret.
	if refusal, refused := errors.AsType[*domain.Error](err); refused && sealed && refusal.Reason == domain.NotFound {
		return errors.Join(err, i.Vault.Erase(r.Context(), secret.reference))
	}
	return err
}

// replaced returns the reference of the secret that a change leaves unused, if any.
func replaced(before, after string) string {
	if before == after {
		return ""
	}
	return before
}

// checkAllowed refuses now an address that every later call to it would fail on.
func (i *Integrations) checkAllowed(field, endpoint string) error {
	address, err := url.Parse(endpoint)
	// A command's own rules have the better words for what is no address at all.
	if err != nil || address.Host == "" || !strings.HasPrefix(address.Scheme, "http") {
		return nil
	}
	if err := i.Providers.Hosts.Check(address); err != nil {
		return domain.InvalidField(field, "%v", err)
	}
	return nil
}
