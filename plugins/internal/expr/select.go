package expr

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"nexus/query"
	"nexus/sdk"
	"nexus/table"
)

// Query is a SELECT, and what it needs besides a table.
type Query struct {
	*query.Select
	Env sdk.Env
	// Declared, if set, gives the result's columns their names and types, by position.
	Declared []table.Column
	// Place turns a fault into one of the job file.
	Place func(*query.Error) *sdk.Problem

	// The rest is for aggregates. Text tells the query from others, and Lateness is nil unless it is stated.
	Text     string
	Lateness *time.Duration
	Idle     time.Duration
	LimitMB  int
	// aggregations has that of each input table, from Bind until Keep.
	aggregations sync.Map
}

// declared returns the columns that a part of the query must give, or nil.
func (q *Query) declared(s *query.Select) []table.Column {
	if s != q.Select {
		return nil
	}
	return q.Declared
}

// program is a query bound to a table.
type program struct {
	in, out *table.Table
	// used are the columns of the input that it needs.
	used  []int
	apply sdk.Apply
	// With an aggregation, apply emits what that hears, and out is what it shows.
	aggregation *aggregation
}

// Bind implements sdk.Transform.
func (q *Query) Bind(_ context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	p, faults := q.bind(q.Select, in)
	var problems sdk.Problems
	for _, fault := range faults {
		problems = append(problems, q.Place(fault))
	}
	if len(problems) > 0 {
		return nil, nil, problems
	}
	if p.aggregation == nil {
		return []*table.Table{p.out}, p.apply, nil
	}
	q.aggregations.Store(in, p.aggregation)
	return []*table.Table{p.out}, func(ctx context.Context, b table.Batch, out sdk.Output) error { return p.apply(ctx, b, hear(out)) }, nil
}

// Uses implements sdk.Selective.
func (q *Query) Uses(in *table.Table) []int {
	p, _ := q.bind(q.Select, in) // Bind has reported any fault
	return p.used
}

// forward hands batches to the next part of a query.
type forward struct {
	sdk.Rejecter
	emit func(table.Batch) error
}

func (f forward) Emit(b table.Batch) error { return f.emit(b) }

func chained(first, next sdk.Apply) sdk.Apply {
	return func(ctx context.Context, b table.Batch, out sdk.Output) error {
		return first(ctx, b, forward{out, func(b table.Batch) error { return next(ctx, b, out) }})
	}
}

// then runs one program on the results of another. At most one of them aggregates.
func (p *program) then(next *program) *program {
	if a := p.aggregation; a != nil {
		a.show = chained(a.show, next.apply)
		return &program{p.in, next.out, p.used, p.apply, a}
	}
	return &program{p.in, next.out, p.used, chained(p.apply, next.apply), next.aggregation}
}

func (q *Query) scope(s *query.Select, in *table.Table) *scope {
	return &scope{table: in, functions: q.Env.Functions, qualifiers: []string{s.Alias, s.From.Text, in.Name.Table}, joins: s.Joins, windowed: s.Window != nil, used: map[int]bool{}}
}

func asFault(err error) *query.Error {
	fault, _ := errors.AsType[*query.Error](err)
	return fault
}

func (q *Query) bind(s *query.Select, in *table.Table) (*program, []*query.Error) {
	var before *program
	chain := func(next *program) {
		if in = next.out; before != nil {
			next = before.then(next)
		}
		before = next
	}
	if s.Inner != nil {
		inner, faults := q.bind(s.Inner, in)
		if faults != nil {
			return nil, faults
		}
		chain(inner)
	}
	for _, view := range s.Views {
		exploded, err := q.scope(s, in).explode(view, q.Env)
		if err != nil {
			return nil, []*query.Error{asFault(err)}
		}
		chain(exploded)
	}
	last, faults := q.finish(s, in)
	if faults != nil {
		return nil, faults
	}
	if before != nil && before.aggregation != nil && last.aggregation != nil {
		return nil, []*query.Error{query.Errorf(s.At, "a query aggregates once").Suggest("make the inner query a view, or a Sql transform of its own")}
	}
	chain(last)
	return before, nil
}

// finish binds the window, the WHERE and the select list of a query.
func (q *Query) finish(s *query.Select, in *table.Table) (last *program, faults []*query.Error) {
	spec, fault := windowOf(s)
	var w *window
	scope := q.scope(s, in)
	if spec != nil && fault == nil {
		w, fault = scope.window(spec)
	}
	if fault != nil {
		return nil, []*query.Error{fault}
	} else if w != nil {
		in = w.out
	}
	if s.Aggregates() {
		last, faults = q.aggregate(s, in, w)
	} else {
		last, faults = q.project(s, in, q.declared(s))
	}
	if w == nil || faults != nil {
		return last, faults
	}
	used := slices.AppendSeq(slices.DeleteFunc(last.used, func(i int) bool { return i >= len(scope.table.Columns) }), maps.Keys(scope.used))
	return (&program{in: scope.table, out: w.out, used: used, apply: w.apply}).then(last), nil
}
