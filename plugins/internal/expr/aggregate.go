package expr

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"nexus/query"
	"nexus/sdk"
	"nexus/table"
)

// aggregation is a query with GROUP BY, in three parts: rows become their keys and the aggregates'
// arguments; a memory sums those up; and its results become what the query selects.
type aggregation struct {
	*Query
	// heard has the keys, then an argument for each aggregate, and for a window the row's time.
	heard *table.Table
	// results has the keys, and then the aggregates.
	results *table.Table
	keys    int
	makers  []func() accumulator
	// window is nil without one. Its end is then the first key.
	window *window
	// updates says that results are given as they change, not once at the end.
	updates bool
	shape   string
	show    sdk.Apply
}

// planner takes the keys and the aggregates out of a query's expressions.
type planner struct {
	*scope
	items            []query.Item
	keys, aggregates []*query.Expr
}

// spelling is the same for two expressions that mean the same.
func (p *planner) spelling(e *query.Expr) string {
	if e.Form == query.Path {
		if column, rest, err := p.find(e); err == nil {
			return fmt.Sprintf("%q%q", p.table.Columns[column].Identity(), rest)
		}
	}
	parts := []string{fmt.Sprintf("%d%q%q%s", e.Form, e.Text, e.Names, e.Type)}
	for _, arg := range e.Args {
		parts = append(parts, p.spelling(arg))
	}
	return "(" + strings.Join(parts, " ") + ")"
}

func (p *planner) among(list []*query.Expr, e *query.Expr) int {
	spelled := p.spelling(e)
	return slices.IndexFunc(list, func(other *query.Expr) bool { return p.spelling(other) == spelled })
}

// unalias returns what the select list calls by a name that is no column.
func (p *planner) unalias(e *query.Expr) *query.Expr {
	if e.Form != query.Path || len(e.Names) > 1 || findColumn(p.table, e.Names[0]) >= 0 {
		return e
	}
	if i := slices.IndexFunc(p.items, func(item query.Item) bool { return item.Aliased && strings.EqualFold(item.Name, e.Names[0]) }); i >= 0 {
		return p.items[i].Expr
	}
	return e
}

func keyName(i int) string       { return fmt.Sprint("key ", i+1) }
func aggregateName(i int) string { return fmt.Sprint("aggregate ", i+1) }

func columnAt(name string, at int) *query.Expr {
	return &query.Expr{Form: query.Path, Names: []string{name}, At: at}
}

// boundaries gives the column that each of the older functions of a window stands for.
var boundaries = map[string]string{"START": windowStart, "END": windowEnd, "ROWTIME": windowTime, "PROCTIME": windowTime}

// rewrite returns an expression over the results. Only HAVING may use an alias.
func (p *planner) rewrite(e *query.Expr, aliases bool) (*query.Expr, *query.Error) {
	if kind, boundary, _ := strings.Cut(e.Text, "_"); e.Form == query.Call && (kind == "TUMBLE" || kind == "HOP") && boundaries[boundary] != "" {
		e = columnAt(boundaries[boundary], e.At)
	}
	if named := p.unalias(e); aliases && named != e {
		return p.rewrite(named, false)
	}
	if i := p.among(p.keys, e); i >= 0 {
		return columnAt(keyName(i), e.At), nil
	}
	if e.IsAggregate() {
		if p.among(p.aggregates, e) < 0 {
			p.aggregates = append(p.aggregates, e)
		}
		return columnAt(aggregateName(p.among(p.aggregates, e)), e.At), nil
	}
	if e.Form == query.Path {
		if _, _, err := p.find(e); err != nil {
			return nil, asFault(err)
		}
		name := strings.Join(e.Names, ".")
		return nil, query.Errorf(e.At, "%s has many values in a group", name).Suggest("add it to GROUP BY, or choose one with MAX(%s)", name)
	}
	rewritten := *e
	rewritten.Args = make([]*query.Expr, len(e.Args))
	for i, arg := range e.Args {
		var fault *query.Error
		if rewritten.Args[i], fault = p.rewrite(arg, aliases); fault != nil {
			return nil, fault
		}
	}
	return &rewritten, nil
}

// windowOf returns a query's window, in either syntax, or nil.
func windowOf(s *query.Select) (*query.Window, *query.Error) {
	i := slices.IndexFunc(s.GroupBy, (*query.Expr).IsWindow)
	switch {
	case i < 0:
		return s.Window, nil
	case s.Window != nil || slices.ContainsFunc(s.GroupBy[i+1:], (*query.Expr).IsWindow):
		return nil, query.Errorf(s.GroupBy[i].At, "a query has one window")
	}
	return query.NewWindow(s.GroupBy[i])
}

// chooseKeys reports whether the rows are grouped by their window, whose three columns then come first.
func (p *planner) chooseKeys(s *query.Select, w *window) (windowed bool, _ *query.Error) {
	var bounds []*query.Expr
	if w != nil {
		bounds = []*query.Expr{columnAt(windowEnd, s.At), columnAt(windowStart, s.At), columnAt(windowTime, s.At)}
	}
	for _, e := range s.GroupBy {
		if e.Form == query.Number {
			return false, query.Errorf(e.At, "GROUP BY takes no position").Suggest("write the expression, or its alias")
		}
		if e = p.unalias(e); e.IsWindow() || p.among(bounds, e) >= 0 {
			windowed = true
		} else if p.among(p.keys, e) < 0 {
			p.keys = append(p.keys, e)
		}
	}
	if windowed {
		p.keys = append(bounds, p.keys...)
	}
	return windowed, nil
}

