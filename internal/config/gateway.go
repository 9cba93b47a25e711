package config

import (
	"crypto/tls"
	"fmt"
)

// Gateway are the flags of the gateway.
type Gateway struct {
	GatewayAddr            string `default:"127.0.0.1:6969" help:"Where the Kafka endpoint for views listens."`
	GatewayAdvertisedAddr  string `help:"Where clients reach it, such as a load balancer. Default: the address that they connected to." placeholder:"HOST:PORT"`
	GatewayTLSCert         string `name:"gateway-tls-cert" and:"gateway-tls" help:"PEM certificate chain; turns on TLS for the Kafka endpoint." placeholder:"FILE"`
	GatewayTLSKey          string `name:"gateway-tls-key" and:"gateway-tls" help:"PEM key of that certificate." placeholder:"FILE"`
	GatewayMaxConnections  int    `default:"4096" help:"Client connections that one gateway takes."`
	GatewayMaxRequestBytes int    `default:"2097152" help:"The largest Kafka request that it reads."`
}

// ServerTLS loads the certificate. It returns nil when there is none.
func (g Gateway) ServerTLS() (*tls.Config, error) {
	if g.GatewayTLSCert == "" && g.GatewayTLSKey == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(g.GatewayTLSCert, g.GatewayTLSKey)
	if err != nil {
		return nil, fmt.Errorf("--gateway-tls-cert and --gateway-tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, nil
}
