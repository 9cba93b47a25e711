package service

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"tarn/internal/config"
)

// Interruptible returns a context that ends on SIGINT or SIGTERM. A second signal ends the process at once.
func Interruptible() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// Main runs one service until a signal stops it.
func Main(flags config.Shared, assemble func(context.Context, *Core) ([]Task, error)) error {
	ctx, stop := Interruptible()
	defer stop()
	core, err := Open(ctx, flags, flags.Logger())
	if err != nil {
		return err
	}
	defer core.Close()
	tasks, err := assemble(ctx, core)
	if err != nil {
		return err
	}
	return core.Run(ctx, tasks...)
}
