package engine

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"strings"
	"time"

	"nexus/config"
	"nexus/engine/checkpoint"
	"nexus/sdk"
)

// RunOptions are the surroundings of a run.
type RunOptions struct {
	Store checkpoint.Store
	// Fresh drops the saved state first.
	Fresh bool
	// Pool, if set, takes the splits that can spread. The Store must then be a checkpoint.Shared, and
	// keeps the record of a finished run until the caller clears it.
	Pool Pool
	// Log and Stdout may be nil.
	Log    *slog.Logger
	Stdout io.Writer
}

// ErrInterrupted is the error of a BATCH job that was stopped before its end.
var ErrInterrupted = errors.New("interrupted")

const afterPoolFailure = 200 * time.Millisecond

const freshAdvice = "run with --fresh to start over (rows that were already published stay in the sinks)"

type run struct {
	job    *Job
	store  checkpoint.Store
	pool   Pool
	log    *slog.Logger
	stdout io.Writer
	report Report
	// The current attempt either resumed a record, is replacing one unread, or found none.
	resumed, replacing bool
	// underWay says that some attempt got as far as reading.
	underWay bool
}

// Run runs a job whose Compile found no error, resuming it if the store has its state. When ctx
// ends, the job takes a last checkpoint and stops: a stream without error, a batch with ErrInterrupted.
func (j *Job) Run(ctx context.Context, options RunOptions) (Report, error) {
	r := j.newRun(options)
	start := time.Now()
	j.watch.enter(Starting)
	err := r.retrying(ctx, options.Fresh)
	j.watch.enter(Ended)
	r.report.Elapsed, r.report.Status = time.Since(start), j.Status(0)
	return r.report, j.secrets.err(err)
}

func (j *Job) newRun(options RunOptions) *run {
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler)).Handler()
	r := &run{job: j, store: options.Store, pool: options.Pool, log: slog.New(redactingHandler{warningKeeper{Handler: log, watch: &j.watch}, j.secrets}), stdout: io.Discard}
	if options.Stdout != nil {
		r.stdout = options.Stdout
	}
	return r
}

func (r *run) retrying(stop context.Context, fresh bool) error {
	settings := &r.job.Settings
	for failures, losses := 0, 0; ; {
		record, err := r.load(fresh)
		if err != nil {
			return err
		}
		epoch, start := record.Epoch, time.Now()
		err = r.attempt(stop, record)
		_, stale := errors.AsType[sdk.StaleError](err)
		unattended := r.pool != nil && r.resumed // a new leader starts with nobody there to try again
		switch fresh = fresh && !r.underWay; {
		case stale && r.resumed && epoch == 0 && !r.underWay:
			fresh = true // no checkpoint was taken, so there is no progress to protect
			continue
		case stale && r.resumed:
			return fmt.Errorf("cannot resume: %w; undo that change, or %s", err, freshAdvice)
		case errors.Is(err, errPool) && stop.Err() == nil:
			if losses++; record.Epoch != epoch || time.Since(start) > LossesCountWithin {
				losses = 0
			} else if losses == MostLosses {
				return fmt.Errorf("%w; %w", err, ErrKeepsLosing)
			}
			r.job.watch.failed(err.Error())
			if r.log.Warn(err.Error()); sdk.Sleep(stop, afterPoolFailure) != nil {
				return err
			}
			continue
		case err == nil, !r.underWay && !unattended, !worthRetrying(err), stop.Err() != nil:
			return r.explainStop(stop, err)
		}
		if saved, loadErr := r.store.Load(); loadErr == nil && saved != nil && saved.Epoch != epoch {
			failures = 0
		}
		if failures++; failures > settings.Retries {
			return err
		}
		r.job.watch.failed(r.job.secrets.err(err).Error())
		r.log.Warn(fmt.Sprintf("%v; trying again in %v (%d of %d)", err, settings.RetryInterval, failures, settings.Retries))
		if sdk.Sleep(stop, settings.RetryInterval) != nil {
			return err
		}
	}
}

// explainStop words a stop that came while the job was starting.
func (r *run) explainStop(stop context.Context, err error) error {
	if stop.Err() == nil || !errors.Is(err, context.Cause(stop)) && !errors.Is(err, stop.Err()) {
		return err
	}
	if r.job.Settings.Streaming() {
		return nil
	}
	return fmt.Errorf("%w before any row moved", ErrInterrupted)
}

func worthRetrying(err error) bool {
	_, permanent := errors.AsType[sdk.PermanentError](err)
	_, badRow := errors.AsType[*sdk.BadRow](err)
	_, problem := errors.AsType[*config.Problem](err)
	return !permanent && !badRow && !problem && !errors.Is(err, ErrInterrupted) && !errors.Is(err, checkpoint.ErrReplaced) &&
		!errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission)
}

