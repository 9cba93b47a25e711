// Command gateway serves topic views to Kafka consumers.
package main

import (
	"context"

	"github.com/alecthomas/kong"

	"tarn/internal/config"
	"tarn/internal/service"
)

func main() {
	var flags struct {
		config.Gateway
		config.Probes
		config.Shared
	}
	parser := kong.Parse(&flags, config.Options("gateway", "Serve topic views to Kafka consumers.")...)
	parser.FatalIfErrorf(service.Main(flags.Shared, flags.HTTP(), func(ctx context.Context, core *service.Core) ([]service.Task, error) {
		_, serve, err := core.ListenGateway(ctx, flags.Gateway)
		return []service.Task{serve, core.ServeProbes(flags.Probes)}, err
	}))
}
