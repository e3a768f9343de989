package engine

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"nexus/sdk"
	"nexus/table"
)

// scan reads one source for an Inspection.
type scan struct {
	*Inspection
	Watcher
	source  *stage
	readers int
	// pieces counts the splits and tables that have been started.
	pieces *atomic.Uint64
}

var errEnough = errors.New("no more rows are wanted")

func (s *scan) wanted(f *flow) (wanted bool) {
	f.eachDelivery(func(d *delivery) { wanted = wanted || s.arrivals[d] != nil && s.Wants(s.arrivals[d]) })
	return wanted
}

func (s *scan) run(ctx context.Context) error {
	scanner, ok := s.source.Impl.(sdk.Scanner)
	if !ok {
		return s.readSplits(ctx)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(s.readers)
	for _, f := range s.source.flows {
		if s.wanted(f) {
			p := s.newPiece(ctx)
			p.alone = true
			group.Go(func() error { return p.outcome(scanner.Scan(p.ctx, f.table, p.Emit)) })
		}
	}
	return group.Wait()
}

// readSplits plans and reads as a run would, if each split were committed at its end.
func (s *scan) readSplits(ctx context.Context) error {
	wanted := func() bool { return slices.ContainsFunc(s.source.flows, s.wanted) }
	progress := sdk.Progress[json.RawMessage]{First: true}
	for wanted() {
		plan, err := s.source.Source.Plan(ctx, progress)
		if err != nil {
			return err
		}
		group, reading := errgroup.WithContext(ctx)
		if !slices.ContainsFunc(plan.Add, func(split sdk.Split[json.RawMessage]) bool { return split.Endless }) {
			group.SetLimit(s.readers)
		}
		for i := range plan.Add {
			p := s.newPiece(reading)
			p.work = &plan.Add[i].Work
			group.Go(func() error {
				if !wanted() || p.ctx.Err() != nil {
					return p.outcome(nil)
				}
				return p.outcome(s.source.Source.Read(p.ctx, *p.work, p))
			})
		}
		if err := errors.Join(group.Wait(), context.Cause(ctx)); err != nil || plan.Done || len(plan.Add) == 0 && plan.Again == 0 {
			return err
		}
		if progress.First, progress.Ended = false, plan.Add; plan.Memo != nil {
			progress.Memo = plan.Memo
		}
		if len(plan.Add) == 0 {
			if err := sdk.Sleep(ctx, plan.Again); err != nil {
				return err
			}
		}
	}
	return nil
}

// piece is the Emitter of one split or table.
type piece struct {
	*scan
	ctx  context.Context
	stop context.CancelCauseFunc
	work *json.RawMessage
	// alone says that the piece has the rows of one table only.
	alone bool
	// order grows with each batch. Its upper half is the piece's number.
	order atomic.Uint64
}

func (s *scan) newPiece(ctx context.Context) *piece {
	p := &piece{scan: s}
	p.ctx, p.stop = context.WithCancelCause(ctx)
	p.order.Store(s.pieces.Add(1) << 32)
	return p
}

// outcome is the piece's error. A reader that returns nil when stopped has not ended.
func (p *piece) outcome(err error) error {
	defer p.stop(nil)
	if cause := context.Cause(p.ctx); errors.Is(cause, errEnough) {
		return nil
	} else if cause != nil {
		return cause
	}
	return err
}

func (p *piece) Emit(b table.Batch) error {
	if b.Len() == 0 {
		return context.Cause(p.ctx)
	}
	f := p.flows[b.Table]
	if f == nil {
		return unannounced(b)
	}
	if f.narrow != nil {
		b = f.widen(b)
	}
	if err := p.push(f.flow, b); err != nil {
		return err
	}
	if (p.alone || p.Hasty) && !p.wanted(f.flow) {
		p.stop(errEnough)
	}
	return context.Cause(p.ctx)
}

func (p *piece) push(f *flow, b table.Batch) error {
	if b.Len() == 0 || !p.wanted(f) {
		return nil
	}
	for _, d := range f.deliveries {
		if a := p.arrivals[d]; a != nil && p.Wants(a) {
			if err := p.Take(a, p.order.Add(1), b); err != nil {
				return err
			}
		}
	}
	for _, s := range f.steps {
		if err := p.transform(s, b); err != nil {
			return s.transform.fail(err)
		}
	}
	return nil
}

func (p *piece) transform(s *step, b table.Batch) error {
	if turns := s.transform.turns; turns != nil {
		turns <- struct{}{} // whoever has a turn gives it up when the scan ends
		defer func() { <-turns }()
	}
	out := pieceOutput{piece: p, step: s}
	if s.memory != nil {
		out.listener = s.memory.listen()
		defer s.memory.giveBack(out.listener)
	}
	return s.apply(p.ctx, b, out)
}

func (p *piece) Reject(row *sdk.BadRow) error { return p.reject(p.source, row) }

func (p *piece) reject(from *stage, row *sdk.BadRow) error {
	if !p.job.tolerates(from.role, row) {
		return row
	}
	p.Watcher.Reject(row)
	return nil
}

func (p *piece) Mark(rest json.RawMessage) error {
	*p.work = rest
	return context.Cause(p.ctx)
}

func (p *piece) Alter(to *table.Table, _ json.RawMessage) error {
	return errors.New("the table " + to.Name.String() + " changed while it was read; try again")
}

func (p *piece) Repair(table.Batch) error         { return context.Cause(p.ctx) }
func (p *piece) Hold() error                      { return context.Cause(p.ctx) }
func (*piece) Count(table.Name, sdk.Counter, int) {}

type pieceOutput struct {
	piece    *piece
	step     *step
	listener sdk.Listener
}

// Listener is for sdk.ListenerOf.
func (o pieceOutput) Listener() sdk.Listener { return o.listener }

func (o pieceOutput) Emit(b table.Batch) error {
	for _, f := range o.step.outputs {
		if f.table == b.Table {
			return o.piece.push(f, b)
		}
	}
	if b.Len() == 0 {
		return nil
	}
	return unannounced(b)
}

func (o pieceOutput) Reject(row *sdk.BadRow) error { return o.piece.reject(o.step.transform, row) }
