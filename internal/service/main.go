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

// Main runs one service until a signal stops it. It answers probes while it waits for NATS.
func Main(flags config.Shared, listen config.HTTP, assemble func(context.Context, *Core) ([]Task, error)) (err error) {
	ctx, stop := Interruptible()
	defer stop()
	var early *front
	if listen.Addr != "" {
		if early, err = openFront(ctx, listen); err != nil {
			return err
		}
		defer early.close()
	}
	core, err := Open(ctx, flags, flags.Logger())
	if err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	defer core.Close()
	core.front = early
	core.WarnOfRisks(ctx)
	tasks, err := assemble(ctx, core)
	if err != nil {
		return err
	}
	return core.Run(ctx, tasks...)
}
