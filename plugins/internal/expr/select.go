package expr

import (
	"context"
	"errors"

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
}

// program is a query bound to a table.
type program struct {
	in, out *table.Table
	// used are the columns of the input that it needs.
	used  []int
	apply sdk.Apply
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
	return []*table.Table{p.out}, p.apply, nil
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

// then runs one program on the results of another.
func (p *program) then(next *program) *program {
	return &program{p.in, next.out, p.used, func(ctx context.Context, b table.Batch, out sdk.Output) error {
		return p.apply(ctx, b, forward{out, func(b table.Batch) error { return next.apply(ctx, b, out) }})
	}}
}

func (q *Query) scope(s *query.Select, in *table.Table) *scope {
	return &scope{table: in, functions: q.Env.Functions, qualifiers: []string{s.Alias, s.From.Text, in.Name.Table}, joins: s.Joins, used: map[int]bool{}}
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
	last, faults := q.project(s, in)
	if faults != nil {
		return nil, faults
	}
	chain(last)
	return before, nil
}
