// Command api serves Tarn's REST API.
package main

import (
	"context"

	"github.com/alecthomas/kong"

	"tarn/internal/config"
	"tarn/internal/service"
)

func main() {
	var flags struct {
		config.API
		config.Shared
	}
	parser := kong.Parse(&flags, config.Options("api", "Serve Tarn's REST API.")...)
	parser.FatalIfErrorf(service.Main(flags.Shared, flags.HTTP(), func(ctx context.Context, core *service.Core) ([]service.Task, error) {
		api, err := core.NewAPI(ctx, flags.API)
		if err != nil {
			return nil, err
		}
		_, serve, err := api.Listen(ctx)
		return []service.Task{serve}, err
	}))
}
