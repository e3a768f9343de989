package temporal

import (
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"nexus/engine"
)

// The names of workflows and activities. With the order of their steps, they are part of saved histories.
const (
	helloWorkflow, jobWorkflow, checkWorkflow, shiftWorkflow = "nexus.hello", "nexus.job", "nexus.check", "nexus.shift"

	surveyActivity, inspectActivity, leadActivity, tidyActivity, shiftActivity = "survey", "inspect", "lead", "tidy", "work"
)

const (
	// forever stands for no limit, where Temporal needs one.
	forever = 50 * 365 * 24 * time.Hour
	// answerWithin is how long a worker that is listed may take to accept a task of its own before it counts as gone.
	answerWithin = 3 * time.Second
)

// submission is a job as Temporal keeps it.
type submission struct {
	// ID is the job's, and Name the one that it is compiled with.
	ID     string `json:"id"`
	Name   string `json:"name,omitempty"`
	Sealed []byte `json:"sealed"`
	// StateDir is empty for the workers' own.
	StateDir string             `json:"stateDir,omitempty"`
	Paths    []engine.LocalPath `json:"paths,omitempty"`
	Cron     string             `json:"cron,omitempty"`
	// Fresh and Resumes count for the first run only. Resumes is the run that the submitter has state of.
	Fresh      bool          `json:"fresh,omitempty"`
	Resumes    string        `json:"resumes,omitempty"`
	StuckAfter time.Duration `json:"stuckAfter"`
}

// charter is a submission with what the first worker found.
type charter struct {
	submission
	// Token names the empty files by which a worker knows that it sees the same storage: one with the state, and one in each of Marked.
	Token  string            `json:"token"`
	Marked map[string]string `json:"marked,omitempty"`
	Marker string            `json:"marker"`
	// Replaces is the run whose state is to be dropped.
	Replaces string        `json:"replaces,omitempty"`
	Silence  time.Duration `json:"silence"`
}

type survey struct {
	Charter charter         `json:"charter"`
	Workers []string        `json:"workers"`
	Refusal *engine.Failure `json:"refusal,omitempty"`
}

// Outcome is how a run on a pool ended: finished, failed, or else stopped.
type Outcome struct {
	Finished  bool            `json:"finished,omitempty"`
	Streaming bool            `json:"streaming,omitempty"`
	Failure   *engine.Failure `json:"failure,omitempty"`
	Report    engine.Report   `json:"report,omitzero"`
	Progress  Progress        `json:"progress,omitzero"`
}

type tidying struct {
	Charter  charter `json:"charter"`
	Finished bool    `json:"finished,omitempty"`
	Run      string  `json:"run,omitempty"`
	// Leaderless says that the last leader fell silent, so that its shifts may still be going.
	Leaderless bool `json:"leaderless,omitempty"`
}

type hello struct {
	PublicKey []byte `json:"publicKey"`
}

type shiftOrder struct {
	Charter charter      `json:"charter"`
	Worker  string       `json:"worker"`
	Shift   engine.Shift `json:"shift"`
}

// RegisterWorkflows adds those of a pool to a worker, or to a replayer of their histories.
func RegisterWorkflows(to worker.WorkflowReplayer) { registerWorkflows(to.RegisterWorkflowWithOptions) }

func registerWorkflows(register func(any, workflow.RegisterOptions)) {
	register(runJob, workflow.RegisterOptions{Name: jobWorkflow})
	register(checkJob, workflow.RegisterOptions{Name: checkWorkflow})
	register(runShift, workflow.RegisterOptions{Name: shiftWorkflow})
}

func (h hello) workflow(ctx workflow.Context) (answer hello, _ error) {
	err := workflow.SideEffect(ctx, func(workflow.Context) any { return h }).Get(&answer)
	return answer, err
}

func ownQueue(pool, worker string) string { return pool + "@" + worker }

// untilDone tries on one worker after another.
var untilDone = &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, BackoffCoefficient: 1.2, MaximumInterval: 2 * time.Second}

var once = &temporal.RetryPolicy{MaximumAttempts: 1}

