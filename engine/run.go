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
	// Log and Stdout may be nil.
	Log    *slog.Logger
	Stdout io.Writer
}

// ErrInterrupted is the error of a BATCH job that was stopped before its end.
var ErrInterrupted = errors.New("interrupted")

const freshAdvice = "run with --fresh to start over (rows that were already published stay in the sinks)"

type run struct {
	job    *Job
	store  checkpoint.Store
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
	log := cmp.Or(options.Log, slog.New(slog.DiscardHandler)).Handler()
	r := &run{job: j, store: options.Store, log: slog.New(redactingHandler{warningKeeper{Handler: log, watch: &j.watch}, j.secrets}), stdout: io.Discard}
	if options.Stdout != nil {
		r.stdout = options.Stdout
	}
	start := time.Now()
	j.watch.enter(Starting)
	err := r.retrying(ctx, options.Fresh)
	j.watch.enter(Ended)
	r.report.Elapsed, r.report.Status = time.Since(start), j.Status(0)
	return r.report, j.secrets.err(err)
}

func (r *run) retrying(stop context.Context, fresh bool) error {
	settings := &r.job.Settings
	for failures := 0; ; {
		record, err := r.load(fresh)
		if err != nil {
			return err
		}
		epoch := record.Epoch
		err = r.attempt(stop, record)
		_, stale := errors.AsType[sdk.StaleError](err)
		switch fresh = fresh && !r.underWay; {
		case stale && r.resumed && epoch == 0 && !r.underWay:
			fresh = true // no checkpoint was taken, so there is no progress to protect
			continue
		case stale && r.resumed:
			return fmt.Errorf("cannot resume: %w; undo that change, or %s", err, freshAdvice)
		case err == nil, !r.underWay, !worthRetrying(err), stop.Err() != nil:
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
	return !permanent && !badRow && !problem && !errors.Is(err, ErrInterrupted) &&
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
	p, problems := r.job.openPipeline(around)
	if problems.Failed() {
		return errors.Join(problems, p.close())
	}
	a := &attempt{run: r, pipeline: p, warn: warn}
	err := a.drive(stop, record)
	if err == nil && !record.Final && !r.job.Settings.Streaming() {
		err = fmt.Errorf("%w; the same command resumes from checkpoint %d", ErrInterrupted, record.Epoch)
		if a.coordinator.Unbroken {
			err = fmt.Errorf("%w; the same command starts over, because a sink needs the job in one piece", ErrInterrupted)
		}
	}
	if err == nil || errors.Is(err, ErrInterrupted) {
		r.report.count(p, record)
	}
	if err != nil && a.coordinator != nil && a.coordinator.Started {
		a.tidyUp(context.WithoutCancel(stop))
	}
	if closeErr := p.close(); closeErr != nil {
		r.log.Warn(closeErr.Error()) // the outcome is already decided
	}
	return err
}

// tidyUp removes what a failed attempt staged. It goes by the store, because a failed save may have
// taken effect. Whatever it cannot do, the next attempt does.
func (a *attempt) tidyUp(ctx context.Context) {
	const patience = 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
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
	if over && a.store.Clear() != nil {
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
