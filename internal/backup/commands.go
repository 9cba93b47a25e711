package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/internal/config"
	"tarn/internal/service"
)

// BackupCommand is `tarn backup`.
type BackupCommand struct {
	File string `arg:"" help:"Where to write the backup. A file that exists is replaced once the new one is whole."`
	config.Shared
}

// Run implements the command.
func (c *BackupCommand) Run() error {
	ctx, stop := service.Interruptible()
	defer stop()
	return c.Execute(ctx, os.Stdout)
}

// Execute takes the backup. With no --nats-url it looks where `tarn dev` listens by default.
func (c *BackupCommand) Execute(ctx context.Context, report io.Writer) error {
	options, err := c.NATSOptions()
	if err != nil {
		return err
	}
	conn, err := nats.Connect(cmp.Or(c.NATSURL, nats.DefaultURL), append(options, nats.Name("tarn backup"))...)
	if err != nil {
		return fmt.Errorf("--nats-url: %w", err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(c.File), ".tarn-backup-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	summary, err := Write(ctx, js, file)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), c.File); err != nil {
		return err
	}
	fmt.Fprintf(report, "Wrote %s to %s.\n", summary, c.File)
	return nil
}

// RestoreCommand is `tarn restore`. It takes a worker's settings, with which it reaches the tables' storage.
type RestoreCommand struct {
	File string `arg:"" type:"existingfile" help:"A file that tarn backup wrote."`
	config.Shared
}

// Run implements the command.
func (c *RestoreCommand) Run() error {
	ctx, stop := service.Interruptible()
	defer stop()
	return c.Execute(ctx, os.Stdout)
}

// Execute restores the backup. After an error it can be run again.
func (c *RestoreCommand) Execute(ctx context.Context, report io.Writer) error {
	file, err := os.Open(c.File)
	if err != nil {
		return err
	}
	defer file.Close()
	core, err := service.Open(ctx, c.Shared, c.Logger())
	if err != nil {
		return err
	}
	defer core.Close()
	summary, err := Load(ctx, core.JetStream, file)
	if err != nil {
		return err
	}
	fmt.Fprintf(report, "Restored %s.\n", summary)
	err = core.Run(ctx, func(ctx context.Context) error { return settle(ctx, core, report) })
	return cmp.Or(err, ctx.Err())
}

func settle(ctx context.Context, core *service.Core, report io.Writer) error {
	state, err := core.CatchUp(ctx)
	if err != nil {
		return err
	}
	abandoned, err := abandonJobs(ctx, core.Projection)
	for _, job := range abandoned {
		fmt.Fprintf(report, "Not run again: %s of %q (job %s).\n", job.Type, job.Target.Name, job.ID)
	}
	if err != nil {
		return fmt.Errorf("%w; run the restore again before starting a worker", err)
	}
	for _, problem := range adoptHeads(ctx, state, core.Heads, core.OpenStorage) {
		fmt.Fprintf(report, "Could not open table %s.\n", problem)
	}
	fmt.Fprintln(report, "Tarn can now be started.")
	return nil
}
