// Package cli is the command-line client. It speaks only the public API, and Kafka for `tarn produce`.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"tarn/internal/backup"
	"tarn/internal/config"
	"tarn/internal/dev"
)

type commands struct {
	Version kong.VersionFlag `env:"-" help:"Print the version."`

	Dev        dev.Command           `cmd:"" help:"Run all of Tarn, with its own NATS, Kafka and schema registry."`
	Topic      topicCommands         `cmd:"" aliases:"topics" help:"Manage Kafka topics."`
	Table      tableCommands         `cmd:"" aliases:"tables" help:"Keep topics as Iceberg and Delta tables."`
	View       viewCommands          `cmd:"" aliases:"views" help:"Manage SQL-filtered views of topics."`
	Catalog    catalogCommands       `cmd:"" help:"Describe topics and search them."`
	Job        jobCommands           `cmd:"" aliases:"jobs" help:"Follow accepted commands."`
	Key        keyCommands           `cmd:"" aliases:"keys" help:"Manage API keys."`
	Events     eventsCommand         `cmd:"" help:"Print events, or follow them."`
	Apply      applyCommand          `cmd:"" help:"Make topics, tables, views and catalog entries match a YAML file."`
	Produce    produceCommand        `cmd:"" help:"Load a JSON Lines file into a topic."`
	Backup     backup.BackupCommand  `cmd:"" help:"Save the log, the tables' heads and the sealed secrets to a file."`
	Restore    backup.RestoreCommand `cmd:"" help:"Load a backup into an empty NATS."`
	Completion completionCommand     `cmd:"" help:"Print a shell's completion script."`
	Complete   completeCommand       `cmd:"" name:"__complete" hidden:"" passthrough:""`
}

// Terminal is where a command reads and writes.
type Terminal struct {
	In       io.Reader
	Out, Err io.Writer
}

// Run runs one command line, and returns its exit code.
func Run(ctx context.Context, arguments []string, terminal Terminal) int {
	helped := false
	parser := kong.Must(&commands{}, slices.Concat(config.Options("tarn", "A control plane for Kafka topics."), []kong.Option{
		dev.Defaults, kong.Vars{"version": version()}, kong.PostBuild(limitEnvironment),
		kong.Writers(terminal.Out, terminal.Err), kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(terminal), kong.ConfigureHelp(kong.HelpOptions{NoExpandSubcommands: true}),
	})...)
	if len(arguments) == 0 || arguments[0] == "help" {
		arguments = slices.Concat(arguments[min(1, len(arguments)):], []string{"--help"})
	}
	parsed, err := parser.Parse(arguments)
	switch {
	case helped:
		return 0
	case err != nil && strings.HasPrefix(arguments[0], "-"):
		err = fail(exitInvalid, "flags come after the command, as in: tarn topic list --json")
	case err != nil:
		err = fail(exitInvalid, "%v; --help lists what there is", err)
	default:
		if err = refuseEmpty(parsed); err == nil {
			err = parsed.Run()
		}
	}
	if err == nil {
		return 0
	}
	_, _ = fmt.Fprintln(terminal.Err, "tarn:", printable(err.Error()))
	if known, ok := errors.AsType[*failure](err); ok {
		return known.code
	}
	return exitFailed
}

// version is the tag or commit that Go recorded in the binary.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return "tarn " + build.Main.Version
	}
	return "tarn (unknown)"
}

// refuseEmpty catches an unset shell variable, which would turn one resource's path into its list's.
func refuseEmpty(parsed *kong.Context) error {
	for _, part := range parsed.Path {
		if argument := part.Positional; argument != nil && argument.Required && argument.Target.IsZero() {
			return fail(exitInvalid, "<%s> is empty", argument.Name)
		}
	}
	return nil
}

// limitEnvironment keeps variables to the flags that say where things are, so
// that a stray TARN_PURGE cannot change what a command does.
func limitEnvironment(parser *kong.Kong) error {
	settings := []string{"url", "key", "cluster", "data-dir", "config", "kafka-brokers"}
	for _, group := range parser.Model.Children {
		if !slices.Contains([]string{"dev", "backup", "restore"}, group.Name) {
			for _, command := range append(group.Leaves(false), group) {
				for _, flag := range command.Flags {
					if !slices.Contains(settings, flag.Name) {
						flag.Envs, flag.Tag.Envs = nil, nil
					}
				}
			}
		}
	}
	return nil
}
