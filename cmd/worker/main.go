// Command worker runs Tarn's jobs and keeps its tables.
package main

import (
	"context"

	"github.com/alecthomas/kong"

	"tarn/internal/config"
	"tarn/internal/service"
)

func main() {
	var flags struct {
		config.Worker
		config.Probes
		config.Shared
	}
	options := append(config.Options("worker", "Run Tarn's jobs and keep its tables."), kong.Vars{"commit_interval": "10s", "discovery_interval": "15s"})
	parser := kong.Parse(&flags, options...)
	parser.FatalIfErrorf(service.Main(flags.Shared, flags.HTTP(), func(ctx context.Context, core *service.Core) ([]service.Task, error) {
		work, err := core.NewWorker(ctx, flags.Worker)
		return []service.Task{work, core.ServeProbes(flags.Probes)}, err
	}))
}
