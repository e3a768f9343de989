package temporal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"

	"nexus/engine"
	"nexus/engine/checkpoint"
	"nexus/sdk"
)

var errLeaving = errors.New("its worker has left the pool")

// lead runs a job. An error sends it to another worker; the job's own failure is in the Outcome.
func (w *Worker) lead(ctx context.Context, c charter) (Outcome, error) {
	if !w.enter() {
		return Outcome{}, errLeaving
	}
	defer w.busy.Done()
	l := &leader{Worker: w, charter: c}
	l.log = slog.New(&recorder{Handler: w.Log.With("name", c.ID).Handler(), leader: l})
	job, err := w.fit(ctx, c)
	if err != nil {
		return Outcome{}, w.refusal(err)
	}
	var last Progress
	if activity.GetHeartbeatDetails(ctx, &last) == nil && last.Losses >= engine.MostLosses {
		return Outcome{Failure: engine.NewFailure(engine.ErrKeepsLosing)}, nil
	}
	l.losses = last.Losses + 1
	p := startPulse(ctx, w, l.progress)
	defer p.stop()
	if err := p.confirm(); err != nil {
		return Outcome{}, err
	}
	store, err := checkpoint.Seize(p.held, w.stateDirOf(c.submission), c.ID)
	if err != nil && activity.GetInfo(ctx).Attempt == 1 && p.held.Err() == nil {
		return Outcome{Failure: engine.NewFailure(err)}, nil
	} else if err != nil {
		p.stop()
		activity.RecordHeartbeat(ctx, last)
		return Outcome{}, err
	}
	defer func() { _ = store.Close() }() // the next holder does not wait for this one
	held := store.While(p.held)
	stop, end := context.WithCancel(held)
	defer end()
	ending := p.ending(w.leaving)
	go func() {
		select {
		case <-ending:
			end()
		case <-stop.Done():
		}
	}()
	report, err := l.run(stop, job, store)
	outcome := Outcome{Finished: report.Finished && err == nil, Streaming: job.Settings.Streaming(), Report: abridged(report), Progress: l.progress()}
	switch {
	case outcome.Finished:
	case held.Err() != nil, err != nil && wasSeized(store):
		err = errors.Join(context.Cause(held), checkpoint.ErrReplaced)
		l.log.Warn("no longer leading: another worker takes the job over")
		return Outcome{}, err
	case isClosed(p.cancelled) && errors.Is(err, engine.ErrInterrupted):
	case isClosed(w.leaving) && !isClosed(p.cancelled):
		p.stop()
		activity.RecordHeartbeat(ctx, Progress{}) // it was no loss
		return Outcome{}, errLeaving
	default:
		outcome.Failure = engine.NewFailure(err)
	}
	l.log.Info("no longer leading: the job has ended")
	return outcome, nil
}

// wasSeized is for after a failure, which can have any form if that was its cause.
func wasSeized(store checkpoint.Store) bool {
	_, err := store.Load()
	return errors.Is(err, checkpoint.ErrReplaced)
}

// leader is one worker's time at the head of a job.
type leader struct {
	*Worker
	charter charter
	log     *slog.Logger
	// losses counts the leaders in a row that were lost early, as if this one will be too.
	losses int

	telling sync.Mutex
	job     *engine.Job
	lines   []Line
}

func (l *leader) run(stop context.Context, job *engine.Job, store checkpoint.Held) (engine.Report, error) {
	fresh := false
	if l.charter.Replaces != "" {
		saved, err := savedRun(store.Load())
		if err != nil {
			return engine.Report{}, err
		}
		fresh = saved == l.charter.Replaces
	}
	l.telling.Lock()
	l.job = job
	l.telling.Unlock()
	l.log.Info(fmt.Sprintf("the worker %s leads the job", l.name))
	return job.Run(stop, engine.RunOptions{Store: store, Fresh: fresh, Pool: shifts{l.Worker, l.charter}, Log: l.log, Stdout: l.Stdout})
}

