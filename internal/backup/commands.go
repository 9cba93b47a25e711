package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/internal/config"
	"tarn/internal/service"
)

// BackupCommand is `tarn backup`.
type BackupCommand struct {
	File string `arg:"" help:"Where to write the backup. An earlier backup of the same log is replaced once the new one is whole."`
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
	if err := service.CheckRestored(ctx, js); err != nil {
		return err
	}
	if err := checkSucceeds(ctx, js, c.File); err != nil {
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
	File           string `arg:"" type:"existingfile" help:"A file that tarn backup wrote."`
	AllowUnchecked bool   `help:"Finish even if a table that has a data_retention_ms cannot be opened, to see whether that was raised since."`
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
	core, err := service.OpenForRestore(ctx, c.Shared, c.Logger())
	if err != nil {
		return err
	}
	defer core.Close()
	summary, err := Load(ctx, core.JetStream, file)
	if err != nil {
		return err
	}
	fmt.Fprintf(report, "Restored %s.\n", summary)
	if err := cmp.Or(core.Run(ctx, func(ctx context.Context) error { return c.settle(ctx, core, report) }), ctx.Err()); err != nil {
		return fmt.Errorf("%w. Services wait until the restore has been run again", err)
	}
	if err := service.MarkRestoring(ctx, core.JetStream, false); err != nil {
		return err
	}
	fmt.Fprintln(report, "Tarn can now be started.")
	return nil
}

// settle makes the restored state safe to act on.
func (c *RestoreCommand) settle(ctx context.Context, core *service.Core, report io.Writer) error {
	state, err := core.CatchUp(ctx)
	if err != nil {
		return err
	}
	abandoned, err := abandonJobs(ctx, core.Projection)
	for _, job := range abandoned {
		fmt.Fprintf(report, "Not run again: %s of %q (job %s).\n", job.Type, job.Target.Name, job.ID)
	}
	if err != nil {
		return err
	}
	if _, unreadable, err := core.Vault.Reseal(ctx); err != nil {
		return fmt.Errorf("check the secrets: %w", err)
	} else if unreadable > 0 {
		fmt.Fprintf(report, "Could not open %d secrets: give every service their key in --other-secret-keys.\n", unreadable)
	}
	outcomes, err := recoverTables(ctx, core, state)
	var atRisk []string
	for _, table := range outcomes {
		name := table.Cluster + "/" + table.Topic
		if len(table.kept) > 0 {
			fmt.Fprintf(report, "Table %s keeps what it was given since the backup: %s.\n", name, strings.Join(table.kept, ", "))
		}
		if table.unopened != nil {
			fmt.Fprintf(report, "Could not open table %s: %v.\n", name, table.unopened)
			if table.Spec.DataRetentionMs > 0 {
				atRisk = append(atRisk, name)
			}
		}
	}
	if err == nil && len(atRisk) > 0 && !c.AllowUnchecked {
		return fmt.Errorf("the backup's data_retention_ms may remove rows that were meant to stay in %s: "+
			"let the restore reach their storage, or pass --allow-unchecked", strings.Join(atRisk, ", "))
	}
	return err
}
