package temporal

import (
	"cmp"
	"context"
	"crypto/hpke"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"nexus/sdk"
)

// Worker is one process of a pool.
type Worker struct {
	Server
	Plugins []sdk.Plugin
	// StateDir is for the jobs that name none. Secret may be empty; see loadKey.
	StateDir, Secret string
	// Silence is how long a worker may go unheard before it is replaced.
	Silence time.Duration
	Log     *slog.Logger
	Stdout  io.Writer

	name    string
	key     hpke.PrivateKey
	client  client.Client
	leaving <-chan struct{}

	mu sync.Mutex
	// busy counts the leaders, shifts and open hands.
	busy  sync.WaitGroup
	hands map[string]*hand
}

// Run works until ctx ends. It then takes a checkpoint of its part in each job, and hands that on.
func (w *Worker) Run(ctx context.Context) (err error) {
	host, _ := os.Hostname() // only for people
	w.name = fmt.Sprintf("%s-%d-%s", cmp.Or(host, "worker"), os.Getpid(), strings.ToLower(rand.Text()[:4]))
	if w.key, err = loadKey(ctx, w.StateDir, w.Secret); err != nil {
		return err
	}
	if w.client, err = w.dial(ctx, w.name, w.Log); err != nil {
		return err
	}
	defer w.client.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	w.leaving, w.hands = ctx.Done(), map[string]*hand{}
	var fatal error
	// A paused worker swallows a task with each poll that it has open, and so would one that a history sticks to.
	worker.SetStickyWorkflowCacheSize(0)
	options := worker.Options{
		MaxConcurrentActivityTaskPollers: 1, WorkerStopTimeout: answerWithin, DisableEagerActivities: true, DeadlockDetectionTimeout: time.Minute,
		OnFatalError: func(err error) { fail(fatalError{err}) },
	}
	shared := worker.New(w.client, w.Pool, options)
	options.DisableWorkflowWorker, options.MaxConcurrentActivityTaskPollers = true, 2
	own := worker.New(w.client, ownQueue(w.Pool, w.name), options)
	w.register(shared, own)
	for _, each := range []worker.Worker{own, shared} {
		if err := each.Start(); err != nil {
			return w.explain(err)
		}
		defer each.Stop()
	}
	w.Log.Info(fmt.Sprintf("the worker %s has joined the pool %s, with state in %s", w.name, w.Pool, w.StateDir))
	<-ctx.Done()
	if cause, failed := context.Cause(ctx).(fatalError); failed { //nolint:errorlint // it is not wrapped
		fatal = w.explain(cause.error)
	}
	w.Log.Info("handing over, and leaving the pool")
	w.mu.Lock() // so that all who have entered are counted
	defer w.busy.Wait()
	defer w.mu.Unlock()
	return fatal
}

type fatalError struct{ error }

func (w *Worker) register(shared, own worker.Worker) {
	registerWorkflows(shared.RegisterWorkflowWithOptions)
	shared.RegisterWorkflowWithOptions(hello{w.key.PublicKey().Bytes()}.workflow, workflow.RegisterOptions{Name: helloWorkflow})
	shared.RegisterActivityWithOptions(w.survey, activity.RegisterOptions{Name: surveyActivity})
	shared.RegisterActivityWithOptions(w.lead, activity.RegisterOptions{Name: leadActivity})
	shared.RegisterActivityWithOptions(w.tidy, activity.RegisterOptions{Name: tidyActivity})
	own.RegisterActivityWithOptions(w.inspect, activity.RegisterOptions{Name: inspectActivity})
	own.RegisterActivityWithOptions(w.work, activity.RegisterOptions{Name: shiftActivity})
}

// enter counts a long activity in, unless the worker is leaving. The caller calls busy.Done.
func (w *Worker) enter() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if isClosed(w.leaving) {
		return false
	}
	w.busy.Add(1)
	return true
}

// workers lists this one first, and then those that have polled the pool's queue in the last minutes. One of
// Temporal's answers is fresh, but from a single partition of the queue; the other is whole, but seconds old.
func (w *Worker) workers(ctx context.Context) ([]string, error) {
	seen := map[string]bool{}
	fresh, err := w.client.DescribeTaskQueue(ctx, w.Pool, enums.TASK_QUEUE_TYPE_ACTIVITY)
	for _, poller := range fresh.GetPollers() {
		seen[poller.GetIdentity()] = true
	}
	whole, _ := w.client.DescribeTaskQueueEnhanced(ctx, client.DescribeTaskQueueEnhancedOptions{TaskQueue: w.Pool, ReportPollers: true})
	for _, version := range whole.VersionsInfo { //nolint:staticcheck // nothing replaces it
		for _, queue := range version.TypesInfo {
			for _, poller := range queue.Pollers {
				seen[poller.Identity] = true
			}
		}
	}
	delete(seen, w.name)
	return append([]string{w.name}, slices.Sorted(maps.Keys(seen))...), err
}
