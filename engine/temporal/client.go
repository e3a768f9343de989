package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"nexus/config"
	"nexus/engine"
)

// Client submits and manages the jobs of a pool. It needs no access to their state.
type Client struct {
	Server
	client client.Client
}

// Connect reaches Temporal.
func Connect(ctx context.Context, s Server, log *slog.Logger) (*Client, error) {
	c, err := s.dial(ctx, "", log)
	return &Client{s, c}, err
}

// Close ends the connection. Jobs go on.
func (c *Client) Close() { c.client.Close() }

// Request is a job for a pool.
type Request struct {
	// File has an absolute name. ID is that of the job which it compiles to under Name.
	File     *config.Job
	ID, Name string
	Paths    []engine.LocalPath
	// StateDir may be empty, for the workers' own. Resumes is the run that must be found there, if any.
	StateDir, Resumes string
	Fresh             bool
	Cron              string
	StuckAfter        time.Duration
}

// Submit starts a job. One that repeats is checked by the workers at once, and the error may be their *engine.Failure.
func (c *Client) Submit(ctx context.Context, r Request) (Run, error) {
	var greeted hello
	if err := c.ask(ctx, helloWorkflow, func(run client.WorkflowRun) error { return run.Get(ctx, &greeted) }); err != nil {
		return Run{}, err
	}
	sealed, err := seal(r.File, greeted.PublicKey)
	if err != nil {
		return Run{}, err
	}
	s := submission{r.ID, r.Name, sealed, r.StateDir, r.Paths, r.Cron, r.Fresh, r.Resumes, r.StuckAfter}
	if r.Cron != "" {
		var outcome Outcome
		if err := c.ask(ctx, checkWorkflow, func(run client.WorkflowRun) (err error) {
			outcome, err = c.Wait(ctx, Run{run.GetID(), run.GetRunID()})
			return err
		}, s); err != nil {
			return Run{}, err
		} else if outcome.Failure != nil {
			return Run{}, outcome.Failure
		}
	}
	return c.start(ctx, s)
}

// ask runs a short workflow, which any worker answers.
func (c *Client) ask(ctx context.Context, workflow string, read func(client.WorkflowRun) error, arguments ...any) error {
	const patience = 15 * time.Second
	options := client.StartWorkflowOptions{ID: workflow + "/" + rand.Text(), TaskQueue: c.Pool, WorkflowExecutionTimeout: patience, WorkflowTaskTimeout: taskPatience}
	if len(arguments) > 0 {
		options.WorkflowExecutionTimeout *= 4
	}
	run, err := c.client.ExecuteWorkflow(ctx, options, workflow, arguments...)
	if err == nil {
		err = read(run)
	}
	if temporal.IsTimeoutError(err) {
		return fmt.Errorf("no worker of the pool %s answers; start one with `nexus worker --temporal %s`, and the same --pool and namespace", c.Pool, c.Address)
	}
	return c.explain(err)
}

func (c *Client) start(ctx context.Context, s submission) (Run, error) {
	run, err := c.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: s.ID, TaskQueue: c.Pool, CronSchedule: s.Cron, WorkflowTaskTimeout: taskPatience, WorkflowExecutionErrorWhenAlreadyStarted: true,
	}, jobWorkflow, s)
	if _, running := errors.AsType[*serviceerror.WorkflowExecutionAlreadyStarted](err); running {
		return Run{}, fmt.Errorf("the job %s is already running; end it with `nexus jobs stop`, or give this one another --name", s.ID)
	} else if _, wrong := errors.AsType[*serviceerror.InvalidArgument](err); wrong && s.Cron != "" {
		return Run{}, &engine.Failure{Text: fmt.Sprintf(`--cron %q: %v; write five fields, such as "30 2 * * *", or "@every 15m"`, s.Cron, err), InJobFile: true}
	} else if err != nil {
		return Run{}, c.explain(err)
	}
	return Run{s.ID, run.GetRunID()}, nil
}

// Run is one start of a job on a pool.
type Run struct{ Job, ID string }

// Wait returns how a run ended. It reads the last event itself, because the SDK goes on to the next run of a job that repeats.
func (c *Client) Wait(ctx context.Context, r Run) (Outcome, error) {
	last, err := c.client.GetWorkflowHistory(ctx, r.Job, r.ID, true, enums.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT).Next()
	if err != nil {
		return Outcome{}, c.explain(err)
	}
	next := last.GetWorkflowExecutionContinuedAsNewEventAttributes()
	failure := cmp.Or(last.GetWorkflowExecutionFailedEventAttributes().GetFailure(), next.GetFailure()) //nolint:staticcheck // it is how the server ends a failed run that repeats
	told := cmp.Or(last.GetWorkflowExecutionCompletedEventAttributes().GetResult(), last.GetWorkflowExecutionCanceledEventAttributes().GetDetails(), next.GetLastCompletionResult())
	if failure != nil {
		told = failure.GetApplicationFailureInfo().GetDetails()
	}
	outcome, ok := decode[Outcome](told)
	if !ok && last.GetEventType() != enums.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED {
		outcome.Failure = &engine.Failure{Text: fmt.Sprintf("the job's workflow ended early (%s); `nexus jobs resume` goes on from its last checkpoint",
			cmp.Or(failure.GetMessage(), last.GetEventType().String()))}
	}
	return outcome, nil
}

// Stop asks a job for a last checkpoint, and ends its schedule.
func (c *Client) Stop(ctx context.Context, job string) error {
	err := c.client.CancelWorkflow(ctx, job, "")
	if _, ended := errors.AsType[*serviceerror.NotFound](err); ended {
		return nil
	}
	return c.explain(err)
}

// Resume starts a job again as it was for a run that has ended.
func (c *Client) Resume(ctx context.Context, r Run) (Run, error) {
	s, _, err := c.submissionOf(ctx, r)
	if err != nil {
		return Run{}, err
	}
	last, err := c.Wait(ctx, r)
	switch s.Fresh, s.Resumes = false, ""; {
	case err != nil:
		return Run{}, err
	case s.Cron != "":
	case last.Finished:
		return Run{}, fmt.Errorf("the job %s has finished, so there is nothing to resume; `nexus run` starts a new run", r.Job)
	case last.Failure == nil && last.Report.Tables != nil:
		s.Resumes = anyRun
	}
	return c.start(ctx, s)
}

// submissionOf also returns the run before, if the job repeats.
func (c *Client) submissionOf(ctx context.Context, r Run) (_ submission, before string, _ error) {
	first, err := c.client.GetWorkflowHistory(ctx, r.Job, r.ID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT).Next()
	if err != nil {
		return submission{}, "", c.explain(err)
	}
	started := first.GetWorkflowExecutionStartedEventAttributes()
	s, ok := decode[submission](started.GetInput())
	if !ok || started.GetWorkflowType().GetName() != jobWorkflow {
		return s, "", fmt.Errorf("%s is no job of Nexus", r.Job)
	}
	return s, started.GetContinuedExecutionRunId(), nil
}
