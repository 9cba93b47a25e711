// Command tarn runs all of Tarn in one process, and is its command-line client.
package main

import (
	"os"

	"tarn/internal/cli"
	"tarn/internal/service"
)

func main() {
	ctx, stop := service.Interruptible()
	code := cli.Run(ctx, os.Args[1:], cli.Terminal{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
	stop()
	os.Exit(code)
}
