package kafka

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/aws"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"tarn/internal/awsconfig"
	"tarn/internal/config"
	"tarn/internal/storage"
)

const tokenTimeout = 10 * time.Second

func saslMechanism(settings config.SASL) (sasl.Mechanism, error) {
	user, password := settings.Username, string(settings.Password)
	var mechanism sasl.Mechanism
	switch strings.ToUpper(settings.Mechanism) {
	case "OAUTHBEARER":
		return oauthBearer(settings)
	case "AWS_MSK_IAM":
		return mskIAM(settings)
	case "PLAIN":
		mechanism = plain.Auth{User: user, Pass: password}.AsMechanism()
	case "SCRAM-SHA-256":
		mechanism = scram.Auth{User: user, Pass: password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		mechanism = scram.Auth{User: user, Pass: password}.AsSha512Mechanism()
	default:
		return nil, fmt.Errorf("sasl.mechanism must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM, not %q", settings.Mechanism)
	}
	if user == "" || password == "" {
		return nil, fmt.Errorf("%s needs sasl.username and sasl.password", mechanism.Name())
	}
	return mechanism, nil
}

func oauthBearer(settings config.SASL) (sasl.Mechanism, error) {
	if settings.TokenURL == "" || settings.ClientID == "" {
		return nil, errors.New("OAUTHBEARER needs sasl.token_url and sasl.client_id")
	}
	grant := clientcredentials.Config{TokenURL: settings.TokenURL, ClientID: settings.ClientID, ClientSecret: string(settings.ClientSecret), Scopes: settings.Scopes}
	tokens := grant.TokenSource(context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{Timeout: tokenTimeout}))
	return oauth.Oauth(func(context.Context) (oauth.Auth, error) {
		token, err := tokens.Token()
		if err != nil {
			return oauth.Auth{}, fmt.Errorf("get a token from sasl.token_url: %w", err)
		}
		return oauth.Auth{Token: token.AccessToken, Extensions: settings.Extensions}, nil
	}), nil
}

func mskIAM(settings config.SASL) (sasl.Mechanism, error) {
	own, err := awsconfig.Load(context.Background(), storage.Access{RoleARN: settings.RoleARN})
	if err != nil {
		return nil, err
	}
	return aws.ManagedStreamingIAM(func(ctx context.Context) (aws.Auth, error) {
		keys, err := own.Credentials.Retrieve(ctx)
		return aws.Auth{AccessKey: keys.AccessKeyID, SecretKey: keys.SecretAccessKey, SessionToken: keys.SessionToken, UserAgent: "tarn"}, err
	}), nil
}
