package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"nexus/config"
	"nexus/engine"
	"nexus/engine/checkpoint"
	"nexus/sdk"
)

type runFlags struct {
	jobFlags
	stateDir string
	fresh    bool
}

func runCommand(plugins []sdk.Plugin) *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use: "run -c FILE", Short: "Run a job, or resume it after a crash or a stop",
		Example: "  nexus run -c job.conf\n  nexus run -c daily.conf -i day=2024-01-31",
		RunE: func(command *cobra.Command, _ []string) error {
			job, validation, err := flags.check(command, plugins, false)
			if err != nil {
				return err
			}
			stderr := command.ErrOrStderr()
			if printProblems(stderr, validation.Problems); validation.Problems.Failed() {
				return exitError(ExitWrong)
			}
			return reportFailure(stderr, flags.run(command, job))
		},
	}
	flags.addTo(command)
	command.Flags().StringVarP(&flags.name, "name", "n", "", "the name under which state is kept (default: the file's absolute path)")
	command.Flags().StringVar(&flags.stateDir, "state-dir", "", "the folder for state (default: $NEXUS_STATE_DIR, or the user's state folder)")
	command.Flags().BoolVar(&flags.fresh, "fresh", false, "drop the saved state and start over")
	cobra.CheckErr(command.MarkFlagDirname("state-dir"))
	return command
}

func (f *runFlags) run(command *cobra.Command, job *engine.Job) error {
	root := cmp.Or(f.stateDir, os.Getenv("NEXUS_STATE_DIR"))
	if root == "" {
		user, err := userStateDir()
		if err != nil {
			return fmt.Errorf("there is no folder for the job's state (%w); name one with --state-dir or NEXUS_STATE_DIR", err)
		}
		root = filepath.Join(user, "nexus")
	}
	store, err := checkpoint.OpenDir(root, job.ID)
	if err != nil {
		return err
	}
	defer store.Close()
	stderr := command.ErrOrStderr()
	log := slog.New(newLineHandler(stderr))
	if job.Settings.Streaming() {
		log.Info("streaming; Ctrl-C commits and stops")
	}
	report, err := job.Run(command.Context(), engine.RunOptions{Store: store, Fresh: f.fresh, Log: log, Stdout: command.OutOrStdout()})
	if err == nil {
		printSummary(stderr, cmp.Or(job.Settings.Name, f.name, filepath.Base(f.file)), &report)
	}
	return err
}

func userStateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return os.UserConfigDir()
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

func reportFailure(stderr io.Writer, err error) error {
	if err == nil {
		return nil
	}
	fmt.Fprintln(stderr, "error:", printable(err.Error()))
	if _, inJobFile := errors.AsType[*config.Problem](err); inJobFile {
		return exitError(ExitWrong)
	}
	return exitError(ExitFailed)
}