// load returns the saved record, or the first of a new run.
func (r *run) load(fresh bool) (record *checkpoint.Record, err error) {
	if r.replacing = fresh; !fresh {
		if record, err = r.store.Load(); errors.Is(err, checkpoint.ErrDamaged) {
			return nil, fmt.Errorf("%w; restore it from a backup, or %s", err, freshAdvice)
		}
	}
	if r.resumed = record != nil; record == nil && err == nil {
		const runIDLength = 12
		record = &checkpoint.Record{Job: r.job.Name, Run: strings.ToLower(rand.Text()[:runIDLength])}
	}
	return record, err
}

func (r *run) attempt(stop context.Context, record *checkpoint.Record) error {
	warn := r.job.warnOnce(func(w *config.Problem) { r.log.Warn(strings.Replace(w.Error(), "warning: ", "", 1)) })
	around := surroundings{resumed: r.resumed, warn: warn, log: r.log, stdout: r.stdout, stateDir: r.store.Folder()}
	if remote, ok := r.store.(interface{ Persist() error }); ok {
		around.persist = remote.Persist
	}
	a := &attempt{run: r, warn: warn, quiet: true}
	if err := a.beginTerm(stop); err != nil {
		return err
	}
	defer a.endTerm(stop)
	around.fence = a.fence
	p, problems := r.job.openPipeline(around)
	if problems.Failed() {
		return errors.Join(problems, p.close())
	}
	a.pipeline = p
	err := a.drive(stop, record)
	if err == nil && !record.Final && !r.job.Settings.Streaming() {
		err = fmt.Errorf("%w; the same command resumes from checkpoint %d", ErrInterrupted, record.Epoch)
		if a.coordinator.Unbroken {
			err = fmt.Errorf("%w; the same command starts over, because a sink needs the job in one piece", ErrInterrupted)
		}
	}
	if err == nil || errors.Is(err, ErrInterrupted) {
		r.report.count(p, record)
		r.report.Run, r.report.Finished = record.Run, record.Final
	}
	if err != nil && a.coordinator != nil && a.coordinator.Started {
		a.tidyUp(context.WithoutCancel(stop))
	}
	if closeErr := p.close(); closeErr != nil {
		r.log.Warn(closeErr.Error()) // the outcome is already decided
	}
	return err
}

// beginTerm fences off the workers of earlier attempts, if there can be any.
func (a *attempt) beginTerm(ctx context.Context) (err error) {
	store, shared := a.store.(checkpoint.Shared)
	if !shared && a.pool != nil {
		return errors.New("a pool needs a store that its workers share")
	}
	needed := a.pool != nil
	if shared && !needed {
		needed, err = store.Unsettled(ctx)
	}
	if !needed {
		return err
	}
	if a.term, err = store.BeginTerm(ctx); err == nil {
		a.fence = a.term.Fence()
	}
	return err
}

func (a *attempt) endTerm(stop context.Context) {
	if a.term != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(stop), tidyPatience)
		defer cancel()
		_ = a.term.End(ctx, a.quiet, a.coordinator != nil && a.coordinator.Started) // else the next term does it
	}
}

const tidyPatience = 10 * time.Second

// tidyUp removes what a failed attempt staged. It goes by the store, because a failed save may have
// taken effect. Whatever it cannot do, the next attempt does.
func (a *attempt) tidyUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tidyPatience)
	defer cancel()
	record, err := a.store.Load()
	if err != nil || record == nil {
		return
	}
	for _, sink := range record.Sinks {
		if sink.Due {
			return
		}
	}
	// A batch that left no trace need not be remembered. Upserts are a trace: the same plan must be replayed.
	over := record.Epoch == 0 && !a.coordinator.Streaming
	for _, in := range a.pipeline.inputs() {
		if !in.staged() && len(in.route.Key) > 0 {
			over = false
		}
	}
	if over = over && a.quiet; over && a.store.Clear() != nil {
		return
	}
	_ = a.pipeline.discard(ctx, record, over)
}

func (a *attempt) announce(record *checkpoint.Record) {
	if !a.underWay {
		a.report.Earlier = record.RowsRead()
	}
	if a.underWay = true; !a.resumed {
		return
	}
	open := 0
	for _, source := range record.Sources {
		open += len(source.Open)
	}
	a.log.Info(fmt.Sprintf("resuming from checkpoint %d: %d rows were read before, and %d splits are left",
		record.Epoch, record.RowsRead(), open))
}
