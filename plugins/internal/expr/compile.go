package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"nexus/plugins/internal/scalar"
	"nexus/query"
	"nexus/sdk"
	"nexus/table"
)

// scope is what the expressions of one query can name.
type scope struct {
	table     *table.Table
	functions []*sdk.Function
	// qualifiers may stand before a column.
	qualifiers []string
	joins      []query.Join
	windowed   bool
	used       map[int]bool
}

// call is a function with its checked arguments. Its methods convert them, and keep the first fault.
type call struct {
	*query.Expr
	args []*node
	err  error
}

// function checks a call of least to most arguments. most is -1 for any number.
type function struct {
	least, most int
	bind        func(*call) *node
}

// functions is filled by each family's file.
var functions = map[string]function{}

func define(names string, least, most int, bind func(*call) *node) {
	for name := range strings.SplitSeq(names, ",") {
		functions[name] = function{least, most, bind}
	}
}

// Names lists the built-in functions that are called by name.
func Names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(functions)), func(name string) bool {
		return name[0] < 'A' || name[0] > 'Z' || strings.Contains(name, " ") ||
			slices.Contains([]string{"AND", "OR", "NOT", "IN", "BETWEEN", "LIKE", "SAME", query.Searched, query.Interval}, name)
	})
}

func (s *scope) compile(e *query.Expr) (*node, error) {
	switch e.Form {
	case query.Null:
		return nullOf(table.Type{}), nil
	case query.Bool:
		return constant(boolean, func(b *table.Builder) { b.Bool(e.Text == "TRUE") }), nil
	case query.String:
		return stringConstant(e.Text), nil
	case query.Number:
		return number(e)
	case query.Path:
		return s.path(e)
	}
	if e.IsAggregate() {
		return nil, query.Errorf(e.At, "an aggregate can stand only in the select list and in HAVING, and not inside another")
	}
	c := &call{Expr: e}
	for _, argument := range e.Args {
		n, err := s.compile(argument)
		if err != nil {
			return nil, err
		}
		if n.unit != "" && e.Text != "+" && e.Text != "-" {
			return nil, query.Errorf(argument.At, "an INTERVAL can only be added to a date or time, or taken from one")
		}
		c.args = append(c.args, n)
	}
	f, err := s.function(e)
	if err != nil {
		return nil, err
	}
	if n := len(c.args); n < f.least || n > f.most && f.most >= 0 {
		return nil, query.Errorf(e.At, "%s takes %s, not %d", e.Text, f.count(), n)
	}
	n := f.bind(c)
	return n, c.err
}

