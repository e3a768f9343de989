package expr

import (
	"nexus/plugins/internal/format"
	"nexus/plugins/internal/scalar"
	"nexus/query"
	"nexus/sdk"
	"nexus/table"
)

// Needs implements sdk.Filtering, with what the WHERE says of single columns and constants.
func (q *Query) Needs(in *table.Table) sdk.Condition {
	root := q.Root()
	if root.Where == nil || len(root.Views) > 0 || root.Window != nil {
		return sdk.Condition{}
	}
	return q.scope(root, in).condition(root.Where, false)
}

// comparisons has each operator's test, that with its sides swapped, and the operator that is its negation.
var comparisons = map[string]struct {
	test, swapped sdk.Test
	negation      string
}{
	"<": {sdk.Less, sdk.Greater, ">="}, "<=": {sdk.AtMost, sdk.AtLeast, ">"}, "=": {sdk.Equal, sdk.Equal, "<>"},
	">": {sdk.Greater, sdk.Less, "<="}, ">=": {sdk.AtLeast, sdk.AtMost, "<"},
}

// condition returns what the rows meet for which e is true, or with negated, false.
func (s *scope) condition(e *query.Expr, negated bool) (c sdk.Condition) {
	if e.Form != query.Call {
		return c
	}
	with := func(operator string, other int) *query.Expr { return query.NewCall(operator, e.Args[0], e.Args[other]) }
	switch e.Text {
	case "NOT":
		return s.condition(e.Args[0], !negated)
	case "AND", "OR":
		if (e.Text == "OR") != negated {
			c.Test = sdk.AnyOf
		}
		for _, part := range e.Args {
			c.Parts = append(c.Parts, s.condition(part, negated))
		}
	case "IN":
		either := query.NewCall("OR")
		for i := range e.Args[1:] {
			either.Args = append(either.Args, with("=", 1+i))
		}
		return s.condition(either, negated)
	case "BETWEEN":
		return s.condition(query.NewCall("AND", with(">=", 1), with("<=", 2)), negated)
	case "<>":
		return s.condition(query.NewCall("OR", with("<", 1), with(">", 1)), negated)
	case "IS NULL":
		if n, err := s.compile(e.Args[0]); err == nil && isColumn(n) {
			if c.Test, c.Column = sdk.IsNull, n.input; negated {
				c.Test = sdk.NotNull
			}
		}
	case "<", "<=", "=", ">", ">=":
		if negated {
			return s.condition(with(comparisons[e.Text].negation, 1), false)
		}
		return s.comparison(e)
	}
	return c
}

func isColumn(n *node) bool { return n.input >= 0 && !n.widened && n.zone == nil }

func (s *scope) comparison(e *query.Expr) sdk.Condition {
	c, test := &call{Expr: e}, comparisons[e.Text].test
	for _, argument := range e.Args {
		n, err := s.compile(argument)
		if err != nil {
			return sdk.Condition{}
		}
		c.args = append(c.args, n)
	}
	c.adapt(1, c.args[0])
	c.adapt(0, c.args[1])
	column, constant := c.args[0], c.args[1]
	if column.value != nil {
		column, constant, test = constant, column, comparisons[e.Text].swapped
	}
	if c.err != nil || !isColumn(column) || constant.value == nil || constant.value.null(0) {
		return sdk.Condition{}
	}
	value := exactlyAs(&constant.value.Vector, column.Type)
	if value == nil {
		return sdk.Condition{}
	}
	return sdk.Condition{Test: test, Column: column.input, Value: value}
}

// exactlyAs returns nil unless the type holds the constant as it is.
func exactlyAs(v *table.Vector, t table.Type) *table.Vector {
	switch {
	case v.Type.Equal(t):
		return v
	case isExact(v.Type) && isExact(t):
		if values, _, err := format.Cast(v, t); err == nil {
			return new(table.View(t, values))
		}
	case v.Type.ID == table.Timestamp && t.ID == table.Date:
		if days, clock := scalar.SplitTimestamp(v.Int(0)); clock == 0 {
			return &constant(t, func(b *table.Builder) { b.Int(days) }).value.Vector
		}
	case v.Type.ID == table.Date && t.ID == table.Timestamp:
		return &constant(t, func(b *table.Builder) { b.Int(v.Int(0) * scalar.MicrosPerDay) }).value.Vector
	}
	return nil
}
