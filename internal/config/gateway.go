package config

// Gateway are the flags of the gateway.
type Gateway struct {
	GatewayAddr string `default:"127.0.0.1:6969" help:"Where the Kafka endpoint for views listens."`
}
