package engine

import (
	"context"
	"errors"
	"fmt"

	"nexus/sdk"
	"nexus/table"
)

// flow is what happens to the batches of one version of one table when they leave a stage.
type flow struct {
	table      *table.Table
	steps      []*step
	deliveries []*delivery
}

// step is a transform bound to a table.
type step struct {
	transform *stage
	apply     sdk.Apply
	outputs   []*flow
	// keeping and memory are nil unless the transform remembers the rows.
	keeping *sdk.Keeping
	memory  *memory
}

// delivery is a sink bound to a table.
type delivery struct {
	sink  *stage
	table *table.Table
	route sdk.Route
	// single is the queue of a Single route, once the attempt has placed it.
	single *queue
}

// staged reports whether the rows stay out of the target until a commit.
func (d *delivery) staged() bool {
	_, commits := d.sink.Impl.(sdk.Committer)
	return commits && !d.route.Upserts
}

// bind builds the flow of a table that leaves a stage. It goes on past a refusal, to report them all.
func bind(ctx context.Context, from *stage, t *table.Table) (*flow, error) {
	f := &flow{table: t}
	var errs []error
	for _, next := range from.next {
		if next.role == sdk.SinkRole {
			route, err := next.Sink.Bind(ctx, t)
			route.Single = route.Single || t.Changelog && len(route.Key) == 0
			f.deliveries, errs = append(f.deliveries, &delivery{sink: next, table: t, route: route}), append(errs, next.fail(err))
			continue
		}
		tables, apply, err := next.Transform.Bind(ctx, t)
		if err != nil {
			errs = append(errs, next.fail(err))
			continue
		}
		s := &step{transform: next, apply: apply, keeping: sdk.Keep(next.Transform, t)}
		for _, out := range tables {
			output, err := bind(ctx, next, out)
			s.outputs, errs = append(s.outputs, output), append(errs, err)
		}
		f.steps = append(f.steps, s)
	}
	return f, errors.Join(errs...)
}

func (f *flow) eachDelivery(visit func(*delivery)) {
	for _, d := range f.deliveries {
		visit(d)
	}
	for _, s := range f.steps {
		for _, output := range s.outputs {
			output.eachDelivery(visit)
		}
	}
}

// push carries a batch through the transforms, in the reader's goroutine, and hands it to the sinks.
func (r *reading) push(from *stage, f *flow, b table.Batch) error {
	watch := r.lane.watch
	watch.passed(from.node, b)
	for _, d := range f.deliveries {
		if r.repairing && !d.route.Upserts {
			continue
		}
		r.count(d.sink, b)
		watch.handed(from.node, d.sink.node, b.Len())
		if err := r.deliver(from, d, b); err != nil {
			return err
		}
	}
	for _, s := range f.steps {
		if r.repairing && s.keeping != nil {
			continue
		}
		watch.handed(from.node, s.transform.node, b.Len())
		if err := r.transform(from, s, b); err != nil {
			return s.transform.fail(err)
		}
	}
	return nil
}

func (r *reading) transform(from *stage, s *step, b table.Batch) error {
	defer r.lane.move(r.lane.move(place{in: from.node, blocked: true, by: s.transform.node}))
	if turns := s.transform.turns; turns != nil {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		}
	}
	r.lane.move(place{in: s.transform.node})
	return s.apply(r.ctx, s.transform.traced(b), stepOutput{r, s})
}

type stepOutput struct {
	*reading
	step *step
}

func (o stepOutput) Emit(b table.Batch) error {
	if b.Len() == 0 {
		return nil
	}
	for _, f := range o.step.outputs {
		if f.table == b.Table {
			return o.push(o.step.transform, f, b)
		}
	}
	return unannounced(b)
}

func (o stepOutput) Reject(row *sdk.BadRow) error {
	return rejecter{o.step.transform, o.source, &o.stride.counts, &o.letters}.Reject(row)
}

func unannounced(b table.Batch) error {
	return sdk.Permanent(fmt.Errorf("emitted a version of table %s that it has not announced; this is a fault in the plugin", b.Table.Name))
}