func (f function) count() string {
	switch {
	case f.most < 0:
		return fmt.Sprintf("at least %d arguments", f.least)
	case f.most > f.least:
		return fmt.Sprintf("%d to %d arguments", f.least, f.most)
	case f.least == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", f.least)
}

func (s *scope) function(e *query.Expr) (function, error) {
	for _, own := range s.functions {
		if own.Name == e.Text {
			return function{len(own.Parameters), len(own.Parameters), func(c *call) *node { return c.custom(own) }}, nil
		}
	}
	if f, ok := functions[e.Text]; ok {
		return f, nil
	}
	choices := Names()
	for _, own := range s.functions {
		choices = append(choices, own.Name)
	}
	return function{}, query.Errorf(e.At, "there is no function %s", e.Text).Suggest("%s", sdk.Choose(e.Text, choices))
}

func (c *call) custom(f *sdk.Function) *node {
	for i, parameter := range f.Parameters {
		c.as(i, parameter)
	}
	return c.apply(kernel{result: f.Result, start: func(*frame) step {
		var arguments []sdk.Argument
		return func(out *table.Builder, a []*arg, row int) error {
			for i := len(arguments); i < len(a); i++ {
				arguments = append(arguments, a[i].Argument)
			}
			if err := f.Call(out, arguments, row); err != nil {
				return fmt.Errorf("%s: %w", f.Name, err)
			}
			return nil
		}
	}})
}

// number types a literal as SeaTunnel does: int, then bigint, and double if it has a point.
func number(e *query.Expr) (*node, error) {
	if n, err := strconv.ParseInt(e.Text, 10, 64); err == nil {
		t := bigint
		if n == int64(int32(n)) {
			t = integer
		}
		return constant(t, func(b *table.Builder) { b.Int(n) }), nil
	}
	f, err := strconv.ParseFloat(e.Text, 64)
	if err != nil {
		return nil, query.Errorf(e.At, "%s is not a number that a double holds", scalar.Quote([]byte(e.Text)))
	}
	n := constant(double, func(b *table.Builder) { b.Float(f) })
	if d, ok := parseDec([]byte(e.Text)); ok && d.scale <= table.MaxPrecision {
		d = d.round(max(d.scale, 0), down)
		if t := table.DecimalOf(max(d.digits(), d.scale, 1), d.scale); t.Precision <= table.MaxPrecision {
			n.exact = constant(t, func(b *table.Builder) { _ = d.store(b) })
		}
	}
	if n.exact != nil && !strings.ContainsAny(e.Text, ".eE") {
		return n.exact, nil
	}
	return n, nil
}

// findColumn looks for the exact name, then for another letter case, then for a column's former name.
func findColumn(t *table.Table, name string) int {
	if i := t.Index(name); i >= 0 {
		return i
	}
	folded := func(c table.Column) bool { return strings.EqualFold(c.Name, name) }
	if i := slices.IndexFunc(t.Columns, folded); i >= 0 && !slices.ContainsFunc(t.Columns[i+1:], folded) {
		return i
	}
	return slices.IndexFunc(t.Columns, func(c table.Column) bool { return t.Changelog && c.ID == name })
}

func (s *scope) input(i int) *node {
	s.used[i] = true
	return &node{Type: s.table.Columns[i].Type, input: i, volatile: s.table.Columns[i].Volatile, eval: func(f *frame, _ mask) *arg {
		if f.inputs[i] == nil {
			f.inputs[i] = f.column(i)
		}
		return f.inputs[i]
	}}
}

func (s *scope) path(e *query.Expr) (*node, error) {
	column, inner, err := s.find(e)
	if err != nil {
		return nil, err
	}
	n := s.input(column)
	for _, name := range inner {
		c := &call{Expr: &query.Expr{At: e.At, Args: []*query.Expr{e, e}}, args: []*node{n, stringConstant(name)}}
		if n = member(c); c.err != nil {
			return nil, c.err
		}
	}
	return n, nil
}

// find returns the column that a path starts with, and the rest of the path.
func (s *scope) find(e *query.Expr) (column int, rest []string, err error) {
	if column, rest, err = s.joined(e); err != nil || column >= 0 {
		return column, rest, err
	}
	return s.own(e)
}

// own finds the column of the query's table that a path starts with.
func (s *scope) own(e *query.Expr) (column int, rest []string, _ error) {
	names := e.Names
	column = findColumn(s.table, names[0])
	qualified := len(names) > 1 && slices.ContainsFunc(s.qualifiers, func(q string) bool { return strings.EqualFold(q, names[0]) })
	if qualified && (column < 0 || !s.table.Columns[column].Type.Nested()) {
		names = names[1:]
		column = findColumn(s.table, names[0])
	}
	if column < 0 {
		return -1, nil, query.Errorf(e.At, "table %s has no column %q", s.table.Name, names[0]).Suggest("%s", sdk.Choose(names[0], s.table.ColumnNames()))
	}
	return column, names[1:], nil
}

// refuse records a fault of an argument, or of the whole call if i is -1. It returns a stand-in.
func (c *call) refuse(i int, format string, args ...any) *node {
	at := c.At
	if i >= 0 && i < len(c.Args) {
		at = c.Args[i].At
	}
	if c.err == nil {
		c.err = query.Errorf(at, format, args...)
	}
	return nullOf(table.Type{})
}

func (c *call) wrongType(i int, wanted string) {
	first := c.err == nil
	c.refuse(i, "%s needs %s here, and gets %s", strings.TrimPrefix(c.Text, "UNARY "), wanted, c.args[i].Type)
	if fault, ok := errors.AsType[*query.Error](c.err); ok && first && !c.args[i].Nested() {
		fault.Suggest("convert it with CAST")
	}
}

// apply makes the node of the whole call.
func (c *call) apply(k kernel) *node {
	if c.err != nil {
		return nullOf(k.result)
	}
	return apply(k, c.args...)
}

// as converts an argument to a type to which it converts without a CAST.
func (c *call) as(i int, t table.Type) {
	if i >= len(c.args) {
		return
	}
	n := c.args[i]
	isLiteral := n.value != nil && n.ID == table.String && !t.Nested()
	if both, ok := common(n.Type, t); !isLiteral && (!ok || !both.Equal(t)) && (n.exact == nil || t.ID != table.Decimal && t.ID != table.Float) {
		c.wrongType(i, t.String())
		return
	}
	if c.args[i] = convert(n, t, rounding); c.args[i] == nil {
		c.args[i] = n
		c.wrongType(i, t.String())
	} else if n.value != nil && c.args[i].value == nil {
		_, err := c.args[i].fold()
		c.refuse(i, "%v", err)
	}
}

// signature converts the arguments in turn. The last type stands for any further ones.
func (c *call) signature(types ...table.Type) {
	for i := range c.args {
		c.as(i, types[min(i, len(types)-1)])
	}
}

// spell converts any value but a nested one to its text.
func (c *call) spell(i int) {
	if i < len(c.args) && c.args[i].Nested() {
		c.wrongType(i, "a single value")
	} else if i < len(c.args) {
		c.args[i] = convert(c.args[i], text, rounding)
	}
}

// otherwise gives an optional argument its default.
func (c *call) otherwise(i int, value *node) {
	if i == len(c.args) {
		c.args = append(c.args, value)
	}
}

// literal returns an argument that must be a constant string. NULL is the empty one.
func (c *call) literal(i int) string {
	if c.as(i, text); c.err != nil {
		return ""
	}
	if c.args[i].value == nil {
		c.refuse(i, "%s needs a constant string here", c.Text)
		return ""
	}
	return string(c.args[i].value.text(0))
}
