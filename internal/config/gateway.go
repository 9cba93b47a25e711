package config

import "crypto/tls"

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
	return serverTLS(g.GatewayTLSCert, g.GatewayTLSKey, "--gateway-tls-cert and --gateway-tls-key")
}
