package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"nexus/engine/checkpoint"
	"nexus/sdk"
)

// brief is what the workers of a term know of the job's state.
type brief struct {
	// Record has the sources that spread, and no sinks.
	Record   checkpoint.Record  `json:"record"`
	Interval time.Duration      `json:"interval"`
	Bad      map[sdk.Role]int64 `json:"bad,omitempty"`
}

// report is one epoch of one shift. Since no row passes between workers, each cuts its epochs by itself.
type report struct {
	Cut   Cut               `json:"cut"`
	Files checkpoint.Parcel `json:"files,omitempty"`
	// Full says that a sink wants the checkpoint now.
	Full bool `json:"full,omitempty"`
}

// Hand is one worker's part in one term of a job. It keeps the plugins open between its shifts, of which it takes one at a time.
type Hand struct {
	*run
	term       *checkpoint.Term
	stuckAfter time.Duration

	pipeline *pipeline
	brief    brief
	briefed  int
}

// NewHand connects nowhere yet. Of the options, it uses Log and Stdout.
func (j *Job) NewHand(term *checkpoint.Term, options RunOptions, stuckAfter time.Duration) *Hand {
	j.watch.enter(Running)
	return &Hand{run: j.newRun(options), term: term, stuckAfter: stuckAfter}
}

// Close closes the plugins.
func (h *Hand) Close() {
	if h.pipeline != nil {
		if err := h.pipeline.close(); err != nil {
			h.log.Warn(err.Error()) // all that counts was reported before
		}
	}
	h.pipeline = nil
}

// Work reads a shift's splits to their ends, or until recall is closed, and tells how far it is now and then.
func (h *Hand) Work(ctx context.Context, shift Shift, recall <-chan struct{}, tell func(ShiftState)) ShiftState {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	go func() {
		select {
		case <-recall:
			if unwanted, _ := h.term.Has(ctx, abandonName); unwanted { // else the end of the term does it
				abandon(errStopped)
			}
		case <-ctx.Done():
		}
	}()
	s := &shiftWork{Hand: h, Shift: shift}
	err := h.open(ctx, shift.Brief)
	if err == nil && !shift.Greeting {
		err = s.work(ctx, recall, tell)
	}
	if err != nil {
		h.Close()
		s.state.Failure = NewFailure(h.job.secrets.err(cmp.Or(context.Cause(ctx), err)))
	}
	return s.state
}

