package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"nexus/config"
	"nexus/engine"
	"nexus/engine/checkpoint"
	"nexus/engine/temporal"
)

// checkPoolUse refuses the flags that would have no effect.
func (f *runFlags) checkPoolUse(command *cobra.Command) error {
	if command.Flags().Changed("temporal") {
		if f.http != "" {
			return errors.New("--http shows a job that runs here; for one on a pool, use `nexus jobs status`")
		}
		return f.pool.check()
	}
	for _, name := range append([]string{"detach", "cron"}, poolFlagNames...) {
		if command.Flags().Changed(name) {
			return fmt.Errorf("--%s is for a pool of workers; add --temporal HOST:PORT", name)
		}
	}
	return nil
}

func (f *runFlags) newRequest(ctx context.Context, file *config.Job, job *engine.Job, paths []engine.LocalPath) (r temporal.Request, err error) {
	if f.cron != "" && job.Settings.Streaming() {
		return r, job.Settings.At("job.mode").Errorf("a STREAMING job does not end, so --cron cannot repeat it").Suggest("remove --cron, or write BATCH")
	}
	r = temporal.Request{File: new(*file), ID: job.ID, Name: f.name, Paths: paths, Fresh: f.fresh, Cron: f.cron, StuckAfter: f.stuckAfter}
	if r.File.File, err = filepath.Abs(file.File); err == nil {
		r.StateDir, err = sharedRoot(cmp.Or(f.stateDir, os.Getenv("NEXUS_STATE_DIR")))
	}
	if root, none := f.root(); none == nil && !strings.Contains(root, "://") {
		if record, _ := checkpoint.Peek(ctx, root, job.ID); record != nil { // a worker reports damage
			r.Resumes = record.Run
		}
	}
	return r, err
}

func (f *runFlags) submit(ctx context.Context, request temporal.Request, name string, out *runOutput) error {
	client, err := temporal.Connect(ctx, f.pool.Server, out.log)
	if err != nil {
		return err
	}
	defer client.Close()
	run, err := client.Submit(ctx, request)
	if err != nil {
		return err
	}
	return f.afterStart(ctx, &follower{Client: client, run: run, name: name, out: out}, f.cron != "")
}

// afterStart follows a run. With --detach, it only waits for the workers to accept it.
func (f *runFlags) afterStart(ctx context.Context, follower *follower, repeats bool) error {
	if !f.detach && !repeats {
		follower.out.log.Info(fmt.Sprintf("the job %s runs on the pool %s; Ctrl-C commits and stops it", follower.run.Job, f.pool.Pool))
		return follower.follow(ctx, f.progress)
	}
	const lookEvery, patience = 50 * time.Millisecond, 10 * time.Second
	for start := time.Now(); !repeats && time.Since(start) < patience; time.Sleep(lookEvery) {
		status, err := follower.Status(ctx, follower.run)
		if err != nil {
			return err
		}
		if status.State == temporal.Failed {
			return follower.follow(ctx, 0)
		} else if status.Checked || !status.Open() {
			break
		}
	}
	fmt.Fprintln(follower.out.stdout, follower.run.Job)
	return nil
}

// follower shows a run on a pool as if it were here.
type follower struct {
	*temporal.Client
	run  temporal.Run
	name string
	out  *runOutput
	// stopping says that the stop is what the user came for.
	stopping bool

	shown   map[temporal.Line]bool
	trouble string
}

// follow returns when the run ends. The end of stop asks for that.
func (f *follower) follow(stop context.Context, progress time.Duration) error {
	const lookEvery = time.Second
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	defer cancel()
	ended := make(chan temporal.Outcome, 1)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(lookEvery) { // an outage of Temporal does not end the job
			if outcome, err := f.Wait(ctx, f.run); err == nil {
				ended <- outcome
				return
			}
		}
	}()
	for logged, asked, interrupt := time.Now(), false, stop.Done(); ; {
		select {
		case outcome := <-ended:
			return f.conclude(outcome)
		case <-interrupt:
			interrupt = nil
		case <-time.After(lookEvery):
		}
		if interrupt == nil && !asked {
			asked = f.Stop(ctx, f.run.Job) == nil
		}
		status, err := f.Status(ctx, f.run)
		f.show(status.Lines)
		if f.warn(status, err); progress > 0 && time.Since(logged) >= progress && status.Leader != "" {
			logged = time.Now()
			f.out.log.Info(poolHeadline(&status.Progress), slog.Group(detailsKey, "phase", status.Phase, "read", status.Read, "written", status.Written,
				"lagSeconds", status.Lag, "workers", status.Workers))
		}
	}
}

func (f *follower) warn(status temporal.Status, err error) {
	trouble, said := "", f.trouble
	switch {
	case err != nil:
		trouble = "cannot reach Temporal, and will go on trying"
	case status.Waiting != "":
		trouble = "the job is waiting: " + status.Waiting
	case status.Phase == engine.Stuck:
		if trouble = "the job is stuck: " + status.Reason; strings.HasPrefix(said, "the job is stuck") {
			return
		}
	}
	if f.trouble = trouble; trouble != "" && trouble != said {
		f.out.log.Warn(trouble)
	}
}

// note returns the lines that it has not seen.
func (f *follower) note(lines []temporal.Line) (news []temporal.Line) {
	if len(lines) == 0 {
		return nil
	}
	before := f.shown
	f.shown = map[temporal.Line]bool{}
	for _, line := range lines {
		line.Time = time.Unix(0, line.Time.UnixNano())
		if f.shown[line] = true; !before[line] {
			news = append(news, line)
		}
	}
	return news
}

func (f *follower) show(lines []temporal.Line) {
	for _, line := range f.note(lines) {
		_ = f.out.log.Handler().Handle(context.Background(), slog.NewRecord(line.Time, line.Level, line.Message, 0)) // there is nowhere left to report it
	}
}

func (f *follower) conclude(outcome temporal.Outcome) error {
	if f.show(outcome.Progress.Lines); outcome.Failure != nil {
		return outcome.Failure
	}
	for _, worker := range outcome.Progress.Workers {
		f.out.log.Info(fmt.Sprintf("the worker %s read %d rows", worker.Name, worker.Rows))
	}
	if outcome.Report.Tables != nil {
		outcome.Report.Status = &engine.Status{}
		f.out.summary(f.name, &outcome.Report)
	}
	if outcome.Finished {
		return nil
	}
	advice := "`nexus jobs resume " + f.run.Job + "` goes on from there"
	if root := outcome.Progress.StateDir; root != "" {
		advice += ", as does `nexus run` with --state-dir " + root
	}
	if f.stopping || outcome.Streaming {
		f.out.log.Info("stopped at its last checkpoint; " + advice)
		return nil
	}
	return fmt.Errorf("%w at its last checkpoint; %s", engine.ErrInterrupted, advice)
}

func poolHeadline(p *temporal.Progress) string {
	line := fmt.Sprintf("%s: %s rows read, %s written", p.Phase, humanize.Comma(p.Read), humanize.Comma(p.Written))
	if len(p.Workers) > 1 {
		line += fmt.Sprintf(", on %d workers", len(p.Workers))
	}
	if p.Lag != nil {
		line += fmt.Sprintf(", lag %v", seconds(*p.Lag))
	}
	return line
}
