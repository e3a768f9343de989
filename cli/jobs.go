package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"nexus/engine/temporal"
)

func jobsCommand() *cobra.Command {
	var flags runFlags
	// withPool gives a command the job that its argument names, if it has one.
	withPool := func(use, short string, arguments int, run func(context.Context, *follower, temporal.Status) error) *cobra.Command {
		command := &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(arguments), RunE: func(command *cobra.Command, args []string) error {
			out, err := flags.newOutput(command, false)
			if err == nil {
				err = flags.pool.check()
			}
			if err != nil {
				return err
			}
			client, err := temporal.Connect(command.Context(), flags.pool.Server, out.log)
			if err != nil {
				return out.failure(err)
			}
			defer client.Close()
			var status temporal.Status
			if len(args) > 0 {
				status, err = client.Find(command.Context(), args[0])
			}
			if err == nil {
				err = run(command.Context(), &follower{Client: client, run: status.Run, name: status.Job, out: out}, status)
			}
			return out.failure(err)
		}}
		flags.pool.addTo(command, true)
		return command
	}
	resume := withPool("resume JOB", "Start a job again as it was last submitted, from its last checkpoint", 1, flags.resumeJob)
	flags.addFollowingTo(resume)
	jobs := &cobra.Command{Use: "jobs", Short: "List, watch, stop and resume the jobs of a pool of workers"}
	jobs.AddCommand(
		withPool("list", "List the jobs, each with its latest run", 0, listPoolJobs),
		withPool("status JOB", "Show a job's progress, plan and workers, or how it ended", 1, showJob),
		withPool("stop JOB", "Take a last checkpoint of a job, and end it and its schedule", 1, stopJob),
		resume,
	)
	return jobs
}

func listPoolJobs(ctx context.Context, f *follower, _ temporal.Status) error {
	jobs, err := f.List(ctx)
	if err != nil {
		return err
	}
	rows := newTable(f.out.stdout)
	fmt.Fprintln(rows, "JOB\tSTATE\tTIME")
	for _, job := range jobs {
		fmt.Fprintf(rows, "%s\t%s\t%s\n", oneLine(job.Job), job.State, job.Since.Local().Format(time.DateTime))
	}
	return rows.Flush()
}

func showJob(ctx context.Context, f *follower, status temporal.Status) error {
	rows := newTable(f.out.stdout)
	field := func(name, value string) {
		if value != "" {
			fmt.Fprintf(rows, "%s:\t%s\n", name, oneLine(value))
		}
	}
	ending := func(of temporal.Status, name string) (temporal.Outcome, error) {
		word := map[temporal.State]string{temporal.Scheduled: "for", temporal.Running: "since"}[of.State]
		if field(name, fmt.Sprint(of.State, " ", cmp.Or(word, "at"), " ", of.Since.Local().Format(time.DateTime))); of.Open() {
			return temporal.Outcome{Progress: of.Progress}, nil
		}
		outcome, err := f.Wait(ctx, of.Run)
		if outcome.Failure != nil {
			field("error", outcome.Failure.Text)
		}
		return outcome, err
	}
	field("job", status.Job)
	outcome, err := ending(status, "state")
	if err != nil {
		return err
	}
	cron, before, err := f.Schedule(ctx, status.Run)
	if field("cron", cron); err == nil && before.ID != "" {
		if last, gone := f.Status(ctx, before); gone == nil { // Temporal forgets old runs
			_, err = ending(last, "last run")
		}
	}
	p := &outcome.Progress
	if field("waiting", status.Waiting); p.Leader != "" {
		field("progress", poolHeadline(p))
	}
	if field("reason", p.Reason); p.Checkpoint.Number > 0 {
		field("checkpoint", fmt.Sprint(p.Checkpoint.Number, " at ", p.Checkpoint.Time.Local().Format(time.DateTime)))
	}
	field("state dir", p.StateDir)
	for _, line := range p.Plan {
		field("plan", line)
	}
	field("leader", p.Leader)
	for _, worker := range p.Workers {
		field("worker", fmt.Sprintf("%s has %d splits, and has read %d rows", worker.Name, worker.Splits, worker.Rows))
	}
	for _, line := range p.Lines {
		if line.Level >= slog.LevelWarn {
			field("warning", line.Time.Local().Format(time.DateTime)+" "+line.Message)
		}
	}
	return cmp.Or(rows.Flush(), err)
}

func stopJob(ctx context.Context, f *follower, status temporal.Status) error {
	if !status.Open() {
		f.out.log.Info(fmt.Sprintf("the job %s has already %s", status.Job, status.State))
		return nil
	}
	if err := f.Stop(ctx, status.Job); err != nil {
		return err
	}
	latest, err := f.Status(ctx, temporal.Run{Job: status.Job}) // a job that repeats may have gone on to another run
	if err != nil {
		return err
	}
	f.run, f.stopping = latest.Run, true
	f.note(status.Lines)
	return f.follow(ctx, 0)
}

func (f *runFlags) resumeJob(ctx context.Context, follower *follower, status temporal.Status) (err error) {
	if status.Open() {
		return fmt.Errorf("the job %s is already %s", status.Job, status.State)
	}
	cron, _, err := follower.Schedule(ctx, status.Run)
	if err == nil {
		follower.run, err = follower.Resume(ctx, status.Run)
	}
	if err != nil {
		return err
	}
	return f.afterStart(ctx, follower, cron != "")
}