func (h *Hand) open(ctx context.Context, number int) (err error) {
	if h.pipeline != nil && h.briefed == number {
		return nil
	}
	h.Close()
	if h.brief, err = checkpoint.Fetch[brief](ctx, h.term, briefName(number)); err != nil {
		return err
	}
	p, problems := h.job.openPipeline(surroundings{
		resumed: true, warn: func(*sdk.Problem) {}, log: h.log, stdout: h.stdout, stateDir: h.term.Folder(), fence: h.term.Fence(),
	})
	if h.pipeline, h.briefed = p, number; problems.Failed() {
		return problems
	}
	p.saved.Store(h.brief.Record.Epoch)
	for role, handler := range h.job.handlers {
		handler.taken.Store(h.brief.Bad[role])
	}
	for _, s := range p.sources {
		if state := h.brief.Record.Sources[s.id]; state != nil {
			if err := h.bindSource(ctx, s, state); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *Hand) bindSource(ctx context.Context, s *stage, state *checkpoint.Source) error {
	if err := h.pipeline.bindSource(ctx, s, state.Tables); err != nil {
		return err
	}
	// The sinks were made to fit the leader's versions. A reader that emits another fails.
	bound := len(s.flows)
	s.flows = slices.DeleteFunc(s.flows, func(f *flow) bool { return !slices.ContainsFunc(state.Tables, f.table.Same) })
	s.outdated = len(s.flows) < bound
	if reason := h.pipeline.whyOneWorker(s, false); reason != "" {
		return s.fail(fmt.Errorf("it can no longer be spread: %s", reason))
	}
	_, err := s.Source.Plan(ctx, sdk.Progress[json.RawMessage]{Memo: state.Memo, Open: state.Open})
	return s.fail(err)
}

// shiftWork is a shift on the worker that reads it.
type shiftWork struct {
	*Hand
	Shift
	worker *worker
	state  ShiftState
	// posted is when the last report was, or zero once the leader has taken it.
	posted time.Time
}

func (s *shiftWork) work(ctx context.Context, recall <-chan struct{}, tell func(ShiftState)) error {
	const writersPerShift, longestTick = 1e10, 250 * time.Millisecond
	order, err := checkpoint.Fetch[[]Assignment](ctx, s.term, s.orderName())
	if err != nil {
		return err
	}
	before := s.job.Status(s.stuckAfter).rowsRead()
	w := startWorker(ctx, &s.job.Settings, s.pipeline, &s.brief.Record)
	defer w.stop()
	for _, sink := range s.pipeline.sinks {
		sink.writers.begun.Store(int64(s.Number) * writersPerShift)
	}
	s.worker = w
	w.assign(order)
	tick := time.NewTicker(min(s.brief.Interval, longestTick))
	defer tick.Stop()
	for cutAt, full, last := time.Now(), false, false; !last; tell(s.state) {
		select {
		case <-w.ctx.Done():
			return context.Cause(w.ctx)
		case <-recall:
			last = true
		case <-w.wake:
		case <-tick.C:
		}
		for event, ok := w.nextEvent(); ok; event, ok = w.nextEvent() {
			full = full || event.Kind == CheckpointDue
		}
		waiting, reading := w.load()
		if last = last || reading == 0; !last {
			err = s.lookAtReport()
		}
		if err == nil && (last || s.posted.IsZero() && (full || time.Since(cutAt) >= s.brief.Interval)) {
			err = s.report(last, full)
			cutAt, full = time.Now(), false
		}
		if err != nil {
			return cmp.Or(context.Cause(w.ctx), err)
		}
		status := s.job.Status(s.stuckAfter)
		s.state.Waiting, s.state.Rows, s.state.Lag, s.state.Stuck = waiting, status.rowsRead()-before, status.Lag, ""
		if status.Phase == Stuck {
			s.state.Stuck = status.Reason
		}
	}
	return nil
}

// lookAtReport frees the readers once the leader has taken the last report, which it does when the commit before is over.
func (s *shiftWork) lookAtReport() error {
	if s.posted.IsZero() {
		return nil
	}
	waits, err := s.term.Has(s.worker.ctx, s.reportName(s.state.Reports))
	if !waits && err == nil {
		s.posted = time.Time{}
		s.worker.gate.open(false)
	} else if patience := s.brief.Interval + 3*s.job.Settings.Timeout; time.Since(s.posted) > patience {
		return fmt.Errorf("the leader has taken no checkpoint for %v", patience)
	}
	return err
}

func (s *shiftWork) report(last, full bool) (err error) {
	if err := s.worker.gate.shut(s.worker.ctx); err != nil {
		return err
	}
	ctx, cancel := s.job.Settings.inTime(s.worker.ctx, ActCut)
	defer cancel()
	r := report{Full: full}
	if r.Cut, _, err = s.worker.cut(ctx, last, false); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if len(r.Cut.Marks)+len(r.Cut.Receipts)+len(r.Cut.Counts) == 0 {
		if !last {
			s.worker.gate.open(false)
		}
		return nil
	}
	if r.Files, err = s.term.Ship(ctx); err == nil {
		err = checkpoint.Post(ctx, s.term, s.reportName(s.state.Reports+1), r)
	}
	if err != nil {
		return fmt.Errorf("cannot report to the leader: %w", err)
	}
	s.state.Reports, s.posted = s.state.Reports+1, time.Now()
	return nil
}

var errOutdated = errors.New("a table has changed since the job started")
