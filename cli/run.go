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
	pool                  poolFlags
	fresh, detach         bool
	http, logFormat, cron string
	progress, stuckAfter  time.Duration
}

func runCommand(plugins []sdk.Plugin) *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use: "run -c FILE", Short: "Run a job, or resume it after a crash or a stop",
		Example: "  nexus run -c job.conf\n  nexus run -c daily.conf -i day=2024-01-31\n  nexus run -c stream.conf --http 8080 --log-format json\n" +
			"  nexus run -c job.conf --temporal localhost:7233",
		RunE: func(command *cobra.Command, _ []string) error {
			out, err := flags.newOutput(command, flags.pool.Address == "")
			if err := errors.Join(err, flags.checkPoolUse(command)); err != nil {
				return err
			}
			job, validation, err := flags.check(command, plugins, false)
			if err != nil {
				return err
			}
			if out.problems(validation.Problems); validation.Problems.Failed() {
				return exitError(ExitWrong)
			}
			name := cmp.Or(job.Settings.Name, flags.name, filepath.Base(flags.file))
			if flags.pool.Address == "" {
				return out.failure(flags.run(command, job, name, out))
			}
			request, err := flags.newRequest(command.Context(), flags.parsed, job, validation.Paths)
			if err == nil {
				err = flags.submit(command.Context(), request, name, out)
			}
			return out.failure(err)
		},
	}
	flags.addTo(command)
	command.Flags().BoolVar(&flags.fresh, "fresh", false, "drop the saved state and start over")
	command.Flags().StringVar(&flags.http, "http", "", "serve a page, /metrics, /health and /status at [HOST:]PORT (default host: 127.0.0.1)")
	command.Flags().DurationVar(&flags.stuckAfter, "stuck-after", time.Minute, "how long one step or a source's silence may last before the job counts as stuck")
	flags.addFollowingTo(command)
	flags.pool.addTo(command, false)
	command.Flags().StringVar(&flags.cron, "cron", "", `repeat a BATCH job on the pool, at times in UTC such as "30 2 * * *"`)
	return command
}

func (f *runFlags) addLogTo(command *cobra.Command) {
	command.Flags().StringVar(&f.logFormat, "log-format", "text", "text, or json for one object on each line of standard error")
}

func (f *runFlags) addFollowingTo(command *cobra.Command) {
	f.addLogTo(command)
	command.Flags().DurationVar(&f.progress, "progress", 30*time.Second, "the time between lines of progress where there is no terminal; 0 shows no progress anywhere")
	command.Flags().BoolVar(&f.detach, "detach", false, "print the job's ID once the pool has accepted it, and return")
}

// runOutput is where a run writes. live is nil unless it draws its progress on a terminal.
type runOutput struct {
	stdout, stderr io.Writer
	log            *slog.Logger
	live           *screen
	json           bool
}

// newOutput draws progress only for a job that runs here.
func (f *runFlags) newOutput(command *cobra.Command, here bool) (*runOutput, error) {
	out := &runOutput{stdout: command.OutOrStdout(), stderr: command.ErrOrStderr(), json: f.logFormat == "json"}
	switch terminal := asTerminal(out.stderr); {
	case f.progress < 0 || f.stuckAfter <= 0 && command.Flags().Changed("stuck-after"):
		return nil, errors.New("--progress and --stuck-after take a length of time, such as 30s")
	case out.json:
		out.log = slog.New(slog.NewJSONHandler(out.stderr, nil))
		return out, nil
	case f.logFormat != "text":
		return nil, errors.New("--log-format takes text or json")
	case here && terminal != nil && f.progress > 0:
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

func (f *runFlags) run(command *cobra.Command, job *engine.Job, name string, out *runOutput) (err error) {
	root, err := f.root()
	if err != nil {
		return err
	}
	store, err := checkpoint.Open(command.Context(), root, job.ID)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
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
	if stop(); err == nil {
		out.summary(name, &report)
	}
	return err
}

func (o *runOutput) summary(name string, report *engine.Report) {
	if o.json {
		logSummary(o.log, name, report)
	} else {
		printSummary(o.stderr, name, report)
	}
}

func reportFailure(stderr io.Writer, err error) error {
	if err == nil {
		return nil
	}
	fmt.Fprintln(stderr, "error:", printable(err.Error()))
	if engine.NewFailure(err).InJobFile {
		return exitError(ExitWrong)
	}
	return exitError(ExitFailed)
}
