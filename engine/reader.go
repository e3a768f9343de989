package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"nexus/engine/checkpoint"
	"nexus/sdk"
	"nexus/table"
)

// reading is one call of a source's Read, and the Emitter that the call gets.
type reading struct {
	*readerPool
	ctx     context.Context
	split   checkpoint.Split
	slot    int
	batches int
	stride  stride
	// repairing is set while a batch goes only to the sinks that upsert.
	repairing bool
	// private are the writers that stage a Whole split apart.
	private apartWriters
	// letters go on their way before the next mark.
	letters letterBox
	lane    *lane
	ears    map[*memory]*ear
	started time.Time
}

func (p *readerPool) newReading(ctx context.Context, split checkpoint.Split, slot int, l *lane) *reading {
	r := &reading{readerPool: p, ctx: ctx, split: split, slot: slot, lane: l, ears: map[*memory]*ear{}, started: time.Now()}
	r.letters.send = func(d *delivery, b table.Batch) error {
		if err := r.enter(); err != nil {
			return err
		}
		return r.deliver(r.source, d, b)
	}
	return r
}

func (r *reading) run() (err error) {
	defer func() {
		r.private.close()
		r.lane.close(err == nil)
	}()
	if err := r.source.Source.Read(r.ctx, r.split.Work, r); err != nil {
		return r.source.fail(err)
	}
	if err := context.Cause(r.ctx); err != nil { // a reader that returns nil when stopped has not ended
		return err
	}
	if err := r.letters.flush(); err != nil {
		return err
	}
	if r.stride.receipts, err = r.private.prepare(r.ctx, &r.stride.counts); err != nil {
		return err
	}
	if err := r.returnListeners(); err != nil {
		return err
	}
	return r.mark(true)
}

// Watcher is for sdk.WatcherOf.
func (r *reading) Watcher() sdk.Watcher { return r.lane }

func (r *reading) count(s *stage, b table.Batch) {
	if !r.repairing {
		r.stride.counts.add(s, b.Table.Name, checkpoint.Rows{Moved: int64(b.Len())})
	}
}

func (r *reading) enter() error {
	if r.stride.inside || r.split.Whole {
		return context.Cause(r.ctx)
	}
	err := r.lane.wait(r.source.node, nil, func() error { return r.worker.gate.enter(r.ctx) })
	r.stride.inside = err == nil
	return err
}

func (r *reading) mark(ended bool) error {
	if err := r.letters.flush(); err != nil {
		return err
	}
	staged := r.worker.gate.mark(Mark{r.source.id, r.split, ended}, r.stride)
	if full := r.worker.epochBytes; full > 0 && staged >= full && staged-r.stride.bytes < full {
		r.worker.notify(Event{Kind: CheckpointDue})
	}
	r.stride = stride{}
	return nil
}

// Emit implements sdk.Emitter.
func (r *reading) Emit(b table.Batch) error {
	if b.Len() == 0 {
		return context.Cause(r.ctx)
	}
	r.lane.move(place{in: r.source.node})
	if r.limiter != nil {
		if err := r.lane.wait(r.source.node, &r.lane.watch.limit, func() error { return r.limiter.wait(r.ctx, b) }); err != nil {
			return err
		}
	}
	if err := r.enter(); err != nil {
		return err
	}
	if p := r.source.pruned[b.Table]; p != nil {
		b = p.widen(b)
	}
	f, ok := r.flows.Load(b.Table)
	if !ok && r.source.outdated {
		return errOutdated
	} else if !ok {
		return unannounced(b)
	}
	r.count(r.source, b)
	r.batches++
	return r.push(r.source, f.(*flow), b)
}

// Repair implements sdk.Emitter.
func (r *reading) Repair(b table.Batch) error {
	r.repairing = true
	defer func() { r.repairing = false }()
	return r.Emit(b)
}

// Hold implements sdk.Emitter.
func (r *reading) Hold() error {
	if r.split.Whole || r.stride.held {
		return context.Cause(r.ctx)
	}
	err := r.lane.wait(r.source.node, nil, func() error { return r.worker.gate.hold(r.ctx, r.stride.inside) })
	if err == nil {
		r.stride.inside, r.stride.held = true, true
	}
	return err
}

// Count implements sdk.Emitter.
func (r *reading) Count(name table.Name, counter sdk.Counter, n int) {
	switch {
	case n == 0:
	case counter == sdk.NulledDates:
		r.source.firstNulled.Do(func() {
			r.source.log.Warn(fmt.Sprintf("%s has dates that no calendar has, such as 0000-00-00; they are read as NULL, and the summary counts them", name))
		})
		r.stride.counts.add(r.source, name, checkpoint.Rows{NulledDates: int64(n)})
	default:
		r.stride.counts.add(r.source, name, checkpoint.Rows{SkippedChanges: int64(n)})
	}
}

// Reject implements sdk.Emitter.
func (r *reading) Reject(row *sdk.BadRow) error {
	return rejecter{r.source, r.source, &r.stride.counts, &r.letters}.Reject(row)
}

// Mark implements sdk.Emitter.
func (r *reading) Mark(rest json.RawMessage) error {
	if r.split.Work = rest; !r.split.Whole {
		return cmp.Or(r.mark(false), context.Cause(r.ctx))
	}
	return context.Cause(r.ctx)
}

// alteration is a schema change on its way from a reader to the sinks.
type alteration struct {
	pool *readerPool
	flow *flow
	done chan struct{}
}

// Alter implements sdk.Emitter.
func (r *reading) Alter(to *table.Table, rest json.RawMessage) error {
	if r.split.Whole {
		return sdk.Permanent(errors.New("a Whole split cannot alter a table; this is a fault in the plugin"))
	}
	r.worker.pipeline.binding.Lock()
	f, err := bind(r.ctx, r.source, to)
	r.worker.pipeline.binding.Unlock()
	if err != nil {
		return err
	}
	change := &alteration{r.readerPool, f, make(chan struct{})}
	r.split.Work, r.stride.altered = rest, change
	if err := r.mark(false); err != nil {
		return err
	}
	r.worker.notify(Event{Kind: TableAltered})
	defer r.lane.move(r.lane.move(place{in: r.source.node, blocked: true}))
	select {
	case <-change.done:
		return nil
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
}

// readerPool reads the splits of one source, so many at a time.
type readerPool struct {
	worker  *worker
	source  *stage
	limiter *limiter
	flows   sync.Map // *table.Table to *flow

	// The worker's lock guards the rest.
	waiting []checkpoint.Split
	busy    []bool // by slot
	endless int    // how many have been started
	ordered bool   // one split at a time
	live    map[*reading]bool
	// lastEnded is when a split last did.
	lastEnded time.Time
}

// adopt makes f the flow of its table, in place of an earlier version's.
func (p *readerPool) adopt(f *flow) {
	f.eachDelivery(func(d *delivery) { d.sink.writers.place(d) })
	defer p.flows.Store(f.table, f)
	for i, old := range p.source.flows {
		if old.table.Name == f.table.Name {
			p.flows.Delete(old.table)
			p.source.flows[i] = f
			return
		}
	}
	p.source.flows = append(p.source.flows, f)
}
