// Package cli is the nexus command. It is public, so that a program can add its own plugins:
//
//	func main() { cli.Main(append(plugins.All(), myplugin.Plugin)) }
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"nexus/sdk"
)

// The exit codes.
const (
	// ExitOK says that every row is committed, or that the job file is right.
	ExitOK = 0
	// ExitFailed says that the job failed or was interrupted.
	ExitFailed = 1
	// ExitWrong says that the job file or the command line is wrong.
	ExitWrong = 2
)

// exitError ends a command that has already said why.
type exitError int

func (e exitError) Error() string { return fmt.Sprint("exit code ", int(e)) }

// Main runs the command line of this process, and exits. The first SIGINT or SIGTERM stops a job
// cleanly; a second kills it, which is safe too.
func Main(plugins []sdk.Plugin) {
	tuneMemory()
	ctx, restoreSignals := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restoreSignals)
	os.Exit(Execute(ctx, plugins, os.Args[1:], os.Stdout, os.Stderr))
}

// Execute runs one command line, and returns its exit code. The end of ctx stops a job cleanly.
func Execute(ctx context.Context, plugins []sdk.Plugin, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "nexus",
		Short: "Move data between systems, exactly once, from SeaTunnel job files",
		Long: "Nexus moves data between systems, exactly once, from SeaTunnel job files.\n\n" +
			"Exit codes: 0 all committed, 1 the job failed, 2 the job file or command line is wrong.",
		Version: version(), SilenceErrors: true, SilenceUsage: true,
	}
	root.AddCommand(runCommand(plugins), validateCommand(plugins), convertCommand(), pluginsCommand(plugins), &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) { fmt.Fprintln(stdout, "nexus", version()) },
	})
	root.AddCommand(initCommand(plugins), previewCommand(plugins), verifyCommand(plugins))
	root.AddCommand(workerCommand(plugins), jobsCommand())
	root.AddCommand(stateCommands(plugins)...)
	root.AddCommand(contributedCommands(plugins)...)
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(ctx)
	if code, said := errors.AsType[exitError](err); said || err == nil {
		return int(code)
	}
	fmt.Fprintf(stderr, "error: %v\nSee '%s --help'.\n", err, command.CommandPath())
	return ExitWrong
}

func version() string {
	release := "development"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		release = info.Main.Version
	}
	return fmt.Sprintf("%s (%s, %s/%s)", release, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