func runJob(ctx workflow.Context, s submission) (Outcome, error) {
	if workflow.GetInfo(ctx).ContinuedExecutionRunID != "" {
		s.Fresh, s.Resumes = false, ""
	}
	return withCharter(ctx, s, func(c charter) (outcome Outcome, _ error) {
		leading := workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
			StartToCloseTimeout: forever, HeartbeatTimeout: c.Silence, RetryPolicy: untilDone, WaitForCancellation: true,
		})
		err := workflow.ExecuteActivity(leading, leadActivity, c).Get(ctx, &outcome)
		return outcome, err
	})
}

func checkJob(ctx workflow.Context, s submission) (Outcome, error) {
	return withCharter(ctx, s, func(charter) (Outcome, error) { return Outcome{}, nil })
}

// withCharter does something with a job that every worker can run, and tidies up after it.
func withCharter(ctx workflow.Context, s submission, run func(charter) (Outcome, error)) (outcome Outcome, err error) {
	const shortTask = 20 * time.Second
	short := workflow.ActivityOptions{StartToCloseTimeout: shortTask, RetryPolicy: untilDone, WaitForCancellation: true}
	var found survey
	if err := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, short), surveyActivity, s).Get(ctx, &found); err != nil {
		return outcome, err
	}
	if outcome.Failure = found.Refusal; outcome.Failure == nil {
		outcome.Failure = inspectAll(workflow.WithActivityOptions(ctx, short), found)
	}
	if outcome.Failure == nil && ctx.Err() == nil {
		outcome, err = run(found.Charter)
	}
	if !outcome.Finished { // whereas the state of a finished job must go before the next run
		short.ScheduleToCloseTimeout = shortTask
	}
	after, _ := workflow.NewDisconnectedContext(ctx)
	after = workflow.WithActivityOptions(after, short)
	_ = workflow.ExecuteActivity(after, tidyActivity, tidying{found.Charter, outcome.Finished, outcome.Report.Run, err != nil}).Get(after, nil) // the next start copes
	switch {
	case ctx.Err() != nil && (outcome.Failure == nil && !outcome.Finished || s.Cron != ""): // only this ends a cron job
		return outcome, temporal.NewCanceledError(outcome)
	case outcome.Failure != nil:
		return outcome, temporal.NewNonRetryableApplicationError(outcome.Failure.Text, "failed", nil, outcome)
	}
	return outcome, err
}

// inspectAll returns the first refusal. A worker that does not answer is looked at if it ever joins in.
func inspectAll(ctx workflow.Context, found survey) (refusal *engine.Failure) {
	ctx = workflow.WithRetryPolicy(workflow.WithScheduleToStartTimeout(ctx, answerWithin), *once)
	ctx = workflow.WithStartToCloseTimeout(ctx, found.Charter.Silence)
	var answers []workflow.Future
	for _, name := range found.Workers {
		own := workflow.WithTaskQueue(ctx, ownQueue(workflow.GetInfo(ctx).TaskQueueName, name))
		answers = append(answers, workflow.ExecuteActivity(own, inspectActivity, found.Charter))
	}
	for _, answer := range answers {
		var failure *engine.Failure
		if answer.Get(ctx, &failure) == nil && refusal == nil {
			refusal = failure
		}
	}
	return refusal
}

// runShift returns nil if the shift never began.
func runShift(ctx workflow.Context, order shiftOrder) (state *engine.ShiftState, _ error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: ownQueue(workflow.GetInfo(ctx).TaskQueueName, order.Worker), ScheduleToStartTimeout: answerWithin,
		StartToCloseTimeout: forever, HeartbeatTimeout: order.Charter.Silence, RetryPolicy: once, WaitForCancellation: true,
	})
	err := workflow.ExecuteActivity(ctx, shiftActivity, order).Get(ctx, &state)
	if timeout, late := errors.AsType[*temporal.TimeoutError](err); late && timeout.TimeoutType() == enums.TIMEOUT_TYPE_SCHEDULE_TO_START || temporal.IsCanceledError(err) {
		return nil, nil
	}
	return state, err
}