// aggregate binds a query that aggregates. in has the columns of its window, if w is not nil.
func (q *Query) aggregate(s *query.Select, in *table.Table, w *window) (*program, []*query.Error) {
	p := &planner{scope: q.scope(s, in), items: s.Items}
	windowed, fault := p.chooseKeys(s, w)
	if !windowed {
		w = nil
	}
	after := &query.Select{Items: slices.Clone(s.Items), At: s.At}
	for i, item := range s.Items {
		if item.Expr == nil {
			fault = query.Errorf(item.At, "a star has many values in a group").Suggest("list the columns")
		} else if fault == nil {
			after.Items[i].Expr, fault = p.rewrite(item.Expr, false)
		}
	}
	if s.Having != nil && fault == nil {
		after.Where, fault = p.rewrite(s.Having, true)
	}
	if fault != nil {
		return nil, []*query.Error{fault}
	}
	before, faults := q.project(p.hearing(s, w), in, nil)
	if faults != nil {
		return nil, faults
	}
	a := &aggregation{Query: q, heard: before.out, keys: len(p.keys), window: w, updates: q.Env.Streaming && w == nil}
	if faults = append(a.describe(p), a.check(s, before, p)...); faults != nil {
		return nil, faults
	}
	shown, faults := q.project(after, a.results, q.declared(s))
	if faults != nil {
		return nil, faults
	}
	a.show = func(ctx context.Context, b table.Batch, out sdk.Output) error {
		b.Table = a.results // the memory may be that of an earlier version
		return shown.apply(ctx, b, out)
	}
	return &program{in: in, out: shown.out, used: before.used, aggregation: a, apply: before.apply}, nil
}

// hearing is the query that gives an aggregation's heard table.
func (p *planner) hearing(s *query.Select, w *window) *query.Select {
	before := &query.Select{From: s.From, Alias: s.Alias, Joins: s.Joins, Where: s.Where, At: s.At}
	add := func(e *query.Expr, name string) {
		before.Items = append(before.Items, query.Item{Expr: e, Name: name, At: e.At})
	}
	for i, e := range p.keys {
		add(e, keyName(i))
	}
	for i, e := range p.aggregates {
		add(append(slices.Clip(e.Args), &query.Expr{Form: query.Bool, Text: "TRUE", At: e.At})[0], aggregateName(i))
	}
	if w != nil {
		add(columnAt(eventTime, s.At), "time")
	}
	return before
}

// describe makes the accumulators and the table of their results.
func (a *aggregation) describe(p *planner) (faults []*query.Error) {
	a.results = a.heard.Project(a.heard.All()[:a.keys+len(p.aggregates)], nil)
	d := &a.results.Definition
	d.PrimaryKey, d.Constraints, d.Metadata, d.Changelog = table.Key{}, nil, nil, a.updates
	a.shape = fmt.Sprint(a.Text, a.heard.Changelog, a.updates)
	for i := range d.Columns {
		c := &d.Columns[i]
		if a.shape += " " + c.Type.String(); i >= a.keys {
			e := p.aggregates[i-a.keys]
			result, maker, fault := newAccumulator(e, c.Type, a.heard.Changelog)
			if *c, a.makers = (table.Column{Name: c.Name, Type: result}), append(a.makers, maker); fault != nil {
				faults = append(faults, fault)
			}
			continue
		}
		if c.ID, c.Default, c.Volatile, c.Clock = "", nil, false, false; c.Native.Collation != "" { // groups differ by their bytes, and must in a target too
			c.Native = table.Native{}
		}
		if a.updates {
			d.PrimaryKey.Columns = append(d.PrimaryKey.Columns, table.KeyColumn{Name: c.Name})
		}
	}
	return faults
}

// check refuses what could not be taken back, and a stream's window that would never know when to close.
func (a *aggregation) check(s *query.Select, before *program, p *planner) (faults []*query.Error) {
	if w := a.window; w != nil && a.Env.Streaming && !w.processing && a.Lateness == nil {
		faults = append(faults, query.Errorf(s.At, "a window on event time needs to know how late rows may come").
			Suggest(`add lateness = 5s to the Sql block; in a SQL job, WATERMARK FOR time AS time - INTERVAL '5' SECOND; or use PROCTIME()`))
	}
	if !a.heard.Changelog {
		return faults
	}
	const reason = "may differ between a row's insert and its delete, so a change stream cannot be aggregated by it"
	if i := slices.IndexFunc(a.heard.Columns, func(c table.Column) bool { return c.Volatile }); i >= 0 {
		e := cmp.Or(append(slices.Concat(p.keys, p.aggregates), nil)[i], &query.Expr{At: s.At})
		faults = append(faults, query.Errorf(e.At, "this value %s", reason).Suggest("aggregate first, and look rows up or read the clock afterwards"))
	} else if before.out.StrayDeletes {
		faults = append(faults, query.Errorf(s.At, "whether a row passes the filter or inner join before this %s", reason).Suggest("aggregate first"))
	}
	return faults
}

// hear is what the Apply of an aggregating query emits to.
func hear(out sdk.Output) sdk.Output {
	return forward{out, func(b table.Batch) error { return sdk.ListenerOf(out).Hear(b, out) }}
}

// Keep implements sdk.Keeper.
func (q *Query) Keep(in *table.Table) *sdk.Keeping {
	bound, _ := q.aggregations.LoadAndDelete(in)
	if a, ok := bound.(*aggregation); ok {
		return &sdk.Keeping{Shape: a.shape, New: a.newMemory, Show: a.show, Idle: q.Idle}
	}
	return nil
}
