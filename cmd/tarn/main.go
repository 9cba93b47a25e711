// Command tarn runs all of Tarn in one process, and is its command-line client.
package main

import (
	"github.com/alecthomas/kong"

	"tarn/internal/config"
	"tarn/internal/dev"
)

func main() {
	var commands struct {
		Dev dev.Command `cmd:"" help:"Run all of Tarn, with its own NATS, Kafka and schema registry."`
	}
	parser := kong.Parse(&commands, append(config.Options("tarn", "A control plane for Kafka topics."), dev.Defaults)...)
	parser.FatalIfErrorf(parser.Run())
}
