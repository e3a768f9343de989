package expr

import (
	"context"
	"slices"
	"strconv"

	"nexus/query"
	"nexus/sdk"
	"nexus/table"
)

// Derived is a column that a transform computes.
type Derived struct {
	Name string
	Expr *query.Expr
	// At is the option that a fault in it belongs to.
	At sdk.Pos
}

// Deriver is a transform that adds columns, or replaces those of the same names.
type Deriver struct {
	Env sdk.Env
	// Shared, if set, is computed once, for the others to read under its name.
	Shared  *Derived
	Columns []Derived
}

// Element returns an element of the shared array, or NULL.
func (d *Deriver) Element(i int) *query.Expr {
	return query.NewCall(query.Member, query.NewColumn(d.Shared.Name), Number(i))
}

// Number makes a literal.
func Number(n int) *query.Expr { return &query.Expr{Form: query.Number, Text: strconv.Itoa(n)} }

// Bind implements sdk.Transform.
func (d *Deriver) Bind(ctx context.Context, in *table.Table) ([]*table.Table, sdk.Apply, error) {
	var places []sdk.Pos
	item := func(column Derived) query.Item {
		places = append(places, column.At)
		return query.Item{Expr: Placed(column.Expr, len(places)-1), Name: column.Name, At: len(places) - 1}
	}
	s := &query.Select{}
	for _, c := range in.Columns {
		s.Items = append(s.Items, query.Item{Expr: query.NewColumn(c.Name), Name: c.Name})
	}
	if d.Shared != nil {
		s.Inner = &query.Select{Items: append(slices.Clone(s.Items), item(*d.Shared))}
	}
	replaced := map[int]bool{}
	for _, column := range d.Columns {
		if i := in.Index(column.Name); i >= 0 && !replaced[i] {
			s.Items[i], replaced[i] = item(column), true
		} else {
			s.Items = append(s.Items, item(column))
		}
	}
	q := Query{Select: s, Env: d.Env, Place: func(fault *query.Error) *sdk.Problem {
		return places[fault.At].Errorf("%s", fault.Message).Suggest("%s", fault.Suggestion)
	}}
	return q.Bind(ctx, in)
}

// Placed copies an expression with every part at one place.
func Placed(e *query.Expr, at int) *query.Expr {
	copied := *e
	copied.At, copied.Args = at, nil
	for _, argument := range e.Args {
		copied.Args = append(copied.Args, Placed(argument, at))
	}
	return &copied
}
