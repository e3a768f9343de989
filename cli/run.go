package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"nexus/config"
	"nexus/engine"
	"nexus/engine/checkpoint"
	"nexus/monitor"
	"nexus/sdk"
)

type runFlags struct {
	stateFlags
	fresh                bool
	http, logFormat      string
	progress, stuckAfter time.Duration
}

func runCommand(plugins []sdk.Plugin) *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use: "run -c FILE", Short: "Run a job, or resume it after a crash or a stop",
		Example: "  nexus run -c job.conf\n  nexus run -c daily.conf -i day=2024-01-31\n  nexus run -c stream.conf --http 8080 --log-format json",
		RunE: func(command *cobra.Command, _ []string) error {
			out, err := flags.newOutput(command)
			if err != nil {
				return err
			}
			job, validation, err := flags.check(command, plugins, false)
			if err != nil {
				return err
			}
			if out.problems(validation.Problems); validation.Problems.Failed() {
				return exitError(ExitWrong)
			}
			return out.failure(flags.run(command, job, out))
		},
	}
	flags.addTo(command)
	command.Flags().BoolVar(&flags.fresh, "fresh", false, "drop the saved state and start over")
	command.Flags().StringVar(&flags.http, "http", "", "serve a page, /metrics, /health and /status at [HOST:]PORT (default host: 127.0.0.1)")
	command.Flags().StringVar(&flags.logFormat, "log-format", "text", "text, or json for one object on each line of standard error")
	command.Flags().DurationVar(&flags.progress, "progress", 30*time.Second, "the time between lines of progress where there is no terminal; 0 shows no progress anywhere")
	command.Flags().DurationVar(&flags.stuckAfter, "stuck-after", time.Minute, "how long one step or a source's silence may last before the job counts as stuck")
	return command
}

// runOutput is where a run writes. live is nil unless it draws its progress on a terminal.
type runOutput struct {
	stdout, stderr io.Writer
	log            *slog.Logger
	live           *screen
	json           bool
}

func (f *runFlags) newOutput(command *cobra.Command) (*runOutput, error) {
	out := &runOutput{stdout: command.OutOrStdout(), stderr: command.ErrOrStderr(), json: f.logFormat == "json"}
	switch terminal := asTerminal(out.stderr); {
	case f.progress < 0 || f.stuckAfter <= 0:
		return nil, errors.New("--progress and --stuck-after take a length of time, such as 30s")
	case out.json:
		out.log = slog.New(slog.NewJSONHandler(out.stderr, nil))
		return out, nil
	case f.logFormat != "text":
		return nil, errors.New("--log-format takes text or json")
	case terminal != nil && f.progress > 0:
		out.live = &screen{terminal: terminal}
		if out.stderr = (above{out.live, out.stderr}); asTerminal(out.stdout) != nil {
			out.stdout = above{out.live, out.stdout}
		}
	}
	out.log = slog.New(newLineHandler(out.stderr))
	return out, nil
}

func (o *runOutput) problems(problems config.Problems) {
	if !o.json {
		printProblems(o.stderr, problems)
		return
	}
	for _, p := range problems {
		if p.Severity == config.Warning {
			o.log.Warn(p.Error())
		} else {
			o.log.Error(p.Error())
		}
	}
}

func (o *runOutput) failure(err error) error {
	if o.json && err != nil {
		o.log.Error(err.Error())
		return reportFailure(io.Discard, err)
	}
	return reportFailure(o.stderr, err)
}

func (f *runFlags) run(command *cobra.Command, job *engine.Job, out *runOutput) (err error) {
	root, err := f.root()
	if err != nil {
		return err
	}
	store, err := checkpoint.Open(command.Context(), root, job.ID)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	name := cmp.Or(job.Settings.Name, f.name, filepath.Base(f.file))
	m := monitor.New(job, name, f.stuckAfter)
	if f.http != "" {
		listener, err := monitor.Listen(f.http)
		if err != nil {
			return fmt.Errorf("--http: %w; give a free port, as 8080 or 0.0.0.0:8080", err)
		}
		defer m.Serve(listener).Close()
		out.log.Info(fmt.Sprintf("the job's page is at http://%s/", listener.Addr()))
	}
	if job.Settings.Streaming() {
		out.log.Info("streaming; Ctrl-C commits and stops")
	}
	stop := follow(m, out.live, out.log, f.progress)
	report, err := job.Run(store.While(command.Context()), engine.RunOptions{Store: store, Fresh: f.fresh, Log: out.log, Stdout: out.stdout})
	if stop(); err == nil && out.json {
		logSummary(out.log, name, &report)
	} else if err == nil {
		printSummary(out.stderr, name, &report)
	}
	return err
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
