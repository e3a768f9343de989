package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"nexus/engine/checkpoint"
	"nexus/sdk"
)

// worker moves the rows of one attempt: it runs the readers and the writers, and cuts epochs.
type worker struct {
	pipeline *pipeline
	gate     *gate
	readers  map[string]*readerPool
	// epochBytes is the size at which a sink wants a checkpoint, or 0.
	epochBytes int
	// ctx ends, with the cause, when anything fails.
	ctx  context.Context
	fail context.CancelCauseFunc

	running sync.WaitGroup
	mu      sync.Mutex
	reading int // splits that are waiting or being read
	events  []Event
	wake    chan struct{}
}

func startWorker(ctx context.Context, settings *Settings, p *pipeline, record *checkpoint.Record) *worker {
	w := &worker{pipeline: p, gate: newGate(), readers: map[string]*readerPool{}, wake: make(chan struct{}, 1)}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	writers := 0
	for _, s := range p.sinks {
		writers += s.parallelism
		if paced, ok := s.Impl.(sdk.Paced); ok && paced.Pace().Bytes > 0 {
			w.epochBytes = min(cmp.Or(w.epochBytes, maxStagedBytes), paced.Pace().Bytes)
		}
	}
	for _, s := range p.sinks {
		s.writers = &writerPool{sink: s, owner: ownerOf(s, record), attempt: record.Attempt, singles: map[string]int{}}
		for range s.parallelism {
			q := newQueue(queueBudget / writers)
			s.writers.queues = append(s.writers.queues, q)
			w.running.Go(func() { w.fail(s.writers.serve(w.ctx, q)) })
		}
	}
	for _, in := range p.letterInputs() {
		in.sink.writers.place(in.delivery)
	}
	for _, s := range p.sources {
		pool := &readerPool{worker: w, source: s, limiter: newLimiter(settings, s), busy: make([]bool, s.parallelism), live: map[*reading]bool{}}
		for _, f := range s.flows {
			f.eachDelivery(func(d *delivery) { d.sink.writers.place(d) })
			pool.flows.Store(f.table, f)
		}
		s.prune()
		w.readers[s.id] = pool
	}
	return w
}

func ownerOf(sink *stage, record *checkpoint.Record) sdk.Owner {
	return sdk.Owner{Sink: fileSafe(sink.plugin, sink.id), Run: record.Run}
}

// stop ends the readers and writers, and waits for them.
func (w *worker) stop() {
	w.fail(errStopped)
	w.running.Wait()
}

func (w *worker) notify(e Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.notifyLocked(e)
}

func (w *worker) notifyLocked(e Event) {
	if !slices.Contains(w.events, e) {
		w.events = append(w.events, e)
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *worker) nextEvent() (e Event, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ok = len(w.events) > 0; ok {
		e, w.events = w.events[0], w.events[1:]
	}
	return e, ok
}

// load counts the splits that no reader has begun, and all that have not ended.
func (w *worker) load() (waiting, open int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, pool := range w.readers {
		waiting += len(pool.waiting)
	}
	return waiting, w.reading
}

// assign starts reading splits. They are counted together, so that no source seems the last to end
// while another has yet to start.
func (w *worker) assign(assignments []Assignment) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, a := range assignments {
		pool := w.readers[a.Source]
		if a.Ordered && slices.ContainsFunc(pool.source.flows, (*flow).needsOrder) {
			pool.ordered = true
		}
		w.reading += len(a.Splits)
		for _, split := range a.Splits {
			if split.Endless {
				w.read(pool, split, pool.endless)
				pool.endless++
			} else {
				pool.waiting = append(pool.waiting, split)
			}
		}
		w.fillSlots(pool)
	}
}

// needsOrder reports whether rows reach a sink for which their order counts. For an aggregate it does not.
func (f *flow) needsOrder() bool {
	return slices.ContainsFunc(f.deliveries, func(d *delivery) bool { return len(d.route.Key) > 0 || d.table.Changelog }) ||
		slices.ContainsFunc(f.steps, func(s *step) bool { return s.keeping == nil && slices.ContainsFunc(s.outputs, (*flow).needsOrder) })
}

func (w *worker) fillSlots(pool *readerPool) {
	for slot := range pool.busy {
		if len(pool.waiting) == 0 || pool.ordered && slot > 0 {
			return
		}
		if !pool.busy[slot] {
			pool.busy[slot] = true
			w.read(pool, pool.waiting[0], slot)
			pool.waiting = pool.waiting[1:]
		}
	}
}

func (w *worker) read(pool *readerPool, split checkpoint.Split, slot int) {
	r := pool.newReading(w.ctx, split, slot, pool.source.job.watch.newReader(pool.source.node, split.ID, split.Endless))
	pool.live[r] = true
	w.running.Go(func() {
		if err := r.run(); err != nil {
			w.fail(err)
			return
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(pool.live, r)
		if w.reading--; !split.Endless {
			pool.lastEnded = time.Now()
			pool.busy[slot] = false
			w.fillSlots(pool)
		}
		if split.Endless || !slices.Contains(pool.busy, true) {
			w.notifyLocked(Event{Kind: SourceDrained, Source: pool.source.id, AllDrained: w.reading == 0})
		}
	})
}

// cut ends an epoch: readers pause at their marks, a barrier goes into every queue, and the writers
// prepare. The readers go on at once, unless the job is stopping or a table is changing.
func (w *worker) cut(ctx context.Context, stopping, drained bool) (Cut, []*alteration, error) {
	cut, altered, err := w.gate.close(ctx)
	if err != nil {
		return cut, nil, err
	}
	w.takeNotes(drained)
	var answers []chan prepared
	for _, s := range w.pipeline.sinks {
		for _, q := range s.writers.queues {
			answer := make(chan prepared, 1)
			if err := q.put(ctx, queued{prepared: answer}); err != nil {
				return cut, nil, err
			}
			answers = append(answers, answer)
		}
	}
	if !stopping && altered == nil {
		w.gate.open(true)
	}
	for _, answer := range answers {
		select {
		case result := <-answer:
			cut.Receipts, cut.Counts = append(cut.Receipts, result.receipts...), append(cut.Counts, result.skipped.list()...)
		case <-ctx.Done():
			return cut, nil, context.Cause(ctx)
		}
	}
	return cut, altered, nil
}
