package config

import (
	"fmt"

	"github.com/nats-io/nats.go"
)

// NATS are the flags that reach NATS.
type NATS struct {
	NATSURL         string   `name:"nats-url" help:"NATS servers, separated by commas, with USER:PASSWORD@ if needed. Embedded in dev." placeholder:"URL"`
	NATSCreds       string   `name:"nats-creds" help:"A NATS credentials file." placeholder:"FILE"`
	NATSCA          string   `name:"nats-ca" help:"PEM roots that the NATS servers' certificates come from; turns on TLS." placeholder:"FILE"`
	NATSCert        string   `name:"nats-cert" and:"nats-client" help:"PEM client certificate for NATS." placeholder:"FILE"`
	NATSKey         string   `name:"nats-key" and:"nats-client" help:"PEM key of that certificate." placeholder:"FILE"`
	NATSReplicas    int      `name:"nats-replicas" default:"1" help:"Replicas of the streams that Tarn creates; 3 on a cluster."`
	NATSMonitorURLs []string `name:"nats-monitor-urls" help:"Each NATS server's monitoring address, to check that it syncs every write." placeholder:"URL"`
}

// NATSOptions returns the credentials and TLS of a connection.
func (n NATS) NATSOptions() ([]nats.Option, error) {
	var options []nats.Option
	if n.NATSCreds != "" {
		if err := nats.UserCredentials(n.NATSCreds)(new(nats.Options)); err != nil {
			return nil, fmt.Errorf("--nats-creds: %w", err)
		}
		options = append(options, nats.UserCredentials(n.NATSCreds))
	}
	if files := (TLS{CAFile: n.NATSCA, CertFile: n.NATSCert, KeyFile: n.NATSKey}); files != (TLS{}) {
		client, err := files.Client()
		if err != nil {
			return nil, fmt.Errorf("--nats-ca, --nats-cert or --nats-key: %w", err)
		}
		options = append(options, nats.Secure(client))
	}
	return options, nil
}
