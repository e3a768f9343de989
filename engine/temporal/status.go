package temporal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
)

// State is where a job on a pool stands.
type State string

// The states. A job is Scheduled while it waits for its next time.
const (
	Scheduled State = "scheduled"
	Running   State = "running"
	Finished  State = "finished"
	Stopped   State = "stopped"
	Failed    State = "failed"
)

// Summary is the latest run of a job.
type Summary struct {
	Run
	State State
	// Since is when it began, or will, or ended.
	Since time.Time
}

// Open reports whether the run has yet to end.
func (s Summary) Open() bool { return s.State == Scheduled || s.State == Running }

func summarise(info *workflow.WorkflowExecutionInfo) Summary {
	s := Summary{Run{info.GetExecution().GetWorkflowId(), info.GetExecution().GetRunId()}, Failed, info.GetCloseTime().AsTime()}
	switch info.GetStatus() {
	case enums.WORKFLOW_EXECUTION_STATUS_RUNNING:
		if s.State, s.Since = Running, info.GetExecutionTime().AsTime(); s.Since.After(time.Now()) && s.Since.After(info.GetStartTime().AsTime()) {
			s.State = Scheduled
		}
	case enums.WORKFLOW_EXECUTION_STATUS_COMPLETED:
		s.State = Finished
	case enums.WORKFLOW_EXECUTION_STATUS_CANCELED, enums.WORKFLOW_EXECUTION_STATUS_TERMINATED:
		s.State = Stopped
	}
	return s
}

// List returns the jobs that Temporal still keeps, by name. Its index may lag by a moment.
func (c *Client) List(ctx context.Context) (jobs []Summary, _ error) {
	request := &workflowservice.ListWorkflowExecutionsRequest{Query: fmt.Sprintf("WorkflowType = '%s'", jobWorkflow)}
	seen := map[string]bool{}
	for more := true; more; more = len(request.NextPageToken) > 0 {
		page, err := c.client.ListWorkflow(ctx, request)
		if err != nil {
			return nil, c.explain(err)
		}
		for _, info := range page.GetExecutions() { // the open ones first, and then the newest
			if s := summarise(info); info.GetTaskQueue() == c.Pool && !seen[s.Job] {
				seen[s.Job], jobs = true, append(jobs, s)
			}
		}
		request.NextPageToken = page.GetNextPageToken()
	}
	slices.SortFunc(jobs, func(a, b Summary) int { return strings.Compare(a.Job, b.Job) })
	return jobs, nil
}

// Status is a Summary with what the leader last told.
type Status struct {
	Summary
	Progress
	// Checked says that the workers have accepted the job.
	Checked bool
	// Waiting says why no worker leads a job that is running.
	Waiting string
}

func describe(ctx context.Context, c client.Client, r Run) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	described, err := c.DescribeWorkflow(ctx, r.Job, r.ID)
	if err != nil {
		return nil, err
	}
	return described.RawResponse, nil
}

var errNoJob = errors.New("there is no such job")

// Status describes a run, or without an ID the latest.
func (c *Client) Status(ctx context.Context, r Run) (Status, error) {
	described, err := describe(ctx, c.client, r)
	if _, missing := errors.AsType[*serviceerror.NotFound](err); missing || err == nil && described.GetWorkflowExecutionInfo().GetType().GetName() != jobWorkflow {
		return Status{}, errNoJob
	} else if err != nil {
		return Status{}, c.explain(err)
	}
	s := Status{Summary: summarise(described.GetWorkflowExecutionInfo())}
	const unattended = "no worker of the pool answers"
	overdue := func(scheduled time.Time) bool { return time.Since(scheduled) > 3*taskPatience }
	if task := described.GetPendingWorkflowTask(); task != nil && overdue(task.GetOriginalScheduledTime().AsTime()) {
		s.Waiting = unattended
	}
	for _, pending := range described.GetPendingActivities() {
		if pending.GetState() == enums.PENDING_ACTIVITY_STATE_SCHEDULED && overdue(pending.GetScheduledTime().AsTime()) {
			s.Waiting = unattended
		}
		if pending.GetActivityType().GetName() != leadActivity {
			continue
		}
		s.Checked = true
		s.Progress, _ = decode[Progress](pending.GetHeartbeatDetails())
		switch failure := pending.GetLastFailure(); {
		case pending.GetState() != enums.PENDING_ACTIVITY_STATE_SCHEDULED || failure == nil:
		case failure.GetTimeoutFailureInfo() != nil:
			s.Waiting = "the job's leader has fallen silent"
		default:
			s.Waiting = failure.GetMessage()
		}
	}
	return s, nil
}

// Find describes the job with an ID, or the only one whose ID is that and a hash.
func (c *Client) Find(ctx context.Context, name string) (Status, error) {
	if s, err := c.Status(ctx, Run{Job: name}); !errors.Is(err, errNoJob) {
		return s, err
	}
	jobs, err := c.List(ctx)
	var found []string
	for _, job := range jobs {
		if job.Job[:max(0, strings.LastIndex(job.Job, "-"))] == name {
			found = append(found, job.Job)
		}
	}
	switch {
	case err != nil:
		return Status{}, err
	case len(found) == 0:
		return Status{}, fmt.Errorf("the pool %s has no job %q; `nexus jobs list` shows those that it has", c.Pool, name)
	case len(found) > 1:
		return Status{}, fmt.Errorf("several jobs are called %s; name one of %s", name, strings.Join(found, ", "))
	}
	return c.Status(ctx, Run{Job: found[0]})
}

// Schedule returns a job's --cron, which may be empty, and the run before r, if there was one.
func (c *Client) Schedule(ctx context.Context, r Run) (cron string, before Run, _ error) {
	s, id, err := c.submissionOf(ctx, r)
	return s.Cron, Run{r.Job, id}, err
}
