package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"nexus/config"
	"nexus/engine/checkpoint"
	"nexus/sdk"
	"nexus/table"
)

// attempt runs a job once, from its saved record until it ends, stops or fails. It performs what
// the coordinator decides.
type attempt struct {
	*run
	pipeline    *pipeline
	coordinator *Coordinator
	worker      *worker
	warn        func(*config.Problem)
	interval    time.Duration
	altered     []*alteration
	planTimers  map[string]*time.Timer
	lane        *lane
	// drained says that the worker was stopped because the attempt is ending.
	drained bool

	// term and crew are nil outside a pool. quiet says that no worker of the crew is unaccounted for.
	term  *checkpoint.Term
	fence sdk.Fence
	crew  *crew
	quiet bool
}

// bind fits the plugins to their tables and to the record.
func (a *attempt) bind(ctx context.Context, record *checkpoint.Record) error {
	var errs []error
	for _, s := range a.pipeline.sources {
		var saved []*table.Table
		if state := record.Sources[s.id]; state != nil && state.Target == s.target {
			saved = state.Tables
		}
		if !record.Final {
			errs = append(errs, a.lane.work(s.node, func() error { return a.pipeline.bindSource(ctx, s, saved) }))
			continue
		}
		for _, t := range saved { // nothing is left to read, and the input may be gone
			f, err := bind(ctx, s, t)
			s.flows, errs = append(s.flows, f), append(errs, err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if err := a.pipeline.bindLetters(ctx); err != nil {
		return err
	}
	a.pipeline.warnOfLoops(a.warn)
	dropped, err := a.pipeline.reconcile(record)
	for _, id := range dropped {
		a.log.Warn(fmt.Sprintf("%s is no longer in the job, so its state is dropped", id))
	}
	if err != nil || record.Final {
		return err
	}
	return a.loadMemories(ctx, record)
}

func (a *attempt) newCoordinator(record *checkpoint.Record) {
	settings := &a.job.Settings
	c := &Coordinator{Record: record, Streaming: settings.Streaming(), Holding: map[string]bool{}, Acknowledging: map[string]bool{}, Letters: map[string]bool{}}
	if a.interval = batchInterval; c.Streaming {
		a.interval = streamingInterval
	}
	for _, s := range a.pipeline.sinks {
		paced, ok := s.Impl.(sdk.Paced)
		if c.Letters[s.id] = s.letters; !ok {
			continue
		}
		pace := paced.Pace()
		if pace.AtEnd && !c.Streaming {
			c.Holding[s.id] = true
		}
		if pace.Interval == sdk.Never {
			c.Unbroken = !c.Streaming
		} else if !s.letters { // a few dead letters must not delay all the other rows
			a.interval = max(a.interval, pace.Interval)
		}
	}
	if settings.Interval > 0 {
		a.interval = settings.Interval
	}
	for _, s := range a.pipeline.sources {
		c.Acknowledging[s.id] = s.Acknowledges
	}
	a.coordinator = c
}

// drive runs the protocol. stop asks for a clean stop; while the attempt is starting, it aborts it.
func (a *attempt) drive(stop context.Context, record *checkpoint.Record) error {
	a.lane = a.job.watch.newLane(writerClass)
	defer a.lane.close(true)
	if err := a.bind(stop, record); err != nil {
		return err
	}
	a.pipeline.saved.Store(record.Epoch)
	bad, _ := badRows(record)
	for role, h := range a.job.handlers {
		h.taken.Store(bad[role])
	}
	if record.Attempt++; record.Final {
		a.announce(record)
	}
	a.newCoordinator(record)
	a.worker = startWorker(context.WithoutCancel(stop), &a.job.Settings, a.pipeline, record)
	a.planTimers = map[string]*time.Timer{}
	if a.pool != nil {
		a.crew = a.newCrew()
	}
	defer context.AfterFunc(stop, func() {
		if cause := context.Cause(stop); errors.Is(cause, checkpoint.ErrReplaced) { // a last checkpoint would be too late
			a.worker.fail(cause)
		}
	})()
	defer func() {
		if a.worker.fail(errStopped); a.crew != nil {
			a.quiet = a.crew.dismiss()
		}
		a.worker.stop()
		for _, timer := range a.planTimers {
			timer.Stop()
		}
	}()
	due := time.NewTimer(a.interval)
	defer due.Stop()
	c := a.coordinator
	var cut *epochStart
	for c.Start(); !c.Ended(); {
		if len(c.Agenda) == 0 {
			event, err := a.nextEvent(stop, due)
			if err != nil {
				return err
			}
			c.Notify(event)
			continue
		}
		if c.Agenda[0] == ActCut {
			due.Reset(a.interval)
			cut = &epochStart{time.Now(), record.Epoch, record.RowsRead()}
		}
		result, err := a.performInTime(stop, c.Agenda[0])
		if err != nil {
			return err
		}
		if c.Complete(result); cut != nil && !slices.Contains(c.Agenda, ActCommit) {
			done := Checkpoint{record.Epoch, time.Now(), time.Since(cut.at).Seconds(), record.RowsRead() - cut.rows}
			a.job.watch.checkpointed(done, record.Epoch > cut.epoch)
			cut = nil
		}
	}
	return nil
}

// epochStart is how things stood when a checkpoint began.
type epochStart struct {
	at          time.Time
	epoch, rows int64
}

func (a *attempt) nextEvent(stop context.Context, due *time.Timer) (Event, error) {
	for stop.Err() == nil {
		if event, ok := a.worker.nextEvent(); ok {
			return event, nil
		}
		select {
		case <-a.worker.ctx.Done():
			return Event{}, context.Cause(a.worker.ctx)
		case <-due.C:
			return Event{Kind: CheckpointDue}, nil
		case <-a.worker.wake:
		case <-stop.Done():
		}
	}
	return Event{Kind: StopRequested}, nil
}

func (a *attempt) performInTime(stop context.Context, action Action) (Result, error) {
	ctx := a.worker.ctx
	if a.drained {
		ctx = context.WithoutCancel(ctx)
	}
	if action == ActCut {
		if err := a.worker.gate.shut(ctx); err != nil {
			return Result{}, err
		}
	}
	switch c := a.coordinator; {
	case !c.Started && action == ActPlan:
		ctx = stop
	case action == ActDiscard && (c.Record.Final || c.Stopping):
		a.worker.stop()
		ctx, a.drained = context.WithoutCancel(ctx), true
	case action == ActForget, action == ActFinish && c.Stopping:
		ctx = context.WithoutCancel(ctx)
	case action == ActCut, action == ActCommit, action == ActAcknowledge:
		var cancel context.CancelFunc
		ctx, cancel = a.job.Settings.inTime(ctx, action)
		defer cancel()
	}
	result, err := a.perform(ctx, action)
	if cause := context.Cause(ctx); err != nil && cause != nil {
		err = cause
	}
	return result, err
}
