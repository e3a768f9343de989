package temporal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"nexus/engine"
	"nexus/engine/checkpoint"
)

// taskPatience is how long a step of a workflow, which takes a millisecond, waits for a worker that may be paused.
const taskPatience = 3 * time.Second

// shifts is the engine.Pool of one job.
type shifts struct {
	*Worker
	charter charter
}

func (s shifts) Workers(ctx context.Context) ([]string, error) { return s.workers(ctx) }

func (s shifts) Work(ctx context.Context, worker string, shift engine.Shift, recall <-chan struct{}, tell func(engine.ShiftState)) (engine.ShiftState, error) {
	const lookEvery = 250 * time.Millisecond
	id := fmt.Sprintf("%s/%s/%d", s.charter.ID, shift.Term, shift.Number)
	options := client.StartWorkflowOptions{ID: id, TaskQueue: s.Pool, WorkflowTaskTimeout: taskPatience}
	run, err := s.client.ExecuteWorkflow(ctx, options, shiftWorkflow, shiftOrder{s.charter, worker, shift})
	if err != nil {
		return engine.ShiftState{}, err
	}
	var state *engine.ShiftState
	ended := make(chan error, 1)
	go func() { ended <- run.Get(ctx, &state) }()
	for recalled := false; ; {
		select {
		case err := <-ended:
			if _, silent := errors.AsType[*temporal.TimeoutError](err); silent {
				return engine.ShiftState{}, fmt.Errorf("it was silent for %v", s.charter.Silence)
			} else if err != nil {
				return engine.ShiftState{}, err
			} else if state == nil {
				return engine.ShiftState{}, engine.ErrAbsent
			}
			return *state, nil
		case <-recall:
			recall, recalled = nil, true
		case <-time.After(lookEvery):
		}
		if recalled {
			recalled = s.client.CancelWorkflow(ctx, id, run.GetRunID()) != nil // it is then tried again
			continue
		}
		described, _ := describe(ctx, s.client, Run{id, run.GetRunID()}) // an outage ends the wait above
		for _, pending := range described.GetPendingActivities() {
			if heard, ok := decode[engine.ShiftState](pending.GetHeartbeatDetails()); ok {
				tell(heard)
			}
		}
	}
}

func decode[T any](payloads *common.Payloads) (value T, ok bool) {
	ok = len(payloads.GetPayloads()) > 0 && converter.GetDefaultDataConverter().FromPayloads(payloads, &value) == nil
	return value, ok
}

// hand is this worker's part in one term of a job.
type hand struct {
	// valid ends with the term.
	valid context.Context
	end   context.CancelCauseFunc
	// working is held for a shift, and guards the rest, which is nil before the first.
	working sync.Mutex
	term    *checkpoint.Term
	*engine.Hand
}

func (w *Worker) work(ctx context.Context, order shiftOrder) (state engine.ShiftState, _ error) {
	if !w.enter() {
		return engine.ShiftState{Leaving: true}, nil
	}
	defer w.busy.Done()
	var telling sync.Mutex
	var told engine.ShiftState
	p := startPulse(ctx, w, func() engine.ShiftState {
		telling.Lock()
		defer telling.Unlock()
		return told
	})
	defer p.stop()
	h := w.handOf(order.Shift.Term)
	h.working.Lock()
	defer h.working.Unlock()
	if err := w.join(p.held, h, order); err != nil {
		return engine.ShiftState{Failure: &engine.Failure{Text: err.Error()}, Leaving: isClosed(w.leaving)}, nil
	}
	defer context.AfterFunc(h.valid, func() { p.lose(context.Cause(h.valid)) })()
	state = h.Work(p.held, order.Shift, p.ending(w.leaving), func(now engine.ShiftState) {
		telling.Lock()
		defer telling.Unlock()
		if now.Reports > told.Reports {
			p.beatNow()
		}
		told = now
	})
	state.Leaving = isClosed(w.leaving)
	if state.Failure != nil && p.held.Err() != nil { // that is no fault of the job
		return state, context.Cause(p.held)
	}
	return state, nil
}

func (w *Worker) handOf(term string) *hand {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.hands[term] == nil {
		h := &hand{}
		h.valid, h.end = context.WithCancelCause(context.Background())
		w.hands[term] = h
	}
	return w.hands[term]
}

func (w *Worker) dropHand(term string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.hands, term)
}

// join opens a hand for its first shift.
func (w *Worker) join(ctx context.Context, h *hand, order shiftOrder) error {
	if h.Hand != nil || h.valid.Err() != nil {
		return context.Cause(h.valid)
	}
	c := order.Charter
	job, err := w.fit(ctx, c)
	if err == nil {
		h.term, err = checkpoint.JoinTerm(ctx, w.stateDirOf(c.submission), c.ID, order.Shift.Term)
	}
	if err != nil {
		h.end(err)
		w.dropHand(order.Shift.Term)
		return err
	}
	h.Hand = job.NewHand(h.term, engine.RunOptions{Log: w.Log.With("name", c.ID), Stdout: w.Stdout}, c.StuckAfter)
	w.busy.Go(func() { w.closeWithTerm(h) })
	return nil
}

// closeWithTerm also ends the shift of a leader that is gone. On a worker that leaves, it waits for the shift's own end.
func (w *Worker) closeWithTerm(h *hand) {
	const lookEvery = time.Second
	for fence := h.term.Fence(); ; time.Sleep(lookEvery) {
		if err := fence.Check(); errors.Is(err, checkpoint.ErrReplaced) {
			h.end(err)
			h.working.Lock()
			break
		}
		if isClosed(w.leaving) && h.working.TryLock() {
			h.end(errLeaving)
			break
		}
	}
	defer h.working.Unlock()
	w.dropHand(h.term.ID)
	h.Close()
	_ = h.term.Leave() // the next worker on this machine removes what is left
}