// abridged keeps a report of very many tables within what Temporal takes.
func abridged(report engine.Report) engine.Report {
	const mostTables = 2000
	report.Status = nil
	if len(report.Tables) <= mostTables {
		return report
	}
	var plugins []engine.TableReport
	for _, t := range report.Tables {
		if last := len(plugins) - 1; last >= 0 && plugins[last].Role == t.Role && plugins[last].Plugin == t.Plugin && plugins[last].DeadLetters == t.DeadLetters {
			plugins[last].Table, plugins[last].Rows = "all tables", plugins[last].Plus(t.Rows)
		} else {
			plugins = append(plugins, t)
		}
	}
	report.Tables = plugins
	return report
}

// Progress is what a leader tells of its job.
type Progress struct {
	Leader   string       `json:"leader,omitempty"`
	StateDir string       `json:"stateDir,omitempty"`
	Phase    engine.Phase `json:"phase,omitempty"`
	Reason   string       `json:"reason,omitempty"`
	// Read and Written count the whole run. Written lags by a checkpoint.
	Read       int64                 `json:"read,omitempty"`
	Written    int64                 `json:"written,omitempty"`
	Checkpoint engine.Checkpoint     `json:"checkpoint,omitzero"`
	Lag        *float64              `json:"lagSeconds,omitempty"`
	Plan       []string              `json:"plan,omitempty"`
	Workers    []engine.WorkerStatus `json:"workers,omitempty"`
	// Losses is for the next leader; see engine.MostLosses.
	Losses int `json:"losses,omitempty"`
	// Lines are the last of its log.
	Lines []Line `json:"lines,omitempty"`
}

// Line is one of a leader's log.
type Line struct {
	Time    time.Time  `json:"time"`
	Level   slog.Level `json:"level"`
	Message string     `json:"message"`
}

func (l *leader) progress() Progress {
	l.telling.Lock()
	p, job := Progress{Leader: l.name, StateDir: l.stateDirOf(l.charter.submission), Phase: engine.Starting, Losses: l.losses, Lines: l.lines}, l.job
	l.telling.Unlock()
	if job == nil {
		return p
	}
	status := job.Status(l.charter.StuckAfter)
	p.Phase, p.Reason, p.Lag, p.Workers = status.Phase, status.Reason, status.Lag, status.Workers
	if status.Checkpoints > 0 || status.Seconds > engine.LossesCountWithin.Seconds() {
		p.Losses = 0
	}
	for _, checkpoint := range status.RecentCheckpoints {
		p.Checkpoint = checkpoint
	}
	for _, stage := range status.Stages {
		if stage.Plan != "" {
			p.Plan = append(p.Plan, stage.Plan)
		}
		for _, t := range stage.Tables {
			if stage.Role == sdk.SourceRole {
				p.Read += t.Total
			} else if stage.Role == sdk.SinkRole && !stage.DeadLetters {
				p.Written += t.Total
			}
		}
	}
	for _, worker := range status.Workers {
		if p.Read += worker.Unreported; worker.Lag != nil && (p.Lag == nil || *worker.Lag > *p.Lag) {
			p.Lag = worker.Lag
		}
		if worker.Stuck != "" && p.Phase != engine.Stuck {
			p.Phase, p.Reason = engine.Stuck, fmt.Sprintf("on the worker %s, %s", worker.Name, worker.Stuck)
		}
	}
	return p
}

// recorder keeps the messages of a leader's log for its followers. It leaves out attributes, which may hold rows.
type recorder struct {
	slog.Handler
	leader *leader
	prefix string
}

func (r *recorder) Handle(ctx context.Context, record slog.Record) error {
	const mostLines, mostCharacters = 20, 2000
	l := r.leader
	l.telling.Lock()
	kept := l.lines[max(0, len(l.lines)+1-mostLines):len(l.lines):len(l.lines)]
	l.lines = append(kept, Line{record.Time, record.Level, fmt.Sprintf("%s%.*s", r.prefix, mostCharacters, record.Message)})
	l.telling.Unlock()
	return r.Handler.Handle(ctx, record)
}

func (r *recorder) WithAttrs(attrs []slog.Attr) slog.Handler {
	next := &recorder{r.Handler.WithAttrs(attrs), r.leader, r.prefix}
	for _, a := range attrs {
		if a.Key == "plugin" {
			next.prefix = a.Value.String() + ": "
		}
	}
	return next
}
